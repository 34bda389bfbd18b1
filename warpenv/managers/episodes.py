"""The outcome of a step: terminations, rewards, metrics, and their statistics."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import torch
import warp as wp

from warpenv.assets import Asset, reads
from warpenv.core.codegen import block
from warpenv.core.config import require
from warpenv.core.names import require_known
from warpenv.core.program import Inline, Op, each, together, when
from warpenv.managers.config import MetricTerm, RewardTerm, TerminationTerm
from warpenv.managers.context import Context, Env
from warpenv.managers.manager import ScalarManager
from warpenv.managers.outputs import Outputs
from warpenv.terrain.rays import is_terrain

_EPISODES, _LENGTH, _DIVERGED, _OVERFLOW, _UNCONVERGED, _STEPS, _COUNTERS = range(7)
_OVER_STEPS = {"last": "{value}", "max": "wp.max({score}, {value})", "sum": "{score} + {value}"}


@wp.func
def time_out(w: int, env: Env) -> bool:
    """The episode has reached `episode_length_s`. Every task has this term."""
    return env.episode_length[w] >= env.max_episode_length


@wp.func
def terrain_edge(w: int, asset: Asset, margin: float = 0.3) -> bool:
    """The root is within `margin` [m] of the terrain's outer edge. Every task with a terrain has this truncation."""
    position = reads.root_pos_w(asset, w)
    room = asset.scene[0].half_size - wp.abs(wp.vec2(position[0], position[1]))
    return is_terrain(asset.scene[0].ground) and wp.min(room) < margin


@dataclasses.dataclass(frozen=True)
class LastEpisode:
    """How each world's last whole episode went, for torch events. They are the fields of `Env`, as tensors."""

    ended: torch.Tensor
    length: torch.Tensor
    rewards: dict[str, torch.Tensor]
    metrics: dict[str, torch.Tensor]
    """Those that have a value `per_episode`."""


