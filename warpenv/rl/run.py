"""A run folder: `config.json`, the task, checkpoints and TensorBoard events. A kill at any moment leaves it whole."""

import contextlib
import dataclasses
import itertools
import json
import re
import shutil
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import torch

from warpenv.core.atomic import replacing

FORMAT_VERSION = 2
"""Version 1 has no task folder, and names the task's file instead."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """What defines a run, beside its task folder."""

    task: str
    trainer: str
    env_settings: dict[str, Any]
    """Top-level settings of the task: `num_envs` (per process), `seed` (of the first process) and `solver`."""
    overrides: list[str]
    agent: dict[str, Any]
    """The trainer's complete settings."""
    env: dict[str, Any]
    """The task's complete settings, as a record."""
    interface: dict[str, Any]
    """`env.describe()`: what the policy's inputs and outputs mean."""
    versions: dict[str, str]
    edits: list[str] = dataclasses.field(default_factory=list)
    """What had been changed in the task each time that the run was resumed."""


@dataclasses.dataclass
class Run:
    """A run folder and its configuration."""

    path: Path
    config: RunConfig

    @classmethod
    def create(cls, parent: Path, config: RunConfig, write_task: Callable[[Path], object]) -> "Run":
        """Make a new folder in `parent`, named after the time. It appears with its configuration and task inside."""
        staging = cls(parent.resolve() / f".{uuid.uuid4().hex}", config)
        staging.path.mkdir(parents=True)
        try:
            write_task(staging.task_path(0))
            staging.write_config()
        except BaseException:
            shutil.rmtree(staging.path)
            raise
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        for attempt in itertools.count():
            path = staging.path.with_name(f"{stamp}_{attempt}" if attempt else stamp)
            try:
                staging.path.rename(path)  # Refuses a folder that holds anything.
                break
            except OSError:
                if not path.exists():
                    raise
        return cls(path, config)

    @classmethod
    def open(cls, path: Path) -> "Run":
        """Read the run folder `path`."""
        file = path / "config.json"
        if not file.is_file():
            inside = sorted(run.parent for pattern in ("*", "*/*") for run in path.glob(f"{pattern}/config.json"))
            hint = f" Did you mean {inside[-1]}?" if inside else ""
            raise FileNotFoundError(f"{path} is not a run folder: it has no config.json.{hint}")
        try:
            config = dict(json.loads(file.read_text(encoding="utf-8")))
            if (version := config.pop("format_version", None)) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(f"its format version is {version}, and this warpenv reads 1 to {FORMAT_VERSION}")
            if version > 1 and not any(path.glob("task_*/task.json")):
                raise ValueError("the run's task folder is missing. Copy a run folder whole")
            if version == 1:  # A task file's module had a number, and now has the file's name.
                module = json.dumps(Path(config["task"].rpartition(":")[0]).stem.replace(".", "_"))[1:-1]
                config = json.loads(re.sub(r"warpenv_task_\d+(?=:)", lambda _: module, json.dumps(config)))
                for command in filter(None, config["env"]["commands"].values()):
                    if command["func"] == "warpenv.mdp.commands:UniformVelocityCommand":
                        command["params"].setdefault("heading_control_stiffness", 0.5)  # The default then.
            if "cone" not in config["env"]:  # It was trained when the robot files' cone and impratio were not read.
                for part in ("env", "env_settings"):
                    config[part] |= {"cone": "pyramidal", "impratio": 1.0}
            return cls(path.resolve(), RunConfig(**config))
        except (KeyError, ValueError, TypeError) as error:
            raise ValueError(f"Cannot read {file}: {error}") from error

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the one process that trains in this folder. The lock ends with the process."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self.path / ".lock", blocking=False))
            except filelock.Timeout:
                raise ValueError(f"Another process is training in {self.path}") from None
            yield

    def write_config(self) -> None:
        """Store `config`."""
        write_json(self.path / "config.json", {"format_version": FORMAT_VERSION, **dataclasses.asdict(self.config)})

    def checkpoints(self) -> dict[int, Path]:
        """Return the checkpoint files by iteration, which counts from 0, oldest first."""
        return self._numbered(r"model_(\d+)\.pt")

    def checkpoint(self, iteration: int | None) -> tuple[int, Path]:
        """Return the iteration and the file of a checkpoint, by default the latest."""
        checkpoints = self.checkpoints()
        if not checkpoints:
            raise ValueError(f"{self.path} has no checkpoint yet")
        iteration = max(checkpoints) if iteration is None else iteration
        if iteration not in checkpoints:
            raise ValueError(f"{self.path} has no checkpoint {iteration}. Choices: {', '.join(map(str, checkpoints))}")
        return iteration, checkpoints[iteration]

    def task_path(self, first_iteration: int) -> Path:
        """Return the place of the task that is trained on from `first_iteration`."""
        return self.path / f"task_{first_iteration}"

    def task_at(self, iteration: int) -> Path | None:
        """Return the folder of the task that `iteration` trained on, or else the oldest. Version 1 has none."""
        tasks = self._numbered(r"task_(\d+)")
        return tasks.get(max((first for first in tasks if first <= iteration), default=min(tasks, default=0)))

    def _numbered(self, pattern: str) -> dict[int, Path]:
        names = (re.fullmatch(pattern, file.name) for file in self.path.iterdir())
        return dict(sorted((int(name[1]), self.path / name[0]) for name in names if name))


def write_json(path: Path, data: dict[str, Any]) -> None:
    """Write `data` so that `path` is never seen half written."""
    with replacing(path) as file:
        file.write(json.dumps(data, indent=2, ensure_ascii=False).encode())


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """Write `state` so that `path` is never seen half written."""
    with replacing(path) as file:
        torch.save(state, file)


def read_checkpoint(path: Path, device: torch.device | str) -> dict[str, Any]:
    """Load tensors and plain data only: a checkpoint cannot run code."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:  # torch.load skips the checksums.
                if entry := archive.testzip():
                    raise zipfile.BadZipFile(entry)
            file.seek(0)
            return torch.load(file, map_location=device, weights_only=True)
        except Exception as error:
            raise ValueError(f"{path} is damaged, or holds more than tensors and plain data") from error
