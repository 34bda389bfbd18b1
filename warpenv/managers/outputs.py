"""What a step returns, packed into one buffer so that keeping it costs one copy."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch

# `as_strided` at half the cost, as torch.compile's output uses it. Autograd takes the results for unrelated tensors,
# so editing a reward in place does not invalidate an observation that a backward pass still needs.
from torch._C._dynamo.guards import _reinterpret_tensor as _window  # type: ignore[attr-defined]


class Outputs(NamedTuple):
    """Views of `buffer`. `final_obs` is valid on the `done` rows; `time_outs` is truncated and not terminated."""

    buffer: torch.Tensor
    obs: dict[str, torch.Tensor]
    final_obs: dict[str, torch.Tensor]
    reward: torch.Tensor
    terminated: torch.Tensor
    truncated: torch.Tensor
    done: torch.Tensor
    time_outs: torch.Tensor


class Packing:
    """The layout: each group's observations, each group's final observations, rewards, then four rows of flags."""

    def __init__(self, worlds: int, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._groups: list[dict[str, tuple]] = [{}, {}]
        self.size = 0
        for groups in self._groups:
            for name, shape in shapes.items():
                strides = tuple(math.prod(shape[n:]) for n in range(len(shape) + 1))
                groups[name] = ((worlds, *shape), strides, self._take(worlds * strides[0]))
        self._reward = ((worlds,), (1,), self._take(worlds))
        flags = 4 * self._take(worlds)
        self._flags = [((worlds,), (1,), flags + n * worlds) for n in range(4)]

    def unpack(self, buffer: torch.Tensor) -> Outputs:
        flags, (obs, final) = buffer.view(torch.bool), self._groups
        return Outputs(
            buffer,
            {name: _window(buffer, *place) for name, place in obs.items()},
            {name: _window(buffer, *place) for name, place in final.items()},
            _window(buffer, *self._reward),
            *[_window(flags, *place) for place in self._flags],
        )

    def _take(self, floats: int) -> int:
        """Blocks start at multiples of 256 bytes, which matrix products want."""
        start = self.size
        self.size += -(-floats // 64) * 64
        return start
