"""The constraints that join several links: patches between moving bodies, and rows of several DOFs.

Each is split into columns, and the whitened columns `U` with their targets `c` turn the whitened forces `y0` into the
solution of `(I + U U^T) y = y0 + U c`. With few columns it is cheaper to solve `(I + U^T U) f = c - U^T y0` for their
forces, and to add `U f`. So the system is never larger than the DOFs, however many contacts there are, and its
eigenvalues are at least 1.
"""

# mypy: disable-error-code="call-arg, empty-body"
import warp as wp

from warpenv.physics.stepping.fused.articulated import climb
from warpenv.physics.stepping.fused.lanes import anywhere, barrier, tally
from warpenv.physics.stepping.fused.records import Column, Problem, World, item, memory_of, put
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

_NOISE = 2.0e-6
"""A direction in which a patch has less than this share of its stiffness gets no column."""

_SLACK = 1.0e-12
"""A row whose force is constant acts as a spring of this stiffness with a far target."""

_QUAD = "*(wp::vec4*)__builtin_assume_aligned(values.data + {}, 16)"


@wp.func_native(f"return {_QUAD.format('at')};")
def _four(values: wp.array[float], at: int) -> wp.vec4:
    """Four floats from a multiple of four, in one load."""


@wp.func_native(f"{_QUAD.format('at')} = four;")
def _set_four(values: wp.array[float], at: int, four: wp.vec4) -> None: ...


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
        k, block = base + w.lane, Articulated()
        if k < patches and int(item(w.patches, k).links[0]) >= 0:
            block = item(w.patches, k).stiffness
        whole = block.linear[0] + block.linear[1] + block.linear[2]
        area = wp.max((block.angular[0] + block.angular[1] + block.angular[2]) / wp.max(whole, 1.0e-30), 1.0e-6)
        rank = int(0)
        while rank < 6:
            axis, largest = _stiffest(block, area)
            more = largest > _NOISE * whole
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
def _whiten(
    w: World, dofs: wp.vec2i, first: Spatial, second: Spatial, torque: float, out: wp.array[float], start: int
) -> None:
    """Add to `out[start:]` the whitened form of a wrench at each of two DOFs, and of a torque on the first."""
    a, b, push = int(dofs[0]), int(dofs[1]), float(torque)
    near, far = Spatial(first.angular, first.linear), Spatial(second.angular, second.linear)
    while wp.max(a, b) >= 0:
        if a == b:
            near, b = plus(near, far), -1
        elif a < b:
            a, b = int(b), int(a)
            waiting = near
            near = far
            far = waiting
        at = start + a
        before = out[at]
        parent, passed, y = climb(w, a, near, push)
        out[at] = before + y
        a = parent
        near = passed
        push = 0.0


@wp.func(inline=True)
def whiten_terms(w: World, terms: wp.vec2i, scale: float, out: wp.array[float], start: int) -> None:
    for term in range(terms[0], terms[1]):
        _whiten(w, wp.vec2i(w.term_info[term].dof, -1), Spatial(), Spatial(), scale * w.coefficients[term], out, start)


@wp.func(inline=True)
def _whiten_column(w: World, problem: Problem, j: int, out: wp.array[float], start: int) -> float:
    """Write whitened column j to `out[start:]`, and return its target. The rows' columns come first."""
    for k in range(0, w.width, 4):
        _set_four(out, start + k, wp.vec4())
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
    _whiten(w, dofs, reaction, wrench_from(column.wrench, patch.second_arm), 0.0, out, start)
    return column.target


@wp.func_native(f"""
wp::vec4 sums;
#pragma unroll 8
for (int k = 0; k < width; k += 4) sums += wp::cw_mul({_QUAD.format("a + k")}, {_QUAD.format("b + k")});
return (sums[0] + sums[1]) + (sums[2] + sums[3]);
""")
def dot(values: wp.array[float], a: int, b: int, width: int) -> float:
    """The product of the whitened vectors that start at `a` and `b`, which is `f^T H^-1 g`. Its loads share a wait."""


