"""Separating axes of two boxes. They cull the pairs of any shapes, and give real boxes their normal."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.convex import Convex
from warpenv.physics.stepping.fused.distance import Nearest
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Segment
from warpenv.physics.stepping.fused.segments import nearest_along
from warpenv.physics.stepping.fused.spatial import rotate, rotation_matrix

_FACE_BIAS = 0.05
"""An axis across two edges has to beat the best face by this share of its depth. Faces give steadier contacts."""


@wp.struct
class Separation:
    """The best of the faces' axes and the best of those across two edges, in the first box's frame."""

    face_distance: float
    face_normal: wp.vec3
    edge_distance: float
    edge_normal: wp.vec3
    first_edge: wp.vec3
    second_edge: wp.vec3


@wp.func
def _distance_along(axis: wp.vec3, between: wp.vec3, first: wp.vec3, second: wp.vec3, axes: wp.mat33) -> float:
    return wp.abs(wp.dot(axis, between)) - wp.dot(wp.abs(axis), first) - wp.dot(wp.abs(axes * axis), second)


@wp.func(inline=True)
def separation(between: wp.vec3, turn: wp.quat, first: wp.vec3, second: wp.vec3) -> Separation:
    """Of boxes with half extents `first` and `second`. The second is at `between` and `turn` in the first's frame."""
    axes, own, best = wp.transpose(rotation_matrix(turn)), wp.identity(3, dtype=float), Separation()
    best.face_distance = -UNBOUNDED
    best.edge_distance = -UNBOUNDED
    for k in range(6):
        axis = wp.where(k < 3, own[k % 3], axes[k % 3])
        distance = _distance_along(axis, between, first, second, axes)
        if distance > best.face_distance:
            best.face_distance = distance
            best.face_normal = axis
    for i in range(3):
        for j in range(3):
            axis = wp.cross(own[i], axes[j])
            distance = _distance_along(axis, between, first, second, axes) / wp.length(axis)
            if wp.length_sq(axis) > 1.0e-6 and distance > best.edge_distance:
                best.edge_distance = distance
                best.edge_normal = axis
                best.first_edge = own[i]
                best.second_edge = axes[j]
    return best


@wp.func
def _edge(box: Convex, direction: wp.vec3, axis: wp.vec3) -> Segment:
    """The edge along `axis` that lies farthest in `direction`."""
    back = wp.quat_inverse(box.rotation)
    corner = rotate(box.rotation, wp.cw_mul(box.size, wp.sign(rotate(back, direction))))
    along = wp.dot(corner, axis)
    return Segment(box.position + corner - axis * along, 0.0, axis, wp.abs(along))


@wp.func(inline=True)
def nearest_of_boxes(first: Convex, second: Convex) -> tuple[Nearest, bool]:
    """Of two boxes that overlap, and whether they do so on a face. The point is where two edges come nearest."""
    back = wp.quat_inverse(first.rotation)
    between = rotate(back, second.position - first.position)
    best = separation(between, back * second.rotation, first.size, second.size)
    on_face = best.edge_distance <= best.face_distance + _FACE_BIAS * wp.abs(best.face_distance) + 1.0e-6
    normal = wp.where(on_face, best.face_normal, wp.normalize(best.edge_normal))
    normal = rotate(first.rotation, normal * wp.sign(wp.dot(normal, between)))
    a = _edge(first, normal, rotate(first.rotation, best.first_edge))
    b = _edge(second, -normal, rotate(first.rotation, best.second_edge))
    distance = wp.where(on_face, best.face_distance, best.edge_distance)
    return Nearest(a.centre + a.axis * nearest_along(a, b, 0)[0], normal, distance), on_face
