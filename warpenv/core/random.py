"""Counter-based random streams, keyed by seed, world, term and draw. No world's stream depends on another's."""

import enum
import zlib

import numpy as np
import torch
import warp as wp

from warpenv.core.codegen import Code
from warpenv.core.graph import current_stream
from warpenv.core.program import Inline
from warpenv.core.store import Store

ZERO = wp.vec2(0.0, 0.0)
"""The range that always draws 0."""


class Distribution(enum.IntEnum):
    UNIFORM = 0
    LOG_UNIFORM = 1
    GAUSSIAN = 2


@wp.func
def uniform(rng: wp.ref[wp.uint32], bounds: wp.vec2) -> float:
    """A draw from [low, high), which advances `rng`."""
    state = rng  # A built-in would advance only a copy of a reference.
    value = wp.randf(state, bounds[0], bounds[1])
    rng = state
    return value


@wp.func
def uniform3(rng: wp.ref[wp.uint32], x: wp.vec2, y: wp.vec2, z: wp.vec2) -> wp.vec3:
    return wp.vec3(uniform(rng, x), uniform(rng, y), uniform(rng, z))


@wp.func
def sample(rng: wp.ref[wp.uint32], distribution: int, bounds: wp.vec2) -> float:
    """A draw from a `Distribution`. For a Gaussian, `bounds` is (mean, standard deviation)."""
    if distribution == Distribution.GAUSSIAN:
        state = rng
        value = wp.randn(state)
        rng = state
        return bounds[0] + bounds[1] * value
    if distribution == Distribution.LOG_UNIFORM:
        return wp.exp(uniform(rng, wp.vec2(wp.log(bounds[0]), wp.log(bounds[1]))))
    return uniform(rng, bounds)


@wp.func
def _stream(seed: wp.array[int], tick: wp.array[int], w: int, salt: int, element: int) -> wp.uint32:
    draw = wp.rand_init(int(wp.rand_init(seed[w], w)), tick[w])
    return wp.rand_init(int(draw), int(wp.rand_init(salt, element)))


@wp.kernel(enable_backward=False)
def _fill(seed: wp.array[int], tick: wp.array[int], salt: int, out: wp.array2d[float]) -> None:
    w, k = wp.tid()
    rng = _stream(seed, tick, w, salt, k)
    out[w, k] = wp.randf(rng)


def salt_of(label: str) -> int:
    """A term's share of the key comes from its name, so adding a term leaves the others' draws alone."""
    return zlib.crc32(label.encode(errors="backslashreplace")) >> 1


class Streams:
    """Each world's seed, and its count of steps and resets since it was seeded."""

    def __init__(self, code: Code, store: Store) -> None:
        self._code = code
        self.seeds = store.zeros("random/seed", dtype=int, episodic=False)
        self._tick = store.zeros("random/tick", dtype=int, episodic=False)

    def seed(self, seed: int | None, mask: torch.Tensor) -> None:
        """Restart the streams of the masked worlds. None takes fresh entropy."""
        wp.to_torch(self.seeds).masked_fill_(mask, int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1))
        wp.to_torch(self._tick).masked_fill_(mask, 0)

    def advance(self) -> Inline:
        return Inline(f"{self._code.at(self._tick)} = {self._code.at(self._tick)} + 1")

    def salt(self, label: str) -> str:
        return self._code.constants(int, [salt_of(label)])[0]

    def source(self, label: str, element: str = "0") -> str:
        """Source for the generator state of `label` in this world and step."""
        return self._code.call(_stream, self.seeds, self._tick, "w", self.salt(label), element)

    def uniform(self, label: str, size: int) -> torch.Tensor:
        """Draws from [0, 1) of shape (worlds, size), for torch terms."""
        out = torch.empty(self._code.worlds, size, dtype=torch.float32, device=self._code.device)
        args = [self.seeds, self._tick, salt_of(label), wp.from_torch(out)]
        wp.launch(_fill, out.shape, args, device=self.seeds.device, stream=current_stream(out.device))
        return out
