"""Find this step's limits, dry friction and contacts, and give each MuJoCo's stiffness and reference acceleration."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.collision import (
    CAPSULE,
    SPHERE,
    are_parallel,
    are_touching,
    ground_point,
    place_segments,
    touch,
)
from warpenv.physics.stepping.fused.lanes import acquire, anywhere, barrier, fence, tally
from warpenv.physics.stepping.fused.layout import CONTACT_WORDS, COUPLING_WORDS, ROW_WORDS
from warpenv.physics.stepping.fused.records import Contact, Coupling, Problem, Row, Softness, World
from warpenv.physics.stepping.fused.spatial import motion_at, z_axis
from warpenv.physics.stepping.fused.view import carver

UNBOUNDED = 1.0e30
_MIN_COMPLIANCE = 4.0e-4
"""The least compliance of a row, relative to its `invweight`. MuJoCo's pyramid turns rigid as the friction goes to 0,
and below this bound float32 loses more than the bound does."""

_contacts, _rows, _couplings, _floats = (carver(dtype) for dtype in (Contact, Row, Coupling, wp.float32))


@wp.struct
class Response:
    """A row's reference acceleration is `-damping * velocity - spring * violation`."""

    stiffness: float
    damping: float
    spring: float
    friction: float


@wp.func
def _impedance(softness: Softness, violation: float) -> float:
    width, middle, exponent = softness.curve[0], wp.clamp(softness.curve[1], 1.0e-4, 0.9999), softness.curve[2]
    x = wp.min(wp.abs(violation) / width, 1.0)
    span = wp.where(x <= middle, middle, 1.0 - middle)
    y = wp.where(x <= middle, x, 1.0 - x) / span
    if exponent == 2.0:
        y *= y
    elif exponent > 1.0:
        y = wp.pow(y, exponent)
    y = wp.where(x <= middle, span * y, 1.0 - span * y)
    ends = _clamp_impedance(softness)
    return wp.lerp(ends[0], ends[1], wp.where(width > 1.0e-15, y, 0.5))


@wp.func
def _clamp_impedance(softness: Softness) -> wp.vec2:
    return wp.min(wp.max(softness.impedance, wp.vec2(1.0e-4)), wp.vec2(0.9999))


@wp.func
def _respond(softness: Softness, violation: float, invweight: float, scale: float, dt: float) -> Response:
    impedance, most, solref = _impedance(softness, violation), _clamp_impedance(softness)[1], softness.solref
    rate = 1.0 / (most * wp.max(solref[0], 2.0 * dt))
    spring = wp.where(solref[0] > 0.0, rate * rate / (solref[1] * solref[1]), -solref[0] / (most * most))
    damping = wp.where(solref[1] > 0.0, 2.0 * rate, -solref[1] / most)
    compliance = invweight * wp.max(scale * (1.0 - impedance) / impedance, _MIN_COMPLIANCE)
    return Response(1.0 / wp.max(compliance, 1.0e-15), damping, spring * impedance, 0.0)


@wp.func(inline=True)
def _body_invweight(w: World, shape: int) -> float:
    link = w.shape_info[shape].link
    return wp.where(link < 0, 0.0, w.weights[wp.max(link, 0)].body)


@wp.func(inline=True)
def _contact_response(w: World, first: int, second: int, gap: float, edges: int) -> Response:
    """That of one edge, from the surface of the higher priority or MuJoCo's blend of the two.

    The edges of a contact without friction coincide, and share the one row that MuJoCo has.
    """
    a, b, mixed = w.shapes[first], w.shapes[second], Softness()
    share = wp.where(a.priority == b.priority, 0.5, wp.where(b.priority > a.priority, 1.0, 0.0))
    mixed.solref = a.softness.solref * (1.0 - share) + b.softness.solref * share
    mixed.impedance = a.softness.impedance * (1.0 - share) + b.softness.impedance * share
    mixed.curve = a.softness.curve * (1.0 - share) + b.softness.curve * share
    if share == 0.5 and wp.min(a.softness.solref[0], b.softness.solref[0]) <= 0.0:
        mixed.solref = wp.min(a.softness.solref, b.softness.solref)
    friction = wp.max(wp.where(share < 1.0, w.frictions[first], 0.0), wp.where(share > 0.0, w.frictions[second], 0.0))
    slides = wp.where(share < 1.0, a.slides, 0) + wp.where(share > 0.0, b.slides, 0) > 0
    square = friction * friction
    scale = wp.where(slides, 2.0 * square * (1.0 + square) / w.environment[0].impratio, float(edges))
    response = _respond(mixed, gap, _body_invweight(w, first) + _body_invweight(w, second), scale, w.dt)
    response.friction = wp.where(slides, friction, 0.0)
    return response


