"""MuJoCo's soft constraints: from `solref` and `solimp` to a stiffness and a reference acceleration."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.records.numbers import Softness

_MIN_COMPLIANCE = 4.0e-4
"""The least compliance of a row, relative to its `invweight`. MuJoCo's pyramid turns rigid as the friction goes to 0,
and below this bound float32 loses more than the bound does."""


@wp.struct
class Response:
    """A row's reference acceleration is `-damping * velocity - spring * violation`."""

    mass: float  # Its stiffness is this over its `invweight`.
    damping: float
    spring: float


@wp.func
def _clamp_impedance(softness: Softness) -> wp.vec2:
    return wp.min(wp.max(softness.impedance, wp.vec2(1.0e-4)), wp.vec2(0.9999))


@wp.func
def _impedance(softness: Softness, violation: float) -> float:
    width = softness.curve[0]
    middle = wp.clamp(softness.curve[1], 1.0e-4, 0.9999)
    exponent = softness.curve[2]
    x = wp.min(wp.abs(violation) / width, 1.0)
    span = wp.where(x <= middle, middle, 1.0 - middle)
    y = wp.where(x <= middle, x, 1.0 - x) / span
    if exponent == 2.0:
        y *= y
    elif exponent > 1.0:
        y = wp.pow(y, exponent)
    y = wp.where(x <= middle, span * y, 1.0 - span * y)
    ends = _clamp_impedance(softness)
    return wp.lerp(ends[0], ends[1], wp.where(width > 1.0e-15, y, 0.5))


@wp.func
def damping_of(softness: Softness, dt: float) -> float:
    most = _clamp_impedance(softness)[1]
    solref = softness.solref
    return wp.where(solref[1] > 0.0, 2.0 / (most * wp.max(solref[0], 2.0 * dt)), -solref[1] / most)


@wp.func
def respond(softness: Softness, violation: float, scale: float, dt: float) -> Response:
    """`scale` multiplies the row's compliance."""
    impedance = _impedance(softness, violation)
    most = _clamp_impedance(softness)[1]
    solref = softness.solref
    rate = 1.0 / (most * wp.max(solref[0], 2.0 * dt))
    spring = wp.where(solref[0] > 0.0, rate * rate / (solref[1] * solref[1]), -solref[0] / (most * most))
    compliance = wp.max(scale * (1.0 - impedance) / impedance, _MIN_COMPLIANCE)
    return Response(1.0 / compliance, damping_of(softness, dt), spring * impedance)


@wp.func
def stiffness_of(response: Response, invweight: float) -> float:
    return response.mass / wp.max(invweight, 1.0e-12)
