"""The `warpenv` command. Each subcommand is a function in the module of its name, imported only when it is run."""

import functools
import importlib
import json
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tyro

COMMANDS = {
    "list": "name the shipped tasks",
    "train": "train a policy, or resume a run",
    "play": "score, watch or film a trained policy",
    "export": "write a policy as ONNX and a torch program, with all that a deployment needs",
    "bench": "time a task's step",
    "check": "load a robot file and say which solvers can run it",
}

USAGE = "\n".join(
    [
        "usage: warpenv COMMAND [ARGUMENTS] [--json] [--traceback]\n",
        *(f"  {name:<13}{summary}" for name, summary in COMMANDS.items()),
        "\n  --json       end the output with one line of JSON",
        "  --traceback  show where an error arose",
        "\n`warpenv COMMAND --help` lists a command's arguments.",
    ]
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status: 0, 1 on an error, 2 on bad usage, or 130 when interrupted."""
    words = sys.argv[1:] if argv is None else argv
    name, *arguments = [word for word in words if word not in ("--json", "--traceback")] or ["--help"]
    if name in ("-h", "--help"):
        print(USAGE)
        return 0
    if name not in COMMANDS:
        print(f"warpenv: error: no command {name!r}. Choices: {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    # Torch's threads spin between operations by default, which starves the env's and is ruinous on a busy CPU.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        command = getattr(importlib.import_module(f"warpenv.cli.{name}"), name)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warpenv: warning: {message}", file=sys.stderr)
            result = tyro.cli(_quiet(command), prog=f"warpenv {name}", args=arguments, config=(tyro.conf.DisallowNone,))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if "--traceback" in words:
            raise
        result = {"error": _one_line(error, arguments)}
        print(f"warpenv: error: {result['error']}", file=sys.stderr)
    if "--json" in words and result:
        print(json.dumps(result))
    return 1 if "error" in result else 130 if result.get("interrupted") else 0


def _quiet(command: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """Run `command` without Warp's banner and module list. Warp is imported only once the arguments have parsed."""

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> dict[str, Any]:
        warp = importlib.import_module("warp")
        warp.config.log_level = warp.LOG_WARNING
        return command(*args, **kwargs)

    return run


def _one_line(error: Exception, arguments: Sequence[str]) -> str:
    """Say what went wrong, with the line of the user's task file if it was raised there."""
    message = " ".join(str(error).split())
    if isinstance(error, ModuleNotFoundError):
        message += ". Trainers, viewer, plots and W&B are extras: pip install 'warpenv[train,skrl,view,wandb]'"
    elif not isinstance(error, ValueError | OSError):
        message = f"{type(error).__name__}: {message}"
    files = [Path(word.rpartition(":")[0]).resolve() for word in arguments if ".py:" in word]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).resolve() in files]
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {message}" if frames else message
