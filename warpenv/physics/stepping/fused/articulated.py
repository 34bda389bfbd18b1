"""The articulated-body solve, which stands in for factorising the Hessian of MuJoCo's cost.

An active ground contact is a point mass on its link, and an active joint row is armature, so neither changes the
sparsity of the tree. Rows that couple links are added by Woodbury's identity. With the tree's Hessian `L L^T`, a
generalised force `f` is "whitened" to `L^-1 f`: one entry per link, then six per free root.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.lanes import anywhere, barrier
from warpenv.physics.stepping.fused.records import SLIDE, Contact, Coupling, Link, Problem, Row, World
from warpenv.physics.stepping.fused.spatial import (
    Articulated,
    Spatial,
    cholesky,
    force_at,
    inertia_from,
    inverse_root,
    joined,
    motion_at,
    pack,
    plus,
    point_inertia,
    power,
    scaled,
    solve_lower,
    solve_upper,
    symmetric,
    unpack,
    vec6,
    wrench_from,
)


@wp.func(inline=True)
def is_free(w: World, link: int) -> bool:
    return w.root_count > 0 and link < w.root_count


@wp.func(inline=True)
def is_slide(w: World, link: Link) -> bool:
    return w.has_slides and int(link.kind) == SLIDE


@wp.func(inline=True)
def level_start(w: World, level: int) -> int:
    """The first link of a level, if possible without a wait for memory. A single lane takes each link as a level."""
    if w.lanes == 1:
        return level
    if w.packed_levels[0] == wp.uint64(0):
        return w.levels[level]
    return int(wp.where(level < 8, w.packed_levels[0], w.packed_levels[1]) >> wp.uint64(8 * (level & 7))) & 255


@wp.func
def rigid_inertia(link: Link) -> Articulated:
    mass = link.mass
    return Articulated(link.inertia, wp.skew(link.com * mass), symmetric(mass, mass, mass, 0.0, 0.0, 0.0), link.bias)


@wp.func
def edge_stiffness(contact: Contact) -> wp.vec4:
    """The stiffness of each edge of the pyramid, 0 where it is not active."""
    stiffness = wp.vec4()
    for edge in range(4):
        stiffness[edge] = wp.where((contact.active & (1 << edge)) != 0, contact.stiffness, 0.0)
    return stiffness


@wp.func
def _contact_inertia(contact: Contact) -> Articulated:
    d, x, y = edge_stiffness(contact), contact.tangent[0], contact.tangent[1]
    first, second, first_tilt, second_tilt = d[0] + d[1], d[2] + d[3], d[0] - d[1], d[2] - d[3]
    mass = symmetric(
        first * x * x + second * y * y,
        first * y * y + second * x * x,
        first + second,
        (first - second) * x * y,
        first_tilt * x - second_tilt * y,
        first_tilt * y + second_tilt * x,
    )
    return point_inertia(mass, -(unpack(mass) * contact.target), contact.arm)


@wp.func
def row_line(row: Row) -> wp.vec2:
    """The piece of the row's force that holds at its residual, as (stiffness, force at residual 0)."""
    free = -row.stiffness * row.residual
    force = wp.clamp(free, row.bounds[0], row.bounds[1])
    return wp.where(force == free, wp.vec2(row.stiffness, 0.0), wp.vec2(0.0, force))


