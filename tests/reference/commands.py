"""Each function takes a `State` and one draw from each of the term's ranges, and gives the command."""

import math

import torch

from .rotations import from_euler, wrap, yaw_of
from .state import tensor


def UniformVelocityCommand(s, lin_vel_x, lin_vel_y, ang_vel_z):
    return tensor([lin_vel_x, lin_vel_y, ang_vel_z])


def NormalVelocityCommand(s, mean_vel):
    """Without spread, and up to the signs."""
    return tensor(mean_vel)


def UniformPositionCommand(s, pos_x, pos_y, pos_z):
    return tensor([pos_x, pos_y, pos_z])


def UniformPoseCommand(s, pos_x, pos_y, pos_z, roll, pitch, yaw):
    return torch.cat([tensor([pos_x, pos_y, pos_z]), from_euler(roll, pitch, yaw)])


def UniformPose2dCommand(s, pos_x, pos_y, heading):
    (x, y, z), yaw = (tensor([pos_x, pos_y, s.default_height]) - s.pos).T, yaw_of(s.rot)
    return torch.stack([x * yaw.cos() + y * yaw.sin(), y * yaw.cos() - x * yaw.sin(), z, wrap(heading - yaw)], -1)


def simple_heading(s, pos_x, pos_y):
    """Towards the goal or away from it, whichever takes the smaller turn."""
    towards = torch.atan2(pos_y - s.pos[:, 1], pos_x - s.pos[:, 0])
    turn, other = (wrap(towards + flip - yaw_of(s.rot)).abs() for flip in (0, math.pi))
    return torch.where(turn < other, towards, towards + math.pi)
