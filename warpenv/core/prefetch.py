"""Fetch all that a block of worlds will read into its cache at once, at the start of a kernel.

The step's kernels touch dozens of small arrays, one after another, and each first touch waits for memory.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import warp as wp

from warpenv.core.calls import calls

CHUNK = 512
"""Bytes that one thread fetches, as 16 independent loads of one sector each."""
MAX_ROW, MAX_SHARED = 320, 8192
"""Bytes. Larger arrays would only push the others out of the cache."""


@wp.func_native("""
unsigned seen = 0;
for (int n = threadIdx.x; n < chunks.shape[0]; n += blockDim.x) {
    const long long* chunk = (const long long*)chunks.data + 4 * n;
    long long shift = start * chunk[2], at = (chunk[0] + shift) & ~31ll, end = chunk[1] + shift;
    if (end > chunk[3]) end = chunk[3];
    #pragma unroll
    for (int sector = 0; sector < 16; ++sector)
        if (at + 32 * sector < end) seen ^= *(const unsigned*)(at + 32 * sector);
}
if (seen == 0x9e3779b9u) __threadfence_block();  // Some effect, or the loads would be compiled away.
""")
def fetch(chunks: wp.array2d[wp.int64], start: int) -> None: ...


def fields_of(things: Iterable[Any]) -> set[str]:
    """The fields that the Warp functions among `things` mention. One too many or too few changes only the speed."""
    functions = {callee for thing in things if isinstance(thing, wp.Function) for callee in calls(thing)}
    return {name for function in functions for name in function.func.__code__.co_names}


def plan(things: Sequence[Any], fields: Collection[str], worlds: int, per_block: int) -> np.ndarray:
    """Rows of (first byte, end, bytes per world, end of the array), for the block that starts at world 0.

    `things` are arrays and structs. Of a struct's arrays, only those named in `fields` are taken.
    """
    chunks = set()
    for array in _arrays(things, fields):
        size = array.shape[0] * array.strides[0]
        row = array.strides[0] if array.shape[0] == worlds else 0
        if array.is_contiguous and (row <= MAX_ROW if row else size <= MAX_SHARED):
            end = array.ptr + min(row * per_block or size, size)
            chunks |= {(at, min(at + CHUNK, end), row, array.ptr + size) for at in range(array.ptr, end, CHUNK)}
    return np.array(sorted(chunks), dtype=np.int64).reshape(-1, 4)


def _arrays(things: Sequence[Any], fields: Collection[str]) -> Iterator[wp.array]:
    for thing in things:
        if isinstance(thing, wp.array) and thing.size:
            yield thing
            yield from _arrays(getattr(thing, "keep", ())[:1], fields)
        elif hasattr(thing, "_cls"):
            yield from _arrays([getattr(thing, name) for name in thing._cls.vars if name in fields], fields)
