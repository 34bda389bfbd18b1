"""The torch rotation helpers, against C MuJoCo's."""

import math

import mujoco
import numpy as np
import pytest
import torch

from warpenv import rotations


def by_mujoco(function, size, *arguments):
    """Row by row. Arguments and results of width 4 are quaternions, xyzw here and wxyz there."""
    results = np.zeros((len(arguments[0]), size))
    for result, *row in zip(results, *arguments, strict=True):
        row = [x.numpy() if torch.is_tensor(x) else x for x in row]
        function(result, *(np.roll(x, 1) if np.shape(x) == (4,) else x for x in row))
    return torch.from_numpy(np.roll(results, -1, axis=1) if size == 4 else results)


@pytest.fixture
def samples():
    """Two batches of rotations, with no turn, half a turn and a tiny one among them, and two of vectors."""
    a, b, u, v = torch.randn(4, 50, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    a[:4] = torch.tensor([[0, 0, 0, 1], [0, 0, 0, -1], [1, 0, 0, 1e-6], [1e-9, 0, 0, 1]])
    return a / a.norm(dim=1, keepdim=True), b / b.norm(dim=1, keepdim=True), u[:, :3].clone(), v[:, :3].clone()


def test_products_and_matrices(samples):
    a, b, u, _ = samples
    torch.testing.assert_close(rotations.quat_mul(a, b), by_mujoco(mujoco.mju_mulQuat, 4, a, b))
    torch.testing.assert_close(rotations.quat_conjugate(a), by_mujoco(mujoco.mju_negQuat, 4, a))
    torch.testing.assert_close(rotations.quat_apply(a, u), by_mujoco(mujoco.mju_rotVecQuat, 3, u, a))
    torch.testing.assert_close(rotations.quat_apply_inverse(a, by_mujoco(mujoco.mju_rotVecQuat, 3, u, a)), u)
    torch.testing.assert_close(rotations.matrix_from_quat(a).flatten(1), by_mujoco(mujoco.mju_quat2Mat, 9, a))
    torch.testing.assert_close(rotations.quat_apply(a[:, None], u)[7], rotations.quat_apply(a[7], u))


def test_axes_and_angles(samples):
    a, b, u, v = samples
    axes, angles = u / u.norm(dim=1, keepdim=True), 3 * v[:, 0]
    expected = by_mujoco(mujoco.mju_axisAngle2Quat, 4, axes, angles.tolist())
    torch.testing.assert_close(rotations.quat_from_angle_axis(angles, u), expected)
    torch.testing.assert_close(rotations.axis_angle_from_quat(a), by_mujoco(mujoco.mju_quat2Vel, 3, a, [1.0] * 50))
    torch.testing.assert_close(rotations.quat_error_magnitude(a, b), by_mujoco(mujoco.mju_subQuat, 3, a, b).norm(dim=1))
    wrapped = rotations.wrap_to_pi(torch.tensor([0.5, 4.0, -4.0, 13.0]))
    assert wrapped.tolist() == pytest.approx([0.5, 4 - math.tau, math.tau - 4, 13 - 2 * math.tau], abs=1e-6)


def test_euler_angles_turn_about_fixed_axes(samples):
    angles = samples[2].tanh() * torch.tensor([3.1, 1.5, 3.1])
    turns = by_mujoco(mujoco.mju_euler2Quat, 4, angles, ["XYZ"] * 50)
    torch.testing.assert_close(rotations.quat_from_euler_xyz(*angles.T), turns)
    torch.testing.assert_close(torch.stack(rotations.euler_xyz_from_quat(turns), dim=1), angles)
    yaws = by_mujoco(mujoco.mju_euler2Quat, 4, angles * torch.tensor([0, 0, 1]), ["XYZ"] * 50)
    torch.testing.assert_close(rotations.yaw_quat(turns), yaws)


def test_frames_combine_and_subtract(samples):
    a, b, u, v = samples
    pos, quat = np.zeros(3), np.zeros(4)
    mujoco.mju_mulPose(pos, quat, u[9].numpy(), a[9].roll(1).numpy(), v[9].numpy(), b[9].roll(1).numpy())
    combined = rotations.combine_frame_transforms(u, a, v, b)
    np.testing.assert_allclose(torch.cat(combined, dim=1)[9], [*pos, *np.roll(quat, -1)], atol=1e-12)
    torch.testing.assert_close(rotations.subtract_frame_transforms(u, a, *combined), (v, b))
