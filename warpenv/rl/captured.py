"""rsl-rl's PPO with the rollout, the returns and each gradient step replayed as CUDA graphs.

The models, storage, settings, logs and checkpoints are rsl-rl's. On a CPU the same code runs without graphs.
"""

import functools
import math
import os
import time
from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import CNNModel, MLPModel
from rsl_rl.modules import GaussianDistribution, HeteroscedasticGaussianDistribution
from rsl_rl.utils import find_nonfinite, raise_if_nonfinite, resolve_callable
from rsl_rl.utils.utils import CudaGraphCallable
from tensordict import TensorDict
from torch import Tensor

from warpenv.core.graph import is_capturing
from warpenv.rl.rsl_rl import RslRlEnv, StockRunner

Stage = Callable[..., dict[str, Tensor]]


def uncovered_setting(settings: dict[str, Any]) -> str | None:
    """Name what in rsl-rl's `settings` needs the stock runner, if anything does."""
    algorithm, actor, critic = settings["algorithm"], settings["actor"], settings["critic"]
    gaussians = (GaussianDistribution, HeteroscedasticGaussianDistribution)
    classes = [(algorithm, (PPO, CapturedPPO)), (actor, (MLPModel, CNNModel)), (critic, (MLPModel, CNNModel))]
    for part, covered in (*classes, (actor.get("distribution_cfg"), gaussians)):
        if part and resolve_callable(part["class_name"]) not in covered:
            return str(part["class_name"])
    if actor.get("network_cfg") or critic.get("network_cfg"):
        return "network_cfg"
    if algorithm.get("optimizer", "adam").lower() not in ("adam", "adamw"):
        return f"the optimizer {algorithm['optimizer']}"
    options = ("rnd_cfg", "symmetry_cfg", "torch_compile_mode")
    return next((option for option in options if algorithm.get(option) or settings.get(option)), None)


