"""The two scenes that the asset and sensor tests share, since each new one costs a compile, and their inputs."""

import dataclasses
import functools
import gc
import inspect
from pathlib import Path

import numpy as np
import torch
import warp as wp

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import (
    ArticulationCfg,
    DCMotorCfg,
    IdealPDActuatorCfg,
    ImplicitActuatorCfg,
    RigidObjectCfg,
    RigidObjectCollectionCfg,
)
from warpenv.assets.data import Derived, Fresh
from warpenv.core import View
from warpenv.managers import ActionTerm, CommandTerm, EventTerm, ObservationGroup, ObservationTerm
from warpenv.physics import Box, Sphere
from warpenv.sensors import ContactSensorCfg, DepthCameraCfg, ImuCfg, JointWrenchSensorCfg

FILES = Path(__file__).parent / "asset_files"
SOLVERS = ["fused", "mujoco"]
WORLDS, DT, G = 4, 0.005, 9.81
EARTH = (0.0, 0.0, -G)
YAW_90, ROLL_90, UPRIGHT = (0, 0, 0.5**0.5, 0.5**0.5), (0.5**0.5, 0, 0, 0.5**0.5), (0, 0, 0, 1)
STIFFNESS, DAMPING = 3.0, 0.2
TABLE = [(1.0, 2.0), (-1.0, 10.0), (0.0, 8.0)]
IMU_POS, IMU_ROT = (0.1, 0.5, 0.0), ROLL_90
_COMMON = {"num_envs": WORLDS, "seed": 0, "dt": DT, "decimation": 1, "gravity": (0.0, 0.0, 0.0)}


def lab_cfg():
    """What both solvers can run. Nothing touches anything, but for the crate on the floor."""
    stone = RigidObjectCfg(FILES / "stone.xml")
    gains = {"stiffness": 20.0, "damping": 2.0, "effort_limit": 6.0}
    motors = [
        ImplicitActuatorCfg(["a", "b", "c"], stiffness=100.0, damping=10.0),
        ImplicitActuatorCfg("implicit", **gains),
        IdealPDActuatorCfg("pd", **gains),
        DCMotorCfg("dc", effort_limit=6.0, saturation_effort=9.0, velocity_limit=10.0),
        IdealPDActuatorCfg("table", effort_limit=9.0, effort_table=TABLE),
        IdealPDActuatorCfg("late", delay=(0, 3)),
        ImplicitActuatorCfg("lagged", stiffness=20.0, delay=(2, 2)),
    ]
    drives = [ImplicitActuatorCfg(stiffness=STIFFNESS, damping=DAMPING)]
    reordered = {"joints": ["c", "a", "b"], "scale": {"a": 1, "b": 1, "c": 1}}
    observations = {
        "tip": ObservationTerm(mdp.body_pose_w, asset="bench", bodies="tip"),
        "action": ObservationTerm(mdp.last_action),
        "goal": ObservationTerm(mdp.generated_commands, history_length=2),
    }
    return EnvCfg(
        scene={
            "robot": ArticulationCfg(FILES / "robot.xml", actuators=drives, soft_joint_pos_limit_factor=0.5),
            "bench": ArticulationCfg(FILES / "bench.xml", actuators=motors, joint_pos={"pd": 0.25}),
            "stones": RigidObjectCollectionCfg(
                {"stone_b": stone, "stone_a": dataclasses.replace(stone, pos=(1, 2, 3))}
            ),
            "stone_c": stone,
            "crate": RigidObjectCfg(FILES / "crate.xml"),
        },
        sensors={
            "touch": ContactSensorCfg(asset="crate", history_length=4),
            "load": JointWrenchSensorCfg(["foot", "thigh", "shin", "head", "tail"]),
            "imu": ImuCfg(asset="stone_c", pos=IMU_POS, rot=IMU_ROT),
        },
        commands={"goal": CommandTerm(mdp.UniformPositionCommand, (0.01, 0.1), pos_x=(0.7, 0.7), pos_y=(-1, 1))},
        actions={"rotors": ActionTerm(mdp.JointPositionAction, asset="bench", **reordered)},
        observations={"policy": ObservationGroup(observations)},
        events={
            "mass": EventTerm(mdp.randomize_rigid_body_mass, asset="stone_c", mass_range=(1, 1)),
            "com": EventTerm(mdp.randomize_rigid_body_com, asset="stone_c"),
        },
        **_COMMON,
    )


