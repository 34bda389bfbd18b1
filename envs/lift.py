"""An arm picks a cube off the floor and holds it at a goal in the air."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import warp as wp

from warpenv import mdp
from warpenv.assets import ArticulationCfg, Asset, RigidObjectCfg, reads
from warpenv.config import EnvCfg
from warpenv.core.config import require
from warpenv.core.names import Patterns, require_known
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    Env,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)
from warpenv.physics import Box

Control = Literal["joint", "task_space"]


@wp.func
def gripping(w: int, env: Env, asset: Asset, object: Asset, action: int, frame: int, std: float) -> float:
    """Pays for closing the gripper around the object. Without this, a policy can settle for hovering there."""
    return wp.where(env.action[w, action] < 0.0, mdp.object_ee_distance(w, asset, object, frame, std, 0), 0.0)


@wp.func
def raised(w: int, object: Asset, height: float) -> float:
    """From 0 at the object's default height to 1 at `height` above it."""
    return wp.clamp((reads.root_pos_w(object, w)[2] - reads.default_root_pose(object, w).p[2]) / height, 0.0, 1.0)


def lift_task(
    arm: ArticulationCfg,
    *,
    arm_joints: Patterns,
    gripper_joints: Patterns,
    open_command: float | Mapping[str, float],
    close_command: float | Mapping[str, float],
    tool: str,
    control: Control = "task_space",
    distance: float = 0.5,
    cube_size: float = 0.04,
    cube_mass: float = 0.1,
) -> EnvCfg:
    """The task for any arm that is fixed at the origin, with position drives, and faces along x.

    Args:
        arm: Its default pose should hold the open gripper above the cube, pointing down.
        arm_joints: The joints that move the gripper.
        gripper_joints: Those that one action opens and closes. Joints that are coupled to them follow.
        open_command: Their position when open.
        close_command: Their position when closed.
        tool: The site or body that lies between the fingertips.
        control: Whether the other actions are changes of the tool's pose, or the joints' positions.
        distance: From the base to the middle of the cube's starts [m]. The starts and the goals scale with it.
        cube_size: Its edge [m].
        cube_mass: [kg]
    """
    require("distance", distance, 0.01, 100)
    moves = {
        "joint": ActionTerm(mdp.JointPositionAction, joints=arm_joints, scale=0.5),
        "task_space": ActionTerm(
            mdp.DifferentialInverseKinematicsAction,
            joints=arm_joints,
            frame=tool,
            use_relative_mode=True,
            scale=[0.1 * distance] * 3 + [0.1] * 3,
        ),
    }
    require_known("control", moves, control)
    grip: dict[str, Any] = {"joints": gripper_joints, "open_command": open_command, "close_command": close_command}
    along, across, lifted = (-0.2 * distance, 0.2 * distance), (-0.5 * distance, 0.5 * distance), cube_size
    goals: dict[str, Any] = {
        "pos_x": (0.8 * distance, 1.2 * distance),
        "pos_y": across,
        "pos_z": (0.5 * distance, distance),
    }
    observations = {
        "joint_pos": ObservationTerm(mdp.joint_pos_rel),
        "joint_vel": ObservationTerm(mdp.joint_vel_rel),
        "object": ObservationTerm(mdp.object_position_in_robot_root_frame),
        "object_axes": ObservationTerm(mdp.object_axes),
        "tool_axes": ObservationTerm(mdp.frame_axes, frame=tool),
        "to_object": ObservationTerm(mdp.frame_to_object, frame=tool),
        "to_goal": ObservationTerm(mdp.object_to_goal),
        "actions": ObservationTerm(mdp.last_action),
    }
    cube = RigidObjectCfg(Box((cube_size,) * 3, mass=cube_mass), pos=(distance, 0.0, cube_size / 2))
    return EnvCfg(
        scene={"robot": arm, "object": cube},
        commands={"goal": CommandTerm(mdp.UniformPositionCommand, params=goals)},
        actions={"arm": moves[control], "gripper": ActionTerm(mdp.BinaryJointPositionAction, **grip)},
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "approach": RewardTerm(mdp.object_ee_distance, 1.0, frame=tool, std=0.6 * distance),
            "reach": RewardTerm(mdp.object_ee_distance, 1.0, frame=tool, std=0.05),
            "grip": RewardTerm(gripping, 0.5, actions="gripper/.*", frame=tool, std=cube_size / 2),
            "lift": RewardTerm(raised, 2.0, object="object", height=2 * cube_size),
            "carry": RewardTerm(mdp.object_goal_distance, 4.0, std=0.8 * distance, minimal_height=lifted),
            "hold": RewardTerm(mdp.object_goal_distance, 4.0, std=0.05, minimal_height=lifted),
            "action_rate": RewardTerm(mdp.action_rate_l2, -1e-3),
            "joint_vel": RewardTerm(mdp.joint_vel_l2, -1e-3),
        },
        terminations={
            "out_of_reach": TerminationTerm(mdp.object_away_from_robot, frame=tool, threshold=3 * distance),
        },
        events={"object": EventTerm(mdp.reset_objects_uniform, asset="object", x=along, y=across, yaw=(0, math.tau))},
        metrics={
            "success": MetricTerm(mdp.object_reached_goal, per_episode="last", threshold=0.05),
            "lifted": MetricTerm(mdp.object_is_lifted, per_episode="max", minimal_height=2 * lifted),
        },
        dt=0.005,
        decimation=4,
        episode_length_s=5.0,
        cone="elliptic",
        impratio=10.0,
        training=training.LIFT,
    )


def lift(control: Control = "task_space") -> EnvCfg:
    """A Franka Panda."""
    pose = {"joint2": 0.0, "joint4": -2.0, "joint6": 2.0, "joint7": 0.785, "left_finger": 0.04}
    return lift_task(
        ArticulationCfg(ROBOTS / "panda.xml", joint_pos=pose),
        arm_joints="joint.",
        gripper_joints="left_finger",
        open_command=0.04,
        close_command=0.0,
        tool="tcp",
        control=control,
    )