class CapturedPPO(PPO):
    """PPO that reads nothing back from the device until an iteration ends.

    Given the same storage and seed, `update` equals rsl-rl's. `collect` differs from rsl-rl's rollout in one way: a
    time-out is bootstrapped from the value of the final observation, not of the one before it.
    """

    optimizer: torch.optim.Optimizer
    learning_rate: float

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        storage = self.storage
        storage.distribution_params = (torch.zeros_like(storage.actions), torch.ones_like(storage.actions))
        self._final_obs = storage.observations.select(*_groups(self.critic)).clone()
        self._time_outs = torch.zeros_like(storage.dones, dtype=torch.bool)
        self._loss_sums = torch.zeros(3, device=self.device)
        self._on_cuda = torch.device(self.device).type == "cuda"
        # On CUDA the critic's passes run beside the actor's, unless the two share an encoder.
        separate = set(self.actor.parameters()).isdisjoint(self.critic.parameters())
        self._critic_stream = torch.cuda.Stream(self.device) if self._on_cuda and separate else None
        self._move_optimizer_to_device()

    def collect(self, env: RslRlEnv, inspect: Callable[[], None] = lambda: None) -> None:
        """Fill the storage with one rollout of `env`, its returns and its advantages.

        `inspect` runs after the rollout, while the storage still has the env's own rewards.
        """
        self._graph("rollout", functools.partial(self._rollout, env), env.unwrapped.capturable)()
        inspect()
        self._graph("returns", functools.partial(self._returns, env))()

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        """Learn from the storage, and return rsl-rl's mean losses and statistics."""
        self._loss_sums.zero_()
        # rsl-rl shuffles once per update, so every epoch sees the same mini-batches.
        batches = list(self.storage.mini_batch_generator(self.num_mini_batches, 1))
        for batch in batches * self.num_learning_epochs:
            step = self._graph(f"step of {len(batch.actions)}", self._gradient_step, not self.is_multi_gpu)
            targets = (batch.old_actions_log_prob, batch.advantages, batch.values, batch.returns)
            step(batch.observations, batch.actions, *batch.old_distribution_params, *targets)
        observations = self.storage.observations.flatten(0, 1)
        self.actor.update_normalization(observations)
        self.critic.update_normalization(observations)
        self.storage.clear()

        losses = self._loss_sums / (self.num_learning_epochs * self.num_mini_batches)
        scalars = torch.stack([*losses, self._rate, self.actor.output_std.detach().mean()])
        value, surrogate, entropy, self.learning_rate, std = scalars.tolist()
        if not math.isfinite(value + surrogate + entropy):
            raise FloatingPointError("The PPO loss is not finite: the rewards or the learning rate are too large")
        stats = {"Optimizer/learning_rate": self.learning_rate, "Model/mean_policy_std": std}
        return {"value": value, "surrogate": surrogate, "entropy": entropy}, stats

    def save(self) -> dict[str, Any]:
        """Return the state as stock PPO would."""
        state = super().save()
        for group in state["optimizer_state_dict"]["param_groups"]:
            group.update(lr=self.learning_rate, fused=None, capturable=False)
        return state

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool:
        """Restore the state of this class or of stock PPO."""
        resumes = super().load(loaded_dict, load_cfg, strict)
        self._move_optimizer_to_device()
        return resumes

    def _move_optimizer_to_device(self) -> None:
        """Keep Adam's rate and step counts on the device, and drop the graphs that point at the old ones."""
        self._rate = torch.tensor(self.learning_rate, dtype=torch.float32, device=self.device)
        self.optimizer.param_groups[0].update(lr=self._rate, fused=True)
        for state in self.optimizer.state.values():
            state["step"] = state["step"].to(self.device)
        self._graphs: dict[str, Stage] = {}

    def _graph(self, name: str, stage: Stage, capturable: bool = True) -> Stage:
        """Return `stage` as a graph. Its first call runs eagerly as the warm-up, so no work is added or skipped."""
        if name not in self._graphs:
            captured = self._on_cuda and capturable
            self._graphs[name] = CudaGraphCallable(stage, self.device, num_warmup=1) if captured else stage
        return self._graphs[name]

    def _gaussian(self, obs: TensorDict) -> tuple[Tensor, Tensor]:
        """Return the policy's mean and deviation. rsl-rl's forward pass also samples, which waits for the device."""
        self.actor.distribution.update(self.actor.mlp(self.actor.get_latent(obs)))
        return self.actor.output_distribution_params

    @torch.no_grad()
    def _rollout(self, env: RslRlEnv) -> dict[str, Tensor]:
        storage, outputs = self.storage, env.unwrapped.outputs
        obs, (means, stds) = env.batch(outputs.obs), storage.distribution_params
        storage.actions.normal_()
        for t, actions in enumerate(storage.actions):
            for name, stored in storage.observations.items():
                stored[t] = outputs.obs[name]
            means[t], stds[t] = self._gaussian(obs)
            env.unwrapped.advance(torch.addcmul(means[t], stds[t], actions, out=actions))
            for name, stored in self._final_obs.items():
                stored[t] = outputs.final_obs[name]
            storage.rewards[t, :, 0] = outputs.reward
            storage.dones[t, :, 0] = outputs.done
            self._time_outs[t, :, 0] = outputs.time_outs
        return {}

    @torch.no_grad()
    def _returns(self, env: RslRlEnv) -> dict[str, Tensor]:
        """Value the whole rollout in one pass, which is faster than one pass a step."""
        storage = self.storage
        log_probs = torch.distributions.Normal(*storage.distribution_params).log_prob(storage.actions)
        storage.actions_log_prob.copy_(log_probs.sum(-1, keepdim=True))
        storage.values.copy_(self.critic(storage.observations.flatten(0, 1)).view_as(storage.values))
        for name, final in self._final_obs.items():  # Rows without meaning would skew a batch norm.
            valid = self._time_outs.view(*final.shape[:2], *[1] * (final.ndim - 2))
            torch.where(valid, final, storage.observations[name], out=final)
        final_values = self.critic(self._final_obs.flatten(0, 1)).view_as(storage.values)
        storage.rewards += torch.where(self._time_outs, self.gamma * final_values, 0.0)
        self.compute_returns(env.batch(env.unwrapped.outputs.obs))
        return {}

    def _gradient_step(self, obs: TensorDict, *batch: Tensor) -> dict[str, Tensor]:
        actions, old_mean, old_std, old_log_prob, advantages, old_values, returns = batch
        self.optimizer.zero_grad()
        self.actor.distribution._distribution = None  # Its autograd nodes belong to the stream of the last call.
        side, device_type = self._critic_stream, torch.device(self.device).type
        with torch.autocast(device_type, torch.bfloat16, enabled=self.use_mixed_precision, cache_enabled=False):
            if side is not None:
                side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                value_loss = self._value_loss(self.critic(obs), old_values, returns)
            gaussian = self._gaussian(obs)
            if self.desired_kl is not None and self.schedule == "adaptive":
                self._adapt_rate((old_mean, old_std), gaussian)
            surrogate_loss = self._surrogate_loss(self.actor.get_output_log_prob(actions), old_log_prob, advantages)
            entropy_loss = -self.actor.output_entropy.mean()
            if side is not None:
                torch.cuda.current_stream().wait_stream(side)
        (surrogate_loss + self.value_loss_coef * value_loss + self.entropy_coef * entropy_loss).backward()
        if self.is_multi_gpu:
            self.reduce_parameters()
        torch.nn.utils.clip_grad_norm_(self.actor.parameters(), self.max_grad_norm)
        torch.nn.utils.clip_grad_norm_(self.critic.parameters(), self.max_grad_norm)
        self.optimizer.param_groups[0]["capturable"] = is_capturing()  # Fused Adam checks the flag, and needs no more.
        self.optimizer.step()
        self._loss_sums += torch.stack([value_loss, surrogate_loss, entropy_loss]).detach()
        return {}

    def _value_loss(self, values: Tensor, old_values: Tensor, returns: Tensor) -> Tensor:
        errors = (values - returns).square()
        if self.use_clipped_value_loss:
            clipped = old_values + (values - old_values).clamp(-self.clip_param, self.clip_param)
            errors = torch.max(errors, (clipped - returns).square())
        return errors.mean()

    def _surrogate_loss(self, log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor) -> Tensor:
        ratio, costs = (log_prob - old_log_prob.squeeze(-1)).exp(), -advantages.squeeze(-1)
        if self.normalize_advantage_per_mini_batch and len(costs) > 1:
            costs = (costs - costs.mean()) / (costs.std() + 1e-8)
        return torch.max(costs * ratio, costs * ratio.clamp(1.0 - self.clip_param, 1.0 + self.clip_param)).mean()

    @torch.no_grad()
    def _adapt_rate(self, old_gaussian: tuple[Tensor, Tensor], gaussian: tuple[Tensor, Tensor]) -> None:
        kl = self.actor.get_kl_divergence(old_gaussian, gaussian).mean()
        if self.is_multi_gpu:
            torch.distributed.all_reduce(kl)
            kl /= self.gpu_world_size
        rate = self._rate
        raised = torch.where((kl > 0.0) & (kl < self.desired_kl / 2.0), (rate * 1.5).clamp(max=1e-2), rate)
        torch.where(kl > self.desired_kl * 2.0, (rate / 1.5).clamp(min=1e-5), raised, out=rate)


