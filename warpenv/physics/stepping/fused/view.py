"""The one generated function, which specialises a kernel to a topology and narrows it to one world.

It sets a `World`'s counts, flags and addresses to constants. Everything else is ordinary Warp code, inlined after it,
so the compiler folds the constants and drops what the topology does not need.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

from warpenv.physics.stepping.fused.lanes import WARP_SIZE
from warpenv.physics.stepping.fused.layout import DTYPES, PER_WORLD, STAGED, Layout, element_words, stride

SPILL_THREADS = 32768
"""The threads that can use global memory for their lists at one time. That is about as many as a GPU runs at once."""

_WHOLE = ("nominal", "hulls", "hull_vertices", "hull_corners")
_SCALARS = {"dt": float, "max_contacts": int, "max_pair_contacts": int, "wants_wrenches": bool}
_ADDRESSES = (*PER_WORLD, *_WHOLE, "parameters", "spill", "locks", "numbers")
Arguments: Any = wp.struct(
    type("Arguments", (), {"__annotations__": dict.fromkeys(_ADDRESSES, wp.uint64) | _SCALARS | {"spill_words": int}})
)
"""What a launch is given. Arrays go by address, since each cache line of arguments costs a GPU a wait."""


def _point(array: str, address: str, step: int) -> str:
    """C++ that aims an array. A length of 0 lets the compiler drop Warp's test for negative indices."""
    return (
        f"{{ auto at = (decltype({array}.data))({address}); {array} = decltype({array})(); "
        f"{array}.data = at; {array}.ndim = 1; {array}.strides[0] = {step}; }}\n"
    )


def _aim(name: str, address: str) -> str:
    packed = name in PER_WORLD or name in _WHOLE
    return _point(f"w.{name}", address, 4 * element_words(name) if packed else stride(DTYPES[name]))


def _align(address: str) -> str:
    """C++ that rounds an address down to 16 bytes. On one that is aligned already, it tells the compiler so."""
    return f"((size_t)({address}) & ~(size_t)15)"


@functools.cache
def carver(dtype: Any) -> wp.Function:
    """A function that views `memory` from word `start` on as an array of `dtype`."""

    @wp.func_native(_point("like", _align("memory.data + start"), stride(dtype)) + "return like;")
    def carve(like: wp.array[dtype], memory: wp.array[float], start: int) -> wp.array[dtype]: ...

    return carve


def step_view(layout: Layout) -> str:
    """The C++ that fills `w` from `given` for `world`, with the topology compiled in."""
    code, tables = _view(layout, lambda value: str(int(value)), share=True)
    code = f"alignas(16) static const int tables[] = {{{str(tables)[1:-1]}}};\n{code}"
    if len(layout.topology.levels) <= 16:
        packed = int.from_bytes(bytes(layout.topology.levels), "little")
        code += f"w.packed_levels = wp::vec2ul({packed % 2**64}ull, {packed >> 64}ull);\n"
    return code + _fetch(layout, len(tables)) if layout.cuda else code


def sync_view(layout: Layout) -> tuple[str, list[int]]:
    """The same, but slower and for any topology, and the `numbers` that describe this one."""
    numbers: list[int] = []

    def number(value: int) -> str:
        numbers.append(int(value))
        return f"numbers[{len(numbers) - 1}]"

    code, tables = _view(layout, number, share=False)
    return f"auto numbers = (const int*)given.numbers, tables = numbers + {len(numbers)};\n{code}", numbers + tables


def _view(layout: Layout, number: Callable[[int], str], share: bool) -> tuple[str, list[int]]:
    """If worlds `share`, each reads the nominal section where its own is equal. That one stays in the nearest cache."""

    def declare(name: str, address: str) -> str:
        return f"float* {name} = (float*){'__cvta_global_to_generic' if layout.cuda else ''}({address});\n"

    lanes, words = layout.lanes, layout.scratch_words
    code = f"w.lanes = {lanes};\n" + "".join(f"w.{name} = given.{name};\n" for name in _SCALARS)
    code += "".join(f"w.{name} = {number(value)};\n" for name, value in layout.constants.items())
    if layout.cuda:
        code += f"__shared__ __align__(16) float block[{words * WARP_SIZE // lanes}];\n"
        code += f"float* scratch = block + threadIdx.x / {lanes} * {words};\nw.lane = threadIdx.x % {lanes};\n"
        code += f"const size_t turn = world & {SPILL_THREADS // lanes - 1};\n"
    else:
        code += f"float* scratch = (float*){_align('stack.data + 3')};\nconst size_t turn = world;\n"
    code += _aim("locks", f"(int*)given.locks + turn * {lanes} / {WARP_SIZE}")
    code += _aim("overspill", "(float*)given.spill + turn * given.spill_words")
    code += "".join(_aim(name, f"scratch + {number(at)}") for name, at in layout.scratch.items() if name not in STAGED)
    for name, count in layout.counts.items():
        code += declare(name, f"given.{name} + (size_t)world * {number(4 * count * element_words(name))}")
        code += _aim(name, name)
    code += "".join(declare(name, _align(f"given.{name}")) + _aim(name, name) for name in _WHOLE)
    code += declare("own", _align(f"given.parameters + (size_t)world * {number(4 * layout.parameter_words)}"))
    code += "const int sections = w.differs.data[0];\n" + _aim("own", "own")
    for bit, (name, start) in enumerate(layout.sections.items()):
        code += _aim(name, f"({f'sections & {1 << bit} ? own : nominal' if share else 'own'}) + {number(start)}")
    code += "".join(_aim(name, f"nominal + {number(start)}") for name, start in layout.shared.items())

    tables: list[int] = []
    for name, rows in layout.tables.items():
        code += _aim(name, f"tables + {number(len(tables))}")
        length = stride(DTYPES[name]) // 4
        tables += [int(value) for row in rows for value in np.pad(np.ravel(row), (0, length - np.size(row)))]
        tables += [0] * (-len(tables) % 4)
    return code, tables


def _fetch(layout: Layout, table_words: int) -> str:
    """CUDA that starts all of a step's reads at once. Left to its stages, each would wait for memory in turn."""

    def each(start: str, end: int, step: int, body: str) -> str:
        loop = f"#pragma unroll\nfor (int n = 0; n < {end}; n += {step})"
        return f"{loop} {{ int k = n + {start}; if (k < {end}) {body}; }}\n"

    code, lanes = "int touched = 0;\n", layout.lanes
    for name, words in (("nominal", layout.nominal_words), ("tables", table_words)):
        code += each("threadIdx.x * 8", words, 8 * WARP_SIZE, f"touched ^= ((const int*){name})[k]")
    code += each("w.lane * 8", layout.counts["warmstart"], 8 * lanes, "touched ^= ((const int*)warmstart)[k]")
    for name in STAGED:
        start, words = layout.scratch[name], layout.counts[name] * element_words(name)
        code += each("w.lane", words, lanes, f"scratch[{start} + k] = {name}[k]") + _aim(name, f"scratch + {start}")
    prefetch = 'asm volatile("prefetch.global.L2 [%0];" :: "l"(own + k))'
    code += "if (sections) {\n" + each("w.lane * 32", layout.parameter_words, 32 * lanes, prefetch) + "}\n"
    # The loads that only warm the cache need a use. The first link's record is written before it is read.
    return code + "if (touched == 0x12345678) scratch[0] = 0.0f;\n__syncwarp();\n"
