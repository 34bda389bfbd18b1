"""The rsl-rl adapter, and its stock runner with safe checkpoints."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from warpenv.env import ManagerBasedEnv
from warpenv.managers.outputs import Outputs
from warpenv.rl.run import read_checkpoint, write_checkpoint
from warpenv.rl.slots import OutputSlots, actor_and_critic_groups

DEFAULT_CNN = {
    "output_channels": [16, 32, 32],
    "kernel_size": [5, 3, 3],
    "stride": 2,
    "norm": ["batch", "none", "none"],
}
"""Images bypass rsl-rl's normaliser. Without the batch norm, a small object on a bright background is not learned."""


class RslRlEnv(VecEnv):
    """An env as rsl-rl's `VecEnv`, for its PPO and SAC. Wrapping resets the env.

    What `step` returns stays valid through the next step, as rsl-rl requires, and no longer.
    """

    def __init__(self, env: ManagerBasedEnv) -> None:
        self.unwrapped = env
        self.cfg = env.cfg
        self.device = env.device
        self.num_envs = env.num_envs
        self.num_actions = env.actions.size
        self.max_episode_length = env.max_episode_length
        env.reset()
        self._slots = OutputSlots(env, self._arrange)

    @property
    def episode_length_buf(self) -> torch.Tensor:
        """Steps taken in each world's episode, shape (num_envs,). Assignment copies in place."""
        return self.unwrapped.episode_length_buf

    @episode_length_buf.setter
    def episode_length_buf(self, lengths: torch.Tensor) -> None:
        self.unwrapped.episode_length_buf = lengths

    def get_observations(self) -> TensorDict:
        """Return a copy of the present observation groups."""
        return self.batch(self.unwrapped.copy_outputs().obs)

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        """Return observations, rewards, dones and extras, which hold `time_outs` and `final_obs`."""
        self.unwrapped.advance(actions)
        obs, reward, done, extras = self._slots.take()
        return obs, reward, done, dict(extras)

    def batch(self, groups: dict[str, torch.Tensor]) -> TensorDict:
        """Return observation groups in rsl-rl's form, without a copy."""
        return TensorDict(groups, batch_size=[self.num_envs], device=self.device)

    def _arrange(self, outputs: Outputs) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        extras = {"time_outs": outputs.time_outs, "final_obs": self.batch(outputs.final_obs)}
        return self.batch(outputs.obs), outputs.reward, outputs.done, extras


def complete_settings(env: ManagerBasedEnv, settings: dict[str, Any]) -> dict[str, Any]:
    """Fill in what follows from the env: each model's observation groups, and a CNN for a model that sees images."""
    settings = copy.deepcopy(settings)
    for index, model in enumerate(("actor", "critic")):
        if model not in settings["obs_groups"]:
            settings["obs_groups"][model] = [actor_and_critic_groups(env)[index]]
        images = [name for name, group in env.outputs.obs.items() if group.ndim == 4]
        if settings[model]["class_name"] == "MLPModel" and set(images) & set(settings["obs_groups"][model]):
            settings[model] = {"cnn_cfg": DEFAULT_CNN} | settings[model] | {"class_name": "CNNModel"}
    return settings


class StockRunner(OnPolicyRunner):
    """rsl-rl's runner and learning loop, unchanged but for its checkpoints and for accepting CPU ranks.

    Checkpoints have rsl-rl's format. They are written atomically, read without unpickling arbitrary objects, and
    keep the state of the env's curriculum.
    """

    env: RslRlEnv
    current_learning_iteration: int | None

    def save(self, path: str, infos: dict[str, Any] | None = None) -> None:
        """Write a checkpoint."""
        counters = {"iter": self.current_learning_iteration, **self.env.unwrapped.curriculum_state()}
        write_checkpoint(Path(path), self.alg.save() | counters | {"infos": infos})
        self.logger.save_model(path, self.current_learning_iteration)

    def load(
        self, path: str, load_cfg: dict[str, bool] | None = None, strict: bool = True, map_location: str | None = None
    ) -> Any:
        """Read a checkpoint, ours or rsl-rl's, and return its `infos`."""
        state = read_checkpoint(Path(path), map_location or self.device)
        if self.alg.load(state, load_cfg, strict):
            self.current_learning_iteration = state["iter"]
            planned_steps = 0 if state["iter"] is None else (state["iter"] + 1) * self.cfg["num_steps_per_env"]
            self.env.unwrapped.load_curriculum_state({"env_steps": planned_steps} | state)
            self.env.unwrapped.reset()  # The episodes under way were drawn at the start of the curriculum.
        return state["infos"]

    def _configure_multi_gpu(self) -> None:
        world_size, rank = int(os.getenv("WORLD_SIZE", "1")), int(os.getenv("RANK", "0"))
        if world_size == 1 or self.device != "cpu":
            super()._configure_multi_gpu()
            return
        torch.distributed.init_process_group("gloo")
        self.is_distributed, self.gpu_world_size, self.gpu_global_rank = True, world_size, rank
        self.cfg["multi_gpu"] = {"global_rank": rank, "world_size": world_size}
