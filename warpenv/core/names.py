"""Names and patterns, and errors that say what would have been right."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

Patterns = str | Sequence[str] | None
"""Names or regular expressions that must match a whole name. None means all."""
BUILT = (
    "The env is built, and what it was built from cannot change. Change a number on the term instead, "
    "as in env.rewards[name].set(weight=2.0), or build another env."
)


def unknown(kind: str, name: object, choices: Collection[str]) -> str:
    """An error message for a name that is not among `choices`."""
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {kind} {name!r}.{hint} Valid choices: {', '.join(choices) or 'none'}."


def require_known(kind: str, choices: Collection[str], *names: object, error: type[Exception] = ValueError) -> None:
    for name in names:
        if name not in choices:
            raise error(unknown(kind, name, choices))


class Frozen[T](dict[str, T]):
    """A dict of what an env was built from. An edit would not reach its kernels."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(BUILT)

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict]]:
        return dict, (dict(self),)


class Named[T](Frozen[T]):
    """Its KeyError lists the valid names."""

    def __init__(self, kind: str, items: Any = ()) -> None:
        super().__init__(items)
        self.kind = kind

    def add(self, name: str, item: T) -> T:
        dict.__setitem__(self, name, item)
        return item

    def __missing__(self, name: str) -> T:
        raise KeyError(unknown(self.kind, name, self))


def match(kind: str, patterns: Patterns, names: Collection[str]) -> list[str]:
    """The names that `patterns` select: pattern by pattern, and in the order of `names` within one."""
    if patterns is None:
        return list(names)
    if isinstance(patterns, set | frozenset):
        raise TypeError(f"A set has no order. Select each {kind} with a list, not with {patterns!r}.")
    found: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"A {kind} is selected by name or pattern, not by {pattern!r}.")
        try:
            matched = [pattern] if pattern in names else [name for name in names if re.fullmatch(pattern, name)]
        except re.error as error:
            raise ValueError(f"{pattern!r} is no regular expression ({error}); write '.*' for a wildcard.") from None
        if not matched:
            raise ValueError(unknown(kind, pattern, names))
        if twice := [name for name in matched if name in found]:
            raise ValueError(f"The patterns {list(patterns)} select the {kind} {twice[0]!r} twice.")
        found += matched
    return found


def spread(kind: str, value: Any, names: Sequence[str]) -> list[Any]:
    """One value per name, from a single value or from a dict of patterns that covers every name once."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    if missing := set(names) - set(match(kind, list(value), names)):
        raise ValueError(f"{dict(value)} gives no value for the {kind} {', '.join(sorted(missing))}.")
    by_name = {name: item for pattern, item in value.items() for name in match(kind, pattern, names)}
    return [by_name[name] for name in names]
