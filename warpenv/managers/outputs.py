"""What a step returns, packed into one buffer so that keeping it costs one copy."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch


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
        self._worlds = worlds
        self._groups: list[dict[str, tuple]] = [{}, {}]
        self.size = 0
        for groups in self._groups:
            for name, shape in shapes.items():
                strides = tuple(math.prod(shape[n:]) for n in range(len(shape) + 1))
                groups[name] = ((worlds, *shape), strides, self._take(worlds * strides[0]))
        self._reward, self._flags = self._take(worlds), self._take(worlds)

    def unpack(self, buffer: torch.Tensor) -> Outputs:
        view, worlds, (obs, final) = buffer.as_strided, self._worlds, self._groups
        return Outputs(
            buffer,
            {name: view(*place) for name, place in obs.items()},
            {name: view(*place) for name, place in final.items()},
            view((worlds,), (1,), self._reward),
            *buffer.view(torch.bool).as_strided((4, worlds), (worlds, 1), 4 * self._flags).unbind(),
        )

    def _take(self, floats: int) -> int:
        """Blocks start at multiples of 256 bytes, which matrix products want."""
        start = self.size
        self.size += -(-floats // 64) * 64
        return start
