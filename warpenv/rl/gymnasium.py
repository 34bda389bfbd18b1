"""What `gymnasium.make` and `gymnasium.make_vec` return."""

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import warp as wp

from warpenv.config import RENDER_MODES, EnvCfg
from warpenv.core.config import duplicate, require
from warpenv.env import ManagerBasedEnv
from warpenv.rl.registry import make_cfg


class Pictures(Sequence[np.ndarray]):
    """A picture of each world at one moment. Only those that are asked for are drawn."""

    def __init__(self, camera: Any, poses: torch.Tensor, worlds: int) -> None:
        self._camera, self._state, self._worlds = (
            camera,
            SimpleNamespace(body_q=wp.from_torch(poses, wp.transform)),
            worlds,
        )
        self._drawn: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return self._worlds

    def __getitem__(self, index: Any) -> Any:
        world = range(self._worlds)[index]
        if isinstance(world, range):
            return [self[each] for each in world]
        if world not in self._drawn:
            self._drawn[world] = self._camera.render(self._state, world)
        return self._drawn[world]


class VectorEnv(ManagerBasedEnv):
    """The batched env, with what Gymnasium's wrappers expect of one beyond the step's results."""

    _camera: Any = None

    def step(self, actions: Any) -> tuple[Any, torch.Tensor, torch.Tensor, torch.Tensor, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(actions)
        info["final_info"], info["_final_info"] = {}, info["_final_obs"]
        if self.render_mode == "human":
            self.render()
        return obs, reward, terminated, truncated, info

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        result = super().reset(seed=seed, options=options)
        if self.render_mode == "human":
            self.render()
        return result

    def render(self) -> Any:
        """For "rgb_array", a sequence with a picture of each world. For "human", update the viewer in the browser."""
        if self.render_mode != "rgb_array":
            return super().render()
        from warpenv.physics.pictures.cameras import Camera

        self._camera = self._camera or Camera(self.sim.model)
        poses = wp.to_torch(self.sim.state.body_q).clone()
        torch.get_device_module(self.device).synchronize(self.device)  # The camera reads on Warp's stream.
        return Pictures(self._camera, poses, self.num_envs)


class BatchedEnv(VectorEnv, gym.Env):  # type: ignore[misc, override]
    """The batched env, as the `gymnasium.Env` that `gymnasium.make` insists on."""


class SingleEnv(gym.Env):
    """One ordinary env with NumPy arrays, which the caller resets. `batched` is the one-world env inside."""

    def __init__(self, cfg: EnvCfg) -> None:
        cfg = duplicate(cfg)
        cfg.num_envs, cfg.autoreset = 1, False
        self.batched = VectorEnv(cfg)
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


def make_vec(task: str, max_episode_steps: int | None = None, **overrides: Any) -> VectorEnv:
    return VectorEnv(_limited(make_cfg(task, **overrides), max_episode_steps))


def _limited(cfg: EnvCfg, max_episode_steps: int | None) -> EnvCfg:
    if max_episode_steps is not None:
        require("max_episode_steps", max_episode_steps, 1, whole=True)
        cfg.episode_length_s = max_episode_steps * cfg.step_dt
    return cfg
