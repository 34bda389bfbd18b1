"""Read one world's physical numbers from the model into its records, and compute MuJoCo's `invweight`."""

import newton
import warp as wp

from warpenv.physics.fused.articulated import factorise, inner, is_free, whiten, whiten_coupling
from warpenv.physics.fused.collision import BOX, CAPSULE, MESH, SPHERE
from warpenv.physics.fused.constraints import UNBOUNDED, tendon_coupling
from warpenv.physics.fused.dynamics import connect, is_scalar, place, propagate, weigh
from warpenv.physics.fused.lanes import barrier
from warpenv.physics.fused.records import (
    FIXED,
    Body,
    Coordinate,
    Drive,
    Environment,
    Problem,
    Servo,
    Shape,
    Softness,
    World,
)
from warpenv.physics.fused.spatial import Spatial, force_at, pack

vec5, vec6, vec10 = (wp.types.vector(length, float) for length in (5, 6, 10))
_POSITION, _VELOCITY, _BOTH = (
    int(newton.JointTargetMode[name]) for name in ("POSITION", "VELOCITY", "POSITION_VELOCITY")
)
_RAW, _FILE_DEFAULT = 1, 2
"""Newton's `solref` modes. In the third, stiffness and damping are forces."""


@wp.struct
class Source:
    """The arrays of the model and of `model.mujoco`, under their own names, and the counts per world."""

    bodies: int
    joints: int
    dofs: int
    coords: int
    shapes: int
    entries: int
    first_shape: int
    shared_shapes: wp.array[int]  # The model's index of each shape that belongs to no world.
    gravity: wp.array[wp.vec3]
    impratio: wp.array[float]
    body_com: wp.array[wp.vec3]
    body_mass: wp.array[float]
    body_inertia: wp.array[wp.mat33]
    joint_X_p: wp.array[wp.transform]
    joint_X_c: wp.array[wp.transform]
    joint_axis: wp.array[wp.vec3]
    joint_armature: wp.array[float]
    joint_stiffness: wp.array[float]
    joint_rest_q: wp.array[float]
    joint_damping: wp.array[float]
    joint_friction: wp.array[float]
    joint_target_mode: wp.array[int]
    joint_target_ke: wp.array[float]
    joint_target_kd: wp.array[float]
    joint_effort_limit: wp.array[float]
    joint_limit_lower: wp.array[float]
    joint_limit_upper: wp.array[float]
    joint_limit_ke: wp.array[float]
    joint_limit_kd: wp.array[float]
    dof_ref: wp.array[float]
    limit_margin: wp.array[float]
    solreflimit: wp.array[wp.vec2]
    solreflimit_mode: wp.array[int]
    solreflimit_gain_baseline: wp.array[wp.vec2]
    solimplimit: wp.array[vec5]
    solreffriction: wp.array[wp.vec2]
    solimpfriction: wp.array[vec5]
    shape_transform: wp.array[wp.transform]
    shape_scale: wp.array[wp.vec3]
    shape_margin: wp.array[float]
    shape_material_mu: wp.array[float]
    shape_material_ke: wp.array[float]
    shape_material_kd: wp.array[float]
    shape_material_friction_mode: wp.array[int]
    geom_priority: wp.array[int]
    geom_solimp: wp.array[vec5]
    solref: wp.array[wp.vec2]
    solref_mode: wp.array[int]
    tendon_coef: wp.array[float]
    tendon_stiffness: wp.array[float]
    tendon_damping: wp.array[float]
    tendon_frictionloss: wp.array[float]
    tendon_springlength: wp.array[wp.vec2]
    tendon_limited: wp.array[int]
    tendon_range: wp.array[wp.vec2]
    tendon_margin: wp.array[float]
    tendon_solref_limit: wp.array[wp.vec2]
    tendon_solimp_limit: wp.array[vec5]
    tendon_solref_friction: wp.array[wp.vec2]
    tendon_solimp_friction: wp.array[vec5]
    actuator_gear: wp.array[vec6]
    actuator_gainprm: wp.array[vec10]
    actuator_biastype: wp.array[int]
    actuator_biasprm: wp.array[vec10]
    actuator_ctrllimited: wp.array[int]
    actuator_ctrlrange: wp.array[wp.vec2]
    actuator_forcelimited: wp.array[int]
    actuator_forcerange: wp.array[wp.vec2]


