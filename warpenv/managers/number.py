"""A number of a term, kept in device memory so that changing it needs no recompile and no recapture."""

import enum
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import warp as wp

from warpenv.core.codegen import Code
from warpenv.core.names import require_known, spread
from warpenv.core.view import components

_KINDS = {wp.float32: float, wp.int32: int, wp.bool: bool}


@wp.func
def clip_to(value: float, bounds: wp.vec2) -> float:
    """Unlike `wp.clamp`, this lets a NaN through to be noticed."""
    return wp.where(value < bounds[0], bounds[0], wp.where(value > bounds[1], bounds[1], value))


class Number:
    """One value of `dtype` for each of `names`, or a single one if there are none.

    With `columns`, each name has that many floats instead, and one number stands for all of them.
    The device holds the value times `unit`. An `ordered` pair is a range.
    """

    def __init__(
        self,
        code: Code,
        name: str,
        dtype: Any,
        names: list[str],
        *,
        columns: int | None = None,
        unit: float = 1.0,
        ordered: bool = False,
        choices: type[enum.IntEnum] | None = None,
    ) -> None:
        self._code, self._name, self._names, self.unit, self._choices = code, name, names, unit, choices
        self._dtype, self._columns, self._ordered = _KINDS.get(dtype, dtype), columns, ordered
        if self._dtype not in (float, int, bool) and getattr(dtype, "_wp_scalar_type_", None) is not wp.float32:
            raise TypeError(f"{name} must be annotated as float, int, bool or a float vector type, not {dtype}.")
        self.kind = int if self._dtype in (int, bool) else float
        self._width = columns or math.prod(components(dtype))
        self.start, flat = code.reserve(self.kind, max(len(names), 1) * self._width)
        self.tensor = flat.view(-1, self._width)
        """The device memory, of shape (elements, components)."""
        self.is_scheduled = False

    def source(self, column: str = "0") -> str:
        """Source for the value of element k."""
        at = f"{self._code.ref(self._code.tables[self.kind])}[{self.start}"
        at += f" + k * {self._width}" if len(self._names) > 1 else ""
        if self._dtype is bool:
            return f"({at}] != 0)"
        if self._dtype in (float, int):
            return f"{at} + {column}]"
        return self._code.call(self._dtype, *(f"{at} + {n}]" for n in range(self._width)))

    def parse(self, value: Any) -> torch.Tensor:
        """Check a value and bring it to the shape of `tensor`."""
        shape = self.tensor.shape
        if self._choices and isinstance(value, str):
            require_known(self._name, [option.name.lower() for option in self._choices], value)
            value = self._choices[value.upper()]
        items = spread("name", value, self._names) if isinstance(value, Mapping) else [value]
        try:
            array = np.array([np.asarray(item, dtype=float).ravel() for item in items])
        except (TypeError, ValueError):
            array = np.array([math.nan])
        if array.size == shape.numel():
            array = array.reshape(shape)
        fits = array.ndim == 2 and array.shape[1] in (self._width, 1 if self._columns else None)
        if not fits or isinstance(value, str) or np.isnan(array).any() or (self.kind is int and (array % 1).any()):
            what = f"{self._width} numbers" if self._width > 1 else f"one {self._dtype.__name__}"
            raise ValueError(f"{self._name} takes {what}, not {value!r}.")
        if self._ordered and (array[:, 0] > array[:, 1]).any():
            raise ValueError(f"{self._name} is (low, high), not {value!r}.")
        return torch.from_numpy(array * self.unit).expand(shape)

    def get(self) -> Any:
        """The current value: one if all elements have the same, else a dict by name. Waits for the device."""
        rows = (self.tensor.cpu().double() / self.unit).tolist()
        rows = [[self.kind(x) if self.kind is int else float(f"{x:.7g}") for x in row] for row in rows]
        values = [row[0] if len(row) == 1 or (self._columns and len(set(row)) == 1) else tuple(row) for row in rows]
        return values[0] if len(set(values)) == 1 else dict(zip(self._names, values, strict=True))
