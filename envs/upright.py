"""The terms with which the velocity task trains a robot that walks upright."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from warpenv import mdp
from warpenv.core.config import Config
from warpenv.envs import training
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    CurriculumTerm,
    EventTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    StateCfg,
    TerminationTerm,
    UniformNoise,
)
from warpenv.sensors import ContactSensorCfg, RayCasterCfg, RingPattern

_STANDING_LEEWAY = 0.05
_FASTER, _FASTEST = 120_000, 240_000
"""The env steps from which commands are faster: 5,000 and 10,000 iterations."""


@dataclasses.dataclass(kw_only=True)
class Humanoid(Config):
    """What the velocity task has to know of a robot that walks upright."""

    soles: str
    """A pattern of sites, one under each foot."""
    torso: str
    """The body to keep upright."""
    imu: str | None = None
    """The site whose velocities the policy gets. None takes the root's."""
    action_scale: float | Mapping[str, float] = 0.4
    """By joint pattern, the offset [rad] for an action of 1."""
    leeway: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=lambda: {".*": (0.25, 0.4)})
    """By joint pattern, how far [rad] a joint may stray from its default, walking and running."""


def upright_terms(robot: Humanoid, feet: str, is_rough: bool) -> dict[str, Any]:
    """Settings of an `EnvCfg`."""
    one, half = (-1.0, 1.0), (-0.5, 0.5)
    speeds = {"lin_vel_x": one, "lin_vel_y": one, "ang_vel_z": half, "rel_standing_envs": 0.1}
    speeds |= {"rel_forward_envs": 0.2, "rel_heading_envs": 0.3, "heading_control_stiffness": 0.5}
    kick = {"vx": half, "vy": half, "vz": (-0.4, 0.4), "wx": (-0.52, 0.52), "wy": (-0.52, 0.52), "wz": (-0.78, 0.78)}
    shift = {"x": (-0.025, 0.025), "y": (-0.025, 0.025), "z": (-0.03, 0.03)}
    return {
        "sensors": {
            "feet": ContactSensorCfg(feet, partners="ground", history_length=1, force_threshold=0.0),
            "self": ContactSensorCfg(partners="self", strongest=True),
            "soles": RayCasterCfg(RingPattern(0.03, 6), sites=robot.soles, max_distance=1.0),
        },
        "state": {"encoder_bias": StateCfg("joint", episodic=False)},
        "commands": {"base_velocity": CommandTerm(mdp.UniformVelocityCommand, (3.0, 8.0), params=speeds)},
        "actions": {"joint_pos": ActionTerm(mdp.BiasedJointPositionAction, scale=robot.action_scale)},
        "observations": _observations(robot, is_rough),
        "rewards": _rewards(robot),
        "terminations": {"fell": TerminationTerm(mdp.bad_orientation, limit_angle=math.radians(70))},
        "events": {
            "friction": EventTerm(mdp.randomize_common_friction, "startup", bodies=feet, friction_range=(0.3, 1.2)),
            "encoder_bias": EventTerm(mdp.randomize_encoder_bias, "startup", bias_range=(-0.015, 0.015)),
            "torso_com": EventTerm(mdp.randomize_rigid_body_com, "startup", bodies=robot.torso, params=shift),
            "reset_base": EventTerm(mdp.reset_root_state_uniform, x=half, y=half, z=(0.01, 0.05), yaw=(-3.14, 3.14)),
            "push": EventTerm(
                mdp.push_by_setting_velocity, "interval", interval_range_s=(1, 3), training_only=True, params=kick
            ),
        },
        "curriculum": {
            "speed": CurriculumTerm("commands.base_velocity.lin_vel_x", {_FASTER: (-1.5, 2.0), _FASTEST: (-2.0, 3.0)}),
            "turning": CurriculumTerm("commands.base_velocity.ang_vel_z", {_FASTER: (-0.7, 0.7)}),
        },
        "training": training.G1_ROUGH if is_rough else training.G1,
    }


def _observations(robot: Humanoid, is_rough: bool) -> dict[str, ObservationGroup]:
    """The policy gets noisy readings. The critic gets them clean, and knows about the feet."""
    imu = {"sites": robot.imu} if robot.imu else {}
    readings: dict[str, tuple[Any, float, dict[str, Any]]] = {
        "base_lin_vel": (mdp.site_lin_vel if imu else mdp.base_lin_vel, 0.5, imu),
        "base_ang_vel": (mdp.site_ang_vel if imu else mdp.base_ang_vel, 0.2, imu),
        "projected_gravity": (mdp.projected_gravity, 0.05, {}),
        "joint_pos": (mdp.biased_joint_pos_rel, 0.01, {}),
        "joint_vel": (mdp.joint_vel_rel, 1.5, {}),
        "actions": (mdp.last_action, 0.0, {}),
        "command": (mdp.generated_commands, 0.0, {}),
        **({"height_scan": (mdp.height_scan, 0.1, {"sensor": "scan", "scale": 0.2})} if is_rough else {}),
    }
    noisy = {
        name: ObservationTerm(term, noise=UniformNoise(-noise, noise) if noise else None, **keywords)
        for name, (term, noise, keywords) in readings.items()
    }
    privileged = {name: ObservationTerm(term, **keywords) for name, (term, _, keywords) in readings.items()} | {
        "joint_pos": ObservationTerm(mdp.joint_pos_rel),
        "foot_height": ObservationTerm(mdp.foot_height),
        "foot_air_time": ObservationTerm(mdp.foot_air_time),
        "foot_contact": ObservationTerm(mdp.foot_contact),
        "foot_contact_forces": ObservationTerm(mdp.foot_contact_forces),
    }
    return {"policy": ObservationGroup(noisy), "critic": ObservationGroup(privileged)}


def _rewards(robot: Humanoid) -> dict[str, RewardTerm]:
    leeway = {joints: (_STANDING_LEEWAY, *moving) for joints, moving in robot.leeway.items()}
    return {
        "track_linear": RewardTerm(mdp.track_linear_velocity, 2.0),
        "track_angular": RewardTerm(mdp.track_angular_velocity, 2.0),
        "upright": RewardTerm(mdp.upright, 1.0, bodies=robot.torso),
        "posture": RewardTerm(mdp.posture, 1.0, std=leeway),
        "wobble": RewardTerm(mdp.body_ang_vel_xy_l2, -0.05, bodies=robot.torso),
        "angular_momentum": RewardTerm(mdp.angular_momentum_l2, -0.02),
        "joint_pos_limits": RewardTerm(mdp.joint_pos_limits, -1.0),
        "action_rate_l2": RewardTerm(mdp.action_rate_l2, -0.1),
        "self_collision": RewardTerm(mdp.self_collision_cost, -1.0, sensor="self"),
        "foot_clearance": RewardTerm(mdp.feet_clearance, -2.0),
        "swing_height": RewardTerm(mdp.feet_swing_height, -0.25),
        "foot_slip": RewardTerm(mdp.feet_slip, -0.1, sites=robot.soles),
        "hard_landing": RewardTerm(mdp.soft_landing, -1e-5),
    }
