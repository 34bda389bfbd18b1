"""The articulated-body solve, which stands in for factorising the Hessian of MuJoCo's cost.

A patch against something static adds to its link's inertia, and a row on one DOF to its armature, so neither changes
the sparsity of the tree. With the tree's Hessian `L L^T`, a generalised force `f` is "whitened" to `L^-1 f`.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.kinematics import level_start
from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records import Dof, World, item
from warpenv.physics.stepping.fused.spatial import (
    Articulated,
    Spatial,
    inertia_from,
    inverse_root,
    joined,
    motion_at,
    plus,
    power,
    released,
    scaled,
    symmetric,
    unpack,
    wrench_from,
)


@wp.func(inline=True)
def _slides(w: World, dof: Dof) -> bool:
    return w.has_slides and int(dof.slides) != 0


@wp.func(inline=True)
def _along(w: World, dof: Dof, wrench: Spatial) -> float:
    """The part of a wrench that acts on a DOF."""
    return wp.dot(dof.axis, wp.where(_slides(w, dof), wrench.linear, wrench.angular))


@wp.func(inline=True)
def _eliminate(w: World, i: int) -> None:
    info = w.link_info[i]
    link = w.links[i]
    own = w.inertias[i]
    linear = symmetric(own.mass, own.mass, own.mass, 0.0, 0.0, 0.0)
    inertia, k = Articulated(own.rotational, wp.skew(own.moment), linear, own.bias), int(link.patch)
    while w.pair_count + w.tie_count > 0 and k >= 0:
        patch = item(w.patches, k)
        inertia = joined(inertia, patch.stiffness)
        k = patch.next
    # Most links have one child or none, and get past the loop with a single test.
    if info.children[0] < info.children[1]:
        inertia = joined(inertia, w.handover[info.handover])
        for child in range(info.children[0] + 1, info.children[1]):
            inertia = joined(inertia, w.handover[w.link_info[child].handover])

    for d in range(info.dofs[1] - 1, info.dofs[0] - 1, -1):
        dof = w.dofs[d]
        gain = Spatial(unpack(inertia.angular) * dof.axis, dof.axis * inertia.mixed)
        if _slides(w, dof):
            gain = Spatial(inertia.mixed * dof.axis, unpack(inertia.linear) * dof.axis)
        scale = inverse_root(_along(w, dof, gain) + (dof.armature + dof.rows[0]))
        gain = scaled(gain, scale)
        y = (dof.torque + dof.rows[1] - _along(w, dof, inertia.bias)) * scale
        w.pivots[d].gain = gain
        w.pivots[d].scale = scale
        w.whitened[d] = y
        inertia = released(inertia, gain, y)
    if info.parent >= 0:
        w.handover[info.handover] = inertia_from(inertia, link.offset)


@wp.func(inline=True)
def factorise(w: World, wanted: bool) -> None:
    """From `inertias`, the DOFs and the static patches to `pivots` and the `whitened` forces, from the leaves up."""
    for level in range(w.depth - 1, -1, -1):
        for i in range(level_start(w, level) + w.lane, wp.where(wanted, level_start(w, level + 1), 0), w.lanes):
            _eliminate(w, i)
        barrier()


@wp.func(inline=True)
def accelerate(w: World, wanted: bool) -> None:
    """From the `whitened` forces to the accelerations in `pivots` and `motions`, from the roots down."""
    for level in range(w.depth):
        for i in range(level_start(w, level) + w.lane, wp.where(wanted, level_start(w, level + 1), 0), w.lanes):
            info = w.link_info[i]
            motion = Spatial()
            if info.parent >= 0:
                motion = motion_at(w.motions[info.parent], w.links[i].offset)
            for d in range(info.dofs[0], info.dofs[1]):
                dof = w.dofs[d]
                pivot = w.pivots[d]
                acceleration = (w.whitened[d] - power(pivot.gain, motion)) * pivot.scale
                w.pivots[d].acceleration = acceleration
                if _slides(w, dof):
                    motion.linear = motion.linear + dof.axis * acceleration
                else:
                    motion.angular = motion.angular + dof.axis * acceleration
            w.motions[i] = motion
        barrier()


@wp.func(inline=True)
def climb(w: World, d: int, wrench: Spatial, torque: float) -> tuple[int, Spatial, float]:
    """One step of whitening a wrench and a torque at a DOF. Returns the next DOF, its wrench, and this one's entry."""
    dof = w.dofs[d]
    pivot = w.pivots[d]
    y = (torque + _along(w, dof, wrench)) * pivot.scale
    passed = plus(wrench, scaled(pivot.gain, -y))
    if int(dof.leaves) > 0:
        passed = wrench_from(passed, w.links[int(dof.leaves) - 1].offset)
    return int(dof.parent), passed, y
