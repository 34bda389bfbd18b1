"""Warp source that is put together at run time. Users' names and numbers never enter it."""

import functools
import hashlib
import inspect
import linecache
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import warp as wp

from warpenv.core.view import warp_device

TABLE_SIZE = 1 << 16
_SYMBOL = re.compile(r"\b(?:arg|func)_\d+\b")


def make_kernel(
    name: str, parameters: Mapping[str, Any], body: str, namespace: Mapping[str, Any], **hints: Any
) -> wp.Kernel:
    """Compile `body` as a kernel. The disk cache finds it again by its source."""
    signature = ", ".join(f"{parameter}: type_of_{parameter}" for parameter in parameters)
    source = f"def {name}({signature}):\n{textwrap.indent(body, '    ')}\n"
    filename = f"<warpenv {name} {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    scope = {"__name__": __name__, "wp": wp, **namespace, **{f"type_of_{p}": kind for p, kind in parameters.items()}}
    exec(compile(source, filename, "exec"), scope)
    options = {"enable_backward": False, "max_unroll": 0}
    return wp.kernel(scope[name], module="unique", module_options=options, grid_stride=False, **hints)


@functools.cache
def names_used(function: wp.Function) -> frozenset[str]:
    """The names of a Warp function and of every function and field that it mentions, directly or through its calls."""
    names = function.func.__code__.co_names
    found = [function.func.__globals__.get(name) for name in names]
    found += [cell.cell_contents for cell in function.func.__closure__ or ()]
    found += [vars(module).get(name) for module in found if inspect.ismodule(module) for name in names]
    callees = {callee for callee in found if isinstance(callee, wp.Function) and callee.func} - {function}
    return frozenset([function.func.__name__, *names]).union(*map(names_used, callees))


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

    def kernel(self, name: str, parameters: Mapping[str, Any], body: str, **hints: Any) -> tuple[wp.Kernel, list[Any]]:
        """A kernel of `parameters` and then of whatever `body` refers to, with the arguments for the latter."""
        args = {symbol: thing for symbol, thing in self.objects(body).items() if symbol.startswith("arg")}
        functions = {symbol: thing for symbol, thing in self.objects(body).items() if symbol not in args}
        types = {symbol: _type_of(thing) for symbol, thing in args.items()}
        return make_kernel(name, {**parameters, **types}, body, functions, **hints), list(args.values())


def _type_of(thing: Any) -> Any:
    return wp.array(dtype=thing.dtype, ndim=thing.ndim) if isinstance(thing, wp.array) else thing._cls
