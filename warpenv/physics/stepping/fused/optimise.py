"""Newton's method on MuJoCo's convex cost.

Each iteration replaces every constraint by the spring that it is at the iterate, and solves that quadratic problem. It
stops when the constraints' own forces at the solution agree with the springs'. The line search needs no mass matrix:
each iterate is the motion under known constraint forces, so the slope of the cost along a step is
`sum(step * (those forces - the constraints' own forces))`.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.articulated import accelerate, factorise
from warpenv.physics.stepping.fused.cones import (
    Cone,
    both,
    cone_at,
    contact_count,
    force_of,
    hessian_at,
    inner,
    residual_of,
    set_iterate,
    set_trial,
    stiffness_block,
    times,
    trial_of,
)
from warpenv.physics.stepping.fused.coupling import couple
from warpenv.physics.stepping.fused.lanes import anywhere, barrier, from_later_lane, run_length, tally, total
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Patch, Problem, Row, item, memory_of
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.rows import row_force, row_line
from warpenv.physics.stepping.fused.spatial import Articulated, Spatial, joined, magnified, minus, motion_at, vec6

_FULL_STEPS = 4
"""So many steps with pyramidal cones skip the line search. Nearly every solve ends within them, and no later."""

_LINE_EVALUATIONS = 12
_LINE_TOLERANCE = 0.01
_TOLERANCE, _ROUNDING = 1.0e-4, 2.0e-6
"""A force may be off by its stiffness times an acceleration: the first figure, plus the second times the residual."""

_STRICT, _DOUBLINGS = 7, 7
"""After so many iterations the tolerance doubles with each, so many times. Under accelerations of thousands of m/s^2,
rounding alone can put a contact that barely touches on the wrong side for ever."""


@wp.func(inline=True)
def relative_motion(w: World, patch: Patch) -> Spatial:
    """The acceleration of a patch's second link against its first, at the patch's point."""
    motion = w.motions[int(patch.links[1])]
    if w.has_couplings and int(patch.links[0]) >= 0:
        return minus(motion_at(motion, patch.second_arm), motion_at(w.motions[int(patch.links[0])], patch.first_arm))
    return motion


@wp.func(inline=True)
def _block_from_later_lane(block: Articulated, distance: int) -> Articulated:
    other = Articulated()
    for k in range(6):
        other.angular[k] = from_later_lane(block.angular[k], distance)
        other.linear[k] = from_later_lane(block.linear[k], distance)
    for k in range(3):
        other.bias.angular[k] = from_later_lane(block.bias.angular[k], distance)
        other.bias.linear[k] = from_later_lane(block.bias.linear[k], distance)
        for column in range(3):
            other.mixed[k, column] = from_later_lane(block.mixed[k, column], distance)
    return other


@wp.func(inline=True)
def _linearise_contacts(w: World, count: int) -> None:
    """Sum the contacts' blocks into their patches. A lane takes a contact, and neighbours add up by halves."""
    base = int(0)
    while anywhere(base < count):
        k = base + w.lane
        cone = cone_at(w, wp.max(wp.min(k, count - 1), 0))
        block, patch, leads = (
            stiffness_block(w, cone),
            int(cone.contact.patch),
            k >= count or int(cone.contact.leads) != 0,
        )
        followers, distance = run_length(leads), int(1)
        while anywhere(distance <= followers):
            block = joined(block, magnified(_block_from_later_lane(block, distance), float(distance <= followers)))
            distance *= 2
        if k < count and (leads or w.lane == 0):
            patches = memory_of(w.patches, patch)
            if not leads:
                block = joined(block, patches[patch].stiffness)
            patches[patch].stiffness = block
        barrier()
        base += w.lanes


@wp.func
def _as_armature(row: Row) -> wp.vec2:
    line = row_line(row)
    return wp.vec2(line[0], line[1] + line[0] * row.target)


@wp.func(inline=True)
def _linearise_rows(w: World, count: int) -> None:
    """Hand each DOF its rows. One that has both a limit and dry friction gets them from the first."""
    for k in range(w.lane, count, w.lanes):
        row, before, after = item(w.rows, k), item(w.rows, wp.max(k - 1, 0)), item(w.rows, wp.min(k + 1, count - 1))
        if before.slot != (row.slot ^ 1):
            shared = after.slot == (row.slot ^ 1)
            w.dofs[row.slot >> 1].rows = _as_armature(row) + wp.where(shared, _as_armature(after), wp.vec2())
    barrier()


@wp.func(inline=True)
def _spring_force(w: World, cone: Cone, x: vec6) -> vec6:
    """The force at `x` of the spring that stands for the contact in this iteration."""
    return -times(w, hessian_at(w, cone.contact, residual_of(cone)), x)


@wp.func
def _row_spring_force(row: Row) -> float:
    line = row_line(row)
    return line[1] - line[0] * row.trial


@wp.func(inline=True)
def _acceleration(w: World, terms: wp.vec2s) -> float:
    result = float(0.0)
    for term in range(int(terms[0]), int(terms[1])):
        result += w.coefficients[term] * w.pivots[w.term_info[term].dof].acceleration
    return result


