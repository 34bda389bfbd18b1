"""The shipped tasks. Each is a function that returns an `EnvCfg`."""

from warpenv.envs.cartpole import cartpole, cartpole_depth
from warpenv.envs.g1 import g1_flat, g1_rough
from warpenv.envs.hover import hover
from warpenv.envs.lift import lift, lift_task
from warpenv.envs.push import push
from warpenv.envs.reach import reach
from warpenv.envs.reorient import reorient
from warpenv.envs.running import ant, humanoid, running_task
from warpenv.envs.upright import Humanoid
from warpenv.envs.velocity import go2_flat, go2_rough, humanoid_terrain, quadruped_terrain, velocity_task

__all__ = [
    "Humanoid",
    "ant",
    "cartpole",
    "cartpole_depth",
    "g1_flat",
    "g1_rough",
    "go2_flat",
    "go2_rough",
    "hover",
    "humanoid",
    "humanoid_terrain",
    "lift",
    "lift_task",
    "push",
    "quadruped_terrain",
    "reach",
    "reorient",
    "running_task",
    "velocity_task",
]
