"""Read one world's physical numbers from the model into its records, and compute MuJoCo's `invweight`."""

# mypy: disable-error-code="call-arg"
from typing import Any

import newton
import warp as wp

from warpenv.physics.stepping.fused.articulated import factorise, inner, whiten, whiten_coupling
from warpenv.physics.stepping.fused.collision import BOX, CAPSULE, MESH, SPHERE
from warpenv.physics.stepping.fused.constraints import UNBOUNDED, tendon_coupling
from warpenv.physics.stepping.fused.dynamics import connect, is_scalar, place, propagate, weigh
from warpenv.physics.stepping.fused.lanes import barrier, fence, tally
from warpenv.physics.stepping.fused.records import (
    Body,
    Coordinate,
    Drive,
    Environment,
    Problem,
    Servo,
    Shape,
    Softness,
    Weights,
    World,
)
from warpenv.physics.stepping.fused.spatial import Spatial, force_at, pack, rotation_matrix
from warpenv.physics.stepping.fused.topology import Topology

_POSITION, _VELOCITY = int(newton.JointTargetMode.POSITION), int(newton.JointTargetMode.VELOCITY)
_BOTH = int(newton.JointTargetMode.POSITION_VELOCITY)
_RAW, _FILE_DEFAULT = 1, 2
"""Newton's `solref` modes. In the third, stiffness and damping are forces."""


_vec5: Any = wp.types.vector(5, float)
_ARRAYS = {
    int: """shared_shapes joint_target_mode solreflimit_mode shape_material_friction_mode geom_priority solref_mode
        tendon_limited actuator_biastype actuator_ctrllimited actuator_forcelimited""",
    float: """impratio body_mass joint_armature joint_stiffness joint_rest_q joint_damping joint_friction
        joint_target_ke joint_target_kd joint_effort_limit joint_limit_lower joint_limit_upper joint_limit_ke
        joint_limit_kd dof_ref limit_margin shape_margin shape_material_mu shape_material_ke shape_material_kd
        tendon_coef tendon_stiffness tendon_damping tendon_frictionloss tendon_margin""",
    wp.vec2: """solreflimit solreflimit_gain_baseline solreffriction solref tendon_springlength tendon_range
        tendon_solref_limit tendon_solref_friction actuator_ctrlrange actuator_forcerange""",
    wp.vec3: "gravity body_com joint_axis shape_scale",
    wp.mat33: "body_inertia",
    wp.transform: "joint_X_p joint_X_c shape_transform",
    _vec5: "solimplimit solimpfriction geom_solimp tendon_solimp_limit tendon_solimp_friction",
    wp.types.vector(6, float): "actuator_gear",
    wp.types.vector(10, float): "actuator_gainprm actuator_biasprm",
}
_COUNTS = ("bodies", "joints", "dofs", "coords", "entries", "own_shape_count", "first_shape")
_FIELDS = {name: wp.array[dtype] for dtype, names in _ARRAYS.items() for name in names.split()}
Source: Any = wp.struct(type("Source", (), {"__annotations__": dict.fromkeys(_COUNTS, int) | _FIELDS}))
"""Arrays of the model and of `model.mujoco` under their own names, and a `Template`'s counts."""


def make_source(topology: Topology) -> Source:
    template, source = topology.template, Source()
    for name in _COUNTS:
        setattr(source, name, getattr(template, name))
    for name, field in _FIELDS.items():
        if (array := template.array(name)) is not None:
            setattr(source, name, array.view(field.dtype))
    source.shared_shapes = wp.array([shape.shape for shape in topology.shapes], int, device=template.model.device)
    return source


@wp.func
def _softness(solref: wp.vec2, solimp: _vec5) -> Softness:
    return Softness(solref, wp.vec2(solimp[0], solimp[1]), wp.vec3(solimp[2], solimp[3], solimp[4]))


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
    if info.body >= 0:
        b, rotation = world * m.bodies + info.body, rotation_matrix(outward.q)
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
        both = mode == _BOTH
        stiffness = wp.where(both or mode == _POSITION, m.joint_target_ke[d], 0.0)
        feedforward = wp.where(both or mode == _VELOCITY, m.joint_target_kd[d], 0.0)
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
        w.arena[start + k] = 0.0
    whiten(w, i, wrench, torque, w.arena, start)
    return inner(w, w.arena, start, w.arena, start)


