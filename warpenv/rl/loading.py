"""Rebuild the env and the trainer of a run, and notice what has been edited since it was trained."""

import dataclasses
import json
import re
import reprlib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from warpenv.config import EnvCfg
from warpenv.env import ManagerBasedEnv
from warpenv.physics import SOLVERS
from warpenv.rl.registry import make_cfg
from warpenv.rl.run import Run
from warpenv.rl.settings import apply_overrides, to_json
from warpenv.rl.trainers import Trainer, make_trainer

_INCIDENTAL = re.compile(r"^'/.*/|warpenv_task_\d+|0x\w+|, device=[^,)]*")
"""Folders, module numbers, addresses and devices, which can differ without an edit."""


def task_cfg(task: str, overrides: Sequence[str], **settings: Any) -> EnvCfg:
    """Return the task's configuration with its `env.KEY=VALUE` overrides and then the settings that are not None."""
    cfg = apply_overrides(make_cfg(task), "env", overrides)
    cfg = dataclasses.replace(cfg, **{key: value for key, value in settings.items() if value is not None})
    cfg.check()
    return cfg


def run_cfg(run: Run, **settings: Any) -> EnvCfg:
    """Return the configuration of the run's task as its file has it now, with `settings` that are not None."""
    file = run.config.task.rpartition(":")[0]
    if file and not Path(file).exists():
        raise FileNotFoundError(
            f"The task's file {file} is gone. Give its new path as 'task' in {run.path}/config.json"
        )
    given = {key: value for key, value in settings.items() if value is not None}
    cfg = task_cfg(run.config.task, run.config.overrides, **run.config.env_settings | given)
    if cfg.solver == "auto" and run.config.env["solver"] in SOLVERS:  # A run stays on the solver that it trained on.
        cfg.solver = run.config.env["solver"]
    return cfg


def restore_trainer(run: Run, env: ManagerBasedEnv, iteration: int | None = None) -> tuple[Trainer, int]:
    """Return the run's trainer on `env` at the checkpoint of `iteration` (default: the latest), and that iteration."""
    checkpoints = run.checkpoints()
    if not checkpoints:
        raise ValueError(f"{run.path} has no checkpoint yet")
    iteration = max(checkpoints) if iteration is None else iteration
    if iteration not in checkpoints:
        raise ValueError(f"{run.path} has no checkpoint {iteration}. Choices: {', '.join(map(str, checkpoints))}")
    trainer = make_trainer(run.config.trainer, env, run.config.agent)
    trainer.load(checkpoints[iteration])
    return trainer, iteration


def check_edits(run: Run, env: ManagerBasedEnv, *, same_robot: bool = False) -> list[str]:
    """Refuse edits after which the policy no longer fits the new `env`. Warn of any others, and return them."""
    then, now = run.config.interface, json.loads(json.dumps(env.describe()))
    for name, asset in now["assets"].items():  # Only what the run recorded can be compared.
        now["assets"][name] = {key: asset[key] for key in then["assets"].get(name, asset)}
    for part in ("control_period", "action_clip", "actions", "observations", *["assets"] * same_robot):
        if changes := list(_changes(then[part], now[part], part)):
            raise ValueError(f"The task's {part} changed since {run.path} was trained: {'; '.join(changes[:5])}")
    record = to_json(run_cfg(run)) | {key: run.config.env[key] for key in ("device", "training")}
    edits = [*_changes(run.config.env, record, "env"), *_changes(then["assets"], now["assets"], "assets")]
    if edits:
        warnings.warn(f"The task was edited after the run was trained: {'; '.join(edits)}", stacklevel=1)
    return edits


def _changes(then: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if path == "actions" and list(then) != list(now):  # Their order is that of the policy's outputs.
        yield f"they were {list(then)} and are {list(now)}"
    elif isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _changes(then.get(key), now.get(key), f"{path}.{key}")
    elif then != now and _INCIDENTAL.sub("", repr(then)) != _INCIDENTAL.sub("", repr(now)):
        yield f"{path} was {reprlib.repr(then)} and is {reprlib.repr(now)}"
