"""Reward terms. One that takes a joint, body or action gives the sum over its selection.

`_l2` is a square and `_l1` a magnitude. Any of them can be a metric too.
"""

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.managers.commands import Command, command_pose, command_vec3
from warpenv.managers.context import Env
from warpenv.managers.term import hooks
from warpenv.mdp.checks import (
    POSITIVE,
    SHARE,
    needs,
    one_body,
    pose_command,
    position_command,
    velocity_command,
    velocity_limits,
)
from warpenv.mdp.geometry import excess, planar, rotation_angle, square, wrap_to_pi
from warpenv.sensors import Contacts, Imu, contact, imu

# The episode


@wp.func
def is_alive(w: int, env: Env) -> bool:
    return not env.terminated[w]


@wp.func
def is_terminated(w: int, env: Env) -> bool:
    return env.terminated[w]


@wp.func
def is_terminated_term(w: int, env: Env, termination: int) -> bool:
    """Counts the selected termination terms that fired, unless the episode also timed out."""
    return env.terminations[w, termination] and not env.truncated[w]


@wp.func
def terminated_penalty(w: int, env: Env) -> float:
    """Divided by the step time, so that the weight is the one-off cost."""
    return float(env.terminated[w]) / env.step_dt


@wp.func
def survival_success_rate(w: int, env: Env) -> bool:
    """Whether the episode has just run to its end without terminating. The log has the rate already."""
    return env.truncated[w] and not env.terminated[w]


# The root and bodies


@wp.func
def lin_vel_z_l2(w: int, asset: Asset) -> float:
    return square(reads.root_lin_vel_b(asset, w)[2])


@wp.func
def ang_vel_xy_l2(w: int, asset: Asset) -> float:
    return wp.length_sq(planar(reads.root_ang_vel_b(asset, w)))


@wp.func
def flat_orientation_l2(w: int, asset: Asset) -> float:
    return wp.length_sq(planar(reads.projected_gravity_b(asset, w)))


@wp.func
def base_height_l2(w: int, asset: Asset, target_height: float) -> float:
    return square(reads.root_height(asset, w) - target_height)


@wp.func
def body_lin_acc_l2(w: int, sensor: Imu, body: int) -> float:
    """Despite its customary name, the magnitude of the acceleration."""
    return wp.length(imu.lin_acc_w(sensor, w, body))


# Joints


@wp.func
def joint_torques_l2(w: int, asset: Asset, joint: int) -> float:
    return square(reads.applied_effort(asset, w, joint))


@wp.func
def joint_vel_l1(w: int, asset: Asset, joint: int) -> float:
    return wp.abs(reads.joint_vel(asset, w, joint))


@wp.func
def joint_vel_l2(w: int, asset: Asset, joint: int) -> float:
    return square(reads.joint_vel(asset, w, joint))


@wp.func
def joint_acc_l2(w: int, asset: Asset, joint: int) -> float:
    return square(reads.joint_acc(asset, w, joint))


@wp.func
def joint_deviation_l1(w: int, asset: Asset, joint: int) -> float:
    return wp.abs(reads.joint_pos(asset, w, joint) - reads.default_joint_pos(asset, w, joint))


@wp.func
def joint_pos_target_l2(w: int, asset: Asset, joint: int, target: float = 0.0) -> float:
    """The angle is first wrapped to [-pi, pi]."""
    return square(wrap_to_pi(reads.joint_pos(asset, w, joint)) - target)


@wp.func
def joint_pos_limits(w: int, asset: Asset, joint: int) -> float:
    """The excess over the soft limits."""
    return excess(reads.joint_pos(asset, w, joint), reads.soft_joint_pos_limits(asset, w, joint))


