"""All forces but those of constraints: springs, drives, servos, gravity, inertia and external wrenches."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.kinematics import vec3_at
from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records.numbers import Mass
from warpenv.physics.stepping.fused.records.scratch import Dof, Frame, Inertia
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import (
    Spatial,
    add_cross,
    force_at,
    minus,
    motion_at,
    pack,
    plus,
    rotate,
    rotation_matrix,
    rotation_vector,
    unpack,
    wrench_from,
)


@wp.func
def moved(mass: Mass, rotation: wp.quat) -> Mass:
    """The same mass in the axes that `rotation` leads to."""
    matrix = rotation_matrix(rotation)
    return Mass(matrix * mass.com, mass.mass, pack(matrix * unpack(mass.inertia) * wp.transpose(matrix)))


@wp.func
def inertial_wrench(mass: Mass, frame: Frame, gravity: wp.vec3) -> Spatial:
    """The wrench about its centre that gives a mass, in world axes, the frame's drift against gravity."""
    inertia = unpack(mass.inertia)
    spin = frame.velocity.angular
    acceleration = add_cross(motion_at(frame.drift, mass.com).linear, spin, wp.cross(spin, mass.com))
    torque = add_cross(inertia * frame.drift.angular, spin, inertia * spin)
    return Spatial(torque, mass.mass * (acceleration - gravity))


@wp.func
def about_origin(mass: Mass) -> Inertia:
    """Its bias is left at 0."""
    moment = mass.com * mass.mass
    shift = wp.diag(wp.vec3(wp.dot(moment, mass.com))) - wp.outer(moment, mass.com)
    return Inertia(moment, mass.mass, mass.inertia + pack(shift), Spatial())


@wp.func(inline=True)
def external_wrench(w: World, link: int, body: int) -> Spatial:
    """About the body's centre of mass. Newton applies the `joint_f` of a free joint there too."""
    given = w.body_f[body]
    wrench = Spatial(wp.spatial_bottom(given), wp.spatial_top(given))
    if w.ball_count > 0 and link >= 0:
        info = w.link_info[link]
        if info.free_dof >= 0 and body == w.link_bodies[info.bodies[0]]:
            wrench = plus(wrench, Spatial(vec3_at(w.joint_f, info.free_dof + 3), vec3_at(w.joint_f, info.free_dof)))
    return wrench


@wp.func(inline=True)
def weigh_links(w: World) -> None:
    """From `frames` and `body_f` to `inertias`."""
    for i in range(w.lane, w.link_count, w.lanes):
        frame = w.frames[i]
        gravity = w.environment[0].gravity
        bodies = w.link_info[i].bodies
        mass = moved(w.link_masses[i], frame.rotation)
        bias = wrench_from(inertial_wrench(mass, frame, gravity), mass.com)
        if w.has_gravcomp:
            lift = w.lifts[i]
            moment = rotate(frame.rotation, wp.vec3(lift[0], lift[1], lift[2]))
            bias = plus(bias, Spatial(force_at(gravity, moment).angular, gravity * lift[3]))
        for k in range(bodies[0], bodies[1]):
            body = w.link_bodies[k]
            arm = rotate(frame.rotation, w.body_masses[body].com)
            bias = minus(bias, wrench_from(external_wrench(w, i, body), arm))
        inertia = about_origin(mass)
        inertia.bias = bias
        w.inertias[i] = inertia


@wp.func(inline=True)
def _passive_force(w: World, index: int, dof: Dof) -> float:
    coordinate = w.coordinates[index]
    stretch = dof.position - wp.clamp(dof.position, coordinate.rest[0], coordinate.rest[1])
    return -coordinate.stiffness * stretch - coordinate.damping * dof.speed


@wp.func
def _saturate(force: wp.vec2, lower: float, upper: float) -> wp.vec2:
    """Clamp a (force, damping). A saturated actuator has no damping, and NaN stays NaN."""
    if force[0] <= lower or force[0] >= upper:
        return wp.vec2(wp.clamp(force[0], lower, upper), 0.0)
    return force


