"""Convex shapes by their farthest point in a direction. A sphere or capsule is a point or segment with a radius."""

# mypy: disable-error-code="call-arg"
import warp as wp
from newton import GeoType

from warpenv.physics.stepping.fused.records.numbers import HullCorner, HullVertex
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import rotate

SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, MESH = (
    int(getattr(GeoType, kind)) for kind in ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH")
)


@wp.struct
class Convex:
    position: wp.vec3
    rotation: wp.quat
    size: wp.vec3
    kind: int
    shape: int


@wp.func
def radius_of(solid: Convex) -> float:
    return wp.where(solid.kind == SPHERE or solid.kind == CAPSULE, solid.size[0], 0.0)


@wp.func(inline=True)
def is_kind(kinds: int, kind: int, wanted: int) -> bool:
    """`kinds` is compiled in, so that a scene has no code for the shapes that it lacks."""
    return (kinds & (1 << wanted)) != 0 and kind == wanted


@wp.func
def _cell(direction: wp.vec3, resolution: int) -> int:
    """The cell of a cube map, by face, row and column."""
    size = wp.abs(direction)
    axis = wp.where(size[0] >= wp.max(size[1], size[2]), 0, wp.where(size[1] >= size[2], 1, 2))
    turned = wp.where(axis == 1, wp.vec3(direction[1], direction[2], direction[0]), direction)
    turned = wp.where(axis == 2, wp.vec3(direction[2], direction[0], direction[1]), turned)
    half = 0.5 * float(resolution)
    row = wp.clamp(int(half + half * turned[1] / wp.abs(turned[0])), 0, resolution - 1)
    column = wp.clamp(int(half + half * turned[2] / wp.abs(turned[0])), 0, resolution - 1)
    return ((2 * axis + int(turned[0] < 0.0)) * resolution + row) * resolution + column


@wp.func(inline=True)
def farthest_vertex(w: World, shape: int, scale: wp.vec3, direction: wp.vec3) -> HullVertex:
    """Start from the cube map's vertex, and move to the best neighbour for as long as that gains."""
    hull = w.hulls[shape]
    way = wp.cw_mul(scale, direction)
    best = int(hull.cells + _cell(way, hull.resolution))
    height, current = wp.dot(way, w.hull_vertices[best].position), int(-1)
    while best != current:
        current = best
        around = w.hull_vertices[current].neighbours
        for first in range(around[0], around[1], 6):
            for part in range(6):  # Six loads at a time share one wait.
                k = wp.min(first + part, around[1] - 1)
                candidate = wp.dot(way, w.hull_vertices[k].position)
                best, height = wp.where(candidate > height, k, best), wp.max(candidate, height)
    return w.hull_vertices[best]


@wp.func(inline=True)
def flattest_face(w: World, vertex: HullVertex, scale: wp.vec3, direction: wp.vec3) -> HullCorner:
    """Of the faces at a vertex, the one that looks most nearly along `direction`. Its normal follows the scale."""
    best, flatness = int(vertex.corners[0]), float(-2.0)
    for k in range(vertex.corners[0], vertex.corners[1]):
        candidate = wp.dot(direction, wp.normalize(wp.cw_div(w.hull_corners[k].normal, scale)))
        best, flatness = wp.where(candidate > flatness, k, best), wp.max(candidate, flatness)
    corner = w.hull_corners[best]
    corner.normal = wp.normalize(wp.cw_div(corner.normal, scale))
    return corner


@wp.func
def ellipsoid_point(size: wp.vec3, direction: wp.vec3) -> wp.vec3:
    return wp.cw_mul(size, wp.normalize(wp.cw_mul(size, direction)))


@wp.func(inline=True)
def farthest(w: World, solid: Convex, direction: wp.vec3) -> wp.vec3:
    """The farthest point of a shape, less its radius."""
    way = rotate(wp.quat_inverse(solid.rotation), direction)
    size = solid.size
    point = wp.vec3()
    if is_kind(w.solid_kinds, solid.kind, MESH):
        point = wp.cw_mul(size, farthest_vertex(w, solid.shape, size, way).position)
    elif is_kind(w.solid_kinds, solid.kind, BOX):
        point = wp.cw_mul(size, wp.sign(way))
    elif is_kind(w.solid_kinds, solid.kind, ELLIPSOID):
        point = ellipsoid_point(size, way)
    elif solid.kind != SPHERE:
        if is_kind(w.solid_kinds, solid.kind, CYLINDER):
            point = size[0] * wp.normalize(wp.vec3(way[0], way[1], 0.0))
        point[2] = size[1] * wp.sign(way[2])
    return solid.position + rotate(solid.rotation, point)
