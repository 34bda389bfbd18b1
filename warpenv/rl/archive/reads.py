"""The data files that a task's own code reads: note them in training, and give it the run's copies afterwards."""

import ast
import builtins
import contextlib
import filecmp
import functools
import inspect
import io
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from warpenv.rl.imports import is_installed, is_task_code

_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")
_LISTENERS: list[Callable[[Any, int], None]] = []


def absolute(path: str | os.PathLike[str]) -> Path:
    """The path from the root, with links left as they are, since other files may be found relative to them."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def counterpart(path: Path, others: Collection[Path]) -> Path | None:
    """The one of `others` that is `path` on another machine or in another folder: its path ends most alike."""
    for start in range(len(path.parts)):
        if alike := [other for other in others if other.parts[start - len(path.parts) :] == path.parts[start:]]:
            return alike[0] if len(alike) == 1 else None
    return None


def named_files(sources: Mapping[Path, bytes]) -> set[Path]:
    """The files that strings in Python sources name. A compiled library, such as HDF5, opens them unseen."""
    found = set()
    for file, source in sources.items():
        nodes = ast.walk(ast.parse(source)) if file.suffix == ".py" else ()
        names = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        found |= {absolute(folder / name) for name in names for folder in (file.parent, Path())}
    return {path for path in found if path.suffix and _is_data(path)}


@contextlib.contextmanager
def watching(on_read: Callable[[Path], None]) -> Iterator[None]:
    """Call `on_read` before task code, or a library that it calls, reads a file that it has not written itself."""
    written: set[Path] = set()

    def listen(file: Any, flags: int) -> None:
        if not (path := _opened_by_task(file)):
            return
        if flags & (os.O_WRONLY | os.O_CREAT):
            written.add(path)
        elif path not in written and _is_data(path):
            on_read(path)

    _install_hook()
    _LISTENERS.append(listen)
    try:
        yield
    finally:
        _LISTENERS.remove(listen)


@contextlib.contextmanager
def redirected(copies: Mapping[Path, Path], root: Path) -> Iterator[None]:
    """Give task code the `copies`, which lie under `root`, when it opens the originals by a path that it computes."""
    python_open = io.open

    def copy_of(path: Path | None) -> Path | None:
        outside = path and not path.is_relative_to(root) and not is_installed(path)
        original = counterpart(path, copies) if path and outside else None
        return copies[original] if original else None

    def open_copy(file: Any, mode: str = "r", *args: Any, **keywords: Any) -> Any:
        copy = copy_of(_opened_by_task(file)) if "r" in mode else None
        return python_open(copy or file, mode, *args, **keywords)

    def refuse_another(path: Path) -> None:
        """Some readers, such as `numpy.loadtxt`, go around `open`."""
        if (copy := copy_of(path)) and not filecmp.cmp(path, copy, shallow=False):
            raise ValueError(
                f"The task reads {path}, which has changed since training, and cannot be given the run's copy. "
                "Put the copy from the run's task folder there, or choose the edited task with --edited-task"
            )

    builtins.open = io.open = open_copy
    try:
        with watching(refuse_another):
            yield
    finally:
        builtins.open = io.open = python_open


def _is_data(path: Path) -> bool:
    """Hidden files and the home folder's hidden settings are left out, since libraries keep passwords there."""
    top = path.relative_to(home).parts[:1] if path.is_relative_to(home := Path.home()) else ()
    is_download = top in ((".cache",), (".local",)) and path.suffix
    private = any(name.startswith(".") for name in (path.name, *(() if is_download else top)))
    private |= str(path).startswith(_SYSTEM)
    return not private and os.path.isfile(path) and not is_installed(path)


def _opened_by_task(file: Any) -> Path | None:
    """The path of a file that is being opened, unless that is for an import, for Warp or for warpenv itself."""
    if isinstance(file, str | bytes | os.PathLike):
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if is_task_code(frame):
                return absolute(os.fsdecode(file))
            module = str(frame.f_globals.get("__name__"))
            relaying = module == __name__ and frame.f_code.co_name != "refuse_another"
            if module.startswith(("importlib._bootstrap", "linecache", "warp.", "warpenv.")) and not relaying:
                break
    return None


@functools.cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            for listen in _LISTENERS:
                listen(arguments[0], arguments[2])

    sys.addaudithook(hook)
