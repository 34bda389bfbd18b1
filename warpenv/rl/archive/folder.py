"""A task folder: `task.json`, `tables.pt`, and under `files/` the source files, data and robots as they were."""

import dataclasses
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from warpenv.rl.archive.robots import is_usd, rewrite_usd_paths
from warpenv.rl.run import read_checkpoint, write_checkpoint, write_json

_TEXTS_WITH_PATHS = (".py", ".xml", ".mjcf", ".urdf")
_QUOTED_PATH = re.compile(rb"""(["'](?:file://)?)(/[^"'\n{]*)""")


def digest(content: bytes | Path) -> str:
    """The SHA-256 of some bytes, or of a file's."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskRecord:
    """The content of `task.json`. Paths are those of the machine that trained."""

    task: str
    seed: int
    """Seeds the global generators before the task's code runs."""
    working_folder: str
    import_folders: list[str]
    shipped: dict[str, str]
    """The file of each shipped task's module that defines one of the terms."""
    settings: dict[str, Any]
    """The configuration, in the form of `warpenv.rl.archive.values`."""
    env: dict[str, Any]
    interface: dict[str, Any]
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    """The SHA-256 of each file."""


@dataclasses.dataclass
class TaskFolder:
    """A task folder and its record."""

    path: Path
    record: TaskRecord

    @classmethod
    def create(
        cls, path: Path, record: TaskRecord, files: Mapping[Path, bytes | Path], tables: dict[str, torch.Tensor]
    ) -> "TaskFolder":
        """Write the folder, whole or not at all, in the place of any that is there."""
        staging = cls(path.with_name(f".{uuid.uuid4().hex}"), record)
        staging.path.mkdir()
        if tables:
            write_checkpoint(staging.path / "tables.pt", tables)
        staging.add(files)
        shutil.rmtree(path, ignore_errors=True)
        return cls(staging.path.rename(path), staging.record)

    def add(self, files: Mapping[Path, bytes | Path], **changes: Any) -> None:
        """Store the files that the folder lacks, each from its content or from a path, and change the record."""
        digests = dict(self.record.files)
        for file in sorted(file for file in files if str(file) not in digests):
            copy = under(self.path / "files", file)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content := files[file], bytes):
                copy.write_bytes(content)
            else:
                shutil.copyfile(content, copy)
            digests[str(file)] = digest(copy)
        self.record = dataclasses.replace(self.record, files=digests, **changes)
        write_json(self.path / "task.json", vars(self.record))

    @classmethod
    def open(cls, path: Path) -> "TaskFolder":
        try:
            record = TaskRecord(**json.loads((path / "task.json").read_text(encoding="utf-8")))
            for name in (*record.files, *record.import_folders, record.working_folder):
                if not name.startswith("/") or name.startswith("//") or os.path.normpath(name) != name:
                    raise ValueError(f"{name} is not a plain path from the root")
        except (ValueError, TypeError) as error:
            raise ValueError(f"Cannot read {path / 'task.json'}: {error}") from error
        return cls(path, record)

    def copies(self) -> dict[Path, Path]:
        """Where the folder holds each file."""
        return {Path(file): under(self.path / "files", file) for file in self.record.files}

    def tables(self) -> dict[str, torch.Tensor]:
        file = self.path / "tables.pt"
        return read_checkpoint(file, "cpu") if file.exists() else {}

    def unpack(self, root: Path) -> dict[Path, Path]:
        """Lay the files out under `root` as they lay under the training machine's, and return where each is.

        Only what the record lists is there, and only unchanged, so approving the record approves all that can run.
        Where source and robot files spell out the path of another of the files, it then leads under `root`.
        """
        places = {file: under(root, file) for file in self.copies()}
        folders = {file.parent for file in places}
        known = {*places, *(folder for file in places for folder in file.parents[:-1])}

        def moved(name: str) -> str:
            path = Path(os.path.normpath(name))
            return f"{root}{name}" if path in known or (path.parent in folders and len(path.parts) > 2) else name

        for file, copy in self.copies().items():
            places[file].parent.mkdir(parents=True, exist_ok=True)
            if not copy.is_file() or digest(shutil.copyfile(copy, places[file])) != self.record.files[str(file)]:
                raise ValueError(f"{copy} is missing or has been changed. To use an edited task, pass --edited-task")
            if file.suffix.lower() in _TEXTS_WITH_PATHS:
                text = places[file].read_bytes()
                places[file].write_bytes(
                    _QUOTED_PATH.sub(lambda at: at[1] + os.fsencode(moved(os.fsdecode(at[2]))), text)
                )
            elif is_usd(file) and file.suffix.lower() != ".usdz":
                rewrite_usd_paths(places[file], moved)
        under(root, self.record.working_folder).mkdir(parents=True, exist_ok=True)
        return places


def under(root: Path, path: str | Path) -> Path:
    """Where a path of the training machine is in a tree that starts at `root`."""
    return root / Path(path).relative_to("/")
