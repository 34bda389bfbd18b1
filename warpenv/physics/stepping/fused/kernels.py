"""The solver's two kernels, each as a list of stages."""

import functools
from typing import Any

import warp as wp

from warpenv.core.codegen import PREAMBLES
from warpenv.core.program import opaque
from warpenv.physics.stepping.fused.collision import (
    place_segments,
    touch_ground,
    touch_planes,
    touch_round_shapes,
    touch_solids,
)
from warpenv.physics.stepping.fused.contacts import build_contacts, chain_patches
from warpenv.physics.stepping.fused.forces import apply_joint_forces, weigh_links
from warpenv.physics.stepping.fused.integration import add_accelerations, integrate, pose_damping
from warpenv.physics.stepping.fused.kinematics import find_frames, read_state, write_bodies
from warpenv.physics.stepping.fused.lanes import WARP_SIZE, anywhere, barrier, fence, keep_step
from warpenv.physics.stepping.fused.layout import WARP_WORDS
from warpenv.physics.stepping.fused.optimise import solve
from warpenv.physics.stepping.fused.parameters import compare_with_nominal, read_parameters
from warpenv.physics.stepping.fused.reactions import write_reactions
from warpenv.physics.stepping.fused.records.scratch import Problem
from warpenv.physics.stepping.fused.records.world import View, World
from warpenv.physics.stepping.fused.reference_pose import find_weights, pose_at_reference, read_ties
from warpenv.physics.stepping.fused.rows import build_rows
from warpenv.physics.stepping.fused.source import Source
from warpenv.physics.stepping.fused.ties import build_ties
from warpenv.physics.stepping.fused.view import Arguments
from warpenv.physics.stepping.fused.warmstart import remember

_CPU_FLAGS = f"{wp.config.cpu_compiler_flags or ''} -ffp-contract=fast"
_CPU_PREAMBLE = """
namespace wp { template <class T> T pick(bool c, const T& a, const T& b) { T x = b; if (c) x = a; return x; } }
#define where pick
"""
"""Warp merges the branches of an `if` by choosing an address, which keeps records out of a CPU's registers."""


_CUDA_PREAMBLE = r"""
namespace wp {
__device__ int next_rolled(range_t& range) {
    int now = iter_next(range);
    asm volatile(".pragma \"nounroll\";" : "+r"(range.i));
    return now;
}
template <class A, class T> __device__ void plain_store(const A& array, int i, T value) { index(array, i) = value; }
template <class... A> __device__ void plain_store(const A&... arguments) { array_store(arguments...); }
}
#define SHARED(name) extern __shared__ __align__(16) float name[]
#define iter_next next_rolled
#define array_store plain_store
#define load(address, ...) load(address)
"""
"""Most loops run once or twice. Unrolled, they would only fill the instruction cache and the registers. Nor do loads
and stores need Warp's test of their alignment, which the compiler knows."""


