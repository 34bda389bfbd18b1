"""Bring the flange of a six-joint arm to a commanded pose."""

import math

from warpenv import mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
    UniformNoise,
)

HAND = "ee_link"


def reach() -> EnvCfg:
    """An episode ends as soon as the flange is within 5 cm and 0.2 rad of the goal."""
    drives = ImplicitActuatorCfg(stiffness=800.0, damping=40.0, effort_limit=87.0, armature=0.1)
    pose = {"shoulder_lift_joint": -1.712, "elbow_joint": 1.712}
    goals = {"pos_x": (0.35, 0.65), "pos_y": (-0.2, 0.2), "pos_z": (0.15, 0.5), "yaw": (-3.14, 3.14)}
    observations = {
        "joint_pos": ObservationTerm(mdp.joint_pos_rel, noise=UniformNoise(-0.01, 0.01)),
        "joint_vel": ObservationTerm(mdp.joint_vel_rel, noise=UniformNoise(-0.01, 0.01)),
        "command": ObservationTerm(mdp.generated_commands),
        "actions": ObservationTerm(mdp.last_action),
    }
    return EnvCfg(
        scene={"robot": ArticulationCfg(ROBOTS / "ur10.xml", joint_pos=pose, actuators=[drives])},
        commands={"ee_pose": CommandTerm(mdp.UniformPoseCommand, (4.0, 4.0), pitch=(math.pi / 2,) * 2, params=goals)},
        actions={"arm": ActionTerm(mdp.JointPositionAction, scale=0.5)},
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "position": RewardTerm(mdp.position_command_error, -0.2, bodies=HAND),
            "orientation": RewardTerm(mdp.orientation_command_error, -0.1, bodies=HAND),
            "success": RewardTerm(mdp.is_terminated_term, 10.0, terminations="success"),
            "action_rate": RewardTerm(mdp.action_rate_l2, -1e-4),
            "action_magnitude": RewardTerm(mdp.action_l2, -0.005),
            "joint_vel": RewardTerm(mdp.joint_vel_l2, -1e-4),
        },
        terminations={
            "success": TerminationTerm(
                mdp.pose_command_success, bodies=HAND, position_threshold=0.05, orientation_threshold=0.2
            ),
        },
        events={"reset_joints": EventTerm(mdp.reset_joints_by_scale, position_range=(0.75, 1.25))},
        curriculum={
            "action_rate": mdp.modify_reward_weight("action_rate", -5e-3, num_steps=4500),
            "joint_vel": mdp.modify_reward_weight("joint_vel", -1e-3, num_steps=4500),
        },
        metrics={"position_error": MetricTerm(mdp.position_command_error, bodies=HAND)},
        decimation=4,
        episode_length_s=12.0,
        training=training.REACH,
    )
