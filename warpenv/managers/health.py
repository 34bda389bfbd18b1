"""Containment: worlds that turn non-finite or run out of contact room are noticed, counted and reported.

So are the mistakes that a term makes while it runs, such as an index out of range.
"""

import warnings
from collections.abc import Callable

import torch
import warp as wp

from warpenv.core.codegen import Code, block
from warpenv.core.mistakes import Mistake, alarm_at
from warpenv.core.program import Inline
from warpenv.core.store import Store

LARGEST = 1e18
"""An observation or reward beyond this counts as non-finite: its square is close to overflowing float32."""
_MAX_CAUSES = 4096
_SLOTS = 4 * _MAX_CAUSES
"""One for each cause of divergence, and then two for each asset, sensor or command that a term takes."""
_OVERFLOW = (
    "Contacts or constraints were dropped, so the physics of some worlds is wrong. Raise the task's max_contacts. "
    "env.read_log() counts the cases as Overflow/count."
)


@wp.func
def _flag(diverged: wp.array[bool], alarms: wp.array2d[int], w: int, cause: int) -> None:
    if not diverged[w]:
        diverged[w] = True
        alarms[0, cause] = 1
        alarms[0, 0] = 1


class Health:
    """Kernels raise alarms in host memory, so the host sees them, a step or two late, without ever waiting."""

    def __init__(self, code: Code, store: Store) -> None:
        self._code = code
        self.diverged = store.zeros("env/diverged", dtype=bool)
        self._host = torch.zeros(_SLOTS, dtype=torch.int32, pin_memory=code.device.type == "cuda")
        self._raised = self._host.numpy().data
        # One long row, so that it never passes for a per-world array and gets prefetched across the bus.
        self._alarms = wp.array(ptr=self._host.data_ptr(), shape=(1, _SLOTS), dtype=int, device=str(code.device))
        self._messages = ["", _OVERFLOW]
        self._mistakes: dict[int, Callable[[Mistake, int], Exception]] = {}

    def alarm(self, explain: Callable[[Mistake, int], Exception]) -> str:
        """Source for a new `Alarm`. `explain` makes an error of the mistake and of the number that was used."""
        at = _MAX_CAUSES + 2 * len(self._mistakes)
        if at == _SLOTS:
            raise ValueError(f"A task's terms may take {len(self._mistakes)} assets, sensors and commands at most.")
        self._mistakes[at] = explain
        return self._code.call(alarm_at, self._alarms, at)

    def unless(self, sound: str, cause: str, *repairs: str) -> str:
        """Source that ends the world's episode, and then runs `repairs`, unless `sound` holds."""
        message = (
            f"Some worlds were ended and reset because {cause} was not finite. They get reward 0, and "
            "env.read_log() counts them as Diverged/count."
        )
        if message not in self._messages:
            if len(self._messages) == _MAX_CAUSES:
                raise ValueError(f"A task may have {_MAX_CAUSES} terms at most.")
            self._messages.append(message)
        flag = self._code.call(_flag, self.diverged, self._alarms, "w", self._messages.index(message))
        return block(f"if not ({sound})", flag, *repairs)

    def guard(self, variable: str, cause: str) -> str:
        """Source that replaces a non-finite `variable` by zero, and ends the world's episode."""
        return self.unless(f"wp.abs({variable}) < {LARGEST}", cause, f"{variable} = 0.0")

    def watch(self, overflow: wp.array, count: str) -> Inline:
        """Move the solver's overflow flag to the alarm, and add it to `count`."""
        flag, alarms = self._code.at(overflow), self._code.ref(self._alarms)
        lines = [f"{flag} = 0", f"{count} = {count} + 1.0", f"{alarms}[0, 1] = 1", f"{alarms}[0, 0] = 1"]
        return Inline(block(f"if {flag} != 0", *lines))

    def report(self) -> None:
        """Warn of each alarm that was raised since the last call, and raise for the first mistake."""
        if self._raised[0]:
            self._raised[0] = 0
            for cause, message in enumerate(self._messages):
                if self._raised[cause] and message:
                    self._raised[cause] = 0
                    warnings.warn(message, RuntimeWarning, stacklevel=3)
            for at, explain in self._mistakes.items():
                if mistake := self._raised[at]:
                    error = explain(Mistake(mistake), self._raised[at + 1])
                    self._host[_MAX_CAUSES:] = 0
                    raise error

    def forget(self) -> None:
        self._host.zero_()
