"""Terms for running towards a far `target`, given as (x, y) in the world [m]."""

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.assets.columns import joint_column
from warpenv.managers.context import Env
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import NOT_NEGATIVE, POSITIVE, limited_joints, needs, number, require_that
from warpenv.mdp.geometry import planar, wrap_to_pi
from warpenv.mdp.observations import joint_pos_limit_normalized

FAR_AHEAD = wp.vec2(1000.0, 0.0)


@wp.func
def _towards(w: int, asset: Asset, target: wp.vec2) -> wp.vec2:
    return wp.normalize(target - planar(reads.root_pos_w(asset, w)))


@wp.func
def base_yaw_roll(w: int, asset: Asset) -> wp.vec2:
    up = wp.quat_rotate_inv(reads.root_quat_w(asset, w), wp.vec3(0.0, 0.0, 1.0))
    return wp.vec2(reads.heading_w(asset, w), wp.atan2(up[1], up[2]))


@wp.func
def base_angle_to_target(w: int, asset: Asset, target: wp.vec2 = FAR_AHEAD) -> float:
    way = _towards(w, asset, target)
    return wrap_to_pi(wp.atan2(way[1], way[0]) - reads.heading_w(asset, w))


@wp.func
def base_up_proj(w: int, asset: Asset) -> float:
    """1 when upright, -1 when upside down."""
    return -reads.projected_gravity_b(asset, w)[2]


@wp.func
def base_heading_proj(w: int, asset: Asset, target: wp.vec2 = FAR_AHEAD) -> float:
    """1 when the root's x axis points at the target."""
    forward = wp.quat_rotate(reads.root_quat_w(asset, w), wp.vec3(1.0, 0.0, 0.0))
    return wp.dot(planar(forward), _towards(w, asset, target))


@wp.func
def _remember_position(w: int, asset: Asset, state: wp.array[wp.vec2]) -> None:
    state[w] = planar(reads.root_pos_w(asset, w))


@hooks(reset=_remember_position)
@wp.func
def progress(w: int, env: Env, asset: Asset, state: wp.array[wp.vec2], target: wp.vec2 = FAR_AHEAD) -> float:
    """How fast the distance to the target shrinks [m/s]."""
    before = state[w]
    _remember_position(w, asset, state)
    a = target - before
    b = target - state[w]
    # |a| - |b|, in a form that does not subtract two large lengths in float32.
    return wp.dot(state[w] - before, a + b) / wp.max(wp.length(a) + wp.length(b), 1e-12) / env.step_dt


@wp.func
def upright_posture_bonus(w: int, asset: Asset, threshold: float = 0.93) -> bool:
    return base_up_proj(w, asset) > threshold


@hooks(check=needs(threshold=POSITIVE))
@wp.func
def move_to_target_bonus(w: int, asset: Asset, threshold: float = 0.8, target: wp.vec2 = FAR_AHEAD) -> float:
    return wp.min(1.0, base_heading_proj(w, asset, target) / threshold)


def _relative_gears(term: WarpTerm) -> None:
    largest = number(term, "gear_ratio").max()
    require_that(term, "gear_ratio", largest > 0, "positive for some joint")
    term.numbers["gear_ratio"].tensor.div_(largest.item())


@hooks(check=needs(gear_ratio=NOT_NEGATIVE), adjust=_relative_gears)
@wp.func
def power_consumption(w: int, env: Env, asset: Asset, joint: int, gear_ratio: float = 1.0) -> float:
    """|action * velocity| * gear_ratio / the largest gear_ratio. A joint without an action of its own counts 0."""
    action = env.action_of_joint[wp.max(joint_column(asset, joint), 0)]
    if action < 0:
        return 0.0
    return wp.abs(env.action[w, action] * reads.joint_vel(asset, w, joint) * gear_ratio)


@hooks(
    check=needs(limited_joints, threshold=("below 1", lambda x: x < 1), gear_ratio=NOT_NEGATIVE), adjust=_relative_gears
)
@wp.func
def joint_pos_limits_penalty_ratio(
    w: int, asset: Asset, joint: int, threshold: float, gear_ratio: float = 1.0
) -> float:
    """Rises from 0, at the share `threshold` of the way to a soft limit, to gear_ratio / the largest one there."""
    beyond = wp.abs(joint_pos_limit_normalized(w, asset, joint)) - threshold
    return gear_ratio * wp.max(beyond, 0.0) / (1.0 - threshold)


@wp.func
def forward_speed(w: int, asset: Asset) -> float:
    """Along the world's x axis [m/s]."""
    return reads.root_lin_vel_w(asset, w)[0]