@wp.func(inline=True)
def _servo_force(w: World, index: int, dof: Dof) -> wp.vec2:
    """The (force, damping) of the coordinate's servo."""
    if w.servo_count == 0 or w.servo_of[index] < 0:
        return wp.vec2()
    ctrl = w.ctrl[w.servo_of[index]]
    servo = w.servos[w.servo_of[index]]
    ctrl = _saturate(wp.vec2(ctrl, 0.0), servo.ctrl_range[0], servo.ctrl_range[1])[0]
    force = servo.gain * ctrl + wp.dot(servo.bias, wp.vec3(1.0, dof.position, dof.speed))
    return servo.gear * _saturate(wp.vec2(force, -servo.bias[2]), servo.force_range[0], servo.force_range[1])


@wp.func(inline=True)
def _pull_tendons(w: World) -> None:
    """A tendon's record has its passive force and its servo's as `rows`, since effort limits bind only the second."""
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        length, speed, index, record = float(0.0), float(0.0), w.dof_count + tendon, Dof()
        for term in range(w.tendon_terms[tendon][0], w.tendon_terms[tendon][1]):
            dof = w.dofs[w.term_info[term].dof]
            length += dof.position * w.coefficients[term]
            speed += dof.speed * w.coefficients[term]
        record.position = length
        record.speed = speed
        servo = _servo_force(w, index, record)
        record.rows = wp.vec2(_passive_force(w, index, record), servo[0])
        record.damping = w.coordinates[index].damping + servo[1]
        w.dofs[index] = record
    barrier()


@wp.func(inline=True)
def _ball_torque(w: World, d: int, ball: int) -> float:
    """That of the spring, and of `joint_f`, which Newton gives in the axes of the joint's parent side."""
    back = wp.quat_inverse(w.turns[ball])
    torque = rotate(back, vec3_at(w.joint_f, w.ball_info[ball].dof))
    return wp.dot(w.axes[d], torque + w.coordinates[d].stiffness * rotation_vector(back * w.ball_rests[ball]))


@wp.func(inline=True)
def apply_joint_forces(w: World) -> None:
    """From the state and the control to each DOF's torque, armature and damping. Its axis turns to the world's."""
    if w.tendon_count > 0:
        _pull_tendons(w)
    for d in range(w.lane, w.dof_count, w.lanes):
        info = w.dof_info[d]
        dof = w.dofs[d]
        coordinate = w.coordinates[d]
        torque = _passive_force(w, d, dof)
        damping = coordinate.damping
        armature = coordinate.armature + w.added_armature[d]
        if w.ball_count == 0 or info.target >= 0:
            drive = w.drives[d]
            tendons = wp.vec2()
            if w.tendon_count > 0:
                for k in range(info.terms[0], info.terms[1]):
                    term = w.dof_terms[k]
                    tendons += w.dofs[w.dof_count + w.term_info[term].tendon].rows * w.coefficients[term]
            pull = drive.stiffness * (w.target_q[info.target] - dof.position) + drive.feedforward * w.target_qd[d]
            active = wp.vec2(pull - drive.damping * dof.speed + tendons[1], drive.damping) + _servo_force(w, d, dof)
            active = _saturate(active, -drive.effort, drive.effort)
            torque += w.joint_f[d] + active[0] + tendons[0]
            damping += active[1]
        elif w.has_ball_joints and w.link_info[info.link].free_dof < 0:
            torque += _ball_torque(w, d, w.link_info[info.link].ball)
        if info.parent_link >= 0:
            dof.axis = rotate(w.frames[info.parent_link].rotation, dof.axis)
        dof.armature = armature
        dof.torque = torque
        dof.rows = wp.vec2()
        dof.damping = damping
        dof.acceleration = 0.0
        w.dofs[d] = dof
    barrier()