@hooks(check=needs(velocity_limits, soft_ratio=SHARE))
@wp.func
def joint_vel_limits(w: int, asset: Asset, joint: int, soft_ratio: float = 1.0) -> float:
    """The excess over a share of the velocity limit, at most 1 per joint."""
    allowed = soft_ratio * reads.joint_vel_limits(asset, w, joint)
    return wp.clamp(wp.abs(reads.joint_vel(asset, w, joint)) - allowed, 0.0, 1.0)


@wp.func
def applied_torque_limits(w: int, asset: Asset, joint: int) -> float:
    """How much effort the actuator's limits cut off."""
    return wp.abs(reads.applied_effort(asset, w, joint) - reads.computed_effort(asset, w, joint))


# Actions


@wp.func
def action_l2(w: int, env: Env, action: int) -> float:
    return square(env.action[w, action])


@wp.func
def action_rate_l2(w: int, env: Env, action: int) -> float:
    return square(env.action[w, action] - env.previous_action[w, action])


# Contacts, by the largest force in the sensor's history


@wp.func
def undesired_contacts(w: int, sensor: Contacts, body: int, threshold: float = 1.0) -> bool:
    return contact.peak_force(sensor, w, body) > threshold


@wp.func
def desired_contacts(w: int, sensor: Contacts, threshold: float = 1.0) -> bool:
    """1 if none of the sensor's bodies touches anything."""
    return contact.peak_force_of_all(sensor, w) <= threshold


@wp.func
def contact_forces(w: int, sensor: Contacts, body: int, threshold: float) -> float:
    """The excess over `threshold` [N]."""
    return wp.max(contact.peak_force(sensor, w, body) - threshold, 0.0)


@hooks(check=velocity_command)
@wp.func
def feet_air_time(w: int, env: Env, sensor: Contacts, command: Command, body: int, threshold: float = 0.5) -> float:
    """At touchdown, the flight's time beyond `threshold` [s]. Nothing while the command is to stand."""
    moving = wp.length(planar(command_vec3(command, w))) > 0.1
    landed = contact.first_contact(sensor, w, body, env.step_dt)
    return wp.where(moving and landed, contact.last_air_time(sensor, w, body) - threshold, 0.0)


# Commands


@hooks(check=velocity_command)
@wp.func
def lin_vel_xy_error(w: int, asset: Asset, command: Command) -> float:
    """From a velocity command [m/s]."""
    return wp.length(planar(command_vec3(command, w) - reads.root_lin_vel_b(asset, w)))


@hooks(check=needs(velocity_command, std=POSITIVE))
@wp.func
def track_lin_vel_xy_exp(w: int, asset: Asset, command: Command, std: float = 0.5) -> float:
    return wp.exp(-square(lin_vel_xy_error(w, asset, command) / std))


@hooks(check=needs(velocity_command, std=POSITIVE))
@wp.func
def track_ang_vel_z_exp(w: int, asset: Asset, command: Command, std: float = 0.5) -> float:
    return wp.exp(-square((command_vec3(command, w)[2] - reads.root_ang_vel_b(asset, w)[2]) / std))


@hooks(check=needs(one_body, position_command))
@wp.func
def position_command_error(w: int, asset: Asset, command: Command, body: int) -> float:
    """A body's distance from a goal that is given in the root frame [m]."""
    goal = wp.transform_point(reads.root_link_pose_w(asset, w), command_vec3(command, w))
    return wp.length(reads.body_link_pose_w(asset, w, body).p - goal)


@hooks(check=needs(one_body, position_command, std=POSITIVE))
@wp.func
def position_command_error_tanh(w: int, asset: Asset, command: Command, body: int, std: float) -> float:
    return 1.0 - wp.tanh(position_command_error(w, asset, command, body) / std)


@hooks(check=needs(one_body, pose_command))
@wp.func
def orientation_command_error(w: int, asset: Asset, command: Command, body: int) -> float:
    """A body's angle from a goal that is given in the root frame [rad]."""
    goal = reads.root_quat_w(asset, w) * command_pose(command, w).q
    return rotation_angle(reads.body_link_pose_w(asset, w, body).q, goal)
