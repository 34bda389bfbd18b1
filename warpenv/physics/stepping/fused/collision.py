"""Find where shapes touch, and list the points in `contacts` in the order of their keys.

Bounding spheres cull the pairs first. Spheres and capsules then have their contacts in closed form. The other pairs
are culled again by their bounding boxes, and a lane takes each one that is left. The terrain comes last.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.boxes import separation
from warpenv.physics.stepping.fused.convex import CAPSULE, Convex
from warpenv.physics.stepping.fused.ground import HIT_ROOM, Visitor, comes_near, hit_at, touch_terrain, visitor_of
from warpenv.physics.stepping.fused.kinematics import frame_of
from warpenv.physics.stepping.fused.lanes import anywhere, barrier, lowest_bit, running_total, tally
from warpenv.physics.stepping.fused.manifold import FOUND_ROOM, position_of
from warpenv.physics.stepping.fused.narrow import narrow_phase
from warpenv.physics.stepping.fused.planes import plane_point
from warpenv.physics.stepping.fused.records.scratch import Segment, item, memory_of, put
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.segments import are_parallel, bridge
from warpenv.physics.stepping.fused.spatial import compose, rotate, z_axis

_BATCH = 8
"""A lane tests so many pairs of bounding spheres at a time, so that they share one wait."""


@wp.func(inline=True)
def pair_margin(w: World, pair: int) -> float:
    if w.explicit_count > 0 and w.explicit_of[pair] >= 0:
        return w.materials[w.explicit_of[pair]].margin
    return w.shapes[w.pairs[pair][0]].margin + w.shapes[w.pairs[pair][1]].margin


@wp.func(inline=True)
def _note(w: World, k: int, key: int, arm: wp.vec3, normal: wp.vec3, gap: float) -> None:
    """Start contact k, if there is room for it. `arm` is from the second shape's link."""
    if k < w.max_contacts:
        contacts = memory_of(w.contacts, k)
        contacts[k].directions = wp.matrix_from_rows(normal, wp.vec3(), wp.vec3())
        contacts[k].arm = arm
        contacts[k].key = key
        contacts[k].gap = gap


