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
    target, _, *item = function.input_types.values()
    parameters = {"out": wp.array2d[return_type(function)], "target": target, "columns": wp.array[int]}
    body = f"w, k = wp.tid()\nout[w, k] = function(target, w{', columns[k]' if item else ''})"
    return make_kernel("read", parameters, body, {"function": function})


class Reader:
    """Each call computes `function(target, world[, column])` afresh, so a graph replay does too."""

    def __init__(self, function: wp.Function, target: Any, columns: wp.array, worlds: int) -> None:
        self._dtype = return_type(function)
        self._device = torch.device(str(columns.device))
        self._keep = (target, columns)
        per_column = len(function.input_types) == 3
        grid = (worlds, len(columns) if per_column else 1)
        self._shape = (*grid[: 1 + per_column], *components(self._dtype))
        out = wp.array(ptr=0, shape=grid, dtype=self._dtype, device=columns.device)  # Each call sets the address.
        args = [out, target, columns]
        self._launch = wp.launch(_kernel(function), grid, args, device=columns.device, record_cmd=True)

    def __call__(self) -> View:
        out = torch.empty(self._shape, dtype=torch.float32, device=self._device)
        if self._launch:  # Warp records no launch over nothing.
            self._launch.params[1].data = out.data_ptr()
            self._launch.launch(current_stream(self._device))
        return View(out, self._dtype)