@wp.func(inline=True)
def _eliminate(w: World, problem: Problem, i: int, constrained: bool) -> None:
    link = w.links[i]
    inertia, joint = rigid_inertia(link), wp.vec2(link.armature, link.torque)
    if constrained:
        if w.point_count > 0:
            for k in range(int(link.contacts[0]), int(link.contacts[1])):
                inertia = joined(inertia, _contact_inertia(problem.contacts[k]))
        for slot in range(2):
            if int(link.rows[0]) + slot < int(link.rows[1]):
                row = problem.rows[int(link.rows[0]) + slot]
                line = row_line(row)
                joint += wp.vec2(line[0], line[1] + line[0] * row.target)
    else:
        inertia.bias = Spatial()
    # Most links have one child or none, and get past the loop with a single test.
    first, end = int(link.children[0]), int(link.children[1])
    if first < end:
        inertia = joined(inertia, w.handover[first % w.ring])
        for child in range(first + 1, end):
            inertia = joined(inertia, w.handover[child % w.ring])

    if is_free(w, i):
        factor = cholesky(inertia)
        w.roots[i].factor = factor
        whitened = solve_lower(factor, inertia.bias)
        for k in range(6):
            w.whitened[w.link_count + 6 * i + k] = -whitened[k]
        w.whitened[i] = 0.0
        if w.has_loose_bodies:
            w.handover[i % w.ring] = inertia
        return

    gain = Spatial(unpack(inertia.angular) * link.axis, link.axis * inertia.mixed)
    if is_slide(w, link):
        gain = Spatial(inertia.mixed * link.axis, unpack(inertia.linear) * link.axis)
    scale = inverse_root(_along(w, link, gain) + joint[0])
    gain = scaled(gain, scale)
    y = (joint[1] - _along(w, link, inertia.bias)) * scale
    w.links[i].scale = scale
    w.sweeps[i].gain = gain
    w.whitened[i] = y
    felt = Articulated(
        inertia.angular - pack(wp.outer(gain.angular, gain.angular)),
        inertia.mixed - wp.outer(gain.angular, gain.linear),
        inertia.linear - pack(wp.outer(gain.linear, gain.linear)),
        plus(inertia.bias, scaled(gain, y)),
    )
    w.handover[i % w.ring] = inertia_from(felt, link.offset)


@wp.func(inline=True)
def _along(w: World, link: Link, wrench: Spatial) -> float:
    """The part of a wrench that acts on the link's joint."""
    return wp.dot(link.axis, wp.where(is_slide(w, link), wrench.linear, wrench.angular))


@wp.func(inline=True)
def factorise(w: World, problem: Problem, constrained: bool) -> None:
    """Eliminate the links from the leaves up, and whiten the forces. Unless `constrained`, only joint torques act."""
    for level in range(w.depth - 1, -1, -1):
        for i in range(level_start(w, level) + w.lane, level_start(w, level + 1), w.lanes):
            _eliminate(w, problem, i, constrained)
        barrier()


@wp.func(inline=True)
def accelerate(w: World, add: bool) -> None:
    """Turn the whitened forces into accelerations, from the roots down. `add` keeps the joints' present ones."""
    for level in range(w.depth):
        for i in range(level_start(w, level) + w.lane, level_start(w, level + 1), w.lanes):
            motion = Spatial()
            if is_free(w, i):
                y = vec6()
                for k in range(6):
                    y[k] = w.whitened[w.link_count + 6 * i + k]
                motion = solve_upper(w.roots[i].factor, y)
                w.roots[i].acceleration = wp.where(add, plus(w.roots[i].acceleration, motion), motion)
            else:
                link = w.links[i]
                if int(link.parent) >= 0:
                    motion = motion_at(w.sweeps[int(link.parent)].acceleration, link.offset)
                acceleration = (w.whitened[i] - power(w.sweeps[i].gain, motion)) * link.scale
                w.links[i].acceleration = wp.where(add, link.acceleration + acceleration, acceleration)
                if is_slide(w, link):
                    motion.linear = motion.linear + link.axis * acceleration
                else:
                    motion.angular = motion.angular + link.axis * acceleration
            w.sweeps[i].acceleration = motion
        barrier()


@wp.func(inline=True)
def whiten(w: World, first: int, applied: Spatial, joint_torque: float, out: wp.array[float], start: int) -> None:
    """Add the whitened form of a wrench on one link and a torque on its joint to `out[start:]`."""
    i, wrench, torque = int(first), Spatial(applied.angular, applied.linear), float(joint_torque)
    while i >= w.root_count:
        link = w.links[i]
        y = (torque + _along(w, link, wrench)) * link.scale
        out[start + i] = out[start + i] + y
        wrench = wrench_from(plus(wrench, scaled(w.sweeps[i].gain, -y)), link.offset)
        i = int(link.parent)
        torque = 0.0
    if w.root_count > 0 and i >= 0:
        whitened = solve_lower(w.roots[i].factor, wrench)
        for k in range(6):
            index = start + w.link_count + 6 * i + k
            out[index] = out[index] + whitened[k]


