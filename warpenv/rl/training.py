"""Start or resume a run: choose the env's size and device, show progress, and stop cleanly on a signal."""

import collections
import contextlib
import dataclasses
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from warpenv.config import EnvCfg
from warpenv.core.config import require
from warpenv.env import ManagerBasedEnv
from warpenv.rl.loading import RunTask, restore_trainer, with_settings
from warpenv.rl.registry import task_name
from warpenv.rl.run import Run, RunConfig
from warpenv.rl.settings import to_json, trainer_settings
from warpenv.rl.tasks import LiveTask, StoredTask
from warpenv.rl.trainers import Trainer, make_trainer

CPU_NUM_ENVS = 256
"""On a CPU an iteration's time grows with the env count, so a smaller batch learns sooner."""

RETURN_WINDOW = 100
"""The reported return averages the latest iterations that hold this many episodes."""


def start(
    task: str, trainer_name: str, log_dir: Path, overrides: Sequence[str], iterations: int | None, **settings: Any
) -> dict[str, Any]:
    """Train `task` in a new folder under `log_dir`. `settings` are the task's top-level ones, or None."""
    if settings.get("seed") is not None:
        require("seed", settings["seed"], 0, whole=True)
    live = LiveTask(task, overrides, settings.get("seed") or 0)
    cfg = with_settings(live.cfg, **settings)
    length = [] if iterations is None else [f"agent.max_iterations={iterations}"]
    agent = trainer_settings(trainer_name, cfg.training, [*overrides, *length])
    sized = settings.get("num_envs") is not None or any(text.startswith("env.num_envs=") for text in overrides)
    if not sized and cfg.torch_device().type == "cpu":
        cfg.num_envs = min(cfg.num_envs, CPU_NUM_ENVS)
    steps = agent.get("rollouts") or agent["num_steps_per_env"]
    batches = agent.get("mini_batches") or agent["algorithm"]["num_mini_batches"]
    if batches > steps * cfg.num_envs:
        raise ValueError(f"{steps} steps of {cfg.num_envs} envs cannot fill {batches} mini-batches")
    cfg.seed = cfg.seed or 0
    chosen = {"num_envs": cfg.num_envs, "seed": cfg.seed, "solver": settings.get("solver")}

    with live.running(), _training_env(cfg, trainer_name, completed=0) as env:
        cfg.solver = env.sim.name if cfg.solver == "auto" else cfg.solver
        trainer = make_trainer(trainer_name, env, agent)
        packages = ("warpenv", "newton", "warp-lang", "torch", "rsl-rl-lib" if trainer_name == "rsl-rl" else "skrl")
        config = RunConfig(
            task=live.name,
            trainer=trainer_name,
            env_settings=chosen,
            overrides=list(overrides),
            agent=to_json(trainer.settings),
            env=to_json(cfg),
            interface=env.describe(),
            versions={name: found.version for name in packages for found in distributions(name=name)},
        )
        if _rank() > 0:
            return _learn(None, live, env, trainer, completed=0)
        run = Run.create(
            log_dir / task_name(task), config, lambda path: live.store(path, config.interface, config.agent)
        )
        with run.locked():
            return _learn(run, live, env, trainer, completed=0)


def resume(run: Run, iterations: int | None, device: str | None, edited: str | None, trusted: bool) -> dict[str, Any]:
    """Go on from the run's latest checkpoint, up to `iterations` in all (default: as first planned).

    `edited` and `trusted` are those of `RunTask`.
    """
    with run.locked() if _rank() == 0 else contextlib.nullcontext():
        config, completed = run.config, max(run.checkpoints(), default=-1) + 1
        total = config.agent["max_iterations"] if iterations is None else iterations
        if total <= completed:
            raise ValueError(f"{run.path} has done {completed} iterations. To go on, give --iterations a larger total")
        opened = RunTask(run, completed, edited=edited, trusted=trusted)
        task, cfg = opened.task, opened.cfg(device=device)
        with task.running(), _training_env(cfg, config.trainer, completed) as env:
            edits = [*config.edits, *(f"Before iteration {completed}: {edit}" for edit in opened.check(env))]
            run.config = dataclasses.replace(config, agent=config.agent | {"max_iterations": total}, edits=edits)
            if isinstance(task, LiveTask):
                run.config = dataclasses.replace(run.config, task=task.name, env=to_json(cfg), interface=env.describe())
            trainer = restore_trainer(run, env)[0] if completed else make_trainer(config.trainer, env, run.config.agent)
            if _rank() > 0:
                return _learn(None, task, env, trainer, completed)
            if isinstance(task, LiveTask):
                task.store(run.task_path(completed), run.config.interface, config.agent)
            run.write_config()
            return _learn(run, task, env, trainer, completed)


