"""Command terms. Each range is (low, high), and is drawn from uniformly."""

import math

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.core.random import ZERO, uniform, uniform3
from warpenv.managers.term import hooks
from warpenv.mdp.geometry import wrap_to_pi

FULL_TURN = wp.vec2(-math.pi, math.pi)


@wp.func
def _steer(
    w: int,
    asset: Asset,
    value: wp.vec3,
    ang_vel_z: wp.vec2,
    heading_control_stiffness: float,
    state_steers: wp.array[bool],
    state_heading: wp.array[float],
) -> wp.vec3:
    if not state_steers[w]:
        return value
    turn = heading_control_stiffness * wrap_to_pi(state_heading[w] - reads.heading_w(asset, w))
    return wp.vec3(value[0], value[1], wp.clamp(turn, ang_vel_z[0], ang_vel_z[1]))


@hooks(update=_steer)
@wp.func
def UniformVelocityCommand(
    w: int,
    asset: Asset,
    rng: wp.uint32,
    state_steers: wp.array[bool],
    state_heading: wp.array[float],
    lin_vel_x: wp.vec2 = ZERO,
    lin_vel_y: wp.vec2 = ZERO,
    ang_vel_z: wp.vec2 = ZERO,
    heading: wp.vec2 = FULL_TURN,
    heading_control_stiffness: float = 0.5,
    rel_heading_envs: float = 0.0,
    rel_standing_envs: float = 0.0,
) -> wp.vec3:
    """(vx, vy, yaw rate) in the root's axes.

    The share `rel_standing_envs` of the draws is zero. The share `rel_heading_envs` steers towards a `heading`: its
    yaw rate is set each step from the error, within `ang_vel_z`.
    """
    stands = wp.randf(rng) < rel_standing_envs
    state_steers[w] = wp.randf(rng) < rel_heading_envs and not stands
    state_heading[w] = uniform(rng, heading)
    return wp.where(stands, wp.vec3(), uniform3(rng, lin_vel_x, lin_vel_y, ang_vel_z))


@wp.func
def UniformPositionCommand(
    w: int, rng: wp.uint32, pos_x: wp.vec2 = ZERO, pos_y: wp.vec2 = ZERO, pos_z: wp.vec2 = ZERO
) -> wp.vec3:
    return uniform3(rng, pos_x, pos_y, pos_z)


@wp.func
def UniformPoseCommand(
    w: int,
    rng: wp.uint32,
    pos_x: wp.vec2 = ZERO,
    pos_y: wp.vec2 = ZERO,
    pos_z: wp.vec2 = ZERO,
    roll: wp.vec2 = ZERO,
    pitch: wp.vec2 = ZERO,
    yaw: wp.vec2 = ZERO,
) -> wp.transform:
    """Position, then quaternion (xyzw). The reward terms take it to be in the root frame."""
    position = uniform3(rng, pos_x, pos_y, pos_z)
    return wp.transform(position, wp.quat_rpy(uniform(rng, roll), uniform(rng, pitch), uniform(rng, yaw)))
