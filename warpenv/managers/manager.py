"""What the managers have in common: a dict of terms, and reading values from Warp and torch terms alike."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
import warp as wp

from warpenv.core.codegen import block
from warpenv.core.config import blame
from warpenv.core.names import Named, require_known
from warpenv.core.program import Host, Inline, Op, each, together
from warpenv.core.read import return_type
from warpenv.managers.config import TermCfg
from warpenv.managers.context import Context
from warpenv.managers.term import WarpTerm
from warpenv.managers.torch_term import TorchTerm


@wp.func
def _sum(a: Any, b: Any):  # type: ignore[no-untyped-def]
    return a + b


@wp.func
def _greater(a: Any, b: Any):  # type: ignore[no-untyped-def]
    """Unlike `wp.max`, this lets a NaN through to be noticed."""
    return wp.where(wp.isnan(a), a, wp.where(wp.isnan(b), b, wp.max(a, b)))


@wp.func
def _lesser(a: Any, b: Any):  # type: ignore[no-untyped-def]
    return -_greater(-a, -b)


_REDUCTIONS = {"sum": ("0.0", _sum), "mean": ("0.0", _sum), "max": ("-wp.inf", _greater), "min": ("wp.inf", _lesser)}


class Manager(Named[Any]):
    """A stage's terms by name. A term that is None in the config is left out."""

    def __init__(self, stage: str, cfgs: Mapping[str, Any], kind: type[TermCfg], context: Context) -> None:
        super().__init__(f"term of {stage}")
        self.context, self.code = context, context.code
        for name, cfg in cfgs.items():
            if cfg is not None:
                with blame(f"{stage}.{name}"):
                    if not isinstance(cfg, kind):
                        raise TypeError(f"Expected a {kind.__name__}, as in {kind.__name__}(function), not {cfg!r}.")
                    term = WarpTerm if isinstance(cfg.func, wp.Function) else TorchTerm
                    self.add(name, term(f"{stage}.{name}", cfg, context))

    def for_each_term(self, build: Callable[[Any], list[Op]]) -> list[Op]:
        """Concatenate what `build` makes of each term, naming the term if it raises."""
        ops = []
        for term in self.values():
            with blame(term.label):
                ops += build(term)
        return ops


class TorchValues:
    """Calls a stage's torch terms and gathers their results, with one copy, where the stage's kernel reads them."""

    def __init__(self, manager: Manager, *, scalar: bool) -> None:
        self._code = manager.code
        self._scalar = scalar
        self.sizes: dict[str, int] = {}
        self._calls: list[tuple[Any, ...]] = []
        self._places: dict[str, tuple[wp.array, int]] = {}
        for capture in (True, False):
            terms = [term for term in manager.values() if isinstance(term, TorchTerm) and term.cfg.capture == capture]
            if not terms:
                continue
            sizes = [1 if scalar else self._check(term, term(), None).shape[1] for term in terms]
            buffer = torch.zeros(self._code.worlds, sum(sizes), dtype=torch.float32, device=self._code.device)
            array = wp.from_torch(buffer)
            for n, term in enumerate(terms):
                self.sizes[term.label], self._places[term.label] = sizes[n], (array, sum(sizes[:n]))
            name = ", ".join(term.label for term in terms)
            self._calls.append((terms, buffer, f"the torch term {name}", capture))

    @property
    def ops(self) -> list[Op]:
        return [Host(functools.partial(self._gather, terms, out), *rest) for terms, out, *rest in self._calls]

    def trial_ops(self, except_in: torch.Tensor | None) -> list[Op]:
        """Like `ops`, but they leave no trace in the terms' memory, except in the worlds of a mask."""

        def try_out(terms: list[TorchTerm], out: torch.Tensor) -> None:
            with torch.no_grad(), contextlib.ExitStack() as stack:
                for term in terms:
                    stack.enter_context(term.undone(except_in))
                self._gather(terms, out)

        return [Host(functools.partial(try_out, terms, out), *rest) for terms, out, *rest in self._calls]

    def source(self, term: TorchTerm, column: str = "0") -> str:
        array, start = self._places[term.label]
        return self._code.at(array, f"{start} + {column}")

    @torch.no_grad()
    def _gather(self, terms: list[TorchTerm], out: torch.Tensor) -> None:
        torch.cat([self._check(term, term(), self.sizes[term.label]) for term in terms], dim=1, out=out)

    def _check(self, term: TorchTerm, value: Any, size: int | None) -> torch.Tensor:
        worlds = self._code.worlds
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"{term.label} must return a tensor, not a {type(value).__name__}.")
        if value.shape[:1] != (worlds,) or (size and value.numel() != worlds * size):
            expected = f"({worlds},)" if self._scalar else f"({worlds}, {size or '...'})"
            raise ValueError(f"{term.label} returned shape {tuple(value.shape)}, not {expected}.")
        return value.reshape(worlds, -1).float()  # With mixed dtypes, `cat` would copy them one by one.


class ScalarManager(Manager):
    """Terms that give one number per world. A term that runs over elements reduces them, by default to their sum."""

    def evaluate(self, store: Callable[[int, Any, str], str]) -> list[Op]:
        """Compute every term. `store(column, term, variable)` is the source that keeps its value."""
        gathered, spread = TorchValues(self, scalar=True), list[Op]()
        columns = {term.label: n for n, term in enumerate(self.values())}

        def build(term: Any) -> list[Op]:
            total = self.code.local()
            keep = store(columns[term.label], term, total)
            if term.cfg.reduce is not None and not term.kind:
                raise ValueError(
                    "reduce has no effect, as only a Warp term that takes a joint or the like has elements."
                )
            if not isinstance(term, WarpTerm):
                return [Inline(f"{total} = {gathered.source(term)}\n{keep}")]
            return term.settled(Inline(f"{self._reduced(term, total, spread)}\n{keep}"))

        ops = self.for_each_term(build)
        return gathered.ops + together(spread) + together(ops)

    def _reduced(self, term: WarpTerm, total: str, spread: list[Op]) -> str:
        """Source that leaves the term's value in `total`. What has to run before it is appended to `spread`."""
        code, how, finish = self.code, term.cfg.reduce or term.hook("reduce") or "sum", term.hook("finish")
        require_known("reduction", _REDUCTIONS, how)
        if term.result_size() > 1 and not finish:
            raise TypeError("The function must return a float or a bool.")
        kind = return_type(term.func) if term.result_size() > 1 else float
        element, so_far = term.call() if kind is not float else f"float({term.call()})", code.local()
        if (term.kind == "ray" or term.hook("parallel")) and term.elements_are_independent and not term.runs_alone:
            values = wp.zeros((code.worlds, term.count), dtype=kind, device=str(code.device))
            spread.append(each(term.count, f"{code.at(values, 'k')} = {element}"))
            element = code.at(values, "k")
        start, combine = _REDUCTIONS[how]
        lines = [
            f"{so_far} = {code.call(kind, start) if kind is not float else f'float({start})'}",
            block(f"for k in range({term.count})", f"{so_far} = {code.call(combine, so_far, element)}"),
        ]
        value = f"{so_far} / {term.count}.0" if how == "mean" else so_far
        return "\n".join([*lines, f"{total} = float({term.call(finish, value=value) if finish else value})"])

    def allocate(self, stage: str, dtype: Any = float) -> wp.array:
        """An array with a column per term, which each term shows as its `value`."""
        array = self.context.store.zeros(f"{stage}/values", len(self), dtype=dtype, episodic=False)
        for n, term in enumerate(self.values()):
            term.buffer = wp.to_torch(array)[:, n]
        return array
