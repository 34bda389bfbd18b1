"""The constraints that join several links: patches between moving bodies, and rows of several DOFs.

Each is split into columns, and the whitened columns `U` with their targets `c` turn the whitened forces `y0` into the
solution of `(I + U U^T) y = y0 + U c`. With few columns it is cheaper to solve `(I + U^T U) f = c - U^T y0` for their
forces, and to add `U f`. So the system is never larger than the DOFs, however many contacts there are, and its
eigenvalues are at least 1. The first is spread over the lanes, and the second lies in the `workspace`.
"""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.articulated import climb
from warpenv.physics.stepping.fused.dense import clear, combination, dot, four, set_four, solve_symmetric
from warpenv.physics.stepping.fused.lanes import anywhere, barrier, tally
from warpenv.physics.stepping.fused.records.scratch import Column, Problem, item, memory_of, put
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.rows import row_line
from warpenv.physics.stepping.fused.spatial import (
    Articulated,
    Spatial,
    inverse_root,
    momentum,
    plus,
    power,
    released,
    scaled,
    wrench_from,
)
from warpenv.physics.stepping.fused.spread import Deal, add_outer_product, solve_into, start_as_identity

_NOISE = 2.0e-6
"""A direction in which a patch has less than this share of its stiffness gets no column."""

_SLACK = 1.0e-12
"""A row whose force is constant acts as a spring of this stiffness with a far target."""


@wp.func
def _stiffest(block: Articulated, area: float) -> tuple[Spatial, float]:
    """The axis with the largest diagonal entry, and that entry. `area` [m^2] makes turning comparable to sliding."""
    best, largest, axis = int(0), float(0.0), Spatial()
    for k in range(6):
        entry = wp.where(k < 3, block.linear[k % 3], block.angular[k % 3] / area)
        best, largest = wp.where(entry > largest, k, best), wp.max(entry, largest)
    axis.linear = wp.vec3(float(best == 0), float(best == 1), float(best == 2))
    axis.angular = wp.vec3(float(best == 3), float(best == 4), float(best == 5))
    return axis, largest


@wp.func(inline=True)
def _split_patches(w: World, patches: int) -> int:
    """Write the patches between moving links as `columns`, by a Cholesky factorisation with pivoting."""
    count, base = int(0), int(0)
    while anywhere(base < patches):
        k = base + w.lane
        patch = item(w.patches, wp.max(wp.min(k, patches - 1), 0))
        block = patch.stiffness
        whole = block.linear[0] + block.linear[1] + block.linear[2]
        area = wp.max((block.angular[0] + block.angular[1] + block.angular[2]) / wp.max(whole, 1.0e-30), 1.0e-6)
        rank = int(0)
        while rank < 6:
            axis, largest = _stiffest(block, area)
            more = k < patches and int(patch.links[0]) >= 0 and largest > _NOISE * whole
            if not anywhere(more):
                break
            place = tally(more)
            if more:
                column = momentum(block, axis)
                scale = inverse_root(power(column, axis))
                column, target = scaled(column, scale), -power(block.bias, axis) * scale
                put(w.columns, count + place[0], Column(column, target, k))
                block = released(block, column, target)
            count += place[1]
            rank += 1
        base += w.lanes
    barrier()
    return count


@wp.func(inline=True)
def _whiten_wrenches(
    w: World, dofs: wp.vec2i, first: Spatial, second: Spatial, out: wp.array[float], start: int
) -> None:
    """Write to `out[start:]`, which is 0, the whitened form of a wrench at each of two DOFs. The later one climbs."""
    a, b = int(dofs[0]), int(dofs[1])
    at_a, at_b = Spatial(first.angular, first.linear), Spatial(second.angular, second.linear)
    while wp.max(a, b) >= 0:
        climbing, waiting = wp.where(a > b, at_a, at_b), wp.where(a > b, at_b, at_a)
        parent, passed, y = climb(w, wp.max(a, b), plus(climbing, scaled(waiting, float(a == b))), 0.0)
        out[start + wp.max(a, b)] = y
        b = wp.where(a == b, -1, wp.min(a, b))
        a = parent
        at_a = passed
        at_b = waiting


@wp.func(inline=True)
def whiten_terms(w: World, terms: wp.vec2i, scale: float, out: wp.array[float], start: int) -> None:
    """Add to `out[start:]` the whitened form of the torques on some terms' DOFs."""
    for term in range(terms[0], terms[1]):
        d, wrench, torque = int(w.term_info[term].dof), Spatial(), float(scale * w.coefficients[term])
        while d >= 0:
            before = out[start + d]
            parent, passed, y = climb(w, d, wrench, torque)
            out[start + d] = before + y
            d = parent
            wrench = passed
            torque = 0.0


