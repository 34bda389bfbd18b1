"""Run task files so that each gets its own neighbours, although Python has one table of modules for all."""

import builtins
import contextlib
import functools
import importlib.util
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

_LIBRARIES = {"gymnasium", "mujoco", "mujoco_warp", "newton", "rsl_rl", "skrl", "torch", "warp", "warpenv"}
"""These are never part of a task, even if they run from a checkout."""

_STDLIB = Path(sysconfig.get_path("stdlib"))
"""Looked up early: the first lookup imports a module, and would start again from within our own finder."""

_ALL: list["TaskImports"] = []


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return any(_holds_packages(folder) for folder in map(str, path.parents) if folder in sys.path)


def is_task_code(frame: FrameType) -> bool:
    """Whether a frame runs code of a task's own modules."""
    return any(frame.f_builtins is task._builtins for task in _ALL)


@functools.cache
def _holds_packages(folder: str) -> bool:
    return Path(folder) in (_STDLIB, _STDLIB / "lib-dynload") or any(Path(folder).glob("*.dist-info"))


class TaskImports:
    """The modules of the tasks that import from `folders`: all that they import and that is not installed.

    An installed package wins over a module of its name in `folders`, unless those come `first`.

    Attributes:
        sources: The content of each module's file, as it ran.
        roots: The folders from which those modules were imported.
    """

    def __init__(self, folders: Sequence[Path], *, first: bool = False) -> None:
        self.sources: dict[Path, bytes] = {}
        self.roots: list[Path] = []
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._folders, self._first, self._active = [str(folder) for folder in folders], first, False
        self._modules: dict[str, ModuleType] = {}
        self._found: set[str] = set()
        self._appended: list[str] = []
        _ALL.append(self)

    def load(self, file: Path) -> ModuleType:
        """Run a file once, under the name by which a worker process can import it."""
        with self.active():
            for name in self._found:
                if getattr(sys.modules.get(name), "__file__", None) == str(file):
                    return sys.modules[name]
            name = file.stem.replace(".", "_")
            if name in sys.modules or getattr(importlib.util.find_spec(name), "origin", None) != str(file):
                name = f"warpenv_task_{name}"
            loader = _Loader(name, str(file), self)
            spec = importlib.util.spec_from_file_location(name, file, loader=loader)
            assert spec
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            self._found.add(name)
            try:
                loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            return module

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Let imports find these modules, and no other task's. Afterwards they stay, for pickle to find them."""
        if self._active:
            yield
            return
        others = {name: sys.modules.pop(name) for task in _ALL for name in task._modules if _is_task_module(name)}
        hosts = {name: sys.modules.pop(name) for name in self._shadowing()}
        sys.modules.update(self._modules)
        path, added = list(sys.path), {folder for task in _ALL for folder in task._appended}
        rest = [folder for folder in path if folder not in added and folder not in self._folders]
        sys.path[:] = before = [*self._folders, *rest]
        sys.meta_path.insert(0, self)
        self._active = True
        try:
            yield
        finally:
            self._active = False
            sys.meta_path.remove(self)
            for outer in (task for task in _ALL if task._active):  # A task may be built from another task file's.
                outer.sources |= self.sources
            self._folders[:0] = [str(folder) for folder in sys.path if folder not in before]
            self._modules = {name: sys.modules[name] for name in self._found if name in sys.modules}
            ours = {name.partition(".")[0] for name in self._modules}
            sys.modules.update({name: module for name, module in others.items() if name.partition(".")[0] not in ours})
            sys.modules.update(hosts)
            own = [folder for folder in path if folder not in added]
            self._appended = [folder for folder in self._folders if folder not in own]
            sys.path[:] = dict.fromkeys([*own, *self._appended, *path])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """As the first of `sys.meta_path`, take note of each module that is the task's own."""
        if name.partition(".")[0] in _LIBRARIES:
            return None
        finders = [finder for finder in sys.meta_path if not isinstance(finder, TaskImports)]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None:
            return None
        places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
        if not places or any(is_installed(Path(str(place))) for place in places):
            return spec
        if path is None and not self._first and any(str(place).startswith(tuple(self._folders)) for place in places):
            libraries = [folder for folder in sys.path if is_installed(Path(folder, name))]
            if installed := PathFinder.find_spec(name, libraries):
                return installed
        self._found.add(name)
        if spec.has_location and (file := Path(str(spec.origin)).absolute()).is_file():
            self.roots.append(file.parents[name.count(".") + (spec.submodule_search_locations is not None)])
            if type(spec.loader) is SourceFileLoader:
                spec.loader = _Loader(name, str(file), self)
            else:
                self.sources[file] = file.read_bytes()
        return spec

    def _shadowing(self) -> list[str]:
        """The program's own modules that have the name of one in our folders, but come from elsewhere."""
        offered = {module.name for module in pkgutil.iter_modules(self._folders)} - _LIBRARIES - {"__main__"}
        files = {name: getattr(sys.modules.get(name), "__file__", None) for name in offered}
        foreign = {
            name
            for name, file in files.items()
            if file and not is_installed(Path(file))
            if not any(Path(file).is_relative_to(Path(folder, name)) for folder in self._folders)
            if str(Path(file).parent) not in self._folders
        }
        return [name for name in list(sys.modules) if name.partition(".")[0] in foreign]

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """An import statement of the task's, which may sit in a function and run long after another task has loaded."""
        top = (globals["__package__"] if level else name).partition(".")[0]
        settled = top in sys.modules and (sys.modules[top] is self._modules.get(top) or not _is_task_module(top))
        with contextlib.nullcontext() if settled else self.active():
            return builtins.__import__(name, globals, locals, fromlist, level)


def _is_task_module(name: str) -> bool:
    return name in sys.modules and any(task._modules.get(name) is sys.modules[name] for task in _ALL)


class _Loader(SourceFileLoader):
    """Runs a module from its source. Cached bytecode would hide an edit that keeps a file's size and second."""

    def __init__(self, name: str, path: str, imports: TaskImports) -> None:
        super().__init__(name, path)
        self._imports = imports

    def get_code(self, fullname: str) -> CodeType:
        source = self._imports.sources[Path(self.path)] = self.get_data(self.path)
        return self.source_to_code(source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._imports._builtins
        super().exec_module(module)
