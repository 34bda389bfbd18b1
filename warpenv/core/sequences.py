"""Ring buffers and interpolation tables, for use inside kernels."""

import warp as wp


@wp.func
def ring_slot(now: int, age: int, length: int) -> int:
    """Where a ring of `length` keeps the sample taken `age` ticks before tick `now`.

    Ticks count from a reset, and an age that reaches before it gives the first sample. So a ring is never cleared.
    """
    return wp.max(now - age, 0) % length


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
