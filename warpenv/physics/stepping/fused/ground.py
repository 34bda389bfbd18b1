"""Where one shape touches the terrain. The terrain is the first of the pair, so normals point out of it.

Positions count from an `origin` near the shape. Pieces that meet count as one body: a contact with a side or an edge
that another piece covers is left out, so nothing catches on a seam.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.convex import (
    BOX,
    CAPSULE,
    CYLINDER,
    MESH,
    SPHERE,
    Convex,
    farthest,
    is_kind,
    radius_of,
)
from warpenv.physics.stepping.fused.fields import (
    Square,
    against_ridge,
    as_segment,
    edge_of,
    is_ridge,
    over_triangle,
    square_at,
    stands_out,
    triangle_normal,
    under_point,
)
from warpenv.physics.stepping.fused.lanes import lowest_bit
from warpenv.physics.stepping.fused.manifold import position_of
from warpenv.physics.stepping.fused.narrow import narrow_phase, placed, rod_of, rod_seen_by
from warpenv.physics.stepping.fused.planes import hull_point, rim_point
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Segment
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.rods import Hit, touch_box
from warpenv.physics.stepping.fused.segments import are_parallel, bridge
from warpenv.physics.stepping.fused.spatial import rotate, rotation_matrix, z_axis
from warpenv.terrain.grid import (
    FIELD,
    REACH,
    SEAM,
    UPRIGHT,
    Piece,
    cell_at,
    cell_of,
    centre_of,
    differ,
    in_samples,
    is_buried,
    last_sample,
    overlaps,
    piece_at,
    square_of,
)

HIT_ROOM = 2 * (POINTS_PER_PAIR + 1)
"""What `touch_terrain` needs of its list. Hit k is a position and distance at 2 k, and then a normal."""

_BATCH = 6
"""A lane loads so many pieces at a time, so that they share one wait."""

_PROBE = wp.vec2(2.0e-3, 2.0e-5)
"""How far [m] beside and below a contact the ground must be free. Ground that falls away by under 1% is level."""


@wp.struct
class Visitor:
    """A shape over the terrain. `low` and `high` bound it and its margin."""

    solid: Convex
    origin: wp.vec3
    low: wp.vec3
    high: wp.vec3
    margin: float


@wp.func(inline=True)
def visitor_of(solid: Convex, extents: wp.vec3, origin: wp.vec3, margin: float) -> Visitor:
    turn, reach = rotation_matrix(solid.rotation), wp.vec3()
    for axis in range(3):
        reach[axis] = wp.dot(wp.abs(turn[axis]), extents - wp.vec3(radius_of(solid))) + radius_of(solid) + margin
    return Visitor(solid, origin, solid.position - reach, solid.position + reach, margin)


@wp.func(inline=True)
def comes_near(w: World, visitor: Visitor) -> bool:
    """Whether the shape reaches below the top of any cell under it."""
    first, last = cell_of(w.terrain, visitor.origin + visitor.low), cell_of(w.terrain, visitor.origin + visitor.high)
    top = float(-UNBOUNDED)
    for row in range(first[1], last[1] + 1, 2):
        for column in range(first[0], last[0] + 1, 2):
            for k in range(4):  # Four loads at a time share one wait.
                top = wp.max(top, cell_at(w.terrain, wp.min(wp.vec2i(column + k % 2, row + k // 2), last)).top)
    return visitor.origin[2] + visitor.low[2] < top and wp.length_sq(visitor.high - visitor.low) < UNBOUNDED


@wp.func
def hit_at(hits: wp.array[wp.vec4], k: int) -> Hit:
    return Hit(position_of(hits[2 * k]), hits[2 * k][3], position_of(hits[2 * k + 1]))


@wp.func
def _set_hit(hits: wp.array[wp.vec4], k: int, hit: Hit) -> None:
    hits[2 * k] = wp.vec4(hit.position[0], hit.position[1], hit.position[2], hit.distance)
    hits[2 * k + 1] = wp.vec4(hit.normal[0], hit.normal[1], hit.normal[2], 0.0)


@wp.func(inline=True)
def _add(hits: wp.array[wp.vec4], count: int, hit: Hit, scale: float) -> int:
    """Returns the new count. Of the two most alike, only the deeper stays if they are one or room is short."""
    _set_hit(hits, count, hit)
    least, pair = float(UNBOUNDED), wp.vec2i()
    for a in range(wp.where(count < POINTS_PER_PAIR, count, 1), count + 1):
        one = hit_at(hits, a)
        for b in range(a):
            other = hit_at(hits, b)
            apart = wp.length_sq((one.position - other.position) / scale) + wp.length_sq(one.normal - other.normal)
            pair, least = wp.where(apart < least, wp.vec2i(a, b), pair), wp.min(apart, least)
    if count < POINTS_PER_PAIR and least > 1.0e-4:
        return count + 1
    dropped = wp.where(hits[2 * pair[0]][3] < hits[2 * pair[1]][3], pair[1], pair[0])
    _set_hit(hits, dropped, hit)
    return count


@wp.func(inline=True)
def _is_covered(w: World, visitor: Visitor, index: int, hit: Hit) -> bool:
    """Whether another piece than `index` goes on from the hit, towards its normal, up to a box's top."""
    sideways = wp.vec3(hit.normal[0], hit.normal[1], 0.0)
    if wp.length_sq(sideways) < 1.0e-8:
        return False
    probe = visitor.origin + (hit.position - hit.normal * (0.5 * hit.distance) + wp.normalize(sideways) * _PROBE[0])
    height = wp.where(w.terrain.pieces[index].kind == UPRIGHT, w.terrain.pieces[index].upper[2], probe[2])
    return is_buried(w.terrain, wp.vec3(probe[0], probe[1], height - _PROBE[1]), index)


