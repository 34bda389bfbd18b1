"""The one generated function, which specialises a kernel to a topology and narrows it to one world.

It sets a `World`'s counts, flags and addresses to constants. Everything else is ordinary Warp code, inlined after it,
so the compiler folds the constants and drops what the topology does not need.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import warp as wp

from warpenv.physics.stepping.fused.lanes import WARP_SIZE
from warpenv.physics.stepping.fused.layout import DTYPES, LISTS, PER_WORLD, Layout, element_words, stride
from warpenv.terrain.grid import Grid

_WHOLE = ("nominal", "hulls", "hull_vertices", "hull_corners", "hull_points")
_INPUTS = ("joint_q", "joint_qd", "body_f", "joint_f", "target_q", "target_qd", "added_armature")
_SCALARS = {
    **dict.fromkeys(("max_contacts", "max_patches", "max_iterations"), int),
    **{"dt": float, "wants_wrenches": bool, "wants_touches": bool},
}
_ADDRESSES = (*PER_WORLD, *_WHOLE, "parameters", "numbers", "warmstart", "touches", "meetings", "far")
_SIZES = ("steps", "warmstart_words", "far_words", *(f"{name}_start" for name in LISTS))
Arguments: Any = wp.struct(
    type(
        "Arguments",
        (),
        {
            "__annotations__": dict.fromkeys(_ADDRESSES, wp.uint64)
            | _SCALARS
            | dict.fromkeys(_SIZES, int)
            | {"terrain": Grid}
        },
    )
)
"""What a launch is given. Arrays go by address, since each cache line of arguments costs a GPU a wait."""


def _point(array: str, address: str, step: int) -> str:
    """C++ that aims an array. A length of 0 lets the compiler drop Warp's test for negative indices."""
    return (
        f"{{ auto at = (decltype({array}.data))({address}); {array} = decltype({array})(); "
        f"{array}.data = at; {array}.ndim = 1; {array}.strides[0] = {step}; }}\n"
    )


def _aim(name: str, address: str, part: str = "") -> str:
    packed = name in PER_WORLD or name in _WHOLE or name in ("touches", "meetings")
    return _point(f"w.{name}{part}", address, 4 * element_words(name) if packed else stride(DTYPES[name]))


def _align(address: str) -> str:
    """C++ that rounds an address down to 16 bytes. On one that is aligned already, it tells the compiler so."""
    return f"((size_t)({address}) & ~(size_t)15)"


def _declare(name: str, address: str) -> str:
    return f"float* {name} = (float*)GLOBAL({address});\n"


def step_view(layout: Layout) -> str:
    """The C++ that fills `w` from `given` for `world`, with the topology compiled in."""
    lanes, words = layout.lanes, layout.scratch_words
    scratch = f"float* scratch = (float*){_align('stack.data + 3')};\n"
    if lanes > 1:
        scratch = "SHARED(block);\n"
        scratch += f"float* scratch = block + threadIdx.x / {lanes} * {words};\n"
    code, tables = _view(layout, lambda value: str(int(value)), share=True)
    code = f"alignas(16) static const int tables[] = {{{str(tables)[1:-1]}}};\n{scratch}{code}"
    code += _aim("system", "system.c")
    if layout.constants["terrain_kinds"]:
        code += "w.terrain = given.terrain;\n"
        for name in ("cells", "listed", "pieces", "heights"):
            size = wp.types.type_size_in_bytes(cast(Any, Grid).vars[name].type.dtype)
            code += _point(f"w.terrain.{name}", f"GLOBAL({_align(f'given.terrain.{name}.data')})", size)
    for name in LISTS:
        near, far = f"scratch + {layout.scratch[name]}", f"far + (given.{name}_start & -4)"
        code += _aim(name, near if layout.rooms[name] or not layout.most[name] else far, ".near")
        code += _aim(name, near if layout.rooms[name] == layout.most[name] else far, ".far")
        code += f"w.{name}.room = {layout.rooms[name]};\n"
    if lanes > 1:  # Every step of a sweep waits for its visits, so they follow the scratch in shared memory.
        visits, count = f"block + {words * layout.warps * WARP_SIZE // lanes}", len(layout.tables["visits"])
        copy = (
            f"for (int k = w.lane; k < {count}; k += {lanes}) ((double*)({visits}))[k] = ((double*)w.visits.data)[k];"
        )
        code += f"if (starts) {{\n{_fetch(layout, len(tables), copy)}}}\n{_aim('visits', visits)}"
    return code


