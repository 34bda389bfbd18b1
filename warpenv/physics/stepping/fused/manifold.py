"""The points at which two convex shapes touch, once their normal is known.

Where a face lies flat on the other shape, the other's face or edge is clipped to it, so that a box can rest on a box.
"""

# mypy: disable-error-code="call-arg"
import math

import warp as wp

from warpenv.physics.stepping.fused.convex import (
    BOX,
    CAPSULE,
    CYLINDER,
    ELLIPSOID,
    MESH,
    SPHERE,
    Convex,
    farthest_vertex,
    flattest_face,
    is_kind,
    radius_of,
)
from warpenv.physics.stepping.fused.distance import Nearest
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import rotate

OUTLINE = 16
"""The most corners of a face. A cylinder's end has so many."""

_ROOM = 2 * OUTLINE
_FLAT = math.cos(math.radians(5.1))
"""A face within this angle of the normal lies flat, as in MuJoCo."""


@wp.func(inline=True)
def _outline(w: World, solid: Convex, direction: wp.vec3, out: wp.array[wp.vec3], start: int) -> tuple[int, wp.vec3]:
    """Write the corners of the face or edge that lies farthest in `direction`. Returns how many, and its normal."""
    way = rotate(wp.quat_inverse(solid.rotation), direction)
    size = solid.size
    count, normal = 0, wp.vec3()
    kinds = w.solid_kinds
    if is_kind(kinds, solid.kind, MESH):
        face = flattest_face(w, farthest_vertex(w, solid.shape, size, way), size, way)
        count = face.outline[1] - face.outline[0]
        normal = face.normal
        for k in range(count):
            out[start + k] = wp.cw_mul(size, w.hull_points[face.outline[0] + k])
    elif is_kind(kinds, solid.kind, BOX):
        axis = int(wp.argmax(wp.abs(way)))
        unit = wp.vec3(float(axis == 0), float(axis == 1), float(axis == 2))
        count, normal = 4, unit * wp.sign(wp.dot(unit, way))
        across, up = wp.vec3(normal[2], normal[0], normal[1]), wp.vec3(unit[1], unit[2], unit[0])
        out[start] = wp.cw_mul(size, normal + across + up)
        out[start + 1] = wp.cw_mul(size, normal - across + up)
        out[start + 2] = wp.cw_mul(size, normal - across - up)
        out[start + 3] = wp.cw_mul(size, normal + across - up)
    elif is_kind(kinds, solid.kind, CYLINDER) and wp.abs(way[2]) > 0.7:
        count, normal = OUTLINE, wp.vec3(0.0, 0.0, wp.sign(way[2]))
        for k in range(count):
            angle = float(k - OUTLINE // 2) * (wp.tau / float(OUTLINE))
            out[start + k] = wp.vec3(size[0] * wp.cos(angle), size[0] * wp.sin(angle) * normal[2], size[1] * normal[2])
    elif solid.kind == CYLINDER or solid.kind == CAPSULE:
        side = wp.where(solid.kind == CYLINDER, size[0], 0.0) * wp.normalize(wp.vec3(way[0], way[1], 0.0))
        count = 2
        out[start] = side + wp.vec3(0.0, 0.0, size[1])
        out[start + 1] = side - wp.vec3(0.0, 0.0, size[1])
    for k in range(start, start + count):
        out[k] = solid.position + rotate(solid.rotation, out[k])
    return count, rotate(solid.rotation, normal)


@wp.func
def _clip(points: wp.array[wp.vec3], source: int, target: int, count: int, outward: wp.vec3, limit: float) -> int:
    """Copy the part of a polygon that is within `limit` along `outward`. Returns its number of corners."""
    kept, before = int(0), wp.vec3(points[source + wp.max(count - 1, 0)])
    for k in range(count):
        point = points[source + k]
        was, now = wp.dot(outward, before) - limit, wp.dot(outward, point) - limit
        if (was > 0.0) != (now > 0.0) and kept < _ROOM:
            points[target + kept] = before + (point - before) * (was / (was - now))
            kept += 1
        if now <= 0.0 and kept < _ROOM:
            points[target + kept] = point
            kept += 1
        before = point
    return kept


@wp.func
def position_of(found: wp.vec4) -> wp.vec3:
    return wp.vec3(found[0], found[1], found[2])


@wp.func
def as_found(position: wp.vec3, distance: float) -> wp.vec4:
    return wp.vec4(position[0], position[1], position[2], distance)


@wp.func
def _pick_four(found: wp.array[wp.vec4], count: int, normal: wp.vec3) -> None:
    """Move to the front the deepest point, the one farthest from it, and the farthest to each side of those two."""
    for place in range(wp.min(count, 4)):
        origin, best, score = position_of(found[0]), int(place), float(-UNBOUNDED)
        side = wp.cross(normal, position_of(found[1]) - origin) * wp.where(place == 2, 1.0, -1.0)
        for k in range(place, count):
            arm = position_of(found[k]) - origin
            candidate = wp.where(place == 0, -found[k][3], wp.where(place == 1, wp.length_sq(arm), wp.dot(side, arm)))
            best, score = wp.where(candidate > score, k, best), wp.max(candidate, score)
        picked = wp.vec4(found[best])
        found[best] = found[place]
        found[place] = picked


FOUND_ROOM = _ROOM + 1
"""What `touch_points` needs of its list."""


@wp.func(inline=True)
def touch_points(
    w: World,
    first: Convex,
    second: Convex,
    nearest: Nearest,
    flat: bool,
    margin: float,
    scale: float,
    found: wp.array[wp.vec4],
) -> int:
    """Write the position and distance of each point that is within `margin` to `found`. Returns how many there are.

    Unless they may lie `flat` on each other, there is one. Only the second shape can have a radius.
    """
    points = wp.empty(wp.static(2 * _ROOM + OUTLINE), dtype=wp.vec3)
    normal = nearest.normal
    radius = radius_of(second)
    counts, faces = wp.vec2i(), wp.mat33()
    curved = first.kind == ELLIPSOID or second.kind == ELLIPSOID or second.kind == SPHERE
    for side in range(wp.where(flat and not curved, 2, 0)):
        corners, outward = _outline(
            w, wp.where(side == 0, first, second), normal * float(1 - 2 * side), points, side * _ROOM
        )
        counts = wp.vec2i(counts[1], corners)
        faces = wp.matrix_from_rows(faces[1], outward, wp.vec3())

    # The flatter face is the base. The other shape's outline is clipped to its sides.
    base = int(-wp.dot(faces[1], normal) > wp.dot(faces[0], normal))
    up, towards = wp.where(base == 0, faces[0], faces[1]), wp.where(base == 0, normal, -normal)
    sides, count, at = wp.where(base == 0, counts[0], counts[1]), int(0), int((1 - base) * _ROOM)
    if wp.dot(up, towards) > _FLAT:
        count = wp.where(base == 0, counts[1], counts[0])
    for k in range(wp.where(count > 0, sides, 0)):
        points[2 * _ROOM + k] = points[base * _ROOM + k]
    corner, close = wp.vec3(points[2 * _ROOM + wp.max(sides - 1, 0)]), 1.0e-5 * scale
    for k in range(wp.where(count > 0, sides, 0)):
        following = points[2 * _ROOM + k]
        away = wp.normalize(wp.cross(following - corner, up))
        count = _clip(points, at, _ROOM - at, count, away, wp.dot(away, corner) + close)
        at = _ROOM - at
        corner = following

    kept, deepest, previous = int(0), float(UNBOUNDED), wp.vec3(UNBOUNDED)
    for k in range(count):
        point = points[at + k]
        distance = wp.max(wp.dot(up, point - corner) / wp.dot(up, towards), nearest.distance) - radius
        repeats = wp.min(wp.length(point - previous), wp.where(k > 0, wp.length(point - points[at]), UNBOUNDED))
        if distance < margin and repeats > 10.0 * close:
            found[kept] = as_found(point - towards * (radius + 0.5 * distance), distance)
            kept, deepest = kept + 1, wp.min(deepest, distance)
        previous = point

    # A box's outline is exact. Others can miss the deepest point.
    boxes, least = first.kind == BOX and second.kind == BOX, nearest.distance - radius
    if kept == 0 or (not boxes and deepest > least + 0.05 * (margin - least) + close):
        found[kept] = as_found(nearest.point + normal * (0.5 * least), least)
        kept += 1
    if not boxes and kept > 4:
        _pick_four(found, kept, normal)
        kept = 4
    return wp.min(kept, POINTS_PER_PAIR)
