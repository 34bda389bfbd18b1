"""Spatial algebra in world axes, with symmetric 3 x 3 blocks stored as (xx, yy, zz, xy, xz, yz)."""

# mypy: disable-error-code="call-arg"
from typing import Any

import warp as wp

symmetric: Any = wp.types.vector(6, float)
vec6: Any = wp.types.vector(6, float)
triangle: Any = wp.types.vector(21, float)
"""A 6 x 6 Cholesky factor by rows, with reciprocals on its diagonal."""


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
def rotation_matrix(q: wp.quat) -> wp.mat33:
    x, y, z, s = q[0], q[1], q[2], q[3]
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
def plus(a: Spatial, b: Spatial) -> Spatial:
    return Spatial(a.angular + b.angular, a.linear + b.linear)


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
def momentum(a: Articulated, motion: Spatial) -> Spatial:
    """The inertia times a motion, without the bias."""
    return Spatial(
        unpack(a.angular) * motion.angular + a.mixed * motion.linear,
        motion.angular * a.mixed + unpack(a.linear) * motion.linear,
    )


@wp.func
def _at(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@wp.func
def cholesky(a: Articulated) -> triangle:
    m = wp.spatial_matrix()
    for row in range(3):
        for column in range(3):
            m[row, column] = unpack(a.angular)[row, column]
            m[row + 3, column] = a.mixed[column, row]
            m[row + 3, column + 3] = unpack(a.linear)[row, column]
    factor = triangle()
    for row in range(6):
        for column in range(wp.static(row + 1)):
            rest = m[row, column]
            for k in range(wp.static(column)):
                rest -= factor[_at(row, k)] * factor[_at(column, k)]
            if wp.static(row == column):
                factor[_at(row, row)] = inverse_root(rest)
            else:
                factor[_at(row, column)] = rest * factor[_at(column, column)]
    return factor


@wp.func
def solve_lower(factor: triangle, wrench: Spatial) -> vec6:
    x = vec6(wp.spatial_vector(wrench.angular, wrench.linear))
    for row in range(6):
        for k in range(wp.static(row)):
            x[row] -= factor[_at(row, k)] * x[k]
        x[row] *= factor[_at(row, row)]
    return x


@wp.func
def solve_upper(factor: triangle, y: vec6) -> Spatial:
    x = vec6(y)
    for row in range(5, -1, -1):
        x[row] *= factor[_at(row, row)]
        for k in range(wp.static(row)):
            x[k] -= factor[_at(row, k)] * x[row]
    return Spatial(wp.vec3(x[0], x[1], x[2]), wp.vec3(x[3], x[4], x[5]))
