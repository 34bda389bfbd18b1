"""Event terms that draw physical parameters. They always start from the nominal value, so they never accumulate.

`operation` is "scale", "add" or "abs" (replace), and `distribution` is "uniform", "log_uniform" or "gaussian". A range
is (low, high), or (mean, standard deviation) for a Gaussian. A parameter whose range is not given stays as it is.
"""

import enum
import math

import warp as wp

from warpenv.assets import Asset, nominal, reads, writes
from warpenv.core.random import ZERO, Distribution, sample, uniform, uniform3
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import (
    NOT_NEGATIVE,
    POSITIVE,
    Check,
    given_ranges,
    needs,
    number,
    parameter,
    primitives,
    ranges,
    require_that,
)

KEEP = wp.vec2(math.inf, math.inf)
UNIFORM = Distribution.UNIFORM


class Operation(enum.IntEnum):
    SCALE = 0
    ADD = 1
    ABS = 2


def _draws(**arrays: str) -> Check:
    """The check of a term with an `operation`. `arrays` names, by range, the parameters that cannot be negative."""

    def check(term: WarpTerm) -> None:
        if not (given := given_ranges(term)):
            raise ValueError("No range is given, so nothing would change.")
        operation = number(term, "operation")[:, 0]
        for name in sorted(arrays.keys() & given):
            holds = (operation == Operation.ADD) | (number(term, name)[:, 0] >= 0)
            require_that(term, name, holds, 'zero or more, unless operation="add"')
            if (operation == Operation.SCALE).all() and not parameter(term, arrays[name]).any():
                raise ValueError(f'{name} would scale a value of 0. Use operation="abs" or "add".')

    return needs(ranges, check)


def _positive_factor(term: WarpTerm) -> None:
    require_that(term, "scale_range", number(term, "scale_range")[:, 0] > 0, "positive")


@wp.func
def _draw(rng: wp.ref[wp.uint32], base: float, bounds: wp.vec2, operation: int, distribution: int) -> float:
    value = sample(rng, distribution, bounds)
    if operation == Operation.ABS:
        return value
    return wp.where(operation == Operation.ADD, base + value, base * value)


@wp.func
def _draw_positive(rng: wp.ref[wp.uint32], base: float, bounds: wp.vec2, operation: int, distribution: int) -> float:
    return wp.max(_draw(rng, base, bounds, operation, distribution), 0.0)


@wp.func
def _given(bounds: wp.vec2) -> bool:
    return wp.isfinite(bounds[0])


@hooks(check=_draws(mass_range="body_mass"))
@wp.func
def randomize_rigid_body_mass(
    w: int,
    asset: Asset,
    body: int,
    rng: wp.uint32,
    mass_range: wp.vec2,
    operation: int = Operation.SCALE,
    distribution: int = UNIFORM,
) -> None:
    """The inertia scales with the mass, which never falls below a thousandth of the nominal one."""
    base = reads.body_mass(nominal(asset), 0, body)
    writes.set_mass(asset, w, body, wp.max(_draw(rng, base, mass_range, operation, distribution), 1e-3 * base))


@hooks(check=ranges)
@wp.func
def randomize_rigid_body_com(
    w: int, asset: Asset, body: int, common_rng: wp.uint32, x: wp.vec2 = ZERO, y: wp.vec2 = ZERO, z: wp.vec2 = ZERO
) -> None:
    """Shifts the centre of mass in the link frame [m]. Each world makes one draw, for all of the bodies."""
    writes.set_com(asset, w, body, reads.body_com_pos_b(nominal(asset), 0, body) + uniform3(common_rng, x, y, z))


@hooks(check=needs(ranges, _positive_factor))
@wp.func
def randomize_rigid_body_inertia(
    w: int, asset: Asset, body: int, rng: wp.uint32, scale_range: wp.vec2, distribution: int = UNIFORM
) -> None:
    """Scales the inertia that goes with the body's current mass."""
    factor = wp.max(sample(rng, distribution, scale_range), 1e-3)
    writes.set_inertia_per_kg(asset, w, body, reads.body_inertia_per_kg(nominal(asset), 0, body) * factor)


@hooks(check=needs(ranges, friction_range=NOT_NEGATIVE))
@wp.func
def randomize_rigid_body_material(w: int, asset: Asset, body: int, rng: wp.uint32, friction_range: wp.vec2) -> None:
    """Replaces the friction coefficient of each body's shapes."""
    writes.set_friction(asset, w, body, uniform(rng, friction_range))


@hooks(check=needs(ranges, friction_range=NOT_NEGATIVE))
@wp.func
def randomize_common_friction(w: int, asset: Asset, body: int, common_rng: wp.uint32, friction_range: wp.vec2) -> None:
    """The same with one draw for all of the bodies, as if the ground had changed."""
    randomize_rigid_body_material(w, asset, body, common_rng, friction_range)


@hooks(check=needs(ranges, primitives, scale_range=POSITIVE))
@wp.func
def randomize_rigid_body_scale(w: int, asset: Asset, body: int, rng: wp.uint32, scale_range: wp.vec2) -> None:
    """Resizes each body's primitive shapes about its origin. Mass and joints stay as they are."""
    writes.set_shape_scale(asset, w, body, uniform(rng, scale_range))


