"""The signed distance between two convex shapes, by the algorithms GJK and, where they overlap, EPA.

Both work on the difference of the shapes: all points of the first less all of the second. The shapes overlap if it
holds the origin, and their distance or depth is that from the origin to its surface.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.convex import Convex, farthest
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import across

_STEPS = 40
_VERTICES = 48
_FACES = 2 * _VERTICES


@wp.struct
class Nearest:
    """Where two shapes are closest, or deepest in each other."""

    point: wp.vec3  # On the first shape.
    normal: wp.vec3  # From the first to the second.
    distance: float


@wp.struct
class Vertex:
    difference: wp.vec3
    first: wp.vec3  # The point of the first shape that it comes from.


@wp.struct
class Simplex:
    """A triangle, whose corners may coincide, and its point that is nearest to the origin."""

    a: Vertex
    b: Vertex
    c: Vertex
    nearest: Vertex


@wp.func(inline=True)
def _vertex(w: World, first: Convex, second: Convex, direction: wp.vec3) -> Vertex:
    point = farthest(w, first, direction)
    return Vertex(point - farthest(w, second, -direction), point)


@wp.func
def _shares(a: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec3:
    """The barycentric coordinates of the origin's foot on a triangle's plane. They are negative if it has no area."""
    normal = wp.cross(b - a, c - a)
    area = wp.length_sq(normal)
    if area <= 1.0e-10 * wp.length_sq(b - a) * wp.length_sq(c - a):
        return wp.vec3(-UNBOUNDED)
    second, third = wp.dot(normal, wp.cross(c - a, a)) / area, wp.dot(normal, wp.cross(a, b - a)) / area
    return wp.vec3(1.0 - second - third, second, third)


@wp.func
def _blend(shares: wp.vec3, a: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec3:
    return a + shares[1] * (b - a) + shares[2] * (c - a)


@wp.func
def _nearest_with(new: Vertex, a: Vertex, b: Vertex) -> Simplex:
    """The nearest point within the triangle of the three or, failing that, on the edge from `new` to `a`."""
    p = new.difference
    edge = a.difference - new.difference
    shares = _shares(p, a.difference, b.difference)
    if wp.min(shares) > 0.0:
        normal = wp.normalize(wp.cross(edge, b.difference - p))
        return Simplex(new, a, b, Vertex(normal * wp.dot(normal, p), _blend(shares, new.first, a.first, b.first)))
    share = wp.clamp(-wp.dot(p, edge) / wp.max(wp.length_sq(edge), 1.0e-30), 0.0, 1.0)
    return Simplex(new, a, a, Vertex(p + share * edge, new.first + share * (a.first - new.first)))


@wp.func
def _encloses(simplex: Simplex, apex: wp.vec3) -> bool:
    """Whether the origin, which lies on the apex's side of the triangle, is within their tetrahedron."""
    a, b, c = simplex.a.difference - apex, simplex.b.difference - apex, simplex.c.difference - apex
    sides = wp.vec3(wp.dot(apex, wp.cross(a, b)), wp.dot(apex, wp.cross(b, c)), wp.dot(apex, wp.cross(c, a)))
    flat = a == b or b == c
    return not flat and wp.max(sides * wp.sign(wp.dot(c, wp.cross(a, b)))) < 0.0


@wp.func(inline=True)
def _approach(w: World, first: Convex, second: Convex, reach: float, scale: float) -> tuple[Simplex, float]:
    """GJK. The distance is 0 if the shapes overlap, and `UNBOUNDED` once they are known to be beyond `reach`."""
    simplex, distance = Simplex(), float(UNBOUNDED)
    way = wp.normalize(second.position - first.position + wp.vec3(1.0e-9, 0.0, 0.0))
    for step in range(_STEPS):
        new = _vertex(w, first, second, way)
        least = -wp.dot(way, new.difference)
        if least > reach:
            return simplex, UNBOUNDED
        best = Simplex(new, new, new, new)
        if step > 0:
            if least < 0.0 and _encloses(simplex, new.difference):
                return simplex, 0.0
            for _ in range(wp.where(simplex.b.difference == simplex.c.difference, 2, 3)):
                candidate = _nearest_with(new, simplex.a, simplex.b)
                if wp.length_sq(candidate.nearest.difference) <= wp.length_sq(best.nearest.difference):
                    best = candidate
                simplex = Simplex(simplex.b, simplex.c, simplex.a, simplex.nearest)
        closer = wp.length(best.nearest.difference)
        if distance - least < 1.0e-6 * scale or not closer < distance:
            # Rounding can stall the search short of the origin. Only a plane between the shapes proves them apart.
            return simplex, wp.where(least > 0.0, distance, 0.0)
        simplex = best
        distance = closer
        way = -best.nearest.difference / closer
        if distance < 1.0e-5 * scale:
            return simplex, 0.0
    return simplex, distance