@wp.func(inline=True)
def _as_solid(w: World, visitor: Visitor, piece: Piece) -> Convex:
    """An upright box is cut down to the shape's surroundings, so that its size costs no digits."""
    if (w.terrain_kinds & ~(1 << UPRIGHT | 1 << FIELD)) == 0 or piece.kind == UPRIGHT:
        around = wp.vec3(wp.max(visitor.high - visitor.low) + 1.0)
        low = wp.max(piece.lower - visitor.origin, visitor.low - around)
        high = wp.min(piece.upper - visitor.origin, visitor.high + around)
        return Convex(0.5 * (low + high), wp.quat_identity(), 0.5 * (high - low), BOX, 0)
    size = wp.where(piece.kind == MESH, wp.vec3(1.0), piece.size)
    return Convex(centre_of(piece) - visitor.origin, piece.rotation, size, piece.kind, w.shape_count + piece.first)


@wp.func(inline=True)
def _round_on_box(w: World, visitor: Visitor, index: int, box: Convex, hits: wp.array[wp.vec4], before: int) -> int:
    """A shape that has sunk in leaves by the nearest face or, if that is covered, by the top."""
    rod, count, way, tries = rod_seen_by(box, visitor.solid), int(before), wp.vec3(), int(0)
    while tries < 2:
        first, second, sunk = touch_box(rod, box.size, way)
        tries, k, covered = tries + 1, int(0), bool(False)
        while k < 2:
            hit = placed(box, wp.where(k == 0, first, second))
            k += 1
            if hit.distance < visitor.margin:
                if tries < 2 and _is_covered(w, visitor, index, hit):
                    covered = True
                else:
                    count = _add(hits, count, hit, rod.reach)
        tries = wp.where(sunk and covered and count == before, tries, 2)
        way = z_axis(wp.quat_inverse(box.rotation))
    return count


@wp.func(inline=True)
def _round_on_round(visitor: Visitor, log: Segment, hits: wp.array[wp.vec4], before: int) -> int:
    rod, count = rod_of(visitor.solid), int(before)
    for end in range(1 + int(are_parallel(log, rod))):
        point, normal, between = bridge(log, rod, end)
        distance = between - log.reach - rod.reach
        if distance < visitor.margin:
            hit = Hit(log.centre + point + normal * (log.reach + 0.5 * distance), distance, normal)
            count = _add(hits, count, hit, rod.reach)
    return count


@wp.func(inline=True)
def _squares(visitor: Visitor, field: Piece) -> wp.vec4i:
    """The first and last column and row under the shape. At the far rims there is one more, which has only an edge."""
    corner, end = field.lower - visitor.origin, last_sample(field)
    first, far = square_of(field, in_samples(field, visitor.low - corner)), in_samples(field, visitor.high - corner)
    last = square_of(field, far) + wp.vec2i(int(far[0] >= float(end[0])), int(far[1] >= float(end[1])))
    return wp.vec4i(first[0], first[1], last[0], last[1])


@wp.func
def _on_rim(field: Piece, i: int, j: int) -> bool:
    last = last_sample(field)
    return wp.min(wp.min(i, j), wp.min(last[0] - 1 - i, last[1] - 1 - j)) <= 1