@wp.func(inline=True)
def _append(w: World, found: wp.array[wp.int16], count: int, room: int, hit: bool, value: int) -> int:
    """Add the hits of all lanes in order. The count goes on past the room."""
    hits = tally(hit, w.lane, w.lanes)
    if hit and count + hits[0] < room:
        found[count + hits[0]] = wp.int16(value)
    return count + hits[1]


@wp.func(inline=True)
def _violation(w: World, index: int) -> float:
    limits, position = w.coordinates[index].limits, w.states[index][0]
    return position - wp.clamp(position, limits[0], limits[1])


@wp.func(inline=True)
def _find_rows(w: World, first: int, end: int, before: int) -> int:
    count = int(before)
    for base in range(first, end, w.lanes):
        index = wp.min(base + w.lane, end - 1)
        mine = base + w.lane < end
        limited, rubs = mine and wp.abs(_violation(w, index)) > 0.0, mine and w.coordinates[index].friction > 0.0
        limits, frictions = tally(limited, w.lane, w.lanes), tally(rubs, w.lane, w.lanes)
        at = count + limits[0] + frictions[0]
        after = at + int(limited) + int(rubs)
        if limited:
            w.found_rows[at] = wp.int16(2 * index)
        if rubs:
            w.found_rows[after - 1] = wp.int16(2 * index + 1)
        if mine and index < w.link_count:
            w.links[index].rows = wp.vec2ub(wp.vec2i(at, after))
        count += limits[1] + frictions[1]
    return count


@wp.func(inline=True)
def _find_points(w: World) -> int:
    count = int(0)
    for base in range(0, w.point_count, w.lanes):
        point = base + w.lane
        gap = ground_point(w, wp.min(point, w.point_count - 1))[3]
        count = _append(w, w.found_points, count, w.point_count, point < w.point_count and gap < 0.0, point)
    return count


@wp.func(inline=True)
def _find_pairs(w: World) -> int:
    count = int(0)
    if w.pair_count > 0:
        place_segments(w)
        barrier()
    for base in range(0, w.pair_count, w.lanes):
        pair = wp.min(base + w.lane, w.pair_count - 1)
        a, b, mine = w.segments[w.pairs[pair][0]], w.segments[w.pairs[pair][1]], base + w.lane < w.pair_count
        reach = a.reach + a.half_length + b.reach + b.half_length
        near = mine and wp.length_sq(b.centre - a.centre) < reach * reach
        count = _append(w, w.found_pairs, count, w.max_pair_contacts, near and are_touching(a, b, 0), 2 * pair)
        if anywhere(near and are_parallel(a, b)):
            hit = near and are_parallel(a, b) and are_touching(a, b, 1)
            count = _append(w, w.found_pairs, count, w.max_pair_contacts, hit, 2 * pair + 1)
    return count


@wp.func(inline=True)
def _memory(w: World, end: int, room: int) -> wp.array[float]:
    if not w.spills or end <= room:
        return w.arena
    return w.overspill


