"""Tasks by name, for Gymnasium and for the command line."""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from warpenv.rl.imports import TaskImports

if TYPE_CHECKING:
    from warpenv.config import EnvCfg

_TASKS: dict[str, Callable[[], "EnvCfg"]] = {}
_SHIPPED = {
    "Cartpole": "cartpole",
    "CartpoleDepth": "cartpole_depth",
    "Ant": "ant",
    "Humanoid": "humanoid",
    "Go2Flat": "go2_flat",
    "Go2Rough": "go2_rough",
    "G1Flat": "g1_flat",
    "G1Rough": "g1_rough",
    "Reach": "reach",
    "Hover": "hover",
    "Push": "push",
    "Lift": "lift",
    "Reorient": "reorient",
}


def register(name: str, task: Callable[[], "EnvCfg"]) -> None:
    """Make a function that returns an `EnvCfg` known as `name`, and to Gymnasium as `WarpEnv/<name>-v0`."""
    gym.register(
        f"WarpEnv/{name}-v0",
        entry_point="warpenv.rl.gymnasium:make",
        vector_entry_point="warpenv.rl.gymnasium:make_vec",
        kwargs={"task": name},
        order_enforce=False,  # Gymnasium's wrappers assume a single env.
        disable_env_checker=True,
    )
    _TASKS[name] = task


def task_names() -> list[str]:
    return list(_TASKS)


def task_name(task: str) -> str:
    """The short name of a registered task, or the function's name for `file.py:function`."""
    return task.rpartition(":")[2].removeprefix("WarpEnv/").removesuffix("-v0")


def task_file(task: str) -> Path | None:
    """The file of `file.py:function`."""
    return Path(task.rpartition(":")[0]).resolve() if ".py:" in task else None


def make_cfg(task: str, **overrides: Any) -> "EnvCfg":
    """The config of a task (a name, a Gymnasium id or `file.py:function`), with top-level settings changed."""
    from warpenv.core.names import require_known

    file = task_file(task)
    cfg = call_task(task, _imports(file.parent) if file else None)
    require_known("setting", cfg.setting_names(), *overrides)
    vars(cfg).update(overrides)
    return cfg


def call_task(task: str, imports: TaskImports | None) -> "EnvCfg":
    """Return a copy of what the task's function returns. A task file runs among `imports`."""
    from warpenv.config import EnvCfg
    from warpenv.core.config import duplicate
    from warpenv.core.names import unknown

    if (file := task_file(task)) and imports:
        module, name = imports.load(file), task_name(task)
        functions = {key: value for key, value in vars(module).items() if callable(value)}
        if name not in functions:
            own = [key for key, value in functions.items() if getattr(value, "__module__", "") == module.__name__]
            raise ValueError(f"{task.rpartition(':')[0]}: {unknown('function', name, own)}")
        with imports.active():
            cfg = functions[name]()
    elif ":" not in task and task_name(task) in _TASKS:
        cfg = _TASKS[task_name(task)]()
    else:
        raise ValueError(unknown("task", task, [*_TASKS, "my_file.py:my_task"]))
    if not isinstance(cfg, EnvCfg):
        raise TypeError(f"{task} must return an EnvCfg, not {cfg!r}.")
    return duplicate(cfg)


@functools.cache
def _imports(folder: Path) -> TaskImports:
    """The task files of one folder share their neighbours, and each runs once."""
    return TaskImports([folder])


def _shipped(function: str) -> "EnvCfg":
    return getattr(importlib.import_module("warpenv.envs"), function)()


for _name, _function in _SHIPPED.items():
    register(_name, functools.partial(_shipped, _function))
