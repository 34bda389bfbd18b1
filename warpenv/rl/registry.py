"""Tasks by name, for Gymnasium and for the command line."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

if TYPE_CHECKING:
    from warpenv.config import EnvCfg

_TASKS: dict[str, Callable[[], "EnvCfg"]] = {}
_SHIPPED = {
    "Cartpole": "cartpole",
    "CartpoleDepth": "cartpole_depth",
    "Ant": "ant",
    "Humanoid": "humanoid",
    "Go2Flat": "go2_flat",
    "G1Flat": "g1_flat",
    "Reach": "reach",
    "Hover": "hover",
    "Push": "push",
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


def make_cfg(task: str, **overrides: Any) -> "EnvCfg":
    """The config of a task (a name, a Gymnasium id or `file.py:function`), with top-level settings changed."""
    from warpenv.config import EnvCfg
    from warpenv.core.config import duplicate
    from warpenv.core.names import require_known, unknown

    registered = None if ":" in task else _TASKS.get(task_name(task))
    if not registered and ".py:" not in task:
        raise ValueError(unknown("task", task, [*_TASKS, "my_file.py:my_task"]))
    cfg = (registered or _from_file(task))()
    if not isinstance(cfg, EnvCfg):
        raise TypeError(f"{task} must return an EnvCfg, not {cfg!r}.")
    require_known("setting", cfg.setting_names(), *overrides)
    cfg = duplicate(cfg)
    vars(cfg).update(overrides)
    return cfg


def _from_file(task: str) -> Callable[[], "EnvCfg"]:
    from warpenv.core.names import unknown

    file, _, name = task.rpartition(":")
    functions = {key: value for key, value in vars(_load(Path(file).resolve())).items() if callable(value)}
    if name not in functions:
        own = [key for key, value in functions.items() if getattr(value, "__module__", "").startswith("warpenv_task")]
        raise ValueError(f"{file}: {unknown('function', name, own)}")
    return functions[name]


@functools.cache
def _load(path: Path) -> Any:
    """Run a task file once. As when Python runs a script, it can import its neighbours."""
    spec = importlib.util.spec_from_file_location(f"warpenv_task_{_load.cache_info().currsize}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module


def _shipped(function: str) -> "EnvCfg":
    return getattr(importlib.import_module("warpenv.envs"), function)()


for _name, _function in _SHIPPED.items():
    register(_name, functools.partial(_shipped, _function))
