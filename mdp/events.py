"""Event terms that set or disturb the state. Each range is (low, high), and is drawn from uniformly."""

import warp as wp

from warpenv.assets import Asset, reads, set_body_wrench, writes
from warpenv.assets.actuators import UNLIMITED
from warpenv.core.random import ZERO, uniform, uniform3
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import free_bodies, needs, number, ordered_ranges, parameter, ranges, require_of_each
from warpenv.mdp.geometry import random_turn

ONE = wp.vec2(1.0, 1.0)


@wp.func
def reset_scene_to_default(w: int, asset: Asset) -> None:
    """The default state of every asset. A reset starts with that anyway, so this is for intervals."""
    for coord in range(asset.scene[0].joint_q.shape[1]):
        writes.write_default_state(asset, w, coord)


@hooks(check=needs(free_bodies, ranges))
@wp.func
def reset_body_state_uniform(
    w: int,
    asset: Asset,
    body: int,
    rng: wp.uint32,
    x: wp.vec2 = ZERO,
    y: wp.vec2 = ZERO,
    z: wp.vec2 = ZERO,
    roll: wp.vec2 = ZERO,
    pitch: wp.vec2 = ZERO,
    yaw: wp.vec2 = ZERO,
    vx: wp.vec2 = ZERO,
    vy: wp.vec2 = ZERO,
    vz: wp.vec2 = ZERO,
    wx: wp.vec2 = ZERO,
    wy: wp.vec2 = ZERO,
    wz: wp.vec2 = ZERO,
) -> None:
    """For a collection's objects: the default state plus offsets. Angles turn about the object's own axes."""
    pose = reads.default_body_pose(asset, w, body)
    turn = wp.quat_rpy(uniform(rng, roll), uniform(rng, pitch), uniform(rng, yaw))
    writes.write_link_pose(asset, w, body, wp.transform(pose.p + uniform3(rng, x, y, z), pose.q * turn))
    kick = wp.spatial_vector(uniform3(rng, vx, vy, vz), uniform3(rng, wx, wy, wz))
    writes.write_com_velocity(asset, w, body, reads.default_body_vel(asset, w, body) + kick)


@hooks(check=needs(free_bodies, ranges))
@wp.func
def reset_root_state_uniform(
    w: int,
    asset: Asset,
    rng: wp.uint32,
    x: wp.vec2 = ZERO,
    y: wp.vec2 = ZERO,
    z: wp.vec2 = ZERO,
    roll: wp.vec2 = ZERO,
    pitch: wp.vec2 = ZERO,
    yaw: wp.vec2 = ZERO,
    vx: wp.vec2 = ZERO,
    vy: wp.vec2 = ZERO,
    vz: wp.vec2 = ZERO,
    wx: wp.vec2 = ZERO,
    wy: wp.vec2 = ZERO,
    wz: wp.vec2 = ZERO,
) -> None:
    """The default state plus offsets in position, in angle, and in linear (v) and angular (w) velocity."""
    reset_body_state_uniform(w, asset, asset.root, rng, x, y, z, roll, pitch, yaw, vx, vy, vz, wx, wy, wz)


@hooks(check=needs(free_bodies, ranges))
@wp.func
def reset_root_state_with_random_orientation(
    w: int,
    asset: Asset,
    rng: wp.uint32,
    x: wp.vec2 = ZERO,
    y: wp.vec2 = ZERO,
    z: wp.vec2 = ZERO,
    vx: wp.vec2 = ZERO,
    vy: wp.vec2 = ZERO,
    vz: wp.vec2 = ZERO,
    wx: wp.vec2 = ZERO,
    wy: wp.vec2 = ZERO,
    wz: wp.vec2 = ZERO,
) -> None:
    """The default position and velocity plus offsets, with every orientation equally likely."""
    turn = random_turn(rng)
    position = reads.default_root_pose(asset, w).p + uniform3(rng, x, y, z)
    reset_root_state_uniform(w, asset, rng, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, vx, vy, vz, wx, wy, wz)
    writes.write_link_pose(asset, w, asset.root, wp.transform(position, turn))


@hooks(check=ranges)
@wp.func
def reset_joints_by_offset(
    w: int, asset: Asset, joint: int, rng: wp.uint32, position_range: wp.vec2 = ZERO, velocity_range: wp.vec2 = ZERO
) -> None:
    """The defaults plus offsets, kept within the soft limits."""
    position = reads.default_joint_pos(asset, w, joint) + uniform(rng, position_range)
    velocity = reads.default_joint_vel(asset, w, joint) + uniform(rng, velocity_range)
    writes.write_joint_state_within_limits(asset, w, joint, position, velocity)


@hooks(check=ranges)
@wp.func
def reset_joints_by_scale(
    w: int, asset: Asset, joint: int, rng: wp.uint32, position_range: wp.vec2 = ONE, velocity_range: wp.vec2 = ONE
) -> None:
    """The defaults times factors, kept within the soft limits."""
    position = reads.default_joint_pos(asset, w, joint) * uniform(rng, position_range)
    velocity = reads.default_joint_vel(asset, w, joint) * uniform(rng, velocity_range)
    writes.write_joint_state_within_limits(asset, w, joint, position, velocity)


def _bounded(term: WarpTerm) -> None:
    for name, limit in {"position_range": "joint_limit_upper", "velocity_range": "joint_velocity_limit"}.items():
        bounded = number(term, name).isfinite().all(1) | (parameter(term, limit) < UNLIMITED)
        require_of_each(term, bounded, f"has no limit to stand in for the infinite end of {name}.")


@hooks(check=needs(ordered_ranges, _bounded))
@wp.func
def reset_joints_within_limits_range(
    w: int, asset: Asset, joint: int, rng: wp.uint32, position_range: wp.vec2, velocity_range: wp.vec2 = ZERO
) -> None:
    """Absolute values, from the part of each range that lies within the soft limits. An end may be infinite."""
    limits = reads.soft_joint_pos_limits(asset, w, joint)
    fastest = reads.joint_vel_limits(asset, w, joint)
    position = wp.randf(rng, wp.max(position_range[0], limits[0]), wp.min(position_range[1], limits[1]))
    velocity = wp.randf(rng, wp.max(velocity_range[0], -fastest), wp.min(velocity_range[1], fastest))
    writes.write_joint_state_within_limits(asset, w, joint, position, velocity)


@hooks(check=needs(free_bodies, ranges))
@wp.func
def push_by_setting_velocity(
    w: int,
    asset: Asset,
    rng: wp.uint32,
    vx: wp.vec2 = ZERO,
    vy: wp.vec2 = ZERO,
    vz: wp.vec2 = ZERO,
    wx: wp.vec2 = ZERO,
    wy: wp.vec2 = ZERO,
    wz: wp.vec2 = ZERO,
) -> None:
    """Adds to the root's velocity, in world axes."""
    kick = wp.spatial_vector(uniform3(rng, vx, vy, vz), uniform3(rng, wx, wy, wz))
    writes.add_com_velocity(asset, w, asset.root, kick)


@hooks(check=ranges)
@wp.func
def apply_external_force_torque(
    w: int, asset: Asset, body: int, rng: wp.uint32, force_range: wp.vec2 = ZERO, torque_range: wp.vec2 = ZERO
) -> None:
    """Sets each body's permanent wrench, in its own axes."""
    force = uniform3(rng, force_range, force_range, force_range)
    set_body_wrench(asset, w, body, force, uniform3(rng, torque_range, torque_range, torque_range))
