"""Command terms. Each range is (low, high), and is drawn from uniformly."""

import math

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.core.random import ZERO, uniform, uniform3
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import NOT_NEGATIVE, SHARE, needs, ranges
from warpenv.mdp.geometry import wrap_to_pi
from warpenv.terrain.rays import is_terrain

FULL_TURN = wp.vec2(-math.pi, math.pi)
NEVER = wp.vec3(0.0, 0.0, 0.0)
LEAST_FORWARD_SPEED = 0.3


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


def _can_steer(term: WarpTerm) -> None:
    if term.rel_heading_envs and not any(term.ang_vel_z):
        raise ValueError("Steering towards a heading needs a range of yaw rates, as in ang_vel_z=(-1, 1).")
    if "heading" in term.params and "rel_heading_envs" not in term.params:
        raise ValueError("heading has no effect without rel_heading_envs, the share of the draws that steer.")


@hooks(
    update=_steer,
    check=needs(ranges, _can_steer, rel_heading_envs=SHARE, rel_standing_envs=SHARE, rel_forward_envs=SHARE),
)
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
    heading_control_stiffness: float = 1.0,
    rel_heading_envs: float = 0.0,
    rel_standing_envs: float = 0.0,
    rel_forward_envs: float = 0.0,
) -> wp.vec3:
    """(vx, vy, yaw rate) in the root's axes.

    The share `rel_standing_envs` of the draws is zero. The share `rel_heading_envs` steers towards a `heading`: its
    yaw rate is set each step from the error, within `ang_vel_z`. The share `rel_forward_envs` goes straight
    ahead, at 0.3 m/s or more.
    """
    stands = wp.randf(rng) < rel_standing_envs
    state_steers[w] = wp.randf(rng) < rel_heading_envs and not stands
    state_heading[w] = uniform(rng, heading)
    value = uniform3(rng, lin_vel_x, lin_vel_y, ang_vel_z)
    if rel_forward_envs > 0.0 and wp.randf(rng) < rel_forward_envs:
        value = wp.vec3(wp.max(wp.abs(value[0]), LEAST_FORWARD_SPEED), 0.0, 0.0)
    return wp.where(stands, wp.vec3(), value)


@hooks(check=needs(std_vel=NOT_NEGATIVE, zero_prob=SHARE, rel_standing_envs=SHARE))
@wp.func
def NormalVelocityCommand(
    w: int,
    rng: wp.uint32,
    mean_vel: wp.vec3,
    std_vel: wp.vec3,
    zero_prob: wp.vec3 = NEVER,
    rel_standing_envs: float = 0.0,
) -> wp.vec3:
    """(vx, vy, yaw rate). Each is Gaussian with a random sign, or zero with its own probability."""
    velocity = wp.vec3()
    for k in range(3):
        draw = (mean_vel[k] + std_vel[k] * wp.randn(rng)) * wp.where(wp.randf(rng) < 0.5, -1.0, 1.0)
        velocity[k] = wp.where(wp.randf(rng) < zero_prob[k], 0.0, draw)
    return wp.where(wp.randf(rng) < rel_standing_envs, wp.vec3(), velocity)


@hooks(check=ranges)
@wp.func
def UniformPositionCommand(
    w: int, rng: wp.uint32, pos_x: wp.vec2 = ZERO, pos_y: wp.vec2 = ZERO, pos_z: wp.vec2 = ZERO
) -> wp.vec3:
    return uniform3(rng, pos_x, pos_y, pos_z)


@hooks(check=ranges)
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


@wp.func
def _goal_from_root(w: int, asset: Asset, value: wp.vec4, state: wp.array[wp.vec4]) -> wp.vec4:
    goal = state[w]
    yaw = reads.heading_w(asset, w)
    way = wp.vec3(goal[0], goal[1], goal[2]) - reads.root_pos_w(asset, w)
    way = wp.quat_rotate_inv(wp.quat_rpy(0.0, 0.0, yaw), way)
    return wp.vec4(way[0], way[1], way[2], wrap_to_pi(goal[3] - yaw))


@hooks(update=_goal_from_root, check=ranges)
@wp.func
def UniformPose2dCommand(
    w: int,
    asset: Asset,
    rng: wp.uint32,
    state: wp.array[wp.vec4],
    pos_x: wp.vec2 = ZERO,
    pos_y: wp.vec2 = ZERO,
    heading: wp.vec2 = FULL_TURN,
    simple_heading: bool = False,
) -> wp.vec4:
    """(x, y, z, turn) from the root to a goal, in axes that follow only its yaw.

    The goal is drawn about the world's origin, at the root's default height above the ground there.
    With `simple_heading`, the goal's heading lies along the way there, forwards or backwards, whichever is nearer.
    """
    origin = reads.origin(asset, w)
    goal = wp.vec3(
        origin[0] + uniform(rng, pos_x), origin[1] + uniform(rng, pos_y), reads.default_root_pose(asset, w).p[2]
    )
    if is_terrain(asset.scene[0].ground):
        goal[2] += reads.ground_height(asset, goal) - origin[2]
    way = goal - reads.root_pos_w(asset, w)
    along = wp.atan2(way[1], way[0])
    along += wp.where(wp.cos(along - reads.heading_w(asset, w)) < 0.0, wp.pi, 0.0)
    state[w] = wp.vec4(goal[0], goal[1], goal[2], wp.where(simple_heading, along, uniform(rng, heading)))
    return _goal_from_root(w, asset, wp.vec4(), state)
