"""`warpenv train`."""

import importlib
import json
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

Overrides = Annotated[tyro.conf.UseAppendAction[list[list[str]]], tyro.conf.arg(name="set", metavar="KEY=VALUE ...")]


def train(
    task: str | None = None,
    /,
    *,
    trainer: Literal["rsl-rl", "skrl"] | None = None,
    num_envs: int | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    solver: str | None = None,
    log_dir: Path = Path("runs"),
    overrides: Overrides = [],  # noqa: B006 (tyro appends to a copy)
    stock: tyro.conf.FlagCreatePairsOff[bool] = False,
    wandb: str | None = None,
    resume: Path | None = None,
    edited_task: str | None = None,
    trust: tyro.conf.FlagCreatePairsOff[bool] = False,
) -> dict[str, Any]:
    """Train a policy with PPO. Ctrl-C saves and stops.

    Args:
        task: A short name such as Ant, a full id, or my_file.py:my_task.
        trainer: The library that trains. Unless given, rsl-rl.
        num_envs: Worlds per process. Unless given, the task's own count, or at most 256 on a CPU.
        iterations: The total to train to, also when resuming. Unless given, the task's own.
        seed: Seeds the env and the networks. Unless given, the task's own, or 0.
        device: cpu, cuda or cuda:N. Unless given, CUDA if there is any.
        solver: auto, fused or mujoco. Unless given, the task's own.
        log_dir: Each run gets a new folder in LOG_DIR/TASK.
        overrides: Any setting of the task or the trainer, as in env.rewards.alive.weight=2 agent.algorithm.gamma=0.98.
        stock: Use rsl-rl's own runner in place of captured PPO.
        wandb: Also log to this project of Weights & Biases.
        resume: A run folder to go on with, from its latest checkpoint and with its own task and settings.
        edited_task: With --resume, use this task, as its files have it now, in place of the copy in the run folder.
        trust: With --resume, approve the run folder's code, if you did not train it yourself.
    """
    from warpenv.rl import training
    from warpenv.rl.registry import task_name
    from warpenv.rl.run import Run

    texts = [text for group in overrides for text in group] + ["agent.captured=false"] * stock
    if wandb:
        importlib.import_module("wandb")  # If the extra is missing, say so before a run folder is made.
        texts.append(f"agent.logger={json.dumps({'class_name': 'WandbLogWriter', 'project_name': wandb})}")
    settings = {"num_envs": num_envs, "seed": seed, "solver": solver}
    if stock and trainer == "skrl":
        raise ValueError("--stock chooses between rsl-rl's runners, and does not apply to skrl")
    if resume:
        run = Run.open(resume)
        given = {"trainer": trainer, "overrides": texts or None, **settings}
        stored = {"trainer": run.config.trainer, "overrides": run.config.overrides, **run.config.env_settings}
        if task and task_name(task) != task_name(run.config.task):
            raise ValueError(f"{resume} trains {run.config.task}, not {task}")
        for key, value in given.items():
            if value not in (None, stored[key]):
                raise ValueError(f"A resumed run keeps its settings: {key} is {stored[key]}, and cannot become {value}")
        result = training.resume(run, iterations, device, edited_task, trust)
    elif edited_task or trust:
        raise ValueError("--edited-task and --trust go with --resume RUN_DIR")
    elif task:
        result = training.start(task, trainer or "rsl-rl", log_dir, texts, iterations, device=device, **settings)
    else:
        raise ValueError("Name a task to train (see `warpenv list`), or pass --resume RUN_DIR")
    if result["run_dir"] is None:  # Under torchrun the first rank alone reports.
        return {}
    score = "no episode ended" if result["mean_return"] is None else f"mean return {result['mean_return']:.4g}"
    print(f"Saved after {result['iterations']} iterations and {result['seconds']:.1f} s: {score}.")
    print(f"Next: warpenv {'train --resume' if result['interrupted'] else 'play'} {shlex.quote(result['run_dir'])}")
    return result
