"""Everything but the constraints: kinematics, applied forces and integration."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.articulated import is_free, is_slide, level_start
from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records import FIXED, HINGE, SLIDE, Frame, LinkInfo, World
from warpenv.physics.stepping.fused.spatial import (
    Spatial,
    add_cross,
    compose,
    inverse_root,
    motion_at,
    pack,
    plus,
    rotate,
    rotation_matrix,
    scaled,
    unpack,
    z_axis,
)


@wp.func(inline=True)
def is_scalar(info: LinkInfo) -> bool:
    return info.kind == HINGE or info.kind == SLIDE


@wp.func
def _vec3(values: wp.array[float], at: int) -> wp.vec3:
    return wp.vec3(values[at], values[at + 1], values[at + 2])


@wp.func
def _unit(q: wp.quat) -> wp.quat:
    """Unlike `wp.normalize`, this keeps a NaN."""
    return q * inverse_root(wp.length_sq(q))


@wp.func(inline=True)
def _read_scalar(w: World, info: LinkInfo) -> wp.vec2:
    if is_scalar(info):
        return wp.vec2(w.joint_q[info.coord], w.joint_qd[info.dof])
    return wp.vec2()


@wp.func(inline=True)
def _read_free(w: World, i: int) -> Frame:
    """A free link's frame in the world. Newton gives the velocity of its centre of mass, in the parent's frame."""
    info, anchor = w.link_info[i], w.joint_poses[i]
    rotation = wp.quat(_vec3(w.joint_q, info.coord + 3), w.joint_q[info.coord + 6])
    frame = Frame()
    frame.position = anchor.p + rotate(anchor.q, _vec3(w.joint_q, info.coord))
    frame.rotation = _unit(anchor.q * rotation)
    spin = rotate(anchor.q, _vec3(w.joint_qd, info.dof + 3))
    velocity = Spatial(spin, rotate(anchor.q, _vec3(w.joint_qd, info.dof)))
    frame.velocity = motion_at(velocity, -rotate(frame.rotation, w.bodies[i].com))
    return frame


@wp.func(inline=True)
def _write_free(w: World, i: int, frame: Frame) -> None:
    info, anchor = w.link_info[i], w.joint_poses[i]
    back = wp.quat_inverse(anchor.q)
    pose = compose(wp.vec3(), back, wp.transform(frame.position - anchor.p, frame.rotation))
    velocity = motion_at(frame.velocity, rotate(frame.rotation, w.bodies[i].com))
    linear, angular = rotate(back, velocity.linear), rotate(back, velocity.angular)
    for k in range(7):
        w.next_q[info.coord + k] = pose[k]
    for k in range(3):
        w.next_qd[info.dof + k] = linear[k]
        w.next_qd[info.dof + 3 + k] = angular[k]


@wp.func(inline=True)
def place(w: World, i: int, state: wp.vec2) -> None:
    """Set a link's frame relative to its parent's, from the joint's position and speed."""
    pose, frame = w.joint_poses[i], Frame()
    frame.position = pose.p
    frame.rotation = pose.q
    frame.speed = state[1]
    if w.has_slides and w.link_info[i].kind == SLIDE:
        frame.position = pose.p + z_axis(pose.q) * state[0]
    else:
        q, sin, cos = pose.q, wp.sin(0.5 * state[0]), wp.cos(0.5 * state[0])
        frame.rotation = q * cos + wp.quat(q[1], -q[0], q[3], -q[2]) * sin
    w.frames[i] = frame


@wp.func(inline=True)
def connect(w: World, i: int) -> None:
    """Copy the topology that the sweeps need, so that it comes with the link's numbers."""
    info = w.link_info[i]
    w.links[i].parent = wp.int8(info.parent)
    w.links[i].kind = wp.uint8(info.kind)
    w.links[i].children = wp.vec2ub(info.children)
    w.links[i].contacts = wp.vec2ub()


@wp.func(inline=True)
def read_state(w: World) -> None:
    for i in range(w.lane, w.link_count, w.lanes):
        connect(w, i)
        state = _read_scalar(w, w.link_info[i])
        w.states[i] = state
        if is_free(w, i):
            w.frames[i] = _read_free(w, i)
        else:
            place(w, i, state)
    barrier()