@wp.func(inline=True)
def _round_on_field(w: World, visitor: Visitor, index: int, field: Piece, hits: wp.array[wp.vec4], before: int) -> int:
    """Each square has seven chances of a contact: two ends over two triangles, and three ridges."""
    rod, span, count, origin = rod_of(visitor.solid), _squares(visitor, field), int(before), visitor.origin
    i, j, last = int(span[0]), int(span[1]), last_sample(field)
    while j <= span[3]:
        square = square_at(w.terrain, field, origin, i, j)
        if wp.max(wp.max(square.a[2], square.b[2]), wp.max(square.c[2], square.d[2])) > visitor.low[2]:
            chances = int(0)
            for side in range(2):
                normal = triangle_normal(field, square, side)
                for end in range(2):
                    centre = rod.centre + rod.axis * (rod.half_length * float(2 * end - 1))
                    near = over_triangle(field, square, side, normal, centre, rod.reach).distance < visitor.margin
                    chances |= int(near and (end == 0 or rod.half_length > 0.0)) << (2 * side + end)
            chances = wp.where(i < last[0] and j < last[1], chances, 0)
            for edge in range(3):
                ridge = edge_of(w.terrain, field, origin, i, j, square, edge)
                if is_ridge(field, i, j, edge, ridge):
                    chances |= int(against_ridge(ridge, rod).distance < visitor.margin) << (4 + edge)
            while chances != 0:  # Few are left, so these are worked out again in one copy of the code.
                chance = lowest_bit(chances)
                chances &= chances - 1
                hit, stands = Hit(), True
                if chance < 4:
                    tip = rod.centre + rod.axis * (rod.half_length * float(2 * (chance % 2) - 1))
                    hit = over_triangle(
                        field, square, chance // 2, triangle_normal(field, square, chance // 2), tip, rod.reach
                    )
                else:
                    crest = edge_of(w.terrain, field, origin, i, j, square, chance - 4)
                    hit = against_ridge(crest, rod)
                    stands = stands_out(w.terrain, field, origin, i, j, chance - 4, crest, hit, 1.0e-4)
                if stands and not (_on_rim(field, i, j) and _is_covered(w, visitor, index, hit)):
                    count = _add(hits, count, hit, rod.reach)
        j += int(i == span[2])
        i = wp.where(i == span[2], span[0], i + 1)
    return count


@wp.func(inline=True)
def _low_point(w: World, solid: Convex, normal: wp.vec3, corner: int) -> tuple[wp.vec3, bool]:
    """One of the points with which a shape would rest on a plane, and whether it has so many."""
    down, local, exists = rotate(wp.quat_inverse(solid.rotation), -normal), wp.vec3(), corner < 4
    if is_kind(w.solid_kinds, solid.kind, BOX):
        signs = wp.vec3(float(corner & 1), float((corner >> 1) & 1), float(corner >> 2)) * 2.0 - wp.vec3(1.0)
        local = wp.cw_mul(signs, solid.size)
        exists = wp.dot(down, local) >= 0.0
    elif exists and is_kind(w.solid_kinds, solid.kind, MESH):
        local, exists = hull_point(w, solid.shape, solid.size, down, corner)
    elif is_kind(w.solid_kinds, solid.kind, CYLINDER):
        local = rim_point(solid.size, down, corner)
    else:
        exists = False
    return solid.position + rotate(solid.rotation, local), exists


@wp.func(inline=True)
def _solid_on_triangles(
    w: World, visitor: Visitor, index: int, field: Piece, hits: wp.array[wp.vec4], before: int
) -> int:
    """The points on which the shape would rest and, unless those are all its corners, its lowest over each triangle."""
    solid, origin, span, count = visitor.solid, visitor.origin, _squares(visitor, field), int(before)
    normal, across = under_point(w.terrain, field, origin, solid.position).normal, span[2] - span[0] + 1
    for k in range(8 + wp.where(solid.kind == BOX, 0, 2 * across * (span[3] - span[1] + 1))):
        point, exists = wp.vec3(), True
        if k < 8:
            point, exists = _low_point(w, solid, normal, k)
        else:
            square = square_at(
                w.terrain, field, origin, span[0] + (k - 8) // 2 % across, span[1] + (k - 8) // 2 // across
            )
            facing = triangle_normal(field, square, k % 2)
            point = farthest(w, solid, -facing)
            exists = over_triangle(field, square, k % 2, facing, point, 0.0).distance < visitor.margin
        hit = under_point(w.terrain, field, origin, point)
        if exists and hit.distance < visitor.margin and not _is_covered(w, visitor, index, hit):
            count = _add(hits, count, hit, wp.length(visitor.high - visitor.low))
    return count


