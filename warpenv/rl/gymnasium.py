"""What `gymnasium.make` and `gymnasium.make_vec` return."""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from warpenv.config import RENDER_MODES, EnvCfg
from warpenv.core.config import duplicate, require
from warpenv.env import ManagerBasedEnv
from warpenv.rl.registry import make_cfg


class BatchedEnv(ManagerBasedEnv, gym.Env):  # type: ignore[misc, override]
    """The batched env, as the `gymnasium.Env` that `gymnasium.make` insists on."""


class SingleEnv(gym.Env):
    """One ordinary env with NumPy arrays, which the caller resets. `batched` is the one-world env inside."""

    def __init__(self, cfg: EnvCfg) -> None:
        cfg = duplicate(cfg)
        cfg.num_envs, cfg.autoreset = 1, False
        self.batched = ManagerBasedEnv(cfg)
        self.observation_space = self.batched.single_observation_space
        self.action_space = self.batched.single_action_space
        self.render_mode = cfg.render_mode
        self.metadata = {key: self.batched.metadata[key] for key in ("render_modes", "render_fps")}
        # One transfer brings all of a step's results to the host, where NumPy views of them wait.
        self._host = self.batched.copy_outputs("cpu")
        self._obs = {name: obs.numpy()[0] for name, obs in self._host.obs.items()}
        self._results = [x.numpy() for x in (self._host.reward, self._host.terminated, self._host.truncated)]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.batched.reset(seed=seed, options=options)
        return self._fetch(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = np.array(action, dtype=np.float32)
        if action.shape != self.action_space.shape:
            raise ValueError(f"The action has shape {action.shape}, but {self.action_space.shape} is needed.")
        self.batched.advance(torch.from_numpy(action[None]))
        if self.render_mode == "human":
            self.render()
        obs, (reward, terminated, truncated) = self._fetch(), self._results
        return obs, reward.item(), terminated.item(), truncated.item(), {}

    def render(self) -> Any:
        frames = self.batched.render()
        return frames[0] if frames else None

    def close(self) -> None:
        self.batched.close()

    def _fetch(self) -> Any:
        self._host.buffer.copy_(self.batched.outputs.buffer)
        groups = {name: obs.copy() for name, obs in self._obs.items()}
        return groups if len(groups) > 1 else groups.popitem()[1]


def make(task: str, **overrides: Any) -> gym.Env:
    # `gymnasium.make`, the caller, keeps this keyword for a wrapper, which would turn a batch's flags into one bool.
    caller = sys._getframe(1).f_locals
    steps = caller.get("max_episode_steps")
    if steps is None and "env_spec" in caller:
        steps = caller["env_spec"].max_episode_steps
    cfg = _limited(make_cfg(task, **overrides), None if steps == -1 else steps)
    if "num_envs" in overrides and steps not in (None, -1):
        raise ValueError("gymnasium.make cannot limit the steps of a batch. Use gymnasium.make_vec instead.")
    return BatchedEnv(cfg) if "num_envs" in overrides else SingleEnv(cfg)


vars(make)["metadata"] = {"render_modes": RENDER_MODES}  # From this, Gymnasium derives "rgb_array_list".


def make_vec(task: str, max_episode_steps: int | None = None, **overrides: Any) -> ManagerBasedEnv:
    return ManagerBasedEnv(_limited(make_cfg(task, **overrides), max_episode_steps))


def _limited(cfg: EnvCfg, max_episode_steps: int | None) -> EnvCfg:
    if max_episode_steps is not None:
        require("max_episode_steps", max_episode_steps, 1, whole=True)
        cfg.episode_length_s = max_episode_steps * cfg.step_dt
    return cfg
