"""The term mechanism: bind a function's arguments once, then call it inline for one world or in torch for all.

A Warp term's first argument is the world. The others are bound by type and name:

    asset: Asset, env: Env,   the asset, sensor or command that the keyword names, or else the first of that type
    sensor: Contacts, ...
    joint, body, tendon, ...  (int) the term runs once for each of the selected `joints`, `bodies`, `tendons`, ...
    index                     (int) the position of that element in the selection
    *_joint, *_body, ...      (int) one more element, which the keyword names
    rng                       (wp.uint32) a random stream of its own, for this world, step and element
    state, state_*            (wp.array) memory per world, or per world and element; zeroed by each reset
    any other array           the tensor or Warp array given for it
    numbers and vectors       the value given for it; per element, a dict of patterns works too
"""

import enum
import inspect
import itertools
import re
from collections.abc import Callable, Collection
from typing import Any

import torch
import warp as wp

from warpenv.core.codegen import block, names_used
from warpenv.core.config import blame
from warpenv.core.graph import refuse_capture
from warpenv.core.names import Named, match, require_known, unknown
from warpenv.core.program import Inline, each
from warpenv.core.read import return_type
from warpenv.core.view import View, components
from warpenv.managers.config import TermCfg
from warpenv.managers.context import Context
from warpenv.managers.number import Number

ELEMENTS = {
    "joint": "joints",
    "body": "bodies",
    "tendon": "tendons",
    "action": "actions",
    "termination": "terminations",
    "component": "components",
    "pixel": "pixels",
}
_HOOKS = ["reset", "update", "offset", "check"]
_EMPTY = inspect.Parameter.empty


def hooks(**functions: Any) -> Callable[[wp.Function], wp.Function]:
    """Attach Warp functions that share the term's arguments, by name.

    `reset` runs for each world once it has been reset. A command's `update` runs every step, takes the current
    command as `value`, and returns the new one. An action's `offset` returns a float to add before the clip.
    `check` is a Python function of the bound term, which raises ValueError if its settings make no sense. It runs
    when the env is built, and whenever a number is set.
    """
    require_known("hook", _HOOKS, *functions, error=TypeError)

    def attach(function: wp.Function) -> wp.Function:
        function.term_hooks = functions
        return function

    return attach


def _is_state(argument: str) -> bool:
    return argument.partition("_")[0] == "state"


def _elements(kind: str, providers: Collection[Any]) -> dict[str, int]:
    offers = [provider.elements[kind] for provider in providers if kind in provider.elements]
    if not offers:
        raise TypeError(f"The function takes a {kind}, but none of its arguments has any {ELEMENTS[kind]}.")
    return min(offers, key=len)  # A sensor covers only some of its asset's bodies.


class Term:
    """A term of a running env. Its numbers, such as `weight`, read and assign as attributes."""

    __slots__ = ("_arguments", "_context", "buffer", "cfg", "ids", "kind", "label", "names", "numbers", "params")
    cfg: Any
    buffer: torch.Tensor

    def __init__(self, label: str, cfg: TermCfg, context: Context) -> None:
        self.numbers = Named[Number]("number")
        self.label, self.cfg, self._context = label, cfg, context
        self.params = Named[Any]("parameter", cfg.params)
        self.kind: str | None = None
        self.names: list[str] = []
        """The selected elements, in the order in which the term takes them."""
        self.ids: list[int] = []
        self._arguments: dict[str, str] = {}
        context.terms[label] = self

    @property
    def value(self) -> torch.Tensor:
        """For a reward, termination, metric or command: its latest value in each world, in a reused buffer."""
        return self.buffer

    def set(self, **values: Any) -> None:
        """Change weights and parameters. They take effect on the next step. If one is wrong, none changes."""
        refuse_capture(f"Setting a number of {self.label}", "Write to its term.numbers[name].tensor instead.")
        with blame(self.label):
            require_known("changeable number", [*self.numbers, *self._python_params()], *values)
        parsed = {name: self.numbers[name].parse(value) for name, value in values.items() if name in self.numbers}
        before = {name: self.numbers[name].tensor.clone() for name in parsed}
        try:
            self._assign(parsed)
            self._check()
        except ValueError:
            self._assign(before)
            raise
        for name in values.keys() - parsed:
            self.params.add(name, values[name])

    def __getattr__(self, name: str) -> Any:
        if name not in Term.__slots__ and name in self.numbers:
            return self.numbers[name].get()
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Term.__slots__:
            object.__setattr__(self, name, value)
        elif name == "value" and name not in self.numbers:
            self.buffer.copy_(torch.as_tensor(value))
        else:
            self.set(**{name: value})

    def number(self, name: str, dtype: Any, value: Any, *, shared: bool = False, **options: Any) -> Number:
        """Put a value into device memory, under `name`: one per element, unless it is `shared`."""
        if name in self.numbers:
            raise ValueError(f"The function's argument {name!r} has the name of a setting. Rename it.")
        names = [] if shared or self.kind == "pixel" else self.names
        number = self.numbers.add(name, Number(self._context.code, name, dtype, names, **options))
        number.tensor.copy_(number.parse(value))
        return number

    def describe(self) -> dict[str, Any]:
        plain = {name: value for name, value in self.params.items() if isinstance(value, str | int | float)}
        numbers = {name: number.get() for name, number in self.numbers.items() if name not in self.cfg.setting_names()}
        function = getattr(self.cfg.func, "__name__", type(self.cfg.func).__name__)
        names = [] if self.kind == "pixel" else self.names
        return {"function": function, "params": plain | numbers, "kind": self.kind, "names": names}

    def _assign(self, tensors: dict[str, torch.Tensor]) -> None:
        for name, tensor in tensors.items():
            self.numbers[name].tensor.copy_(tensor)

    def _check(self) -> None:
        """Raise if the numbers do not make sense."""

    def _python_params(self) -> list[str]:
        return []


