"""The contact points of any two convex shapes, unless both are round."""

# mypy: disable-error-code="call-arg"
import warp as wp
from newton.geometry import collide_sphere_cylinder

from warpenv.physics.stepping.fused.boxes import nearest_of_boxes
from warpenv.physics.stepping.fused.convex import BOX, CAPSULE, CYLINDER, SPHERE, Convex, farthest, is_kind, radius_of
from warpenv.physics.stepping.fused.distance import Nearest, nearest_points
from warpenv.physics.stepping.fused.manifold import as_found, touch_points
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Segment
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.rods import Hit, touch_box
from warpenv.physics.stepping.fused.spatial import rotate, z_axis


@wp.func
def rod_of(solid: Convex) -> Segment:
    """A sphere or capsule, with its radius as its `reach`."""
    half_length = wp.where(solid.kind == CAPSULE, solid.size[1], 0.0)
    return Segment(solid.position, solid.size[0], z_axis(solid.rotation), half_length)


@wp.func
def rod_seen_by(box: Convex, solid: Convex) -> Segment:
    rod, back = rod_of(solid), wp.quat_inverse(box.rotation)
    return Segment(rotate(back, rod.centre - box.position), rod.reach, rotate(back, rod.axis), rod.half_length)


@wp.func
def placed(box: Convex, hit: Hit) -> Hit:
    """From the box's frame back to the one that the box is given in."""
    return Hit(box.position + rotate(box.rotation, hit.position), hit.distance, rotate(box.rotation, hit.normal))


@wp.func(inline=True)
def _closed_form(w: World, solid: Convex, ball: Convex) -> tuple[Hit, Hit, bool]:
    """The contacts of a sphere or capsule, and whether it has a closed form."""
    first, second, closed = Hit(), Hit(wp.vec3(), UNBOUNDED, wp.vec3()), False
    if is_kind(w.solid_kinds, solid.kind, BOX) and radius_of(ball) > 0.0:
        first, second, _ = touch_box(rod_seen_by(solid, ball), solid.size, wp.vec3())
        first, second, closed = placed(solid, first), placed(solid, second), True
    elif is_kind(w.solid_kinds, solid.kind, CYLINDER) and is_kind(w.solid_kinds, ball.kind, SPHERE):
        size = solid.size
        distance, point, normal = collide_sphere_cylinder(
            ball.position, ball.size[0], solid.position, z_axis(solid.rotation), size[0], size[1]
        )
        first, closed = Hit(point, distance, -normal), True
    return first, second, closed


@wp.func(inline=True)
def narrow_phase(
    w: World, first: Convex, second: Convex, sizes: wp.vec2, margin: float, upwards: bool, found: wp.array[wp.vec4]
) -> tuple[int, wp.mat33]:
    """Write the points to `found`. Returns their number, the first one's normal and that of the others.

    `sizes` are the radii of spheres around the shapes. `upwards` takes z as the normal of those that need a search.
    """
    flipped = radius_of(first) > 0.0
    a, b = wp.where(flipped, second, first), wp.where(flipped, first, second)  # Now the second is round, if either is.
    one, other, closed = _closed_form(w, a, b)
    points, normals = 0, wp.matrix_from_rows(one.normal, other.normal, wp.vec3())
    if closed:
        found[0] = as_found(one.position, one.distance)
        found[1] = as_found(other.position, other.distance)
        points = int(one.distance < margin) * (1 + int(other.distance < margin))
    else:
        reach, scale = radius_of(b) + margin, wp.max(wp.min(sizes), 0.1 * wp.max(sizes))
        nearest, flat = Nearest(wp.vec3(), wp.vec3(), UNBOUNDED), True
        if upwards:
            up = wp.vec3(0.0, 0.0, 1.0)
            lowest, top = farthest(w, b, -up), farthest(w, a, up)[2]
            nearest = Nearest(wp.vec3(lowest[0], lowest[1], top), up, lowest[2] - top)
        elif w.has_box_pairs and a.kind == BOX and b.kind == BOX:
            nearest, flat = nearest_of_boxes(a, b)
        elif w.has_convex_pairs:
            nearest = nearest_points(w, a, b, reach, scale)
        normals = wp.matrix_from_rows(nearest.normal, nearest.normal, wp.vec3())
        if nearest.distance < reach:
            points = touch_points(w, a, b, nearest, flat, margin, scale, found)
    return points, wp.where(flipped, -normals, normals)
