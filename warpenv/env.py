"""The batched environment: Gymnasium's vector API over the compiled step."""

import functools
import gc
import warnings
import weakref
from collections.abc import Container, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import warp as wp
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from warpenv.config import RENDER_MODES, EnvCfg
from warpenv.core.config import duplicate, require
from warpenv.core.graph import capture_unsafe
from warpenv.core.names import require_known
from warpenv.core.selection import Selection, is_mask, on_device, resolve_1d_mask, resolve_ids
from warpenv.core.snapshot import Memory, Snapshot
from warpenv.core.view import as_tensor, require_usable
from warpenv.managers.identity import identify
from warpenv.managers.outputs import Outputs
from warpenv.managers.torch_term import TorchTerm
from warpenv.stages import Stages

Observation = torch.Tensor | dict[str, torch.Tensor]
_OPEN: "weakref.WeakSet[ManagerBasedEnv]" = weakref.WeakSet()


class ManagerBasedEnv(Stages, VectorEnv):
    """All worlds of a task, with torch tensors on `device` going in and out, and same-step autoreset.

    `scene` and `sensors` hold the assets and sensors by name. `actions`, `observations[group]`, `rewards`,
    `terminations`, `events`, `commands` and `metrics` hold the terms, and `state` the tensors that they share. With a
    `terrain`, `tiles` says where each world is on it.
    """

    @capture_unsafe
    def __init__(self, cfg: EnvCfg) -> None:
        if not isinstance(cfg, EnvCfg):
            raise TypeError(f"An env is built from an EnvCfg, such as a task's function returns, not from {cfg!r}.")
        cfg.check()
        if sum(env.num_envs for env in _OPEN) > 1000:
            gc.collect()  # An env that was dropped without `close` holds its memory until a full collection.
        self.cfg = duplicate(cfg, frozen=True)
        self.num_envs, self.device, self.render_mode = cfg.num_envs, cfg.torch_device(), cfg.render_mode
        require_usable(self.device)
        mode = AutoresetMode.SAME_STEP if cfg.autoreset else AutoresetMode.DISABLED
        # Gymnasium's checker tries every listed mode, and "human" starts a server and needs an extra.
        pictures = RENDER_MODES if cfg.render_mode == "human" else ["rgb_array"]
        self.metadata = {"autoreset_mode": mode, "render_modes": pictures, "render_fps": round(1 / cfg.step_dt)}
        self._renderer: Any = None
        _OPEN.add(self)
        with torch.inference_mode(False), wp.ScopedDevice(str(self.device)):
            super().__init__(self.cfg, self.device)
            self._resetting, self._changed = wp.to_torch(self._context.resetting), wp.to_torch(self.sim.changed)
            self._rows = {name: wp.to_torch(array) for name, array in self._store.arrays.items()}
            self._memory = Memory(self._rows)
            self._torch_terms = [term for term in self._context.terms.values() if isinstance(term, TorchTerm)]
            changed = ("solver/", "episode/", "scene/joint_X_p", "scene/shape_")
            since_version_1 = [name for name in self._store.arrays if name.startswith(changed)]
            self._fresh = {name: wp.to_torch(self._store.arrays[name])[0].clone() for name in since_version_1}
            terms = self._context.terms.values()
            self._numbers = Memory(
                {f"{t.label}.{name}": n.tensor[None] for t in terms for name, n in t.numbers.items()}
            )
            self._task = {"solver": self.sim.name} | identify(self.cfg, self._context)
            self._only_group = next(iter(self.observations)) if len(self.observations) == 1 else None
            wp.synchronize_device()
            self._capture()
        self._shape = self.actions.input.shape
        spaces = {name: gym.spaces.Box(-np.inf, np.inf, group.shape) for name, group in self.observations.items()}
        self.single_observation_space = (
            self._unwrap(spaces) if self._only_group else gym.spaces.Dict(list(spaces.items()))
        )
        self.single_action_space = gym.spaces.Box(-cfg.action_clip, cfg.action_clip, (self.actions.size,))
        self._resetting.fill_(True)
        self._schedule()
        self._seed(cfg.seed, everywhere=True)
        self._restart()
        self._wait()
        self._context.health.report()

    def step(self, actions: Any) -> tuple[Any, torch.Tensor, torch.Tensor, torch.Tensor, dict[str, Any]]:
        """Advance every world by one env step.

        A world whose episode ends is reset at once: `obs` starts its next episode, and `info["final_obs"]` has the
        last observation of the old one, on the rows of `info["_final_obs"]`.
        """
        self.advance(actions)
        out = self.copy_outputs() if self.cfg.copy else self.outputs
        info = {
            "final_obs": self._unwrap(out.final_obs),
            "_final_obs": out.done,
            "final_info": {},
            "_final_info": out.done,
        }
        if self.render_mode == "human":
            self.render()
        return self._unwrap(out.obs), out.reward, out.terminated, out.truncated, info

    def advance(self, actions: Any) -> None:
        """Step, and leave the results in `outputs`. Inside a caller's CUDA graph capture, record the step there."""
        if not isinstance(actions, torch.Tensor):
            actions = as_tensor(actions)
        if actions.shape != self._shape:
            sizes = ", ".join(f"{label}: {len(span)}" for label, span in self.actions.spans.items())
            raise ValueError(
                f"Actions have shape {tuple(actions.shape)}, but {tuple(self._shape)} is needed ({sizes})."
            )
        self.actions.input.copy_(actions.detach() if actions.requires_grad else actions)
        self._step()
        self._context.health.report()

    def copy_outputs(self, device: str | None = None) -> Outputs:
        """`outputs` in new memory, from a single copy."""
        buffer = self.outputs.buffer
        if buffer.is_cpu:  # A torch copy would wake torch's threads, which then spin on the cores that the step needs.
            return self._packing.unpack(torch.from_numpy(buffer.numpy().copy()))
        return self._packing.unpack(buffer.to(device, copy=True) if device else buffer.clone())

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start new episodes, everywhere or in the worlds of the option "reset_mask" or "env_ids".

        The others stay as they are. A seed determines all that follows, so the startup events run again.
        """
        options = options or {}
        require_known("reset option", ["reset_mask", "env_ids"], *options)
        selection = options.get("env_ids")
        if options.get("reset_mask") is not None:
            if selection is not None:
                raise ValueError('Pass the option "reset_mask" or "env_ids", not both.')
            if not is_mask(selection := on_device(options["reset_mask"], self.num_envs, self.device)):
                raise TypeError('"reset_mask" must be boolean. Pass ids as the option "env_ids".')
        mask = resolve_1d_mask(selection, self.num_envs, self.device).torch
        if seed is not None:
            require("seed", seed, 0, whole=True)
        self._resetting.copy_(mask)
        if seed is not None:
            self._seed(int(seed), everywhere=selection is None or bool(mask.all()))
        self._restart()
        self._context.health.report()
        if self.render_mode == "human":
            self.render()
        return self._observation(), {}

    @property
    def step_dt(self) -> float:
        return self.cfg.step_dt

    @property
    def max_episode_length(self) -> int:
        return self.cfg.episode_steps

    @property
    def episode_length_buf(self) -> torch.Tensor:
        """Steps so far in each world's episode. Assignment copies into the buffer that the graph reads."""
        return wp.to_torch(self._context.shared.handle.episode_length)

    @episode_length_buf.setter
    def episode_length_buf(self, lengths: Any) -> None:
        self.episode_length_buf.copy_(as_tensor(lengths))

    @property
    @capture_unsafe
    def common_step_counter(self) -> int:
        """Env steps since construction, which the curriculum follows. Reading it waits for the device."""
        return int(wp.to_torch(self._context.steps)[0])

    @common_step_counter.setter
    def common_step_counter(self, steps: int) -> None:
        wp.to_torch(self._context.steps).fill_(steps)
        self._schedule()

    def curriculum_state(self) -> dict[str, Any]:
        """How far training has got, for a checkpoint: the env steps and, on a terrain, each world's level."""
        levels = {"terrain_levels": self.tiles.levels.cpu().clone()} if self.tiles else {}
        return {"env_steps": self.common_step_counter, **levels}

    def load_curriculum_state(self, state: Mapping[str, Any]) -> None:
        """Go on from there with the next reset. If there are more worlds now, the levels repeat."""
        self.common_step_counter = state["env_steps"]
        if self.tiles and (levels := state.get("terrain_levels")) is not None:
            self.tiles.levels.copy_(levels[torch.arange(self.num_envs, device=levels.device) % len(levels)])

    @property
    def capturable(self) -> bool:
        """Whether the whole step fits in one CUDA graph, as it does unless a torch term is eager."""
        return self._step.capturable

    @property
    def launches(self) -> list[str]:
        """What one step runs, in order."""
        return [call.name for call in self._step.calls]

    @functools.cached_property
    def observation_space(self) -> gym.Space:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> gym.Space:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    @capture_unsafe
    def read_log(self) -> dict[str, float]:
        """Statistics since the last call; those of episodes are absent if none has ended. Waits for the device."""
        log = self._episodes.read() | self._curriculum.read()
        if self.tiles:
            log["Curriculum/terrain_level"] = self.tiles.levels.float().mean().item()
        self._context.health.report()
        return log

    @capture_unsafe
    def snapshot(self, env_ids: Selection = None) -> Snapshot:
        """Copy all that determines the future of some worlds (ids or a mask), or of all."""
        mask = None if env_ids is None else resolve_1d_mask(env_ids, self.num_envs, self.device)
        ids = resolve_ids(mask, self.num_envs, self.device).torch
        return Snapshot(ids, self._all_memory().read(None if mask is None else ids), self._numbers.read(), self._task)

    @capture_unsafe
    def restore(self, snapshot: Snapshot, env_ids: Selection = None) -> Observation:
        """Put the snapshot's worlds, or some of them, back as they were. Returns the observations."""
        if not isinstance(snapshot, Snapshot):
            raise TypeError(f"restore takes a Snapshot, not {snapshot!r}. Read a file with Snapshot.load(path).")
        mask = None if env_ids is None else resolve_1d_mask(env_ids, self.num_envs, self.device).torch
        snapshot.require_task(self._task)
        snapshot.upgraded(self._fresh, self._old_shapes, self._numbers).write_into(
            self._all_memory(snapshot.rows), self._numbers, mask
        )
        self._changed.fill_(1)
        self.sim.forget(snapshot.env_ids if mask is None else mask)
        return self._observation()

    def describe(self) -> dict[str, Any]:
        """What a deployment must know to drive the robot as this env does, as plain data."""
        return {
            "control_period": self.step_dt,
            "dt": self.cfg.dt,
            "decimation": self.cfg.decimation,
            **self._options,
            "action_clip": self.cfg.action_clip,
            "assets": self.scene.describe(),
            "actions": self.actions.describe(),
            "commands": {name: term.describe() for name, term in self.commands.items()},
            "observations": {name: group.describe() for name, group in self.observations.items()},
        }

    @capture_unsafe
    def render(self) -> Any:
        """For "rgb_array", a sequence with a picture of each world. For "human", update the viewer in the browser."""
        if self.render_mode is None:
            warnings.warn(f"render() needs a render_mode, one of {RENDER_MODES}.", stacklevel=2)
            return None
        from warpenv.physics.pictures import viewing  # Loads the viewer's dependencies.

        self._wait()  # The step ran on torch's stream, and pictures are drawn on Warp's.
        if self.render_mode == "rgb_array":
            self._renderer = self._renderer or viewing.Camera(self.sim.model, 640, 480)
            return viewing.Pictures(self._renderer, self.sim.state, self.num_envs)
        self._renderer = self._renderer or viewing.Viewer(self.sim.model, min(self.num_envs, 16))
        return self._renderer.show(self.sim.state, self.common_step_counter * self.step_dt)

    def close_extras(self, **kwargs: Any) -> None:
        """Let go of all device memory, even while the caller still holds the env."""
        if self.render_mode == "human" and self._renderer:
            self._renderer.close()
        self._wait()
        kept = ("cfg", "num_envs", "device", "metadata", "spec", "single_observation_space", "single_action_space")
        vars(self).update(closed=True)
        _OPEN.discard(self)
        for name in vars(self).keys() - {*kept, "closed"}:
            delattr(self, name)
        gc.collect()

    def __del__(self) -> None:
        """Memory goes back by itself. Closing here would wait for the device, perhaps in the middle of a capture."""

    def __getattr__(self, name: str) -> Any:
        closed = " The env is closed." if self.closed else ""
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.{closed}")

    def _all_memory(self, among: Container[str] | None = None) -> Memory:
        """With that of the torch terms, which may put new tensors in its place at any time."""
        own = {f"{term.label}/{name}": t for term in self._torch_terms for name, t in term.memory().items()}
        own = {name: tensor for name, tensor in own.items() if among is None or name in among}
        return Memory(self._rows | own) if own else self._memory

    def _wait(self) -> None:
        """Until the device has done all its work, on whichever stream."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)

    def _capture(self) -> None:
        """Warm up, undo the warm-up, and record the graphs."""
        before = self.snapshot()
        borrowed = [(tensor, tensor.clone()) for tensor in map(wp.to_torch, self._context.borrowed)]
        self._restart.warm_up()
        self._step.warm_up()
        self.restore(before)
        for tensor, values in borrowed:
            tensor.copy_(values)
        self._episodes.read()
        self._context.health.forget()
        self._restart.capture()
        self._step.capture()

    @capture_unsafe
    def _seed(self, seed: int | None, *, everywhere: bool) -> None:
        self._context.streams.seed(seed, self._resetting)
        if everywhere:
            VectorEnv.reset(self, seed=seed)
            if seed is not None and self._torch_terms:
                torch.manual_seed(seed)
            self._on_full_seed()
        self._on_seed()

    def _observation(self) -> Observation:
        return self._unwrap({name: obs.clone() if self.cfg.copy else obs for name, obs in self.outputs.obs.items()})

    def _unwrap(self, groups: dict[str, Any]) -> Any:
        return groups[self._only_group] if self._only_group else groups
