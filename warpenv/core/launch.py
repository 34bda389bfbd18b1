"""A recorded launch over all worlds: one grid on CUDA, one range of worlds per core on a CPU."""

import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import warp as wp

MIN_WORLDS_PER_THREAD = 64
"""Waking a thread costs about as much as stepping this many small worlds."""


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="warpenv")


@functools.cache
def _prepare_for_forks() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever.

    Ours start again. Torch's cannot, so the child of a process that has built an env keeps torch to one thread.
    """
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class WorldLaunch:
    """Record `kernel` once and run it on each call, on Warp's current stream.

    The kernel's first parameter is `first: int`, which this class fills. On CUDA it is 0 and the grid has
    `worlds * lanes` threads. On a CPU there is one thread per world, and its world is `first + wp.tid()`.
    A CPU launch uses as many cores as torch does (`torch.get_num_threads`).
    """

    def __init__(
        self, kernel: wp.Kernel, worlds: int, args: Sequence[Any], device: Any, *, lanes: int = 1, block_dim: int = 32
    ) -> None:
        _prepare_for_forks()
        if wp.get_device(device).is_cuda:
            edges = [0, worlds * lanes]
        else:
            threads = max(1, min(torch.get_num_threads(), worlds // MIN_WORLDS_PER_THREAD))
            edges = [worlds * k // threads for k in range(threads + 1)]
        self._args = args  # A recorded launch holds bare pointers.
        self._own, *self._others = (
            wp.launch(kernel, end - first, [first, *args], device=device, block_dim=block_dim, record_cmd=True)
            for first, end in itertools.pairwise(edges)
        )

    def __call__(self) -> None:
        running = [_pool().submit(other.launch) for other in self._others]
        self._own.launch()
        for job in running:
            job.result()