@wp.func(inline=True)
def _try_solution(w: World, problem: Problem, take: bool, tolerance: float) -> bool:
    """Set the `trial` residuals, move the iterate there if `take`, and say whether any spring was wrong."""
    wrong = bool(False)
    for k in range(w.lane, contact_count(w, problem), w.lanes):
        cone = cone_at(w, k)
        contact = cone.contact
        spin = cone.spin
        motion = motion_at(relative_motion(w, item(w.patches, int(contact.patch))), contact.arm)
        trial = both(
            contact.directions * motion.linear - contact.target, spin.directions * motion.angular - spin.target
        )
        force = _spring_force(w, cone, trial)
        error = force + times(w, hessian_at(w, contact, trial), trial)
        allowed = contact.stiffness * (tolerance + _ROUNDING * wp.sqrt(inner(w, trial, trial)))
        wrong = wrong or inner(w, error, error) > allowed * allowed
        set_trial(w, k, trial)
        if take:
            set_iterate(w, k, trial, force)
    for k in range(w.lane, problem.rows, w.lanes):
        rows = memory_of(w.rows, k)
        row = rows[k]
        if w.term_count == 0 or k < problem.dof_rows:
            row.trial = w.pivots[row.slot >> 1].acceleration - row.target
        else:
            row.trial = _acceleration(w, row.terms) - row.slope * _acceleration(w, row.other_terms) - row.target
        push = _row_spring_force(row)
        wrong = wrong or wp.abs(push - row_force(row, row.trial)) > tolerance * row.stiffness
        rows[k].trial = row.trial
        if take:
            rows[k].residual = row.trial
            rows[k].force = push
    return tally(wrong)[1] > 0


@wp.func(inline=True)
def _slope(w: World, problem: Problem, alpha: float) -> wp.vec2:
    """The slope and curvature of the cost, `alpha` of the way from the iterate to the trial."""
    slope = wp.vec2()
    for k in range(w.lane, contact_count(w, problem), w.lanes):
        cone = cone_at(w, k)
        step, change = trial_of(cone) - residual_of(cone), _spring_force(w, cone, trial_of(cone)) - force_of(cone)
        x = residual_of(cone) + alpha * step
        hessian = hessian_at(w, cone.contact, x)
        excess = force_of(cone) + alpha * change + times(w, hessian, x)
        slope += wp.vec2(inner(w, step, excess), inner(w, step, change + times(w, hessian, step)))
    for k in range(w.lane, problem.rows, w.lanes):
        row = item(w.rows, k)
        stride, growth = row.trial - row.residual, _row_spring_force(row) - row.force
        row.residual = row.residual + alpha * stride
        surplus = row.force + alpha * growth - row_force(row, row.residual)
        slope += stride * wp.vec2(surplus, growth + stride * row_line(row)[0])
    return wp.vec2(total(slope[0]), total(slope[1]))


@wp.func(inline=True)
def _line_search(w: World, problem: Problem) -> float:
    """The root of the slope, by Newton's method within a bracket."""
    alpha, lower, upper, start = float(0.0), float(0.0), float(UNBOUNDED), float(0.0)
    searching, evaluations = bool(problem.open), int(0)
    while anywhere(searching):
        at = _slope(w, problem, alpha)
        if evaluations == 0:
            # A slope that starts uphill means that rounding has spoilt the iterate's forces. A full step renews them.
            start, alpha, searching = -at[0], 1.0, searching and at[0] < 0.0
        else:
            searching = searching and wp.abs(at[0]) > _LINE_TOLERANCE * start and evaluations < _LINE_EVALUATIONS
            if searching:
                lower, upper = wp.where(at[0] < 0.0, alpha, lower), wp.where(at[0] < 0.0, upper, alpha)
                alpha -= at[0] / at[1]
                if not (lower < alpha and alpha < upper):
                    alpha = wp.min(0.5 * (lower + upper), 2.0 * lower + 0.5)
        evaluations += 1
    return alpha


@wp.func(inline=True)
def _advance(w: World, problem: Problem, alpha: float) -> None:
    for k in range(w.lane, contact_count(w, problem), w.lanes):
        cone = cone_at(w, k)
        force = wp.lerp(force_of(cone), _spring_force(w, cone, trial_of(cone)), alpha)
        set_iterate(w, k, wp.lerp(residual_of(cone), trial_of(cone), alpha), force)
    for k in range(w.lane, problem.rows, w.lanes):
        rows = memory_of(w.rows, k)
        row = rows[k]
        rows[k].residual = wp.lerp(row.residual, row.trial, alpha)
        rows[k].force = wp.lerp(row.force, _row_spring_force(row), alpha)


@wp.func(inline=True)
def solve(w: World, posed: Problem) -> wp.vec2i:
    """Leave the accelerations in `pivots` and `motions`. Returns the iterations, and 1 if they did not suffice.

    A world that has converged goes on with an empty problem, while the others of its warp finish.
    """
    problem, iterations, outcome = wp.where(posed.open, posed, Problem()), int(0), wp.vec2i()
    while anywhere(problem.open):
        if w.pair_count > 0:
            _linearise_contacts(w, problem.contacts)
        _linearise_rows(w, problem.dof_rows)
        factorise(w, problem.open)
        couple(w, problem)
        accelerate(w, problem.open)
        iterations += 1
        take = iterations <= wp.where(w.elliptic, 1, _FULL_STEPS)
        wrong = _try_solution(w, problem, take, _TOLERANCE * float(1 << wp.clamp(iterations - _STRICT, 0, _DOUBLINGS)))
        if problem.open and (not wrong or iterations >= w.max_iterations):
            problem, outcome = Problem(), wp.vec2i(iterations, int(wrong))
        if not take and anywhere(problem.open):
            _advance(w, problem, _line_search(w, problem))
        barrier()
    return outcome
