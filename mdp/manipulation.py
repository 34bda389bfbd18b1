"""Terms for a robot, `asset`, that handles an `object`. Goals and observations are in the robot's root frame.

`frame` names a site or a body of the robot, and `object_body` one object of a collection.
"""

import math
from typing import Any

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.managers.commands import Command, command_pose, command_vec3
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import POSITIVE, needs, number, pose_command, position_command
from warpenv.mdp.geometry import random_turn, rotation_angle

_Axes: Any = wp.types.vector(6, float)
_ORIGIN = wp.vec3(0.0, 0.0, 0.0)


@wp.func
def _object_pose(w: int, asset: Asset, object: Asset, object_body: int) -> wp.transform:
    return wp.transform_inverse(reads.root_link_pose_w(asset, w)) * reads.body_link_pose_w(object, w, object_body)


@wp.func
def _axes(turn: wp.quat) -> _Axes:
    """Its x and y axes. Unlike a quaternion, they never jump."""
    x, y = wp.quat_rotate(turn, wp.vec3(1.0, 0.0, 0.0)), wp.quat_rotate(turn, wp.vec3(0.0, 1.0, 0.0))
    return _Axes(x[0], x[1], x[2], y[0], y[1], y[2])


# Observations


@wp.func
def frame_position(w: int, asset: Asset, frame: int) -> wp.vec3:
    return reads.frame_pose_b(asset, w, frame).p


@wp.func
def frame_axes(w: int, asset: Asset, frame: int) -> _Axes:
    return _axes(reads.frame_pose_b(asset, w, frame).q)


@wp.func
def object_position_in_robot_root_frame(w: int, asset: Asset, object: Asset, object_body: int = 0) -> wp.vec3:
    return _object_pose(w, asset, object, object_body).p


@wp.func
def object_axes(w: int, asset: Asset, object: Asset, object_body: int = 0) -> _Axes:
    return _axes(_object_pose(w, asset, object, object_body).q)


@wp.func
def frame_to_object(w: int, asset: Asset, object: Asset, frame: int, object_body: int = 0) -> wp.vec3:
    return _object_pose(w, asset, object, object_body).p - frame_position(w, asset, frame)


@hooks(check=position_command)
@wp.func
def object_to_goal(w: int, asset: Asset, object: Asset, command: Command, object_body: int = 0) -> wp.vec3:
    return command_vec3(command, w) - _object_pose(w, asset, object, object_body).p


@hooks(check=pose_command)
@wp.func
def object_to_goal_axes(w: int, asset: Asset, object: Asset, command: Command, object_body: int = 0) -> _Axes:
    """Of the turn that would take the object to the goal's orientation."""
    return _axes(command_pose(command, w).q * wp.quat_inverse(_object_pose(w, asset, object, object_body).q))


@wp.func
def joint_pos_error(w: int, asset: Asset, joint: int) -> float:
    """The position less its target."""
    return reads.joint_pos(asset, w, joint) - reads.joint_pos_target(asset, w, joint)


@wp.func
def body_mass(w: int, asset: Asset, body: int) -> float:
    return reads.body_mass(asset, w, body)


@wp.func
def body_friction(w: int, asset: Asset, body: int) -> float:
    return reads.body_friction(asset, w, body)


@wp.func
def body_scale(w: int, asset: Asset, body: int) -> float:
    return reads.body_scale(asset, w, body)


# Rewards, metrics and terminations


@wp.func
def object_ee_error(w: int, asset: Asset, object: Asset, frame: int, object_body: int = 0) -> float:
    """The distance from the frame [m]."""
    return wp.length(frame_to_object(w, asset, object, frame, object_body))


@hooks(check=needs(std=POSITIVE))
@wp.func
def object_ee_distance(w: int, asset: Asset, object: Asset, frame: int, std: float, object_body: int = 0) -> float:
    """Despite its customary name, 1 - tanh(distance / std)."""
    return 1.0 - wp.tanh(object_ee_error(w, asset, object, frame, object_body) / std)


