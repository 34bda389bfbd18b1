"""Evaluate a Warp function for every world into a new tensor."""

import functools
import inspect
from typing import Any

import torch
import warp as wp

from warpenv.core.codegen import make_kernel
from warpenv.core.graph import current_stream
from warpenv.core.view import View, components


def return_type(function: wp.Function) -> Any:
    return inspect.get_annotations(function.func, eval_str=True).get("return")


@functools.cache
def _kernel(function: wp.Function) -> wp.Kernel:
    target, _, *items = function.input_types.values()
    parameters = {"out": wp.array3d[return_type(function)], "target": target}
    parameters |= {"rows": wp.array[int], "columns": wp.array[int]}
    arguments = ["target", "w", "rows[i]", "columns[k]"][: 2 + len(items)]
    body = f"w, i, k = wp.tid()\nout[w, i, k] = function({', '.join(arguments)})"
    return make_kernel("read", parameters, body, {"function": function})


class Reader:
    """Reads an asset or sensor, the `target`. `columns` has its elements by kind, such as "body"."""

    def __init__(self, target: Any, columns: dict[str, wp.array], worlds: int, device: torch.device) -> None:
        self._target, self._columns, self._worlds, self._device = target, columns, worlds, device
        self._record = functools.cache(self._record)  # type: ignore[method-assign]

    def __call__(self, function: wp.Function) -> View:
        """Compute `function(target, w, *elements)`, of up to two elements, afresh, as a graph replay does too."""
        launch, shape, dtype = self._record(function)
        out = torch.empty(shape, dtype=torch.float32, device=self._device)
        if launch:  # Warp records no launch over nothing.
            launch.params[1].data = out.data_ptr()
            launch.launch(current_stream(self._device))
        return View(out, dtype)

    def _record(self, function: wp.Function) -> tuple[Any, tuple[int, ...], Any]:
        dtype, kinds = return_type(function), list(function.input_types)[2:]
        lists = [*(self._columns[kind.rpartition("_")[2]] for kind in kinds), None, None][:2]
        grid = (self._worlds, *(1 if columns is None else len(columns) for columns in lists))
        out = wp.array(ptr=0, shape=grid, dtype=dtype, device=str(self._device))  # Each call sets the address.
        launch = wp.launch(_kernel(function), grid, [out, self._target, *lists], device=out.device, record_cmd=True)
        return launch, (*grid[: 1 + len(kinds)], *components(dtype)), dtype
