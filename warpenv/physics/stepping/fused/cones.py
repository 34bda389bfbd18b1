"""A contact's force and stiffness, for both of MuJoCo's friction cones.

A vector has the normal, then two tangential, one torsional and two rolling parts, each scaled by its friction
coefficient. Both costs grow with the square of the residual `x`, so the force is `-K(x) x`, where `K` is the Hessian.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.records.scratch import Contact, Problem, Spin, item, memory_of
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import (
    Articulated,
    Spatial,
    inertia_from,
    pack,
    point_inertia,
    symmetric,
    vec6,
)


@wp.struct
class Cone:
    """A `Contact` together with its `Spin`, which is 0 in scenes that have none."""

    contact: Contact
    spin: Spin


@wp.struct
class Hessian:
    """`diag(diagonal) + e cross^T + cross e^T + outer cross cross^T`, where e is the normal and `cross[0]` is 0."""

    diagonal: vec6
    cross: vec6
    outer: float


@wp.func
def both(linear: wp.vec3, angular: wp.vec3) -> vec6:
    return vec6(linear[0], linear[1], linear[2], angular[0], angular[1], angular[2])


@wp.func
def linear_part(x: vec6) -> wp.vec3:
    return wp.vec3(x[0], x[1], x[2])


@wp.func
def angular_part(x: vec6) -> wp.vec3:
    return wp.vec3(x[3], x[4], x[5])


@wp.func(inline=True)
def contact_count(w: World, problem: Problem) -> int:
    """This tells the compiler of scenes that can have none."""
    return wp.where(w.pair_count > 0, problem.contacts, 0)


@wp.func(inline=True)
def cone_at(w: World, k: int) -> Cone:
    cone = Cone(item(w.contacts, k), Spin())
    if w.dimensions > 3:
        cone.spin = item(w.spins, k)
    return cone


@wp.func
def residual_of(cone: Cone) -> vec6:
    return both(cone.contact.residual, cone.spin.residual)


@wp.func
def trial_of(cone: Cone) -> vec6:
    return both(cone.contact.trial, cone.spin.trial)


@wp.func
def force_of(cone: Cone) -> vec6:
    return both(cone.contact.force, cone.spin.force)


@wp.func(inline=True)
def set_trial(w: World, k: int, trial: vec6) -> None:
    contacts, spins = memory_of(w.contacts, k), memory_of(w.spins, k)
    contacts[k].trial = linear_part(trial)
    if w.dimensions > 3:
        spins[k].trial = angular_part(trial)


@wp.func(inline=True)
def set_iterate(w: World, k: int, residual: vec6, force: vec6) -> None:
    contacts, spins = memory_of(w.contacts, k), memory_of(w.spins, k)
    contacts[k].residual = linear_part(residual)
    contacts[k].force = linear_part(force)
    if w.dimensions > 3:
        spins[k].residual = angular_part(residual)
        spins[k].force = angular_part(force)


@wp.func(inline=True)
def inner(w: World, a: vec6, b: vec6) -> float:
    """The dot product, over the dimensions that the scene has."""
    product = a[0] * b[0]
    for i in range(1, 6):
        if i < w.dimensions:
            product += a[i] * b[i]
    return product


@wp.func(inline=True)
def _pyramid(w: World, contact: Contact, x: vec6) -> Hessian:
    """Each edge `x[0] +- x[i]` pushes while it is negative. Without friction, two edges coincide."""
    diagonal, cross = vec6(), vec6()
    for i in range(1, 6):
        if i < w.dimensions:
            stiffness = wp.where(i == 1 or i < int(contact.condim), contact.stiffness, 0.0)
            ahead, behind = wp.where(x[0] + x[i] < 0.0, stiffness, 0.0), wp.where(x[0] - x[i] < 0.0, stiffness, 0.0)
            diagonal[0] += ahead + behind
            diagonal[i] = ahead + behind
            cross[i] = ahead - behind
    return Hessian(diagonal, cross, 0.0)


@wp.func(inline=True)
def _ellipse(w: World, contact: Contact, x: vec6) -> Hessian:
    """The contact is open, sticks, or slides. Sliding, its cost grows with the square of `x[0] - |x[1:]|`."""
    tangential = vec6(0.0, x[1], x[2], x[3], x[4], x[5])
    slip = wp.sqrt(inner(w, tangential, tangential))
    give = wp.max(wp.length_sq(contact.directions[1]) / w.environment[0].impratio, 1.0e-12)
    normal, across, hessian = 0.0, 0.0, Hessian()
    if x[0] < slip:
        normal = contact.stiffness
        across = contact.stiffness / give
        if slip + give * x[0] > 0.0:
            normal = contact.stiffness / (1.0 + give)
            across = normal * (1.0 - x[0] / slip)
            hessian.cross = tangential * (-normal / slip)
            hessian.outer = x[0] / (slip * normal)
    hessian.diagonal = vec6(normal, across, across, across, across, across)
    return hessian


@wp.func(inline=True)
def hessian_at(w: World, contact: Contact, x: vec6) -> Hessian:
    if w.elliptic:
        return _ellipse(w, contact, x)
    return _pyramid(w, contact, x)


@wp.func(inline=True)
def times(w: World, hessian: Hessian, x: vec6) -> vec6:
    along, product = inner(w, hessian.cross, x), vec6()
    share = wp.where(w.elliptic, x[0] + hessian.outer * along, x[0])
    product[0] = hessian.diagonal[0] * x[0] + along
    for i in range(1, 6):
        if i < w.dimensions:
            product[i] = hessian.diagonal[i] * x[i] + hessian.cross[i] * share
    return product


@wp.func
def _spread(directions: wp.mat33, weights: wp.vec3) -> symmetric:
    return pack(wp.transpose(directions) * (wp.diag(weights) * directions))


@wp.func(inline=True)
def stiffness_block(w: World, cone: Cone) -> Articulated:
    """The contact's share of its patch's stiffness, at its residual."""
    contact = cone.contact
    spin = cone.spin
    hessian = hessian_at(w, contact, residual_of(cone))
    pull = -times(w, hessian, both(contact.target, spin.target))
    slide = contact.directions[1] * hessian.cross[1] + contact.directions[2] * hessian.cross[2]
    lever = wp.where(w.elliptic, contact.directions[0] + hessian.outer * slide, contact.directions[0])
    linear = pack(wp.outer(lever, slide) + wp.outer(slide, contact.directions[0]))
    linear += _spread(contact.directions, linear_part(hessian.diagonal))
    force = linear_part(pull) * contact.directions
    if w.dimensions == 3:
        return point_inertia(linear, force, contact.arm)
    roll = angular_part(hessian.cross) * spin.directions
    angular = _spread(spin.directions, angular_part(hessian.diagonal)) + pack(wp.outer(roll, hessian.outer * roll))
    bias = Spatial(angular_part(pull) * spin.directions, force)
    return inertia_from(Articulated(angular, wp.outer(roll, lever), linear, bias), contact.arm)