@wp.func(inline=True)
def propagate(w: World, with_drift: bool) -> None:
    """Take the frames from their parents' to the world, with their velocities."""
    for level in range(w.depth):
        for i in range(wp.max(level_start(w, level), w.root_count) + w.lane, level_start(w, level + 1), w.lanes):
            frame = w.frames[i]
            link, parent = w.links[i], Frame()
            parent.rotation = wp.quat_identity()
            if int(link.parent) >= 0:
                parent = w.frames[int(link.parent)]
            offset = rotate(parent.rotation, frame.position)
            frame.position = parent.position + offset
            frame.rotation = parent.rotation * frame.rotation
            axis = wp.where(int(link.kind) == FIXED, wp.vec3(), z_axis(frame.rotation))
            spin, own = parent.velocity.angular, axis * frame.speed
            velocity, drift = motion_at(parent.velocity, offset), motion_at(parent.drift, offset)
            drift.linear = add_cross(drift.linear, spin, wp.cross(spin, offset))
            if is_slide(w, link):
                velocity.linear = velocity.linear + own
                drift.linear = drift.linear + 2.0 * wp.cross(spin, own)
            else:
                velocity.angular = spin + own
                drift.angular = add_cross(drift.angular, spin, own)
            frame.velocity = velocity
            if with_drift:
                frame.drift = drift
                w.links[i].offset = offset
                w.links[i].axis = axis
            w.frames[i] = frame
        barrier()


@wp.func(inline=True)
def weigh(w: World, i: int, external: wp.spatial_vector) -> None:
    """Set a link's inertia and bias. `external` is Newton's force and torque about the centre of mass."""
    frame, body = w.frames[i], w.bodies[i]
    rotation = rotation_matrix(frame.rotation)
    com, spin = rotation * body.com, frame.velocity.angular
    inertia = unpack(pack(rotation * unpack(body.inertia) * wp.transpose(rotation)))
    drift = add_cross(motion_at(frame.drift, com).linear, spin, wp.cross(spin, com))
    force = body.mass * (drift - w.environment[0].gravity) - wp.spatial_top(external)
    torque = add_cross(inertia * frame.drift.angular - wp.spatial_bottom(external), spin, inertia * spin)
    moment = com * body.mass
    w.links[i].com = com
    w.links[i].mass = body.mass
    w.links[i].inertia = pack(inertia + wp.diag(wp.vec3(wp.dot(moment, com))) - wp.outer(moment, com))
    w.links[i].bias = Spatial(add_cross(torque, com, force), force)
    w.links[i].armature = w.coordinates[i].armature


@wp.func(inline=True)
def _passive_force(w: World, index: int, state: wp.vec2) -> float:
    coordinate = w.coordinates[index]
    stretch = state[0] - wp.clamp(state[0], coordinate.rest[0], coordinate.rest[1])
    return -coordinate.stiffness * stretch - coordinate.damping * state[1]


@wp.func
def _saturate(force: wp.vec2, lower: float, upper: float) -> wp.vec2:
    """Clamp a (force, damping). A saturated actuator has no damping, and NaN stays NaN."""
    if force[0] <= lower or force[0] >= upper:
        return wp.vec2(wp.clamp(force[0], lower, upper), 0.0)
    return force


@wp.func(inline=True)
def _servo_force(w: World, index: int, state: wp.vec2) -> wp.vec2:
    """The (force, damping) of the coordinate's servo."""
    if w.servo_count == 0 or w.servo_of[index] < 0:
        return wp.vec2()
    ctrl = w.ctrl[w.servo_of[index]]
    servo = w.servos[w.servo_of[index]]
    ctrl = _saturate(wp.vec2(ctrl, 0.0), servo.ctrl_range[0], servo.ctrl_range[1])[0]
    force = servo.gain * ctrl + wp.dot(servo.bias, wp.vec3(1.0, state[0], state[1]))
    return servo.gear * _saturate(wp.vec2(force, -servo.bias[2]), servo.force_range[0], servo.force_range[1])


@wp.func(inline=True)
def _pull_tendons(w: World) -> None:
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        state, index = wp.vec2(), w.link_count + tendon
        for term in range(w.tendon_terms[tendon][0], w.tendon_terms[tendon][1]):
            state += w.states[w.term_info[term].link] * w.coefficients[term]
        servo = _servo_force(w, index, state)
        w.states[index] = state
        w.tendon_forces[tendon] = wp.vec2(_passive_force(w, index, state), servo[0])
        w.damping[index] = w.coordinates[index].damping + servo[1]
    barrier()


