"""Where a shape touches a terrain's height field: at each place where their distance is least among those nearby.

Those are a point of the shape over a triangle, and a ridge or peak of the field against the shape. An edge between
triangles that lie level or form a hollow is never one, so a fine grid adds no contacts and its edges give no kicks.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Segment
from warpenv.physics.stepping.fused.rods import Hit
from warpenv.physics.stepping.fused.segments import nearest_along
from warpenv.terrain.grid import SEAM, Grid, Piece, facet, in_samples, last_sample, sample

_BEND = 1.0e-5
"""An edge that stands out by less than this [m] is no ridge."""


@wp.struct
class Square:
    """The corners of a square of a field, counted anticlockwise from the least x and y, in the shape's coordinates."""

    a: wp.vec3
    b: wp.vec3
    c: wp.vec3
    d: wp.vec3


@wp.func(inline=True)
def vertex(grid: Grid, field: Piece, origin: wp.vec3, i: int, j: int) -> wp.vec3:
    """Relative to `origin`. Beyond its rim, a field counts as level."""
    corner = field.lower - origin
    x, y = corner[0] + float(i) * field.size[0], corner[1] + float(j) * field.size[1]
    return wp.vec3(x, y, sample(grid, field, i, j) - origin[2])


@wp.func(inline=True)
def square_at(grid: Grid, field: Piece, origin: wp.vec3, i: int, j: int) -> Square:
    a, b = vertex(grid, field, origin, i, j), vertex(grid, field, origin, i + 1, j)
    return Square(a, b, vertex(grid, field, origin, i + 1, j + 1), vertex(grid, field, origin, i, j + 1))


@wp.func
def triangle_normal(field: Piece, square: Square, side: int) -> wp.vec3:
    """Side 0 is the triangle (a, b, c), and side 1 is (a, c, d)."""
    along_x = wp.where(side == 0, square.b[2] - square.a[2], square.c[2] - square.d[2])
    along_y = square.c[2] - square.a[2] - along_x
    return wp.normalize(wp.vec3(-along_x / field.size[0], -along_y / field.size[1], 1.0))


@wp.func(inline=True)
def over_triangle(field: Piece, square: Square, side: int, normal: wp.vec3, centre: wp.vec3, radius: float) -> Hit:
    """A ball's contact with a triangle's face. A centre below the surface belongs to the triangle straight above it."""
    height = wp.dot(normal, centre - square.a)
    at = in_samples(field, centre - square.a - normal * wp.max(height, 0.0))
    long, short = wp.where(side == 0, at[0], at[1]), wp.where(side == 0, at[1], at[0])
    within = wp.min(short, wp.min(long - short, 1.0 - long)) > -1.0e-4
    distance = height - radius
    return Hit(centre - normal * (radius + 0.5 * distance), wp.where(within, distance, UNBOUNDED), normal)


@wp.func(inline=True)
def under_point(grid: Grid, field: Piece, origin: wp.vec3, point: wp.vec3) -> Hit:
    """The same for a point, with the triangle straight below it."""
    at, last = in_samples(field, point - (field.lower - origin)), last_sample(field)
    plane = facet(grid, field, at)
    normal = wp.normalize(wp.vec3(-plane[0] / field.size[0], -plane[1] / field.size[1], 1.0))
    distance = (point[2] - (plane[2] - origin[2])) * normal[2]
    within = wp.min(wp.min(at), wp.min(wp.vec2(last) - at)) > -SEAM / wp.min(field.size[0], field.size[1])
    return Hit(point - normal * (0.5 * distance), wp.where(within, distance, UNBOUNDED), normal)


@wp.func(inline=True)
def edge_of(grid: Grid, field: Piece, origin: wp.vec3, i: int, j: int, square: Square, edge: int) -> Square:
    """The edge from `a` to `b` along x, along y or across the square. `c` and `d` are the corners to its sides."""
    if edge == 0:
        return Square(square.a, square.b, square.c, vertex(grid, field, origin, i, j - 1))
    if edge == 1:
        return Square(square.a, square.d, square.c, vertex(grid, field, origin, i - 1, j))
    return Square(square.a, square.c, square.b, square.d)


@wp.func
def is_ridge(field: Piece, i: int, j: int, edge: int, ridge: Square) -> bool:
    last = last_sample(field)
    exists = (edge == 1 or i < last[0]) and (edge == 0 or j < last[1])
    return exists and (ridge.a[2] - ridge.c[2]) + (ridge.b[2] - ridge.d[2]) > _BEND


@wp.func
def as_segment(ridge: Square) -> Segment:
    return Segment(0.5 * (ridge.a + ridge.b), 0.0, wp.normalize(ridge.b - ridge.a), 0.5 * wp.length(ridge.b - ridge.a))


@wp.func(inline=True)
def against_ridge(ridge: Square, rod: Segment) -> Hit:
    """A sphere or capsule, whose `reach` is its radius. Its axis may pass under the ridge."""
    edge = as_segment(ridge)
    along = nearest_along(edge, rod, 0)
    point = edge.centre + edge.axis * along[0]
    between = rod.centre + rod.axis * along[1] - point
    crosses = wp.abs(along[0]) < edge.half_length and wp.abs(along[1]) < rod.half_length
    normal = wp.normalize(wp.where(crosses, wp.cross(edge.axis, rod.axis), between))
    normal = wp.where(crosses and normal[2] < 0.0, -normal, normal)
    distance = wp.dot(normal, between) - rod.reach
    return Hit(point + normal * (0.5 * distance), wp.where(normal[2] > 0.0, distance, UNBOUNDED), normal)


@wp.func(inline=True)
def stands_out(
    grid: Grid, field: Piece, origin: wp.vec3, i: int, j: int, edge: int, ridge: Square, hit: Hit, slack: float
) -> bool:
    """Whether the field around a hit on a ridge stays behind the hit's plane, but for a slope of `slack`."""
    point, reach = hit.position - hit.normal * (0.5 * hit.distance), wp.length(ridge.b - ridge.a)
    rise = wp.max(wp.dot(hit.normal, ridge.c - point), wp.dot(hit.normal, ridge.d - point))
    from_a, from_b = wp.length(point - ridge.a), wp.length(point - ridge.b)
    if rise <= slack * reach and wp.min(from_a, from_b) < 2.0e-3 * reach:
        column, row = i + int(from_b < from_a and edge != 1), j + int(from_b < from_a and edge != 0)
        for k in range(6):
            step = 2 * (k // 3) - 1
            around = vertex(grid, field, origin, column + step * int(k % 3 != 1), row + step * int(k % 3 != 0))
            rise = wp.max(rise, wp.dot(hit.normal, around - point))
    return hit.normal[2] > 0.0 and rise <= slack * reach
