"""Warp source that is put together at run time. Users' names and numbers never enter it."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import warp as wp

from warpenv.core.binding import Binding
from warpenv.core.source import define
from warpenv.core.view import warp_device

TABLE_SIZE = 1 << 16
_SYMBOL = re.compile(r"\b(?:arg|func)_\d+\b")


_CUDA_PREAMBLE = """
#define GLOBAL __cvta_global_to_generic
#undef CUDA_CALLABLE
#define CUDA_CALLABLE __host__ __device__ __forceinline__
#undef WP_FORCEINLINE
#define WP_FORCEINLINE
"""
PREAMBLES = wp.ModuleBuildOptions(extra_cuda_preamble=_CUDA_PREAMBLE, extra_cpu_preamble="#define GLOBAL\n")
"""`GLOBAL(address)` is a pointer to device memory. CUDA inlines every function, as a `Binding` needs."""


def make_kernel(
    name: str,
    parameters: Mapping[str, Any],
    body: str,
    namespace: Mapping[str, Any],
    preamble: str = "",
    **hints: Any,
) -> wp.Kernel:
    """Compile `body` as a kernel. The disk cache finds it again by its source."""
    preambles = PREAMBLES.merged(wp.ModuleBuildOptions(extra_cuda_preamble=preamble, extra_cpu_preamble=preamble))
    options = {"enable_backward": False, "max_unroll": 0, "extra_build_options": preambles}
    function = define(name, parameters, body, namespace)
    return wp.kernel(function, module="unique", module_options=options, grid_stride=False, **hints)


def block(header: str, *lines: str) -> str:
    """A Python `if` or `for` statement."""
    return f"{header}:\n" + textwrap.indent("\n".join(lines), "    ")


class Code:
    """The symbols of one env's generated kernels, and the device tables that hold their numbers."""

    def __init__(self, worlds: int, device: torch.device) -> None:
        self.worlds = worlds
        self.device = device
        self._used: dict[type, int] = {float: 0, int: 0}
        self.tables = {kind: wp.zeros(TABLE_SIZE, dtype=kind, device=warp_device(device)) for kind in self._used}
        self._names: dict[int, str] = {}
        self._objects: dict[str, Any] = {}
        self._locals = 0
        self.preambles: set[str] = set()
        """C++ in front of step kernels. It leaves out what is slow to compile, unless the task needs it."""

    @property
    def preamble(self) -> str:
        return "".join(sorted(self.preambles))

    def ref(self, thing: Any) -> str:
        """The name in source of a Warp function, type, array or struct. Source and ints stand as they are."""
        if isinstance(thing, str | int):
            return str(thing)
        if id(thing) not in self._names:
            name = f"{'func' if isinstance(thing, wp.Function | type) else 'arg'}_{len(self._names)}"
            self._names[id(thing)], self._objects[name] = name, thing
        return self._names[id(thing)]

    def call(self, function: Any, *args: Any) -> str:
        return f"{self.ref(function)}({', '.join(map(self.ref, args))})"

    def at(self, array: wp.array, *index: str | int) -> str:
        """The current world's entry of a per-world array."""
        return f"{self.ref(array)}[{', '.join(['w', *map(str, index)])}]"

    def local(self) -> str:
        """A variable name that nothing else uses."""
        self._locals += 1
        return f"v{self._locals}"

    def reserve(self, kind: type, count: int) -> tuple[int, torch.Tensor]:
        """Take `count` floats or ints of a table; returns where they start, and a view of them."""
        start = self._used[kind]
        if start + count > TABLE_SIZE:
            raise ValueError(f"A task's terms may hold {TABLE_SIZE} numbers in all. Pass large data as an array.")
        self._used[kind] += count
        return start, wp.to_torch(self.tables[kind])[start : start + count]

    def constants(self, kind: type, values: Sequence[float]) -> list[str]:
        """Source for each of `values`, which stay out of it so that other values need no other kernel."""
        start, view = self.reserve(kind, len(values))
        view.copy_(torch.tensor(values))
        return [f"{self.ref(self.tables[kind])}[{start + n}]" for n in range(len(values))]

    def used(self) -> list[wp.array]:
        """The parts of the tables that hold numbers."""
        return [self.tables[kind][:count] for kind, count in self._used.items() if count]

    def lookup(self, ids: list[int], index: str = "k") -> str:
        """Source for `ids[index]`."""
        if ids == list(range(ids[0], ids[0] + len(ids))):
            return f"({ids[0]} + {index})"
        start, view = self.reserve(int, len(ids))
        view.copy_(torch.tensor(ids))
        return f"{self.ref(self.tables[int])}[{start} + {index}]"

    def objects(self, source: str) -> dict[str, Any]:
        """What `source` refers to, by symbol."""
        return {symbol: self._objects[symbol] for symbol in _SYMBOL.findall(source)}

    def link(self, *bodies: str, in_registers: bool) -> tuple[list[str], dict[str, Any], Any]:
        """Make bodies of functions that take an argument `given`. Returns them, their namespace, and that argument.

        Symbols are numbered afresh, so that the source does not depend on what else the task holds.
        """
        used = self.objects("\n".join(bodies))
        things = {symbol: f"arg_{n}" for n, symbol in enumerate(s for s in used if s.startswith("arg"))}
        functions = {symbol: f"func_{n}" for n, symbol in enumerate(s for s in used if s not in things)}
        binding = Binding({name: used[symbol] for symbol, name in things.items()}, in_registers)
        names = functions | {symbol: binding.places[name] for symbol, name in things.items()}
        bodies = tuple(f"{binding.prologue}\n{_SYMBOL.sub(lambda found: names[found[0]], body)}" for body in bodies)
        return (
            list(bodies),
            binding.namespace | {name: used[symbol] for symbol, name in functions.items()},
            binding.given,
        )
