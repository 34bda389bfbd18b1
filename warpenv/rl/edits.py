"""Name the differences between a task as it was trained and as it is now."""

import dataclasses
import difflib
import json
import re
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from warpenv.rl.archive.folder import TaskFolder, digest
from warpenv.rl.archive.reads import counterpart
from warpenv.rl.settings import as_table, children, to_json

_INCIDENTAL = re.compile(r"^'/.*/|0x\w+|, device=[^,)]*")
"""Folders, addresses and devices, which can differ without an edit."""

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 80


def interface_changes(then: dict[str, Any], now: dict[str, Any], part: str, *, edited: bool) -> list[str]:
    """Compare a part of two results of `env.describe()`. What a later warpenv adds to an unedited task is no change."""
    then, now = json.loads(json.dumps([then[part], now[part]]))
    if part == "actions" and list(then) != list(now):  # Their order is that of the policy's outputs.
        return [f"they were {list(then)} and are {list(now)}"]
    if part == "assets":
        for name in then.keys() & now:
            now[name] = {key: now[name].get(key) for key in then[name]} | {"file": then[name]["file"]}
    return list(_changes(then, now, part, additions=edited))


def setting_changes(then: Any, now: Any, path: str = "env") -> Iterator[str]:
    """Compare the record of a configuration with a live one. A setting that warpenv has gained since is no change."""
    if isinstance(then, list) and isinstance(now, list | tuple) and len(then) == len(now) > 0:
        then = children(then)
    if not isinstance(then, dict) or not children(now):
        unrecorded = as_table(now) is not None and not str(then).startswith("table ") and then is not None
        yield from () if unrecorded else _changes(then, to_json(now), path)  # Format 1 has no digests of tables.
        return
    items = {str(key): value for key, value in children(now).items()}
    for field in dataclasses.fields(now) if dataclasses.is_dataclass(now) else ():
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if field.name not in then and to_json(items.get(field.name)) == to_json(default):
            items.pop(field.name, None)
    for key in then | items:
        yield from setting_changes(then.get(key), items.get(key), f"{path}.{key}")


def file_changes(then: TaskFolder, now: Mapping[Path, bytes | Path]) -> Iterator[str]:
    """Name the files that differ from the folder's, with their lines if they are text. Moving them is no change."""
    copies = then.copies()
    unread = copies.keys() - {counterpart(file, copies) for file in now}  # A term may read a file only once it runs.
    for file, content in sorted({**{file: file for file in unread if file.is_file()}, **now}.items()):
        if not (old := counterpart(file, copies)):
            yield f"{file} is new"
        elif digest(content) != then.record.files[str(old)]:
            yield f"{file} changed{_lines(copies[old], content)}"


def _lines(old: Path, new: bytes | Path) -> str:
    if old.suffix.lower() not in (".py", ".xml", ".mjcf", ".urdf", ".json", ".yaml", ".yml", ".toml"):
        return ""
    lines = old.read_bytes().splitlines(), (new if isinstance(new, bytes) else new.read_bytes()).splitlines()
    blocks = [block for block in difflib.SequenceMatcher(None, *lines).get_opcodes() if block[0] != "equal"]
    spans = [f"{start + 1} to {end}" if end > start + 1 else f"{start + 1}" for *_, start, end in blocks]
    return f" in line {', '.join(spans)}" if spans else ""


def _changes(then: Any, now: Any, path: str, *, additions: bool = True) -> Iterator[str]:
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now if additions else then:
            yield from _changes(then.get(key), now.get(key), f"{path}.{key}", additions=additions)
    elif then != now and _INCIDENTAL.sub("", repr(then)) != _INCIDENTAL.sub("", repr(now)):
        yield f"{path} was {_BRIEF.repr(then)} and is {_BRIEF.repr(now)}"
