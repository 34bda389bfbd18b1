"""The forces that sensors read: each body's net contact force, and the wrench from its parent."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.cones import cone_at, contact_count, hessian_at, times, trial_of
from warpenv.physics.stepping.fused.forces import external_wrench, inertial_wrench, moved
from warpenv.physics.stepping.fused.kinematics import frame_of
from warpenv.physics.stepping.fused.lanes import barrier, fence
from warpenv.physics.stepping.fused.optimise import relative_motion
from warpenv.physics.stepping.fused.records.scratch import Load, Problem, item, memory_of
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import Spatial, minus, momentum, plus, wrench_from
from warpenv.physics.stepping.meetings import Meeting, Partners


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
def _write_meetings(w: World, problem: Problem) -> None:
    """One for each patch of contacts. The lane that has a patch's first contact adds up its normal forces."""
    w.meeting_count[0] = problem.patches - w.tie_count
    for k in range(w.tie_count + w.lane, problem.patches, w.lanes):
        patch = item(w.patches, k)
        w.meetings[k - w.tie_count] = Meeting(
            -patch.stiffness.bias.linear, int(patch.bodies[0]), wp.vec3(), int(patch.bodies[1])
        )
    barrier()
    count = wp.where(w.partners == Partners.NORMAL_FORCES, contact_count(w, problem), 0)
    for lead in range(w.lane, count, w.lanes):
        if int(item(w.contacts, lead).leads) != 0:
            total, k = wp.vec3(), int(lead)
            while k == lead or (k < count and int(item(w.contacts, k).leads) == 0):
                cone = cone_at(w, k)
                pull = times(w, hessian_at(w, cone.contact, trial_of(cone)), trial_of(cone))
                total -= cone.contact.directions[0] * pull[0]
                k += 1
            w.meetings[int(item(w.contacts, lead).patch) - w.tie_count].normal_force = total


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
def write_reactions(w: World, problem: Problem, last: bool) -> None:
    """From `motions` to `contact_f`, `meetings` and, in the `last` step, `parent_f`.

    Each patch's bias becomes the wrench on its first body.
    """
    joint_wrenches, patches = w.joint_wrenches and w.wants_wrenches and last, problem.patches
    if not (joint_wrenches or w.contact_forces):
        return
    for k in range(w.lane, patches, w.lanes):
        memory = memory_of(w.patches, k)
        patch = memory[k]
        memory[k].stiffness.bias = plus(momentum(patch.stiffness, relative_motion(w, patch)), patch.stiffness.bias)
    barrier()
    if w.contact_forces:
        _write_contact_forces(w, patches)
    if w.partners != Partners.NONE:
        _write_meetings(w, problem)
    if joint_wrenches:
        _write_joint_wrenches(w, patches)