class WarpTerm(Term):
    """A `wp.func` for one world, inlined into its stage's kernel."""

    __slots__ = ()

    def __init__(self, label: str, cfg: TermCfg, context: Context) -> None:
        super().__init__(label, cfg, context)
        first, *parameters = inspect.signature(cfg.func.func).parameters.values()
        types = cfg.func.input_types
        if types[first.name] not in (int, wp.int32) or first.name in ELEMENTS:
            raise TypeError(f"The first argument of a Warp term is the world, as in `w: int`, not {first}.")
        loops = [name for name in types if name in ELEMENTS and types[name] in (int, wp.int32)]
        if len(loops) > 1:
            raise TypeError(f"A term runs over one kind of element, not over both {loops[0]} and {loops[1]}.")
        automatic = {"rng", "index", *loops, *cfg.supplied, *filter(_is_state, types)}
        keywords = [p.name for p in parameters if p.name not in automatic] + [ELEMENTS[name] for name in loops]
        if wrong := cfg.params.keys() - keywords:
            raise TypeError(unknown("keyword", min(wrong), keywords + cfg.setting_names()[2:]))

        providers = {p.name: self._provider(p.name) for p in parameters if hasattr(types[p.name], "instance_type")}
        self._arguments |= {name: context.code.ref(provider.handle) for name, provider in providers.items()}
        if loops:
            self._select(loops[0], providers.values())
        for provider in providers.values():
            provider.check(cfg.func, {self.kind: self.ids} if self.kind else {})
        for parameter in parameters:
            if parameter.name not in {*self._arguments, *cfg.supplied}:
                self._arguments[parameter.name] = self._bind(parameter, types[parameter.name], providers.values())
        self._check()

    @property
    def count(self) -> int:
        return max(len(self.names), 1)

    @property
    def env(self) -> Any:
        """The env under construction. Its scene and sensors are complete."""
        return self._context.env

    def result_size(self) -> int:
        """How many floats one call returns."""
        kind = return_type(self.cfg.func)
        if kind is None or len(components(kind)) > 1:
            raise TypeError("The function needs a return annotation: float, bool, or a vector type such as wp.vec3.")
        return (components(kind) or (1,))[0]

    def uses(self, *names: str) -> bool:
        return not names_used(self.cfg.func).isdisjoint(names)

    def hook(self, name: str) -> wp.Function | None:
        return getattr(self.cfg.func, "term_hooks", {}).get(name)

    def call(self, function: wp.Function | None = None, **supplied: str) -> str:
        """Source that calls the term, or one of its hooks, for element k."""
        function = function or self.cfg.func
        arguments = Named[str]("argument of the term", self._arguments | supplied)
        return self._context.code.call(function, "w", *(arguments[name] for name in list(function.input_types)[1:]))

    def each(self, *lines: str) -> Inline:
        """Run `lines` for every element k: side by side, unless they share their state."""
        types = self.cfg.func.input_types
        if self.count > 1 and all(types[name].ndim == 2 for name in types if _is_state(name)):
            return each(self.count, *lines)
        return Inline(block(f"for k in range({self.count})", *lines))

    def _check(self) -> None:
        if check := self.hook("check"):
            check(self)

    def _provider(self, name: str) -> Any:
        struct = self.cfg.func.input_types[name]
        options = self._context.providers.get(struct)
        if not options:
            raise ValueError(f"Its argument {name!r} is a {struct.cls.__name__}, and the task has none.")
        return Named(name, options)[self.params.add(name, self.params.get(name, next(iter(options))))]

    def _select(self, kind: str, providers: Collection[Any]) -> None:
        elements = _elements(kind, providers)
        self.kind, self.names = kind, match(kind, self.params.get(ELEMENTS[kind]), elements)
        if not self.names:
            raise ValueError(f"There are no {ELEMENTS[kind]} to run over.")
        self.ids = [elements[name] for name in self.names]
        self._arguments[kind] = self._context.code.lookup(self.ids)

    def _bind(self, parameter: inspect.Parameter, dtype: Any, providers: Collection[Any]) -> str:
        name, code = parameter.name, self._context.code
        if name == "index":
            return "k"
        if name == "rng":
            return self._context.streams.source(self.label, "k")
        if _is_state(name):
            shape = [self.count] * (dtype.ndim - 1)
            return code.ref(self._context.store.zeros(f"{self.label}/{name}", *shape, dtype=dtype.dtype))
        value = self.params.get(name, parameter.default)
        if value is _EMPTY:
            raise TypeError(f"The keyword {name}= is missing.")
        if isinstance(value, str) and (kind := name.rpartition("_")[2]) in ELEMENTS:
            return code.constants(int, [Named[int](kind, _elements(kind, providers))[value]])[0]
        if not hasattr(dtype, "ndim"):
            choices = type(parameter.default) if isinstance(parameter.default, enum.IntEnum) else None
            return self.number(name, dtype, value, choices=choices).source()
        array = View(value.data if isinstance(value, View) else value, dtype.dtype).warp
        if not isinstance(array, wp.array) or (array.ndim, str(array.device)) != (dtype.ndim, str(code.device)):
            raise TypeError(f"{name} takes a {dtype.ndim}-dimensional tensor or Warp array on {code.device}.")
        by_world = re.search(rf"\b{name}\[{next(iter(self.cfg.func.input_types))}[],]", self.cfg.func.adj.source)
        if by_world and len(array) < code.worlds:
            raise ValueError(
                f"{name} has {len(array)} rows, and the function takes one for each of {code.worlds} envs."
            )
        self._context.borrowed.append(array)
        return code.ref(array)


