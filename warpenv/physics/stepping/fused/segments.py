"""Spheres and capsules against each other. The contact points are the ones that MuJoCo picks."""

import warp as wp

from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Segment
from warpenv.physics.stepping.fused.spatial import across


@wp.func
def are_parallel(a: Segment, b: Segment) -> bool:
    """Parallel capsules touch at both ends of their overlap."""
    return a.half_length * b.half_length > 0.0 and wp.length_sq(wp.cross(a.axis, b.axis)) <= 1.0e-8


@wp.func
def nearest_along(a: Segment, b: Segment, end: int) -> wp.vec2:
    """How far along each axis the nearest points are. `end`, 0 or 1, chooses between those of parallel capsules."""
    between, cos, normal = b.centre - a.centre, wp.dot(a.axis, b.axis), wp.cross(a.axis, b.axis)
    s = wp.dot(normal, wp.cross(between, b.axis)) / wp.max(wp.length_sq(normal), 1.0e-8)
    s = wp.where(are_parallel(a, b), wp.where(end == 0, -UNBOUNDED, UNBOUNDED), s)
    s = wp.clamp(s, -a.half_length, a.half_length)
    t = wp.clamp(s * cos - wp.dot(between, b.axis), -b.half_length, b.half_length)
    return wp.vec2(wp.clamp(t * cos + wp.dot(between, a.axis), -a.half_length, a.half_length), t)


@wp.func
def bridge(a: Segment, b: Segment, end: int) -> tuple[wp.vec3, wp.vec3, float]:
    """The first axis's nearest point, from its centre, the direction to the second's, and their distance."""
    along = nearest_along(a, b, end)
    normal = b.centre - a.centre + b.axis * along[1] - a.axis * along[0]
    distance = wp.length(normal)
    if distance < 2.0e-4 * (a.reach + b.reach):  # The axes meet, and what is between them is mostly rounding.
        square = wp.cross(a.axis, b.axis)
        square = wp.where(wp.length(square) < 1.0e-4, across(a.axis), square)
        normal = square * wp.sign(wp.dot(square, normal))
    return a.axis * along[0], wp.normalize(normal), distance
