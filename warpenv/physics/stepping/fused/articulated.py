"""The articulated-body solve, which stands in for factorising the Hessian of MuJoCo's cost.

A patch against something static adds to its link's inertia, and a row on one DOF to its armature, so neither changes
the sparsity of the tree. With the tree's Hessian `L L^T`, a generalised force `f` is "whitened" to `L^-1 f`.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.kinematics import is_idle, visit_of
from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records.scratch import Dof, Pivot, item
from warpenv.physics.stepping.fused.records.structure import NOBODY, Visit
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import (
    Articulated,
    Spatial,
    inertia_from,
    inverse_root,
    joined,
    magnified,
    motion_at,
    plus,
    power,
    released,
    scaled,
    symmetric,
    unpack,
    vec6,
    wrench_from,
)


@wp.func
def _along(dof: Dof, slides: bool, wrench: Spatial) -> float:
    """The part of a wrench that acts on a DOF."""
    return wp.dot(dof.axis, wp.where(slides, wrench.linear, wrench.angular))


@wp.func(inline=True)
def _gather(w: World, visit: Visit, below: Articulated) -> Articulated:
    """Add a link's inertia, its static patches and what other lanes hand over to what its lane brings from below."""
    own = w.inertias[int(visit.link)]
    linear = symmetric(own.mass, own.mass, own.mass, 0.0, 0.0, 0.0)
    inertia = joined(below, Articulated(own.rotational, wp.skew(own.moment), linear, own.bias))
    k = int(w.links[int(visit.link)].patch)
    for place in range(int(visit.first_gathered), wp.where(w.has_handovers, int(visit.end_gathered), 0)):
        inertia = joined(inertia, w.handover[place])
    while w.pair_count + w.tie_count > 0 and k >= 0:
        patch = item(w.patches, k)
        inertia = joined(inertia, patch.stiffness)
        k = patch.next
    return inertia


@wp.func(inline=True)
def _eliminate(w: World, d: int, dof: Dof, slides: bool, inertia: Articulated) -> Articulated:
    """Write a DOF's pivot and whitened force. Returns the inertia that is felt through it."""
    gain = wp.where(
        slides,
        Spatial(inertia.mixed * dof.axis, unpack(inertia.linear) * dof.axis),
        Spatial(unpack(inertia.angular) * dof.axis, dof.axis * inertia.mixed),
    )
    scale = inverse_root(_along(dof, slides, gain) + (dof.armature + dof.rows[0]))
    gain = scaled(gain, scale)
    y = (dof.torque + dof.rows[1] - _along(dof, slides, inertia.bias)) * scale
    w.pivots[d] = Pivot(gain, scale, 0.0)
    w.whitened[d] = y
    return released(inertia, gain, y)


@wp.func(inline=True)
def _eliminate_link(w: World, visit: Visit, below: Articulated) -> Articulated:
    """Returns what the lane takes along to its next link."""
    d = int(visit.last_dof)
    dof = w.dofs[d]
    offset = w.links[int(visit.link)].offset
    inertia = _gather(w, visit, below)
    while True:
        inertia = _eliminate(w, d, dof, w.has_slides and int(dof.slides) != 0, inertia)
        if not w.has_compound_joints or int(dof.leaves) != 0:
            break
        d -= 1
        dof = w.dofs[d]
    inertia = inertia_from(inertia, offset)
    hands_over = w.has_handovers and int(visit.handover) != NOBODY
    if hands_over:
        w.handover[int(visit.handover)] = inertia
    return magnified(inertia, wp.where(hands_over or int(visit.parent) == NOBODY, 0.0, 1.0))