@wp.func(inline=True)
def apply_forces(w: World) -> None:
    """Set each link's inertia, bias, joint torque and damping."""
    if w.tendon_count > 0:
        _pull_tendons(w)
    for i in range(w.lane, w.link_count, w.lanes):
        info, external, torque, damping = w.link_info[i], wp.spatial_vector(), 0.0, 0.0
        if info.body >= 0:
            external = w.body_f[info.body]
        if is_free(w, i):
            external += wp.spatial_vector(_vec3(w.joint_f, info.dof), _vec3(w.joint_f, info.dof + 3))
        elif is_scalar(info):
            state, drive, tendons = w.states[i], w.drives[i], wp.vec2()
            for term in range(w.term_count):
                if w.term_info[term].link == i:
                    tendons += w.tendon_forces[w.term_info[term].tendon] * w.coefficients[term]
            pull = drive.stiffness * (w.target_q[info.target] - state[0]) + drive.feedforward * w.target_qd[info.dof]
            active = wp.vec2(pull - drive.damping * state[1] + tendons[1], drive.damping) + _servo_force(w, i, state)
            active = _saturate(active, -drive.effort, drive.effort)
            torque = w.joint_f[info.dof] + active[0] + _passive_force(w, i, state) + tendons[0]
            damping = w.coordinates[i].damping + active[1]
        weigh(w, i, external)
        w.links[i].torque = torque
        w.damping[i] = damping
    barrier()


@wp.func(inline=True)
def steady_spin(w: World) -> None:
    """Make the gyroscopic forces of free bodies without joints implicit, as MuJoCo's `implicitfast` does."""
    for i in range(w.lane, w.root_count, w.lanes):
        if w.loose[i] != 0:
            whole, before = w.handover[i % w.ring], w.roots[i].acceleration
            moment = wp.vec3(whole.mixed[2, 1], whole.mixed[0, 2], whole.mixed[1, 0])
            com, spin = moment / whole.linear[0], _read_free(w, i).velocity.angular
            inertia = unpack(whole.angular) + wp.skew(moment) * wp.skew(com)
            # Scaling keeps the determinant of a small body within float32.
            inertia = inertia / wp.trace(inertia)
            implicit = inertia + w.dt * (wp.skew(spin) * inertia - wp.skew(inertia * spin))
            angular = wp.inverse(implicit) * (inertia * before.angular)
            centripetal = wp.cross(angular, wp.cross(spin, com)) + wp.cross(spin, wp.cross(angular, com))
            linear = before.linear + wp.cross(before.angular - angular, com) - w.dt * centripetal
            w.roots[i].acceleration = Spatial(angular, linear)


@wp.func
def _turn(rotation: wp.vec3) -> wp.quat:
    """The quaternion of a rotation vector. Small angles take a series, since fast sines have an absolute error."""
    half = 0.5 * wp.length(rotation)
    square = half * half
    sinc = wp.where(half < 0.2, 1.0 - square / 6.0 * (1.0 - square / 20.0), wp.sin(half) / half)
    return wp.quat(rotation * (0.5 * sinc), wp.cos(half))


@wp.func(inline=True)
def integrate(w: World) -> None:
    """Advance the joints by semi-implicit Euler, write them, and place the frames anew."""
    for i in range(w.lane, w.link_count, w.lanes):
        if is_free(w, i):
            frame, acceleration = _read_free(w, i), w.roots[i].acceleration
            frame.velocity = plus(frame.velocity, scaled(acceleration, w.dt))
            frame.position = frame.position + w.dt * frame.velocity.linear
            frame.rotation = _unit(_turn(w.dt * frame.velocity.angular) * frame.rotation)
            _write_free(w, i, frame)
            w.frames[i] = frame
        else:
            info = w.link_info[i]
            state = _read_scalar(w, info)
            if is_scalar(info):
                state[1] += w.dt * w.links[i].acceleration
                state[0] += w.dt * state[1]
                w.next_q[info.coord] = state[0]
                w.next_qd[info.dof] = state[1]
            place(w, i, state)
    barrier()


@wp.func(inline=True)
def write_bodies(w: World) -> None:
    for i in range(w.lane, w.link_count, w.lanes):
        body, frame = w.link_info[i].body, w.frames[i]
        if body >= 0:
            pose = compose(frame.position, frame.rotation, w.body_poses[i])
            velocity = motion_at(frame.velocity, rotate(frame.rotation, w.bodies[i].com))
            w.body_q[body] = pose
            w.body_qd[body] = wp.spatial_vector(velocity.linear, velocity.angular)