@wp.func(inline=True)
def allocate(w: World, contacts: int, joint_rows: int, couplings: int) -> Problem:
    """Lay the lists out in scratch memory. Those that do not fit go to slower, global memory."""
    problem = Problem()
    problem.contact_count = contacts
    problem.joint_row_count = joint_rows
    problem.coupling_count = couplings
    rows_end = (joint_rows + couplings) * ROW_WORDS
    contacts_end = rows_end + contacts * CONTACT_WORDS
    couplings_end = contacts_end + couplings * COUPLING_WORDS
    system_end = couplings_end + couplings * ((couplings + 4) & -4)
    whitened_end = system_end + couplings * w.width
    problem.spills = w.spills and (couplings_end > w.list_room or whitened_end > w.work_room)
    problem.rows = _rows(problem.rows, _memory(w, rows_end, w.list_room), 0)
    problem.contacts = _contacts(problem.contacts, _memory(w, contacts_end, w.list_room), rows_end)
    problem.couplings = _couplings(problem.couplings, _memory(w, couplings_end, w.list_room), contacts_end)
    problem.system = _floats(problem.system, _memory(w, system_end, w.work_room), couplings_end)
    problem.whitened = _floats(problem.whitened, _memory(w, whitened_end, w.work_room), system_end)
    return problem


@wp.func
def tendon_coupling(terms: wp.vec2i) -> Coupling:
    coupling = Coupling()
    coupling.first = wp.int16(-1)
    coupling.second = wp.int16(-1)
    coupling.terms = wp.vec2s(terms)
    return coupling


@wp.func(inline=True)
def _coordinate_row(w: World, slot: int) -> Row:
    index, violation, row = slot >> 1, 0.0, Row()
    softness = w.softness[slot]
    if (slot & 1) == 0:
        softness.solref = w.weights[index].limit_solref
        violation = _violation(w, index)
        row.bounds = wp.where(violation < 0.0, wp.vec2(0.0, UNBOUNDED), wp.vec2(-UNBOUNDED, 0.0))
    else:
        row.bounds = wp.vec2(-1.0, 1.0) * w.coordinates[index].friction
    response = _respond(softness, violation, w.weights[index].coordinate, 1.0, w.dt)
    row.stiffness = response.stiffness
    row.residual = w.warmstart[slot]
    row.slot = slot
    row.target = -response.damping * w.states[index][1] - response.spring * violation
    return row


@wp.func(inline=True)
def point_slot(w: World, point: int) -> int:
    """Where `warmstart` keeps the edges of a ground point that were not active."""
    return 2 * (w.link_count + w.tendon_count) + point


@wp.func(inline=True)
def _ground_contact(w: World, point: int) -> Contact:
    info, found = w.point_info[point], ground_point(w, point)
    ground, shape, frame = w.shapes[0], w.shapes[info.shape], w.frames[info.link]
    gap = found[3]
    response = _contact_response(w, 0, info.shape, gap, 4)
    radius = wp.where(info.kind == SPHERE or info.kind == CAPSULE, shape.size[0], 0.0)
    axis = z_axis(frame.rotation * shape.pose.q)
    tangent = wp.vec2(axis[0], axis[1])
    tangent = wp.where(info.kind == CAPSULE and wp.length_sq(tangent) > 1.0e-12, tangent, wp.vec2(1.0, 0.0))

    contact = Contact()
    contact.arm = wp.vec3(found[0], found[1], found[2] - radius - 0.5 * (gap + ground.margin + shape.margin))
    velocity = motion_at(frame.velocity, contact.arm).linear
    contact.target = -response.damping * velocity - wp.vec3(0.0, 0.0, response.spring * gap)
    contact.stiffness = response.stiffness
    contact.tangent = wp.normalize(tangent) * response.friction
    contact.link = wp.int16(info.link)
    contact.point = wp.int16(point)
    contact.active = 15 - int(w.warmstart[point_slot(w, point)])
    return contact


@wp.func(inline=True)
def _arm(w: World, link: int, position: wp.vec3) -> wp.vec3:
    return position - w.frames[wp.max(link, 0)].position


@wp.func(inline=True)
def _velocity(w: World, link: int, arm: wp.vec3) -> wp.vec3:
    return wp.where(link < 0, wp.vec3(), motion_at(w.frames[wp.max(link, 0)].velocity, arm).linear)