def yard_cfg():
    """A ball joint, tendons, and a ball on a table. A camera looks down on them."""
    balls = {
        "low": RigidObjectCfg(Sphere(0.25, mass=2), pos=(0, 0, 0.75)),
        "high": RigidObjectCfg(Sphere(0.1), pos=(-10, 0, 5), lin_vel=(0, 1, 0), ang_vel=(0, 0, 2)),
    }
    return EnvCfg(
        scene={
            "puppet": ArticulationCfg(FILES / "puppet.xml", joint_pos={"wrist": 0.1}, joint_vel={"hunch": 0.2}),
            "gate": ArticulationCfg(FILES / "gate.xml", pos=(30, 1, 2), rot=YAW_90),
            "table": RigidObjectCfg(Box((1.0, 1.0, 0.5), fixed=True), pos=(0, 0, 0.25)),
            "balls": RigidObjectCollectionCfg(balls),
            "flail": ArticulationCfg(FILES / "flail.xml"),
            "servo": ArticulationCfg(FILES / "servo.xml"),
        },
        sensors={
            "touch": ContactSensorCfg(["high", "low"], "balls"),
            "camera": DepthCameraCfg(9, 7, pos=(0, 0, 3), look_at=(0, 0, 0), fov=1.0, far=3.3),
        },
        actions={"effort": ActionTerm(mdp.JointEffortAction, joints=["wrist", "shrug", "hunch"])},
        observations={"policy": ObservationGroup({"depth": ObservationTerm(mdp.image_depth)})},
        **_COMMON,
    )


@functools.cache
def _built(make_cfg, device, solver, settings):
    env = ManagerBasedEnv(dataclasses.replace(make_cfg(), device=device, solver=solver, **dict(settings)))
    return env, env.snapshot()


def _as_new(make_cfg, device, solver="fused", **settings):
    env, start = _built(make_cfg, device, solver, tuple(sorted(settings.items())))
    env.restore(start)
    torch.manual_seed(0)
    return env


lab = functools.partial(_as_new, lab_cfg)
yard = functools.partial(_as_new, yard_cfg, solver="mujoco")


def run(env, steps=1):
    """Step with zero actions, and return what the last step gave."""
    for _ in range(steps):
        result = env.step(torch.zeros(env.num_envs, env.actions.size, device=env.device))
    return result


def capture(work):
    """Returns the function that replays `work`, and what `work` returned."""
    gc.collect()  # Freeing an earlier test's Warp arrays would break the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    return graph.replay, result


def host(view):
    """A float64 copy of a view or tensor, on the CPU."""
    return getattr(view, "torch", view).to("cpu", torch.float64, copy=True)


def close(actual, expected, atol=1e-5, rtol=1e-5):
    actual = host(actual)
    expected = host(torch.as_tensor(getattr(expected, "torch", expected), dtype=torch.float64))
    torch.testing.assert_close(actual, expected.expand_as(actual), atol=atol, rtol=rtol)


def everywhere(env, values):
    """The same row of data for every world."""
    row = torch.as_tensor(values, dtype=torch.float32)
    return row.expand(env.num_envs, *row.shape).to(env.device)


def read_all(data):
    """Every attribute of an asset's data, as views by name."""
    members = inspect.getmembers(type(data), lambda member: isinstance(member, Fresh | Derived))
    return {name: getattr(data, name) for name, _ in members}


def memory(env):
    """All that each world remembers, by name."""
    return env.snapshot().rows


def assert_same_memory(env, before, worlds=slice(None)):
    for name, rows in memory(env).items():
        assert torch.equal(rows[worlds], before[name][worlds]), name


def id_forms(ids, device):
    """Every way to pass these ids but as a slice."""
    tensor = torch.tensor(ids, dtype=torch.int64, device=device)
    return {
        "list": list(ids),
        "tuple": tuple(ids),
        "numpy int16": np.array(ids, dtype=np.int16),
        "numpy reversed": np.array(ids[::-1], dtype=np.int64)[::-1],
        "torch int64": tensor,
        "torch int32": tensor.int(),
        "torch strided": tensor.repeat_interleave(2)[::2],
        "torch on the host": tensor.cpu(),
        "warp int32": wp.array(ids, dtype=wp.int32, device=device),
        "warp int64": wp.array(ids, dtype=wp.int64, device=device),
        "warp on the host": wp.array(ids, dtype=wp.int32, device="cpu"),
        "view": View(tensor),
    }


def mask_forms(ids, size, device):
    """Every way to pass the mask that selects these ids."""
    flags = [index in ids for index in range(size)]
    tensor = torch.tensor(flags, device=device)
    return {
        "list": flags,
        "numpy": np.array(flags),
        "torch": tensor,
        "torch strided": tensor.repeat_interleave(2)[::2],
        "torch on the host": tensor.cpu(),
        "warp": wp.array(flags, dtype=wp.bool, device=device),
        "warp on the host": wp.array(flags, dtype=wp.bool, device="cpu"),
        "view": View(tensor),
    }
