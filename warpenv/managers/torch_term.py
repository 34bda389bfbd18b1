"""A term written in torch: a function, a callable object, or a class of which each env builds its own instance."""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import warp as wp

from warpenv.core.names import match
from warpenv.core.program import Host, Op
from warpenv.managers.config import PerJoint, TermCfg
from warpenv.managers.context import Context
from warpenv.managers.number import Number
from warpenv.managers.term import Term


class TorchTerm(Term):
    """A batched function `func(env, **params)`. If it takes `rng`, `rng(n)` gives (envs, n) draws in [0, 1)."""

    __slots__ = ()

    def __init__(self, label: str, cfg: TermCfg, context: Context) -> None:
        super().__init__(label, cfg, context)
        if inspect.isclass(cfg.func):
            try:
                inspect.signature(cfg.func).bind(cfg, context.env)
            except TypeError:
                raise TypeError("A class is built as Class(cfg, env). Pass a callable instance of this one.") from None
            self.func = self.func(cfg, context.env)
        if not callable(self.func):
            raise TypeError(f"A term's function is a wp.func, a function or a callable instance, not {self.func!r}.")
        signature = inspect.signature(self.func)
        if [p.annotation for p in signature.parameters.values()][:1] in ([int], ["int"]):
            raise TypeError("A function of one world needs the decorator @wp.func.")
        if "env_mask" in cfg.supplied and list(signature.parameters)[1:2] == ["env_ids"]:
            raise TypeError("A torch event gets a boolean `env_mask`, not `env_ids`. Write through env_mask= instead.")
        self._refuse_hidden(list(signature.parameters.values())[1:])
        if "rng" in signature.parameters:
            self._arguments["rng"] = ""
        for name, given in cfg.params.items():
            if isinstance(given, PerJoint):
                elements = context.scene[given.asset or next(iter(context.scene))].elements[given.kind]
                number = Number(context.code, name, float, match(given.kind, given.names, elements), columns=1)
                self.numbers.add(name, number).tensor.copy_(number.parse(given.values))
                self.params.add(name, number.tensor[:, 0])
        signature.bind(context.env, *cfg.supplied[:1], **self.params, **self._arguments)

    def __call__(self, *supplied: Any) -> Any:
        streams, draws = self._context.streams, itertools.count()
        extra = {name: lambda size: streams.uniform(f"{self.label}/{next(draws)}", size) for name in self._arguments}
        return self._run(self.func, self._context.env, *supplied, **self.params, **extra)

    def memory(self) -> dict[str, torch.Tensor]:
        """The attributes of a term with a `reset` method that are tensors with a row for each world."""
        if not callable(getattr(self.func, "reset", None)):
            return {}
        code, attributes = self._context.code, getattr(self.func, "__dict__", {})
        tensors = {name: t for name, t in attributes.items() if isinstance(t, torch.Tensor) and t.is_contiguous()}
        return {name: t for name, t in tensors.items() if t.shape[:1] == (code.worlds,) and t.device == code.device}

    @contextlib.contextmanager
    def undone(self, except_in: torch.Tensor | None) -> Iterator[None]:
        """Take back what happens to its `memory` meanwhile, in all worlds or in those outside a mask."""
        before = {name: (tensor, tensor.clone()) for name, tensor in self.memory().items()}
        yield
        for name, (tensor, values) in before.items():
            if except_in is not None:
                values = torch.where(except_in.view(-1, *[1] * (values.dim() - 1)), getattr(self.func, name), values)
            setattr(self.func, name, tensor.copy_(values))

    def on_reset(self) -> list[Op]:
        """Call the object's `reset`: on every step if it takes `env_mask`, and when there are any if `env_ids`."""
        if not callable(reset := getattr(self.func, "reset", None)):
            return []
        mask, name = wp.to_torch(self._context.resetting), f"the torch term {self.label}"
        takes = list(inspect.signature(reset).parameters)
        if "env_mask" in takes:
            return [Host(lambda: self._run(reset, env_mask=mask), name, self.cfg.capture)]
        if "env_ids" not in takes:
            raise TypeError("Worlds end one by one, so its method must be reset(env_mask) or reset(env_ids).")
        if self.cfg.capture:
            raise TypeError("Finding env_ids waits for the device. With capture=True, write reset(env_mask).")

        def reset_by_ids() -> None:
            if len(ids := mask.nonzero().flatten()):
                self._run(reset, env_ids=ids)

        return [Host(reset_by_ids, name, capturable=False)]

    def _run(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        try:
            with torch.no_grad():
                return function(*args, **keywords)
        except Exception as error:
            error.add_note(f"in the term {self.label}")
            raise

    def _python_params(self) -> list[str]:
        """A graph has the Python values of a captured term built in."""
        return [] if self.cfg.capture else list(self.params)
