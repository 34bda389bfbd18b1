"""The one masked-write kernel behind every writer, and a launcher that costs less than a torch operation."""

import functools
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any

import torch
import warp as wp

from warpenv.core.codegen import block, make_kernel
from warpenv.core.graph import current_stream, refuse_capture
from warpenv.core.program import end_phase
from warpenv.core.selection import Selection, is_mask, on_device, resolve_1d_mask
from warpenv.core.view import View, as_tensor, components, warp_device

_ALL, _MASK, _INT32, _INT64 = range(4)


@wp.struct
class _Axis:
    """A selection among `size` things. The data has `count` entries along it."""

    kind: int
    data: wp.uint64
    stride: int
    count: int
    size: int


@wp.func
def _pick(axis: _Axis, i: int) -> int:
    """Which thing entry i of the data is meant for, or -1 for none."""
    address = axis.data + wp.uint64(wp.int64(i * axis.stride))
    chosen = wp.int64(i)
    if axis.kind == _MASK:
        if not wp.array(ptr=address, shape=(1,), dtype=wp.bool)[0]:
            return -1
    elif axis.kind == _INT32:
        chosen = wp.int64(wp.array(ptr=address, shape=(1,), dtype=wp.int32)[0])
    elif axis.kind == _INT64:
        chosen = wp.array(ptr=address, shape=(1,), dtype=wp.int64)[0]
    return wp.where(chosen >= wp.int64(0) and chosen < wp.int64(axis.size), int(chosen), -1)


@wp.func
def _entry(source: wp.array2d[Any], i: int, k: int):  # type: ignore[no-untyped-def]
    """No array stands for zeros."""
    if source:
        return source[i, k]
    return source.dtype(0.0)


_ROWS, _THREADS = 32, 256
"""A CUDA block takes this many rows of the data, with this many threads."""

_PHASE = """
for n in range(thread, span * {count}, wp.block_dim()):
    i = start + n // {count}
    k = n % {count}
    w = pick(worlds, i)
    if w >= 0 and {wanted}:
        {call}
end_phase()"""


@functools.cache
def _kernel(store: wp.Function, before: wp.Function | None, after: wp.Function | None) -> wp.Kernel:
    target, _, _, *dtypes = store.input_types.values()
    sources = {f"source{n}": wp.array2d[dtype] for n, dtype in enumerate(dtypes)}
    parameters = {"worlds": _Axis, "items": _Axis, **sources, "target": target, "columns": wp.array[int]}
    values = "".join(f", entry({source}, i, k)" for source in sources)
    phases = [
        (before, "1", "True", "before(target, w, columns)"),
        (store, "items.count", "pick(items, k) >= 0", f"store(target, w, columns[pick(items, k)]{values})"),
        (after, "after_count", "True", "after(target, w, k)"),
    ]
    body = "tid = wp.tid()\n" + block(
        f"for start in range(tid // wp.block_dim() * {_ROWS}, worlds.count, blocks * {_ROWS})",
        f"thread = tid % wp.block_dim()\nspan = wp.min({_ROWS}, worlds.count - start)",
        *(_PHASE.format(count=count, wanted=wanted, call=call) for used, count, wanted, call in phases if used),
    )
    functions = {
        "store": store,
        "before": before,
        "after": after,
        "pick": _pick,
        "entry": _entry,
        "end_phase": end_phase,
    }
    return make_kernel("masked_write", parameters | {"after_count": int, "blocks": int}, body, functions)


