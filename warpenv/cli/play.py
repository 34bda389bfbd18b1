"""`warpenv play`."""

import contextlib
import math
from pathlib import Path
from typing import Any

import tyro

MAX_ENVS = 1024
"""More episodes than this are played in rounds."""

ENDLESS_EPISODE_S = 60.0
"""How long an episode lasts here if the task has no time limit."""


def play(
    run_dir: Path,
    /,
    *,
    episodes: int = 64,
    solver: str | None = None,
    device: str | None = None,
    seed: int = 0,
    checkpoint: int | None = None,
    viewer: tyro.conf.FlagCreatePairsOff[bool] = False,
    port: int = 8080,
    video: Path | None = None,
    video_seconds: float = 5.0,
    plot: Path | None = None,
    edited_task: str | None = None,
    trust: tyro.conf.FlagCreatePairsOff[bool] = False,
) -> dict[str, Any]:
    """Score a trained policy, with its mean action and without noise or `training_only` events. Also watch or film it.

    Args:
        run_dir: A folder made by `warpenv train`.
        episodes: How many whole episodes to average.
        solver: fused or mujoco. Unless given, the one it was trained on.
        device: cpu, cuda or cuda:N. Unless given, CUDA if there is any.
        seed: Seeds the episodes.
        checkpoint: The N of a model_N.pt. Unless given, the latest.
        viewer: After scoring, show the policy live in a browser until Ctrl-C.
        port: The viewer's port on localhost.
        video: Film one world into this .mp4 or .gif file. Needs no display.
        video_seconds: The length of the film.
        plot: Draw the learning curves into this .png, .svg or .pdf file.
        edited_task: Use this task, as its files have it now, in place of the copy in the run folder.
        trust: Approve the run folder's code, if you did not train it yourself.
    """
    from warpenv.core.config import require
    from warpenv.env import ManagerBasedEnv
    from warpenv.rl import evaluation
    from warpenv.rl.loading import RunTask, restore_trainer
    from warpenv.rl.run import Run

    require("--episodes", episodes, 1, whole=True)
    require("--video-seconds", video_seconds, 0.01, 3600)
    require("--port", port, 1, 65535, whole=True)
    run = Run.open(run_dir)
    iteration, _ = run.checkpoint(checkpoint)
    opened = RunTask(run, iteration, edited=edited_task, trusted=trust)
    cfg = opened.cfg(solver=solver, seed=seed, num_envs=min(episodes, MAX_ENVS)).for_play()
    cfg.device = device
    if math.isinf(cfg.episode_length_s):
        print(f"The task has no time limit, so episodes end after {ENDLESS_EPISODE_S:g} s.")
        cfg.episode_length_s = ENDLESS_EPISODE_S
    with opened.task.running(), contextlib.closing(ManagerBasedEnv(cfg)) as env:
        opened.check(env)
        trainer, _ = restore_trainer(run, env, iteration)
        if plot:
            evaluation.plot_curves(run, plot)
            print(f"Wrote {plot}")
        if video:
            evaluation.film(env, trainer, video, video_seconds)
            print(f"Wrote {video}")
        result = evaluation.evaluate(env, trainer, episodes, seed)
        print(
            f"Checkpoint {iteration}, {episodes} episodes, {env.sim.name} solver: return {result['mean_return']:.4g} "
            f"(standard deviation {result['std_return']:.3g}), length {result['mean_episode_length']:.1f} steps",
            *(f"{name} {value:.3g}" for name, value in result["metrics"].items()),
            sep=", ",
        )
        result["solver"] = env.sim.name
        if viewer:
            with contextlib.suppress(KeyboardInterrupt):
                evaluation.watch(env, trainer, port)
    return result | {"checkpoint": iteration}
