"""Rays against a terrain, and the heights that they find. A ray's direction has unit length."""

import warp as wp
from newton import GeoType
from newton._src.geometry import raycast

from warpenv.terrain.grid import (
    FIELD,
    MESH,
    NOTHING,
    SEAM,
    UPRIGHT,
    Grid,
    Piece,
    cell_at,
    cell_of,
    centre_of,
    differ,
    facet,
    in_samples,
    overlaps,
    piece_at,
    sample,
    square_of,
)

MISS = 1.0e30
"""The distance of a ray that meets nothing."""

NO_TERRAIN, NO_SOLIDS = "#define NO_TERRAIN\n", "#define NO_SOLIDS\n"
"""Preambles that save a kernel the time to compile any terrain, or other pieces than upright boxes and fields."""


@wp.func_native("#ifdef NO_SOLIDS\nreturn false;\n#else\nreturn true;\n#endif\n")
def _has_solids() -> bool: ...  # type: ignore[empty-body]


@wp.func_native("#ifdef NO_TERRAIN\nreturn false;\n#else\nreturn true;\n#endif\n")
def _may_have_terrain() -> bool: ...  # type: ignore[empty-body]


@wp.func
def is_terrain(grid: Grid) -> bool:
    return _may_have_terrain() and grid.columns > 0


@wp.func
def _within(origin: wp.vec3, direction: wp.vec3, low: wp.vec3, high: wp.vec3, span: wp.vec2) -> wp.vec2:
    """The part of a `span` of distances in which a ray is within a box. It ends before it starts if there is none."""
    for axis in range(3):
        rate = 1.0 / wp.where(wp.abs(direction[axis]) < 1.0e-12, 1.0e-12, direction[axis])
        a, b = (low[axis] - origin[axis]) * rate, (high[axis] - origin[axis]) * rate
        span = wp.vec2(wp.max(span[0], wp.min(a, b)), wp.min(span[1], wp.max(a, b)))
    return span


@wp.func
def hit_shape(
    kind: int, pose: wp.transform, size: wp.vec3, mesh: wp.uint64, origin: wp.vec3, direction: wp.vec3
) -> float:
    """The distance to any of Newton's shapes. A mesh's `size` is its scale."""
    start, way = wp.quat_rotate_inv(pose.q, origin - pose.p), wp.quat_rotate_inv(pose.q, direction)
    if mesh != wp.uint64(0):
        query = wp.mesh_query_ray(mesh, wp.cw_div(start, size), wp.cw_div(way, size), 1.0e6)
        return wp.where(query.result, query.t, MISS)
    distance = -1.0
    if kind == GeoType.BOX:
        span = _within(start, way, -size, size, wp.vec2(0.0, MISS))
        distance = wp.where(span[0] <= span[1], span[0], -1.0)
    elif kind == GeoType.SPHERE or kind == GeoType.ELLIPSOID:
        distance, _ = raycast.ray_intersect_ellipsoid(
            start, way, wp.where(kind == GeoType.SPHERE, wp.vec3(size[0]), size)
        )
    elif kind == GeoType.CAPSULE:
        distance, _ = raycast.ray_intersect_capsule(start, way, size[0], size[1])
    elif kind == GeoType.CYLINDER:
        distance, _ = raycast.ray_intersect_cylinder(start, way, size[0], size[1], 0.0)
    elif kind == GeoType.PLANE and way[2] < 0.0:
        distance = -start[2] / way[2]
    return wp.where(distance < 0.0, MISS, distance)


@wp.func
def _hit_solid(grid: Grid, piece: Piece, origin: wp.vec3, direction: wp.vec3) -> float:
    if not _has_solids():
        return MISS
    size, mesh = wp.vec3(piece.size), wp.uint64(0)
    if piece.kind == MESH:
        size = wp.vec3(1.0)
        mesh = grid.meshes[piece.first]
    return hit_shape(piece.kind, wp.transform(centre_of(piece), piece.rotation), size, mesh, origin, direction)


