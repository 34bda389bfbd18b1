"""Which of a Warp term's arguments its joints, bodies and other elements belong to, and how they are numbered.

An element belongs to the first argument that has any of its kind. Its number is its place among all of that asset's.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from warpenv.core.names import Patterns, match, require_known

ELEMENTS = {
    "joint": "joints",
    "body": "bodies",
    "tendon": "tendons",
    "site": "sites",
    "ray": "rays",
    "action": "actions",
    "termination": "terminations",
    "component": "components",
    "pixel": "pixels",
}


class Selected(NamedTuple):
    names: list[str]
    numbers: list[int]
    """What the function gets, each below `total`."""
    total: int
    columns: list[int]
    """In the arrays of the whole scene."""


def select(kind: str, patterns: Patterns, providers: Mapping[str, Any]) -> Selected:
    """The elements that a term runs over. If it takes a sensor on their asset, the first such sensor narrows them."""
    offers, keyword = _offers(kind, providers), ELEMENTS[kind]
    first, owner = next((argument, _owner(provider, kind)) for argument, provider in offers.items())
    others = [argument for argument, provider in offers.items() if _names(provider, kind) != _names(owner, kind)]
    advice = f"`{kind}` is one of the first, {first!r}. To run over those of another, make that the first argument."
    if others and patterns is None:
        raise ValueError(f"{first!r} and {others[0]!r} both have {keyword}, so give {keyword}=. {advice}")
    sensors = (provider for provider in offers.values() if provider is not owner and _owner(provider, kind) is owner)
    try:
        names = match(kind, patterns, next(sensors, owner).elements[kind])
    except ValueError as error:
        raise ValueError(f"{error} {advice}" if others else str(error)) from None
    if not names:
        raise ValueError(f"There are no {keyword} to run over.")
    numbers = {name: number for number, name in enumerate(owner.elements[kind])}
    return Selected(names, [numbers[n] for n in names], len(numbers), [owner.elements[kind][n] for n in names])


def number_of(argument: str, name: str, providers: Mapping[str, Any]) -> int:
    """The one element that is named for an argument such as `foot_body`. `cube_body` is one of the argument `cube`."""
    kind = argument.rpartition("_")[2]
    if kind == "frame":
        return _frame(argument, name, providers)
    offers = _offers(kind, providers)
    whose = _whose(argument, offers)
    if name not in offers[whose].elements[kind]:
        for other, provider in offers.items():
            if name in provider.elements[kind]:
                advice = f"Call the argument {other}_{kind} or {other}_{argument}."
                raise ValueError(f"{argument} is a {kind} of {whose!r}, and {name!r} is one of {other!r}. {advice}")
    require_known(kind, offers[whose].elements[kind], name)
    return _names(offers[whose], kind).index(name)


def _frame(argument: str, name: str, providers: Mapping[str, Any]) -> int:
    """A site's number, or -1 less a body's."""
    offers = _offers("body", providers)
    asset = _owner(offers[_whose(argument, offers)], "body")
    bodies, sites = list(asset.elements["body"]), list(asset.elements["site"])
    require_known("body or site", bodies + sites, name)
    if name in bodies and name in sites:
        raise ValueError(f"{name!r} is both a body and a site. Add a Site of another name to the asset, and give that.")
    return sites.index(name) if name in sites else -1 - bodies.index(name)


def _whose(argument: str, offers: Mapping[str, Any]) -> str:
    return max((other for other in offers if argument.startswith(f"{other}_")), key=len, default=next(iter(offers)))


def _offers(kind: str, providers: Mapping[str, Any]) -> dict[str, Any]:
    offers = {argument: provider for argument, provider in providers.items() if provider.elements.get(kind)}
    if not offers:
        raise ValueError(f"The function takes a {kind}, but none of its arguments has any {ELEMENTS[kind]}.")
    return offers


def _owner(provider: Any, kind: str) -> Any:
    """The asset that a sensor sits on, if that has such elements. Anything else owns them itself."""
    asset = getattr(provider, "asset", provider)
    return asset if kind in asset.elements else provider


def _names(provider: Any, kind: str) -> list[str]:
    return list(_owner(provider, kind).elements[kind])
