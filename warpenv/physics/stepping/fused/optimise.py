"""Newton's method on MuJoCo's convex cost, and what follows from its solution.

The cost is quadratic once it is known which rows are active, so each iteration solves for a guess of that set and
stops when the solution agrees with it. The line search needs no mass matrix: each iterate is the motion under known
constraint forces, so the slope of the cost along a step is `sum(step * (those forces - the rows' own forces))`.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.articulated import (
    accelerate,
    couple,
    edge_stiffness,
    factorise,
    level_start,
    rigid_inertia,
    row_line,
)
from warpenv.physics.stepping.fused.constraints import UNBOUNDED, allocate, point_slot, tendon_coupling
from warpenv.physics.stepping.fused.lanes import anywhere, barrier, fence, tally, total
from warpenv.physics.stepping.fused.records import Contact, Problem, Row, World
from warpenv.physics.stepping.fused.spatial import Spatial, force_at, momentum, motion_at, plus, wrench_from

_MAX_ITERATIONS = 40
_FULL_STEPS = 4
"""So many steps skip the line search. Nearly every solve ends within them, and in as few iterations as with it."""

_LINE_EVALUATIONS = 12
_LINE_TOLERANCE = 0.01
_TOLERANCE = 1.0e-4
"""How far [m/s^2 or rad/s^2] a row may lie on the wrong side of its kink."""


@wp.func
def _edges(x: wp.vec3) -> wp.vec4:
    return wp.vec4(x[0] + x[1], x[0] - x[1], x[0] + x[2], x[0] - x[2])


@wp.func
def _trial_force(contact: Contact) -> wp.vec3:
    force = -wp.cw_mul(edge_stiffness(contact), _edges(contact.trial))
    return wp.vec3(force[0] + force[1] + force[2] + force[3], force[0] - force[1], force[2] - force[3])


@wp.func
def _trial_row_force(row: Row) -> float:
    line = row_line(row)
    return line[1] - line[0] * row.trial


@wp.func
def _row_force(row: Row, residual: float) -> float:
    return wp.clamp(-row.stiffness * residual, row.bounds[0], row.bounds[1])


@wp.func(inline=True)
def _row_count(problem: Problem) -> int:
    return problem.joint_row_count + problem.coupling_count


@wp.func(inline=True)
def _disagrees(w: World, problem: Problem) -> bool:
    """Set each row's `trial` residual from the accelerations, and say whether any has left its guessed piece."""
    wrong = bool(False)
    for k in range(w.lane, problem.contact_count, w.lanes):
        contact = problem.contacts[k]
        x, t = motion_at(w.sweeps[int(contact.link)].acceleration, contact.arm).linear - contact.target, contact.tangent
        trial = wp.vec3(x[2], t[0] * x[0] + t[1] * x[1], t[0] * x[1] - t[1] * x[0])
        problem.contacts[k].trial = trial
        edges = _edges(trial)
        for edge in range(4):
            wrong = wrong or wp.where((contact.active & (1 << edge)) != 0, edges[edge], -edges[edge]) > _TOLERANCE
    for k in range(w.lane, _row_count(problem), w.lanes):
        row = problem.rows[k]
        if k < problem.joint_row_count:
            row.trial = w.links[row.slot >> 1].acceleration - row.target
            problem.rows[k].trial = row.trial
        wrong = wrong or wp.abs(_trial_row_force(row) - _row_force(row, row.trial)) > _TOLERANCE * row.stiffness
    return tally(wrong, w.lane, w.lanes)[1] > 0


@wp.func(inline=True)
def _inertial_slope(w: World, problem: Problem) -> wp.vec2:
    """The slope of the smooth part of the cost along the step, at its start, and its curvature."""
    slope = wp.vec2()
    for k in range(w.lane, problem.contact_count, w.lanes):
        contact = problem.contacts[k]
        step = contact.trial - contact.residual
        slope += wp.vec2(wp.dot(step, contact.force), wp.dot(step, _trial_force(contact) - contact.force))
    for k in range(w.lane, _row_count(problem), w.lanes):
        row = problem.rows[k]
        slope += (row.trial - row.residual) * wp.vec2(row.force, _trial_row_force(row) - row.force)
    return wp.vec2(total(slope[0], w.lanes), total(slope[1], w.lanes))


