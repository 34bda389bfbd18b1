"""Task-space control and the terms for objects, in plain torch. A pose is a position and a rotation matrix."""

import math

import torch

from reference.rotations import angle_between, matrix, rotate, unrotate


def pose(values):
    return values[..., :3], matrix(values[..., 3:7])


def seen_from(base, other):
    return unrotate(base[1], other[0] - base[0]), base[1].mT @ other[1]


def exponential(vector):
    return torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3).to(vector)[None], vector[:, None]))


def logarithm(rotation):
    axis = (rotation - rotation.mT)[:, [2, 0, 1], [1, 2, 0]]
    angle = torch.atan2(axis.norm(dim=-1), rotation.diagonal(dim1=1, dim2=2).sum(-1) - 1)
    return angle[:, None] * torch.nn.functional.normalize(axis, dim=-1)


def goal_of(now, action, relative):
    if relative:
        return now[0] + action[:, :3], exponential(action[:, 3:]) @ now[1] if action.shape[1] > 3 else now[1]
    return pose(action) if action.shape[1] > 3 else (action, now[1])


def pose_error(goal, now, rows):
    return torch.cat([goal[0] - now[0], logarithm(goal[1] @ now[1].mT)], -1)[:, :rows]


def least_squares_step(jacobian, error, damping):
    gram = jacobian @ jacobian.mT + damping**2 * torch.eye(jacobian.shape[1])
    return rotate(jacobian.mT, torch.linalg.solve(gram, error))


def operational_space_efforts(jacobian, inertia, error, offset, velocity, gains):
    """Without gravity's. `offset` is from the joints' positions to their defaults."""
    stiffness = torch.tensor(gains["motion_stiffness_task"], dtype=torch.float64)[: jacobian.shape[1]]
    spring = stiffness * error - 2 * gains["motion_damping_ratio_task"] * stiffness.sqrt() * rotate(jacobian, velocity)
    mobility = jacobian @ inertia.inverse() @ jacobian.mT
    felt = (mobility + gains["lambda_val"] ** 2 * torch.eye(jacobian.shape[1])).inverse()
    wrench = rotate(felt, spring) if gains["inertial_dynamics_decoupling"] else spring
    pull = gains["nullspace_stiffness"]
    posture = rotate(inertia, pull * offset - 2 * gains["nullspace_damping_ratio"] * math.sqrt(pull) * velocity)
    projector = torch.eye(inertia.shape[1]) - jacobian.mT @ felt @ jacobian @ inertia.inverse()
    return rotate(jacobian.mT, wrench) + rotate(projector, posture)


def _axes(rotation):
    return rotation.mT[:, :2].flatten(1)


def terms(root, frame, thing, goal, numbers):
    """The poses of the robot's root, its frame and the object are in the world, and the goal's is in the root frame."""
    height, frame, thing = thing[0][:, 2], seen_from(root, frame), seen_from(root, thing)
    reach, miss = (thing[0] - frame[0]).norm(dim=-1), (goal[0] - thing[0]).norm(dim=-1)
    angle, lifted = angle_between(thing[1], goal[1]), height > numbers["minimal_height"]
    return {
        "frame_position": frame[0],
        "frame_axes": _axes(frame[1]),
        "object_position_in_robot_root_frame": thing[0],
        "object_axes": _axes(thing[1]),
        "frame_to_object": thing[0] - frame[0],
        "object_to_goal": goal[0] - thing[0],
        "object_to_goal_axes": _axes(goal[1] @ thing[1].mT),
        "object_ee_error": reach,
        "object_ee_distance": 1 - torch.tanh(reach / numbers["std"]),
        "object_is_lifted": lifted,
        "object_goal_error": miss,
        "object_goal_distance": lifted * (1 - torch.tanh(miss / numbers["std"])),
        "object_orientation_error": angle,
        "track_orientation_inv_l2": 1 / (angle + numbers["rot_eps"]),
        "object_reached_goal": (miss < numbers["threshold"]) & (angle < numbers["orientation_threshold"]),
        "object_away_from_robot": reach > numbers["threshold"],
    }