class Writer:
    """Calls `store(target, world, column, *values)` for each selected world and item, in one launch.

    Per selected world, `before(target, world, columns)` runs first. `after` is a function and a count, and runs
    last as `function(target, world, k)` for each k. `item` is what a column is called in errors, such as "joint";
    with None there is one column and the data has no such dimension.
    """

    def __init__(
        self,
        store: wp.Function,
        target: Any,
        columns: wp.array,
        *,
        worlds: int,
        item: str | None,
        before: wp.Function | None = None,
        after: tuple[wp.Function | None, int] = (None, 0),
    ) -> None:
        self._device = torch.device(str(columns.device))
        self._item = item
        self._names = list(store.input_types)[3:]
        dtypes = list(store.input_types.values())[3:]
        self._shapes = [components(dtype) for dtype in dtypes]
        self._inner = [tuple(4 * math.prod(shape[n + 1 :]) for n in range(len(shape))) for shape in self._shapes]
        self._keep = (target, columns)

        # The launch is recorded once. A call only patches addresses and counts in its packed arguments.
        axes = [_Axis(), _Axis()]
        axes[0].size, axes[1].size = worlds, len(columns)
        blocks, threads = -(-worlds // _ROWS), _THREADS if columns.device.is_cuda else 1
        args = [*axes, *[None] * len(dtypes), target, columns, after[1], blocks]
        options = {"device": columns.device, "block_dim": threads, "record_cmd": True}
        self._launch = wp.launch(_kernel(store, before, after[0]), blocks * threads, args, **options)
        self._worlds, self._items, *self._sources = self._launch.params[1 : 3 + len(dtypes)]
        self._addressed = [self._worlds, *self._sources]
        self._checked: list | None = None
        """What the last call's env mask and data were like, if they needed no conversion. Their like is safe."""

    def __call__(
        self,
        data: Sequence[Any],
        env_ids: Selection,
        env_mask: Selection,
        ids: Selection = None,
        mask: Selection = None,
    ) -> None:
        """Check everything, then write. Ids take compact data and masks full-size data; None for data is zeros."""
        given: tuple[Any, ...] = (env_mask, *data)
        form = None
        if env_ids is None and ids is None and mask is None:
            form = [(x.shape, x.stride(), x.dtype, x.device) if type(x) is torch.Tensor else x is None for x in given]
        if form and form == self._checked:
            for argument, tensor in zip(self._addressed, given, strict=False):
                if tensor is not None:
                    argument.data = tensor.data_ptr()
        else:
            self._checked = None
            used = [self._select(self._worlds, "env", env_ids, env_mask)]
            items = self._select(self._items, self._item, ids, mask)  # noqa: F841 (alive until the launch)
            used += [self._point(n, values) for n, values in enumerate(data)]
            if form and False not in form and all(map(operator.is_, used, given)):
                self._checked = form
        self._launch.launch(current_stream(self._device))

    def _select(self, axis: Any, name: str | None, ids: Selection, mask: Selection) -> Any:
        if ids is None and mask is None:
            axis.kind, axis.count = _ALL, axis.size
            return None
        if ids is not None and mask is not None:
            raise ValueError(f"Pass {name}_ids or {name}_mask, not both.")
        if isinstance(mask, slice):
            mask = resolve_1d_mask(mask, axis.size, self._device)
        chosen = on_device(ids if mask is None else mask, axis.size, self._device)
        if mask is None:
            if is_mask(chosen):
                raise TypeError(f"{name}_ids got a boolean mask. Pass it as {name}_mask, with full-size data.")
            axis.kind = _INT32 if chosen.dtype in (torch.int32, wp.int32) else _INT64
        elif is_mask(chosen):
            axis.kind = _MASK
        else:
            raise TypeError(f"{name}_mask must be boolean. Pass ids as {name}_ids, with one row of data for each.")
        if isinstance(chosen, torch.Tensor):
            axis.data, axis.stride = chosen.data_ptr(), chosen.stride(0) * chosen.element_size()
        else:
            axis.data, axis.stride = chosen.ptr or 0, chosen.strides[0]
        axis.count = chosen.shape[0]
        return chosen

    def _point(self, n: int, values: Any) -> Any:
        """Aim source n at `values`, converting them only if they are not float32 on the device."""
        source, inner = self._sources[n], self._inner[n]
        outer = (self._worlds.count, self._items.count) if self._item else (self._worlds.count,)
        expected = outer + self._shapes[n]
        if values is None:
            source.data = 0
            return None
        if isinstance(values, View):
            values = values.data
        if isinstance(values, torch.Tensor) and values.dtype is torch.float32 and values.device == self._device:
            address, shape, strides = values.data_ptr(), values.shape, [4 * stride for stride in values.stride()]
        elif isinstance(values, wp.array) and values.device == warp_device(self._device) and _holds_floats(values):
            address, shape = values.ptr or 0, values.shape + components(values.dtype)
            strides = [*values.strides, *inner[len(expected) - len(components(values.dtype)) - len(outer) :]]
        else:
            return self._point(n, self._convert(values, expected))
        if shape != expected:
            advice = "Ids take one row per id; a mask takes a row for everything, selected or not."
            raise ValueError(f"{self._names[n]} has shape {tuple(shape)}, but {expected} is needed. {advice}")
        if inner and tuple(strides[len(outer) :]) != inner and 0 not in expected:
            return self._point(n, as_tensor(values).contiguous())
        source.data, source.strides[0], source.strides[1] = address, strides[0], strides[1] if self._item else 0
        return values

    def _convert(self, values: Any, expected: tuple[int, ...]) -> torch.Tensor:
        if isinstance(values, numbers.Real) and expected[1:] == (self._items.count,):
            return torch.full((), float(values), dtype=torch.float32, device=self._device).expand(expected)
        tensor = as_tensor(values)
        if tensor.device != self._device:
            refuse_capture("Data that is not on the device", f"Pass a tensor or Warp array on {self._device}.")
        return tensor.to(self._device, torch.float32)


def _holds_floats(array: wp.array) -> bool:
    return getattr(array.dtype, "_wp_scalar_type_", array.dtype) is wp.float32
