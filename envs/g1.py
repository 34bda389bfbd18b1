"""The Unitree G1 tracks a velocity command on flat ground, with all its colliders and self-collision."""

import math

import warp as wp

from warpenv import mdp
from warpenv.assets import ArticulationCfg, Asset, ImplicitActuatorCfg, reads
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    Command,
    CommandTerm,
    Env,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
    UniformNoise,
    command_vec3,
)
from warpenv.mdp.geometry import planar, square
from warpenv.sensors import Contacts, ContactSensorCfg, contact

FEET, TORSO = ".*ankle_roll_link", "torso_link"
SOLE = wp.vec3(0.04, 0.0, -0.037)
STANDING_SPEED, RUNNING_SPEED, SWING_HEIGHT = 0.05, 1.5, 0.1

MOTORS = {  # Stiffness, damping, and the joint's offset for an action of 1.
    ".*(hip_pitch|hip_yaw|waist_yaw).*": (40.18, 2.558, 0.5475),
    ".*(hip_roll|knee).*": (99.1, 6.309, 0.3507),
    ".*(ankle|waist_roll|waist_pitch).*": (28.5, 1.814, 0.4386),
    ".*(shoulder|elbow|wrist_roll).*": (14.25, 0.907, 0.4386),
    ".*wrist_(pitch|yaw).*": (16.78, 1.068, 0.0745),
}
LEEWAY = {  # How far [rad] a joint may stray from its default, walking and running.
    ".*hip_pitch.*": (0.3, 0.5),
    ".*(hip_roll|hip_yaw|shoulder_roll).*": (0.15, 0.2),
    ".*knee.*": (0.35, 0.6),
    ".*ankle_pitch.*": (0.25, 0.35),
    ".*(ankle_roll|shoulder_yaw).*": (0.1, 0.15),
    "waist_yaw.*": (0.2, 0.3),
    "waist_roll.*": (0.08, 0.08),
    "waist_pitch.*": (0.1, 0.2),
    ".*shoulder_pitch.*": (0.15, 0.5),
    ".*elbow.*": (0.15, 0.35),
    ".*wrist.*": (0.3, 0.3),
}


@wp.func
def _pace(w: int, command: Command) -> float:
    wanted = command_vec3(command, w)
    return wp.length(planar(wanted)) + wp.abs(wanted[2])


@wp.func
def _sole_speed(w: int, asset: Asset, body: int) -> float:
    arm = wp.transform_vector(reads.body_link_pose_w(asset, w, body), SOLE)
    return wp.length(planar(wp.spatial_top(reads.shifted(reads.body_link_vel_w(asset, w, body), arm))))


@wp.func
def sole_height(w: int, asset: Asset, body: int) -> float:
    return wp.transform_point(reads.body_link_pose_w(asset, w, body), SOLE)[2]


@wp.func
def foot_state(w: int, sensor: Contacts, body: int) -> wp.vec2:
    """The time in the air, and whether the foot touches."""
    return wp.vec2(
        contact.current_air_time(sensor, w, body), float(contact.current_contact_time(sensor, w, body) > 0.0)
    )


@wp.func
def foot_force(w: int, sensor: Contacts, body: int) -> wp.vec3:
    force = contact.net_force_w(sensor, w, body)
    size = wp.abs(force) + wp.vec3(1.0)
    return wp.cw_mul(wp.sign(force), wp.vec3(wp.log(size[0]), wp.log(size[1]), wp.log(size[2])))


@wp.func
def track_linear(w: int, asset: Asset, command: Command) -> float:
    wanted = command_vec3(command, w)
    return wp.exp(-wp.length_sq(wp.vec3(wanted[0], wanted[1], 0.0) - reads.root_link_lin_vel_b(asset, w)) / 0.25)


@wp.func
def track_angular(w: int, asset: Asset, command: Command) -> float:
    return wp.exp(-wp.length_sq(wp.vec3(0.0, 0.0, command_vec3(command, w)[2]) - reads.root_ang_vel_b(asset, w)) / 0.5)