@wp.func(inline=True)
def _solid_on_piece(
    w: World, visitor: Visitor, index: int, piece: Piece, hits: wp.array[wp.vec4], found: wp.array[wp.vec4], before: int
) -> int:
    """The general narrow phase, against a solid or against each ridge of a field as a thin capsule."""
    is_field, count, span = is_kind(w.terrain_kinds, piece.kind, FIELD), int(before), wp.vec4i()
    size = 0.5 * wp.length(visitor.high - visitor.low)
    if is_field:
        count, span = _solid_on_triangles(w, visitor, index, piece, hits, count), _squares(visitor, piece)
    across = span[2] - span[0] + 1
    for part in range(wp.where(is_field, 3 * across * (span[3] - span[1] + 1), 1)):
        i, j, other, ridge = span[0] + part // 3 % across, span[1] + part // 3 // across, Convex(), Square()
        if is_field:
            ridge = edge_of(
                w.terrain, piece, visitor.origin, i, j, square_at(w.terrain, piece, visitor.origin, i, j), part % 3
            )
            if not is_ridge(piece, i, j, part % 3, ridge) or wp.max(ridge.a[2], ridge.b[2]) < visitor.low[2]:
                continue
            edge = as_segment(ridge)
            turn = wp.normalize(wp.quat(-edge.axis[1], edge.axis[0], 0.0, 1.0 + edge.axis[2]))
            other = Convex(edge.centre, turn, wp.vec3(1.0e-4 * edge.half_length, edge.half_length, 0.0), CAPSULE, 0)
        else:
            other = _as_solid(w, visitor, piece)
        tries = int(0)
        while tries < 2:  # What is in a box only by a covered side leaves by the top.
            points, normals = narrow_phase(w, other, visitor.solid, wp.vec2(size), visitor.margin, tries > 0, found)
            for k in range(points):
                hit = Hit(position_of(found[k]), found[k][3], wp.where(k == 0, normals[0], normals[1]))
                stands = tries == 0 or overlaps(piece, visitor.origin + hit.position, visitor.origin + hit.position)
                if is_field:
                    stands = stands_out(w.terrain, piece, visitor.origin, i, j, part % 3, ridge, hit, 0.05)
                if stands and not _is_covered(w, visitor, index, hit):
                    count = _add(hits, count, hit, 2.0 * size)
            tries += wp.where(piece.kind == UPRIGHT and points > 0 and count == before, 1, 2)
    return count


@wp.func(inline=True)
def touch_terrain(w: World, visitor: Visitor, hits: wp.array[wp.vec4], found: wp.array[wp.vec4]) -> int:
    """List the shape's contacts in `hits`, and return their number. `found` is the narrow phase's scratch."""
    low, high, count = visitor.origin + visitor.low, visitor.origin + visitor.high, int(0)
    middle, is_round = 0.5 * (low + high), radius_of(visitor.solid) > 0.0
    start, end = wp.min(low + wp.vec3(REACH), middle), wp.max(high - wp.vec3(REACH), middle)
    first, last = cell_of(w.terrain, start), cell_of(w.terrain, end)
    place, entry, limit, near = first - wp.vec2i(1, 0), int(0), int(0), int(0)
    while True:
        # Lanes find their next piece first, so that they all work out contacts at the same time.
        while near == 0 and (entry + _BATCH < limit or differ(place, last)):
            entry += _BATCH
            if entry >= limit:
                place = wp.where(place[0] == last[0], wp.vec2i(first[0], place[1] + 1), place + wp.vec2i(1, 0))
                cell = cell_at(w.terrain, place)
                entry, limit = int(cell.pieces[0]), int(cell.nearby)
            for k in range(_BATCH):
                other = piece_at(w.terrain, wp.max(wp.min(entry + k, limit - 1), 0))
                apart = wp.max(other.lower - high, low - other.upper)
                home = cell_of(w.terrain, wp.min(wp.max(other.lower, start), end))  # So that each is taken once.
                near |= (int(wp.max(apart) <= SEAM) & int(not differ(home, place)) & int(entry + k < limit)) << k
        if near == 0:
            break
        index = w.terrain.listed[entry + lowest_bit(near)]
        piece = w.terrain.pieces[index]
        near &= near - 1
        if is_round and is_kind(w.terrain_kinds, piece.kind, FIELD):
            count = _round_on_field(w, visitor, index, piece, hits, count)
        elif is_round and (piece.kind == UPRIGHT or piece.kind == BOX):
            count = _round_on_box(w, visitor, index, _as_solid(w, visitor, piece), hits, count)
        elif is_round and (
            is_kind(w.terrain_kinds, piece.kind, SPHERE) or is_kind(w.terrain_kinds, piece.kind, CAPSULE)
        ):
            count = _round_on_round(visitor, rod_of(_as_solid(w, visitor, piece)), hits, count)
        elif w.has_solids_on_terrain:
            count = _solid_on_piece(w, visitor, index, piece, hits, found, count)
    return count
