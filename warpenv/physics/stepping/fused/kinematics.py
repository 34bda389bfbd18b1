"""Between Newton's joint state and the links' frames."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records import Dof, Frame, Link, World
from warpenv.physics.stepping.fused.spatial import add_cross, compose, inverse_root, motion_at, rotate


@wp.func(inline=True)
def level_start(w: World, level: int) -> int:
    """The first link of a level, if possible without a wait for memory. A single lane takes each link as a level."""
    if w.lanes == 1:
        return level
    if w.packed_levels[0] == wp.uint64(0):
        return w.levels[level]
    return int(wp.where(level < 8, w.packed_levels[0], w.packed_levels[1]) >> wp.uint64(8 * (level & 7))) & 255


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
def _place(w: World, i: int) -> None:
    """Set a link's frame and the axes of its DOFs, both as its parent sees them."""
    info = w.link_info[i]
    pose = w.joint_poses[i]
    frame = Frame()
    position, velocity, rotation, spin, drift = wp.vec3(pose.p), wp.vec3(), wp.quat(pose.q), wp.vec3(), wp.vec3()
    is_ball = w.ball_count > 0 and info.ball >= 0
    if is_ball:
        rotation = rotation * w.turns[info.ball]
    for d in range(info.dofs[0], info.dofs[1]):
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
    frame.position = position
    frame.rotation = rotation
    frame.velocity.angular = spin
    frame.velocity.linear = velocity
    frame.drift.angular = drift
    w.frames[i] = frame
    w.links[i] = Link(position, -1)


@wp.func(inline=True)
def _follow_parent(w: World, i: int) -> None:
    """Take a link's frame from its parent's to the world."""
    local = w.frames[i]
    parent = w.frames[w.link_info[i].parent]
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
    for i in range(w.lane, w.link_count, w.lanes):
        _place(w, i)
    barrier()
    for level in range(wp.where(w.lanes == 1, w.root_count, 1), w.depth):
        for i in range(level_start(w, level) + w.lane, level_start(w, level + 1), w.lanes):
            _follow_parent(w, i)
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
