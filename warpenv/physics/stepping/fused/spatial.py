"""Spatial algebra in world axes, with symmetric 3 x 3 blocks stored as (xx, yy, zz, xy, xz, yz)."""

# mypy: disable-error-code="call-arg"
from typing import Any

import warp as wp

symmetric: Any = wp.types.vector(6, float)
vec6: Any = wp.types.vector(6, float)


@wp.struct
class Spatial:
    """A motion or a wrench about some point."""

    angular: wp.vec3
    linear: wp.vec3


@wp.struct
class Articulated:
    """The wrench that it takes to accelerate a point of a subtree: `[[angular, mixed], [mixed^T, linear]] a + bias`."""

    angular: symmetric
    mixed: wp.mat33
    linear: symmetric
    bias: Spatial


@wp.func_native("#ifdef __CUDA_ARCH__\nreturn rsqrtf(x);\n#else\nreturn 1.0f / wp::sqrt(x);\n#endif\n")
def inverse_root(x: float) -> float: ...  # type: ignore[empty-body]


@wp.func
def pack(m: wp.mat33) -> symmetric:
    return symmetric(m[0, 0], m[1, 1], m[2, 2], m[0, 1], m[0, 2], m[1, 2])


@wp.func
def unpack(s: symmetric) -> wp.mat33:
    return wp.mat33(s[0], s[3], s[4], s[3], s[1], s[5], s[4], s[5], s[2])


@wp.func
def z_axis(q: wp.quat) -> wp.vec3:
    """Where a rotation takes the z axis."""
    return 2.0 * wp.vec3(q[0] * q[2] + q[1] * q[3], q[1] * q[2] - q[0] * q[3], 0.5 - q[0] * q[0] - q[1] * q[1])


@wp.func
def rotate(q: wp.quat, v: wp.vec3) -> wp.vec3:
    """This and the next two take a third fewer instructions than Warp's own, or better."""
    twice = 2.0 * wp.cross(wp.vec3(q[0], q[1], q[2]), v)
    return add_cross(v + q[3] * twice, wp.vec3(q[0], q[1], q[2]), twice)


@wp.func
def compose(position: wp.vec3, rotation: wp.quat, local: wp.transform) -> wp.transform:
    return wp.transform(position + rotate(rotation, local.p), rotation * local.q)


@wp.func
def rotation_vector(q: wp.quat) -> wp.vec3:
    """The axis times the angle, the short way round."""
    sine = wp.vec3(q[0], q[1], q[2]) * wp.sign(q[3])
    return wp.normalize(sine) * (2.0 * wp.atan2(wp.length(sine), wp.abs(q[3])))


@wp.func
def rotation_matrix(q: wp.quat) -> wp.mat33:
    x = q[0]
    y = q[1]
    z = q[2]
    s = q[3]
    return wp.matrix_from_cols(
        2.0 * wp.vec3(0.5 - y * y - z * z, x * y + z * s, x * z - y * s),
        2.0 * wp.vec3(x * y - z * s, 0.5 - x * x - z * z, y * z + x * s),
        z_axis(q),
    )


@wp.func
def add_cross(start: wp.vec3, a: wp.vec3, b: wp.vec3) -> wp.vec3:
    """`start + a x b`, in an order that becomes six fused multiply-adds."""
    return wp.vec3(
        start[0] + a[1] * b[2] - a[2] * b[1],
        start[1] + a[2] * b[0] - a[0] * b[2],
        start[2] + a[0] * b[1] - a[1] * b[0],
    )


@wp.func
def across(normal: wp.vec3) -> wp.vec3:
    """The unit vector that MuJoCo takes as the first tangent of a contact."""
    tangent = wp.where(wp.abs(normal[1]) < 0.5, wp.vec3(0.0, 1.0, 0.0), wp.vec3(0.0, 0.0, 1.0))
    return wp.normalize(tangent - normal * wp.dot(normal, tangent))


@wp.func
def plus(a: Spatial, b: Spatial) -> Spatial:
    return Spatial(a.angular + b.angular, a.linear + b.linear)


@wp.func
def minus(a: Spatial, b: Spatial) -> Spatial:
    return Spatial(a.angular - b.angular, a.linear - b.linear)


@wp.func
def scaled(a: Spatial, factor: float) -> Spatial:
    return Spatial(a.angular * factor, a.linear * factor)


@wp.func
def power(a: Spatial, b: Spatial) -> float:
    return wp.dot(a.angular, b.angular) + wp.dot(a.linear, b.linear)


@wp.func
def motion_at(motion: Spatial, arm: wp.vec3) -> Spatial:
    """The same rigid motion, about the point at `arm`."""
    return Spatial(motion.angular, add_cross(motion.linear, motion.angular, arm))


@wp.func
def wrench_from(wrench: Spatial, arm: wp.vec3) -> Spatial:
    """A wrench about the point at `arm`, taken about the origin."""
    return Spatial(add_cross(wrench.angular, arm, wrench.linear), wrench.linear)


@wp.func
def force_at(force: wp.vec3, arm: wp.vec3) -> Spatial:
    return Spatial(wp.cross(arm, force), force)


@wp.func
def _add_cross_rows(start: wp.mat33, arm: wp.vec3, m: wp.mat33) -> wp.mat33:
    return wp.matrix_from_rows(
        add_cross(start[0], arm, m[0]), add_cross(start[1], arm, m[1]), add_cross(start[2], arm, m[2])
    )


@wp.func
def inertia_from(a: Articulated, arm: wp.vec3) -> Articulated:
    """An inertia about the point at `arm`, taken about the origin."""
    mixed = wp.transpose(_add_cross_rows(wp.transpose(a.mixed), arm, unpack(a.linear)))
    angular = _add_cross_rows(wp.transpose(_add_cross_rows(unpack(a.angular), arm, a.mixed)), arm, mixed)
    return Articulated(pack(angular), mixed, a.linear, wrench_from(a.bias, arm))


@wp.func
def point_inertia(mass: symmetric, bias: wp.vec3, arm: wp.vec3) -> Articulated:
    """A point at `arm` whose mass depends on the direction."""
    mixed = wp.transpose(_add_cross_rows(wp.mat33(), arm, unpack(mass)))
    return Articulated(pack(_add_cross_rows(wp.mat33(), arm, mixed)), mixed, mass, force_at(bias, arm))


@wp.func
def joined(a: Articulated, b: Articulated) -> Articulated:
    return Articulated(a.angular + b.angular, a.mixed + b.mixed, a.linear + b.linear, plus(a.bias, b.bias))


@wp.func
def magnified(a: Articulated, factor: float) -> Articulated:
    return Articulated(a.angular * factor, a.mixed * factor, a.linear * factor, scaled(a.bias, factor))


@wp.func
def momentum(a: Articulated, motion: Spatial) -> Spatial:
    """The inertia times a motion, without the bias."""
    return Spatial(
        unpack(a.angular) * motion.angular + a.mixed * motion.linear,
        motion.angular * a.mixed + unpack(a.linear) * motion.linear,
    )


@wp.func
def released(a: Articulated, gain: Spatial, force: float) -> Articulated:
    """One step of a Cholesky factorisation: take out the column `gain`, and push with `force` along it."""
    return Articulated(
        a.angular - pack(wp.outer(gain.angular, gain.angular)),
        a.mixed - wp.outer(gain.angular, gain.linear),
        a.linear - pack(wp.outer(gain.linear, gain.linear)),
        plus(a.bias, scaled(gain, force)),
    )
