"""What the lanes of one world do together.

On CUDA a world has a few adjacent threads of a warp, and a block is one warp. On a CPU it has one lane, and these
functions do nothing. Every thread of the warp must reach each call, so the loops around them run on `anywhere`.
"""

import warp as wp

WARP_SIZE = 32


def _native(cuda: str, cpu: str) -> str:
    return f"#ifdef __CUDA_ARCH__\n{cuda}\n#else\n{cpu}\n#endif\n"


@wp.func_native(_native("__syncwarp();", 'asm volatile("" ::: "memory");'))
def barrier() -> None:
    """Make each lane's writes visible to the others."""


@wp.func_native(_native("return __any_sync(~0u, flag);", "return flag;"))
def anywhere(flag: bool) -> bool:  # type: ignore[empty-body]
    """Whether the flag is set in any lane of any world of this warp."""


@wp.func_native(
    _native("for (int bit = 1; bit < lanes; bit *= 2) part += __shfl_xor_sync(~0u, part, bit);", "") + "return part;"
)
def total(part: float, lanes: int) -> float:  # type: ignore[empty-body]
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
