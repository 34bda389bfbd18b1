"""MuJoCo's `implicitfast` integrator: from the constrained accelerations to the next state."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.kinematics import com_swing, unit
from warpenv.physics.stepping.fused.lanes import barrier, tally
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Problem, Row, put
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import Spatial, rotate, unpack


@wp.func(inline=True)
def add_accelerations(w: World, solved: bool) -> None:
    """Add the solution in `pivots` to the DOFs' accelerations."""
    for d in range(w.lane, wp.where(solved, w.dof_count, 0), w.lanes):
        w.dofs[d].acceleration = w.dofs[d].acceleration + w.pivots[d].acceleration
    barrier()


@wp.func(inline=True)
def pose_damping(w: World) -> Problem:
    """The problem whose solution takes the accelerations from `a` to `(M + dt D)^-1 M a`. It is closed if D is 0."""
    damped = bool(False)
    for i in range(w.lane, w.link_count, w.lanes):
        w.inertias[i].bias = Spatial()
        w.links[i].patch = -1
    for d in range(w.lane, w.dof_count, w.lanes):
        dof = w.dofs[d]
        added = w.dt * dof.damping
        w.dofs[d].armature = dof.armature + added
        w.dofs[d].torque = -added * dof.acceleration
        w.dofs[d].rows = wp.vec2()
        damped = damped or added != 0.0
    rows = int(0)
    for base in range(0, w.strand_count, w.lanes):
        strand = w.strands[wp.min(base + w.lane, w.strand_count - 1)]
        row, target = Row(), float(0.0)
        row.stiffness = w.dt * w.dofs[w.dof_count + strand.tendon].damping
        resists = base + w.lane < w.strand_count and row.stiffness != 0.0
        place = tally(resists)
        if resists:
            for term in range(strand.terms[0], strand.terms[1]):
                target -= w.coefficients[term] * w.dofs[w.term_info[term].dof].acceleration
            row.target = target
            row.bounds = wp.vec2(-UNBOUNDED, UNBOUNDED)
            row.terms = wp.vec2s(strand.terms)
            put(w.rows, rows + place[0], row)
        rows += place[1]
    barrier()
    problem = Problem()
    problem.open = tally(damped)[1] + rows > 0
    problem.rows = rows
    problem.couples = problem.rows > 0
    return problem


@wp.func(inline=True)
def _steady_spin(w: World, link: int, first: int) -> None:
    """Make the gyroscopic forces of a lone free body implicit, by one solve for its angular acceleration."""
    body = w.inertias[link]
    inertia, moment = unpack(body.rotational), wp.skew(body.moment)
    rotor, give, spin, before = wp.mat33(), wp.mat33(), wp.vec3(), wp.vec3()
    for k in range(3):
        slide = w.dofs[first + k]
        hinge = w.dofs[first + 3 + k]
        give += wp.outer(slide.axis, slide.axis) / (body.mass + slide.armature)
        rotor += wp.outer(hinge.axis, hinge.axis) * hinge.armature
        spin += hinge.axis * hinge.speed
        before += hinge.axis * hinge.acceleration
    centripetal = -w.dt * (wp.skew(wp.cross(spin, body.moment)) + wp.skew(spin) * moment)
    gyroscopic = w.dt * (wp.skew(spin) * inertia - wp.skew(inertia * spin)) - moment * give * centripetal
    felt = inertia + rotor + moment * give * moment
    scale = 1.0 / wp.trace(felt)  # This keeps the determinant of a small body within float32.
    after = wp.inverse((felt + gyroscopic) * scale) * (felt * before * scale)
    linear = give * (moment * (after - before) - centripetal * after)
    for k in range(3):
        w.dofs[first + k].acceleration = w.dofs[first + k].acceleration + wp.dot(w.dofs[first + k].axis, linear)
        w.dofs[first + 3 + k].acceleration = wp.dot(w.dofs[first + 3 + k].axis, after)


@wp.func
def _turn(rotation: wp.vec3) -> wp.quat:
    """The quaternion of a rotation vector. Small angles take a series, since fast sines have an absolute error."""
    half = 0.5 * wp.length(rotation)
    square = half * half
    sinc = wp.where(half < 0.2, 1.0 - square / 6.0 * (1.0 - square / 20.0), wp.sin(half) / half)
    return wp.quat(rotation * (0.5 * sinc), wp.cos(half))


@wp.func(inline=True)
def _turn_ball(w: World, k: int) -> None:
    ball = w.ball_info[k]
    spin = wp.vec3()
    for axis in range(3):
        spin[axis] = w.dofs[ball.dof + axis].speed
    turn = unit(w.turns[k] * _turn(w.dt * spin))
    free_dof = w.link_info[ball.link].free_dof
    outer_spin, swing = rotate(turn, spin), com_swing(w, ball.link, turn, spin)
    w.turns[k] = turn
    for part in range(4):
        w.next_q[ball.coord + part] = turn[part]
    for axis in range(3):
        w.next_qd[ball.dof + axis] = outer_spin[axis]
        if free_dof >= 0:
            w.next_qd[free_dof + axis] = w.dofs[free_dof + axis].speed + swing[axis]


@wp.func
def advance(position: float, step: float) -> tuple[float, float]:
    """The sum, and what it lacks through rounding."""
    moved = position + step
    return moved, step - (moved - position)


@wp.func(inline=True)
def integrate(w: World) -> None:
    """Advance the DOFs and balls by semi-implicit Euler, and write them to `next_q` and `next_qd`."""
    if w.has_lone_bodies:
        for k in range(w.lane, w.ball_count, w.lanes):
            if w.ball_info[k].alone != 0:
                _steady_spin(w, w.ball_info[k].link, w.ball_info[k].dof - 3)
        barrier()
    for d in range(w.lane, w.dof_count, w.lanes):
        dof = w.dofs[d]
        info = w.dof_info[d]
        speed = dof.speed + w.dt * dof.acceleration
        position = dof.position + w.dt * speed
        if w.free_count > 0 and info.link < w.free_count and info.coord >= 0:
            # Far from the origin a slow body moves by less than float32 can tell, so what is lost is carried over.
            k = 3 * info.link + d - w.link_info[info.link].free_dof
            position, remainder = advance(dof.position, w.dt * speed + w.remainders[k])
            w.remainders[k] = remainder
        w.dofs[d].speed = speed
        if info.coord >= 0:
            w.dofs[d].position = position
            w.next_q[info.coord] = position
        if info.target >= 0:
            w.next_qd[d] = speed
    barrier()
    for k in range(w.lane, w.ball_count, w.lanes):
        _turn_ball(w, k)
    barrier()