@wp.func
def object_is_lifted(w: int, asset: Asset, object: Asset, minimal_height: float, object_body: int = 0) -> bool:
    """Its origin is higher than `minimal_height` above the ground."""
    position = reads.body_link_pose_w(object, w, object_body).p
    return reads.height_above_ground(asset, position) > minimal_height


@hooks(check=position_command)
@wp.func
def object_goal_error(w: int, asset: Asset, object: Asset, command: Command, object_body: int = 0) -> float:
    """The distance from the goal [m]."""
    return wp.length(object_to_goal(w, asset, object, command, object_body))


@hooks(check=needs(position_command, std=POSITIVE))
@wp.func
def object_goal_distance(
    w: int,
    asset: Asset,
    object: Asset,
    command: Command,
    std: float,
    minimal_height: float = -math.inf,
    object_body: int = 0,
) -> float:
    """1 - tanh(distance / std) while the object is lifted, and otherwise 0."""
    near = 1.0 - wp.tanh(object_goal_error(w, asset, object, command, object_body) / std)
    return wp.where(object_is_lifted(w, asset, object, minimal_height, object_body), near, 0.0)


@hooks(check=pose_command)
@wp.func
def object_orientation_error(w: int, asset: Asset, object: Asset, command: Command, object_body: int = 0) -> float:
    """The angle from the goal [rad]."""
    return rotation_angle(_object_pose(w, asset, object, object_body).q, command_pose(command, w).q)


@hooks(check=needs(pose_command, rot_eps=POSITIVE))
@wp.func
def track_orientation_inv_l2(
    w: int, asset: Asset, object: Asset, command: Command, rot_eps: float = 0.1, object_body: int = 0
) -> float:
    return 1.0 / (object_orientation_error(w, asset, object, command, object_body) + rot_eps)


def _has_threshold(term: WarpTerm) -> None:
    turns = number(term, "orientation_threshold").isfinite().any()
    if not turns and not number(term, "threshold").isfinite().any():
        raise ValueError("Give a threshold [m], an orientation_threshold [rad], or both.")
    (pose_command if turns else position_command)(term)


@hooks(check=needs(_has_threshold, threshold=POSITIVE, orientation_threshold=POSITIVE))
@wp.func
def object_reached_goal(
    w: int,
    asset: Asset,
    object: Asset,
    command: Command,
    threshold: float = math.inf,
    orientation_threshold: float = math.inf,
    object_body: int = 0,
) -> bool:
    """Its distance and its angle from the goal are both below their thresholds."""
    reached = object_goal_error(w, asset, object, command, object_body) < threshold
    if reached and wp.isfinite(orientation_threshold):
        return object_orientation_error(w, asset, object, command, object_body) < orientation_threshold
    return reached


@hooks(check=needs(threshold=POSITIVE))
@wp.func
def object_away_from_robot(
    w: int, asset: Asset, object: Asset, frame: int, threshold: float, object_body: int = 0
) -> bool:
    return object_ee_error(w, asset, object, frame, object_body) > threshold


# Commands


@wp.func
def _next_goal(
    w: int,
    asset: Asset,
    object: Asset,
    value: wp.transform,
    rng: wp.uint32,
    orientation_success_threshold: float,
    object_body: int,
) -> wp.transform:
    if rotation_angle(_object_pose(w, asset, object, object_body).q, value.q) < orientation_success_threshold:
        return wp.transform(value.p, random_turn(rng))
    return value


@hooks(update=_next_goal, check=needs(orientation_success_threshold=POSITIVE))
@wp.func
def InHandReOrientationCommand(
    w: int,
    asset: Asset,
    object: Asset,
    rng: wp.uint32,
    orientation_success_threshold: float = 0.1,
    init_pos_offset: wp.vec3 = _ORIGIN,
    object_body: int = 0,
) -> wp.transform:
    """The object's default position plus an offset, and any orientation. Once that is reached, another is drawn."""
    place = reads.default_body_pose(object, w, object_body).p + init_pos_offset
    return wp.transform(
        wp.transform_point(wp.transform_inverse(reads.default_root_pose(asset, w)), place), random_turn(rng)
    )