@wp.func(inline=True)
def _weights(w: World, m: Source, world: int, index: int) -> Weights:
    if index >= w.link_count:
        tendon, start = index - w.link_count, w.lane * w.width
        whiten_coupling(w, tendon_coupling(w.tendon_terms[tendon]), w.arena, start)
        solref = m.tendon_solref_limit[world * w.tendon_count + tendon]
        return Weights(inner(w, w.arena, start, w.arena, start), 0.0, solref)
    body = float(0.0)
    for axis in range(wp.where(w.shape_count > 0, 3, 0)):
        force = wp.vec3(float(axis == 0), float(axis == 1), float(axis == 2))
        body += _mobility(w, index, force_at(force, w.links[index].com), 0.0) / 3.0
    if not is_scalar(w.link_info[index]):
        return Weights(0.0, body, wp.vec2())
    d, joint = world * m.dofs + w.link_info[index].dof, _mobility(w, index, Spatial(), 1.0)
    solref = m.solreflimit[d]
    most, gains = m.solimplimit[d][1], wp.vec2(m.joint_limit_ke[d], m.joint_limit_kd[d])
    if m.solreflimit_mode[d] == _FILE_DEFAULT and gains == m.solreflimit_gain_baseline[d]:
        solref = _solref(wp.vec2())
    elif m.solreflimit_mode[d] != _RAW:
        solref = _solref(gains * wp.where(most < 1.0, joint * (1.0 - most), 1.0))
    return Weights(joint, body, solref)


@wp.func(inline=True)
def _shape_index(w: World, m: Source, world: int, k: int) -> int:
    own = w.shape_info[k].shape
    return wp.where(own < 0, m.shared_shapes[k], m.first_shape + world * m.own_shape_count + own)


@wp.func(inline=True)
def _read_shape(w: World, m: Source, k: int) -> Shape:
    s = _shape_index(w, m, 0, k)
    pose, size = _outward(w, m, 0, w.shape_info[k].link) * m.shape_transform[s], m.shape_scale[s]
    if w.shape_info[k].kind == MESH:
        pose = wp.transform(wp.transform_point(pose, wp.cw_mul(size, w.hulls[k].centre)), pose.q)
    solref = _solref(wp.vec2(m.shape_material_ke[s], m.shape_material_kd[s]))
    softness = _softness(wp.where(m.solref_mode[s] == _RAW, m.solref[s], solref), m.geom_solimp[s])
    return Shape(
        pose, m.geom_priority[s], size, m.shape_margin[s], softness, int(m.shape_material_friction_mode[s] != 0)
    )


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
def _compare(w: World) -> None:
    differs = int(0)
    for section in range(w.section_count):
        changed = bool(False)
        for k in range(w.sections[section] + w.lane, w.sections[section + 1], w.lanes):
            changed = changed or w.own[k] != w.nominal[k]
        differs |= wp.min(tally(changed, w.lane, w.lanes)[1], 1) << section
    w.differs[0] = differs


@wp.func(inline=True)
def _read_shared(w: World, m: Source) -> None:
    """Geometry and softness, from the first world."""
    for i in range(w.lane, w.link_count, w.lanes):
        d = w.link_info[i].dof
        w.body_poses[i] = _outward(w, m, 0, i)
        if is_scalar(w.link_info[i]):
            w.softness[2 * i] = _softness(wp.vec2(), m.solimplimit[d])
            w.softness[2 * i + 1] = _softness(m.solreffriction[d], m.solimpfriction[d])
    for t in range(w.lane, w.tendon_count, w.lanes):
        w.softness[2 * (w.link_count + t)] = _softness(wp.vec2(), m.tendon_solimp_limit[t])
        w.softness[2 * (w.link_count + t) + 1] = _softness(m.tendon_solref_friction[t], m.tendon_solimp_friction[t])
    for k in range(w.lane, w.shape_count, w.lanes):
        w.shapes[k] = _read_shape(w, m, k)


@wp.func(inline=True)
def read_model(w: World, m: Source, world: int) -> None:
    w.environment[0] = Environment(m.gravity[world], m.impratio[world])
    for i in range(w.lane, w.link_count, w.lanes):
        _read_link(w, m, world, i)
        connect(w, i)
        place(w, i, wp.vec2())
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        _read_tendon(w, m, world, tendon)
    for k in range(w.lane, w.shape_count, w.lanes):
        w.frictions[k] = m.shape_material_mu[_shape_index(w, m, world, k)]
    if world == 0:
        _read_shared(w, m)
    barrier()
    for point in range(w.lane, wp.where(world == 0, w.point_count, 0), w.lanes):
        _place_point(w, point)

    # MuJoCo's `invweight` is the inverse inertia at the reference pose. Each lane that takes part needs some arena.
    propagate(w, True)
    for i in range(w.lane, w.link_count, w.lanes):
        weigh(w, i, wp.spatial_vector())
    fence()
    factorise(w, Problem(), False)
    lanes = wp.min(w.lanes, w.work_room // w.width)
    for index in range(w.lane, wp.where(w.lane < lanes, w.link_count + w.tendon_count, 0), lanes):
        w.weights[index] = _weights(w, m, world, index)
    fence()
    _compare(w)