@wp.func(inline=True)
def _add_pair_edge(w: World, problem: Problem, index: int, found: int, edge: int) -> None:
    pair = w.pairs[found >> 1]
    a, b, first, second = w.shapes[pair[0]], w.shapes[pair[1]], w.shape_info[pair[0]].link, w.shape_info[pair[1]].link
    at = touch(w.segments[pair[0]], w.segments[pair[1]], found & 1, wp.vec2(a.margin, b.margin))
    response = _contact_response(w, pair[0], pair[1], at.gap, w.pair_edges)
    coupling = Coupling()
    coupling.direction = at.normal
    if w.pair_edges > 1:
        tangent = wp.where(wp.abs(at.normal[1]) < 0.5, wp.vec3(0.0, 1.0, 0.0), wp.vec3(0.0, 0.0, 1.0))
        tangent = wp.normalize(tangent - at.normal * wp.dot(at.normal, tangent))
        tangent = wp.where(edge < 2, tangent, wp.cross(at.normal, tangent))
        coupling.direction = at.normal + tangent * wp.where((edge & 1) == 0, response.friction, -response.friction)
    coupling.first = wp.int16(first)
    coupling.second = wp.int16(second)
    coupling.first_arm = _arm(w, first, at.position)
    coupling.second_arm = _arm(w, second, at.position)
    velocity = _velocity(w, second, coupling.second_arm) - _velocity(w, first, coupling.first_arm)
    row = Row()
    row.stiffness = response.stiffness
    row.bounds = wp.vec2(0.0, UNBOUNDED)
    row.slot = -1
    row.target = -response.damping * wp.dot(coupling.direction, velocity) - response.spring * at.gap
    problem.couplings[index] = coupling
    problem.rows[problem.joint_row_count + index] = row


@wp.func(inline=True)
def _point_link(w: World, k: int, count: int) -> int:
    """The link of the k-th ground contact, or -1 outside the list."""
    if k < 0 or k >= count:
        return -1
    return w.point_info[int(w.found_points[k])].link


@wp.func(inline=True)
def _add_ground_contacts(w: World, problem: Problem) -> None:
    count = problem.contact_count
    for k in range(w.lane, count, w.lanes):
        problem.contacts[k] = _ground_contact(w, int(w.found_points[k]))
        link = _point_link(w, k, count)
        if link != _point_link(w, k - 1, count):
            end = int(k + 1)
            while _point_link(w, end, count) == link:
                end += 1
            w.links[link].contacts = wp.vec2ub(wp.vec2i(k, end))


@wp.func(inline=True)
def build_problem(w: World) -> Problem:
    joint_rows = _find_rows(w, 0, w.link_count, 0)
    tendon_rows = _find_rows(w, w.link_count, w.link_count + w.tendon_count, joint_rows) - joint_rows
    points_found, pairs_found = _find_points(w), _find_pairs(w)
    points = wp.where(w.point_count > 0, wp.min(points_found, w.max_contacts), 0)
    pairs = wp.where(w.pair_count > 0, wp.min(pairs_found, wp.min(w.max_contacts - points, w.max_pair_contacts)), 0)
    if points + pairs < points_found + pairs_found:
        w.overflow[0] = 1
    fence()

    problem = allocate(w, points, joint_rows, tendon_rows + pairs * w.pair_edges)
    problem.spills = anywhere(problem.spills or allocate(w, 0, 0, w.strand_count).spills)
    if problem.spills:
        acquire(w.locks)
    for k in range(w.lane, joint_rows + tendon_rows, w.lanes):
        slot = int(w.found_rows[k])
        problem.rows[k] = _coordinate_row(w, slot)
        if w.tendon_count > 0 and k >= joint_rows:
            problem.couplings[k - joint_rows] = tendon_coupling(w.tendon_terms[(slot >> 1) - w.link_count])
    if w.point_count > 0:
        _add_ground_contacts(w, problem)
    if w.pair_count > 0:
        for k in range(w.lane, pairs * w.pair_edges, w.lanes):
            _add_pair_edge(w, problem, tendon_rows + k, int(w.found_pairs[k // w.pair_edges]), k % w.pair_edges)
    fence()
    for slot in range(w.lane, point_slot(w, w.point_count), w.lanes):
        w.warmstart[slot] = 0.0
    return problem
