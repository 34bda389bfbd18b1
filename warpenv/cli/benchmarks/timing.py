"""Wall-clock timing of work that may be queued on a GPU."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from warpenv.env import ManagerBasedEnv

BLOCKS = 3
BLOCK_SECONDS = 0.25


def wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def name_of(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"


def microseconds(
    call: Callable[[Any], Any], inputs: Sequence[Any], device: torch.device, rewind: Callable[[], Any] = lambda: None
) -> float:
    """The time per call, as the median of a few passes over `inputs`. Each starts after `rewind` on an idle device."""
    times = []
    for _ in range(BLOCKS):
        rewind()
        wait(device)
        start = time.perf_counter()
        for item in inputs:
            call(item)
        wait(device)
        times.append((time.perf_counter() - start) / len(inputs) * 1e6)
    return round(statistics.median(times), 1)


def settle(env: ManagerBasedEnv) -> list[torch.Tensor]:
    """Spread the episodes out and step until they are under way. Returns random actions for a block of steps."""
    generator = torch.Generator(env.device).manual_seed(0)
    options: dict[str, Any] = {"device": env.device, "generator": generator}
    env.episode_length_buf = torch.randint(env.max_episode_length, (env.num_envs,), **options)
    actions = list(torch.rand(200, *env.actions.action.shape, **options).mul_(2).sub_(1))
    step = microseconds(env.step, actions[:2], env.device)
    actions = actions[: max(10, round(BLOCK_SECONDS * 1e6 / step))]
    for action in actions:
        env.step(action)
    return actions


def rewinder(env: ManagerBasedEnv) -> Callable[[], None]:
    """A function that brings the env back to about here. Its one step lets the solver take in the restored model."""
    start = env.snapshot()

    def rewind() -> None:
        env.restore(start)
        env.step(env.actions.action)

    return rewind
