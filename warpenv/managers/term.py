"""The term mechanism: bind a function's arguments once, then call it inline for one world.

A Warp term's first argument is the world. The others are bound by type and name:

    asset: Asset, env: Env,   the asset, sensor or command that the keyword names, or else the first of that type
    sensor: Contacts, ...
    joint, body, site, ...    (int) the term runs once for each of the selected `joints`, `bodies`, `sites`, ...
    index                     (int) the position of that element in the selection
    *_joint, *_body, ...      (int) one more element, which the keyword names or numbers
    frame, *_frame            (int) likewise, a site or a body
    rng                       (wp.uint32) a random stream of its own, for this world, step and element
    common_rng                (wp.uint32) one that is the same for all elements
    state, state_*            (wp.array) memory per world, or per world and element; zeroed by each reset
    scratch, scratch_*        (wp.array) the same, of any type, for use within one step; nothing clears or keeps it
    any other array           the tensor or Warp array given for it, or else the task's state of its name
    numbers and vectors       the value given for it; per element, a dict of patterns works too
"""

import enum
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
import warp as wp

from warpenv.assets.reads import FOLLOW_WRITES, lags
from warpenv.assets.writes import mark_stale
from warpenv.core.calls import calls
from warpenv.core.codegen import block
from warpenv.core.config import blame
from warpenv.core.graph import refuse_capture
from warpenv.core.mistakes import Mistake
from warpenv.core.names import Named, require_known, unknown
from warpenv.core.program import Inline, Op, apart, below, each, when
from warpenv.core.read import return_type
from warpenv.core.view import View, as_tensor, components
from warpenv.managers.config import TermCfg
from warpenv.managers.context import Context
from warpenv.managers.elements import ELEMENTS, number_of, select
from warpenv.managers.number import Number

_HOOKS = ["reset", "update", "offset", "check", "adjust", "reduce", "finish", "parallel", "size", "substep", "last"]
_UNNAMED = ("pixel", "ray")
"""Elements that are too many to have numbers of their own."""
_EMPTY = inspect.Parameter.empty


def hooks(**functions: Any) -> Callable[[wp.Function], wp.Function]:
    """Attach Warp functions that share the term's arguments, by name.

    `reset` runs for each world once it has been reset. A command's `update` runs every step, takes the current
    command as `value`, and returns the new one. An action's `offset` returns a float to add before the clip.
    `check` is a Python function of the bound term, which raises ValueError if its settings make no sense. It runs
    when the env is built, and whenever a number is set. `adjust` is like it, runs next, and may rewrite the numbers.

    An event's `update` runs every step. For a reward, termination or metric, `reduce` is "sum", "mean", "max" or "min"
    of the elements, and `finish` takes that as `value` and returns the result. With `parallel=True`, each element has
    a GPU thread of its own, which pays if they are slow.

    An action's `substep` is a list of functions, which run in turn before every physics step. One that takes the
    term's element runs for all of them side by side, and any other once. Its `size` is a Python function of the bound
    term, which says how many components of `common` are actions. An event's `last` runs for one element after
    another, when all events of its mode have run and the bodies have followed.
    """
    require_known("hook", _HOOKS, *functions, error=TypeError)

    def attach(function: wp.Function) -> wp.Function:
        function.term_hooks = functions
        return function

    return attach


def _is_state(argument: str) -> bool:
    return argument.partition("_")[0] == "state"


def _explain(label: str, provider: Any, mistake: Mistake, number: int) -> Exception:
    error = provider.explain(mistake, number)
    return type(error)(f"{label}: {error}")


