"""The base of every configuration dataclass."""

import contextlib
import copy
import copyreg
import dataclasses
import math
import numbers
from collections.abc import Iterator
from typing import Any, Self

import warp as wp

from warpenv.core.names import BUILT, Frozen, require_known


def _shallow_copy[T](thing: T) -> T:
    twin = object.__new__(type(thing))
    vars(twin).update(vars(thing))
    return twin


def _by_value(array: wp.array) -> Any:
    if array.device is None:  # An annotation, which holds no memory.
        return array.__reduce_ex__(2)
    return wp.from_numpy, (array.numpy(), array.dtype, array.shape, str(array.device))


# Configs hold Warp's functions and arrays, which by themselves can be neither pickled nor copied. Like Python's
# functions, Warp's now travel by name, and its arrays by value.
copyreg.pickle(wp.Function, lambda function: function.__qualname__)
copyreg.pickle(wp.array, _by_value)
# `copy.copy` would follow suit, but Warp makes each instance of a generic function from such a copy.
wp.Function.__copy__ = wp.array.__copy__ = _shallow_copy


class Config:
    """A dataclass that rejects unknown fields, at construction and on assignment."""

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        require_known(f"{cls.__name__} setting", cls.setting_names(), *settings, error=TypeError)
        return super().__new__(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        require_known(f"{type(self).__name__} setting", self.setting_names(), name, error=AttributeError)
        if "_frozen" in vars(self):
            raise AttributeError(BUILT)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_frozen"}

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]


class _FrozenSettings(Frozen[Any]):
    """A dict in a built env's config. `dataclasses.asdict` copies a dict by calling its type, and gets a plain one."""

    def __new__(cls, items: Any) -> Any:
        return dict(items)

    @classmethod
    def of(cls, items: dict[str, Any]) -> Self:
        frozen = dict.__new__(cls)
        dict.update(frozen, items)
        return frozen


def duplicate[T](value: T, *, frozen: bool = False) -> T:
    """Copy the configs, dicts and lists of a tree, but not its leaves: functions and tensors stay shared."""
    if isinstance(value, dict):
        items = {key: duplicate(item, frozen=frozen) for key, item in value.items()}
        return _FrozenSettings.of(items) if frozen else items  # type: ignore[return-value]
    if isinstance(value, list):
        return [duplicate(item, frozen=frozen) for item in value]  # type: ignore[return-value]
    if not isinstance(value, Config):
        return value
    twin = copy.copy(value)
    vars(twin).update(duplicate(vars(twin), frozen=frozen), **({"_frozen": True} if frozen else {}))
    return twin


def require(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    """Raise unless `value` is a finite number from `low` to `high`."""
    kind = numbers.Integral if whole else numbers.Real
    number: Any = value if isinstance(value, kind) and not isinstance(value, bool) else math.nan
    if not (low <= number <= high and math.isfinite(number)):
        bounds = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a {'whole' if whole else 'finite'} number {bounds}, not {value!r}.")


@contextlib.contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Put the name of a term, asset or sensor in front of an error about its settings."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{culprit}: {error.args[0] if isinstance(error, KeyError) else error}") from error
