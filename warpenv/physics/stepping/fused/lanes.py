"""What the lanes of one world do together.

On CUDA a world has a few adjacent threads of a warp, and a block is one warp. On a CPU it has one lane, and these
functions do nothing. Every thread of the warp must reach each call, so the loops around them run on `anywhere`.
"""

# mypy: disable-error-code="empty-body"
import warp as wp

WARP_SIZE = 32


def _native(cuda: str, cpu: str) -> str:
    return f"#ifdef __CUDA_ARCH__\n{cuda}\n#else\n{cpu}\n#endif\n"


@wp.func_native(_native("__syncwarp();", 'asm volatile("" ::: "memory");'))
def fence() -> None:
    """Let no memory access cross this point, so that scratch memory can be put to another use."""


@wp.func_native(_native("__syncwarp();", ""))
def barrier() -> None:
    """Make each lane's writes visible to the others."""


@wp.func_native(_native("return __any_sync(~0u, flag);", "return flag;"))
def anywhere(flag: bool) -> bool:
    """Whether the flag is set in any lane of any world of this warp."""


@wp.func_native(_native("if (threadIdx.x == 0) while (atomicCAS(lock.data, 0, 1)); __syncwarp();", ""))
def acquire(lock: wp.array[int]) -> None:
    """Wait until this warp holds the lock. On a CPU nothing is shared."""


@wp.func_native(_native("__threadfence(); __syncwarp(); if (threadIdx.x == 0) atomicExch(lock.data, 0);", ""))
def release(lock: wp.array[int]) -> None:
    """Give the lock up, once this warp's writes have landed."""


@wp.func_native(
    _native("for (int bit = 1; bit < lanes; bit *= 2) part += __shfl_xor_sync(~0u, part, bit);", "") + "return part;"
)
def total(part: float, lanes: int) -> float:
    """The sum over this world's lanes, bit-identical in each."""


@wp.func_native(
    _native(
        "unsigned set = (__ballot_sync(~0u, flag) >> (threadIdx.x - lane)) & (~0u >> (32 - lanes));"
        "return wp::vec2i(__popc(set & ((1u << lane) - 1u)), __popc(set));",
        "return wp::vec2i(0, flag);",
    )
)
def tally(flag: bool, lane: int, lanes: int) -> wp.vec2i:
    """How many of this world's lanes set the flag: those before this one, and all."""