@wp.func
def _softness(solref: wp.vec2, solimp: vec5, invweight: float) -> Softness:
    return Softness(solref, wp.vec2(solimp[0], solimp[1]), wp.vec3(solimp[2], solimp[3], solimp[4]), invweight)


@wp.func
def _solref(gains: wp.vec2) -> wp.vec2:
    """The time constant and damping ratio of a unit mass with this stiffness and damping, or MuJoCo's default."""
    if gains[0] > 0.0 and gains[1] > 0.0:
        return wp.vec2(2.0 / gains[1], 0.5 * gains[1] / wp.sqrt(gains[0]))
    return wp.vec2(0.02, 1.0)


@wp.func
def _range(limited: int, bounds: wp.vec2) -> wp.vec2:
    """`limited` is MuJoCo's false, true or auto."""
    return wp.where(limited == 1 or (limited == 2 and bounds[0] < bounds[1]), bounds, wp.vec2(-UNBOUNDED, UNBOUNDED))


@wp.func(inline=True)
def _alignment(w: World, m: Source, world: int, i: int) -> wp.transform:
    """A link's frame within its joint's."""
    rotation = wp.quat_identity()
    if is_scalar(w.link_info[i]):
        axis = wp.normalize(m.joint_axis[world * m.dofs + w.link_info[i].dof])
        up = wp.where(axis[2] < 0.0, -axis, axis)
        rotation = wp.normalize(wp.quat(-up[1], up[0], 0.0, 1.0 + up[2]))
        if axis[2] < 0.0:
            rotation = rotation * wp.quat(1.0, 0.0, 0.0, 0.0)
    return wp.transform(wp.vec3(), rotation)


@wp.func(inline=True)
def _outward(w: World, m: Source, world: int, i: int) -> wp.transform:
    """Within link `i`, its body's frame or else its joint's. Link -1 is the world."""
    if i < 0:
        return wp.transform_identity()
    inward = _alignment(w, m, world, i)
    if w.link_info[i].body >= 0:
        inward = m.joint_X_c[world * m.joints + w.link_info[i].joint] * inward
    return wp.transform_inverse(inward)


@wp.func(inline=True)
def _read_link(w: World, m: Source, world: int, i: int) -> None:
    info, body, coordinate, drive = w.link_info[i], Body(), Coordinate(), Drive()
    pose, outward = _outward(w, m, world, info.parent), _outward(w, m, world, i)
    if info.parent < 0 or w.link_info[wp.max(info.parent, 0)].body >= 0:
        pose = pose * m.joint_X_p[world * m.joints + info.joint]
    pose = pose * _alignment(w, m, world, i)
    w.joint_poses[i] = wp.transform(pose.p, wp.normalize(pose.q))
    w.body_poses[i] = outward
    if info.body >= 0:
        b, rotation = world * m.bodies + info.body, wp.quat_to_matrix(outward.q)
        inertia = pack(rotation * m.body_inertia[b] * wp.transpose(rotation))
        body = Body(wp.transform_point(outward, m.body_com[b]), m.body_mass[b], inertia)
    w.bodies[i] = body

    coordinate.armature = 1.0  # Keeps the pivot of a fixed joint, whose axis is 0, from being 0.
    if is_scalar(info):
        d = world * m.dofs + info.dof
        rest = wp.vec2(m.joint_rest_q[world * m.coords + info.coord])
        limits = wp.vec2(m.joint_limit_lower[d] + m.limit_margin[d], m.joint_limit_upper[d] - m.limit_margin[d])
        coordinate = Coordinate(
            m.joint_stiffness[d], m.joint_damping[d], rest, limits, m.joint_friction[d], m.joint_armature[d]
        )
        mode = m.joint_target_mode[d]
        stiffness = wp.where(mode == _POSITION or mode == _BOTH, m.joint_target_ke[d], 0.0)
        feedforward = wp.where(mode == _VELOCITY or mode == _BOTH, m.joint_target_kd[d], 0.0)
        damping = wp.where(mode == _POSITION, m.joint_target_kd[d], feedforward)
        drive = Drive(stiffness, damping, feedforward, m.joint_effort_limit[d])
        _read_servo(w, m, world, i, m.dof_ref[d])
    w.coordinates[i] = coordinate
    w.drives[i] = drive