def _groups(model: MLPModel) -> list[str]:
    return model.obs_groups + (model.obs_groups_2d if isinstance(model, CNNModel) else [])


class CapturedRunner(StockRunner):
    """A drop-in for rsl-rl's `OnPolicyRunner` that trains with `CapturedPPO`."""

    alg: CapturedPPO
    sums_episodes = True
    """Whether rsl-rl's logger adds up returns and episode lengths, which takes a few launches for each step."""

    def __init__(self, env: RslRlEnv, train_cfg: dict[str, Any], log_dir: str | None = None, device: str = "") -> None:
        if setting := uncovered_setting(train_cfg):
            raise ValueError(f"Captured PPO does not cover {setting}: use StockRunner")
        if type(env).step is not RslRlEnv.step:
            raise ValueError(f"Captured PPO would go around the step of {type(env).__name__}: use StockRunner")
        if device and torch.empty(0, device=device).device != env.device:
            raise ValueError(f"Captured PPO learns on the env's device, {env.device}, not on {device}")
        algorithm = train_cfg["algorithm"] | {"class_name": CapturedPPO}
        super().__init__(env, train_cfg | {"algorithm": algorithm}, log_dir, str(env.device))

    def learn(self, num_learning_iterations: int, init_at_random_ep_len: bool = False) -> None:
        """Train, log and save as rsl-rl's runner does."""
        env, logger = self.env, self.logger
        if init_at_random_ep_len:
            env.episode_length_buf = torch.randint_like(env.episode_length_buf, env.max_episode_length)
        self.alg.train_mode()
        if self.is_distributed:
            self.alg.broadcast_parameters()
        logger.init_logging_writer()
        first = 0 if self.current_learning_iteration is None else self.current_learning_iteration + 1
        end = first + num_learning_iterations
        log: Callable[[], None] = lambda: None  # noqa: E731
        try:
            for iteration in range(first, end):
                started = time.perf_counter()
                self.alg.collect(env, self._inspect_rollout)
                log()  # The previous iteration's, while the device is busy.
                if self.sums_episodes and logger.writer is not None:
                    for rewards, dones in zip(self._rewards, self.alg.storage.dones, strict=True):
                        logger.process_env_step(dones, {}, {"Training/mean_reward": rewards})
                torch.get_device_module(env.device).synchronize(env.device)
                collected = time.perf_counter()
                losses, stats = self.alg.update()
                seconds = (collected - started, time.perf_counter() - collected)
                self.current_learning_iteration = iteration
                for callback in self.iteration_callbacks:
                    callback(self, iteration, losses, stats)
                log = functools.partial(logger.log, iteration, first, end, *seconds, losses, stats)
                if logger.writer is not None and (iteration % self.cfg["save_interval"] == 0 or iteration == end - 1):
                    self.save(os.path.join(logger.log_dir, f"model_{iteration}.pt"))
            log()
        except BaseException:
            logger.abort_logging_writer()
            raise
        logger.stop_logging_writer()

    def _inspect_rollout(self) -> None:
        storage = self.alg.storage
        if self.sums_episodes:
            self._rewards = storage.rewards.clone()
        if self.cfg.get("check_for_nan", True):
            raise_if_nonfinite(find_nonfinite(storage.observations, storage.rewards, storage.dones))
