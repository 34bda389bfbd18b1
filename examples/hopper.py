"""Gymnasium's hopper as a task of your own: `warpenv train examples/hopper.py:hopper`."""

from importlib.resources import files

import torch
import warp as wp

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import ArticulationCfg, Asset, reads
from warpenv.managers import ActionTerm, EventTerm, MetricTerm, ObservationGroup, ObservationTerm
from warpenv.managers import RewardTerm as Reward
from warpenv.managers import TerminationTerm as Termination

FILE = str(files("gymnasium") / "envs/mujoco/assets/hopper.xml")


@wp.func
def speed(w: int, asset: Asset) -> float:
    """A Warp term: a formula for world `w`."""
    return reads.root_lin_vel_w(asset, w)[0]


def effort(env: ManagerBasedEnv) -> torch.Tensor:
    """A torch term: all worlds at once."""
    return env.actions.action.square().sum(dim=1)


def hopper() -> EnvCfg:
    nudge = (-0.005, 0.005)
    observations = {
        "joint_pos": ObservationTerm(mdp.joint_pos, joints=["rootz", "rooty", ".*_joint"]),
        "joint_vel": ObservationTerm(mdp.joint_vel, clip=(-10.0, 10.0)),
    }
    return EnvCfg(
        scene={"robot": ArticulationCfg(FILE)},
        actions={"torque": ActionTerm(mdp.JointEffortAction, joints=".*_joint", scale=200.0)},
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "speed": Reward(speed, 1.0),
            "alive": Reward(mdp.is_alive, 1.0),
            "effort": Reward(effort, -0.01, capture=True),
        },
        terminations={
            "fell": Termination(mdp.root_height_below_minimum, minimum_height=0.7),
            "leaned": Termination(mdp.bad_orientation, limit_angle=0.4),
        },
        events={"start": EventTerm(mdp.reset_joints_by_offset, position_range=nudge, velocity_range=nudge)},
        metrics={"forward_speed": MetricTerm(speed)},
        dt=0.004,
        decimation=5,
        episode_length_s=8.0,
    )
