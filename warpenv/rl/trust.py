"""Which code of run folders this user has trained with or approved. Each approval is an empty file."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from warpenv.rl.archive.folder import digest
from warpenv.rl.settings import children


def named_code(settings: Any) -> Iterator[str]:
    """The classes and functions that a trainer's settings would import. A name without a module is rsl-rl's own."""
    for key, value in children(settings).items():
        if key in ("class_name", "data_augmentation_func") and {".", ":"} & set(str(value)):
            yield str(value)
        yield from named_code(value)


def approve(task: str, files: Mapping[str, str], agent: dict[str, Any]) -> None:
    """Remember a task with the digests of its files. Without a home folder to write to, it is asked for each time."""
    mark = _mark(task, files, agent)
    with contextlib.suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def is_approved(task: str, files: Mapping[str, str], agent: dict[str, Any]) -> bool:
    return _mark(task, files, agent).exists()


def _mark(task: str, files: Mapping[str, str], agent: dict[str, Any]) -> Path:
    state = Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state")
    code = json.dumps([task, files, sorted(named_code(agent))], sort_keys=True)
    return state / "warpenv/approved" / digest(code.encode())
