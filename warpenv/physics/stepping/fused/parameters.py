"""Read one world's physical numbers from the model into its records."""

# mypy: disable-error-code="call-arg"
import newton
import warp as wp

from warpenv.physics.stepping.fused.collision import pair_margin
from warpenv.physics.stepping.fused.convex import BOX, CAPSULE, CYLINDER, MESH, SPHERE, Convex, radius_of
from warpenv.physics.stepping.fused.forces import about_origin, moved
from warpenv.physics.stepping.fused.kinematics import vec3_at
from warpenv.physics.stepping.fused.lanes import barrier, tally
from warpenv.physics.stepping.fused.records.numbers import (
    UNBOUNDED,
    Coordinate,
    Drive,
    Environment,
    Gear,
    Mass,
    Material,
    Servo,
    Shape,
    Softness,
    Surface,
    vec5,
)
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.source import RAW_SOLREF, Source, solref_of
from warpenv.physics.stepping.fused.spatial import pack, symmetric, z_axis

_POSITION, _VELOCITY = int(newton.JointTargetMode.POSITION), int(newton.JointTargetMode.VELOCITY)
_BOTH = int(newton.JointTargetMode.POSITION_VELOCITY)


@wp.func
def softness_of(solref: wp.vec2, solimp: vec5) -> Softness:
    return Softness(solref, wp.vec2(solimp[0], solimp[1]), wp.vec3(solimp[2], solimp[3], solimp[4]))


@wp.func
def _range(limited: int, bounds: wp.vec2) -> wp.vec2:
    """`limited` is MuJoCo's false, true or auto."""
    return wp.where(limited == 1 or (limited == 2 and bounds[0] < bounds[1]), bounds, wp.vec2(-UNBOUNDED, UNBOUNDED))


@wp.func(inline=True)
def body_pose(w: World, body: int) -> wp.transform:
    """In its link's frame. Body -1 is the world."""
    if body < 0:
        return wp.transform_identity()
    return w.body_poses[body]


@wp.func(inline=True)
def _read_body(w: World, m: Source, world: int, body: int) -> None:
    """Follow the fixed joints up to the link's own body."""
    link = w.body_info[body].link
    pose, above, head = wp.transform_identity(), int(body), -1
    if link >= 0:
        head = w.link_bodies[w.link_info[link].bodies[0]]
    while above >= 0:
        joint = world * m.joints + w.body_info[above].joint
        pose = wp.transform_inverse(m.joint_X_c[joint]) * pose
        if above == head:
            break
        pose = m.joint_X_p[joint] * pose
        above = w.body_info[above].parent
    b = world * m.bodies + body
    mass = moved(Mass(m.body_com[b], m.body_mass[b], pack(m.body_inertia[b])), pose.q)
    mass.com = mass.com + pose.p
    w.body_poses[body] = wp.transform(pose.p, wp.normalize(pose.q))
    w.body_masses[body] = mass


@wp.func(inline=True)
def _read_link(w: World, m: Source, world: int, i: int) -> None:
    info = w.link_info[i]
    head = w.body_info[w.link_bodies[info.bodies[0]]]
    pose = body_pose(w, head.parent) * m.joint_X_p[world * m.joints + head.joint]
    w.joint_poses[i] = wp.transform(pose.p, wp.normalize(pose.q))
    whole, lift = wp.vec4(), wp.vec4()
    for k in range(info.bodies[0], info.bodies[1]):
        part = w.body_masses[w.link_bodies[k]]
        moment = wp.vec4(part.com[0], part.com[1], part.com[2], 1.0) * part.mass
        whole += moment
        lift += moment * m.gravcomp[world * m.bodies + w.link_bodies[k]]
    com, inertia = wp.vec3(whole[0], whole[1], whole[2]) / wp.max(whole[3], 1.0e-30), symmetric()
    for k in range(info.bodies[0], info.bodies[1]):
        part = w.body_masses[w.link_bodies[k]]
        inertia += about_origin(Mass(part.com - com, part.mass, part.inertia)).rotational
    w.link_masses[i] = Mass(com, whole[3], inertia)
    w.lifts[i] = lift
    if info.ball >= 0 and info.free_dof < 0:
        coord = world * m.coords + w.ball_info[info.ball].coord
        w.ball_rests[info.ball] = wp.quat(vec3_at(m.joint_rest_q, coord), m.joint_rest_q[coord + 3])


