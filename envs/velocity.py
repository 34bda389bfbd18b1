"""Track a velocity command on flat or rough ground: one task for any legged robot."""

from typing import Any

from warpenv import mdp
from warpenv.assets import ArticulationCfg, DCMotorCfg
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.envs.upright import Humanoid, upright_terms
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
from warpenv.sensors import ContactSensorCfg, GridPattern, RayCasterCfg
from warpenv.terrain import Boxes, Flat, Rough, Slope, Stairs, TerrainCfg, Waves


def velocity_task(
    robot: ArticulationCfg,
    *,
    base: str,
    feet: str,
    height: float | None = None,
    humanoid: Humanoid | None = None,
    terrain: TerrainCfg | None = None,
) -> EnvCfg:
    """`robot` has PD actuators and stands in its default pose. `base` and `feet` are body patterns.

    A robot on four or more legs needs `height`, the root's height [m] to aim for. One on two needs `humanoid`.
    With a `terrain`, the policy also gets a height scan, and each world moves through the levels as it learns.
    """
    if humanoid and height is None:
        terms = upright_terms(humanoid, feet, is_rough=terrain is not None)
    elif height is not None and not humanoid:
        terms = _quadruped_terms(base, feet, height, is_rough=terrain is not None)
    else:
        raise TypeError("Give either height=, for a quadruped, or humanoid=.")
    if terrain is not None:
        terms["sensors"]["scan"] = RayCasterCfg(GridPattern((1.6, 1.0), 0.1), max_distance=5.0)
        # No humanoid can stay up on the steepest slopes. At a cost of one level it would fall there every other time.
        levels = EventTerm(mdp.terrain_levels_vel, "end", training_only=True, fall_cost=2 if humanoid else 1)
        terms["events"]["terrain_levels"] = levels
    metrics = {"velocity_error": MetricTerm(mdp.lin_vel_xy_error)}
    return EnvCfg(
        scene={"robot": robot}, terrain=terrain, metrics=metrics, dt=0.005, decimation=4, episode_length_s=20.0, **terms
    )


def quadruped_terrain() -> TerrainCfg:
    """Stairs of up to 12 cm, boxes, rough ground and slopes of up to 22 degrees."""
    tiles: dict[str, Any] = {
        "stairs": Stairs(rise=(0.025, 0.12)),
        "inverted_stairs": Stairs(rise=(0.025, 0.12), inverted=True),
        "boxes": Boxes(height=(0.025, 0.1)),
        "rough": Rough(height=(0.05, 0.05)),
        "slope": Slope(),
        "inverted_slope": Slope(inverted=True),
    }
    return TerrainCfg(tiles, shares={"slope": 0.5, "inverted_slope": 0.5}, start_levels=(0, 5))


def humanoid_terrain() -> TerrainCfg:
    """Level ground, stairs of up to 10 cm, slopes of up to 45 degrees, rough ground and waves."""
    tiles: dict[str, Any] = {
        "flat": Flat(),
        "stairs": Stairs(rise=(0.0, 0.1), platform=3.0),
        "inverted_stairs": Stairs(rise=(0.0, 0.1), platform=3.0, inverted=True),
        "slope": Slope(slope=(0.0, 1.0)),
        "inverted_slope": Slope(slope=(0.0, 1.0), inverted=True),
        "rough": Rough(height=(0.08, 0.08)),
        "waves": Waves(),
    }
    return TerrainCfg(tiles, shares={"flat": 2, "stairs": 2, "inverted_stairs": 2}, start_levels=(0, 5))


