"""The shipped tasks. Each is a function that returns an `EnvCfg`."""

from warpenv.envs.cartpole import cartpole, cartpole_depth
from warpenv.envs.g1 import g1_flat
from warpenv.envs.hover import hover
from warpenv.envs.push import push
from warpenv.envs.reach import reach
from warpenv.envs.running import ant, humanoid, running_task
from warpenv.envs.velocity import go2_flat, velocity_task

__all__ = [
    "ant",
    "cartpole",
    "cartpole_depth",
    "g1_flat",
    "go2_flat",
    "hover",
    "humanoid",
    "push",
    "reach",
    "running_task",
    "velocity_task",
]
