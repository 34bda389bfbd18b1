"""`warpenv bench`."""

import time
from typing import Any, Literal


def bench(
    task: str = "Ant",
    /,
    mode: Literal["step", "writers", "suite"] = "step",
    num_envs: int | None = None,
    device: str | None = None,
    solver: str | None = None,
) -> dict[str, Any]:
    """Time a task under random actions, with resets happening.

    Args:
        task: A name, a Gymnasium id or file.py:function. The suite also takes `all`.
        mode: `step` times the step beside the bare solver. `writers` times each writer beside torch indexing.
            `suite` times every interface at 1, 256, 4096 and 65536 envs, and for Ant some heavier uses.
        num_envs: By default the task's own. For the suite, the largest count.
        device: By default CUDA if there is one.
        solver: `auto`, `fused` or `mujoco`. By default the task's own.
    """
    started = time.perf_counter()
    from warpenv.cli.benchmarks import steps, suite, timing, writers
    from warpenv.env import ManagerBasedEnv
    from warpenv.rl.registry import make_cfg

    given = {"num_envs": num_envs, "device": device, "solver": solver, "seed": 0}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if mode == "suite":
        return suite.run(task, settings)
    env = ManagerBasedEnv(make_cfg(task, **settings))
    env.step(env.actions.action.clone())
    timing.wait(env.device)
    result = {"task": task, "num_envs": env.num_envs, "device": timing.name_of(env.device), "solver": env.sim.name}
    result["startup_s"] = round(time.perf_counter() - started, 2)
    print(f"{task}, {env.num_envs} envs, {env.sim.name} solver, {result['device']}")
    print(f"  start-up     {result['startup_s']:10.1f} s to the first step")
    return result | (writers.run(env) if mode == "writers" else steps.run(env))
