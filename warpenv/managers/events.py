"""Events: changes to the world at startup, on reset, at intervals, and at the end of an episode."""

import functools
import warnings
from collections.abc import Mapping
from typing import Any

import warp as wp

from warpenv.assets import set_body_wrench, writes
from warpenv.core.codegen import block
from warpenv.core.config import require
from warpenv.core.names import require_known
from warpenv.core.program import Host, Inline, Op, when
from warpenv.managers.config import EventTerm
from warpenv.managers.context import Context
from warpenv.managers.manager import Manager
from warpenv.managers.term import WarpTerm
from warpenv.managers.timer import Timer

_MODES = {
    "startup": [],
    "end": [],
    "reset": ["min_step_count_between_reset"],
    "interval": ["interval_range_s", "is_global_time", "resample_interval_on_reset"],
}
_UNDONE_BY_RESET = (
    writes.write_link_pose,
    writes.write_com_velocity,
    writes.write_mocap_pose,
    writes.write_joint_position,
    writes.write_joint_velocity,
    writes.set_joint_position_target,
    writes.set_joint_velocity_target,
    writes.set_joint_effort_target,
    writes.set_fixed_tendon_position_target,
    writes.set_fixed_tendon_effort_target,
    set_body_wrench,
)


class EventManager(Manager):
    """A torch term is called as `func(env, env_mask, **params)` on every step, and must write only through the mask.

    The lists of operations: `on_seed` for the worlds that get a seed, `on_full_seed` when all of them do,
    `on_reset` and later `after_reset`, `each_step`, and `on_end` for each step before its resets. Terms run in their
    declared order.
    """

    def __init__(self, cfgs: Mapping[str, Any], context: Context, ending: wp.array) -> None:
        super().__init__("events", cfgs, EventTerm, context)
        self.on_seed: list[Op] = []
        self.on_full_seed: list[Op] = []
        self.on_reset: list[Op] = []
        self.each_step: list[Op] = []
        self._last: dict[str, list[Op]] = {"reset": [], "interval": []}
        self._ending, warp_terms = ending, [term for term in self.values() if isinstance(term, WarpTerm)]
        self.on_end = [op for term in warp_terms if (hook := term.hook("update")) for op in term.each(term.call(hook))]
        self.for_each_term(self._schedule)
        for ops in filter(None, self._last.values()):
            ops += context.scene.refresh_bodies()
        self.after_reset = self._last["reset"]
        if self.each_step:
            self.each_step += [*context.scene.refresh_bodies(), *self._last["interval"]]

    @property
    def may_break_limits(self) -> bool:
        """Whether some event can move a joint past a limit, or a limit past a joint."""
        unbounded = writes.write_joint_position, writes.set_joint_position_limit
        return any(not isinstance(term, WarpTerm) or term.calls(*unbounded) for term in self.values())

    def _schedule(self, term: Any) -> list[Op]:
        cfg, resetting = term.cfg, self.context.resetting
        require_known("mode", _MODES, cfg.mode)
        for mode, settings in _MODES.items():
            if mode != cfg.mode and (used := [s for s in settings if getattr(cfg, s) != getattr(EventTerm, s)]):
                raise ValueError(f'{used[0]} has no effect unless mode="{mode}".')
        if cfg.mode in ("startup", "end") and isinstance(term, WarpTerm) and term.calls(*_UNDONE_BY_RESET):
            which = "first" if cfg.mode == "startup" else "next"
            raise ValueError(f'The {which} reset would undo what this writes. Use mode="reset".')
        if cfg.mode == "startup":
            self.on_seed += self._run(term, resetting)
        elif cfg.mode == "end":
            self.on_end += self._run(term, self._ending)
        elif cfg.mode == "interval":
            self._schedule_interval(term)
        elif cfg.min_step_count_between_reset:
            self._schedule_spaced(term)
        else:
            self.on_reset += self._run(term, resetting)
        return []

    def _schedule_interval(self, term: Any) -> None:
        cfg, context = term.cfg, self.context
        timer = Timer(term, "interval_range_s", context, common=cfg.is_global_time)
        episodic = cfg.resample_interval_on_reset and not cfg.is_global_time
        if episodic and cfg.interval_range_s[0] > (context.episode_steps - 0.999) * context.step_dt:
            advice = "Shorten the interval, or set resample_interval_on_reset=False."
            warnings.warn(f"{term.label} never fires: each episode ends before its timer. {advice}", stacklevel=2)
        if cfg.is_global_time:
            self.on_full_seed.append(timer.restart())
        else:
            (self.on_reset if episodic else self.on_seed).extend(
                when(self.code.at(context.resetting), [timer.restart()])
            )
        self.each_step += [timer.tick(skip_resetting=episodic), *self._run(term, timer.fired)]

    def _schedule_spaced(self, term: Any) -> None:
        code, context, setting = self.code, self.context, "min_step_count_between_reset"
        require(setting, getattr(term.cfg, setting), 0, 2**30, whole=True)
        gap = term.number(setting, int, getattr(term.cfg, setting), shared=True).source()
        due = code.at(context.store.zeros(f"{term.label}/due", dtype=int, episodic=False))
        mask = wp.zeros_like(context.resetting)
        fires, now = code.at(mask), code.at(context.steps)
        decide = f"{fires} = {code.at(context.resetting)} and {now} >= {due}"
        self.on_seed += when(code.at(context.resetting), [Inline(f"{due} = 0")])
        self.on_reset += [Inline(f"{decide}\n{block(f'if {fires}', f'{due} = {now} + {gap}')}"), *self._run(term, mask)]

    def _run(self, term: Any, mask: wp.array) -> list[Op]:
        """A Warp event works out the bodies that it reads. For a torch event, all are brought up to date first."""
        if isinstance(term, WarpTerm):
            if hook := term.hook("last"):
                if term.cfg.mode not in self._last:
                    raise ValueError('This event needs mode="reset" or mode="interval".')
                calls = block(f"for k in range({term.count})", term.call(hook))
                self._last[term.cfg.mode] += when(self.code.at(mask), [Inline(calls)])
            return when(self.code.at(mask), term.each(term.call()))
        run = functools.partial(term, wp.to_torch(mask))
        return [*self.context.scene.refresh_bodies(), Host(run, f"the torch term {term.label}", term.cfg.capture)]