class Episodes:
    """Statistics accumulate per world, without atomics, and are summed only when somebody asks."""

    def __init__(
        self, terminations: Mapping[str, Any], rewards: Mapping[str, Any], metrics: Mapping[str, Any], context: Context
    ) -> None:
        self._context, self._code = context, context.code
        if all(getattr(cfg, "func", None) is not time_out for cfg in terminations.values()):
            name = "time_out" if "time_out" not in terminations else "time_out_of_episode"
            terminations = {name: TerminationTerm(time_out), **terminations}
        if context.scene.tiles and all(getattr(cfg, "func", None) is not terrain_edge for cfg in terminations.values()):
            free = [name for name, asset in context.scene.items() if asset.has_free_root]
            edge = TerminationTerm(terrain_edge, asset=free[0]) if free else None
            terminations = {**terminations, "terrain_edge": terminations.get("terrain_edge", edge)}
        self.terminations = ScalarManager("terminations", terminations, TerminationTerm, context)
        context.shared.handle.terminations = self.terminations.allocate("terminations", bool)
        context.shared.elements["termination"] = {name: n for n, name in enumerate(self.terminations)}
        self.rewards = ScalarManager("rewards", rewards, RewardTerm, context)
        self.metrics = ScalarManager("metrics", metrics, MetricTerm, context)
        self._values, self._metrics = self.rewards.allocate("rewards"), self.metrics.allocate("metrics")
        self._sums = context.store.zeros("rewards/sums", len(self.rewards))
        self._logged = context.store.zeros("env/logged", dtype=bool)
        self.ending = wp.zeros_like(self._logged)
        """Whether this step has ended the world's episode."""
        shared, zeros = context.shared.handle, functools.partial(context.store.zeros, episodic=False)
        shared.ended, shared.last_length = zeros("episode/ended", dtype=bool), zeros("episode/length", dtype=int)
        shared.last_rewards = zeros("episode/rewards", len(self.rewards))
        paid = dict(zip(self.rewards, wp.to_torch(shared.last_rewards).unbind(1), strict=True))
        scored = [name for name, term in self.metrics.items() if term.cfg.per_episode is not None]
        self._scores = context.store.zeros("metrics/so_far", len(scored))
        self._last_scores = zeros("metrics/last_episode", len(scored))
        scores = dict(zip(scored, wp.to_torch(self._last_scores).unbind(1), strict=True))
        self.last = LastEpisode(wp.to_torch(shared.ended), wp.to_torch(shared.last_length), paid, scores)
        self._raw = wp.zeros_like(self._values)
        for term, raw in zip(self.rewards.values(), wp.to_torch(self._raw).unbind(1), strict=True):
            term.read_raw = raw.detach
        self._sections = [_COUNTERS, len(self.terminations), len(self.rewards), len(self.metrics)]
        self._totals = wp.zeros((self._code.worlds, sum(self._sections)), dtype=float, device=self._sums.device)

    def conclude(self, outputs: Outputs, overflow: wp.array, unconverged: wp.array) -> list[Op]:
        """Terminations, then rewards and metrics. Divergence overrules them, and ended episodes are logged."""
        code, shared, health = self._code, self._context.shared.handle, self._context.health
        shared.terminated, shared.truncated = wp.from_torch(outputs.terminated), wp.from_torch(outputs.truncated)
        terminated, truncated, diverged = (
            code.at(shared.terminated),
            code.at(shared.truncated),
            code.at(health.diverged),
        )
        done, time_outs, reward = (code.at(wp.from_torch(x)) for x in (outputs.done, outputs.time_outs, outputs.reward))
        flags = [code.at(shared.terminations, n) for n in range(len(self.terminations))]
        paid = [code.at(self._values, n) for n in range(len(self.rewards))]
        (step_dt,) = code.constants(float, [self._context.step_dt])

        def keep_flag(n: int, term: Any, value: str) -> str:
            return f"{health.guard(value, term.label)}\n{flags[n]} = {value} != 0.0"

        def keep_reward(n: int, term: Any, value: str) -> str:
            require("weight", term.cfg.weight, -1e18, 1e18)
            weight = term.number("weight", float, term.cfg.weight, shared=True).source()
            weighted = f"{value} = wp.where({weight} == 0.0, 0.0, {value} * {weight} * {step_dt})"
            return (
                f"{code.at(self._raw, n)} = {value}\n{weighted}\n{health.guard(value, term.label)}\n{paid[n]} = {value}"
            )

        def keep_metric(n: int, term: Any, value: str) -> str:
            if term.cfg.per_episode is not None:
                require_known("per_episode", _OVER_STEPS, term.cfg.per_episode)
            return f"{health.guard(value, term.label)}\n{code.at(self._metrics, n)} = {value}"

        def any_of(truncating: bool) -> str:
            terms = zip(flags, self.terminations.values(), strict=True)
            return " or ".join([flag for flag, term in terms if bool(term.cfg.time_out) == truncating] or ["False"])

        capped = code.at(unconverged)
        overrule = [f"{terminated} = True", f"{truncated} = False", *(f"{flag} = False" for flag in flags)]
        return [
            *self.terminations.evaluate(keep_flag),
            Inline(f"{terminated} = {any_of(False)}\n{truncated} = {any_of(True)}"),
            *together([*self.rewards.evaluate(keep_reward), *self.metrics.evaluate(keep_metric)]),
            Inline(block(f"if {diverged}", *overrule, *(f"{value} = 0.0" for value in paid))),
            Inline(f"{reward} = {' + '.join(paid) or '0.0'}"),
            Inline(f"{done} = {terminated} or {truncated}\n{time_outs} = {truncated} and not {terminated}"),
            health.watch(overflow, code.at(self._totals, _OVERFLOW)),
            Inline(block(f"if {capped} != 0", f"{capped} = 0", self._add(_UNCONVERGED, "1"))),
            *self._accumulate(done, diverged),
        ]

    def read(self) -> dict[str, float]:
        """The statistics since the last call. Waits for the device."""
        totals = wp.to_torch(self._totals)
        summed = totals.sum(0, dtype=torch.float64).cpu()
        totals.zero_()
        counters, endings, rewards, metrics = (section.tolist() for section in summed.split(self._sections))
        episodes, steps = counters[_EPISODES], counters[_STEPS]
        log = {"Diverged/count": counters[_DIVERGED], "Overflow/count": counters[_OVERFLOW]}
        log["Unconverged/count"] = counters[_UNCONVERGED]
        if episodes:
            length = counters[_LENGTH] / episodes
            log |= {"Episode/count": episodes, "Episode/length": length, "Episode/return": sum(rewards) / episodes}
            seconds = episodes * self._context.episode_steps * self._context.step_dt
            log |= {f"Episode_Reward/{name}": x / seconds for name, x in zip(self.rewards, rewards, strict=True)}
            log |= {
                f"Episode_Termination/{name}": x / episodes for name, x in zip(self.terminations, endings, strict=True)
            }
        for name, total in zip(self.metrics, metrics, strict=True):
            if count := episodes if name in self.last.metrics else steps:
                log[f"Metrics/{name}"] = total / count
        return log

    def _add(self, column: int | str, value: str) -> str:
        total = self._code.at(self._totals, column)
        return f"{total} = {total} + float({value})"

    def _accumulate(self, done: str, diverged: str) -> list[Op]:
        code, logged, ending = self._code, self._code.at(self._logged), self._code.at(self.ending)
        endings, rewards, metrics = (sum(self._sections[:n]) for n in (1, 2, 3))

        running, add, shared = code.at(self._sums, "k"), self._add, self._context.shared.handle
        frame = code.at(self._context.frame)
        last = [f"{code.at(shared.ended)} = True", f"{code.at(shared.last_length)} = {frame}"]
        by_step = [n for n, name in enumerate(self.metrics) if name not in self.last.metrics]
        column = code.lookup(by_step or [0])
        sound = [
            Inline(add(_STEPS, "1")),
            each(len(by_step), add(f"{metrics} + {column}", code.at(self._metrics, column))),
        ]
        scores = [self._score(name, metrics, diverged) for name in self.last.metrics]
        ended = [
            Inline("\n".join([add(_EPISODES, "1"), add(_LENGTH, frame), add(_DIVERGED, diverged), *last])),
            each(len(self.terminations), add(f"{endings} + k", code.at(shared.terminations, "k"))),
        ]
        summed = f"{running} = {running} + {code.at(self._values, 'k')}"
        kept = [add(f"{rewards} + k", running), f"{code.at(shared.last_rewards, 'k')} = {running}"]
        sums = each(len(self.rewards), summed, block(f"if {ending}", *kept))
        return [
            # Without autoreset an ended world stays done until it is reset, but it is logged only once.
            Inline(f"{ending} = {done} and not {logged}\n{logged} = {logged} or {done}"),
            *together([sums, *scores, *when(f"not {diverged}", sound if by_step else []), *when(ending, ended)]),
        ]

    def _score(self, name: str, first: int, diverged: str) -> Inline:
        """Take this step into a metric's value for the episode. A step in which the world diverged counts as 0."""
        code, column, slot = self._code, list(self.metrics).index(name), list(self.last.metrics).index(name)
        score, value = code.at(self._scores, slot), f"wp.where({diverged}, 0.0, {code.at(self._metrics, column)})"
        merged = _OVER_STEPS[self.metrics[name].cfg.per_episode].format(score=score, value=value)
        kept = [self._add(first + column, score), f"{code.at(self._last_scores, slot)} = {score}"]
        update = f"{score} = wp.where({code.at(self._context.frame)} == 1, {value}, {merged})"
        return Inline(f"{update}\n{block(f'if {code.at(self.ending)}', *kept)}")