@wp.func
def _top(grid: Grid, piece: Piece, point: wp.vec3) -> float:
    """A piece's height over a point within its bounding box."""
    if piece.kind == UPRIGHT:
        return piece.upper[2]
    if piece.kind == FIELD:
        return facet(grid, piece, in_samples(piece, point - piece.lower))[2]
    above = piece.upper[2] + 0.01
    return above - _hit_solid(grid, piece, wp.vec3(point[0], point[1], above), wp.vec3(0.0, 0.0, -1.0))


@wp.func
def height_under(grid: Grid, point: wp.vec3) -> float:
    """The ground's height at a point's x and y, or `NOTHING`. What lies wholly above the point does not count."""
    height = float(grid.floor)
    if is_terrain(grid):
        span = cell_at(grid, cell_of(grid, point)).pieces
        for entry in range(span[0], span[1]):
            piece = piece_at(grid, entry)
            if overlaps(piece, point, point) and (piece.lower[2] <= point[2] or piece.kind == FIELD):
                height = wp.max(height, _top(grid, piece, point))
    return height


@wp.func
def _highest_of_field(grid: Grid, field: Piece, low: wp.vec3, high: wp.vec3) -> float:
    """Each triangle is no higher than its highest corner, nor than its plane is over its square's part of the box."""
    start, end, highest = in_samples(field, low - field.lower), in_samples(field, high - field.lower), float(NOTHING)
    first, last = square_of(field, start), square_of(field, end)
    for j in range(first[1], last[1] + 1):
        for i in range(first[0], last[0] + 1):
            square = wp.vec2(float(i), float(j))
            near, far = wp.max(start - square, wp.vec2()), wp.min(end - square, wp.vec2(1.0))
            a, d = sample(grid, field, i, j), sample(grid, field, i + 1, j + 1)
            for side in range(2):
                b = sample(grid, field, i + 1 - side, j + side)
                rise = wp.where(side == 0, wp.vec2(b - a, d - b), wp.vec2(d - b, b - a))
                most = wp.max(wp.cw_mul(rise, near), wp.cw_mul(rise, far))
                if far[side] >= near[1 - side]:
                    highest = wp.max(highest, wp.min(a + most[0] + most[1], wp.max(b, wp.max(a, d))))
    return highest