@wp.func
def _plane(a: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec4:
    """A face's outward normal, and its distance from the origin. One without area is never picked or seen."""
    normal = wp.normalize(wp.cross(b - a, c - a))
    return wp.vec4(normal[0], normal[1], normal[2], wp.where(normal == wp.vec3(), UNBOUNDED, wp.dot(normal, a)))


@wp.func
def _normal(plane: wp.vec4) -> wp.vec3:
    return wp.vec3(plane[0], plane[1], plane[2])


@wp.func
def _face_shares(points: wp.array[wp.vec3], corners: wp.vec4ub) -> wp.vec3:
    return _shares(points[int(corners[0])], points[int(corners[1])], points[int(corners[2])])


@wp.func
def _look(
    planes: wp.array[wp.vec4], count: int, point: wp.vec3, tolerance: float, seen: wp.array[wp.uint8]
) -> tuple[int, int, float]:
    """List the faces `seen` from a point. Returns their number, and the nearest other face and its distance."""
    found, nearest, least = int(0), int(0), float(UNBOUNDED)
    for first in range(0, count, 4):
        batch = wp.mat44()  # Four loads share one wait.
        for part in range(4):
            batch[part] = planes[first + part]
        for part in range(4):
            distance = wp.where(first + part < count, batch[part, 3], UNBOUNDED)
            if wp.dot(_normal(batch[part]), point) - distance > tolerance and first + part < count:
                seen[found] = wp.uint8(first + part)
                found, distance = found + 1, UNBOUNDED
            nearest, least = wp.where(distance < least, first + part, nearest), wp.min(distance, least)
    return found, nearest, least


@wp.func
def _shared_edges(faces: wp.array[wp.vec4ub], count: int, own: int) -> int:
    """A bit for each edge of one of some faces that another of them has too."""
    corners, shared = wp.vec4i(faces[own]), int(0)
    for other in range(count):
        face, common = wp.vec4i(faces[other]), int(0)
        for k in range(3):
            common |= (int(corners[k] == face[0]) | int(corners[k] == face[1]) | int(corners[k] == face[2])) << k
        shared |= wp.where(other == own, 0, common & (common >> 1 | common << 2))
    return shared


@wp.func(inline=True)
def _triangle(w: World, first: Convex, second: Convex, simplex: Simplex) -> Simplex:
    """Give a simplex that has collapsed to a segment or a point some area, with corners from the sides."""
    a = simplex.a
    b = simplex.b
    c = simplex.c
    tries = int(0)
    while tries < 6 and wp.min(_shares(a.difference, b.difference, c.difference)) <= -UNBOUNDED:
        if a.difference == b.difference:
            b = c
        line = wp.normalize(b.difference - a.difference)
        side = across(wp.where(line == wp.vec3(), wp.vec3(0.6, 0.0, 0.8), line))
        side = wp.where((tries & 2) == 0, side, wp.cross(line, side))
        c = _vertex(w, first, second, wp.where((tries & 1) == 0, side, -side))
        tries += 1
    return Simplex(a, b, c, simplex.nearest)


@wp.func(inline=True)
def _expand(w: World, first: Convex, second: Convex, start: Simplex, scale: float) -> Nearest:
    """EPA. The polytope starts as both sides of a triangle, and grows at its face of least signed distance."""
    points, firsts = wp.empty(_VERTICES, dtype=wp.vec3), wp.empty(_VERTICES, dtype=wp.vec3)
    planes, faces = wp.empty(_FACES, dtype=wp.vec4), wp.empty(_FACES, dtype=wp.vec4ub)
    places, removed = wp.empty(_FACES, dtype=wp.uint8), wp.empty(_FACES, dtype=wp.vec4ub)
    points[0] = start.a.difference
    points[1] = start.b.difference
    points[2] = start.c.difference
    firsts[0] = start.a.first
    firsts[1] = start.b.first
    firsts[2] = start.c.first
    faces[0] = wp.vec4ub(wp.vec4i(0, 1, 2, 0))
    faces[1] = wp.vec4ub(wp.vec4i(0, 2, 1, 0))
    planes[0] = _plane(points[0], points[1], points[2])
    planes[1] = _plane(points[0], points[2], points[1])
    count, tolerance = int(2), 1.0e-5 * scale
    plane, face = wp.vec4(planes[int(planes[1][3] < planes[0][3])]), wp.vec4ub(faces[int(planes[1][3] < planes[0][3])])

    for vertex in range(3, _VERTICES):
        new = _vertex(w, first, second, _normal(plane))
        if not wp.dot(_normal(plane), new.difference) - plane[3] > tolerance:
            break
        points[vertex] = new.difference
        firsts[vertex] = new.first
        # Faces in line with the new corner go too. Otherwise rounding would pick some of a flat side, and leave holes.
        gone, chosen, least = _look(planes, count, new.difference, -0.3 * tolerance, places)
        for k in range(gone):
            removed[k] = faces[int(places[k])]
            planes[int(places[k])] = wp.vec4(0.0, 0.0, 0.0, UNBOUNDED)
        added, lowest, best = int(0), wp.vec4(planes[chosen]), wp.vec4ub(faces[chosen])
        lowest[3] = least
        for k in range(gone):
            corners = removed[k]
            ends = wp.matrix_from_rows(points[int(corners[0])], points[int(corners[1])], points[int(corners[2])])
            shared = _shared_edges(removed, gone, k)
            for edge in range(3):
                if (shared & (1 << edge)) == 0 and count < _FACES:
                    place = wp.where(added < gone, int(places[wp.min(added, gone - 1)]), count)
                    side = _plane(ends[edge], ends[(edge + 1) % 3], new.difference)
                    triangle = wp.vec4ub(corners[edge], corners[(edge + 1) % 3], wp.uint8(vertex), wp.uint8(0))
                    planes[place] = side
                    faces[place] = triangle
                    best, lowest = (
                        wp.where(side[3] < lowest[3], triangle, best),
                        wp.where(side[3] < lowest[3], side, lowest),
                    )
                    added, count = added + 1, wp.max(count, place + 1)
        # The least distance can only grow. If it has not, rounding has dented the polytope.
        if lowest[3] < plane[3] - tolerance or lowest[3] >= UNBOUNDED:
            break
        plane = lowest
        face = best

    # A flat side is cut into triangles, and only one of them has the origin's foot.
    shares = _face_shares(points, face)
    for k in range(wp.where(wp.min(shares) < 0.0, count, 0)):
        if planes[k][3] < plane[3] + tolerance and wp.dot(_normal(planes[k]), _normal(plane)) > 0.9999:
            others = _face_shares(points, faces[k])
            if wp.min(others) > wp.min(shares):
                shares = others
                face = faces[k]
    shares = wp.where(wp.min(shares) <= -UNBOUNDED, wp.vec3(), shares)
    point = _blend(shares, firsts[int(face[0])], firsts[int(face[1])], firsts[int(face[2])])
    return Nearest(point, _normal(plane), wp.where(plane[3] < UNBOUNDED, -plane[3], UNBOUNDED))


@wp.func(inline=True)
def nearest_points(w: World, first: Convex, second: Convex, reach: float, scale: float) -> Nearest:
    """Of the shapes without their radii. Beyond `reach` the distance is `UNBOUNDED`. `scale` is their size [m]."""
    simplex, distance = _approach(w, first, second, reach, scale)
    if distance == 0.0:
        return _expand(w, first, second, _triangle(w, first, second, simplex), scale)
    return Nearest(simplex.nearest.first, -wp.normalize(simplex.nearest.difference), distance)