@wp.func(inline=True)
def _eliminate_free(w: World, visit: Visit) -> None:
    """Nothing turns above the slides of a free joint, so they need only the linear block."""
    last = int(visit.last_dof)
    upcoming = w.dofs[last]
    inertia = _gather(w, visit, Articulated())
    for k in range(6):
        dof = upcoming
        upcoming = w.dofs[last - wp.min(k + 1, 5)]  # Read before the next write, which it would have to wait for.
        if k >= 3:
            inertia.mixed = wp.mat33()
        inertia = _eliminate(w, last - k, dof, k >= 3, inertia)


@wp.func(inline=True)
def factorise(w: World, wanted: bool) -> None:
    """From `inertias`, the DOFs and the static patches to `pivots` and the `whitened` forces, from the leaves up."""
    carried = Articulated()
    for step in range(w.sweep_steps - 1, w.free_steps - 1, -1):
        visit = visit_of(w, step)
        barrier()
        if not wanted or is_idle(w, visit):
            continue
        carried = _eliminate_link(w, visit, carried)
    barrier()
    for step in range(w.free_steps):
        visit = visit_of(w, step)
        if wanted and not is_idle(w, visit):
            _eliminate_free(w, visit)
    barrier()


@wp.func(inline=True)
def _substitute(w: World, d: int, slides: bool, above: Spatial) -> tuple[float, Spatial]:
    """From the motion above a DOF to its acceleration, and the motion below it."""
    pivot = w.pivots[d]
    acceleration = (w.whitened[d] - power(pivot.gain, above)) * pivot.scale
    change = w.dofs[d].axis * acceleration
    return acceleration, wp.where(
        slides, Spatial(above.angular, above.linear + change), Spatial(above.angular + change, above.linear)
    )


@wp.func(inline=True)
def _accelerate_free(w: World, visit: Visit) -> None:
    first, motion, accelerations = int(visit.last_dof) - 5, Spatial(), vec6()
    for k in range(6):
        acceleration, motion = _substitute(w, first + k, k < 3, motion)
        accelerations[k] = acceleration
    for k in range(6):
        w.pivots[first + k].acceleration = accelerations[k]
    w.motions[int(visit.link)] = motion


@wp.func(inline=True)
def _accelerate_link(w: World, visit: Visit) -> None:
    motion, d = Spatial(), int(visit.last_dof)
    if w.has_compound_joints:
        d -= int(visit.dof_count) - 1
    if not w.has_fixed_roots or int(visit.parent) != NOBODY:
        motion = w.motions[int(visit.parent)]
    motion = motion_at(motion, w.links[int(visit.link)].offset)
    while True:
        acceleration, below = _substitute(w, d, w.has_slides and int(w.dofs[d].slides) != 0, motion)
        w.pivots[d].acceleration = acceleration
        motion = below
        d += 1
        if not w.has_compound_joints or d > int(visit.last_dof):
            break
    w.motions[int(visit.link)] = motion


@wp.func(inline=True)
def accelerate(w: World, wanted: bool) -> None:
    """From the `whitened` forces to the accelerations in `pivots` and `motions`, from the roots down."""
    for step in range(w.free_steps):
        visit = visit_of(w, step)
        if wanted and not is_idle(w, visit):
            _accelerate_free(w, visit)
    for step in range(w.free_steps, w.sweep_steps):
        visit = visit_of(w, step)
        barrier()
        if wanted and not is_idle(w, visit):
            _accelerate_link(w, visit)
    barrier()


@wp.func(inline=True)
def climb(w: World, d: int, wrench: Spatial, torque: float) -> tuple[int, Spatial, float]:
    """One step of whitening a wrench and a torque at a DOF. Returns the next DOF, its wrench, and this one's entry."""
    dof = w.dofs[d]
    pivot = w.pivots[d]
    y = (torque + _along(dof, (w.has_slides or w.free_count > 0) and int(dof.slides) != 0, wrench)) * pivot.scale
    offset = w.links[wp.max(int(dof.leaves) - 1, 0)].offset * float(int(dof.leaves) > 0)
    return int(dof.parent), wrench_from(plus(wrench, scaled(pivot.gain, -y)), offset), y