@wp.func(inline=True)
def _read_servo(w: World, m: Source, world: int, index: int, reference: float) -> None:
    """`reference` is MuJoCo's value of the coordinate where Newton's is 0."""
    if w.servo_count > 0 and w.servo_of[index] >= 0:
        a = world * w.servo_count + w.servo_of[index]
        gear = m.actuator_gear[a][0]
        bias = m.actuator_biasprm[a] * float(m.actuator_biastype[a])
        w.servos[w.servo_of[index]] = Servo(
            wp.vec3(bias[0] + bias[1] * gear * reference, bias[1] * gear, bias[2] * gear),
            m.actuator_gainprm[a][0],
            _range(m.actuator_ctrllimited[a], m.actuator_ctrlrange[a]),
            _range(m.actuator_forcelimited[a], m.actuator_forcerange[a]),
            gear,
        )


@wp.func(inline=True)
def _read_dof(w: World, m: Source, world: int, index: int) -> None:
    info = w.dof_info[index]
    d, drive = world * m.dofs + index, Drive()
    k = (index - w.link_info[info.link].dofs[0]) % 3
    axis, rest, limits = wp.vec3(float(k == 0), float(k == 1), float(k == 2)), 0.0, wp.vec2(-UNBOUNDED, UNBOUNDED)
    if info.target >= 0:
        axis = wp.normalize(m.joint_axis[d])
        rest = m.joint_rest_q[world * m.coords + info.coord]
        limits = wp.vec2(m.joint_limit_lower[d] + m.limit_margin[d], m.joint_limit_upper[d] - m.limit_margin[d])
        mode = m.joint_target_mode[d]
        both = mode == _BOTH
        stiffness = wp.where(both or mode == _POSITION, m.joint_target_ke[d], 0.0)
        feedforward = wp.where(both or mode == _VELOCITY, m.joint_target_kd[d], 0.0)
        damping = wp.where(mode == _POSITION, m.joint_target_kd[d], feedforward)
        drive = Drive(stiffness, damping, feedforward, m.joint_effort_limit[d])
        _read_servo(w, m, world, index, m.dof_ref[d])
    w.axes[index] = axis
    w.drives[index] = drive
    w.coordinates[index] = Coordinate(
        m.joint_stiffness[d], m.joint_damping[d], wp.vec2(rest), limits, m.joint_friction[d], m.joint_armature[d]
    )
    w.softness[2 * index] = softness_of(wp.vec2(), m.solimplimit[d])
    w.softness[2 * index + 1] = softness_of(m.solreffriction[d], m.solimpfriction[d])


@wp.func(inline=True)
def _read_tendon(w: World, m: Source, world: int, tendon: int) -> None:
    t, index, reference, joints_at_rest = world * w.tendon_count + tendon, w.dof_count + tendon, float(0.0), float(0.0)
    for term in range(w.tendon_terms[tendon][0], w.tendon_terms[tendon][1]):
        dof = w.term_info[term].dof
        reference += w.coefficients[term] * m.dof_ref[world * m.dofs + dof]
        joints_at_rest += w.coefficients[term] * w.coordinates[dof].rest[0]
    given = m.tendon_springlength[t]
    rest = wp.vec2(given[0] - reference, wp.max(given) - reference)
    rest = wp.where(given[0] == -1.0, wp.vec2(joints_at_rest), rest)
    limits = _range(m.tendon_limited[t], m.tendon_range[t]) + wp.vec2(1.0, -1.0) * m.tendon_margin[t]
    w.coordinates[index] = Coordinate(
        m.tendon_stiffness[t], m.tendon_damping[t], rest, limits - wp.vec2(reference), m.tendon_frictionloss[t], 0.0
    )
    w.softness[2 * index] = softness_of(wp.vec2(), m.tendon_solimp_limit[t])
    w.softness[2 * index + 1] = softness_of(m.tendon_solref_friction[t], m.tendon_solimp_friction[t])
    _read_servo(w, m, world, index, reference)


@wp.func(inline=True)
def bounded(w: World, k: int, kind: int, pose: wp.transform, size: wp.vec3) -> Shape:
    """Shape k with its bounds, and without a margin."""
    extents = size
    reach = wp.length(size)
    if kind == MESH:
        hull = w.hulls[k]
        pose = wp.transform(wp.transform_point(pose, wp.cw_mul(size, hull.centre)), pose.q)
        extents, reach = wp.cw_mul(wp.abs(size), hull.extents), hull.radius * wp.max(wp.abs(size))
    elif kind == SPHERE or kind == CAPSULE:  # noqa: SIM109
        reach = size[0] + wp.where(kind == CAPSULE, size[1], 0.0)
        extents = wp.vec3(size[0], size[0], reach)
    elif kind == CYLINDER:
        extents, reach = wp.vec3(size[0], size[0], size[1]), wp.length(wp.vec2(size[0], size[1]))
    return Shape(pose, 0.0, size, reach, extents)


