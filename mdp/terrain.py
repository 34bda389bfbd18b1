"""Terms for rough ground: what rays see of it, and the curriculum that moves each world through its levels."""

import warp as wp

from warpenv.assets import Asset, reads, writes
from warpenv.managers.commands import Command, command_vec3
from warpenv.managers.context import Env
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import NOT_NEGATIVE, SHARE, needs, velocity_command
from warpenv.mdp.geometry import planar, square
from warpenv.sensors import Rays, ray_caster


@wp.func
def height_scan(w: int, sensor: Rays, ray: int, offset: float = 0.0) -> float:
    """The distance along each ray, less `offset` [m]. A miss counts as the sensor's `max_distance`."""
    return ray_caster.distance(sensor, w, ray) - offset


@wp.func
def _height_error(w: int, value: wp.vec2, target_height: float) -> float:
    return wp.where(value[1] > 0.0, square(value[0] / value[1] - target_height), 0.0)


@hooks(finish=_height_error)
@wp.func
def scan_height_l2(w: int, sensor: Rays, ray: int, target_height: float) -> wp.vec2:
    """The squared error of the mean distance along the rays that hit. If none does, it is 0."""
    distance = ray_caster.distance(sensor, w, ray)
    return wp.where(distance < sensor.max_distance, wp.vec2(distance, 1.0), wp.vec2())


@wp.func
def _follow(w: int, env: Env, asset: Asset, command: Command, state: wp.array[wp.vec3]) -> None:
    """Add up the way that is asked for and the way made along it, and keep the greatest distance from the origin."""
    wanted, velocity = planar(command_vec3(command, w)), planar(reads.root_lin_vel_b(asset, w))
    away = wp.length(planar(reads.root_pos_w(asset, w) - reads.origin(asset, w)))
    asked, made = wp.length(wanted) * env.step_dt, wp.dot(wp.normalize(wanted), velocity) * env.step_dt
    state[w] = wp.vec3(state[w][0] + asked, state[w][1] + made, wp.max(state[w][2], away))


def _on_terrain(term: WarpTerm) -> None:
    if term.env.terrain is None or term.cfg.mode != "end":
        raise ValueError('It needs a task with a terrain, and mode="end".')


@hooks(
    update=_follow,
    check=needs(_on_terrain, velocity_command, promote_above=SHARE, demote_below=SHARE, fall_cost=NOT_NEGATIVE),
)
@wp.func
def terrain_levels_vel(
    w: int,
    env: Env,
    asset: Asset,
    command: Command,
    rng: wp.uint32,
    state: wp.array[wp.vec3],
    promote_above: float = 0.8,
    demote_below: float = 0.5,
    fall_cost: int = 1,
) -> None:
    """Move a world a level up or down, by the share that it made of the way that a whole episode asks for.

    A termination costs `fall_cost` levels. Otherwise it goes up if it has been half a tile from its origin, or if it
    made `promote_above` of at least a quarter of a tile, and down if it made less than `demote_below`. Beyond the last
    level it draws any.
    """
    left = float(wp.max(env.max_episode_length - env.episode_length[w], 0)) * env.step_dt
    asked, made = state[w][0] + left * wp.length(planar(command_vec3(command, w))), state[w][1]
    side, level = wp.min(asset.scene[0].tile_size), reads.terrain_level(asset, w)
    if env.terminated[w]:
        level -= fall_cost
    elif state[w][2] > 0.5 * side or (asked >= 0.2499 * side and made >= promote_above * asked):
        level += 1
    elif made < demote_below * asked:
        level -= 1
    levels = reads.terrain_levels(asset)
    writes.set_terrain_level(asset, w, wp.where(level < levels, level, wp.randi(rng, 0, levels)))
