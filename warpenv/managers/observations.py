"""Observations: each group's terms, through noise, clip, scale, delay and history, into one row per world."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import torch
import warp as wp

from warpenv.core.codegen import block
from warpenv.core.config import blame, require
from warpenv.core.names import require_known
from warpenv.core.program import Inline, Op, Program, each, together, when
from warpenv.core.random import Distribution, sample
from warpenv.core.read import return_type
from warpenv.core.sequences import delayed, require_delay, ring_slot
from warpenv.core.view import components
from warpenv.managers.config import GaussianNoise, ObservationGroup, ObservationTerm, UniformNoise
from warpenv.managers.context import Context
from warpenv.managers.images import chooses_segments, picture_size, with_segment_table
from warpenv.managers.manager import Manager, TorchValues
from warpenv.managers.number import clip_to
from warpenv.managers.term import WarpTerm

MAX_FRAMES = 10_000
_BATCH = 8
"""A thread copies this many values of a history, so that it waits for memory once for all of them."""
_Batch: Any = wp.types.vector(_BATCH, float)


@wp.func
def _noise(rng: wp.uint32, distribution: int, bounds: wp.vec2) -> float:
    return sample(rng, distribution, bounds)


@wp.func
def _next_lag(rng: wp.uint32, lag: int, frame: int, least: int, most: int, hold: float) -> int:
    """Within an episode the lag grows by at most one a step, so that no sample is older than the one before it."""
    if frame == 0:
        return wp.randi(rng, least, most + 1)
    if wp.randf(rng) < hold:
        return lag
    return wp.min(wp.randi(rng, least, most + 1), lag + 1)


@wp.func
def _unroll(
    ring: wp.array3d[float], out: wp.array2d[float], w: int, k: int, frame: int, shape: wp.vec2i, place: wp.vec2i
) -> None:
    """Copy batch k of a history of `shape` (frames, size) to its `place` (start, stride), oldest frame first."""
    values, last = _Batch(), shape[0] * shape[1] - 1
    for n in range(wp.static(_BATCH)):
        i = wp.min(k + n * (last // _BATCH + 1), last)
        values[n] = ring[w, ring_slot(frame, shape[0] - 1 - i // shape[1], shape[0]), i % shape[1]]
    for n in range(wp.static(_BATCH)):
        i = wp.min(k + n * (last // _BATCH + 1), last)
        out[w, place[0] + i // shape[1] * place[1] + i % shape[1]] = values[n]


@dataclasses.dataclass
class _Place:
    """Frame h (0 is the oldest) of a term's value c is in column start + h * stride + c."""

    size: int
    frames: int
    start: int = 0
    stride: int = 0
    history: wp.array | None = None
    delay: wp.array | None = None
    lags: dict[str, wp.array] = dataclasses.field(default_factory=dict)
    """By purpose. A final observation draws from the lag of the last "obs", and leaves that as it is."""