def _rank() -> int:
    return int(os.getenv("RANK", "0"))


def _world_size() -> int:
    return int(os.getenv("WORLD_SIZE", "1"))


@contextlib.contextmanager
def _training_env(cfg: EnvCfg, trainer_name: str, completed: int) -> Iterator[ManagerBasedEnv]:
    """Build this process's env. Each rank, and each resumption, draws random numbers of its own."""
    device = cfg.torch_device()
    if _world_size() > 1 and device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    elif _world_size() > 1 and trainer_name == "skrl":
        raise ValueError("skrl trains over several processes on CUDA only")
    seed = (cfg.seed or 0) + _rank() + completed * _world_size()
    cfg = dataclasses.replace(cfg, device=str(device), seed=seed)
    torch.manual_seed(seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    if _rank() == 0:
        print(f"Building {cfg.num_envs} envs on {device}. A new task first compiles its kernels.", flush=True)
    try:
        with contextlib.closing(ManagerBasedEnv(cfg)) as env:
            yield env
    finally:
        if _world_size() > 1 and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


class _StopRequested(Exception):
    """Leaves the trainer's loop between two iterations."""


class _Progress:
    """Runs after each iteration: reads the env's statistics, moves the bar, and stops if a signal has come."""

    def __init__(self, env: ManagerBasedEnv, bar: tqdm, samples_per_iteration: int) -> None:
        self.env, self.bar, self.samples_per_iteration = env, bar, samples_per_iteration
        self.completed = self.first = bar.n
        self.signal = 0
        self.started = time.perf_counter()
        self._episodes: collections.deque[tuple[float, float, float]] = collections.deque()

    def __call__(self, iteration: int) -> dict[str, float]:
        log = self.env.read_log()
        if log.get("Episode/count"):
            self._episodes.append((log["Episode/count"], log["Episode/return"], log["Episode/length"]))
            while sum(count for count, *_ in self._episodes) - self._episodes[0][0] >= RETURN_WINDOW:
                self._episodes.popleft()
        self.completed = iteration + 1
        summary = self.summary()
        shown = "-" if summary["mean_return"] is None else f"{summary['mean_return']:.4g}"
        self.bar.set_postfix_str(f"return {shown}, {summary['env_steps_per_s']:,.0f} steps/s", refresh=False)
        self.bar.update()
        stop = self.signal
        if _world_size() > 1:  # All ranks have to leave at the same iteration.
            anywhere = torch.tensor(stop, device=self.env.device)
            torch.distributed.all_reduce(anywhere, torch.distributed.ReduceOp.MAX)
            stop = int(anywhere)
        if stop:
            raise _StopRequested
        return log

    def summary(self) -> dict[str, Any]:
        seconds, count = time.perf_counter() - self.started, sum(count for count, *_ in self._episodes)
        means = [sum(row[0] * row[column] for row in self._episodes) / count if count else None for column in (1, 2)]
        return {
            "mean_return": means[0],
            "mean_episode_length": means[1],
            "iterations": self.completed,
            "seconds": seconds,
            "env_steps_per_s": (self.completed - self.first) * self.samples_per_iteration / seconds,
        }

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Note the first Ctrl-C or SIGTERM, to act on it when the state is whole. A second Ctrl-C acts at once."""

        def note(number: int, _: Any) -> None:
            if number == self.signal == signal.SIGINT and _world_size() == 1:  # torchrun repeats the terminal's.
                raise KeyboardInterrupt
            self.signal = number

        previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _learn(
    run: Run | None, task: LiveTask | StoredTask, env: ManagerBasedEnv, trainer: Trainer, completed: int
) -> dict[str, Any]:
    """Train. Only the first rank has a `run`, and so writes files and draws the bar."""
    interrupted, total = False, trainer.settings["max_iterations"]
    if run:
        print(f"Training in {run.path}", flush=True)
    pause = 0.1 if sys.stderr.isatty() else 10.0  # A log file keeps every redraw.
    bar = tqdm(total=total, initial=completed, disable=not run, dynamic_ncols=True, mininterval=pause)
    progress = _Progress(env, bar, trainer.steps_per_iteration * env.num_envs * _world_size())

    def on_iteration(iteration: int) -> dict[str, float]:
        if run and isinstance(task, LiveTask):
            task.complete(run.task_path(completed), run.config.agent)
        try:
            return progress(iteration)
        except _StopRequested:
            if run:  # Now, since the trainer closes its logger as the exception passes.
                trainer.save(run.path / f"model_{iteration}.pt")
            raise

    with bar, progress.catching_signals():
        try:
            trainer.learn(run.path if run else None, on_iteration)
        except _StopRequested:
            interrupted = True
    return {"run_dir": str(run.path) if run else None, **progress.summary(), "interrupted": interrupted}
