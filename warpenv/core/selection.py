"""Every way to name some of the worlds, joints, bodies or tendons, turned into a mask or ids on the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import warp as wp

from warpenv.core.graph import refuse_capture
from warpenv.core.view import View, warp_device

type Selection = slice | Sequence[int] | Sequence[bool] | np.ndarray | torch.Tensor | View | Any
"""None (all), a slice, or ids or a boolean mask as a sequence, NumPy array, torch tensor or Warp array."""

_MASKS = (torch.bool, wp.bool)
_IDS = (torch.int32, torch.int64, wp.int32, wp.int64)
_BARE_CUDA = torch.device("cuda")


def resolve_1d_mask(selection: Selection, size: int, device: torch.device | str) -> View:
    """A boolean mask of shape (size,) on `device`. Only a selection that must be copied there waits for the device.

    A mask that is already there passes through; any other result is newly allocated and shared with nothing.
    A host id out of range raises IndexError. An id on a CUDA `device` that is out of range selects nothing.
    """
    if selection is None:
        return View(torch.ones(size, dtype=torch.bool, device=device))
    chosen = on_device(selection, size, _indexed(device))
    if is_mask(chosen):
        return View(chosen)
    ids = View(chosen).torch.long()
    mask = torch.zeros(size + 1, dtype=torch.bool, device=device)
    return View(mask.index_fill_(0, ids.masked_fill((ids < 0) | (ids >= size), size), True)[:size])


def resolve_ids(selection: Selection, size: int, device: torch.device | str) -> View:
    """Ids (int32 or int64) on `device`, in the order given. A mask has to be counted, which waits for the device."""
    chosen = on_device(selection, size, _indexed(device))
    if not is_mask(chosen):
        return View(chosen)
    refuse_capture("Turning a mask into ids", "Pass the mask itself, as in env_mask=mask, with full-size data.")
    return View(View(chosen).torch.nonzero().flatten())


def is_mask(chosen: Any) -> bool:
    return chosen.dtype in _MASKS


def on_device(selection: Selection, size: int, device: torch.device) -> Any:
    """Check a selection and return it as a tensor or Warp array on `device`, still a mask or still ids."""
    if isinstance(selection, View):
        selection = selection.data
    if isinstance(selection, torch.Tensor):
        there = selection.device == device
    elif isinstance(selection, wp.array):
        there = selection.device == warp_device(device)
    elif selection is None or isinstance(selection, slice):
        span = range(size)[selection or slice(None)] or range(0)
        return torch.arange(span.start, span.stop, span.step, device=device)
    else:
        selection, there = _from_host(selection), False

    if len(selection.shape) != 1:
        raise ValueError(f"A selection has one dimension, but this one has shape {tuple(selection.shape)}.")
    if not there:
        refuse_capture("A selection that is not on the device", f"Pass None, a slice, or a mask or ids on {device}.")
    if selection.dtype in _MASKS:
        if selection.shape[0] != size:
            raise ValueError(f"The mask has {selection.shape[0]} entries, but there are {size} to choose from.")
    elif not selection.shape[0]:  # `torch.tensor([])` is float32.
        return torch.arange(0, device=device)
    elif selection.dtype not in _IDS:
        raise TypeError(f"A selection is bool (a mask) or int32 or int64 (ids), not {selection.dtype}.")
    elif not there or device.type == "cpu":
        _check_range(View(selection).torch, size)
    return selection if there else View(selection).torch.to(device)


def _indexed(device: torch.device | str) -> torch.device:
    """No tensor's device equals a bare "cuda"."""
    device = torch.device(device)
    return torch.device("cuda", torch.cuda.current_device()) if device == _BARE_CUDA else device


def _from_host(selection: Any) -> torch.Tensor:
    array = np.asarray(selection)
    is_ids = array.dtype.kind in "iu" and array.itemsize > 1  # Bytes are as often a mask of 0 and 1.
    if array.size and not is_ids and array.dtype != bool:
        raise TypeError(f"A selection is bool (a mask) or int32 or int64 (ids), not {array.dtype}: {selection!r}.")
    return torch.from_numpy(array.astype(bool if array.dtype == bool else np.int64))


def _check_range(ids: torch.Tensor, size: int) -> None:
    if ids.min() < 0 or ids.max() >= size:
        raise IndexError(f"Ids run from 0 to {size - 1}, but these run from {ids.min()} to {ids.max()}.")
