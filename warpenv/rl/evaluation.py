"""Score, film or watch a trained policy, and plot how it learned."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tqdm import tqdm

from warpenv.env import ManagerBasedEnv
from warpenv.managers.outputs import Outputs
from warpenv.physics.pictures.viewing import Camera, Viewer, save_video
from warpenv.rl.run import Run
from warpenv.rl.trainers import Trainer

VIDEO_FPS = 25
VIEWED_WORLDS = 16


def rollout(env: ManagerBasedEnv, trainer: Trainer, seed: int | None = None) -> Iterator[Outputs]:
    """Reset the env, then yield its outputs after each step of the policy's mean action, without end."""
    env.reset(seed=seed)
    trainer.reset()
    while True:
        env.advance(trainer.act(env.outputs.obs))
        trainer.reset(env.outputs.done)
        yield env.outputs


def evaluate(env: ManagerBasedEnv, trainer: Trainer, episodes: int, seed: int) -> dict[str, Any]:
    """Return the mean return and length of `episodes` whole episodes, and the task's metrics.

    Each world counts once per round, with its first episode. Taking the first episodes to end would favour short ones.
    Metrics that have no value per episode are means over all steps taken.
    """
    returns, lengths = [], []
    scores: dict[str, list[torch.Tensor]] = {name: [] for name in env.last_episode.metrics}
    env.read_log()
    for round_ in range(math.ceil(episodes / env.num_envs)):
        running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        returns.append(torch.zeros(env.num_envs, dtype=torch.float64, device=env.device))
        lengths.append(torch.zeros_like(returns[-1]))
        for values in scores.values():
            values.append(torch.zeros_like(returns[-1]))
        for outputs in itertools.islice(rollout(env, trainer, seed + round_), env.max_episode_length):
            returns[-1] += outputs.reward * running
            lengths[-1] += running
            for name, values in scores.items():
                values[-1] += env.last_episode.metrics[name] * (running & outputs.done)
            running &= ~outputs.done
            if not running.any():
                break
    all_returns = torch.cat(returns)[:episodes]
    metrics = {tag.removeprefix("Metrics/"): v for tag, v in env.read_log().items() if tag.startswith("Metrics/")}
    return {
        "mean_return": all_returns.mean().item(),
        "std_return": all_returns.std(correction=0).item(),
        "mean_episode_length": torch.cat(lengths)[:episodes].mean().item(),
        "episodes": episodes,
        "metrics": metrics | {name: torch.cat(values)[:episodes].mean().item() for name, values in scores.items()},
    }


def film(env: ManagerBasedEnv, trainer: Trainer, path: Path, seconds: float) -> None:
    """Write `seconds` of world 0, at its real speed, to an .mp4 or .gif file."""
    stride = max(1, round(1 / (VIDEO_FPS * env.step_dt)))
    frames = math.ceil(seconds / (stride * env.step_dt))
    steps = itertools.islice(rollout(env, trainer), 0, frames * stride, stride)
    camera = Camera(env.sim.model)
    with tqdm(steps, total=frames, unit="frame", leave=False) as bar:
        save_video((camera.render(env.sim.state) for _ in bar), path, fps=1 / (stride * env.step_dt))


def watch(env: ManagerBasedEnv, trainer: Trainer, port: int) -> None:
    """Show the policy in a browser, no faster than real time, until interrupted."""
    with contextlib.closing(Viewer(env.sim.model, VIEWED_WORLDS, port)) as viewer:
        print(f"Open {viewer.url} to watch. Ctrl-C stops.", flush=True)
        due = time.perf_counter()
        for step, _ in enumerate(rollout(env, trainer)):
            viewer.show(env.sim.state, step * env.step_dt)
            due = max(due + env.step_dt, time.perf_counter())
            time.sleep(max(0.0, due - time.perf_counter()))


def read_curves(run: Run) -> dict[str, dict[int, float]]:
    """Return every logged scalar by tag and iteration. Where a resumed run repeats iterations, the later ones count."""
    events = EventAccumulator(str(run.path), size_guidance={"scalars": 0}, purge_orphaned_data=False).Reload()
    return {tag: {event.step: event.value for event in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def plot_curves(run: Run, path: Path) -> None:
    """Draw return, episode length and the task's metrics against iterations, in the format of `path`'s suffix."""
    from matplotlib.figure import Figure  # matplotlib is an extra.

    curves = read_curves(run)
    tags = [tag for tag in curves if tag in ("Episode/return", "Episode/length") or tag.startswith("Metrics/")]
    if not tags:
        raise ValueError(f"{run.path} has logged no episode yet")
    figure = Figure(figsize=(4 * len(tags), 3.2), layout="constrained")
    for axes, tag in zip(figure.subplots(1, len(tags), squeeze=False)[0], tags, strict=True):
        axes.plot(*zip(*sorted(curves[tag].items()), strict=True))
        axes.set_title(tag, parse_math=False)
        axes.set_xlabel("iteration")
        axes.grid(alpha=0.3)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
