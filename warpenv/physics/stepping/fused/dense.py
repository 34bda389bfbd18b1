"""Small dense linear algebra within one array of floats, whose rows start at multiples of four.

The array may be in global memory. So each loop reads four floats at a time, and starts several reads before it waits.
"""

# mypy: disable-error-code="empty-body"
import warp as wp

from warpenv.physics.stepping.fused.lanes import anywhere, barrier
from warpenv.physics.stepping.fused.records.world import World


def _quad(at: str) -> str:
    return f"(*(wp::vec4*)__builtin_assume_aligned(values.data + {at}, 16))"


@wp.func_native(f"return {_quad('at')};")
def four(values: wp.array[float], at: int) -> wp.vec4: ...


@wp.func_native(f"{_quad('at')} = quad;")
def set_four(values: wp.array[float], at: int, quad: wp.vec4) -> None: ...


@wp.func_native(f"#pragma unroll 16\nfor (int k = 0; k < width; k += 4) {_quad('at + k')} = wp::vec4();")
def clear(values: wp.array[float], at: int, width: int) -> None: ...


@wp.func_native(f"""
wp::vec4 sums;
#pragma unroll 12
for (int k = 0; k < width; k += 4) sums += wp::cw_mul({_quad("a + k")}, {_quad("b + k")});
return (sums[0] + sums[1]) + (sums[2] + sums[3]);
""")
def dot(values: wp.array[float], a: int, b: int, width: int) -> float:
    """The product of the rows that start at `a` and `b`."""


@wp.func(inline=True)
def combination(values: wp.array[float], quads: wp.vec2i, weights: wp.vec2i, count: int) -> wp.vec4:
    """A weighted sum of `count` quads. They and their weights are each given by a start and a stride."""
    sums = wp.vec4()
    for first in range(0, count, 4):
        for part in range(4):
            j = wp.min(first + part, count - 1)
            weight = values[weights[0] + j * weights[1]] * float(first + part < count)
            sums += weight * four(values, quads[0] + j * quads[1])
    return sums


@wp.func(inline=True)
def _subtract_row(values: wp.array[float], row: int, above: int, pivot: int, ratio: float, columns: wp.vec2i) -> None:
    """Take a multiple of the pivot's row, beyond the pivot, from some columns of another."""
    for first in range(columns[0] & -4, columns[1], 12):
        quads = wp.matrix(shape=(3, 4), dtype=float)
        for part in range(3):
            k = wp.min(first + 4 * part, columns[1] - 4)
            taken = four(values, above + k)
            for n in range(3):
                taken[n] = wp.where(k + n > pivot, taken[n], 0.0)
            quads[part] = four(values, row + k) - ratio * taken
        for part in range(3):
            set_four(values, row + wp.min(first + 4 * part, columns[1] - 4), quads[part])


@wp.func(inline=True)
def solve_symmetric(w: World, values: wp.array[float], start: int, size: int, pitch: int) -> None:
    """Gauss-Jordan elimination on an upper triangle. Column `size` holds the right-hand side, and then the solution."""
    pivot = int(0)
    while anywhere(pivot < size):
        above = start + pivot * pitch
        for other in range(w.lane, wp.where(pivot < size, size - 1, 0), w.lanes):
            j = other + int(other >= pivot)
            ratio = values[start + wp.min(j, pivot) * pitch + wp.max(j, pivot)] / values[above + pivot]
            _subtract_row(values, start + j * pitch, above, pivot, ratio, wp.vec2i(wp.max(j, pivot + 1), pitch))
        barrier()
        pivot += 1
    for j in range(w.lane, size, w.lanes):
        values[start + j * pitch + size] = values[start + j * pitch + size] / values[start + j * pitch + j]
    barrier()