class TorchTerm(Term):
    """A batched function `func(env, **params)`. If it takes `rng`, `rng(n)` gives (envs, n) draws in [0, 1)."""

    __slots__ = ()

    def __init__(self, label: str, cfg: TermCfg, context: Context) -> None:
        super().__init__(label, cfg, context)
        if not callable(cfg.func) or inspect.isclass(cfg.func):
            raise TypeError(f"A term's function is a wp.func, a function or a callable instance, not {cfg.func!r}.")
        signature = inspect.signature(cfg.func)
        if [p.annotation for p in signature.parameters.values()][:1] in ([int], ["int"]):
            raise TypeError("A function of one world needs the decorator @wp.func.")
        if "env_mask" in cfg.supplied and list(signature.parameters)[1:2] == ["env_ids"]:
            raise TypeError("A torch event gets a boolean `env_mask`, not `env_ids`. Write through env_mask= instead.")
        if "rng" in signature.parameters:
            self._arguments["rng"] = ""
        signature.bind(context.env, *cfg.supplied[:1], **self.params, **self._arguments)

    def __call__(self, *supplied: Any) -> Any:
        streams, draws = self._context.streams, itertools.count()
        extra = {name: lambda size: streams.uniform(f"{self.label}/{next(draws)}", size) for name in self._arguments}
        try:
            with torch.no_grad():
                return self.cfg.func(self._context.env, *supplied, **self.params, **extra)
        except Exception as error:
            error.add_note(f"in the term {self.label}")
            raise

    def _python_params(self) -> list[str]:
        """A graph has the Python values of a captured term built in."""
        return [] if self.cfg.capture else list(self.params)
