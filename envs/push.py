"""Gather three blocks with a two-finger pusher, whose fingers hang on one tendon, and bring them to a goal."""

import warp as wp

from warpenv import mdp
from warpenv.assets import ArticulationCfg, Asset, ImplicitActuatorCfg, RigidObjectCfg, RigidObjectCollectionCfg, reads
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    Command,
    CommandTerm,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    command_vec3,
)
from warpenv.mdp.geometry import planar
from warpenv.physics import Box

BASE = ["slide_x", "slide_y", "yaw"]


@wp.func
def to_goal(w: int, asset: Asset, command: Command, body: int) -> wp.vec2:
    return planar(command_vec3(command, w) - reads.body_link_pose_w(asset, w, body).p)


@wp.func
def mean_distance(w: int, asset: Asset, command: Command, body: int) -> float:
    return wp.length(to_goal(w, asset, command, body)) / 3.0


@wp.func
def at_goal(w: int, asset: Asset, command: Command, body: int, std: float) -> float:
    return 1.0 - wp.tanh(wp.length(to_goal(w, asset, command, body)) / std)


def push() -> EnvCfg:
    """Three actions are the hand's velocity along x, along y and about z; the fourth closes the fingers."""
    drives = ImplicitActuatorCfg(BASE, damping={"slide_.": 40.0, "yaw": 1.0})
    block = Box((0.04, 0.04, 0.04), mass=0.05, friction=0.5)
    places = {"left": (0.2, 0.04, 0.02), "right": (0.2, -0.04, 0.02), "near": (0.13, 0.0, 0.02)}
    blocks = RigidObjectCollectionCfg({name: RigidObjectCfg(block, pos=pos) for name, pos in places.items()})
    observations = {
        "joint_pos": ObservationTerm(mdp.joint_pos),
        "joint_vel": ObservationTerm(mdp.joint_vel),
        "grip": ObservationTerm(mdp.fixed_tendon_length, tendons="grip"),
        "goal": ObservationTerm(mdp.generated_commands, components=["0", "1"]),
        "blocks": ObservationTerm(to_goal, asset="blocks"),
    }
    nudge = (-0.01, 0.01)
    return EnvCfg(
        scene={"robot": ArticulationCfg(ROBOTS / "pusher.xml", actuators=[drives]), "blocks": blocks},
        commands={"goal": CommandTerm(mdp.UniformPositionCommand, pos_x=(0.35, 0.55), pos_y=(-0.2, 0.2))},
        actions={
            "base": ActionTerm(mdp.JointVelocityAction, joints=BASE, scale={"slide_.": 0.2, "yaw": 0.5}, clip=(-1, 1)),
            "grip": ActionTerm(mdp.FixedTendonPositionAction, tendons="grip", scale=0.2, clip=(-0.6, 0.6)),
        },
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "near_goal": RewardTerm(at_goal, 0.33, asset="blocks", std=0.3),
            "at_goal": RewardTerm(at_goal, 0.33, asset="blocks", std=0.08),
            "action_l2": RewardTerm(mdp.action_l2, -0.002),
        },
        events={"blocks": EventTerm(mdp.reset_body_state_uniform, asset="blocks", x=nudge, y=nudge, yaw=(-0.8, 0.8))},
        metrics={"distance": MetricTerm(mean_distance, asset="blocks")},
        dt=0.01,
        decimation=5,
        episode_length_s=4.0,
        training=training.PUSH,
    )
