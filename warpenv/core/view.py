"""One block of device memory as a torch tensor and as a Warp array."""

import functools
from typing import Any

import numpy as np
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


def as_tensor(values: Any) -> th.Tensor:
    """Any array or nested list of numbers. It is copied only if torch cannot view it, as with a negative stride."""
    if isinstance(values, View):
        values = values.data
    if isinstance(values, th.Tensor):
        return values
    if isinstance(values, wp.array):
        return wp.to_torch(values)
    return th.from_numpy(np.require(values, requirements=["C", "W"]))


def components(dtype: Any) -> tuple[int, ...]:
    """The shape of one value of a Warp type: () for a scalar, (3,) for a vec3."""
    return tuple(getattr(dtype, "_shape_", ()))


def require_usable(device: th.device) -> None:
    """Warp asks more of a GPU than torch does, and would only say that there is no such device."""
    if device.type != "cuda":
        return
    if not wp.is_cuda_available():
        raise RuntimeError(
            f"Torch can use {device}, but Warp cannot: it needs NVIDIA driver R580 or later, and `nvidia-smi` shows "
            'yours. Update the driver, or set device="cpu".'
        )
    if (capability := th.cuda.get_device_capability(device)) < (7, 5):
        raise RuntimeError(
            f"Warp needs a GPU of compute capability 7.5 (sm_75, Turing) or later, and {device} has "
            f'{capability[0]}.{capability[1]}. Use another GPU, or set device="cpu".'
        )


@functools.cache
def warp_device(device: th.device) -> Any:
    return wp.device_from_torch(device)
