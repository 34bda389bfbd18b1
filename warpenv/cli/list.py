"""`warpenv list`."""

from typing import Any


def list() -> dict[str, Any]:
    """Name the shipped tasks."""
    from warpenv.rl.registry import task_names

    names = task_names()
    for name in names:
        print(f"{name:<16}WarpEnv/{name}-v0")
    return {"tasks": names}
