"""Batched RL environments on Newton and Warp. Importing the package registers its tasks with Gymnasium.

The names here load on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from warpenv.rl.registry import make_cfg, register

if TYPE_CHECKING:
    from warpenv.config import EnvCfg
    from warpenv.core.snapshot import Snapshot
    from warpenv.env import ManagerBasedEnv

__all__ = ["EnvCfg", "ManagerBasedEnv", "Snapshot", "make_cfg", "register"]
_MODULES = {"EnvCfg": "config", "ManagerBasedEnv": "env", "Snapshot": "core.snapshot"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'warpenv' has no attribute {name!r}")
    return getattr(importlib.import_module(f"warpenv.{_MODULES[name]}"), name)