@wp.func(inline=True)
def _pose_for_forces(w: World, work: wp.array[float], system: int, size: int, pitch: int) -> None:
    """The upper triangle of `I + U^T U`, and `c - U^T y0` beside it, where `c` is already. `y0` follows the columns."""
    j, k = int(0), int(w.lane)
    while j < size:
        if k > size:
            j += 1
            k += j - size - 1
        else:
            product, at = dot(work, j * w.width, k * w.width, w.width), system + j * pitch + k
            if k == size:
                work[at] = work[at] - product
            else:
                work[at] = product + float(j == k)
            k += w.lanes


@wp.func(inline=True)
def _pose_for_motion(w: World, work: wp.array[float], system: int, columns: int, first: bool) -> None:
    """Add some columns to the upper triangle of `I + U U^T`, and to `y0 + U c` beside it. Each ends with its `c`."""
    for i in range(w.lane, w.dof_count, w.lanes):
        for k in range(i & -4, w.width, 4):
            sums = wp.vec4()
            for part in range(4):
                sums[part] = wp.where(k + part == w.dof_count, w.whitened[i], float(k + part == i))
            if not first:
                sums = _four(work, system + i * w.width + k)
            for j in range(columns):
                sums += work[j * w.width + i] * _four(work, j * w.width + k)
            _set_four(work, system + i * w.width + k, sums)


@wp.func(inline=True)
def _solve_symmetric(w: World, work: wp.array[float], system: int, size: int, pitch: int) -> None:
    """Gaussian elimination on an upper triangle. Column `size` holds the right-hand side, and then the solution."""
    pivot = int(0)
    while anywhere(pivot + 1 < size):
        above = system + pivot * pitch
        for j in range(pivot + 1 + w.lane, size, w.lanes):
            ratio, own = work[above + j] / work[above + pivot], system + j * pitch
            for k in range(j & -4, pitch, 4):
                _set_four(work, own + k, _four(work, own + k) - ratio * _four(work, above + k))
        barrier()
        pivot += 1
    while pivot > 0:
        for j in range(w.lane, wp.where(pivot < size, pivot, 0), w.lanes):
            solved = work[system + pivot * pitch + size] / work[system + pivot * pitch + pivot]
            work[system + j * pitch + size] = (
                work[system + j * pitch + size] - work[system + j * pitch + pivot] * solved
            )
        barrier()
        pivot -= 1
    for j in range(w.lane, size, w.lanes):
        work[system + j * pitch + size] = work[system + j * pitch + size] / work[system + j * pitch + j]
    barrier()


def workspace_words(size: int, width: int) -> int:
    """What `couple` needs for a system of this size."""
    return (size + 1) * width + size * ((size + 4) & -4)


@wp.func(inline=True)
def couple(w: World, problem: Problem) -> None:
    """Add the forces of the coupling rows and patches to the `whitened` ones."""
    if not w.has_couplings or not anywhere(problem.couples):
        return
    count = problem.rows - problem.dof_rows + _split_patches(w, wp.where(problem.couples, problem.patches, 0))
    size, few = wp.min(count, w.dof_count), count <= w.dof_count
    system, pitch = (size + 1) * w.width, (size + 4) & -4
    work, done = memory_of(w.workspace, system + size * pitch - 1), int(0)
    for k in range(w.lane, wp.where(count > 0, w.width, 0), w.lanes):
        work[size * w.width + k] = wp.where(k < w.dof_count, w.whitened[k], 0.0)
    while anywhere(done < count):
        columns = wp.min(count - done, size)
        for j in range(w.lane, columns, w.lanes):
            target = _whiten_column(w, problem, done + j, work, j * w.width)
            work[wp.where(few, system + j * pitch + size, j * w.width + w.dof_count)] = target
        barrier()
        if columns > 0:
            if few:
                _pose_for_forces(w, work, system, size, pitch)
            else:
                _pose_for_motion(w, work, system, columns, done == 0)
        barrier()
        done += w.dof_count
    _solve_symmetric(w, work, system, size, pitch)
    for d in range(w.lane, wp.where(count > 0, w.dof_count, 0), w.lanes):
        y = w.whitened[d]
        if few:
            for j in range(count):
                y += work[j * w.width + d] * work[system + j * pitch + size]
        else:
            y = work[system + d * pitch + size]
        w.whitened[d] = y
    barrier()
