"""Default trainer settings, and `key=value` overrides of any setting."""

import ast
import copy
import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
import torch
import warp as wp

from warpenv.core.config import require
from warpenv.core.names import require_known
from warpenv.core.view import View
from warpenv.managers.config import ObservationGroup, TermCfg

DEFAULTS: dict[str, dict[str, Any]] = {
    # rsl-rl's own runner configuration, plus `max_iterations` and `captured`.
    "rsl-rl": {
        "max_iterations": 500,
        "captured": True,
        "num_steps_per_env": 24,
        "save_interval": 50,
        "logger": "tensorboard",
        "check_for_nan": False,  # The env contains non-finite worlds itself.
        "torch_compile_mode": None,
        "obs_groups": {},
        "actor": {
            "class_name": "MLPModel",
            "hidden_dims": [256, 128, 64],
            "activation": "elu",
            "obs_normalization": True,
            "distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 1.0},
        },
        "critic": {
            "class_name": "MLPModel",
            "hidden_dims": [256, 128, 64],
            "activation": "elu",
            "obs_normalization": True,
        },
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 5,
            "num_mini_batches": 4,
            "learning_rate": 1e-3,
            "schedule": "adaptive",
            "desired_kl": 0.01,
            "gamma": 0.99,
            "lam": 0.95,
            "clip_param": 0.2,
            "entropy_coef": 0.005,
            "value_loss_coef": 1.0,
            "use_clipped_value_loss": True,
            "max_grad_norm": 1.0,
        },
    },
    # Our keys, then those of skrl's `PPO_CFG` from `rollouts` on.
    "skrl": {
        "max_iterations": 500,
        "save_interval": 50,
        "logger": "tensorboard",
        "hidden_dims": [256, 128, 64],
        "activation": "elu",
        "init_std": 1.0,
        "normalize": True,
        "desired_kl": 0.008,
        "rollouts": 24,
        "learning_epochs": 5,
        "mini_batches": 4,
        "learning_rate": 3e-4,
        "discount_factor": 0.99,
        "gae_lambda": 0.95,
        "ratio_clip": 0.2,
        "value_clip": 0.2,
        "entropy_loss_scale": 0.005,
        "value_loss_scale": 1.0,
        "grad_norm_clip": 1.0,
        "kl_threshold": 0.0,
        "mixed_precision": False,
    },
}

OPEN_TABLES = ("actor", "critic", "algorithm", "distribution_cfg", "cnn_cfg", "obs_groups", "logger", "params")
"""Tables that take new keys, because the function that receives them refuses unknown ones."""

COUNTS = (
    *("max_iterations", "save_interval"),
    *("num_steps_per_env", "num_learning_epochs", "num_mini_batches"),
    *("rollouts", "learning_epochs", "mini_batches"),
)
FRACTIONS = ("learning_rate", "gamma", "lam", "discount_factor", "gae_lambda")


