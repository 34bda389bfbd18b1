"""Small terrains whose heights are known, and an env with a probe that floats above them."""

import numpy as np
import torch

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import RigidObjectCfg
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm
from warpenv.physics import Sphere
from warpenv.terrain import HeightMap, TerrainCfg

SCENERY = """<mujoco><asset><hfield name="f" nrow="3" ncol="3" size=".5 .5 .1 .1" elevation="0 0 0 0 1 0 0 0 0"/>
<mesh name="rock" vertex="-.4 -.4 0  .4 -.4 0  -.4 .4 0  .4 .4 0  -.2 -.2 .2  .3 -.2 .2  -.2 .3 .2  .3 .3 .2"/></asset>
<worldbody><geom type="plane" size="0 0 1"/><geom type="hfield" hfield="f" pos="-2 0 .3"/>
<geom type="box" size=".4 .4 .1" pos="-1 0 .2" euler="0 5 30"/><geom type="mesh" mesh="rock"/>
<geom type="cylinder" size=".4 .15" pos="1 0 .15"/><geom type="capsule" size=".1 .4" pos="2 -.1 .1" euler="0 90 0"/>
<geom type="capsule" size=".1 .4" pos="2 .11 .1" euler="0 90 0"/>{}</worldbody></mujoco>"""


def one_tile(generator, **settings):
    return TerrainCfg({"tile": generator}, **{"levels": 1, "columns": 1, "border": 5.0} | settings)


def field_of(height, size=(8, 8), cell=0.1, **settings):
    """`height(x, y)` on one tile."""
    x, y = np.meshgrid(*(np.linspace(-side / 2, side / 2, round(side / cell) + 1) for side in size))
    return one_tile(HeightMap(height(x, y) + 0 * x), size=size, **settings)


def level_field(height, cell=0.1):
    return field_of(lambda x, y: height, (2, 2), cell)


def _idle(env, action):
    pass


def probe_env(device, terrain, probe, observations=None, others=None, **settings):
    """`probe` is an asset, or the height of a small ball. There is no gravity unless it is given."""
    probe = RigidObjectCfg(Sphere(0.02), pos=(0, 0, probe)) if isinstance(probe, float) else probe
    env = ManagerBasedEnv(
        EnvCfg(
            scene={"probe": probe, **(others or {})},
            terrain=terrain,
            actions={"idle": ActionTerm(_idle, size=1, capture=True)},
            observations={"policy": ObservationGroup(observations or {"time": ObservationTerm(mdp.current_time_s)})},
            **{"num_envs": 1, "dt": 0.005, "decimation": 1, "device": device, "gravity": (0, 0, 0), "seed": 0}
            | settings,
        )
    )
    env.idle = torch.zeros(env.num_envs, 1, device=device)
    return env


def put(env, positions, turns=(0.0, 0.0, 0.0, 1.0), asset="probe"):
    parts = (
        torch.as_tensor(np.asarray(part), dtype=torch.float32).expand(env.num_envs, -1) for part in (positions, turns)
    )
    env.scene[asset].write_root_pose_to_sim(torch.cat(list(parts), dim=1))
