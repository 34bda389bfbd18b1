"""Track a velocity command on flat ground: one task for any legged robot."""

from warpenv import mdp
from warpenv.assets import ArticulationCfg, DCMotorCfg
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
from warpenv.sensors import ContactSensorCfg


def velocity_task(robot: ArticulationCfg, *, base: str, feet: str, height: float) -> EnvCfg:
    """`robot` has PD actuators and stands in its default pose. `base` and `feet` are body patterns.

    `height` [m] is the root height to aim for.
    """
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
    return EnvCfg(
        scene={"robot": robot},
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
        metrics={"velocity_error": MetricTerm(mdp.lin_vel_xy_error)},
        dt=0.005,
        decimation=4,
        episode_length_s=20.0,
        training=training.GO2,
    )


def go2_flat() -> EnvCfg:
    pose = {".L_hip.*": 0.1, ".R_hip.*": -0.1, "F._thigh.*": 0.8, "R._thigh.*": 1.0, ".*_calf.*": -1.5}
    motors = DCMotorCfg(stiffness=25.0, damping=0.5, velocity_limit={".*(hip|thigh).*": 30.1, ".*calf.*": 15.7})
    robot = ArticulationCfg(
        ROBOTS / "go2.xml", pos=(0.0, 0.0, 0.4), joint_pos=pose, actuators=[motors], soft_joint_pos_limit_factor=0.9
    )
    return velocity_task(robot, base="base", feet=".*_foot", height=0.4)