@wp.func(inline=True)
def touch_planes(w: World) -> int:
    """Returns the number of contacts, which may be beyond the room."""
    count = int(0)
    for base in range(0, w.point_count, w.lanes):
        point = wp.min(base + w.lane, w.point_count - 1)
        info = w.point_info[point]
        arm, normal, gap = plane_point(w, info, point)
        hit = base + w.lane < w.point_count and gap < 0.0
        hits = tally(hit)
        if hit:  # The contact lies midway between the two surfaces.
            depth = w.points[point][3] + 0.5 * (gap - pair_margin(w, info.key // POINTS_PER_PAIR))
            _note(w, count + hits[0], info.key, arm - normal * depth, normal, gap)
        count += hits[1]
    return count


@wp.func(inline=True)
def place_segments(w: World) -> None:
    for k in range(w.plane_count + w.lane, wp.where(w.solid_pairs > w.plane_pairs, w.shape_count, 0), w.lanes):
        info = w.shape_info[k]
        shape = w.shapes[k]
        frame = frame_of(w, info.link)
        pose = compose(frame.position, frame.rotation, shape.pose)
        w.segments[k] = Segment(pose.p, shape.reach, z_axis(pose.q), wp.where(info.kind == CAPSULE, shape.size[1], 0.0))
    barrier()


@wp.func(inline=True)
def _cull_by_spheres(w: World, first: int, end: int) -> int:
    """List those of some pairs whose bounding spheres meet as `candidates`. Returns how many there are."""
    count = int(0)
    for base in range(first, end, _BATCH * w.lanes):
        start, near, hits = base + _BATCH * w.lane, int(0), int(0)
        for k in range(_BATCH):
            shapes = wp.vec2i(w.pairs[wp.min(start + k, end - 1)])
            a = w.segments[shapes[0]]
            b = w.segments[shapes[1]]
            meet = int(wp.length_sq(b.centre - a.centre) < (a.reach + b.reach) * (a.reach + b.reach)) & int(
                start + k < end
            )
            near, hits = near | meet << k, hits + meet
        place = running_total(hits)
        for n in range(count + place[0], count + place[0] + hits):
            put(w.candidates, n, wp.int16(start + lowest_bit(near)))
            near &= near - 1
        count += place[1]
    barrier()
    return count


@wp.func(inline=True)
def touch_round_shapes(w: World, before: int) -> int:
    if w.round_pairs == w.plane_pairs:
        return before
    count, candidates, base = int(before), _cull_by_spheres(w, w.plane_pairs, w.round_pairs), int(0)
    while anywhere(base < candidates):
        mine = base + w.lane < candidates
        pair = w.plane_pairs
        if mine:
            pair = int(item(w.candidates, base + w.lane))
        shapes = w.pairs[pair]
        margin = pair_margin(w, pair)
        a = w.segments[shapes[0]]
        b = w.segments[shapes[1]]
        radius = w.shapes[shapes[0]].size[0]
        other_radius = w.shapes[shapes[1]].size[0]
        point, normal, distance = bridge(a, b, 0)
        hit, twice = mine and distance < radius + other_radius + margin, False
        other_point = point
        other_normal = normal
        other_distance = distance
        if mine and are_parallel(a, b):
            other_point, other_normal, other_distance = bridge(a, b, 1)
            twice = other_distance < radius + other_radius + margin
        hits = tally(hit) + tally(twice)
        if hit or twice:
            centre = a.centre - w.frames[w.shape_info[shapes[1]].link].position
            for end in range(int(not hit), 1 + int(twice)):
                span, way = wp.where(end == 0, distance, other_distance), wp.where(end == 0, normal, other_normal)
                arm = centre + wp.where(end == 0, point, other_point) + way * (0.5 * (span + radius - other_radius))
                gap = span - radius - other_radius - margin
                _note(w, count + hits[0] + end * int(hit), pair * POINTS_PER_PAIR + end, arm, way, gap)
        count += hits[1]
        base += w.lanes
    barrier()
    return count


@wp.func(inline=True)
def _solid(w: World, shape: int, origin: wp.vec3) -> Convex:
    info = w.shape_info[shape]
    frame = frame_of(w, info.link)
    pose = compose(frame.position - origin, frame.rotation, w.shapes[shape].pose)
    return Convex(pose.p, pose.q, w.shapes[shape].size, info.kind, shape)


@wp.func(inline=True)
def _solids(w: World, pair: int) -> tuple[Convex, Convex]:
    """A pair's shapes, placed relative to the second's link."""
    shapes = w.pairs[pair]
    origin = w.frames[w.shape_info[shapes[1]].link].position
    return _solid(w, shapes[0], origin), _solid(w, shapes[1], origin)


@wp.func(inline=True)
def _cull_by_boxes(w: World, candidates: int) -> int:
    """Keep the `candidates` whose bounding boxes meet. Returns how many there are."""
    count, base = int(0), int(0)
    while anywhere(base < candidates):
        near, pair = False, 0
        if base + w.lane < candidates:
            pair = int(item(w.candidates, base + w.lane))
            a, b = _solids(w, pair)
            back = wp.quat_inverse(a.rotation)
            extents = w.shapes[a.shape].extents
            best = separation(
                rotate(back, b.position - a.position), back * b.rotation, extents, w.shapes[b.shape].extents
            )
            near = wp.max(best.face_distance, best.edge_distance) < pair_margin(w, pair)
        hits = tally(near)
        barrier()
        if near:
            put(w.candidates, count + hits[0], wp.int16(pair))
        count += hits[1]
        base += w.lanes
    barrier()
    return count


@wp.func(inline=True)
def touch_solids(w: World, before: int) -> int:
    """The pairs that are neither round nor with a plane."""
    found = wp.empty(FOUND_ROOM, dtype=wp.vec4)
    count, candidates, base = int(before), _cull_by_boxes(w, _cull_by_spheres(w, w.round_pairs, w.solid_pairs)), int(0)
    while anywhere(base < candidates):
        points, pair, margin, normals = 0, 0, 0.0, wp.mat33()
        if base + w.lane < candidates:
            pair = int(item(w.candidates, base + w.lane))
            margin = pair_margin(w, pair)
            a, b = _solids(w, pair)
            sizes = wp.vec2(w.shapes[a.shape].reach, w.shapes[b.shape].reach)
            points, normals = narrow_phase(w, a, b, sizes, margin, False, found)
        hits = running_total(points)
        for k in range(points):
            normal = wp.where(k == 0, normals[0], normals[1])
            _note(
                w, count + hits[0] + k, pair * POINTS_PER_PAIR + k, position_of(found[k]), normal, found[k][3] - margin
            )
        count += hits[1]
        base += w.lanes
    barrier()
    return count


@wp.func(inline=True)
def _visitor(w: World, pair: int) -> Visitor:
    shape = w.pairs[pair][1]
    origin = w.frames[w.shape_info[shape].link].position
    return visitor_of(_solid(w, shape, origin), w.shapes[shape].extents, origin, pair_margin(w, pair))


@wp.func(inline=True)
def touch_ground(w: World, before: int) -> int:
    """The pairs with the terrain."""
    hits, found = wp.empty(HIT_ROOM, dtype=wp.vec4), wp.empty(FOUND_ROOM, dtype=wp.vec4)
    count, candidates, base = int(before), int(0), int(0)
    for first in range(w.solid_pairs, w.pair_count, w.lanes):
        near = first + w.lane < w.pair_count and comes_near(w, _visitor(w, wp.min(first + w.lane, w.pair_count - 1)))
        place = tally(near)
        if near:
            put(w.candidates, candidates + place[0], wp.int16(first + w.lane))
        candidates += place[1]
    barrier()
    while anywhere(base < candidates):
        points, pair = 0, int(w.solid_pairs)
        if base + w.lane < candidates:
            pair = int(item(w.candidates, base + w.lane))
            points = touch_terrain(w, _visitor(w, pair), hits, found)
        total = running_total(points)
        for k in range(points):
            hit = hit_at(hits, k)
            gap = hit.distance - pair_margin(w, pair)
            _note(w, count + total[0] + k, pair * POINTS_PER_PAIR + k, hit.position, hit.normal, gap)
        count += total[1]
        base += w.lanes
    barrier()
    return count
