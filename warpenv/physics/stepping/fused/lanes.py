"""What the lanes of one world do together.

On CUDA a world has a few adjacent threads of a warp. On a CPU it has one lane, and these functions do nothing. Every
thread of the warp must reach each call, so the loops around them run on `anywhere`.
"""

# mypy: disable-error-code="empty-body"
import warp as wp

WARP_SIZE = 32


def _native(together: str, alone: str) -> str:
    """A kernel for several lanes defines `LANES`, and has CUDA's warp functions."""
    return f"#ifdef LANES\n{together}\n#else\n{alone}\n#endif\n"


_VOTES = "unsigned votes = (__ballot_sync(~0u, flag) >> (threadIdx.x & 31 & -LANES)) & (~0u >> (32 - LANES));"
_LANE = "(threadIdx.x % LANES)"


@wp.func_native(_native("__syncwarp();", 'asm volatile("" ::: "memory");'))
def fence() -> None:
    """Let no memory access cross this point, so that scratch memory can be put to another use."""


@wp.func_native(_native("__syncwarp();", ""))
def barrier() -> None:
    """Make each lane's writes visible to the others."""


@wp.func_native("#if WARPS > 1\n__syncthreads();\n#endif\n")
def keep_step() -> None:
    """Wait for the block's other warps. Warps that run the same code at the same time fetch it only once."""


@wp.func_native(_native("return __any_sync(~0u, flag);", "return flag;"))
def anywhere(flag: bool) -> bool:
    """Whether the flag is set in any lane of any world of this warp."""


@wp.func_native(
    _native("for (int bit = 1; bit < LANES; bit *= 2) part += __shfl_xor_sync(~0u, part, bit);", "") + "return part;"
)
def total(part: float) -> float:
    """The sum over this world's lanes, bit-identical in each."""


@wp.func_native(
    _native(
        f"{_VOTES} return wp::vec2i(__popc(votes & ((1u << {_LANE}) - 1u)), __popc(votes));",
        "return wp::vec2i(0, flag);",
    )
)
def tally(flag: bool) -> wp.vec2i:
    """How many of this world's lanes set the flag: those before this one, and all."""


@wp.func_native(_native(f"{_VOTES} return __ffs((votes >> 1 | 1u << (LANES - 1)) >> {_LANE}) - 1;", "return 0;"))
def run_length(flag: bool) -> int:
    """How many of this world's lanes follow this one before one that sets the flag."""


@wp.func_native(_native("return __shfl_down_sync(~0u, value, distance, LANES);", "return value;"))
def from_later_lane(value: float, distance: int) -> float:
    """The value of the lane `distance` after this one, or this one's own if the world has no such lane."""


@wp.func_native(_native("return __ffs(bits) - 1;", "return __builtin_ctz(bits);"))
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""


@wp.func(inline=True)
def running_total(count: int) -> wp.vec2i:
    """The sum of a count below 16 over this world's lanes: those before this one, and all."""
    sums = wp.vec2i()
    for bit in range(4):
        sums += tally((count & (1 << bit)) != 0) * (1 << bit)
    return sums
