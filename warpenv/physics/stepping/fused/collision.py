"""Where shapes touch the ground and each other. The contact points are the ones that MuJoCo picks."""

# mypy: disable-error-code="call-arg"
import warp as wp
from newton import GeoType

from warpenv.physics.stepping.fused.records import PointInfo, Segment, Shape, World
from warpenv.physics.stepping.fused.spatial import compose, rotate, z_axis

SPHERE, CAPSULE, BOX, CYLINDER, MESH = map(
    int, (GeoType.SPHERE, GeoType.CAPSULE, GeoType.BOX, GeoType.CYLINDER, GeoType.MESH)
)
_APART = 1.0e9
"""The gap [m] of a contact point that does not exist."""


@wp.struct
class Touch:
    position: wp.vec3
    normal: wp.vec3  # From the first shape to the second.
    gap: float  # The distance less the margin.


@wp.func
def _rim_point(shape: Shape, down: wp.vec3, corner: int) -> wp.vec3:
    """The lowest point of each rim of a cylinder, then two that make a triangle on the lower one."""
    height = wp.where(down[2] < 0.0, -shape.size[1], shape.size[1])
    radial = wp.vec3(down[0], down[1], 0.0)
    radial = shape.size[0] * wp.where(wp.length_sq(radial) < 1.0e-12, wp.vec3(1.0, 0.0, 0.0), wp.normalize(radial))
    if corner >= 2:
        radial = wp.vec3(-radial[1], radial[0], 0.0) * wp.where(corner == 2, 0.8660254, -0.8660254) - 0.5 * radial
    return radial + wp.vec3(0.0, 0.0, wp.where(corner == 1, -height, height))


@wp.func(inline=True)
def _hull_vertex(w: World, info: PointInfo, scale: wp.vec3, down: wp.vec3) -> int:
    """The lowest vertex of a convex hull, then up to three more of the flattest face around it, or -1."""
    span, lowest, depth = w.hulls[info.shape].vertices, int(0), float(-_APART)
    for vertex in range(span[0], span[1]):
        candidate = wp.dot(wp.cw_mul(scale, down), w.hull_vertices[vertex].position)
        if candidate > depth:
            lowest, depth = vertex, candidate
    if info.corner == 0:
        return lowest
    corners, other, flatness = w.hull_vertices[lowest].corners, int(-1), float(-_APART)
    for k in range(corners[0], corners[1]):
        candidate = wp.dot(down, wp.normalize(wp.cw_div(w.hull_corners[k].normal, scale)))
        if candidate > flatness:
            other = w.hull_corners[k].others[info.corner - 1]
            flatness = candidate
    return other


@wp.func(inline=True)
def ground_point(w: World, point: int) -> wp.vec4:
    """A point's arm from its link, and its gap. For a sphere or capsule it is the centre of the ball that touches."""
    info, fixed = w.point_info[point], w.points[point]
    frame, local = w.frames[info.link], wp.vec3(fixed[0], fixed[1], fixed[2])
    height = frame.position[2] - fixed[3]
    if (w.has_rims and info.kind == CYLINDER) or (w.has_hulls and info.kind == MESH):
        shape = w.shapes[info.shape]
        down = wp.quat_rotate_inv(frame.rotation * shape.pose.q, wp.vec3(0.0, 0.0, -1.0))
        if w.has_hulls and info.kind == MESH:
            vertex = -1
            if height + rotate(frame.rotation, local)[2] < w.hulls[info.shape].radius * wp.max(wp.abs(shape.size)):
                vertex = _hull_vertex(w, info, shape.size, down)
            if vertex < 0:
                return wp.vec4(_APART)
            local = wp.transform_point(shape.pose, wp.cw_mul(shape.size, w.hull_vertices[vertex].position))
        else:
            local = wp.transform_point(shape.pose, _rim_point(shape, down, info.corner))
    arm = rotate(frame.rotation, local)
    gap = height + arm[2]
    if w.has_corners and gap < 0.0 and (info.kind == BOX or info.kind == MESH):
        above_centre = arm[2] > rotate(frame.rotation, w.shapes[info.shape].pose.p)[2]
        gap = wp.where(above_centre, _APART, gap)
    return wp.vec4(arm[0], arm[1], arm[2], gap)


@wp.func(inline=True)
def place_segments(w: World) -> None:
    for k in range(w.lane, w.shape_count, w.lanes):
        info, shape = w.shape_info[k], w.shapes[k]
        pose = shape.pose
        if info.link >= 0:
            pose = compose(w.frames[info.link].position, w.frames[info.link].rotation, pose)
        half_length = wp.where(info.kind == CAPSULE, shape.size[1], 0.0)
        w.segments[k] = Segment(pose.p, shape.size[0] + shape.margin, z_axis(pose.q), half_length)


@wp.func
def are_parallel(a: Segment, b: Segment) -> bool:
    """Parallel capsules touch at both ends of their overlap."""
    return a.half_length * b.half_length > 0.0 and wp.length_sq(wp.cross(a.axis, b.axis)) <= 1.0e-8


@wp.func
def nearest(a: Segment, b: Segment, end: int) -> wp.vec2:
    """How far along each axis the nearest points are. `end`, 0 or 1, chooses between those of parallel capsules."""
    between, cos, normal = b.centre - a.centre, wp.dot(a.axis, b.axis), wp.cross(a.axis, b.axis)
    s = wp.dot(normal, wp.cross(between, b.axis)) / wp.max(wp.length_sq(normal), 1.0e-8)
    s = wp.where(are_parallel(a, b), wp.where(end == 0, -_APART, _APART), s)
    s = wp.clamp(s, -a.half_length, a.half_length)
    t = wp.clamp(s * cos - wp.dot(between, b.axis), -b.half_length, b.half_length)
    return wp.vec2(wp.clamp(t * cos + wp.dot(between, a.axis), -a.half_length, a.half_length), t)


@wp.func
def _separation(a: Segment, b: Segment, along: wp.vec2) -> wp.vec3:
    return b.centre - a.centre + b.axis * along[1] - a.axis * along[0]


@wp.func
def are_touching(a: Segment, b: Segment, end: int) -> bool:
    reach = a.reach + b.reach
    return wp.length_sq(_separation(a, b, nearest(a, b, end))) < reach * reach


@wp.func
def touch(a: Segment, b: Segment, end: int, margins: wp.vec2) -> Touch:
    along = nearest(a, b, end)
    normal = _separation(a, b, along)
    distance = wp.length(normal)
    if distance < 1.0e-6 * (a.reach + b.reach):
        normal = wp.cross(a.axis, b.axis)
        normal = wp.where(wp.length(normal) < 1.0e-4, wp.vec3(1.0, 0.0, 0.0), normal)
    normal = wp.normalize(normal)
    middle = 0.5 * (distance + (a.reach - margins[0]) - (b.reach - margins[1]))
    return Touch(a.centre + a.axis * along[0] + normal * middle, normal, distance - a.reach - b.reach)