@wp.func(inline=True)
def _read_shape(w: World, m: Source, world: int, k: int, widest_margin: float) -> None:
    info = w.shape_info[k]
    s = wp.where(info.own < 0, m.shared_shapes[k], m.first_shape + world * m.own_shape_count + info.own)
    shape = bounded(w, k, info.kind, body_pose(w, info.body) * m.shape_transform[s], m.shape_scale[s])
    pose, margin = shape.pose, m.shape_margin[s]
    w.shapes[k] = Shape(pose, margin, shape.size, shape.reach + wp.max(margin, 0.5 * widest_margin), shape.extents)
    if k < w.plane_count:
        normal = z_axis(pose.q)
        w.planes[k] = wp.vec4(normal[0], normal[1], normal[2], wp.dot(normal, pose.p))

    solref = solref_of(wp.vec2(m.shape_material_ke[s], m.shape_material_kd[s]))
    softness = softness_of(wp.where(m.solref_mode[s] == RAW_SOLREF, m.solref[s], solref), m.geom_solimp[s])
    friction = wp.vec3(m.shape_material_mu[s], m.shape_material_mu_torsional[s], m.shape_material_mu_rolling[s])
    w.surfaces[k] = Surface(softness, m.geom_priority[s], friction, m.condims[k])


@wp.func(inline=True)
def _place_point(w: World, point: int) -> None:
    """A point that is fixed on its link, or else its shape's centre."""
    info = w.point_info[point]
    local = wp.vec3()
    shape = w.shapes[info.shape]
    kind = w.shape_info[info.shape].kind
    corner = info.key % POINTS_PER_PAIR
    height = pair_margin(w, info.key // POINTS_PER_PAIR) + radius_of(Convex(local, shape.pose.q, shape.size, kind, 0))
    if kind == CAPSULE:
        local[2] = wp.where(corner == 0, shape.size[1], -shape.size[1])
    if kind == BOX:
        for axis in range(3):
            local[axis] = wp.where((corner & (1 << axis)) != 0, shape.size[axis], -shape.size[axis])
    local = wp.transform_point(shape.pose, local)
    w.points[point] = wp.vec4(local[0], local[1], local[2], height)


@wp.func(inline=True)
def read_parameters(w: World, m: Source, world: int) -> None:
    """All but the ties and the weights, which need the frames."""
    w.environment[0] = Environment(m.gravity[world], m.impratio[world])
    for body in range(w.lane, w.body_count, w.lanes):
        _read_body(w, m, world, body)
    for d in range(w.lane, w.dof_count, w.lanes):
        _read_dof(w, m, world, d)
    for term in range(w.lane, w.term_count, w.lanes):
        w.coefficients[term] = 1.0
        if w.term_info[term].entry >= 0:
            w.coefficients[term] = m.tendon_coef[world * m.entries + w.term_info[term].entry]
    for k in range(w.lane, w.gear_count, w.lanes):
        e = world * m.equalities + w.gear_info[k].equality
        softness = softness_of(m.eq_solref[e], m.eq_solimp[e])
        w.gears[k] = Gear(softness, int(m.equality_constraint_enabled[e]), m.equality_constraint_polycoef[e])
    widest_margin = float(0.0)
    for k in range(w.explicit_count):
        p = world * w.explicit_count + k
        softness, widest_margin = (
            softness_of(m.pair_solref[p], m.pair_solimp[p]),
            wp.max(widest_margin, m.pair_margin[p]),
        )
        w.materials[k] = Material(
            softness, m.pair_condim[p], m.pair_friction[p], m.pair_margin[p], m.pair_solreffriction[p]
        )
    barrier()
    for i in range(w.lane, w.link_count, w.lanes):
        _read_link(w, m, world, i)
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        _read_tendon(w, m, world, tendon)
    for k in range(w.lane, w.shape_count, w.lanes):
        _read_shape(w, m, world, k, widest_margin)
    barrier()
    for point in range(w.lane, w.point_count, w.lanes):
        _place_point(w, point)


@wp.func(inline=True)
def compare_with_nominal(w: World) -> None:
    differs = int(0)
    for section in range(w.section_count):
        changed = int(0)
        for k in range(w.sections[section] + w.lane, w.sections[section + 1], w.lanes):
            changed |= w.own[k] ^ w.nominal[k]
        differs |= wp.min(tally(changed != 0)[1], 1) << section
    w.differs[0] = differs
