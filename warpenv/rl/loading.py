"""Rebuild the env and the trainer of a run, from the task that it holds or from an edited one."""

import dataclasses
import functools
import warnings
from pathlib import Path
from typing import Any

from warpenv.config import EnvCfg
from warpenv.env import ManagerBasedEnv
from warpenv.physics import SOLVERS
from warpenv.rl import edits, trust
from warpenv.rl.archive.folder import TaskFolder, digest
from warpenv.rl.registry import task_file
from warpenv.rl.run import Run
from warpenv.rl.tasks import LiveTask, StoredTask, changed_shipped_modules
from warpenv.rl.trainers import Trainer, make_trainer
from warpenv.rl.upgrades import as_in_version_1


def with_settings(cfg: EnvCfg, **settings: Any) -> EnvCfg:
    """Return a checked copy of `cfg` with those top-level `settings` that are not None."""
    cfg = dataclasses.replace(cfg, **{key: value for key, value in settings.items() if value is not None})
    cfg.check()
    return cfg


class RunTask:
    """The task on which a run trained its `iteration`, or the `edited` one that the user names in its place.

    Code that this user has neither trained with nor approved is refused, unless it is `trusted`, which approves it.

    Attributes:
        task: A `StoredTask`, unless the task is edited or the run, being of format version 1, holds none.
    """

    def __init__(self, run: Run, iteration: int, *, edited: str | None = None, trusted: bool = False) -> None:
        self._run, config = run, run.config
        self._folder = TaskFolder.open(path) if (path := run.task_at(iteration)) else None
        self._require_approval(edited, trusted)
        self.task: LiveTask | StoredTask
        if not self._folder:
            upgrade = functools.partial(as_in_version_1, run=config)
            self.task = LiveTask(edited or config.task, config.overrides, config.env_settings["seed"], upgrade)
        elif edited:
            self.task = LiveTask(edited, config.overrides, self._folder.record.seed)
        else:
            self.task = StoredTask(self._folder)
            self._mention_edits(self._folder)

    def cfg(self, **settings: Any) -> EnvCfg:
        """Return the task's configuration with the run's settings, and then with `settings` that are not None."""
        config, given = self._run.config, {key: value for key, value in settings.items() if value is not None}
        cfg = with_settings(self.task.cfg, **config.env_settings | given)
        if cfg.solver == "auto" and config.env["solver"] in SOLVERS:  # A run stays on the solver that it trained on.
            cfg.solver = config.env["solver"]
        return cfg

    def check(self, env: ManagerBasedEnv, *, same_robot: bool = False) -> list[str]:
        """Refuse an `env` that the policy does not fit. Warn of any other edits, and return them."""
        record = self._folder.record if self._folder else self._run.config
        then, now, edited = record.interface, env.describe(), isinstance(self.task, LiveTask)
        for part in ("control_period", "action_clip", "actions", "observations", *["assets"] * same_robot):
            if changes := edits.interface_changes(then, now, part, edited=edited):
                raise ValueError(
                    f"The task's {part} changed since {self._run.path} was trained: {'; '.join(changes[:5])}"
                )
        found = edits.interface_changes(then, now, "assets", edited=edited)
        if isinstance(self.task, LiveTask):
            found[:0] = self._edits(self.task)
        if found:
            warnings.warn(f"The task was edited after the run was trained: {'; '.join(found)}", stacklevel=1)
        return found

    def _edits(self, task: LiveTask) -> list[str]:
        if self._folder:
            settings = edits.setting_changes(self._folder.record.env, task.written)
            return [*settings, *edits.file_changes(self._folder, task.files())]
        then, written = self._run.config.env, task.written  # The record also has what the command line chose.
        now = dataclasses.replace(
            self.cfg(), scene=written.scene, rewards=written.rewards, device=then["device"], training=then["training"]
        )
        return list(edits.setting_changes(then, now))

    def _require_approval(self, edited: str | None, trusted: bool) -> None:
        """A task that the user names needs no approval, but the trainer's classes still do."""
        config, code = self._run.config, []
        if self._folder:
            record, copies = self._folder.record, self._folder.copies()
            task, files = record.task, record.files
            if ":" in task or record.import_folders or changed_shipped_modules(record):
                code = [str(copy) for copy in copies.values() if copy.suffix in (".py", ".pyc", ".so")] or [task]
        else:
            task, files = config.task, {}
            if (file := task_file(task)) and not edited:
                if not file.is_file():
                    raise FileNotFoundError(f"The task's file {file} is gone. Give its new path with --edited-task")
                files = {str(path): digest(path) for path in (file, *file.parent.glob("*.py"))}
                code = [f"{file} as it is now, and what it imports"]
        code = [*([] if edited else code), *trust.named_code(config.agent)]
        if code and trusted:
            trust.approve(task, files, config.agent)
        elif code and not trust.is_approved(task, files, config.agent):
            raise PermissionError(
                f"{self._run.path} would run code that you have neither trained with nor approved: {', '.join(code)}. "
                "If you trust it, pass --trust once"
            )

    def _mention_edits(self, folder: TaskFolder) -> None:
        files = folder.record.files
        if changed := [file for file in files if Path(file).is_file() and digest(Path(file)) != files[file]]:
            print(f"Using the run's own copy of {', '.join(changed)}. For yours, pass --edited-task {self.task.name}")


def restore_trainer(run: Run, env: ManagerBasedEnv, iteration: int | None = None) -> tuple[Trainer, int]:
    """Return the run's trainer on `env` at the checkpoint of `iteration` (default: the latest), and that iteration."""
    iteration, file = run.checkpoint(iteration)
    trainer = make_trainer(run.config.trainer, env, run.config.agent)
    trainer.load(file)
    return trainer, iteration
