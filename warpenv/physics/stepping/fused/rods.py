"""A sphere or capsule against a box, in the box's frame. A sphere is a capsule of no length."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Segment

_SKIN = 1.0e-5
"""An axis this near the box [m] counts as within it, since rounding would decide the direction to it."""


@wp.struct
class Hit:
    """A point midway between two surfaces, their distance, and the normal from the first to the second."""

    position: wp.vec3
    distance: float
    normal: wp.vec3


@wp.func
def _beyond(point: wp.vec3, size: wp.vec3) -> wp.vec3:
    """The way to a point from the nearest one of the box."""
    return point - wp.max(wp.min(point, size), -size)


@wp.func
def _slope(rod: Segment, size: wp.vec3, t: float) -> float:
    return wp.dot(rod.axis, _beyond(rod.centre + rod.axis * t, size))


@wp.func(inline=True)
def _nearest(rod: Segment, size: wp.vec3) -> float:
    """Where the axis comes nearest. The slope of its squared distance is linear between the planes of the faces."""
    low, high = -rod.half_length, float(rod.half_length)
    falling, rising = _slope(rod, size, low), _slope(rod, size, high)
    if falling >= 0.0 or rising <= 0.0:
        return wp.where(falling >= 0.0, low, high)
    for k in range(6):
        t = (size[k % 3] * float(2 * (k // 3) - 1) - rod.centre[k % 3]) / rod.axis[k % 3]
        slope, inside = _slope(rod, size, t), low < t and t < high
        low, falling = wp.where(inside and slope < 0.0, t, low), wp.where(inside and slope < 0.0, slope, falling)
        high, rising = wp.where(inside and slope >= 0.0, t, high), wp.where(inside and slope >= 0.0, slope, rising)
    return low + (high - low) * falling / (falling - rising)


@wp.func(inline=True)
def _between_faces(rod: Segment, size: wp.vec3, axes: int) -> wp.vec2:
    """The part of the axis between the box's faces across some `axes`, which are bits."""
    span = wp.vec2(-rod.half_length, rod.half_length)
    for k in range(3):
        rate = 1.0 / wp.where(wp.abs(rod.axis[k]) < 1.0e-9, 1.0e-9, rod.axis[k])
        a, b = (-size[k] - rod.centre[k]) * rate, (size[k] - rod.centre[k]) * rate
        if (axes & (1 << k)) != 0:
            span = wp.vec2(wp.max(span[0], wp.min(a, b)), wp.min(span[1], wp.max(a, b)))
    return span


@wp.func
def _outside(rod: Segment, size: wp.vec3, t: float) -> Hit:
    point = rod.centre + rod.axis * t
    away = _beyond(point, size)
    normal, distance = wp.normalize(away), wp.length(away) - rod.reach
    return Hit(point - normal * (rod.reach + 0.5 * distance), distance, normal)


@wp.func
def _behind(rod: Segment, size: wp.vec3, t: float, normal: wp.vec3) -> Hit:
    point = rod.centre + rod.axis * t
    distance = wp.dot(normal, point) - wp.dot(wp.abs(normal), size) - rod.reach
    return Hit(point - normal * (rod.reach + 0.5 * distance), distance, normal)


@wp.func(inline=True)
def _far_end(rod: Segment, size: wp.vec3, t: float, normal: wp.vec3) -> float:
    """Of the part of the axis that lies along the face or edge with this normal, the end that is farther from `t`.

    It is `UNBOUNDED` if that part is only a point.
    """
    least, span = (
        1.0e-3 * (rod.reach + rod.half_length),
        _between_faces(rod, size, 7 ^ (1 << int(wp.argmax(wp.abs(normal))))),
    )
    if span[1] - span[0] <= least:
        span = _between_faces(rod, size, 1 << int(wp.argmin(wp.abs(normal))))
    far = wp.where(t - span[0] > span[1] - t, span[0], span[1])
    return wp.where(span[0] < span[1] and wp.abs(far - t) > least, far, UNBOUNDED)


@wp.func
def _face_towards(way: wp.vec3) -> wp.vec3:
    face = int(wp.argmax(wp.abs(way)))
    return wp.cw_mul(wp.sign(way), wp.vec3(float(face == 0), float(face == 1), float(face == 2)))


@wp.func(inline=True)
def _by_face(rod: Segment, size: wp.vec3, normal: wp.vec3) -> float:
    """The point of the axis that lies deepest behind a face."""
    span = _between_faces(rod, size + wp.vec3(_SKIN), 7 ^ (1 << int(wp.argmax(wp.abs(normal)))))
    return wp.where(wp.dot(normal, rod.axis) > 0.0, span[0], span[1])


@wp.func(inline=True)
def _way_out(rod: Segment, size: wp.vec3, inside: wp.vec2) -> tuple[float, wp.vec3]:
    """For an axis with a part `inside` the box: its deepest point, and the normal of the shortest way out."""
    a, b = rod.centre + rod.axis * inside[0], rod.centre + rod.axis * inside[1]
    depths = wp.min(size - wp.min(a, b), size + wp.max(a, b))
    normal = _face_towards(wp.cw_mul(wp.sign(a + b), wp.vec3(wp.max(depths) + 1.0) - depths))
    t, least = _by_face(rod, size, normal), float(wp.min(depths))
    for k in range(3):  # Across the axis and an edge.
        along = wp.vec3(float(k == 0), float(k == 1), float(k == 2))
        across = wp.normalize(wp.cross(rod.axis, along))
        across *= wp.sign(wp.dot(across, rod.centre))
        depth, flat = wp.dot(wp.abs(across), size) - wp.dot(across, rod.centre), rod.axis - along * rod.axis[k]
        if rod.half_length > 0.0 and wp.length_sq(flat) > 1.0e-6 and depth < least - 1.0e-7:
            t = wp.dot(wp.cw_mul(wp.sign(across), size) - rod.centre, flat) / wp.length_sq(flat)
            least, normal = depth, across
    return wp.clamp(t, -rod.half_length, rod.half_length), normal


@wp.func(inline=True)
def touch_box(rod: Segment, size: wp.vec3, way: wp.vec3) -> tuple[Hit, Hit, bool]:
    """The deepest point, and the far end of what lies along the same face or edge. `rod.reach` is the radius.

    The last result says whether the axis reaches into the box. It then leaves by the face that looks most nearly that
    `way` or, if that is zero, by the shortest way.
    """
    inside, t, first = _between_faces(rod, size + wp.vec3(_SKIN), 7), 0.0, Hit()
    sunk, second = inside[0] <= inside[1], Hit(wp.vec3(), UNBOUNDED, wp.vec3())
    if sunk:
        t, normal = _way_out(rod, size, inside)
        if wp.length_sq(way) > 0.0:
            t, normal = _by_face(rod, size, _face_towards(way)), _face_towards(way)
        first = _behind(rod, size, t, normal)
    else:
        t = _nearest(rod, size)
        first = _outside(rod, size, t)
    far = _far_end(rod, size, t, first.normal)
    if far < UNBOUNDED:
        second = _outside(rod, size, far)
        if second.distance + rod.reach < _SKIN:
            second = _behind(rod, size, far, _face_towards(first.normal))
    return first, second, sunk