@wp.func(inline=True)
def _row_slope(w: World, problem: Problem, alpha: float) -> wp.vec2:
    """The slope and curvature of the rows' cost, `alpha` of the way along the step."""
    slope = wp.vec2()
    for k in range(w.lane, problem.contact_count, w.lanes):
        contact = problem.contacts[k]
        change = contact.trial - contact.residual
        edges, steps = _edges(contact.residual + alpha * change), _edges(change)
        for edge in range(4):
            slope += wp.where(edges[edge] < 0.0, contact.stiffness * steps[edge], 0.0) * wp.vec2(
                edges[edge], steps[edge]
            )
    for k in range(w.lane, _row_count(problem), w.lanes):
        row = problem.rows[k]
        step = row.trial - row.residual
        row.residual = row.residual + alpha * step
        slope += step * wp.vec2(-_row_force(row, row.residual), step * row_line(row)[0])
    return wp.vec2(total(slope[0], w.lanes), total(slope[1], w.lanes))


@wp.func(inline=True)
def _line_search(w: World, problem: Problem, wanted: bool) -> float:
    """The root of the cost's piecewise linear slope, by Newton's method within a bracket."""
    inertial = _inertial_slope(w, problem)
    start = inertial[0] + _row_slope(w, problem, 0.0)[0]
    alpha, lower, upper, searching, evaluations = float(1.0), float(0.0), float(UNBOUNDED), bool(wanted), int(0)
    while anywhere(searching):
        at = _row_slope(w, problem, alpha) + wp.vec2(inertial[0] + alpha * inertial[1], inertial[1])
        evaluations += 1
        searching = searching and wp.abs(at[0]) > _LINE_TOLERANCE * wp.abs(start) and evaluations < _LINE_EVALUATIONS
        if searching:
            lower, upper = wp.where(at[0] < 0.0, alpha, lower), wp.where(at[0] < 0.0, upper, alpha)
            alpha -= at[0] / at[1]
            if not (lower < alpha and alpha < upper):
                alpha = wp.min(0.5 * (lower + upper), 2.0 * lower + 0.5)
    return alpha


@wp.func(inline=True)
def _advance(w: World, problem: Problem, alpha: float) -> None:
    for k in range(w.lane, problem.contact_count, w.lanes):
        contact = problem.contacts[k]
        residual, active = wp.lerp(contact.residual, contact.trial, alpha), 0
        for edge in range(4):
            active |= wp.where(_edges(residual)[edge] < 0.0, 1 << edge, 0)
        problem.contacts[k].active = active
        problem.contacts[k].residual = residual
        problem.contacts[k].force = wp.lerp(contact.force, _trial_force(contact), alpha)
    for k in range(w.lane, _row_count(problem), w.lanes):
        row = problem.rows[k]
        problem.rows[k].residual = wp.lerp(row.residual, row.trial, alpha)
        problem.rows[k].force = wp.lerp(row.force, _trial_row_force(row), alpha)


@wp.func(inline=True)
def solve(w: World, problem: Problem) -> None:
    """Leave the accelerations in the links and the residuals in `trial`, and keep the active set for the next step.

    A world that has converged repeats its last iteration, to the bit, while others of its warp go on.
    """
    iterations, searching = int(0), bool(True)
    while anywhere(searching):
        factorise(w, problem, True)
        couple(w, problem)
        accelerate(w, False)
        iterations += 1
        searching = _disagrees(w, problem) and iterations < _MAX_ITERATIONS
        alpha = 1.0
        if iterations > _FULL_STEPS and anywhere(searching):
            alpha = _line_search(w, problem, searching)
        if searching:
            _advance(w, problem, alpha)
        barrier()

    for k in range(w.lane, problem.contact_count, w.lanes):
        w.warmstart[point_slot(w, int(problem.contacts[k].point))] = float(15 - problem.contacts[k].active)
    for k in range(w.lane, _row_count(problem), w.lanes):
        if problem.rows[k].slot >= 0:
            w.warmstart[problem.rows[k].slot] = problem.rows[k].trial


