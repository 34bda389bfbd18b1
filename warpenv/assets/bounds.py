"""A box around each collision shape. Resets use them to keep bodies clear of the ground and of each other."""

from typing import Any

import newton
import numpy as np
import warp as wp

from warpenv.assets.arrays import Asset, Bound
from warpenv.physics import Scene
from warpenv.physics.building.colliders import may_collide
from warpenv.physics.stepping.fused.boxes import separation
from warpenv.terrain.grid import NOTHING
from warpenv.terrain.rays import highest_under, is_terrain

TOUCHING = 1e-5
"""Boxes that overlap by less [m] merely touch."""

_PLANE = 50.0
"""The half size of the box that stands for what lies behind a plane."""

_EXTENTS: dict[int, Any] = {
    newton.GeoType.SPHERE: np.zeros((3, 3)),
    newton.GeoType.CAPSULE: [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
    newton.GeoType.CYLINDER: [[1, 0, 0], [1, 0, 0], [0, 1, 0]],
}


@wp.struct
class Hull:
    """All points within `radius` of a box."""

    pose: wp.transform
    half: wp.vec3
    radius: float


@wp.func
def hull_of(asset: Asset, w: int, bound: Bound, body: wp.transform) -> Hull:
    """With the shape's body at the pose `body`."""
    hull, size = Hull(), wp.where(bound.is_plane, wp.vec3(_PLANE), asset.scene[0].shape_scale[w, bound.shape])
    centre = wp.transform(wp.cw_mul(bound.centre, size), wp.quat_identity())
    hull.pose = body * asset.scene[0].shape_transform[w, bound.shape] * centre
    hull.half = bound.extents * wp.abs(size)
    hull.radius = wp.where(bound.is_round, size[0], 0.0)
    return hull


@wp.func
def present_hull(asset: Asset, w: int, bound: Bound) -> Hull:
    """It needs the bodies to have followed the joints."""
    body = wp.transform_identity()
    if bound.body >= 0:
        body = asset.scene[0].body_q[w, bound.body]
    return hull_of(asset, w, bound, body)


@wp.func
def reach_of(hull: Hull) -> wp.vec3:
    """From its centre along each of the world's axes."""
    turn = wp.quat_to_matrix(hull.pose.q)
    reach = wp.vec3(hull.radius)
    for axis in range(3):
        reach[axis] += wp.dot(wp.abs(turn[axis]), hull.half)
    return reach


@wp.func
def lowest_and_clearance(asset: Asset, hull: Hull) -> wp.vec2:
    """The height of its lowest point, and how far that is above the highest ground under it."""
    centre, reach, ground = hull.pose.p, reach_of(hull), float(asset.scene[0].ground.floor)
    if is_terrain(asset.scene[0].ground):
        ground = highest_under(asset.scene[0].ground, centre - reach, centre + reach)
    return wp.vec2(centre[2] - reach[2], centre[2] - reach[2] - wp.max(ground, NOTHING))


@wp.func
def overlap(one: Hull, other: Hull) -> bool:
    """False only if they are apart or merely touch. A round shape counts as the box around it."""
    first, second = one.half + wp.vec3(one.radius), other.half + wp.vec3(other.radius)
    if wp.length(other.pose.p - one.pose.p) > wp.length(first) + wp.length(second):
        return False
    seen = wp.transform_inverse(one.pose) * other.pose
    gaps = separation(seen.p, seen.q, first, second)
    return wp.max(gaps.face_distance, gaps.edge_distance) < -TOUCHING


def find_bounds(built: Scene, free_root: np.ndarray) -> list[Bound]:
    model, count = built.model, built.per_world.shape
    if not count:
        return []
    kinds, bodies, flags = (array[:count].numpy() for array in (model.shape_type, model.shape_body, model.shape_flags))
    shapes, has_ground = np.arange(count), model.shape_count > count * model.world_count
    grounded = may_collide(model, np.column_stack([shapes, np.full_like(shapes, model.shape_count - 1)])) & has_ground
    bounds = []
    for shape in np.flatnonzero(flags & newton.ShapeFlags.COLLIDE_SHAPES).tolist():
        bound, extents = Bound(), _EXTENTS.get(kinds[shape], np.eye(3))
        bound.shape, bound.body, bound.is_grounded = shape, int(bodies[shape]), bool(grounded[shape])
        bound.root = int(free_root[bound.body]) if bound.body >= 0 else -1
        bound.is_round = kinds[shape] in (newton.GeoType.SPHERE, newton.GeoType.CAPSULE)
        if kinds[shape] == newton.GeoType.PLANE:
            bound.is_plane, bound.centre = True, wp.vec3(0.0, 0.0, -1.0)
        elif mesh := model.shape_source[shape]:
            low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
            bound.centre, extents = wp.vec3(*(low + high) / 2), np.diag((high - low) / 2)
        bound.extents = wp.mat33(*np.ravel(extents))
        bounds.append(bound)
    return bounds