class Term:
    """A term of a running env. Its numbers, such as `weight`, read and assign as attributes."""

    __slots__ = (
        "_arguments",
        "_context",
        "_elements",
        "buffer",
        "cfg",
        "func",
        "ids",
        "kind",
        "label",
        "names",
        "numbers",
        "params",
        "read_raw",
    )
    cfg: Any
    buffer: torch.Tensor
    read_raw: Callable[[], torch.Tensor]

    def __init__(self, label: str, cfg: TermCfg, context: Context) -> None:
        self.numbers = Named[Number]("number")
        self.label, self.cfg, self._context = label, cfg, context
        self.func = cfg.func
        """The config's function, or this env's instance of its class."""
        self.params = Named[Any]("parameter", cfg.params)
        self.kind: str | None = None
        self.names: list[str] = []
        """The selected elements, in the order in which the term takes them."""
        self.ids: list[int] = []
        """Their columns in the arrays of the whole scene."""
        self._arguments: dict[str, str] = {}
        context.terms[label] = self

    @property
    def value(self) -> torch.Tensor:
        """For a reward, termination, metric or command: its latest value in each world, in a reused buffer."""
        return self.buffer

    @property
    def raw(self) -> torch.Tensor:
        """A reward's latest value before its weight, or an observation's present one before any processing."""
        return self.read_raw() if hasattr(self, "read_raw") else self.buffer

    def set(self, **values: Any) -> None:
        """Change weights and parameters. They take effect on the next step. If one is wrong, none changes."""
        refuse_capture(f"Setting a number of {self.label}", "Write to its term.numbers[name].tensor instead.")
        with blame(self.label):
            require_known("changeable number", [*self.numbers, *self._python_params()], *values)
            if scheduled := [name for name in values if name in self.numbers and self.numbers[name].is_scheduled]:
                raise ValueError(f"The curriculum sets {scheduled[0]} on every step, and would undo this.")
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
            self.buffer.copy_(as_tensor(value))
        else:
            self.set(**{name: value})

    def number(self, name: str, dtype: Any, value: Any, *, shared: bool = False, **options: Any) -> Number:
        """Put a value into device memory, under `name`: one per element, unless it is `shared`."""
        if name in self.numbers:
            raise ValueError(f"The function's argument {name!r} has the name of a setting. Rename it.")
        names = [] if shared or self.kind in _UNNAMED else self.names
        number = self.numbers.add(name, Number(self._context.code, name, dtype, names, **options))
        number.tensor.copy_(number.parse(value))
        return number

    def describe(self) -> dict[str, Any]:
        plain = {name: value for name, value in self.params.items() if isinstance(value, str | int | float)}
        numbers = {name: number.get() for name, number in self.numbers.items() if name not in self.cfg.setting_names()}
        function = getattr(self.cfg.func, "__name__", type(self.cfg.func).__name__)
        names = [] if self.kind in _UNNAMED else self.names
        return {"function": function, "params": plain | numbers, "kind": self.kind, "names": names}

    def hook(self, name: str) -> Any:
        return getattr(self.cfg.func, "term_hooks", {}).get(name)

    def on_reset(self) -> list[Op]:
        """What the term itself does in the worlds that have just been reset."""
        raise NotImplementedError

    def _refuse_hidden(self, parameters: Iterable[inspect.Parameter]) -> None:
        """A keyword that is both a setting and an argument of the function goes to the setting."""
        kind = type(self.cfg)
        for name, default in ((parameter.name, parameter.default) for parameter in parameters):
            if name in self.cfg.setting_names()[2:] and name not in self.params:
                is_set = getattr(self.cfg, name) is not getattr(kind, name, _EMPTY)
                if is_set or default is _EMPTY:
                    raise TypeError(
                        f"{name}= is a setting of {kind.__name__}, and does not reach the function's argument of that "
                        f"name. Rename the argument, or give its value as params={{{name!r}: ...}}."
                    )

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
        self._elements: dict[str, int] = {}
        first, *parameters = inspect.signature(cfg.func.func).parameters.values()
        types = cfg.func.input_types
        if types[first.name] not in (int, wp.int32) or first.name in ELEMENTS:
            raise TypeError(f"The first argument of a Warp term is the world, as in `w: int`, not {first}.")
        loops = [name for name in types if name in ELEMENTS and types[name] in (int, wp.int32)]
        if len(loops) > 1:
            raise TypeError(f"A term runs over one kind of element, not over both {loops[0]} and {loops[1]}.")
        automatic = {"rng", "common_rng", "index", *loops, *cfg.supplied, *filter(_is_state, types)}
        keywords = [p.name for p in parameters if p.name not in automatic] + [ELEMENTS[name] for name in loops]
        if wrong := cfg.params.keys() - keywords:
            raise TypeError(unknown("keyword", min(wrong), keywords + cfg.setting_names()[2:]))
        self._refuse_hidden(parameters)

        providers = self._providers([p.name for p in parameters if hasattr(types[p.name], "instance_type")])
        follows_writes = cfg.amid_writes or self._reaches(mark_stale)
        if follows_writes and self._reaches(lags):
            context.code.preambles.add(FOLLOW_WRITES)
        for name, provider in providers.items():
            alarm = context.health.alarm(functools.partial(_explain, label, provider))
            self._arguments[name] = provider.argument(context.code, alarm, follows_writes)
        if loops:
            self._select(loops[0], providers)
        for parameter in parameters:
            if parameter.name not in {*self._arguments, *cfg.supplied}:
                self._arguments[parameter.name] = self._bind(parameter, types[parameter.name], providers)
        self._check()

    @property
    def count(self) -> int:
        return max(len(self.names), 1)

    @property
    def elements_are_independent(self) -> bool:
        """They are unless they share memory that has one value for the world."""
        types, named = self.cfg.func.input_types, self._named_states()
        return all(
            types[name].ndim == 2 for name in types if _is_state(name) or self._is_scratch(name) or name in named
        )

    @property
    def runs_alone(self) -> bool:
        """Whether it can move bodies, or shares a named state with another term of its stage."""
        users = (self._context.state_users[self._stage, state] for state in self._named_states().values())
        return self._reaches(mark_stale) or any(len(labels) > 1 for labels in users)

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

    def calls(self, *functions: wp.Function) -> bool:
        """Whether the term's function reaches any of these."""
        return not calls(self.func).isdisjoint(functions)

    def call(self, function: wp.Function | None = None, **supplied: str) -> str:
        """Source that calls the term, or one of its hooks, for element k."""
        function = function or self.cfg.func
        arguments = Named[str]("argument of the term", self._arguments | supplied)
        return self._context.code.call(function, "w", *(arguments[name] for name in list(function.input_types)[1:]))

    def stage(self, function: wp.Function) -> Inline:
        """A hook that runs for each element if it takes one, and otherwise once."""
        return each(self.count if {self.kind, "index"} & function.input_types.keys() else 1, self.call(function))

    def element(self, argument: str) -> int:
        """The number of the one element or frame that an argument such as `foot_body` gets."""
        return self._elements[argument] if argument in self._elements else int(self.numbers[argument].get())

    def each(self, *lines: str) -> list[Op]:
        """Run `lines` for every element k: side by side, unless they share their state."""
        if self.count > 1 and self.elements_are_independent:
            return self.settled(each(self.count, *lines))
        return self.settled(Inline(block(f"for k in range({self.count})", *lines)))

    def settled(self, op: Inline) -> list[Op]:
        """An operation that calls the term. If that `runs_alone`, it has a phase of its own, and bodies follow it."""
        if self.cfg.amid_writes or not self._reaches(mark_stale):
            return apart([op]) if self.runs_alone and not self.cfg.amid_writes else [op]
        return apart([op, *self._context.scene.refresh_bodies()])

    def on_reset(self) -> list[Op]:
        if not (hook := self.hook("reset")):
            return []
        ops = self.each(self.call(hook))
        if self.cfg.amid_writes and mark_stale in calls(hook):  # Hooks run after the events' own refresh.
            ops += self._context.scene.refresh_bodies()
        return when(self._context.code.at(self._context.resetting), ops)

    @property
    def _stage(self) -> str:
        return self.label.partition(".")[0]

    def _is_scratch(self, argument: str) -> bool:
        """Unless it is given an array, or is a state of the task."""
        is_array = hasattr(self.cfg.func.input_types[argument], "ndim")
        return (
            is_array and argument.partition("_")[0] == "scratch" and argument not in {*self.cfg.params, *self.env.state}
        )

    def _named_states(self) -> dict[str, str]:
        """The name of the task's state for each argument that takes one."""
        arrays = [name for name, kind in self.cfg.func.input_types.items() if hasattr(kind, "ndim")]
        given = {
            name: self.cfg.params.get(name, name) for name in arrays if not (_is_state(name) or self._is_scratch(name))
        }
        return {name: state for name, state in given.items() if isinstance(state, str)}

    def _bind_state(self, name: str, dtype: Any) -> str:
        state, states = self._named_states()[name], self.env.state.arrays
        if state not in states and name not in self.params:
            raise TypeError(f"The keyword {name}= is missing. Give it an array, or give the task a state of this name.")
        array = states[state]
        if array.ndim != dtype.ndim or not wp.types.types_equal(array.dtype, dtype.dtype):
            kind = f"wp.array{'2d' * (array.ndim == 2)}[{self.env.cfg.state[state].dtype}]"
            raise TypeError(f"The state {state!r} is a {kind}, and the argument {name} is not annotated so.")
        self._context.state_users.setdefault((self._stage, state), set()).add(self.label)
        return self._context.code.ref(array)

    def _reaches(self, callee: wp.Function) -> bool:
        """Whether the term's function or any of its hooks does."""
        functions = [self.func, *map(self.hook, _HOOKS), *(self.hook("substep") or ())]
        return any(callee in calls(function) for function in functions if isinstance(function, wp.Function))

    def _check(self) -> None:
        for name in ("check", "adjust"):
            if hook := self.hook(name):
                hook(self)

    def _providers(self, arguments: list[str]) -> dict[str, Any]:
        """The asset, sensor or command for each of these arguments."""
        providers: dict[str, Any] = {}
        for name in arguments:
            struct = self.cfg.func.input_types[name]
            options = self._context.providers.get(struct)
            if not options:
                raise ValueError(f"Its argument {name!r} is a {struct.cls.__name__}, and the task has none.")
            default = next(iter(options))
            if name in options and any(other is options[default] for other in providers.values()):
                default = name
            providers[name] = Named(name, options)[self.params.add(name, self.params.get(name, default))]
        for name, other in itertools.permutations(reversed(providers), 2):
            if name not in self.cfg.params and providers[name] is providers[other]:
                choices = ", ".join(self._context.providers[self.cfg.func.input_types[name]])
                raise ValueError(f"By default {name!r} would be the same as {other!r}. Give {name}= one of {choices}.")
        return providers

    def _select(self, kind: str, providers: Mapping[str, Any]) -> None:
        selected, code = select(kind, self.params.get(ELEMENTS[kind]), providers), self._context.code
        self.kind, self.names, self.ids = kind, selected.names, selected.columns
        self._arguments[kind] = code.call(below, code.lookup(selected.numbers), selected.total)

    def _bind(self, parameter: inspect.Parameter, dtype: Any, providers: Mapping[str, Any]) -> str:
        name, code = parameter.name, self._context.code
        if name == "index":
            return "k"
        if name in ("rng", "common_rng"):
            return self._context.streams.source(self.label, "k" if name == "rng" else "-1")
        if _is_state(name):
            shape = [self.count] * (dtype.ndim - 1)
            return code.ref(self._context.store.zeros(f"{self.label}/{name}", *shape, dtype=dtype.dtype))
        if self._is_scratch(name):
            return code.ref(wp.zeros((code.worlds, self.count)[: dtype.ndim], dtype.dtype, device=str(code.device)))
        if name in self._named_states():
            return self._bind_state(name, dtype)
        value = self.params.get(name, parameter.default)
        if value is _EMPTY:
            raise TypeError(f"The keyword {name}= is missing.")
        if isinstance(value, str) and name.rpartition("_")[2] in (*ELEMENTS, "frame"):
            self._elements[name] = number_of(name, value, providers)
            return code.constants(int, [self._elements[name]])[0]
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