@wp.func(inline=True)
def _contact_wrench(w: World, problem: Problem, i: int) -> Spatial:
    wrench, span = Spatial(), w.links[i].contacts
    if w.point_count > 0:
        for k in range(int(span[0]), int(span[1])):
            contact = problem.contacts[k]
            f, t = _trial_force(contact), contact.tangent
            force = wp.vec3(t[0] * f[1] - t[1] * f[2], t[1] * f[1] + t[0] * f[2], f[0])
            wrench = plus(wrench, force_at(force, contact.arm))
    for k in range(problem.coupling_count):
        coupling = problem.couplings[k]
        if int(coupling.first) == i or int(coupling.second) == i:
            force = coupling.direction * _trial_row_force(problem.rows[problem.joint_row_count + k])
            pushed = int(coupling.second) == i
            arm = wp.where(pushed, coupling.second_arm, coupling.first_arm)
            wrench = plus(wrench, force_at(wp.where(pushed, force, -force), arm))
    return wrench


@wp.func(inline=True)
def write_forces(w: World, problem: Problem) -> None:
    """Write each body's net contact force, and the wrench from its parent, which replaces the link's bias."""
    joint_wrenches = w.joint_wrenches and w.wants_wrenches
    if not (joint_wrenches or w.contact_forces):
        return
    for i in range(w.lane, w.link_count, w.lanes):
        body = w.link_info[i].body
        contact, link = _contact_wrench(w, problem, i), w.links[i]
        if w.contact_forces and body >= 0:
            w.contact_f[body] = contact.linear
        if joint_wrenches:
            needed = plus(momentum(rigid_inertia(link), w.sweeps[i].acceleration), link.bias)
            w.links[i].bias = Spatial(needed.angular - contact.angular, needed.linear - contact.linear)
    barrier()
    if not joint_wrenches:
        return
    for level in range(w.depth - 2, -1, -1):
        for i in range(level_start(w, level) + w.lane, level_start(w, level + 1), w.lanes):
            wrench = w.links[i].bias
            children = w.links[i].children
            for child in range(int(children[0]), int(children[1])):
                wrench = plus(wrench, wrench_from(w.links[child].bias, w.links[child].offset))
            w.links[i].bias = wrench
        barrier()
    for i in range(w.lane, w.link_count, w.lanes):
        body = w.link_info[i].body
        about_com = wrench_from(w.links[i].bias, -w.links[i].com)
        if body >= 0:
            w.parent_f[body] = wp.spatial_vector(about_com.linear, about_com.angular)


@wp.func(inline=True)
def damp_implicitly(w: World) -> None:
    """Take the accelerations from `a` to `(M + dt D)^-1 M a`, by solving for the change. Without damping it is 0."""
    damped = bool(w.has_loose_bodies)
    for index in range(w.lane, w.link_count + w.tendon_count, w.lanes):
        damped = damped or w.damping[index] != 0.0
    if not anywhere(damped):
        return
    for i in range(w.lane, w.link_count, w.lanes):
        added = w.dt * w.damping[i]
        w.links[i].armature = w.links[i].armature + added
        w.links[i].torque = wp.where(added == 0.0, 0.0, -added * w.links[i].acceleration)
    fence()
    problem = allocate(w, 0, 0, w.strand_count)
    for k in range(w.lane, w.strand_count, w.lanes):
        strand, row, target = w.strands[k], Row(), float(0.0)
        for term in range(strand.terms[0], strand.terms[1]):
            target -= w.coefficients[term] * w.links[w.term_info[term].link].acceleration
        row.stiffness = w.dt * w.damping[w.link_count + strand.tendon]
        row.target = target
        row.bounds = wp.vec2(-UNBOUNDED, UNBOUNDED)
        problem.rows[k] = row
        problem.couplings[k] = tendon_coupling(strand.terms)
    barrier()
    factorise(w, problem, False)
    if w.strand_count > 0:
        couple(w, problem)
    accelerate(w, True)