@wp.func
def upright(w: int, asset: Asset, body: int) -> float:
    return wp.exp(-wp.length_sq(planar(reads.body_projected_gravity_b(asset, w, body))) / 0.2)


@wp.func
def wobble(w: int, asset: Asset, body: int) -> float:
    return wp.length_sq(planar(wp.spatial_bottom(reads.body_com_vel_w(asset, w, body))))


@wp.func
def posture(
    w: int, asset: Asset, command: Command, joint: int, index: int, state: wp.array[float], leeway: wp.vec2, count: int
) -> float:
    """exp(-mean(error^2)) over `count` joints. They add up their errors in `state`, and the last gives the result."""
    pace = _pace(w, command)
    allowed = wp.where(pace < STANDING_SPEED, 0.05, wp.where(pace < RUNNING_SPEED, leeway[0], leeway[1]))
    error = (reads.joint_pos(asset, w, joint) - reads.default_joint_pos(asset, w, joint)) / allowed
    state[w] = wp.where(index == 0, 0.0, state[w]) + square(error)
    return wp.where(index + 1 == count, wp.exp(-state[w] / float(count)), 0.0)


@wp.func
def foot_clearance(w: int, asset: Asset, command: Command, body: int) -> float:
    cost = wp.abs(sole_height(w, asset, body) - SWING_HEIGHT) * _sole_speed(w, asset, body)
    return wp.where(_pace(w, command) > STANDING_SPEED, cost, 0.0)


@wp.func
def swing_height(
    w: int, env: Env, asset: Asset, sensor: Contacts, command: Command, body: int, index: int, state: wp.array2d[float]
) -> float:
    """At touchdown, by how much the foot's highest point missed its mark."""
    peak = state[w, index]
    if contact.current_air_time(sensor, w, body) > 0.0:
        peak = wp.max(peak, sole_height(w, asset, body))
    landed = contact.first_contact(sensor, w, body, env.step_dt)
    state[w, index] = wp.where(landed, 0.0, peak)
    return wp.where(landed and _pace(w, command) > STANDING_SPEED, square(peak / SWING_HEIGHT - 1.0), 0.0)


@wp.func
def foot_slip(w: int, asset: Asset, sensor: Contacts, command: Command, body: int) -> float:
    touches = contact.current_contact_time(sensor, w, body) > 0.0
    return wp.where(touches and _pace(w, command) > STANDING_SPEED, square(_sole_speed(w, asset, body)), 0.0)


@wp.func
def hard_landing(w: int, env: Env, sensor: Contacts, command: Command, body: int) -> float:
    landed = contact.first_contact(sensor, w, body, env.step_dt) and _pace(w, command) > STANDING_SPEED
    return wp.where(landed, wp.length(contact.net_force_w(sensor, w, body)), 0.0)


def _robot() -> ArticulationCfg:
    stiffness, damping = ({joints: motor[column] for joints, motor in MOTORS.items()} for column in (0, 1))
    legs = {".*hip_pitch.*": -0.312, ".*knee.*": 0.669, ".*ankle_pitch.*": -0.363}
    arms = {".*shoulder_pitch.*": 0.2, "left_shoulder_roll.*": 0.2, "right_shoulder_roll.*": -0.2, ".*elbow.*": 0.6}
    return ArticulationCfg(
        ROBOTS / "g1.xml",
        pos=(0.0, 0.0, 0.76),
        joint_pos=legs | arms,
        actuators=[ImplicitActuatorCfg(stiffness=stiffness, damping=damping)],
        soft_joint_pos_limit_factor=0.9,
    )


