"""Rebuild the env and the trainer of a run."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from warpenv.config import EnvCfg
from warpenv.env import ManagerBasedEnv
from warpenv.rl.registry import make_cfg
from warpenv.rl.run import Run
from warpenv.rl.settings import apply_overrides
from warpenv.rl.trainers import Trainer, make_trainer


def task_cfg(task: str, overrides: Sequence[str], **settings: Any) -> EnvCfg:
    """Return the task's configuration with its `env.KEY=VALUE` overrides and then the settings that are not None."""
    cfg = apply_overrides(make_cfg(task), "env", overrides)
    cfg = dataclasses.replace(cfg, **{key: value for key, value in settings.items() if value is not None})
    cfg.check()
    return cfg


def restore_trainer(run: Run, env: ManagerBasedEnv, iteration: int | None = None) -> tuple[Trainer, int]:
    """Return the run's trainer on `env` at the checkpoint of `iteration` (default: the latest), and that iteration."""
    checkpoints = run.checkpoints()
    if not checkpoints:
        raise ValueError(f"{run.path} has no checkpoint yet")
    iteration = max(checkpoints) if iteration is None else iteration
    if iteration not in checkpoints:
        raise ValueError(f"{run.path} has no checkpoint {iteration}. Choices: {', '.join(map(str, checkpoints))}")
    require_same_interface(run, env)
    trainer = make_trainer(run.config.trainer, env, run.config.agent)
    trainer.load(checkpoints[iteration])
    return trainer, iteration


def require_same_interface(run: Run, env: ManagerBasedEnv) -> None:
    """Refuse a task whose observations, actions or control period were edited after the run was trained."""
    now = json.loads(json.dumps(env.describe()))
    for part in ("control_period", "action_clip", "actions", "observations"):
        if now[part] != run.config.interface[part]:
            raise ValueError(
                f"The task's {part} changed since {run.path} was trained, so its policy no longer fits. "
                "Its config.json has the old ones under 'interface'"
            )
