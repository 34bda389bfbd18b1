"""A task's configuration as data, from which it is rebuilt whatever the task's function returns by then.

Plain values and lists stand for themselves. Any other value is a JSON object with one of these keys:

    tuple, dict       the items, or the pairs of key and value
    class, fields     a dataclass: warpenv's name for it, or null if the task defines it
    file, as          a file by its path at training, as a "str" or a "Path"
    mjcf              an `MjSpec`, as text that needs no other file
    table             a tensor or an array, by its digest
    function, source  a term of `warpenv.mdp`, or of a shipped task together with that task's file
    own               any other object. It is taken from the same place of what the task's function returns.
"""

import copy
import dataclasses
import importlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import mujoco
import numpy as np
import torch
import warp as wp

import warpenv
from warpenv import assets, managers, mdp, physics, sensors, terrain
from warpenv.physics.building.files import as_text
from warpenv.rl.archive.reads import absolute
from warpenv.rl.settings import as_table, children, table_label

_ROBOT_FIELDS: dict[str, Any] = {
    "source": (assets.RigidObjectCfg, physics.Attachment),
    "path": (physics.RobotFile, terrain.TerrainFile),
}
_CLASSES = {
    name: value
    for module in (warpenv, assets, managers, physics, sensors, terrain)
    for name in module.__all__
    if dataclasses.is_dataclass(value := getattr(module, name))
}


class Encoder:
    """Turns a configuration into data, and collects what that refers to.

    Attributes:
        tables: Copies of the tensors and arrays, by digest.
        files: The files that parameters name.
        robots: The robot files.
        shipped: The source files of the shipped tasks whose terms are used, by module.
    """

    def __init__(self) -> None:
        self.tables: dict[str, torch.Tensor] = {}
        self.files: set[Path] = set()
        self.robots: set[Path] = set()
        self.shipped: dict[str, str] = {}

    def encode(self, value: Any, *, robot: bool = False) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str | os.PathLike) and (robot or _names_a_file(value)):
            (self.robots if robot else self.files).add(absolute(value))
            return {"file": str(absolute(value)), "as": "str" if isinstance(value, str) else "Path"}
        if isinstance(value, mujoco.MjSpec):
            return {"mjcf": as_text(value)}
        if isinstance(value, terrain.HeightMap) and isinstance(value.source, str):
            value = dataclasses.replace(value, source=absolute(value.source))
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (list, tuple):
            items = [self.encode(item) for item in value]
            return items if type(value) is list else {"tuple": items}
        if type(value) is dict:
            if all(type(key) in (int, float, str) for key in value):
                return {"dict": [[key, self.encode(item)] for key, item in value.items()]}
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            name = type(value).__name__
            fields = {
                field: self.encode(item, robot=isinstance(value, _ROBOT_FIELDS.get(field, ())))
                for field, item in children(value).items()
            }
            return {"class": name if _CLASSES.get(name) is type(value) else None, "fields": fields}
        elif (table := as_table(value)) is not None:
            self.tables[label := table_label(table)] = table.to("cpu", copy=True)
            return {"table": label}
        elif isinstance(value, wp.Function) or inspect.isfunction(value):
            function = getattr(value, "func", None) or value
            name, module = getattr(function, "__name__", ""), inspect.getmodule(function)
            if name in mdp.__all__ and getattr(mdp, name) is value:
                return {"function": name, "source": None}
            if module and module.__name__.startswith("warpenv.envs.") and getattr(module, name, None) is value:
                self.shipped[module.__name__] = str(absolute(str(module.__file__)))
                return {"function": name, "source": module.__name__}
        return {"own": type(value).__name__}


@dataclasses.dataclass
class Decoder:
    """Rebuilds a configuration from its data."""

    tables: dict[str, torch.Tensor]
    copies: dict[Path, Path]
    """Where each file of the training is now."""
    shipped: Callable[[str], ModuleType]
    """Gives the module of a shipped task as it was in training."""

    def decode(self, data: Any, live: Callable[[], Any], path: str = "env") -> Any:
        """`live()` is the value at this place of what the task's function returns. It is called only if needed."""

        def child(key: Any, item: Any) -> Any:
            def live_child() -> Any:
                node = live()
                return node[key] if isinstance(node, dict | list | tuple) else getattr(node, key)

            return self.decode(item, live_child, f"{path}.{key}")

        def own() -> Any:
            try:
                return live()
            except (AttributeError, LookupError) as error:
                raise ValueError(f"The task's function no longer defines {path}, which it did in training") from error

        match data:
            case list():
                return [child(index, item) for index, item in enumerate(data)]
            case {"tuple": items}:
                return tuple(child(index, item) for index, item in enumerate(items))
            case {"dict": pairs}:
                return {key: child(key, item) for key, item in pairs}
            case {"class": name, "fields": fields}:
                node = _with_defaults(_CLASSES[name], fields, path) if name else copy.copy(own())
                for field, item in fields.items():
                    object.__setattr__(node, field, child(field, item))
                return node
            case {"file": file, "as": kind}:
                return (str if kind == "str" else Path)(self.copies[Path(file)])
            case {"mjcf": text}:
                return mujoco.MjSpec.from_string(text)
            case {"table": label}:
                return _holding(own(), self.tables[label])
            case {"function": name, "source": source}:
                function = getattr(self.shipped(source) if source else mdp, name, None)
                if not isinstance(function, wp.Function) and (source or name not in mdp.__all__):
                    raise ValueError(f"{path} is {name}, which is no term of this warpenv")
                return function
            case dict():
                return own()
        return data


def installed_module(name: str) -> ModuleType:
    """Import the module of a shipped task, and no other."""
    return importlib.import_module(f"warpenv.envs.{name.removeprefix('warpenv.envs.')}")


def _names_a_file(value: str | os.PathLike[str]) -> bool:
    """A bare word is a name, even if a file happens to have it."""
    return (not isinstance(value, str) or os.path.isabs(value)) and os.path.isfile(value)


def _with_defaults(kind: Any, given: dict[str, Any], path: str) -> Any:
    """A blank dataclass. Settings that have been added to warpenv since training get their defaults."""
    node, fields = object.__new__(kind), {field.name: field for field in dataclasses.fields(kind)}
    if unknown := given.keys() - fields:
        raise ValueError(f"{path}.{min(unknown)} is no setting of this warpenv. Install the one that trained the run")
    for name in fields.keys() - given:
        factory = fields[name].default_factory
        object.__setattr__(node, name, fields[name].default if factory is dataclasses.MISSING else factory())
    return node


def _holding(live: Any, stored: torch.Tensor) -> Any:
    """The task's own tensor or array, which other objects of the task may share, with the values of training."""
    if (table := as_table(live)) is not None and table_label(table) == table_label(stored):
        return live
    if isinstance(live, torch.Tensor):
        live.data = stored.to(live.device, copy=True)
    elif table is not None and not isinstance(live, np.ndarray) and table.shape == stored.shape:
        table.copy_(stored)
    else:
        return (
            stored.numpy().copy()
            if isinstance(live, np.ndarray)
            else stored.to("cpu" if table is None else table.device)
        )
    return live
