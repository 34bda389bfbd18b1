"""One interface over both trainers, for training, playing and exporting."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

import torch
from rsl_rl.models import CNNModel
from torch import Tensor

from warpenv.env import ManagerBasedEnv
from warpenv.rl.captured import CapturedRunner, uncovered_setting
from warpenv.rl.rsl_rl import RslRlEnv, StockRunner, complete_settings


class Trainer(Protocol):
    """A learning algorithm bound to an env."""

    settings: dict[str, Any]
    steps_per_iteration: int

    def learn(self, log_dir: Path | None, on_iteration: Callable[[int], dict[str, float]]) -> None:
        """Train up to `max_iterations`, with logs and checkpoints in `log_dir`. Log what `on_iteration` returns."""

    def save(self, path: Path) -> None:
        """Write a checkpoint."""

    def load(self, path: Path) -> None:
        """Read a checkpoint: networks, normalisers, optimiser and counters."""

    def act(self, obs: dict[str, Tensor]) -> Tensor:
        """Return the policy's mean action, shape (num_envs, num_actions), for the env's observation groups."""

    def reset(self, dones: Tensor | None = None) -> None:
        """Clear a recurrent policy's memory of the worlds in the mask `dones`, or of all."""

    def exportable(self) -> tuple[Any, dict[str, list[str]]]:
        """Return a CPU copy of the policy, and the observation groups of each input."""


class RslRlTrainer:
    """One of rsl-rl's runners as a `Trainer`, without its printing."""

    def __init__(self, env: ManagerBasedEnv, settings: dict[str, Any]) -> None:
        self.settings = complete_settings(env, settings)
        self.steps_per_iteration = settings["num_steps_per_env"]
        uncovered = uncovered_setting(self.settings)
        if settings["captured"] and uncovered:
            warnings.warn(f"Captured PPO does not cover {uncovered}, so rsl-rl's stock runner is used", stacklevel=1)
        runner_class = CapturedRunner if settings["captured"] and not uncovered else StockRunner
        with _without_rsl_rls_prints():
            self.runner = runner_class(RslRlEnv(env), dict(self.settings), device=str(env.device))
        if isinstance(self.runner, CapturedRunner):
            self.runner.sums_episodes = False  # The env's own log has them at no cost.

    def learn(self, log_dir: Path | None, on_iteration: Callable[[int], dict[str, float]]) -> None:
        runner = self.runner
        runner.logger.log_dir = log_dir and str(log_dir)
        runner.iteration_callbacks = [lambda _, iteration, losses, stats: stats.update(on_iteration(iteration))]
        completed = 0 if runner.current_learning_iteration is None else runner.current_learning_iteration + 1
        try:
            with _without_rsl_rls_prints():
                runner.learn(self.settings["max_iterations"] - completed, init_at_random_ep_len=True)
        finally:
            if hasattr(runner.logger.writer, "close"):
                runner.logger.writer.close()

    def save(self, path: Path) -> None:
        self.runner.save(str(path))

    def load(self, path: Path) -> None:
        self.runner.load(str(path))

    @torch.no_grad()
    def act(self, obs: dict[str, Tensor]) -> Tensor:
        return self.runner.get_inference_policy()(obs)

    def reset(self, dones: Tensor | None = None) -> None:
        self.runner.get_inference_policy().reset(dones)

    def exportable(self) -> tuple[Any, dict[str, list[str]]]:
        actor = self.runner.get_inference_policy()
        images = {group: [group] for group in actor.obs_groups_2d} if isinstance(actor, CNNModel) else {}
        return actor.as_onnx().cpu().eval(), {"obs": actor.obs_groups} | images


@contextlib.contextmanager
def _without_rsl_rls_prints() -> Iterator[None]:
    """rsl-rl has no quiet setting. Redirecting the output would also hide the task's prints and the debugger."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("rsl_rl.")]
    for module in modules:
        vars(module)["print"] = lambda *_, **__: None
    try:
        yield
    finally:
        for module in modules:
            del vars(module)["print"]


def make_trainer(name: str, env: ManagerBasedEnv, settings: dict[str, Any]) -> Trainer:
    """Build the trainer `name`, "rsl-rl" or "skrl", from its complete `settings`."""
    if name == "rsl-rl":
        return RslRlTrainer(env, settings)
    from warpenv.rl.skrl import SkrlTrainer  # skrl is an extra of its own.

    return SkrlTrainer(env, settings)
