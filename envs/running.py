"""Run along the world's x axis: one task, for the Ant and the Humanoid."""

import math

from warpenv import mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)
from warpenv.sensors import JointWrenchSensorCfg


def running_task(robot: ArticulationCfg, *, gears: dict[str, float], feet: str, minimum_height: float) -> EnvCfg:
    """`gears` is the torque for an action of 1, by joint pattern. Weights and scales suit the Ant."""
    ratios = {pattern: gear / max(gears.values()) for pattern, gear in gears.items()}
    limits = {pattern: (-gear, gear) for pattern, gear in gears.items()}
    observations = {
        "base_height": ObservationTerm(mdp.base_pos_z),
        "base_lin_vel": ObservationTerm(mdp.base_lin_vel),
        "base_ang_vel": ObservationTerm(mdp.base_ang_vel),
        "base_yaw_roll": ObservationTerm(mdp.base_yaw_roll),
        "base_angle_to_target": ObservationTerm(mdp.base_angle_to_target),
        "base_up_proj": ObservationTerm(mdp.base_up_proj),
        "base_heading_proj": ObservationTerm(mdp.base_heading_proj),
        "joint_pos": ObservationTerm(mdp.joint_pos_limit_normalized),
        "joint_vel": ObservationTerm(mdp.joint_vel_rel, scale=0.2),
        "feet_wrenches": ObservationTerm(mdp.body_incoming_wrench, scale=0.1),
        "actions": ObservationTerm(mdp.last_action),
    }
    return EnvCfg(
        scene={"robot": robot},
        sensors={"feet": JointWrenchSensorCfg(feet)},
        actions={"torque": ActionTerm(mdp.JointEffortAction, scale=gears, clip=limits)},
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "progress": RewardTerm(mdp.progress, 1.0),
            "alive": RewardTerm(mdp.is_alive, 0.5),
            "upright": RewardTerm(mdp.upright_posture_bonus, 0.1),
            "move_to_target": RewardTerm(mdp.move_to_target_bonus, 0.5),
            "action_l2": RewardTerm(mdp.action_l2, -0.005),
            "energy": RewardTerm(mdp.power_consumption, -0.05, gear_ratio=ratios),
            "joint_pos_limits": RewardTerm(mdp.joint_pos_limits_penalty_ratio, -0.1, threshold=0.99, gear_ratio=ratios),
            "terminating": RewardTerm(mdp.terminated_penalty, -2.0),
        },
        terminations={"torso_height": TerminationTerm(mdp.root_height_below_minimum, minimum_height=minimum_height)},
        events={
            "joints": EventTerm(mdp.reset_joints_by_offset, position_range=(-0.2, 0.2), velocity_range=(-0.1, 0.1))
        },
        metrics={"forward_speed": MetricTerm(mdp.forward_speed)},
        episode_length_s=16.0,
    )


def ant() -> EnvCfg:
    ankles = {"front_left_foot|right_back_foot": math.pi / 4, "front_right_foot|left_back_foot": -math.pi / 4}
    robot = ArticulationCfg(ROBOTS / "ant.xml", pos=(0.0, 0.0, 0.5), joint_pos=ankles)
    cfg = running_task(robot, gears={".*": 7.5}, feet=".*_foot", minimum_height=0.31)
    cfg.training = training.ANT
    return cfg


def humanoid() -> EnvCfg:
    robot = ArticulationCfg(ROBOTS / "humanoid.xml", actuators=[ImplicitActuatorCfg(effort_limit=150.0)])
    gears = {
        "abdomen_.|.*shoulder.": 67.5,
        ".*hip_[xz]|.*elbow": 45.0,
        ".*hip_y": 135.0,
        ".*knee": 90.0,
        ".*ankle_.": 22.5,
    }
    cfg = running_task(robot, gears=gears, feet=".*_foot", minimum_height=0.8)
    for name, scale in {"base_ang_vel": 0.25, "joint_vel": 0.1, "feet_wrenches": 0.01}.items():
        cfg.observations["policy"].terms[name].scale = scale
    weights = {"alive": 2.0, "action_l2": -0.01, "energy": -0.005, "joint_pos_limits": -0.25, "terminating": -1.0}
    for name, weight in weights.items():
        cfg.rewards[name].weight = weight
    cfg.rewards["joint_pos_limits"].params["threshold"] = 0.98
    cfg.dt, cfg.decimation, cfg.training = 1 / 240, 4, training.HUMANOID
    return cfg
