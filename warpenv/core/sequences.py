"""Ring buffers and interpolation tables, for use inside kernels."""

from collections.abc import Sequence
from typing import Any

import warp as wp

from warpenv.core.config import require


@wp.func
def ring_slot(now: int, age: int, length: int) -> int:
    """Where a ring of `length` keeps the sample taken `age` ticks before tick `now`.

    Ticks count from a reset, and an age that reaches before it gives the first sample. So a ring is never cleared.
    """
    return wp.max(now - age, 0) % length


@wp.func
def delayed(ring: wp.array3d[Any], w: int, column: int, now: int, lag: int, value: Any):  # type: ignore[no-untyped-def]
    """Store this tick's value, and return the one from `lag` ticks ago."""
    ring[w, ring_slot(now, 0, ring.shape[1]), column] = value
    return ring[w, ring_slot(now, lag, ring.shape[1]), column]


def require_delay(delay: Any, longest: int) -> None:
    if not isinstance(delay, Sequence) or len(delay) != 2:
        raise TypeError(f"delay is (least, most) in steps, not {delay!r}.")
    require("The least delay", delay[0], 0, longest, whole=True)
    require("The greatest delay", delay[1], delay[0], longest, whole=True)


@wp.func
def interpolate(points: wp.array[wp.vec2], start: int, end: int, x: float) -> float:
    """The piecewise linear function through `points[start:end]`, sorted by x, and constant outside them."""
    y = points[start][1]
    for k in range(start + 1, end):
        left = points[k - 1]
        right = points[k]
        if x >= right[0]:
            y = right[1]
        elif x > left[0]:
            y = wp.lerp(left[1], right[1], (x - left[0]) / (right[0] - left[0]))
    return y
