"""The forces that sensors read: each body's net contact force, and the wrench from its parent."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.forces import external_wrench, inertial_wrench, moved
from warpenv.physics.stepping.fused.kinematics import frame_of
from warpenv.physics.stepping.fused.lanes import barrier, fence
from warpenv.physics.stepping.fused.optimise import relative_motion
from warpenv.physics.stepping.fused.records.scratch import Load, item, memory_of
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import Spatial, minus, momentum, plus, wrench_from


@wp.func(inline=True)
def _write_contact_forces(w: World, patches: int) -> None:
    for body in range(w.lane, w.body_count, w.lanes):
        force = wp.vec3()
        for k in range(w.tie_count, patches):
            patch = item(w.patches, k)
            sign = float(int(patch.bodies[0]) == body) - float(int(patch.bodies[1]) == body)
            force += sign * patch.stiffness.bias.linear
        w.contact_f[body] = force


@wp.func(inline=True)
def _load(w: World, body: int, patches: int) -> Load:
    link = w.body_info[body].link
    frame = frame_of(w, link)
    if link >= 0:
        frame.drift = plus(frame.drift, w.motions[link])
    mass = moved(w.body_masses[body], frame.rotation)
    wrench = minus(inertial_wrench(mass, frame, w.environment[0].gravity), external_wrench(w, link, body))
    for k in range(patches):
        patch = item(w.patches, k)
        if int(patch.bodies[0]) == body:
            wrench = minus(wrench, wrench_from(patch.stiffness.bias, patch.first_arm - mass.com))
        if int(patch.bodies[1]) == body:
            wrench = plus(wrench, wrench_from(patch.stiffness.bias, patch.second_arm - mass.com))
    return Load(wrench, frame.position + mass.com)


@wp.func(inline=True)
def _write_joint_wrenches(w: World, patches: int) -> None:
    """A joint carries the loads of all the bodies below it."""
    fence()
    for k in range(w.lane, w.body_count, w.lanes):
        w.loads[k] = _load(w, w.body_order[k], patches)
    barrier()
    for body in range(w.lane, w.body_count, w.lanes):
        subtree = w.body_info[body].subtree
        wrench = Spatial()
        centre = w.loads[subtree[0]].position
        for k in range(subtree[0], subtree[1]):
            wrench = plus(wrench, wrench_from(w.loads[k].wrench, w.loads[k].position - centre))
        w.parent_f[body] = wp.spatial_vector(wrench.linear, wrench.angular)
    fence()


@wp.func(inline=True)
def write_reactions(w: World, patches: int, last: bool) -> None:
    """From `motions` to `contact_f` and, in the `last` step, `parent_f`.

    Each patch's bias becomes the wrench on its first body.
    """
    joint_wrenches = w.joint_wrenches and w.wants_wrenches and last
    if not (joint_wrenches or w.contact_forces):
        return
    for k in range(w.lane, patches, w.lanes):
        memory = memory_of(w.patches, k)
        patch = memory[k]
        memory[k].stiffness.bias = plus(momentum(patch.stiffness, relative_motion(w, patch)), patch.stiffness.bias)
    barrier()
    if w.contact_forces:
        _write_contact_forces(w, patches)
    if joint_wrenches:
        _write_joint_wrenches(w, patches)
