"""What a CUDA block fetches ahead must lie inside the arrays, for every block."""

import numpy as np
import pytest
import warp as wp

from warpenv.core import prefetch


@wp.struct
class Pair:
    used: wp.array2d[wp.vec3]
    unused: wp.array[float]


@pytest.mark.parametrize(("worlds", "per_block"), [(1, 32), (33, 32), (100, 4), (1000, 128)])
def test_each_block_fetches_exactly_its_rows_and_the_shared_arrays(device, worlds, per_block):
    pair = Pair()
    pair.used, pair.unused = wp.zeros((worlds, 7), dtype=wp.vec3, device=device), wp.zeros(worlds, device=device)
    flags, table = wp.zeros(worlds, dtype=bool, device=device), wp.zeros(300, device=device)
    history = wp.zeros((worlds, 500), device=device)
    chunks = prefetch.plan([pair, flags, table, history, table], {"used"}, worlds, per_block)
    assert (chunks[:, 1] - chunks[:, 0]).max() <= prefetch.CHUNK
    for start in range(0, worlds, per_block):
        fetched = [np.arange(at + start * row, min(end + start * row, last)) for at, end, row, last in chunks]
        stop = min(start + per_block, worlds)
        rows = [array.ptr + np.arange(start * size, stop * size) for array, size in ((pair.used, 84), (flags, 1))]
        assert sorted(np.concatenate(fetched)) == sorted(np.concatenate([*rows, table.ptr + np.arange(1200)]))
