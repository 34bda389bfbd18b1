"""Scalar constraints: limits and dry friction of joints and tendons, and joint and tendon equalities."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.lanes import barrier, tally
from warpenv.physics.stepping.fused.records.numbers import UNBOUNDED
from warpenv.physics.stepping.fused.records.scratch import Row, item, memory_of, put
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.softness import respond, stiffness_of


@wp.func
def row_force(row: Row, residual: float) -> float:
    return wp.clamp(-row.stiffness * residual, row.bounds[0], row.bounds[1])


@wp.func
def row_line(row: Row) -> wp.vec2:
    """The piece of the row's force that holds at its residual, as (stiffness, force at residual 0)."""
    force = row_force(row, row.residual)
    return wp.where(force == -row.stiffness * row.residual, wp.vec2(row.stiffness, 0.0), wp.vec2(0.0, force))


@wp.func(inline=True)
def _violation(w: World, index: int) -> float:
    limits = w.coordinates[index].limits
    position = w.dofs[index].position
    return position - wp.clamp(position, limits[0], limits[1])


@wp.func(inline=True)
def _note_slot(w: World, k: int, slot: int) -> None:
    rows = memory_of(w.rows, k)
    rows[k].slot = slot


@wp.func(inline=True)
def _find_slots(w: World, first: int, end: int, before: int) -> int:
    """Start a row for each limit that is passed and each dry friction, among some coordinates."""
    count = int(before)
    for base in range(first, end, w.lanes):
        index, mine = wp.min(base + w.lane, end - 1), base + w.lane < end
        limited, rubs = mine and wp.abs(_violation(w, index)) > 0.0, mine and w.coordinates[index].friction > 0.0
        limits, frictions = tally(limited), tally(rubs)
        if limited:
            _note_slot(w, count + limits[0] + frictions[0], 2 * index)
        if rubs:
            _note_slot(w, count + limits[0] + frictions[0] + int(limited), 2 * index + 1)
        count += limits[1] + frictions[1]
    return count


@wp.func(inline=True)
def _coordinate_row(w: World, slot: int) -> Row:
    index, violation, row = slot >> 1, 0.0, Row()
    softness = w.softness[slot]
    weight = w.weights[index]
    if (slot & 1) == 0:
        softness.solref = weight.limit_solref
        violation = _violation(w, index)
        row.bounds = wp.where(violation < 0.0, wp.vec2(0.0, UNBOUNDED), wp.vec2(-UNBOUNDED, 0.0))
    else:
        row.bounds = wp.vec2(-1.0, 1.0) * w.coordinates[index].friction
    response = respond(softness, violation, 1.0, w.dt)
    row.stiffness = stiffness_of(response, weight.invweight)
    row.target = -response.damping * w.dofs[index].speed - response.spring * violation
    row.residual = w.warmstart[slot]
    row.slot = slot
    if w.tendon_count > 0 and index >= w.dof_count:
        row.terms = wp.vec2s(w.tendon_terms[index - w.dof_count])
    return row


@wp.func(inline=True)
def _gear_row(w: World, k: int) -> Row:
    info = w.gear_info[k]
    gear = w.gears[k]
    row = Row()
    c = gear.polynomial
    follower = w.dofs[info.follower]
    error = follower.position - c[0]
    speed = follower.speed
    invweight = w.weights[info.follower].invweight
    if info.leader >= 0:
        x = w.dofs[info.leader].position
        row.slope = c[1] + x * (2.0 * c[2] + x * (3.0 * c[3] + x * 4.0 * c[4]))
        error -= x * (c[1] + x * (c[2] + x * (c[3] + x * c[4])))
        speed -= row.slope * w.dofs[info.leader].speed
        invweight += w.weights[info.leader].invweight
    response = respond(gear.softness, error, 1.0, w.dt)
    row.stiffness = wp.where(gear.enabled != 0, stiffness_of(response, invweight), 0.0)
    row.target = -response.damping * speed - response.spring * error
    row.bounds = wp.vec2(-UNBOUNDED, UNBOUNDED)
    row.slot = -1
    row.terms = wp.vec2s(info.follower_terms)
    row.other_terms = wp.vec2s(info.leader_terms)
    return row


@wp.func(inline=True)
def build_rows(w: World) -> wp.vec2i:
    """From the coordinates' state to `rows`. Returns how many act on a single DOF, and how many there are."""
    dof_rows = _find_slots(w, 0, w.dof_count, 0)
    count = _find_slots(w, w.dof_count, w.dof_count + w.tendon_count, dof_rows)
    barrier()
    for k in range(w.lane, count, w.lanes):
        put(w.rows, k, _coordinate_row(w, item(w.rows, k).slot))
    for k in range(w.lane, w.gear_count, w.lanes):
        put(w.rows, count + k, _gear_row(w, k))
    return wp.vec2i(dof_rows, count + w.gear_count)
