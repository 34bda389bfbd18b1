"""Each function takes a `State` and gives a row per world."""

import torch

from .rotations import matrix, product, roll_of, rotate, unrotate, wrap, yaw_of
from .state import select


def base_pos_z(s):
    return s.pos[:, 2]


def base_lin_vel(s):
    return s.v


def base_ang_vel(s):
    return s.w


def projected_gravity(s):
    return s.g


def root_pos_w(s):
    return s.pos


def root_quat_w(s, make_quat_unique=False):
    quat = s.body_quat[:, 0]
    return torch.where((quat[:, 3:] < 0) & make_quat_unique, -quat, quat)


def root_lin_vel_w(s):
    return s.body_lin_vel[:, 0]


def root_ang_vel_w(s):
    return s.body_ang_vel[:, 0]


def body_pose_w(s, bodies=None):
    return torch.cat([s.body_pos, s.body_quat], -1)[:, s.bodies(bodies)]


def body_projected_gravity_b(s, bodies=None):
    return unrotate(s.body_rot, s.down)[:, s.bodies(bodies)]


def joint_pos(s, joints=None):
    return s.q[:, s.joints(joints)]


def joint_pos_rel(s, joints=None):
    return (s.q - s.q0)[:, s.joints(joints)]


def joint_pos_limit_normalized(s, joints=None):
    low, high = s.soft_limits
    return (2 * (s.q - (low + high) / 2) / (high - low))[:, s.joints(joints)]


def joint_vel(s, joints=None):
    return s.qd[:, s.joints(joints)]


def joint_vel_rel(s, joints=None):
    return (s.qd - s.qd0)[:, s.joints(joints)]


def joint_effort(s, joints=None):
    return s.torque[:, s.joints(joints)]


def fixed_tendon_length(s, tendons=None):
    lengths = torch.stack([s.q @ s.per_joint(coefficients) for coefficients in s.tendons.values()], -1)
    return lengths[:, select(s.tendons, tendons)]


def body_incoming_wrench(s, bodies=None):
    force, torque = (unrotate(s.wrench_rot, part) for part in s.parent_f.split(3, -1))
    torque = torque + torch.linalg.cross((s.com - s.anchor).expand_as(force), force)
    return torch.cat([force, torque], -1)[:, s.bodies(bodies)]


def pva_orientation(s, bodies=None):
    return product(s.body_quat, s.imu_quat)[:, s.bodies(bodies)]


def _in_imu(s, vectors, bodies):
    return unrotate(matrix(pva_orientation(s)), vectors)[:, s.bodies(bodies)]


def pva_projected_gravity(s, bodies=None):
    return _in_imu(s, s.down, bodies)


def imu_ang_vel(s, bodies=None):
    return _in_imu(s, s.body_ang_vel, bodies)


def imu_lin_acc(s, bodies=None):
    return _in_imu(s, s.acceleration - s.gravity, bodies)


def image_depth(s):
    return s.depth.nan_to_num(s.far, s.far, s.far)


def last_action(s):
    return s.action


def generated_commands(s):
    return s.command


def current_time_s(s):
    return s.length.double() * s.step_dt


def remaining_time_s(s):
    return s.episode_steps * s.step_dt - current_time_s(s)


def base_yaw_roll(s):
    return torch.stack([yaw_of(s.rot), roll_of(s.rot)], -1)


def _to_target(s, target):
    return s.pos.new_tensor([*target, 0.0]) - s.pos * s.pos.new_tensor([1.0, 1.0, 0.0])


def base_angle_to_target(s, target=(1000.0, 0.0)):
    d = _to_target(s, target)
    return wrap(torch.atan2(d[:, 1], d[:, 0]) - yaw_of(s.rot))


def base_up_proj(s):
    return -s.g[:, 2]


def base_heading_proj(s, target=(1000.0, 0.0)):
    d = _to_target(s, target)
    return (rotate(s.rot, d.new_tensor([1.0, 0.0, 0.0])) * d).sum(-1) / d.norm(dim=-1)