class GroupManager(Manager):
    """One observation group. `shape` is (columns,), or (channels, height, width) if its terms make a picture."""

    def __init__(self, name: str, cfg: ObservationGroup, context: Context) -> None:
        masks = {key: term for key, term in cfg.terms.items() if chooses_segments(term)}
        terms = dict(cfg.terms)
        for key, term in masks.items():
            with blame(f"observations.{name}.{key}"):
                terms[key] = with_segment_table(term, context)
        super().__init__(f"observations.{name}", terms, ObservationTerm, context)
        for key, term in masks.items():
            self[key].params.add("segments", term.params["segments"])  # An export gives the names, not the table.
        self._picture = picture_size(self.values(), context)
        self._cfg = cfg
        self._torch = TorchValues(self, scalar=False)
        self._places: dict[str, _Place] = {}
        self._raw_readers: dict[str, tuple[Program, wp.array]] = {}
        self.for_each_term(self._prepare)
        places = list(self._places.values())
        with blame(f"observations.{name}"):
            if not places:
                raise ValueError("The group has no terms.")
            require_known("history_order", ["term", "time"], cfg.history_order)
            if cfg.history_order == "time" and len({place.frames for place in places}) > 1:
                raise ValueError('history_order="time" needs the same history_length for all terms.')
        start, by_time = 0, cfg.history_order == "time"
        for place in places:
            place.start, place.stride = start, sum(other.size for other in places) if by_time else place.size
            start += place.size if by_time else place.size * place.frames
        self.shape: tuple[int, ...] = (sum(place.size * place.frames for place in places),)
        if self._picture:
            self.shape = (self.shape[0] // math.prod(self._picture), *self._picture)

    def compute(self, out: wp.array, mask: wp.array | None, purpose: str) -> list[Op]:
        """Write the observations of the worlds in `mask` (None: all). Each `purpose` has noise of its own."""
        steps = [self._compute(term, out, purpose) for term in self.values()]
        ops = [op for phase in zip(*steps, strict=True) for op in together(itertools.chain(*phase))]
        if mask is None:
            return self._torch.ops + ops
        # A torch term runs in all worlds, but each of them is to advance its memory only once a step.
        return self._torch.trial_ops(wp.to_torch(mask) if purpose == "obs" else None) + when(self.code.at(mask), ops)

    def describe(self) -> dict[str, Any]:
        terms = {
            name: term.describe()
            | {"size": place.size, "history": place.frames, "start": place.start, "stride": place.stride}
            | {"scale": self._scale(term), "clip": term.clip if term.cfg.clip else None, "delay": term.cfg.delay}
            for (name, term), place in zip(self.items(), self._places.values(), strict=True)
        }
        layout = "frame h (0 is the oldest) of a term's value c is in column start + h * stride + c"
        return {"shape": self.shape, "history_order": self._cfg.history_order, "layout": layout, "terms": terms}

    def _scale(self, term: Any) -> Any:
        """An export repeats a tuple along the term's values, so the planes of a picture need a number for each."""
        if self._picture and isinstance(term.scale, tuple):
            return [scale for scale in term.scale for _ in range(term.count)]
        return term.scale

    def _column(self, term: WarpTerm) -> str:
        """Source for the place of component c of element k. In a picture, each component fills a plane of its own."""
        width = self._width(term)
        return f"c * {term.count} + k" if self._picture and width > 1 else f"k * {width} + c"

    def _read_raw(self, term: Any) -> torch.Tensor:
        """Call the term once more, and take back what that does to any memory."""
        context, code, width = self.context, self.code, self._width(term)
        if not isinstance(term, WarpTerm):
            with term.undone(None):
                return term().clone()
        if term.label not in self._raw_readers:
            out, result = (
                wp.zeros((code.worlds, term.count * width), dtype=float, device=str(code.device)),
                code.local(),
            )
            value = f"{result}[c]" if components(return_type(term.cfg.func)) else result
            keep = block(f"for c in range({width})", f"{code.at(out, self._column(term))} = float({value})")
            self._raw_readers[term.label] = Program("raw", code, term.each(f"{result} = {term.call()}", keep)), out
        program, out = self._raw_readers[term.label]
        own = [
            wp.to_torch(a) for name, a in context.store.arrays.items() if name.startswith((f"{term.label}/", "state/"))
        ]
        before = [tensor.clone() for tensor in own]
        program()
        for tensor, values in zip(own, before, strict=True):
            tensor.copy_(values)
        return wp.to_torch(out).clone()

    def _width(self, term: Any) -> int:
        return term.result_size() if isinstance(term, WarpTerm) else self._torch.sizes[term.label]

    def _prepare(self, term: Any) -> list[Op]:
        cfg, store = term.cfg, self.context.store
        term.read_raw = functools.partial(self._read_raw, term)
        frames = cfg.history_length if self._cfg.history_length is None else self._cfg.history_length
        require("history_length", frames, 0, MAX_FRAMES, whole=True)
        require_delay(cfg.delay, MAX_FRAMES)
        require("delay_hold_prob", cfg.delay_hold_prob, 0, 1)
        place = self._places[term.label] = _Place(max(len(term.names), 1) * self._width(term), max(frames, 1))
        if frames > 1:
            place.history = store.zeros(f"{term.label}/history", frames, place.size, episodic=False)
        if cfg.delay[1]:
            place.delay = store.zeros(f"{term.label}/delay", cfg.delay[1] + 1, place.size, episodic=False)
            lag = store.zeros(f"{term.label}/lag", dtype=int)
            place.lags = {"obs": lag, "final_obs": wp.zeros_like(lag)}
            term.number("delay_hold_prob", float, cfg.delay_hold_prob, shared=True)
        term.number("scale", float, cfg.scale, columns=self._width(term))
        if cfg.clip:
            term.number("clip", wp.vec2, cfg.clip, ordered=True)
        if not isinstance(cfg.noise, UniformNoise | GaussianNoise | None):
            raise TypeError(f"noise is a UniformNoise or a GaussianNoise, not {cfg.noise!r}.")
        if cfg.noise and self._cfg.enable_corruption:
            if isinstance(cfg.noise, GaussianNoise):
                require("The noise's std", cfg.noise.std, 0)
                term.number("noise", wp.vec2, (cfg.noise.mean, cfg.noise.std))
            else:
                term.number("noise", wp.vec2, (cfg.noise.low, cfg.noise.high), ordered=True)
        return []

    def _compute(self, term: Any, out: wp.array, purpose: str) -> list[list[Op]]:
        """Three phases: draw the lag, take the value, and gather the history."""
        code, place, width = self.code, self._places[term.label], self._width(term)
        frame, ops = code.at(self.context.frame), list[list[Op]]([[], [], []])
        if place.lags:
            rng, lag = self.context.streams.source(f"{term.label}/lag"), code.at(place.lags["obs"])
            bounds, hold = code.constants(int, term.cfg.delay), term.numbers["delay_hold_prob"].source()
            ops[0] = [
                Inline(f"{code.at(place.lags[purpose])} = {code.call(_next_lag, rng, lag, frame, *bounds, hold)}")
            ]
        if isinstance(term, WarpTerm):
            result = code.local()
            value = f"{result}[c]" if components(return_type(term.cfg.func)) else result
            process = self._process(term, value, self._column(term), "c", out, purpose)
            ops[1] = term.each(f"{result} = {term.call()}", block(f"for c in range({width})", *process))
        else:
            ops[1] = [each(width, *self._process(term, self._torch.source(term, "k"), "k", "k", out, purpose))]
        if place.history is not None:
            shape, where = f"wp.vec2i({place.frames}, {place.size})", f"wp.vec2i({place.start}, {place.stride})"
            copy = code.call(_unroll, place.history, out, "w", "k", frame, shape, where)
            ops[2] = [each(-(-place.frames * place.size // _BATCH), copy)]
        return ops

    def _process(self, term: Any, value: str, column: str, component: str, out: wp.array, purpose: str) -> list[str]:
        """Source that takes one number from the term to its place."""
        code, place, numbers = self.code, self._places[term.label], term.numbers
        x, frame = code.local(), code.at(self.context.frame)
        lines = [f"{x} = float({value})"]
        if term.cfg.noise and self._cfg.enable_corruption:
            kind = Distribution.GAUSSIAN if isinstance(term.cfg.noise, GaussianNoise) else Distribution.UNIFORM
            rng = self.context.streams.source(f"{term.label}/noise{purpose}", column)
            lines.append(f"{x} += {code.call(_noise, rng, int(kind), numbers['noise'].source())}")
        if term.cfg.clip:
            lines.append(f"{x} = {code.call(clip_to, x, numbers['clip'].source())}")
        lines += [f"{x} *= {numbers['scale'].source(component)}", self.context.health.guard(x, term.label)]
        if place.delay is not None:
            lag = code.at(place.lags[purpose])
            lines.append(f"{x} = {code.call(delayed, place.delay, 'w', column, frame, lag, x)}")
        if place.history is None:
            return [*lines, f"{code.at(out, f'{place.start} + {column}')} = {x}"]
        return [*lines, f"{code.at(place.history, f'{frame} % {place.frames}', column)} = {x}"]