@wp.func(inline=True)
def _whiten_column(w: World, problem: Problem, j: int, out: wp.array[float], start: int) -> float:
    """Write whitened column j to `out[start:]`, and return its target. The rows' columns come first."""
    clear(out, start, w.width)
    if w.term_count > 0 and problem.dof_rows + j < problem.rows:
        row = item(w.rows, problem.dof_rows + j)
        line = row_line(row)
        root = wp.sqrt(wp.max(line[0], _SLACK))
        if line[0] != 0.0 or line[1] != 0.0:
            whiten_terms(w, wp.vec2i(row.terms), root, out, start)
            if w.gear_count > 0:
                whiten_terms(w, wp.vec2i(row.other_terms), -root * row.slope, out, start)
        return (line[1] + line[0] * row.target) / root
    column = item(w.columns, j - (problem.rows - problem.dof_rows))
    patch = item(w.patches, column.patch)
    dofs = wp.vec2i(w.link_info[int(patch.links[0])].dofs[1] - 1, w.link_info[int(patch.links[1])].dofs[1] - 1)
    reaction = wrench_from(scaled(column.wrench, -1.0), patch.first_arm)
    _whiten_wrenches(w, dofs, reaction, wrench_from(column.wrench, patch.second_arm), out, start)
    return column.target


@wp.func(inline=True)
def _pose_for_forces(w: World, work: wp.array[float], system: int, size: int, pitch: int) -> None:
    """The upper triangle of `I + U^T U`, and `c - U^T y0` beside it, where `c` is already. `y0` follows the columns."""
    for entry in range(w.lane, size * (size + 3) // 2, w.lanes):
        k = int(wp.sqrt(2.0 * float(entry) + 1.0) + 0.5)  # The entries are counted column by column.
        j, k = entry - k * (k - 1) // 2, k - 1
        target, product = float(0.0), dot(work, j * w.width, k * w.width, w.width)
        if k == size:
            target = work[system + j * pitch + size]
        work[system + j * pitch + k] = wp.where(k == size, target - product, product + float(j == k))


def workspace_words(columns: int, width: int, lanes: int) -> int:
    """What `couple` needs to solve for the forces of so many columns, or to whiten one column in each lane."""
    return max((columns + 1) * width + columns * ((columns + 4) & -4), lanes * width)


@wp.func(inline=True)
def _solve_for_forces(w: World, work: wp.array[float], size: int) -> None:
    """From `size` columns in `work`, each of which ends with its target, to `whitened`."""
    system, pitch = (size + 1) * w.width, (size + 4) & -4
    for j in range(w.lane, size, w.lanes):
        work[system + j * pitch + size] = work[j * w.width + w.dof_count]
        work[j * w.width + w.dof_count] = 0.0
    for k in range(4 * w.lane, wp.where(size > 0, w.width, 0), 4 * w.lanes):
        quad = four(w.whitened, k)
        for part in range(4):
            quad[part] = wp.where(k + part < w.dof_count, quad[part], 0.0)
        set_four(work, size * w.width + k, quad)
    barrier()
    _pose_for_forces(w, work, system, size, pitch)
    barrier()
    solve_symmetric(w, work, system, size, pitch)
    for k in range(4 * w.lane, wp.where(size > 0, w.width, 0), 4 * w.lanes):
        added = combination(work, wp.vec2i(k, w.width), wp.vec2i(system + size, pitch), size)
        set_four(w.whitened, k, four(w.whitened, k) + added)


@wp.func(inline=True)
def couple(w: World, problem: Problem) -> None:
    """Add the forces of the coupling rows and patches to the `whitened` ones."""
    if not w.has_couplings or not anywhere(problem.couples):
        return
    count = problem.rows - problem.dof_rows + _split_patches(w, wp.where(problem.couples, problem.patches, 0))
    few = wp.where(count <= w.few_columns, count, 0)
    many, deal = w.most_columns > w.few_columns and count > few, Deal(w.lane, w.lanes, w.dof_count, w.width, w.unrolled)
    words = wp.where(many, w.lanes * w.width, (few + 1) * w.width + few * ((few + 4) & -4))
    work, done = memory_of(w.workspace, words - 1), int(0)
    spreads = w.most_columns > w.few_columns and anywhere(many)
    if spreads or w.unrolled:  # Registers that may be unset would count as being in use throughout the kernel.
        start_as_identity(deal, w.system, w.whitened)
    while anywhere(done < count):
        start = wp.where(many, 0, done)
        if done + w.lane < count:
            at = (start + w.lane) * w.width
            work[at + w.dof_count] = _whiten_column(w, problem, done + w.lane, work, at)
        barrier()
        for j in range(wp.where(many, wp.min(count - done, w.lanes), 0)):
            add_outer_product(deal, w.system, work, j * w.width)
        barrier()
        done += w.lanes
    if spreads:
        solve_into(deal, w.system, many, w.whitened)
    if w.few_columns > 0 and anywhere(few > 0):
        _solve_for_forces(w, work, few)
    barrier()
