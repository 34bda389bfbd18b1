"""Events that make the objects of each world its own, and put them where nothing else is."""

import numpy as np
import warp as wp

from warpenv.assets import Asset, bounds, nominal, reads, writes
from warpenv.assets.columns import body_column
from warpenv.core.random import ZERO, uniform, uniform3
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import (
    NOT_NEGATIVE,
    POSITIVE,
    free_bodies,
    given_ranges,
    needs,
    primitives,
    ranges,
    require_of_each,
)
from warpenv.mdp.geometry import random_turn
from warpenv.mdp.randomization import KEEP
from warpenv.terrain.grid import NOTHING

_FIRST_RISE, _GROWTH, _RISES = 0.002, 1.25, 48
"""An object that finds no place rises by this [m], and then by ever more. The steps add up to over 300 m."""


_SIGNS = {"scale_range": POSITIVE, "mass_range": POSITIVE, "friction_range": NOT_NEGATIVE}


def _changes_something(term: WarpTerm) -> None:
    if not (given := given_ranges(term)):
        raise ValueError("No range is given, so nothing would change.")
    whole = [term.env.scene.stands_alone(body) for body in term.ids]
    require_of_each(term, np.array(whole), "is only a part of an object. Use the randomize_rigid_body terms for it.")
    if "scale_range" in given:
        primitives(term)


@hooks(check=needs(ranges, needs(**_SIGNS), _changes_something))
@wp.func
def randomize_object(
    w: int,
    asset: Asset,
    body: int,
    rng: wp.uint32,
    scale_range: wp.vec2 = KEEP,
    mass_range: wp.vec2 = KEEP,
    friction_range: wp.vec2 = KEEP,
) -> None:
    """Draws a factor on the size, a mass [kg] and a friction coefficient. Its inertia and centre of mass follow.

    Without `mass_range`, a resized object keeps its density.
    """
    scale, mass, friction = uniform(rng, scale_range), uniform(rng, mass_range), uniform(rng, friction_range)
    if wp.isfinite(scale_range[0]):
        writes.set_shape_scale(asset, w, body, scale)
        writes.set_com(asset, w, body, scale * reads.body_com_pos_b(nominal(asset), 0, body))
        writes.set_inertia_per_kg(asset, w, body, scale * scale * reads.body_inertia_per_kg(nominal(asset), 0, body))
        writes.set_mass(asset, w, body, scale * scale * scale * reads.body_mass(nominal(asset), 0, body))
    if wp.isfinite(mass_range[0]):
        writes.set_mass(asset, w, body, mass)
    if wp.isfinite(friction_range[0]):
        writes.set_friction(asset, w, body, friction)


@wp.func
def _lowest(asset: Asset, w: int, sized: Asset, world: int, root: int, move: wp.transform) -> wp.vec2:
    """The height and the clearance of a free body's lowest point after a `move`, at its size in `world` of `sized`."""
    least = wp.vec2(-NOTHING)
    for k in range(asset.scene[0].bounds.shape[0]):
        bound = asset.scene[0].bounds[k]
        if bound.root == root:
            hull = bounds.hull_of(sized, world, bound, move * asset.scene[0].body_q[w, bound.body])
            least = wp.min(least, bounds.lowest_and_clearance(asset, hull))
    return least


@wp.func
def _is_clear(asset: Asset, w: int, root: int, move: wp.transform) -> bool:
    """Whether a free body would overlap nothing after a `move`, but for what has yet to be placed."""
    shapes = asset.scene[0].bounds
    for k in range(shapes.shape[0]):
        if shapes[k].root == root:
            hull = bounds.hull_of(asset, w, shapes[k], move * asset.scene[0].body_q[w, shapes[k].body])
            for other in range(shapes.shape[0]):
                owner = shapes[other].root
                stands = owner < 0 or not asset.scene[0].unplaced[w, wp.max(owner, 0)]
                if stands and bounds.overlap(hull, bounds.present_hull(asset, w, shapes[other])):
                    return False
    return True


@wp.func
def _raised(pose: wp.transform, rise: float) -> wp.transform:
    return wp.transform(pose.p + wp.vec3(0.0, 0.0, rise), pose.q)


@wp.func
def _place(
    w: int,
    asset: Asset,
    body: int,
    rng: wp.uint32,
    x: wp.vec2,
    y: wp.vec2,
    z: wp.vec2,
    roll: wp.vec2,
    pitch: wp.vec2,
    yaw: wp.vec2,
    random_orientation: bool,
    attempts: int,
) -> None:
    root, home = body_column(asset, body), reads.default_body_pose(asset, w, body)
    if not asset.scene[0].unplaced[w, root]:
        return
    back, pose, rise = wp.transform_inverse(asset.scene[0].body_q[w, root]), wp.transform(), float(_FIRST_RISE)
    bottom = _lowest(asset, w, nominal(asset), 0, root, home * back)[0]
    for attempt in range(attempts + _RISES):
        if attempt < attempts:
            turn = home.q * wp.quat_rpy(uniform(rng, roll), uniform(rng, pitch), uniform(rng, yaw))
            if random_orientation:
                turn = random_turn(rng)
            shift = uniform3(rng, x, y, z)
            pose = wp.transform(home.p + shift, turn)
            low = _lowest(asset, w, asset, w, root, pose * back)
            if low[0] < -0.5 * NOTHING:
                pose = _raised(pose, wp.max(bottom + shift[2] - low[0], -low[1]))
        else:
            pose = _raised(pose, rise)
            rise *= _GROWTH
        if _is_clear(asset, w, root, pose * back):
            break
    link = asset.scene[0].links[asset.scene[0].link_of_body[root]]
    for carried in range(root + 1, link.end):  # The next object must find these in place.
        asset.scene[0].body_q[w, carried] = pose * back * asset.scene[0].body_q[w, carried]
    writes.write_link_pose(asset, w, body, pose)
    asset.scene[0].unplaced[w, root] = False


def _has_objects(term: WarpTerm) -> None:
    """Without bodies=, it takes the free ones among all of the asset's."""
    if "bodies" in term.params or not any(map(term.env.scene.is_free, term.ids)):
        free_bodies(term)


def _one_way_to_turn(term: WarpTerm) -> None:
    if term.numbers["random_orientation"].tensor.any() and term.cfg.params.keys() & {"roll", "pitch", "yaw"}:
        raise ValueError("roll, pitch and yaw have no effect with random_orientation=True.")


_ATTEMPTS = ("from 1 to 1000", lambda n: (n >= 1) & (n <= 1000))


@hooks(last=_place, check=needs(_has_objects, ranges, _one_way_to_turn, attempts=_ATTEMPTS))
@wp.func
def reset_objects_uniform(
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
    random_orientation: bool = False,
    attempts: int = 20,
) -> None:
    """The default pose plus offsets, drawn again until the object overlaps nothing, once all other events have run.

    However it is sized and turned, its lowest point is as high as in its default pose, plus `z`. After `attempts`
    draws it rises from the last one until it is clear.
    """
    column = body_column(asset, body)
    if asset.scene[0].free_root[column] == column:
        asset.scene[0].unplaced[w, column] = True
        writes.write_com_velocity(asset, w, body, reads.default_body_vel(asset, w, body))