@hooks(check=needs(ranges, rest_offset_range=NOT_NEGATIVE))
@wp.func
def randomize_rigid_body_collider_offsets(
    w: int, asset: Asset, body: int, rng: wp.uint32, rest_offset_range: wp.vec2
) -> None:
    """Replaces the margin of each body's shapes [m]: the distance at which they come to rest."""
    writes.set_margin(asset, w, body, uniform(rng, rest_offset_range))


@hooks(check=_draws(stiffness_range="stiffness", damping_range="damping"))
@wp.func
def randomize_actuator_gains(
    w: int,
    asset: Asset,
    joint: int,
    rng: wp.uint32,
    stiffness_range: wp.vec2 = KEEP,
    damping_range: wp.vec2 = KEEP,
    operation: int = Operation.SCALE,
    distribution: int = UNIFORM,
) -> None:
    if _given(stiffness_range):
        base = reads.joint_stiffness(nominal(asset), 0, joint)
        writes.set_joint_stiffness(asset, w, joint, _draw_positive(rng, base, stiffness_range, operation, distribution))
    if _given(damping_range):
        base = reads.joint_damping(nominal(asset), 0, joint)
        writes.set_joint_damping(asset, w, joint, _draw_positive(rng, base, damping_range, operation, distribution))


@wp.func
def _draw_limits(
    rng: wp.ref[wp.uint32],
    now: wp.vec2,
    base: wp.vec2,
    lower: wp.vec2,
    upper: wp.vec2,
    operation: int,
    distribution: int,
) -> wp.vec2:
    low = wp.where(_given(lower), _draw(rng, base[0], lower, operation, distribution), now[0])
    high = wp.where(_given(upper), _draw(rng, base[1], upper, operation, distribution), now[1])
    return wp.vec2(wp.min(low, high), wp.max(low, high))


@hooks(check=_draws(friction_range="joint_friction", armature_range="joint_armature"))
@wp.func
def randomize_joint_parameters(
    w: int,
    asset: Asset,
    joint: int,
    rng: wp.uint32,
    friction_range: wp.vec2 = KEEP,
    armature_range: wp.vec2 = KEEP,
    lower_limit_range: wp.vec2 = KEEP,
    upper_limit_range: wp.vec2 = KEEP,
    operation: int = Operation.SCALE,
    distribution: int = UNIFORM,
) -> None:
    if _given(friction_range):
        base = reads.joint_friction_coeff(nominal(asset), 0, joint)
        writes.set_joint_friction(asset, w, joint, _draw_positive(rng, base, friction_range, operation, distribution))
    if _given(armature_range):
        base = reads.joint_armature(nominal(asset), 0, joint)
        writes.set_joint_armature(asset, w, joint, _draw_positive(rng, base, armature_range, operation, distribution))
    if _given(lower_limit_range) or _given(upper_limit_range):
        now = reads.joint_pos_limits(asset, w, joint)
        built = reads.joint_pos_limits(nominal(asset), 0, joint)
        limits = _draw_limits(rng, now, built, lower_limit_range, upper_limit_range, operation, distribution)
        writes.set_joint_position_limit(asset, w, joint, limits)


@hooks(check=_draws(stiffness_range="tendon_stiffness", damping_range="tendon_damping"))
@wp.func
def randomize_fixed_tendon_parameters(
    w: int,
    asset: Asset,
    tendon: int,
    rng: wp.uint32,
    stiffness_range: wp.vec2 = KEEP,
    damping_range: wp.vec2 = KEEP,
    rest_length_range: wp.vec2 = KEEP,
    lower_limit_range: wp.vec2 = KEEP,
    upper_limit_range: wp.vec2 = KEEP,
    operation: int = Operation.SCALE,
    distribution: int = UNIFORM,
) -> None:
    if _given(stiffness_range):
        base = reads.fixed_tendon_stiffness(nominal(asset), 0, tendon)
        value = _draw_positive(rng, base, stiffness_range, operation, distribution)
        writes.set_fixed_tendon_stiffness(asset, w, tendon, value)
    if _given(damping_range):
        base = reads.fixed_tendon_damping(nominal(asset), 0, tendon)
        value = _draw_positive(rng, base, damping_range, operation, distribution)
        writes.set_fixed_tendon_damping(asset, w, tendon, value)
    if _given(rest_length_range):
        base = reads.fixed_tendon_rest_length(nominal(asset), 0, tendon)
        value = _draw(rng, base, rest_length_range, operation, distribution)
        writes.set_fixed_tendon_rest_length(asset, w, tendon, value)
    if _given(lower_limit_range) or _given(upper_limit_range):
        now = reads.fixed_tendon_pos_limits(asset, w, tendon)
        built = reads.fixed_tendon_pos_limits(nominal(asset), 0, tendon)
        limits = _draw_limits(rng, now, built, lower_limit_range, upper_limit_range, operation, distribution)
        writes.set_fixed_tendon_position_limit(asset, w, tendon, limits)


@hooks(check=ranges)
@wp.func
def randomize_physics_scene_gravity(
    w: int, asset: Asset, rng: wp.uint32, x: wp.vec2 = ZERO, y: wp.vec2 = ZERO, z: wp.vec2 = ZERO
) -> None:
    """Adds to each world's gravity [m/s^2]."""
    writes.set_gravity(asset, w, reads.gravity(nominal(asset), 0) + uniform3(rng, x, y, z))
