"""A countdown in whole env steps, so that it never drifts."""

from typing import Any

import warp as wp

from warpenv.core.codegen import block
from warpenv.core.config import require
from warpenv.core.program import Inline
from warpenv.core.random import uniform
from warpenv.managers.context import Context


@wp.func
def _wind(rng: wp.array[wp.uint32], left: wp.array[int], w: int, steps: wp.vec2) -> None:
    state = rng[w]
    left[w] = int(wp.clamp(wp.ceil(uniform(state, steps)), 1.0, 2e9))
    rng[w] = state


class Timer:
    """Fires after a time drawn from the term's `setting`, rounded up to whole steps, and then draws again.

    Every world runs its own copy. Those of a `common` timer draw the same times, and so fire together.
    """

    def __init__(self, term: Any, setting: str, context: Context, *, common: bool = False) -> None:
        bounds = getattr(term.cfg, setting)
        # Dividing in float64 and storing in float32 makes 0.14 / 0.02 exactly 7.
        self._steps = term.number(setting, wp.vec2, bounds, shared=True, ordered=True, unit=1 / context.step_dt)
        require(f"The least time of {setting}", bounds[0], 0)
        require(f"The greatest time of {setting}", bounds[1], 0)
        self._context, self._code, self._label, self._common = context, context.code, f"{term.label}/timer", common
        self._rng = context.store.zeros(f"{self._label}/rng", dtype=wp.int32, episodic=False).view(wp.uint32)
        self.left = context.store.zeros(f"{self._label}/left", dtype=int, episodic=False)
        self.fired = wp.zeros(context.code.worlds, dtype=bool, device=self.left.device)

    def restart(self) -> Inline:
        streams = self._context.streams
        common = f"wp.rand_init({self._code.at(streams.seeds)}, {streams.salt(self._label)})"
        return Inline(
            f"{self._code.at(self._rng)} = {common if self._common else streams.source(self._label)}\n{self._wind()}"
        )

    def tick(self, *, skip_resetting: bool) -> Inline:
        """Count one step down and set `fired`. A timer that this step's reset has restarted must be skipped."""
        left, fired = self._code.at(self.left), self._code.at(self.fired)
        count = f"{left} = {left} - 1"
        if skip_resetting:
            count = block(f"if not {self._code.at(self._context.resetting)}", count)
        return Inline(f"{count}\n{fired} = {left} <= 0\n{block(f'if {fired}', self._wind())}")

    def _wind(self) -> str:
        return self._code.call(_wind, self._rng, self.left, "w", self._steps.source())
