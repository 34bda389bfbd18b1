"""The parameters that MuJoCo takes from the reference pose: the far ends of ties, and every `invweight`."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.articulated import climb, factorise
from warpenv.physics.stepping.fused.coupling import whiten_terms
from warpenv.physics.stepping.fused.dense import clear, dot
from warpenv.physics.stepping.fused.forces import about_origin, moved
from warpenv.physics.stepping.fused.kinematics import find_frames, frame_of, new_dof, vec3_at
from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.parameters import body_pose, softness_of
from warpenv.physics.stepping.fused.records.numbers import Tie, Weight
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.source import DEFAULT_SOLREF, RAW_SOLREF, Source, solref_of
from warpenv.physics.stepping.fused.spatial import Spatial, compose, force_at, rotate


@wp.func(inline=True)
def pose_at_reference(w: World, m: Source, world: int) -> None:
    """Joints are at 0, and free bodies where the model has them. The tree is factorised there."""
    for d in range(w.lane, w.dof_count, w.lanes):
        dof = new_dof(w, d)
        info = w.dof_info[d]
        if info.target < 0 and info.coord >= 0:
            dof.position = m.joint_q[world * m.coords + info.coord]
        dof.armature = w.coordinates[d].armature
        w.dofs[d] = dof
    for k in range(w.lane, w.ball_count, w.lanes):
        ball = w.ball_info[k]
        coord = world * m.coords + ball.coord
        given = wp.normalize(wp.quat(vec3_at(m.joint_q, coord), m.joint_q[coord + 3]))
        w.turns[k] = wp.where(w.link_info[ball.link].free_dof >= 0, given, wp.quat_identity())
    barrier()
    find_frames(w)
    for d in range(w.lane, w.dof_count, w.lanes):
        w.dofs[d].axis = rotate(frame_of(w, w.dof_info[d].parent_link).rotation, w.dofs[d].axis)
    for i in range(w.lane, w.link_count, w.lanes):
        w.inertias[i] = about_origin(moved(w.link_masses[i], w.frames[i].rotation))
    barrier()
    factorise(w, True)


@wp.func(inline=True)
def _link_pose(w: World, body: int) -> wp.transform:
    frame = frame_of(w, wp.where(body < 0, -1, w.body_info[wp.max(body, 0)].link))
    return compose(frame.position, frame.rotation, wp.transform_identity())


@wp.func(inline=True)
def read_ties(w: World, m: Source, world: int, attach: bool) -> None:
    """A connect has one anchor, and so has a weld without a pose. Only if `attach` is the other found anew."""
    for k in range(w.lane, w.tie_count, w.lanes):
        info = w.tie_info[k]
        tie = w.ties[k]
        e, leads = world * m.equalities + info.equality, info.leader != 0
        one, two = wp.where(leads, info.bodies[1], info.bodies[0]), wp.where(leads, info.bodies[0], info.bodies[1])
        anchor = wp.transform(m.equality_constraint_anchor[e], wp.quat_identity())
        given = m.equality_constraint_relpose[e]
        between = wp.transform_inverse(_link_pose(w, one) * body_pose(w, one))
        between = between * _link_pose(w, two) * body_pose(w, two)
        on_one, on_two = (
            wp.where(leads, tie.given_second, tie.given_first),
            wp.where(leads, tie.given_first, tie.given_second),
        )
        if info.welds == 0:
            on_one = anchor
            on_two = wp.where(attach, wp.transform_inverse(between) * anchor, on_two)
        elif wp.length_sq(given.q) > 0.0:
            on_one = wp.transform(given.p, wp.normalize(given.q))
            on_two = anchor
        else:
            on_one = wp.where(attach, between * anchor, on_one)
            on_two = anchor
        first, second = wp.where(leads, on_two, on_one), wp.where(leads, on_one, on_two)
        w.ties[k] = Tie(
            softness_of(m.eq_solref[e], m.eq_solimp[e]),
            int(m.equality_constraint_enabled[e]),
            body_pose(w, info.bodies[0]) * first,
            wp.where(info.welds != 0, m.equality_constraint_torquescale[e], 0.0),
            body_pose(w, info.bodies[1]) * second,
            first,
            second,
        )


@wp.func(inline=True)
def _mobility(w: World, first: int, applied: Spatial, torque: float) -> float:
    """`f^T M^-1 f` for a wrench and a torque at a DOF."""
    d, wrench, push, result = int(first), Spatial(applied.angular, applied.linear), float(torque), float(0.0)
    while d >= 0:
        parent, passed, y = climb(w, d, wrench, push)
        d = parent
        wrench = passed
        push, result = 0.0, result + y * y
    return result


@wp.func(inline=True)
def _body_weights(w: World, body: int) -> wp.vec2:
    link = w.body_info[body].link
    if w.body_info[body].plain_slider != 0:
        return wp.vec2(1.0 / w.body_masses[body].mass, 0.0)
    weights = wp.vec2()
    for k in range(wp.where(link < 0, 0, wp.where(w.tie_count > 0, 6, wp.where(w.shape_count > 0, 3, 0)))):
        axis = wp.vec3(float(k % 3 == 0), float(k % 3 == 1), float(k % 3 == 2))
        push = force_at(axis, rotate(w.frames[link].rotation, w.body_masses[body].com))
        mobility = _mobility(w, w.link_info[link].dofs[1] - 1, wp.where(k < 3, push, Spatial(axis, wp.vec3())), 0.0)
        weights += wp.where(k < 3, wp.vec2(mobility, 0.0), wp.vec2(0.0, mobility)) / 3.0
    return weights


@wp.func(inline=True)
def _dof_weight(w: World, m: Source, world: int, index: int) -> Weight:
    """The three DOFs of a ball, and the three slides of a free joint, share their mean."""
    info = w.dof_info[index]
    first = index
    count, invweight = 1, float(0.0)
    if info.target < 0:
        first, count = index - (index - w.link_info[info.link].dofs[0]) % 3, 3
    for k in range(first, first + count):
        invweight += _mobility(w, k, Spatial(), 1.0) / float(count)
    if w.body_info[w.link_bodies[w.link_info[info.link].bodies[0]]].plain_slider != 0:
        invweight = 1.0 / w.link_masses[info.link].mass
    d = world * m.dofs + index
    solref = m.solreflimit[d]
    most = m.solimplimit[d][1]
    gains = wp.vec2(m.joint_limit_ke[d], m.joint_limit_kd[d])
    if m.solreflimit_mode[d] == DEFAULT_SOLREF and gains == m.solreflimit_gain_baseline[d]:
        solref = solref_of(wp.vec2())
    elif m.solreflimit_mode[d] != RAW_SOLREF:
        solref = solref_of(gains * wp.where(most < 1.0, invweight * (1.0 - most), 1.0))
    return Weight(invweight, solref)


@wp.func(inline=True)
def find_weights(w: World, m: Source, world: int) -> None:
    """MuJoCo's `invweight` is the inverse inertia at the reference pose."""
    for body in range(w.lane, w.body_count, w.lanes):
        w.body_weights[body] = _body_weights(w, body)
    for d in range(w.lane, w.dof_count, w.lanes):
        w.weights[d] = _dof_weight(w, m, world, d)
    for tendon in range(w.lane, w.tendon_count, w.lanes):
        work = w.workspace.far
        start = w.lane * w.width
        clear(work, start, w.width)
        whiten_terms(w, w.tendon_terms[tendon], 1.0, work, start)
        solref = m.tendon_solref_limit[world * w.tendon_count + tendon]
        w.weights[w.dof_count + tendon] = Weight(dot(work, start, start, w.width), solref)
    barrier()
