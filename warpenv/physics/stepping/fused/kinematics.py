"""Between Newton's joint state and the links' frames."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records.scratch import Dof, Frame, Link
from warpenv.physics.stepping.fused.records.structure import NOBODY, Visit
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import (
    Spatial,
    add_cross,
    compose,
    inverse_root,
    motion_at,
    rotate,
    rotation_matrix,
)


@wp.func(inline=True)
def visit_of(w: World, step: int) -> Visit:
    return w.visits[step * w.sweep_width + wp.min(w.lane, w.sweep_width - 1)]


@wp.func(inline=True)
def is_idle(w: World, visit: Visit) -> bool:
    return w.lane >= w.sweep_width or int(visit.link) == NOBODY


@wp.func(inline=True)
def frame_of(w: World, link: int) -> Frame:
    """The frame of any link, the world included."""
    if link >= 0:
        return w.frames[link]
    frame = Frame()
    frame.rotation = wp.quat_identity()
    return frame


@wp.func
def vec3_at(values: wp.array[float], at: int) -> wp.vec3:
    return wp.vec3(values[at], values[at + 1], values[at + 2])


@wp.func
def unit(q: wp.quat) -> wp.quat:
    """Unlike `wp.normalize`, this keeps a NaN."""
    return q * inverse_root(wp.length_sq(q))


@wp.func(inline=True)
def com_swing(w: World, link: int, turn: wp.quat, spin: wp.vec3) -> wp.vec3:
    """By how much a free body's centre of mass, whose velocity Newton holds, outruns its origin."""
    return rotate(turn, wp.cross(spin, w.body_masses[w.link_bodies[w.link_info[link].bodies[0]]].com))


@wp.func(inline=True)
def new_dof(w: World, d: int) -> Dof:
    """A DOF at rest at 0."""
    info = w.dof_info[d]
    dof = Dof()
    link = w.link_info[info.link]
    dof.parent = wp.int16(info.parent)
    dof.leaves = wp.uint8(wp.where(d == link.dofs[0], info.link + 1, 0))
    dof.slides = wp.uint8(d < link.first_hinge)
    return dof


@wp.func(inline=True)
def read_state(w: World) -> None:
    """From `joint_q` and `joint_qd` to the DOFs' positions and speeds and the balls' turns."""
    for d in range(w.lane, w.dof_count, w.lanes):
        dof = new_dof(w, d)
        coord = w.dof_info[d].coord
        dof.position = wp.where(coord < 0, 0.0, w.joint_q[wp.max(coord, 0)])
        dof.speed = w.joint_qd[d]
        w.dofs[d] = dof
    barrier()
    for k in range(w.lane, w.ball_count, w.lanes):
        ball = w.ball_info[k]
        turn = unit(wp.quat(vec3_at(w.joint_q, ball.coord), w.joint_q[ball.coord + 3]))
        spin = rotate(wp.quat_inverse(turn), vec3_at(w.joint_qd, ball.dof))
        free_dof = w.link_info[ball.link].free_dof
        swing = com_swing(w, ball.link, turn, spin)
        w.turns[k] = turn
        for axis in range(3):
            w.dofs[ball.dof + axis].speed = spin[axis]
            if free_dof >= 0:
                w.dofs[free_dof + axis].speed = w.dofs[free_dof + axis].speed - swing[axis]
    barrier()


@wp.func(inline=True)
def _set_frame(w: World, i: int, frame: Frame) -> None:
    w.frames[i] = frame
    w.links[i] = Link(frame.position, -1)


@wp.func(inline=True)
def _place_free(w: World, i: int, first: int) -> None:
    """Set the frame of a link with a free joint, and the axes of its DOFs."""
    pose = w.joint_poses[i]
    frame, shift, velocity, spin = Frame(), wp.vec3(), wp.vec3(), wp.vec3()
    frame.rotation = pose.q * w.turns[i]
    slides, hinges = wp.transpose(rotation_matrix(pose.q)), wp.transpose(rotation_matrix(frame.rotation))
    for k in range(3):
        shift[k] = w.dofs[first + k].position
        velocity[k] = w.dofs[first + k].speed
        spin[k] = w.dofs[first + 3 + k].speed
        w.dofs[first + k].axis = slides[k]
        w.dofs[first + 3 + k].axis = hinges[k]
    frame.position = pose.p + shift * slides
    frame.velocity = Spatial(spin * hinges, velocity * slides)
    _set_frame(w, i, frame)