@wp.func(inline=True)
def _read_servo(w: World, m: Source, world: int, index: int, reference: float) -> None:
    """`reference` is MuJoCo's value of the coordinate where Newton's is 0."""
    if w.servo_count > 0 and w.servo_of[index] >= 0:
        a = world * w.servo_count + w.servo_of[index]
        gear, bias = m.actuator_gear[a][0], m.actuator_biasprm[a] * float(m.actuator_biastype[a])
        w.servos[w.servo_of[index]] = Servo(
            wp.vec3(bias[0] + bias[1] * gear * reference, bias[1] * gear, bias[2] * gear),
            m.actuator_gainprm[a][0],
            _range(m.actuator_ctrllimited[a], m.actuator_ctrlrange[a]),
            _range(m.actuator_forcelimited[a], m.actuator_forcerange[a]),
            gear,
        )


@wp.func(inline=True)
def _read_tendon(w: World, m: Source, world: int, tendon: int) -> None:
    t, reference, joints_at_rest = world * w.tendon_count + tendon, float(0.0), float(0.0)
    for term in range(w.tendon_terms[tendon][0], w.tendon_terms[tendon][1]):
        info = w.link_info[w.term_info[term].link]
        coefficient = m.tendon_coef[world * m.entries + w.term_info[term].entry]
        w.coefficients[term] = coefficient
        reference += coefficient * m.dof_ref[world * m.dofs + info.dof]
        joints_at_rest += coefficient * m.joint_rest_q[world * m.coords + info.coord]
    given = m.tendon_springlength[t]
    rest = wp.vec2(given[0] - reference, wp.max(given) - reference)
    rest = wp.where(given[0] == -1.0, wp.vec2(joints_at_rest), rest)
    limits = _range(m.tendon_limited[t], m.tendon_range[t]) + wp.vec2(1.0, -1.0) * m.tendon_margin[t]
    w.coordinates[w.link_count + tendon] = Coordinate(
        m.tendon_stiffness[t], m.tendon_damping[t], rest, limits - wp.vec2(reference), m.tendon_frictionloss[t], 0.0
    )
    _read_servo(w, m, world, w.link_count + tendon, reference)


@wp.func(inline=True)
def _mobility(w: World, i: int, wrench: Spatial, torque: float) -> float:
    """`f^T M^-1 f` for a wrench on a link and a torque on its joint."""
    start = w.lane * w.width
    for k in range(w.width):
        w.overspill[start + k] = 0.0
    whiten(w, i, wrench, torque, w.overspill, start)
    return inner(w, w.overspill, start, w.overspill, start)


@wp.func(inline=True)
def _read_joint_softness(w: World, m: Source, world: int, i: int) -> None:
    d, invweight = world * m.dofs + w.link_info[i].dof, _mobility(w, i, Spatial(), 1.0)
    solref = m.solreflimit[d]
    solimp, gains = m.solimplimit[d], wp.vec2(m.joint_limit_ke[d], m.joint_limit_kd[d])
    if m.solreflimit_mode[d] == _FILE_DEFAULT and gains == m.solreflimit_gain_baseline[d]:
        solref = _solref(wp.vec2())
    elif m.solreflimit_mode[d] != _RAW:
        solref = _solref(gains * wp.where(solimp[1] < 1.0, invweight * (1.0 - solimp[1]), 1.0))
    w.softness[2 * i] = _softness(solref, solimp, invweight)
    w.softness[2 * i + 1] = _softness(m.solreffriction[d], m.solimpfriction[d], invweight)