def trainer_settings(trainer: str, task_settings: dict[str, Any], overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Return the defaults of `trainer`, changed by a task's `training` table and then by `agent.KEY=VALUE` texts."""
    require_known("trainer", DEFAULTS, trainer, *task_settings)
    require_known(f"{trainer} setting", DEFAULTS[trainer], *task_settings.get(trainer, {}))
    settings = apply_overrides(_merged(DEFAULTS[trainer], task_settings.get(trainer, {})), "agent", overrides)
    for key, value in (settings | settings.get("algorithm", {})).items():
        if key in COUNTS:
            require(key, value, 1, whole=True)
        elif key in FRACTIONS:
            require(key, value, 0, 1)
        elif key == "init_std":
            require(key, value, 1e-6)
        elif key == "logger" and not isinstance(value, dict) and value != "tensorboard":
            example = {"class_name": "WandbLogWriter", "project_name": "my_project"}
            raise ValueError(f"logger is 'tensorboard' or a dict like {example}, as --wandb sets it, not {value!r}")
    return settings


def apply_overrides(tree: Any, root: str, overrides: Sequence[str]) -> Any:
    """Return a copy of `tree` (dataclasses and dicts), changed by the `ROOT.KEY=VALUE` texts that start at `root`."""
    for override in overrides:
        path, equals, text = override.partition("=")
        head, *keys = path.split(".")
        if not equals or not keys or head not in ("env", "agent"):
            raise ValueError(f"An override reads env.KEY=VALUE or agent.KEY=VALUE, not {override!r}")
        if head == root:
            tree = _replaced(tree, keys, text, root)
    return tree


def to_json(tree: Any) -> Any:
    """Return a tree of settings as plain JSON data, with functions and classes by name, and tables by digest."""
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return to_json(children(tree))
    if isinstance(tree, dict):
        return {str(key): to_json(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [to_json(value) for value in tree]
    if isinstance(tree, str | int | float | None):
        return tree
    if isinstance(tree, np.generic):
        return to_json(tree.item())
    if isinstance(tree, mujoco.MjSpec):
        return f"MjSpec {tree.modelname!r}"
    if (table := as_table(tree)) is not None:
        return table_label(table)
    function = getattr(tree, "func", tree)  # A Warp function wraps the Python one.
    return f"{function.__module__}:{function.__qualname__}" if hasattr(function, "__qualname__") else str(tree)


def as_table(value: Any) -> torch.Tensor | None:
    """Return a tensor, a view, or a Warp or NumPy array of numbers as a tensor, and None for anything else."""
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy()) if value.dtype.kind in "biufc" else None
    if isinstance(value, View | torch.Tensor) or (
        isinstance(value, wp.array) and not wp.types.type_is_struct(value.dtype)
    ):
        return (value if isinstance(value, View) else View(value)).torch.detach()
    return None


def table_label(table: torch.Tensor) -> str:
    """Return a text that differs for any two tables that differ."""
    content = table.cpu().flatten().contiguous().view(torch.uint8).numpy()
    kind = str(table.dtype).removeprefix("torch.")
    return f"table {kind}{list(table.shape)} {hashlib.sha256(content.data).hexdigest()[:16]}"


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = copy.deepcopy(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else copy.deepcopy(value)
    return merged


def children(node: Any) -> dict[str, Any]:
    """Return the fields of a dataclass, or the items of a dict or a list, by the keys that an override uses."""
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node) if field.init}
    if isinstance(node, list | tuple):
        return {str(index): item for index, item in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _replaced(node: Any, keys: list[str], text: str, path: str) -> Any:
    key, *deeper = keys
    items = children(node)
    if isinstance(node, TermCfg | ObservationGroup) and key not in items:
        return _replaced(node, ["params" if isinstance(node, TermCfg) else "terms", *keys], text, path)
    if deeper or not (isinstance(node, dict) and path.rpartition(".")[2] in OPEN_TABLES):
        require_known(f"{path} key", items, key)
    old, path = items.get(key), f"{path}.{key}"
    new = _replaced(old, deeper, text, path) if deeper else _parsed(text, old, path)
    if isinstance(node, dict):
        return node | {key: new}
    if isinstance(node, list | tuple):
        return type(node)((items | {key: new}).values())
    return dataclasses.replace(node, **{key: new})


def _parsed(text: str, old: Any, path: str) -> Any:
    """Read a JSON or Python literal, or else a bare word, and check that it can stand where `old` does."""
    try:
        new = json.loads(text)
    except ValueError:
        try:
            new = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            new = text
    if isinstance(old, str) and not isinstance(new, dict | None):
        return new if isinstance(new, str) else text
    if isinstance(old, bool) and not isinstance(new, bool):
        raise ValueError(f"{path} takes true or false, not {text!r}")
    needs_list = path.startswith("agent.") and isinstance(old, list) and not isinstance(new, list | tuple)
    if needs_list or (old is not None and isinstance(new, str)):
        raise ValueError(f"{path} takes a value like {to_json(old)!r}, not {text!r}")
    return tuple(new) if isinstance(old, tuple) and isinstance(new, list) else new
