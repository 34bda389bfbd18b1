"""Hand a generated kernel its arrays and structs as bare addresses, with their layout compiled in.

Warp passes each array with its shape and strides, and the scene's arrays sit behind a further pointer. Rebuilt inside
the kernel from constants, they cost no loads and little arithmetic. Only first dimensions, which are often the number
of worlds, and numbers stay arguments, so they never change the source.
"""

import ctypes
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from warpenv.core.source import define

_LARGEST = 4096
"""Bytes. CUDA's compiler keeps a local struct of over 8 KB in memory, which makes a kernel some 20 times slower."""


@functools.cache
def _struct(name: str, fields: tuple[tuple[str, Any], ...]) -> Any:
    return wp.struct(type(name, (), {"__annotations__": dict(fields or [("nothing", int)])}))


@functools.cache
def _binder(source: str, variables: tuple[tuple[str, Any], ...], Given: Any) -> wp.Function:
    parameters = {name: wp.ref[kind] for name, kind in variables} | {"given": Given}
    return wp.func_native(source)(define("bind", parameters, "...", {}))


def compiled_in(struct: Any) -> Any:
    """Declare that the ints and bools of a struct are structure. They enter the source, and cost a kernel nothing."""
    struct.is_compiled_in = True
    return struct


def _size_of(kind: Any) -> int:
    return ctypes.sizeof(wp.empty(0, device="cpu").__ctype__() if hasattr(kind, "ndim") else kind.ctype)


def _type_of(thing: Any) -> Any:
    return wp.array[thing.dtype, thing.ndim] if isinstance(thing, wp.array) else thing._cls


class Binding:
    """After the `prologue`, Warp source finds each of `things` at its entry of `places`.

    It needs `given` and the `namespace`. With `in_registers`, an array of structs that has them as its `keep` is
    rebuilt too. That needs all inlined.
    """

    def __init__(self, things: Mapping[str, Any], in_registers: bool) -> None:
        self._in_registers = in_registers
        self._addresses: list[int] = []
        self._words: list[int] = []
        self._variables: dict[str, dict[str, Any]] = {}
        self._lines: list[str] = []
        self._places: dict[int, str] = {}
        self.places = {name: self._declare(name, _type_of(thing)) for name, thing in things.items()}
        for name, thing in things.items():
            self._rebuild(self.places[name], thing)
        sizes = {"addresses": (self._addresses, wp.uint64), "words": (self._words, wp.int32)}
        vectors = {name: wp.types.vector(len(values) + 1, kind) for name, (values, kind) in sizes.items()}
        types = {name: _struct(name.title(), tuple(fields.items())) for name, fields in self._variables.items()}
        Given = _struct("Given", tuple(vectors.items()))
        self.namespace = {name.title(): kind for name, kind in types.items()}
        self.namespace["bind"] = _binder("\n".join(self._lines), tuple(types.items()), Given)
        lines = [f"{name} = {name.title()}()" for name in types]
        self.prologue = "\n".join([*lines, f"bind({', '.join([*types, 'given'])})"])
        self.given = Given()
        for name, (values, _) in sizes.items():
            setattr(self.given, name, vectors[name](*values, 0))

    def _declare(self, name: str, kind: Any) -> str:
        """Add a field to the last local struct, or to a new one. Returns its place."""
        fields = [*next(reversed(self._variables.values()), {}).values(), kind]
        if len(fields) == 1 or sum(map(_size_of, fields)) > _LARGEST:
            self._variables[f"the_{len(self._variables)}"] = {}
        variable = next(reversed(self._variables))
        self._variables[variable][name] = kind
        return f"{variable}.{name}"

    def _rebuild(self, place: str, thing: Any) -> None:
        if (first := self._places.setdefault(id(thing), place)) != place:
            self._lines.append(f"{place} = {first};")
        elif isinstance(thing, wp.array):
            self._rebuild_array(place, thing)
        else:
            for name, field in thing._cls.vars.items():
                value = getattr(thing, name)
                if isinstance(value, wp.array) or hasattr(value, "_cls"):
                    self._rebuild(f"{place}.{name}", value)
                elif hasattr(field.type, "ndim"):
                    continue
                elif hasattr(thing._cls, "is_compiled_in"):
                    self._lines.append(f"{place}.{name} = {int(getattr(thing.__ctype__(), name))};")
                else:
                    self._copy(f"{place}.{name}", thing.__ctype__(), name)

    def _rebuild_array(self, place: str, array: wp.array) -> None:
        structs = getattr(array, "keep", ()) if self._in_registers else ()
        variable, names = f"behind_{len(self._variables)}", [f"struct_{n}" for n in range(len(structs))]
        if structs:
            self._variables[variable] = dict.fromkeys(names, array.dtype)
        for name, struct in zip(names, structs, strict=True):
            self._rebuild(f"{variable}.{name}", struct)
        address = f"&{variable}.{names[0]}" if names else f"GLOBAL(given.addresses[{len(self._addresses)}])"
        shape = [len(names) or f"given.words[{len(self._words)}]", *array.shape[1:]]
        self._addresses.append(array.ptr or 0)
        self._words.append(len(array))
        self._lines.append(f"{place}.data = (decltype({place}.data)){address}; {place}.ndim = {array.ndim};")
        for axis, (size, step) in enumerate(zip(shape, array.strides, strict=True)):
            self._lines.append(f"{place}.shape.dims[{axis}] = {size}; {place}.strides[{axis}] = {step};")

    def _copy(self, place: str, packed: ctypes.Structure, name: str) -> None:
        field = getattr(type(packed), name)
        data = bytes(packed)[field.offset :][: field.size]
        self._lines.append(f"memcpy(&{place}, &given.words[{len(self._words)}], {field.size});")
        self._words += np.frombuffer(data + bytes(-len(data) % 4), dtype=np.int32).tolist()
