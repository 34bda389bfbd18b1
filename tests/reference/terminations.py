"""Each function takes a `State` and gives a flag per world."""

import math

from . import rewards


def time_out(s):
    return s.length >= s.episode_steps


def command_resample(s, period_steps, num_resamples=1):
    """For a command that is drawn again every `period_steps`."""
    return s.length >= period_steps * num_resamples


def pose_command_success(s, bodies, position_threshold, orientation_threshold):
    near = rewards.position_command_error(s, bodies) < position_threshold
    return near & (rewards.orientation_command_error(s, bodies) < orientation_threshold)


def bad_orientation(s, limit_angle):
    return -s.g[:, 2] < math.cos(limit_angle)


def root_height_below_minimum(s, minimum_height):
    return s.pos[:, 2] < minimum_height


def _any(s, flags, joints):
    return flags[:, s.joints(joints)].any(-1)


def joint_pos_out_of_limit(s, joints=None):
    return _any(s, (s.q < s.soft_limits[0]) | (s.q > s.soft_limits[1]), joints)


def joint_pos_out_of_manual_limit(s, bounds, joints=None):
    return _any(s, (s.q < bounds[0]) | (s.q > bounds[1]), joints)


def joint_vel_out_of_limit(s, joints=None):
    return _any(s, s.qd.abs() > s.motor.speed, joints)


def joint_vel_out_of_manual_limit(s, max_velocity, joints=None):
    return _any(s, s.qd.abs() > max_velocity, joints)


def joint_effort_out_of_limit(s, joints=None):
    return _any(s, s.computed_torque != s.torque, joints)


def illegal_contact(s, bodies=None, threshold=1.0):
    return rewards.undesired_contacts(s, bodies, threshold) > 0
