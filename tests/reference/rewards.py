"""Each function takes a `State` and gives a number per world."""

import torch

from . import observations
from .rotations import angle_between, matrix, rotate, wrap
from .state import select


def is_alive(s):
    return ~s.terminated


def is_terminated(s):
    return s.terminated


def is_terminated_term(s, terminations=None):
    flags = torch.stack(list(s.terminations.values()), -1)
    return flags[:, select(s.terminations, terminations)].sum(-1) * ~s.truncated


def terminated_penalty(s):
    return s.terminated.double() / s.step_dt


def survival_success_rate(s):
    return s.truncated & ~s.terminated


def lin_vel_z_l2(s):
    return s.v[:, 2] ** 2


def ang_vel_xy_l2(s):
    return s.w[:, 0] ** 2 + s.w[:, 1] ** 2


def flat_orientation_l2(s):
    return s.g[:, 0] ** 2 + s.g[:, 1] ** 2


def base_height_l2(s, target_height):
    return (s.pos[:, 2] - target_height) ** 2


def body_lin_acc_l2(s, bodies=None):
    return s.acceleration.norm(dim=-1)[:, s.bodies(bodies)].sum(-1)


def _sum(s, values, joints):
    return values[:, s.joints(joints)].sum(-1)


def joint_torques_l2(s, joints=None):
    return _sum(s, s.torque**2, joints)


def joint_vel_l1(s, joints=None):
    return _sum(s, s.qd.abs(), joints)


def joint_vel_l2(s, joints=None):
    return _sum(s, s.qd**2, joints)


def joint_acc_l2(s, joints=None):
    return _sum(s, s.qdd**2, joints)


def joint_deviation_l1(s, joints=None):
    return _sum(s, (s.q - s.q0).abs(), joints)


def joint_pos_target_l2(s, joints=None, target=0.0):
    return _sum(s, (wrap(s.q) - target) ** 2, joints)


def joint_pos_limits(s, joints=None):
    return _sum(s, (s.q - s.q.clamp(*s.soft_limits)).abs(), joints)


def joint_vel_limits(s, joints=None, soft_ratio=1.0):
    return _sum(s, (s.qd.abs() - soft_ratio * s.motor.speed).clamp(0, 1), joints)


def applied_torque_limits(s, joints=None):
    return _sum(s, (s.computed_torque - s.torque).abs(), joints)


def action_l2(s):
    return (s.action**2).sum(-1)


def action_rate_l2(s):
    return ((s.action - s.previous_action) ** 2).sum(-1)


def undesired_contacts(s, bodies=None, threshold=1.0):
    return (s.peak_force[:, s.bodies(bodies)] > threshold).sum(-1)


def desired_contacts(s, bodies=None, threshold=1.0):
    return undesired_contacts(s, bodies, threshold) == 0


def contact_forces(s, threshold, bodies=None):
    return (s.peak_force[:, s.bodies(bodies)] - threshold).clamp(min=0).sum(-1)


def feet_air_time(s, bodies=None, threshold=0.5):
    touching_since = s.length[:, None] * s.step_dt - s.contact_time
    landed = (s.contact_time > 0) & (s.contact_time < s.step_dt + s.dt / 2) & (touching_since > 1.5 * s.dt)
    pay = ((s.last_air_time - threshold) * landed)[:, s.bodies(bodies)].sum(-1)
    return pay * (s.command[:, :2].norm(dim=-1) > 0.1)


def lin_vel_xy_error(s):
    return (s.command[:, :2] - s.v[:, :2]).norm(dim=-1)


def track_lin_vel_xy_exp(s, std=0.5):
    return torch.exp(-(lin_vel_xy_error(s) ** 2) / std**2)


def track_ang_vel_z_exp(s, std=0.5):
    return torch.exp(-((s.command[:, 2] - s.w[:, 2]) ** 2) / std**2)


def position_command_error(s, bodies):
    (body,) = s.bodies(bodies)
    return (s.pos + rotate(s.rot, s.command[:, :3]) - s.body_pos[:, body]).norm(dim=-1)


def position_command_error_tanh(s, bodies, std):
    return 1 - torch.tanh(position_command_error(s, bodies) / std)


def orientation_command_error(s, bodies):
    (body,) = s.bodies(bodies)
    return angle_between(s.rot @ matrix(s.command[:, 3:]), s.body_rot[:, body])


def progress(s, target=(1000.0, 0.0)):
    before, now = ((s.pos.new_tensor(target) - pos[:, :2]).norm(dim=-1) for pos in (s.previous_pos, s.pos))
    return (before - now) / s.step_dt


def upright_posture_bonus(s, threshold=0.93):
    return observations.base_up_proj(s) > threshold


def move_to_target_bonus(s, threshold=0.8, target=(1000.0, 0.0)):
    return (observations.base_heading_proj(s, target) / threshold).clamp(max=1)


def _relative(s, gear_ratio):
    return s.per_joint(gear_ratio) / max(gear_ratio.values())


def power_consumption(s, gear_ratio):
    """The last actions are those of the joints, in their order."""
    return (s.action[:, -s.qd.shape[1] :] * s.qd * _relative(s, gear_ratio)).abs().sum(-1)


def joint_pos_limits_penalty_ratio(s, threshold, gear_ratio, joints=None):
    beyond = (observations.joint_pos_limit_normalized(s).abs() - threshold).clamp(min=0)
    return _sum(s, _relative(s, gear_ratio) * beyond / (1 - threshold), joints)


def forward_speed(s):
    return s.body_lin_vel[:, 0, 0]