@wp.func
def highest_under(grid: Grid, low: wp.vec3, high: wp.vec3) -> float:
    """The same anywhere under a box. Other solids than upright boxes are sampled at 5 x 5 points."""
    first, last, highest = cell_of(grid, low), cell_of(grid, high), float(NOTHING)
    for row in range(first[1], last[1] + 1):
        for column in range(first[0], last[0] + 1):
            span = cell_at(grid, wp.vec2i(column, row)).pieces
            for entry in range(span[0], span[1]):
                piece = piece_at(grid, entry)
                start, end = wp.max(low, piece.lower), wp.min(high, piece.upper)
                if not overlaps(piece, low, high) or differ(cell_of(grid, start), wp.vec2i(column, row)):
                    continue
                if piece.kind == FIELD:
                    highest = wp.max(highest, _highest_of_field(grid, piece, start, end))
                elif piece.lower[2] <= high[2]:
                    for k in range(wp.where(piece.kind == UPRIGHT, 1, 25)):
                        share = wp.vec3(float(k % 5), float(k // 5), 0.0) / 4.0
                        highest = wp.max(highest, _top(grid, piece, start + wp.cw_mul(share, end - start)))
    return highest


@wp.func
def _next_line(at: float, rate: float) -> wp.vec2:
    """How far it is until `at` is a whole number, and from there to each next one."""
    step = 1.0 / wp.max(wp.abs(rate), 1.0e-12)
    return wp.vec2(wp.where(rate >= 0.0, wp.floor(at) + 1.0 - at, at - wp.floor(at)) * step, step)


@wp.func
def _hit_field(grid: Grid, field: Piece, origin: wp.vec3, direction: wp.vec3, span: wp.vec2) -> float:
    """The ray's height above the field is linear between the columns, rows and diagonals that it crosses."""
    start = origin - field.lower + direction * span[0]
    at, rate, z = in_samples(field, start), in_samples(field, direction), origin[2] + direction[2] * span[0]
    x, y, diagonal = (
        _next_line(at[0], rate[0]),
        _next_line(at[1], rate[1]),
        _next_line(at[0] - at[1], rate[0] - rate[1]),
    )
    lines, steps = wp.vec3(x[0], y[0], diagonal[0]), wp.vec3(x[1], y[1], diagonal[1])
    t, above, length = float(0.0), float(z - facet(grid, field, at)[2]), span[1] - span[0]
    if above <= 0.0:
        return span[0]
    while t < length:
        end = wp.min(wp.min(lines), length)
        then = z + direction[2] * end - facet(grid, field, at + rate * end)[2]
        if then <= 0.0:
            return span[0] + t + (end - t) * above / (above - then)
        for k in range(3):
            lines[k] = lines[k] + wp.where(lines[k] <= end, steps[k], 0.0)
        t, above = end, then
    return MISS


@wp.func
def _hit_piece(grid: Grid, piece: Piece, origin: wp.vec3, direction: wp.vec3, span: wp.vec2) -> float:
    slack = wp.vec3(SEAM, SEAM, wp.where(piece.kind == UPRIGHT, 0.0, 1.0e-3))
    span = _within(origin, direction, piece.lower - slack, piece.upper + slack, span)
    if not span[0] <= span[1]:
        return MISS
    if piece.kind == UPRIGHT:
        # Only a ray that runs along a seam needs the slack.
        exact = _within(origin, direction, piece.lower, piece.upper, wp.vec2(span[0], span[0] + 1.0e-3))
        return wp.where(exact[0] <= exact[1], exact[0], span[0])
    if piece.kind == FIELD:
        return _hit_field(grid, piece, origin, direction, span)
    return _hit_solid(grid, piece, origin, direction)


@wp.func
def cast(grid: Grid, origin: wp.vec3, direction: wp.vec3, far: float) -> float:
    """The distance to the ground if it is within `far`, and otherwise `MISS`. From within the ground it is 0."""
    best = float(MISS)
    if not is_terrain(grid):
        if origin[2] <= grid.floor or direction[2] < 0.0:
            best = wp.where(origin[2] <= grid.floor, 0.0, (grid.floor - origin[2]) / direction[2])
        return wp.where(best <= far, best, MISS)
    low = wp.vec3(grid.corner[0], grid.corner[1], grid.lowest - 1.0)
    high = wp.vec3(low[0] + float(grid.columns) / grid.density, low[1] + float(grid.rows) / grid.density, grid.highest)
    span = _within(origin, direction, low, high + wp.vec3(0.0, 0.0, 1.0e-3), wp.vec2(0.0, far))
    if not wp.isfinite(wp.dot(origin, direction)):
        return MISS
    at, rate = (origin - low + direction * span[0]) * grid.density, direction * grid.density
    x, y = _next_line(at[0], rate[0]), _next_line(at[1], rate[1])
    t, next_x, next_y = float(span[0]), float(span[0] + x[0]), float(span[0] + y[0])
    while t < wp.min(span[1], best):
        end = wp.min(wp.min(next_x, next_y), span[1])
        cell = cell_at(grid, cell_of(grid, origin + direction * (0.5 * (t + end))))
        if origin[2] + wp.min(direction[2] * t, direction[2] * end) <= cell.top + 1.0e-3:
            for entry in range(cell.pieces[0], cell.pieces[1]):
                part = wp.vec2(wp.max(t - 1.0e-3, 0.0), end + 1.0e-3)
                best = wp.min(best, _hit_piece(grid, piece_at(grid, entry), origin, direction, part))
        # Far beyond the terrain, a step can be too small to change the sum.
        next_x = wp.where(next_x <= end, wp.max(next_x + x[1], next_x * 1.000001), next_x)
        next_y = wp.where(next_y <= end, wp.max(next_y + y[1], next_y * 1.000001), next_y)
        t = end
    return wp.where(best <= far, best, MISS)