def _quadruped_terms(base: str, feet: str, height: float, is_rough: bool) -> dict[str, Any]:
    one, half = (-1.0, 1.0), (-0.5, 0.5)
    observations = {
        "base_lin_vel": ObservationTerm(mdp.base_lin_vel, noise=UniformNoise(-0.1, 0.1)),
        "base_ang_vel": ObservationTerm(mdp.base_ang_vel, noise=UniformNoise(-0.2, 0.2)),
        "projected_gravity": ObservationTerm(mdp.projected_gravity, noise=UniformNoise(-0.05, 0.05)),
        "command": ObservationTerm(mdp.generated_commands),
        "joint_pos": ObservationTerm(mdp.joint_pos_rel, noise=UniformNoise(-0.01, 0.01)),
        "joint_vel": ObservationTerm(mdp.joint_vel_rel, noise=UniformNoise(-1.5, 1.5)),
        "actions": ObservationTerm(mdp.last_action),
    }
    speeds = {"lin_vel_x": one, "lin_vel_y": one, "ang_vel_z": one, "rel_standing_envs": 0.02}
    speeds |= {"rel_heading_envs": 1.0, "heading_control_stiffness": 0.5}
    start = dict.fromkeys(["x", "y", "vx", "vy", "vz", "wx", "wy", "wz"], half)
    terms: dict[str, Any] = dict(  # noqa: C408
        sensors={"feet": ContactSensorCfg(feet, history_length=1, force_threshold=0.0), "base": ContactSensorCfg(base)},
        commands={"base_velocity": CommandTerm(mdp.UniformVelocityCommand, (10.0, 10.0), params=speeds)},
        actions={"joint_pos": ActionTerm(mdp.JointPositionAction, scale=0.25)},
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "track_lin_vel_xy_exp": RewardTerm(mdp.track_lin_vel_xy_exp, 1.5),
            "track_ang_vel_z_exp": RewardTerm(mdp.track_ang_vel_z_exp, 0.75),
            "lin_vel_z_l2": RewardTerm(mdp.lin_vel_z_l2, -2.0),
            "ang_vel_xy_l2": RewardTerm(mdp.ang_vel_xy_l2, -0.05),
            "dof_torques_l2": RewardTerm(mdp.joint_torques_l2, -2e-4),
            "dof_acc_l2": RewardTerm(mdp.joint_acc_l2, -2.5e-7),
            "action_rate_l2": RewardTerm(mdp.action_rate_l2, -0.005),
            "feet_air_time": RewardTerm(mdp.feet_air_time, 0.25, sensor="feet"),
            "flat_orientation_l2": RewardTerm(mdp.flat_orientation_l2, -2.5),
            "base_height_l2": RewardTerm(mdp.base_height_l2, -30.0, target_height=height),
        },
        terminations={"base_contact": TerminationTerm(mdp.illegal_contact, sensor="base")},
        events={
            "base_mass": EventTerm(
                mdp.randomize_rigid_body_mass,
                "startup",
                bodies=base,
                mass_range=(0.8, 1.25),
                distribution="log_uniform",
            ),
            "base_com": EventTerm(
                mdp.randomize_rigid_body_com, "startup", bodies=base, x=(-0.05, 0.05), y=(-0.05, 0.05), z=(-0.01, 0.01)
            ),
            "reset_base": EventTerm(mdp.reset_root_state_uniform, yaw=(-3.14, 3.14), params=start),
            "reset_joints": EventTerm(mdp.reset_joints_by_scale, position_range=(0.5, 1.5)),
            "push": EventTerm(
                mdp.push_by_setting_velocity,
                "interval",
                interval_range_s=(10, 15),
                training_only=True,
                vx=half,
                vy=half,
            ),
        },
        training=training.GO2_ROUGH if is_rough else training.GO2,
    )
    if is_rough:
        noise, rewards = UniformNoise(-0.1, 0.1), terms["rewards"]
        observations["height_scan"] = ObservationTerm(mdp.height_scan, sensor="scan", offset=0.5, noise=noise, clip=one)
        terms["sensors"]["under"] = RayCasterCfg(GridPattern((1.6, 0.8), 0.4), max_distance=5.0)
        rewards["base_height_l2"] = RewardTerm(mdp.scan_height_l2, -30.0, sensor="under", target_height=height)
        rewards["feet_air_time"].weight = 0.01
        del rewards["flat_orientation_l2"]
    return terms


def _go2(terrain: TerrainCfg | None) -> EnvCfg:
    pose = {".L_hip.*": 0.1, ".R_hip.*": -0.1, "F._thigh.*": 0.8, "R._thigh.*": 1.0, ".*_calf.*": -1.5}
    motors = DCMotorCfg(stiffness=25.0, damping=0.5, velocity_limit={".*(hip|thigh).*": 30.1, ".*calf.*": 15.7})
    robot = ArticulationCfg(
        ROBOTS / "go2.xml", pos=(0.0, 0.0, 0.4), joint_pos=pose, actuators=[motors], soft_joint_pos_limit_factor=0.9
    )
    return velocity_task(robot, base="base", feet=".*_foot", height=0.4, terrain=terrain)


def go2_flat() -> EnvCfg:
    return _go2(None)


def go2_rough() -> EnvCfg:
    return _go2(quadruped_terrain())
