"""Where a shape can touch a plane. The points are the ones that MuJoCo picks."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.convex import (
    BOX,
    CYLINDER,
    ELLIPSOID,
    MESH,
    ellipsoid_point,
    farthest_vertex,
    flattest_face,
    is_kind,
)
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR, PointInfo
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import rotate

_SHIFTING = 1 << CYLINDER | 1 << ELLIPSOID | 1 << MESH
"""The kinds of shape whose points are not fixed on them."""


@wp.func
def rim_point(size: wp.vec3, down: wp.vec3, corner: int) -> wp.vec3:
    """The lowest point of each rim of a cylinder, then two that make a triangle on the lower one."""
    height = wp.where(down[2] < 0.0, -size[1], size[1])
    radial = wp.vec3(down[0], down[1], 0.0)
    radial = size[0] * wp.where(wp.length_sq(radial) < 1.0e-12, wp.vec3(1.0, 0.0, 0.0), wp.normalize(radial))
    if corner >= 2:
        radial = wp.vec3(-radial[1], radial[0], 0.0) * wp.where(corner == 2, 0.8660254, -0.8660254) - 0.5 * radial
    return radial + wp.vec3(0.0, 0.0, wp.where(corner == 1, -height, height))


@wp.func(inline=True)
def hull_point(w: World, shape: int, scale: wp.vec3, down: wp.vec3, corner: int) -> tuple[wp.vec3, bool]:
    """The lowest vertex, then up to three more of the flattest face around it, and whether there is such a point."""
    vertex = farthest_vertex(w, shape, scale, down)
    point, other = wp.vec3(vertex.position), 0
    if corner > 0:
        others = flattest_face(w, vertex, scale, down).others
        other = wp.where(corner == 1, others[0], wp.where(corner == 2, others[1], others[2]))
        point = w.hull_points[wp.max(other, 0)]
    below_centre = wp.dot(down, wp.cw_mul(scale, point - w.hulls[shape].centroid)) >= 0.0
    return wp.cw_mul(scale, point), other >= 0 and below_centre


@wp.func(inline=True)
def plane_point(w: World, info: PointInfo, point: int) -> tuple[wp.vec3, wp.vec3, float]:
    """A point's arm from its link, its plane's normal, and its gap. A sphere or capsule has the centre of its ball."""
    fixed = w.points[point]
    plane = w.planes[wp.where(w.plane_count > 1, info.plane, 0)]
    frame = w.frames[info.link]
    normal = wp.vec3(plane[0], plane[1], plane[2])
    arm = rotate(frame.rotation, wp.vec3(fixed[0], fixed[1], fixed[2]))
    height, exists = wp.dot(normal, frame.position) - plane[3] - fixed[3], True
    kind = w.shape_info[info.shape].kind
    corner = info.key % POINTS_PER_PAIR
    if (w.plane_kinds & _SHIFTING) != 0 and ((1 << kind) & _SHIFTING) != 0:
        shape = w.shapes[info.shape]
        turn = frame.rotation * shape.pose.q
        down, local = rotate(wp.quat_inverse(turn), -normal), wp.vec3()
        exists = height + wp.dot(normal, arm) < wp.dot(wp.abs(down), shape.extents)
        if is_kind(w.plane_kinds, kind, MESH):
            if exists:
                local, exists = hull_point(w, info.shape, shape.size, down, corner)
        elif is_kind(w.plane_kinds, kind, CYLINDER):
            local = rim_point(shape.size, down, corner)
        elif is_kind(w.plane_kinds, kind, ELLIPSOID):
            local = ellipsoid_point(shape.size, down)
        arm += rotate(turn, local)
    gap = height + wp.dot(normal, arm)
    if gap < 0.0 and is_kind(w.plane_kinds, kind, BOX):
        exists = wp.dot(normal, arm - rotate(frame.rotation, w.shapes[info.shape].pose.p)) <= 0.0
    return arm, normal, wp.where(exists, gap, UNBOUNDED)