@wp.func(inline=True)
def _place(w: World, i: int) -> None:
    """Set any other link's frame and the axes of its DOFs, both as its parent sees them."""
    info = w.link_info[i]
    pose = w.joint_poses[i]
    position, velocity, rotation, spin, drift = wp.vec3(pose.p), wp.vec3(), wp.quat(pose.q), wp.vec3(), wp.vec3()
    is_ball, d = w.has_ball_joints and info.ball >= 0, int(info.dofs[0])
    if is_ball:
        rotation = rotation * w.turns[info.ball]
    while True:
        dof = w.dofs[d]
        slides = w.has_slides and d < info.first_hinge
        axis = rotate(wp.where(slides, pose.q, rotation), w.axes[d])
        w.dofs[d].axis = axis
        if slides:
            position += axis * dof.position
            velocity += axis * dof.speed
        else:
            if not is_ball:
                if w.has_gimbals:
                    drift = add_cross(drift, spin, axis * dof.speed)
                rotation = rotation * wp.quat(w.axes[d] * wp.sin(0.5 * dof.position), wp.cos(0.5 * dof.position))
            spin += axis * dof.speed
        d += 1
        if not w.has_compound_joints or d == info.dofs[1]:
            break
    _set_frame(w, i, Frame(position, rotation, Spatial(spin, velocity), Spatial(drift, wp.vec3())))


@wp.func(inline=True)
def _follow_parent(w: World, i: int, above: int) -> None:
    """Take a link's frame from its parent's to the world."""
    local = w.frames[i]
    parent = w.frames[above]
    frame = Frame()
    offset, own = rotate(parent.rotation, local.position), rotate(parent.rotation, local.velocity.angular)
    spin = parent.velocity.angular
    velocity, drift = motion_at(parent.velocity, offset), motion_at(parent.drift, offset)
    velocity.angular = spin + own
    drift.angular = add_cross(drift.angular, spin, own)
    drift.linear = add_cross(drift.linear, spin, wp.cross(spin, offset))
    if w.has_gimbals:
        drift.angular = drift.angular + rotate(parent.rotation, local.drift.angular)
    if w.has_inner_slides:
        sliding = rotate(parent.rotation, local.velocity.linear)
        velocity.linear = velocity.linear + sliding
        drift.linear = add_cross(drift.linear, spin, 2.0 * sliding)
    frame.position = parent.position + offset
    frame.rotation = parent.rotation * local.rotation
    frame.velocity = velocity
    frame.drift = drift
    w.frames[i] = frame
    w.links[i].offset = offset


@wp.func(inline=True)
def find_frames(w: World) -> None:
    """From the DOFs' state to `frames` and `links`. The DOFs' axes are left in their parents' frames."""
    for step in range(w.free_steps):
        visit = visit_of(w, step)
        if not is_idle(w, visit):
            _place_free(w, int(visit.link), int(visit.last_dof) - 5)
    for i in range(w.free_count + w.lane, w.link_count, w.lanes):
        _place(w, i)
    barrier()
    for step in range(w.free_steps, w.sweep_steps):
        visit = visit_of(w, step)
        if not is_idle(w, visit) and int(visit.parent) != NOBODY:
            _follow_parent(w, int(visit.link), int(visit.parent))
        barrier()


@wp.func(inline=True)
def write_bodies(w: World) -> None:
    """From `frames` to `body_q` and `body_qd`."""
    for body in range(w.lane, w.body_count, w.lanes):
        frame = frame_of(w, w.body_info[body].link)
        pose = compose(frame.position, frame.rotation, w.body_poses[body])
        velocity = motion_at(frame.velocity, rotate(frame.rotation, w.body_masses[body].com))
        w.body_q[body] = pose
        w.body_qd[body] = wp.spatial_vector(velocity.linear, velocity.angular)
