"""One block of device memory as a torch tensor and as a Warp array."""

import functools
from typing import Any

import torch as th
import warp as wp


class View:
    """`.torch` and `.warp` share their memory. A vector's components are the tensor's last dimension."""

    def __init__(self, data: Any, dtype: Any = None) -> None:
        self.data = data
        """The tensor or array that this view was made from."""
        self._dtype = dtype if components(dtype) else None

    @functools.cached_property
    def torch(self) -> th.Tensor:
        if isinstance(self.data, th.Tensor):
            return self.data
        with th.inference_mode(False):  # The view outlives the rollout that first asks for it.
            return wp.to_torch(self.data)

    @functools.cached_property
    def warp(self) -> wp.array:
        return wp.from_torch(self.data, self._dtype) if isinstance(self.data, th.Tensor) else self.data

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("torch", "warp") and value is not getattr(self, name):
            raise AttributeError(f"Assigning to .{name} would not reach the simulation. Use the asset's writers.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"View({self.torch})"


def components(dtype: Any) -> tuple[int, ...]:
    """The shape of one value of a Warp type: () for a scalar, (3,) for a vec3."""
    return tuple(getattr(dtype, "_shape_", ()))


@functools.cache
def warp_device(device: th.device) -> Any:
    return wp.device_from_torch(device)
