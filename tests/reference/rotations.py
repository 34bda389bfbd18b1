"""Rotations as matrices. Quaternions are xyzw."""

import math

import torch


def matrix(quat):
    x, y, z, w = (quat / quat.norm(dim=-1, keepdim=True)).unbind(-1)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    return torch.stack([torch.stack(row, -1) for row in rows], -2)


def product(a, b):
    (u, s), (v, t) = a.split([3, 1], -1), b.expand_as(a).split([3, 1], -1)
    return torch.cat([s * v + t * u + torch.linalg.cross(u, v), s * t - (u * v).sum(-1, keepdim=True)], -1)


def from_euler(roll, pitch, yaw):
    """Roll about the fixed x axis, then pitch about y, then yaw about z."""
    x, y, z = (
        torch.tensor([math.sin(angle / 2) * (axis == n) for n in range(3)] + [math.cos(angle / 2)], dtype=torch.float64)
        for axis, angle in enumerate([roll, pitch, yaw])
    )
    return product(z, product(y, x))


def yaw_of(rotation):
    return torch.atan2(rotation[..., 1, 0], rotation[..., 0, 0])


def roll_of(rotation):
    return torch.atan2(rotation[..., 2, 1], rotation[..., 2, 2])


def angle_between(a, b):
    return torch.acos((((a * b).sum((-1, -2)) - 1) / 2).clamp(-1, 1))


def rotate(rotation, vector):
    return (rotation @ vector[..., None])[..., 0]


def unrotate(rotation, vector):
    return rotate(rotation.mT, vector)


def wrap(angle):
    return torch.atan2(angle.sin(), angle.cos())
