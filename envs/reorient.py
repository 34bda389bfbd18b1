"""A LEAP hand, palm up, turns a cube to one orientation after another."""

from typing import Any

import warp as wp

from warpenv import mdp
from warpenv.assets import ArticulationCfg, Asset, RigidObjectCfg, reads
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
    TerminationTerm,
    UniformNoise,
)
from warpenv.mdp.geometry import square
from warpenv.physics import Box

SUCCESS = 0.1
"""The angle [rad] within which a goal counts as reached."""

DT, DECIMATION = 0.01, 5


@wp.func
def _within(error: float, free: float, margin: float) -> float:
    """1 up to `free`, and from there a straight line that is at 0.1 a `margin` further on."""
    return wp.clamp(1.0 - 0.9 * (error - free) / margin, 0.0, 1.0)


@wp.func
def aligned(w: int, asset: Asset, object: Asset, command: Command) -> float:
    return _within(mdp.object_orientation_error(w, asset, object, command, 0), 0.2, wp.pi)


@wp.func
def centred(w: int, asset: Asset, object: Asset, frame: int) -> float:
    return _within(mdp.object_ee_error(w, asset, object, frame, 0), 0.02, 0.05)


@wp.func
def off_pose(w: int, asset: Asset, joint: int) -> float:
    return square(mdp.joint_pos_rel(w, asset, joint))


@wp.func
def power(w: int, asset: Asset, joint: int) -> float:
    return wp.abs(reads.applied_effort(asset, w, joint) * reads.joint_vel(asset, w, joint))


def _observations(*, noisy: bool) -> dict[str, ObservationTerm]:
    def noise(size: float) -> UniformNoise | None:
        return UniformNoise(-size, size) if noisy else None

    return {
        "joint_pos": ObservationTerm(mdp.joint_pos, noise=noise(0.05)),
        "joint_error": ObservationTerm(mdp.joint_pos_error, noise=noise(0.05)),
        "object": ObservationTerm(mdp.frame_to_object, frame="grasp", noise=noise(0.02)),
        "to_goal": ObservationTerm(mdp.object_to_goal_axes, noise=noise(0.1)),
        "actions": ObservationTerm(mdp.last_action),
    }


def reorient() -> EnvCfg:
    """The actions change the joints' targets. The critic also sees velocities, the fingertips and the cube's axes."""
    hidden = {
        "joint_vel": ObservationTerm(mdp.joint_vel),
        "tips": ObservationTerm(mdp.site_pose_w, sites=".*_tip"),
        "object_axes": ObservationTerm(mdp.object_axes),
        "object_lin_vel": ObservationTerm(mdp.root_lin_vel_w, asset="object"),
        "object_ang_vel": ObservationTerm(mdp.root_ang_vel_w, asset="object"),
    }
    # z moves the lowest point, which on average is 2 cm further below the centre than when the cube is upright.
    nudge: dict[str, Any] = {"x": (-0.01, 0.01), "y": (-0.01, 0.01), "z": (-0.03, -0.01)}
    return EnvCfg(
        scene={
            "robot": ArticulationCfg(ROBOTS / "leap.xml", keyframe="home"),
            "object": RigidObjectCfg(Box((0.07, 0.07, 0.07), mass=0.108, friction=0.3), pos=(0.1, 0.0, 0.05)),
        },
        commands={"goal": CommandTerm(mdp.InHandReOrientationCommand, orientation_success_threshold=SUCCESS)},
        actions={"fingers": ActionTerm(mdp.IncrementalJointPositionAction, scale=0.5)},
        observations={
            "policy": ObservationGroup(_observations(noisy=True)),
            "critic": ObservationGroup(_observations(noisy=False) | hidden),
        },
        rewards={
            "orientation": RewardTerm(aligned, 5.0),
            "position": RewardTerm(centred, 0.5, frame="grasp"),
            "success": RewardTerm(mdp.object_reached_goal, 100.0 / (DT * DECIMATION), orientation_threshold=SUCCESS),
            "dropped": RewardTerm(mdp.is_terminated, -100.0),
            "pose": RewardTerm(off_pose, -0.5),
            "action_rate": RewardTerm(mdp.action_rate_l2, -1e-3),
            "power": RewardTerm(power, -1e-3),
        },
        terminations={"dropped": TerminationTerm(mdp.root_height_below_minimum, asset="object", minimum_height=-0.05)},
        events={
            "joints": EventTerm(mdp.reset_joints_by_offset, position_range=(-0.17, 0.17)),
            # More attempts would favour the orientations that fit between the fingers.
            "object": EventTerm(
                mdp.reset_objects_uniform, asset="object", random_orientation=True, attempts=1, **nudge
            ),
        },
        metrics={
            "goals": MetricTerm(mdp.object_reached_goal, per_episode="sum", orientation_threshold=SUCCESS),
            "orientation_error": MetricTerm(mdp.object_orientation_error),
        },
        dt=DT,
        decimation=DECIMATION,
        episode_length_s=50.0,
        action_clip=1.0,
        ground=False,
        training=training.REORIENT,
    )