@wp.func(inline=True)
def _read_tendon_softness(w: World, m: Source, world: int, tendon: int) -> None:
    t, slot, start = world * w.tendon_count + tendon, 2 * (w.link_count + tendon), w.lane * w.width
    whiten_coupling(w, tendon_coupling(w.tendon_terms[tendon]), w.overspill, start)
    invweight = inner(w, w.overspill, start, w.overspill, start)
    w.softness[slot] = _softness(m.tendon_solref_limit[t], m.tendon_solimp_limit[t], invweight)
    w.softness[slot + 1] = _softness(m.tendon_solref_friction[t], m.tendon_solimp_friction[t], invweight)


@wp.func(inline=True)
def _read_shape(w: World, m: Source, world: int, k: int) -> None:
    info, invweight, axis = w.shape_info[k], float(0.0), int(0)
    s = wp.where(info.shape < 0, m.shared_shapes[k], m.first_shape + world * m.shapes + info.shape)
    while info.link >= 0 and axis < 3:
        force = wp.vec3(float(axis == 0), float(axis == 1), float(axis == 2))
        invweight += _mobility(w, info.link, force_at(force, w.links[info.link].com), 0.0) / 3.0
        axis += 1
    pose, size = _outward(w, m, world, info.link) * m.shape_transform[s], m.shape_scale[s]
    if w.has_hulls and info.kind == MESH:
        pose = wp.transform(wp.transform_point(pose, wp.cw_mul(size, w.hulls[k].centre)), pose.q)
    solref = _solref(wp.vec2(m.shape_material_ke[s], m.shape_material_kd[s]))
    softness = _softness(wp.where(m.solref_mode[s] == _RAW, m.solref[s], solref), m.geom_solimp[s], invweight)
    slides = int(m.shape_material_friction_mode[s] != 0)
    w.shapes[k] = Shape(pose, m.geom_priority[s], size, m.shape_margin[s], softness, m.shape_material_mu[s], slides)


@wp.func(inline=True)
def _place_point(w: World, point: int) -> None:
    """A point that is fixed on its link, or else its shape's centre, and the height below which it touches."""
    info = w.point_info[point]
    ground, shape, local = w.shapes[0], w.shapes[info.shape], wp.vec3()
    height = ground.pose.p[2] + ground.margin + shape.margin
    if info.kind == SPHERE or info.kind == CAPSULE:
        height += shape.size[0]
    if info.kind == CAPSULE:
        local[2] = wp.where(info.corner == 0, shape.size[1], -shape.size[1])
    if info.kind == BOX:
        for axis in range(3):
            local[axis] = wp.where((info.corner & (1 << axis)) != 0, shape.size[axis], -shape.size[axis])
    local = wp.transform_point(shape.pose, local)
    w.points[point] = wp.vec4(local[0], local[1], local[2], height)


@wp.func(inline=True)
def read_model(w: World, m: Source, world: int) -> None:
    w.environment[0] = Environment(m.gravity[world], m.impratio[world])
    for i in range(w.lane, w.link_count, w.lanes):
        _read_link(w, m, world, i)
        connect(w, i)
        place(w, i, wp.vec2())
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        _read_tendon(w, m, world, tendon)
    barrier()

    # MuJoCo's `invweight` is the inverse inertia at the reference pose.
    propagate(w, True)
    for i in range(w.lane, w.link_count, w.lanes):
        weigh(w, i, wp.spatial_vector())
    barrier()
    factorise(w, Problem(), False)
    for i in range(w.lane, w.link_count, w.lanes):
        if is_scalar(w.link_info[i]):
            _read_joint_softness(w, m, world, i)
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        _read_tendon_softness(w, m, world, tendon)
    for k in range(w.lane, w.shape_count, w.lanes):
        _read_shape(w, m, world, k)
    barrier()
    for point in range(w.lane, w.point_count, w.lanes):
        _place_point(w, point)
