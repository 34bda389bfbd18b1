"""A dense system over all DOFs, whose rows are dealt out to a world's lanes in turn. Each keeps its own to itself.

Row i is lane `i % lanes`'s row `i // lanes`, and column `size` holds the right-hand side. If a lane's share is small,
every loop is unrolled, which puts it in registers.
"""

# mypy: disable-error-code="empty-body"
import warp as wp

REGISTER_WORDS = 144
"""The largest share that a thread holds in registers."""


@wp.struct
class Deal:
    lane: int
    lanes: int
    size: int
    width: int
    unrolled: bool


def _loops(body: str) -> str:
    """Warp cannot unroll a loop whose bounds are constant only once it is inlined. `FOR` marks one here."""
    unrolled, rolled = (body.replace("FOR", f"\n{pragma}\nfor") for pragma in ("#pragma unroll", ""))
    return f"""
const int lane = deal.lane, lanes = deal.lanes, size = deal.size, width = deal.width;
const int count = (size + lanes - 1) / lanes;
float* __restrict__ own = rows.data;
#ifdef LANES
auto from_lane = [](float value, int other) {{ return __shfl_sync(~0u, value, other, LANES); }};
#else
auto from_lane = [](float value, int) {{ return value; }};
#endif
if (deal.unrolled) {{{unrolled}}} else {{{rolled}}}
"""


@wp.func_native(
    _loops("""
FOR (int r = 0; r < count; ++r) {
    const int i = r * lanes + lane;
    FOR (int k = 0; k < width; ++k) own[r * width + k] = k == size ? right.data[wp::min(i, size)] : k == i;
}""")
)
def start_as_identity(deal: Deal, rows: wp.array[float], right: wp.array[float]) -> None: ...


@wp.func_native(
    _loops("""
const float* __restrict__ column = (const float*)__builtin_assume_aligned(values.data + at, 16);
FOR (int r = 0; r < count; ++r) {
    const float weight = column[wp::min(r * lanes + lane, size)];
    FOR (int k = 0; k < width; ++k) own[r * width + k] += weight * column[k];
}""")
)
def add_outer_product(deal: Deal, rows: wp.array[float], values: wp.array[float], at: int) -> None:
    """Add that of `values[at:]` with itself."""


@wp.func_native(
    _loops("""
float* spare = own + count * width;
FOR (int pivot = 0; pivot < size; ++pivot) {
    float* above = own + pivot / lanes * width;
    const float scale = 1.0f / from_lane(above[pivot], pivot % lanes);
    FOR (int k = pivot + 1; k <= size; ++k) spare[k] = from_lane(above[k], pivot % lanes) * scale;
    FOR (int r = 0; r < count; ++r) {
        // The pivot's own row is replaced by its scaled form.
        const bool mine = r == pivot / lanes && lane == pivot % lanes;
        const float kept = mine ? 0.0f : 1.0f, ratio = mine ? -1.0f : own[r * width + pivot];
        FOR (int k = pivot + 1; k <= size; ++k) own[r * width + k] = own[r * width + k] * kept - ratio * spare[k];
    }
}
FOR (int r = 0; r < count; ++r)
    if (wanted && r * lanes + lane < size) out.data[r * lanes + lane] = own[r * width + size];
""")
)
def solve_into(deal: Deal, rows: wp.array[float], wanted: bool, out: wp.array[float]) -> None:
    """Gauss-Jordan elimination. Every thread of the warp must take part, but only those `wanted` write `out`."""


def share_words(size: int, width: int, lanes: int) -> int:
    """A lane's rows, and a spare one."""
    return (-(-size // lanes) + 1) * width
