"""The task that a command works on: the one in the user's files, or the copy that a run folder holds."""

import contextlib
import functools
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from warpenv.config import EnvCfg
from warpenv.rl import trust
from warpenv.rl.archive import reads
from warpenv.rl.archive.folder import TaskFolder, TaskRecord, digest, under
from warpenv.rl.archive.robots import robot_files
from warpenv.rl.archive.values import Decoder, Encoder, installed_module
from warpenv.rl.imports import TaskImports
from warpenv.rl.registry import call_task, task_file, task_name
from warpenv.rl.settings import apply_overrides, to_json


class LiveTask:
    """A task as its files have it now, with its `env.KEY=VALUE` overrides. It notes all that it is made from.

    Attributes:
        written: The configuration as the task and the overrides have it.
        cfg: What `upgrade` makes of that.
    """

    def __init__(
        self, task: str, overrides: Sequence[str], seed: int, upgrade: Callable[[EnvCfg], EnvCfg] = lambda cfg: cfg
    ) -> None:
        file = task_file(task)
        self.name, self._seed = f"{file}:{task_name(task)}" if file else task, seed
        self._imports, self._encoder, self._read = TaskImports([file.parent] if file else []), Encoder(), set[Path]()
        with self.running():
            self.written: EnvCfg = apply_overrides(_seeded_call(task, self._imports, seed), "env", overrides)
        self.cfg = upgrade(self.written)
        self._settings, self.env = self._encoder.encode(self.cfg), to_json(self.cfg)  # Before terms write to tensors.
        self._stored = 0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Wherever the task's code may run."""
        with self._imports.active(), reads.watching(self._read.add):
            yield

    def files(self) -> dict[Path, bytes | Path]:
        """Every file of the task so far. Sources come with the content that ran."""
        encoder, sources = self._encoder, self._imports.sources
        robots = [part for robot in encoder.robots if robot.is_file() for part in robot_files(robot)]
        others = [*robots, *encoder.files, *map(Path, encoder.shipped.values()), *reads.named_files(sources)]
        found = {reads.absolute(file): file for file in (*others, *self._read) if file.is_file()}
        return found | {reads.absolute(file): source for file, source in sources.items()}

    def store(self, path: Path, interface: dict[str, Any], agent: dict[str, Any]) -> None:
        """Write the task folder `path`. Training with the task, and with the trainer's classes, approves their code."""
        record = TaskRecord(
            task=self.name,
            seed=self._seed,
            working_folder=str(Path.cwd()),
            import_folders=self._import_folders(),
            shipped=self._encoder.shipped,
            settings=self._settings,
            env=self.env,
            interface=interface,
        )
        self._stored = self._file_count()
        folder = TaskFolder.create(path, record, self.files(), self._encoder.tables)
        trust.approve(self.name, folder.record.files, agent)

    def complete(self, path: Path, agent: dict[str, Any]) -> None:
        """Add to the task folder what terms have imported or read since it was written."""
        if self._stored != self._file_count():
            self._stored, folder = self._file_count(), TaskFolder.open(path)
            folder.add(self.files(), import_folders=self._import_folders())
            trust.approve(self.name, folder.record.files, agent)

    def _file_count(self) -> int:
        return len(self._read) + len(self._imports.sources)

    def _import_folders(self) -> list[str]:
        file = task_file(self.name)
        folders = [*([file.parent] if file else []), *self._imports.roots]
        return list(dict.fromkeys(str(reads.absolute(folder)) for folder in folders))


class StoredTask:
    """The task of a task folder. Making one runs the folder's code, so that must have been approved."""

    def __init__(self, folder: TaskFolder) -> None:
        self._folder, self._scratch = folder, tempfile.TemporaryDirectory(prefix="warpenv_")
        self._root = Path(self._scratch.name).resolve()
        self._copies, record = folder.unpack(self._root), folder.record
        self.name = record.task
        self._imports = TaskImports([under(self._root, path) for path in record.import_folders], first=True)
        file = self.name.rpartition(":")[0]
        task = f"{self._copies[Path(file)]}:{task_name(self.name)}" if file else self.name
        live = functools.cache(lambda: _seeded_call(task, self._imports, record.seed))
        with self.running():
            if file:  # It may define more than its config names, such as the trainer's classes.
                with contextlib.chdir(under(self._root, record.working_folder)):
                    live()
            self.cfg: EnvCfg = Decoder(folder.tables(), self._copies, self._shipped).decode(record.settings, live)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Wherever the task's code may run."""
        with self._imports.active(), reads.redirected(self._copies, self._root):
            yield

    def _shipped(self, module: str) -> ModuleType:
        record = self._folder.record
        if module in changed_shipped_modules(record):
            return self._imports.load(self._copies[Path(record.shipped[module])])
        return installed_module(module)


def changed_shipped_modules(record: TaskRecord) -> list[str]:
    """The modules of shipped tasks that differ from the installed ones, so that the record's own have to run."""
    folder = Path(str(installed_module("training").__file__)).parent
    installed = {module: folder / f"{module.rpartition('.')[2]}.py" for module in record.shipped}
    return [
        module
        for module, file in installed.items()
        if not file.is_file() or digest(file) != record.files[record.shipped[module]]
    ]


def _seeded_call(task: str, imports: TaskImports, seed: int) -> EnvCfg:
    """Tables that the task draws at random are then the same each time."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)
    return call_task(task, imports)
