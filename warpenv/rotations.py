"""Rotations for torch terms. Quaternions are xyzw and of unit length, angles are in radians, and shapes broadcast.

None of them waits for the device, so a captured term can use them all.
"""

import math

import torch
from torch import Tensor


def wrap_to_pi(angle: Tensor) -> Tensor:
    return angle - math.tau * torch.round(angle / math.tau)


def quat_conjugate(q: Tensor) -> Tensor:
    """The opposite rotation."""
    return torch.cat([-q[..., :3], q[..., 3:]], dim=-1)


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """First `b`, and then `a`."""
    a, b = torch.broadcast_tensors(a, b)
    vector = a[..., 3:] * b[..., :3] + b[..., 3:] * a[..., :3] + torch.linalg.cross(a[..., :3], b[..., :3])
    return torch.cat([vector, a[..., 3:] * b[..., 3:] - (a[..., :3] * b[..., :3]).sum(-1, keepdim=True)], dim=-1)


def quat_apply(q: Tensor, v: Tensor) -> Tensor:
    axis, v = torch.broadcast_tensors(q[..., :3], v)
    twice = 2 * torch.linalg.cross(axis, v)
    return v + q[..., 3:] * twice + torch.linalg.cross(axis, twice)


def quat_apply_inverse(q: Tensor, v: Tensor) -> Tensor:
    return quat_apply(quat_conjugate(q), v)


def quat_from_angle_axis(angle: Tensor, axis: Tensor) -> Tensor:
    """`angle` has one dimension fewer than `axis`, which may have any length."""
    half = angle[..., None] / 2
    vector = torch.nn.functional.normalize(axis, dim=-1) * half.sin()
    return torch.cat([vector, half.cos().expand_as(vector[..., :1])], dim=-1)


def axis_angle_from_quat(q: Tensor) -> Tensor:
    """The rotation vector of the shorter way round."""
    q = torch.where(q[..., 3:] < 0, -q, q)
    half = torch.atan2(q[..., :3].norm(dim=-1, keepdim=True), q[..., 3:])
    return 2 * q[..., :3] / torch.sinc(half / math.pi)


def quat_error_magnitude(a: Tensor, b: Tensor) -> Tensor:
    """The angle of the shortest turn from one to the other."""
    return axis_angle_from_quat(quat_mul(a, quat_conjugate(b))).norm(dim=-1)


def quat_from_euler_xyz(roll: Tensor, pitch: Tensor, yaw: Tensor) -> Tensor:
    """About the fixed x, y and z axes, in that order."""
    (sx, cx), (sy, cy), (sz, cz) = (((angle / 2).sin(), (angle / 2).cos()) for angle in (roll, pitch, yaw))
    x, y = sx * cy * cz - cx * sy * sz, cx * sy * cz + sx * cy * sz
    return torch.stack([x, y, cx * cy * sz - sx * sy * cz, cx * cy * cz + sx * sy * sz], dim=-1)


def euler_xyz_from_quat(q: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Roll and yaw from -pi to pi, and between them the pitch from -pi/2 to pi/2."""
    m = matrix_from_quat(q)
    pitch = torch.atan2(-m[..., 2, 0], torch.hypot(m[..., 0, 0], m[..., 1, 0]))
    return torch.atan2(m[..., 2, 1], m[..., 2, 2]), pitch, torch.atan2(m[..., 1, 0], m[..., 0, 0])


def yaw_quat(q: Tensor) -> Tensor:
    """Only the turn about z."""
    yaw = euler_xyz_from_quat(q)[2]
    return quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw)


def matrix_from_quat(q: Tensor) -> Tensor:
    return quat_apply(q[..., None, :], torch.eye(3, dtype=q.dtype, device=q.device)).mT


def combine_frame_transforms(pos: Tensor, quat: Tensor, local_pos: Tensor, local_quat: Tensor) -> tuple[Tensor, Tensor]:
    """A pose that is given in a frame, as seen from where that frame is given."""
    return pos + quat_apply(quat, local_pos), quat_mul(quat, local_quat)


def subtract_frame_transforms(
    pos: Tensor, quat: Tensor, other_pos: Tensor, other_quat: Tensor
) -> tuple[Tensor, Tensor]:
    """The other pose as seen from the first."""
    return quat_apply_inverse(quat, other_pos - pos), quat_mul(quat_conjugate(quat), other_quat)
