"""As much of the fused solver's CUDA code as a machine without a GPU can run or compile.

Warp runs the threads of a CPU block as fibers, each up to its next barrier. With CUDA's warp functions written on top
of that, the solver's code for several lanes runs as it is. A missing barrier shows when the lanes take their turns in
the opposite order.
"""

import contextlib
import functools
from unittest import mock

import warp as wp

from warpenv.core.codegen import PREAMBLES
from warpenv.physics.stepping.fused import kernels, solver

RTX_3060_BYTES = 99 * 1024
"""The shared memory that a block may have on sm_86."""

WARP_FUNCTIONS = """
#define SHARED(name) alignas(16) static float name[12288]
struct Thread { unsigned x; };
#define threadIdx Thread{unsigned(WP_TILE_THREAD_IDX ^ ORDER)}
#define __syncwarp WP_TILE_SYNC
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
static float from_thread(float value, unsigned thread) {
    static float values[32];
    values[threadIdx.x] = value;
    __syncwarp();
    if (thread < 32) value = values[thread];
    __syncwarp();
    return value;
}
static unsigned __ballot_sync(unsigned, bool flag) {
    static unsigned votes;
    votes = (votes & ~(1u << threadIdx.x)) | unsigned(flag) << threadIdx.x;
    __syncwarp();
    unsigned result = votes & (~0u >> (32 - wp_cpu_get_active_count()));
    __syncwarp();
    return result;
}
#define __any_sync(mask, flag) (__ballot_sync(mask, flag) != 0)
#define __shfl_sync(mask, value, lane, width) from_thread(value, (threadIdx.x & -width) + (lane))
#define __shfl_xor_sync(mask, value, bits) from_thread(value, threadIdx.x ^ (bits))
#define __shfl_down_sync(mask, v, by, width) from_thread(v, threadIdx.x + by * (threadIdx.x % width + by < width))
"""


@contextlib.contextmanager
def _with_lanes(launch, shared_bytes):
    with mock.patch.multiple(solver, has_lanes=lambda _: True, shared_bytes=lambda _: shared_bytes, WorldLaunch=launch):
        try:
            yield
        finally:
            kernels.step_kernel.cache_clear()
            kernels.sync_kernel.cache_clear()


@contextlib.contextmanager
def emulated_lanes(backwards=False):
    """Solvers that are made and used within this run their CUDA code on the CPU."""

    def options(lanes, warps=1, cuda_options=kernels.options):
        preamble = f"#define LANES {lanes}\n#define ORDER {(lanes - 1) * backwards}\n{WARP_FUNCTIONS}"
        extra = PREAMBLES.merged(wp.ModuleBuildOptions(extra_cpu_preamble=preamble))
        return cuda_options(lanes) | {"module_options": {"extra_build_options": extra, "optimization_level": 2}}

    def launch(kernel, worlds, args, device, *, lanes, block_dim):
        return functools.partial(wp.launch, kernel, worlds * lanes, [0, *args], device=device, block_dim=block_dim)

    in_blocks = mock.patch.object(wp.config, "enable_cpu_blocks", True)
    with _with_lanes(launch, 0), mock.patch.object(kernels, "options", options), in_blocks:
        yield


@contextlib.contextmanager
def collected_kernels(shared_bytes=RTX_3060_BYTES):
    """Within this, the solver launches nothing. The list gets the CUDA kernels that it would have launched."""
    found = []

    def launch(kernel, *_, block_dim, **__):
        wp.set_module_options({"block_dim": block_dim, "optimization_level": 3}, kernel.module)
        found.append(kernel)
        return lambda: None

    with _with_lanes(launch, shared_bytes):
        yield found
