"""The curriculum: numbers of other terms as a function of the step count, set on the device."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import warp as wp

from warpenv.core.config import blame, require
from warpenv.core.names import Named
from warpenv.core.program import Op, each, when
from warpenv.core.sequences import interpolate
from warpenv.managers.config import CurriculumTerm
from warpenv.managers.context import Context
from warpenv.managers.number import Number


class Curriculum:
    """Its only state is the step count, so restoring that restores the curriculum. World 0 does the writing."""

    def __init__(self, cfgs: Mapping[str, Any], context: Context) -> None:
        self._context = context
        self._numbers: dict[str, Number] = {}
        self.ops: list[Op] = []
        for name, cfg in cfgs.items():
            if cfg is not None:
                with blame(f"curriculum.{name}"):
                    self.ops += self._schedule(name, cfg)

    def read(self) -> dict[str, float]:
        """Each scheduled number, or its last component."""
        return {
            f"Curriculum/{name}": number.tensor[-1, -1].item() / number.unit for name, number in self._numbers.items()
        }

    def _schedule(self, name: str, cfg: Any) -> list[Op]:
        if not isinstance(cfg, CurriculumTerm):
            raise TypeError(f"Expected a CurriculumTerm, not {cfg!r}.")
        code = self._context.code
        label, _, setting = cfg.address.rpartition(".")
        term = Named[Any]("term", self._context.terms)[label]
        number = term.numbers[setting]
        if number.kind is not float or number.is_scheduled:
            raise ValueError(f"{cfg.address} is not a float, or has another schedule.")
        if getattr(term.cfg, "mode", "") == "startup":
            raise ValueError(f'{label} runs only at startup, so a schedule would not reach it. Use mode="reset".')
        self._numbers[name] = number
        steps, values = [0], [number.tensor.clone()]
        for step in sorted(cfg.milestones):
            require("A milestone", step, 0, 2**31 - 1)
            steps += [step] if cfg.ramp else [step, step]
            term.set(**{setting: cfg.milestones[step]})  # Checks the value.
            values += [*([] if cfg.ramp else values[-1:]), number.tensor.clone()]
        number.tensor.copy_(values[0])
        number.is_scheduled = True
        points = np.stack(np.broadcast_arrays(np.array(steps), torch.stack(values).flatten(1).T.cpu().numpy()), axis=-1)
        table = wp.array(points.reshape(-1, 2), dtype=wp.vec2, device=str(code.device))
        now = f"float({code.at(self._context.steps)})"
        value = code.call(interpolate, table, f"k * {len(steps)}", f"(k + 1) * {len(steps)}", now)
        return when("w == 0", [each(len(points), f"{code.ref(code.tables[float])}[{number.start} + k] = {value}")])