def sync_view(layout: Layout) -> tuple[str, list[int]]:
    """The same, but slower and for any topology, and the `numbers` that describe this one. Its scratch is `far`."""
    numbers: list[int] = []

    def number(value: int) -> str:
        numbers.append(int(value))
        return f"numbers[{len(numbers) - 1}]"

    code, tables = _view(layout, number, share=False)
    code += _aim("workspace", f"far + {number(layout.scratch_words)}", ".far")
    start = f"auto numbers = (const int*)given.numbers, tables = numbers + {len(numbers)};\n#define scratch far\n"
    return f"{start}{code}w.lanes = {layout.lanes};\n#undef scratch\n", numbers + tables


def _view(layout: Layout, number: Callable[[int], str], share: bool) -> tuple[str, list[int]]:
    """If worlds `share`, each reads the nominal section where its own is equal. That one stays in the nearest cache."""
    code = (
        f'unsigned thread = threadIdx.x; asm volatile("" : "+r"(thread));\nw.lane = thread % {layout.lanes};\n'
        if layout.lanes > 1
        else ""
    )
    code += "".join(f"w.{name} = given.{name};\n" for name in _SCALARS)
    code += "".join(f"w.{name} = {number(value)};\n" for name, value in layout.constants.items())
    code += _declare("far", _align("given.far + (size_t)world * 4 * given.far_words"))
    code += "".join(_aim(name, f"scratch + {number(at)}") for name, at in layout.scratch.items() if name not in LISTS)
    rows = {name: number(4 * count * element_words(name)) for name, count in layout.counts.items()}
    rows |= {
        "warmstart": "4 * given.warmstart_words",
        "touches": f"{4 * element_words('touches')} * given.max_contacts",
        "meetings": f"{4 * element_words('meetings')} * given.max_patches",
    }
    for name, size in rows.items():
        code += _declare(name, f"given.{name} + (size_t)world * {size}") + _aim(name, name)
    code += "".join(_declare(name, _align(f"given.{name}")) + _aim(name, name) for name in _WHOLE)
    code += _declare("own", _align(f"given.parameters + (size_t)world * {number(4 * layout.parameter_words)}"))
    code += "const int sections = w.differs.data[0];\n" + _aim("own", "own")
    for bit, (name, start) in enumerate(layout.sections.items()):
        code += _aim(name, f"({f'sections & {1 << bit} ? own : nominal' if share else 'own'}) + {number(start)}")

    tables: list[int] = []
    for name, table in layout.tables.items():
        code += _aim(name, f"tables + {number(len(tables))}")
        if len(table):
            entries = np.reshape(table, (len(table), -1)).astype(int)
            tables += np.pad(entries, [(0, 0), (0, stride(DTYPES[name]) // 4 - entries.shape[1])]).ravel().tolist()
        tables += [0] * (-len(tables) % 4)
    return code, tables


def _fetch(layout: Layout, table_words: int, copy: str) -> str:
    """CUDA that starts the first step's reads at once. Left to its stages, each would wait for memory in turn."""

    def touch(name: str, words: int, thread: str, threads: int) -> str:
        loop = f"#pragma unroll 8\nfor (int n = 0; n < {words}; n += {8 * threads})"
        return f"{loop} {{ int k = n + {thread} * 8; if (k < {words}) touched ^= ((const int*){name})[k]; }}\n"

    slots = 2 * (layout.constants["dof_count"] + layout.constants["tendon_count"])
    code = "int touched = 0;\n" + touch("warmstart", slots + 1, "w.lane", layout.lanes)
    for name in _INPUTS:
        code += touch(name, layout.counts[name] * element_words(name), "w.lane", layout.lanes)
    for name, words in (("nominal", layout.parameter_words), ("tables", table_words)):
        code += touch(name, min(words, 4096), "threadIdx.x", WARP_SIZE)
    # The loads that only warm the cache need a use. The first record is written before it is read.
    return code + copy + "\nif (touched == 0x12345678) scratch[0] = 0.0f;\n__syncwarp();\n"
