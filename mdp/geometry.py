"""Small formulas that several terms share."""

import warp as wp


@wp.func
def square(x: float) -> float:
    return x * x


@wp.func
def planar(v: wp.vec3) -> wp.vec2:
    return wp.vec2(v[0], v[1])


@wp.func
def wrap_to_pi(angle: float) -> float:
    return angle - wp.tau * wp.round(angle / wp.tau)


@wp.func
def excess(x: float, bounds: wp.vec2) -> float:
    """How far `x` lies outside `bounds`."""
    return wp.max(bounds[0] - x, 0.0) + wp.max(x - bounds[1], 0.0)


@wp.func
def rotation_angle(a: wp.quat, b: wp.quat) -> float:
    """The angle of the shortest turn from one orientation to the other [rad]."""
    turn = a * wp.quat_inverse(b)
    return 2.0 * wp.atan2(wp.length(wp.vec3(turn[0], turn[1], turn[2])), wp.abs(turn[3]))


@wp.func
def rotation_vector(goal: wp.quat, now: wp.quat) -> wp.vec3:
    """The axis of the shortest turn from `now` to `goal`, times its angle [rad]."""
    turn = goal * wp.quat_inverse(now)
    return wp.sign(turn[3]) * rotation_angle(goal, now) * wp.normalize(wp.vec3(turn[0], turn[1], turn[2]))


@wp.func
def turn_by(vector: wp.vec3) -> wp.quat:
    """About a rotation vector."""
    return wp.quat_from_axis_angle(wp.normalize(vector), wp.length(vector))


@wp.func
def random_turn(rng: wp.ref[wp.uint32]) -> wp.quat:
    """Every orientation is equally likely. It advances `rng`."""
    state = rng
    turn = wp.quat(wp.randn(state), wp.randn(state), wp.randn(state), wp.randn(state))
    rng = state
    return wp.normalize(turn)