@wp.func(inline=True)
def whiten_coupling(w: World, coupling: Coupling, out: wp.array[float], start: int) -> None:
    for k in range(w.width):
        out[start + k] = 0.0
    if w.tendon_count > 0:
        for term in range(int(coupling.terms[0]), int(coupling.terms[1])):
            whiten(w, w.term_info[term].link, Spatial(), w.coefficients[term], out, start)
    whiten(w, int(coupling.first), force_at(-coupling.direction, coupling.first_arm), 0.0, out, start)
    whiten(w, int(coupling.second), force_at(coupling.direction, coupling.second_arm), 0.0, out, start)


@wp.func(inline=True)
def inner(w: World, a: wp.array[float], a_start: int, b: wp.array[float], b_start: int) -> float:
    """The dot product of two whitened vectors: `f^T H^-1 g`."""
    sums = wp.vec4()
    for k in range(0, w.width, 4):
        for part in range(4):
            sums[part] += a[a_start + k + part] * b[b_start + k + part]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


@wp.func(inline=True)
def _solve_dense(w: World, system: wp.array[float], count: int, pitch: int) -> None:
    """Gauss-Jordan elimination, four columns at a time. Column `count` holds the right-hand side, then the solution."""
    pivot = int(0)
    while anywhere(pivot < count):
        for j in range(w.lane, count, w.lanes):
            if pivot < count and j != pivot:
                ratio = system[j * pitch + pivot] / system[pivot * pitch + pivot]
                for k in range(pivot & -4, pitch, 4):
                    reduced = wp.vec4()
                    for part in range(4):
                        reduced[part] = system[j * pitch + k + part] - ratio * system[pivot * pitch + k + part]
                    for part in range(4):
                        system[j * pitch + k + part] = wp.where(k + part == pivot, 0.0, reduced[part])
        barrier()
        pivot += 1
    for j in range(w.lane, count, w.lanes):
        system[j * pitch + count] = system[j * pitch + count] / system[j * pitch + j]
    barrier()


@wp.func(inline=True)
def couple(w: World, problem: Problem) -> None:
    """Solve for the forces of the coupling rows, add them to the whitened forces, and set the rows' `trial`."""
    system = problem.system
    count, z = problem.coupling_count, problem.whitened
    if w.pair_count + w.tendon_count == 0 or not anywhere(count > 0):
        return
    for spare in range(w.link_count + 6 * w.root_count + w.lane, w.width, w.lanes):
        w.whitened[spare] = 0.0
    for j in range(w.lane, count, w.lanes):
        whiten_coupling(w, problem.couplings[j], z, j * w.width)
    barrier()
    pitch = (count + 4) & -4
    for j in range(w.lane, count, w.lanes):
        row = problem.rows[problem.joint_row_count + j]
        line = row_line(row)
        for k in range(count):
            product = line[0] * inner(w, z, j * w.width, z, k * w.width)
            system[j * pitch + k] = product + wp.where(j == k, 1.0, 0.0)
        system[j * pitch + count] = line[1] + line[0] * (row.target - inner(w, z, j * w.width, w.whitened, 0))
        for k in range(count + 1, pitch):
            system[j * pitch + k] = 0.0
    barrier()
    _solve_dense(w, system, count, pitch)
    for k in range(w.lane, w.width, w.lanes):
        y = w.whitened[k]
        for j in range(count):
            y += z[j * w.width + k] * system[j * pitch + count]
        w.whitened[k] = y
    barrier()
    for j in range(w.lane, count, w.lanes):
        index = problem.joint_row_count + j
        row = problem.rows[index]
        trial = inner(w, z, j * w.width, w.whitened, 0) - row.target
        if row_line(row)[0] > 0.0:  # A stiff row's residual is a small difference, but its force is exact.
            trial = -system[j * pitch + count] / row.stiffness
        problem.rows[index].trial = trial