def options(lanes: int, warps: int = 1) -> dict[str, Any]:
    """How to compile a kernel. One lane means a CPU."""
    own = wp.ModuleBuildOptions(
        extra_cpu_preamble=_CPU_PREAMBLE,
        extra_cuda_preamble=f"#define WARPS {warps}\n#define LANES {lanes}{_CUDA_PREAMBLE}",
    )
    tuning = {"fast_math": True} if lanes > 1 else {"cpu_compiler_flags": _CPU_FLAGS}
    blocks = 8 if WARP_WORDS.get(lanes, 0) > 4096 else 16
    fixed = {
        "module": "unique",
        "enable_backward": False,
        "grid_stride": False,
        "launch_bounds": (WARP_SIZE * warps, max(blocks // warps, 1)),
    }
    return fixed | {"module_options": tuning | {"extra_build_options": PREAMBLES.merged(own)}}


@wp.func(inline=True)
def _pose_problem(w: World, found: int) -> Problem:
    """Turn limits, equalities and the `found` contacts into constraints, and weigh the links."""
    problem, rows, contacts = Problem(), build_rows(w), wp.vec2i(0, w.tie_count)
    build_ties(w)
    if w.pair_count > 0:
        contacts = build_contacts(w, found)
    fence()
    weigh_links(w)
    problem.open = True
    problem.contacts = contacts[0]
    problem.patches = contacts[1]
    problem.dof_rows = rows[0]
    problem.rows = rows[1]
    problem.couples = chain_patches(w, problem.patches) or problem.rows > problem.dof_rows
    fence()
    return problem


@wp.func(inline=True)
def _find_accelerations(w: World, found: int, last: bool) -> None:
    """Two problems take turns with one copy of the solve: the constraints, and then the implicit damping."""
    problem, constrained = _pose_problem(w, found), bool(True)
    while anywhere(problem.open):
        outcome = solve(w, problem)
        add_accelerations(w, problem.open)
        if not constrained:
            break
        w.iterations[0] = outcome[0]
        if outcome[1] != 0:
            w.unconverged[0] = 1
        remember(w, problem)
        write_reactions(w, problem, last)
        problem, constrained = pose_damping(w), False
    fence()


@functools.cache
def step_kernel(
    view_source: str,
    lanes: int,
    warps: int,
    words: tuple[int, int, int],
    has_solids: bool,
    has_terrain: bool,
    before: wp.Function,
    after: wp.Function,
) -> wp.Kernel:
    """`before` and `after` run around each physics step. A block has `warps` warps.

    `words` are those of a world's scratch, of a lane's `system` and of a block. A CPU has its scratch on the stack.
    """
    scratch_words, system_words, block_words = words
    System: Any = wp.types.vector(system_words, float)
    Shared: Any = before.input_types["given"]

    @wp.func_native(view_source)
    def view(
        w: World, given: Arguments, world: int, stack: wp.array[float], system: wp.ref[System], starts: bool
    ) -> None: ...

    @wp.kernel(**options(lanes, warps))
    def fused_step(first: int, given: Arguments, shared: Shared) -> None:
        thread, stack = wp.tid(), wp.empty(wp.static(scratch_words + 4 if lanes == 1 else 1), dtype=float)
        system = System()
        if wp.static(lanes > 1):  # This only makes Warp ask for the shared memory, which the view lays out.
            wp.tile_empty(shape=block_words, dtype=float, storage="shared")
        for step in range(given.steps + 1):
            # Addresses are cheaper to work out again than to keep in registers, so each step hides what they come from.
            w, world = View(), first + opaque(thread) // lanes
            view(w, given, world, stack, system, step == 0)
            if step == 0:
                read_state(w)
            keep_step()
            find_frames(w)
            if step > 0:
                write_bodies(w)
                barrier()
                after(shared, world, w.lane)
            if step == given.steps:
                break
            before(shared, world, w.lane)
            apply_joint_forces(w)
            place_segments(w)
            found = touch_round_shapes(w, touch_planes(w))
            if wp.static(has_solids):
                found = touch_solids(w, found)
            if wp.static(has_terrain):
                found = touch_ground(w, found)
            keep_step()
            _find_accelerations(w, found, step + 1 == given.steps)
            integrate(w)

    return fused_step


@functools.cache
def sync_kernel(view_source: str, lanes: int) -> wp.Kernel:
    @wp.func_native(view_source)
    def view(w: World, given: Arguments, world: int) -> None: ...

    @wp.kernel(**options(lanes))
    def fused_sync(first: int, given: Arguments, source: Source, changed: wp.array[int], attach: bool) -> None:
        world = first + wp.tid() // lanes
        if changed[world] != 0:
            w = View()
            view(w, given, world)
            read_parameters(w, source, world)
            pose_at_reference(w, source, world)
            read_ties(w, source, world, attach)
            find_weights(w, source, world)
            compare_with_nominal(w)
            changed[world] = 0

    return fused_sync