def _observations() -> dict[str, ObservationGroup]:
    """The policy gets noisy readings. The critic gets them clean, and knows about the feet."""
    readings = {
        "base_lin_vel": (mdp.base_lin_vel, 0.5),
        "base_ang_vel": (mdp.base_ang_vel, 0.2),
        "projected_gravity": (mdp.projected_gravity, 0.05),
        "joint_pos": (mdp.joint_pos_rel, 0.01),
        "joint_vel": (mdp.joint_vel_rel, 1.5),
        "actions": (mdp.last_action, 0.0),
        "command": (mdp.generated_commands, 0.0),
    }
    noisy = {
        name: ObservationTerm(term, noise=UniformNoise(-noise, noise) if noise else None)
        for name, (term, noise) in readings.items()
    }
    privileged = {name: ObservationTerm(term) for name, (term, _) in readings.items()} | {
        "foot_height": ObservationTerm(sole_height, bodies=FEET),
        "foot_state": ObservationTerm(foot_state),
        "foot_force": ObservationTerm(foot_force),
    }
    return {"policy": ObservationGroup(noisy), "critic": ObservationGroup(privileged)}


def g1_flat() -> EnvCfg:
    """The 29 actions are offsets from the standing pose, for the joints' position drives."""
    one, half = (-1.0, 1.0), (-0.5, 0.5)
    speeds = {"lin_vel_x": one, "lin_vel_y": one, "ang_vel_z": half, "rel_standing_envs": 0.1}
    speeds |= {"rel_forward_envs": 0.2, "rel_heading_envs": 0.3, "heading_control_stiffness": 0.5}
    kick = {"vx": half, "vy": half, "vz": (-0.4, 0.4), "wx": (-0.52, 0.52), "wy": (-0.52, 0.52), "wz": (-0.78, 0.78)}
    shift = {"x": (-0.025, 0.025), "y": (-0.025, 0.025), "z": (-0.03, 0.03)}
    scales = {joints: motor[2] for joints, motor in MOTORS.items()}
    return EnvCfg(
        scene={"robot": _robot()},
        sensors={"feet": ContactSensorCfg(FEET, history_length=1, force_threshold=0.0)},
        commands={"base_velocity": CommandTerm(mdp.UniformVelocityCommand, (3.0, 8.0), params=speeds)},
        actions={"joint_pos": ActionTerm(mdp.JointPositionAction, scale=scales)},
        observations=_observations(),
        rewards={
            "track_linear": RewardTerm(track_linear, 2.0),
            "track_angular": RewardTerm(track_angular, 2.0),
            "upright": RewardTerm(upright, 1.0, bodies=TORSO),
            "posture": RewardTerm(posture, 1.0, leeway=LEEWAY, count=29),
            "wobble": RewardTerm(wobble, -0.05, bodies=TORSO),
            "joint_pos_limits": RewardTerm(mdp.joint_pos_limits, -1.0),
            "action_rate_l2": RewardTerm(mdp.action_rate_l2, -0.1),
            "foot_clearance": RewardTerm(foot_clearance, -2.0, bodies=FEET),
            "swing_height": RewardTerm(swing_height, -0.25),
            "foot_slip": RewardTerm(foot_slip, -0.1),
            "hard_landing": RewardTerm(hard_landing, -1e-5),
        },
        terminations={"fell": TerminationTerm(mdp.bad_orientation, limit_angle=math.radians(70))},
        events={
            "friction": EventTerm(mdp.randomize_rigid_body_material, "startup", bodies=FEET, friction_range=(0.3, 1.2)),
            "torso_com": EventTerm(mdp.randomize_rigid_body_com, "startup", bodies=TORSO, params=shift),
            "reset_base": EventTerm(mdp.reset_root_state_uniform, x=half, y=half, z=(0.01, 0.05), yaw=(-3.14, 3.14)),
            "push": EventTerm(
                mdp.push_by_setting_velocity, "interval", interval_range_s=(1, 3), training_only=True, params=kick
            ),
        },
        metrics={"velocity_error": MetricTerm(mdp.lin_vel_xy_error)},
        dt=0.005,
        decimation=4,
        episode_length_s=20.0,
        training=training.G1,
    )
