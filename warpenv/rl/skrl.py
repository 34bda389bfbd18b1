"""The skrl adapter, a PPO that bootstraps time-outs correctly, and the trainer that `warpenv train` builds on them."""

import copy
import math
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import torch
from rsl_rl.modules import MLP
from rsl_rl.utils.logger import Logger
from skrl.agents.torch.ppo import PPO
from skrl.envs.wrappers.torch import Wrapper
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, GaussianMixin, Model
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.resources.schedulers.torch import KLAdaptiveLR
from torch import Tensor

from warpenv.env import ManagerBasedEnv
from warpenv.managers.outputs import Outputs
from warpenv.rl.run import read_checkpoint, write_checkpoint
from warpenv.rl.slots import OutputSlots, actor_and_critic_groups

Step = tuple[Tensor, Tensor, Tensor, Tensor, dict[str, Any]]


class SkrlEnv(Wrapper):
    """An env as skrl's `Wrapper`. Observations are the `policy` group and states the `critic` group, both flat.

    `truncated` marks time-outs only, and `info` holds `final_obs` and `final_state`. skrl's own agents read neither,
    so train with `BootstrappedPPO`. What `step` returns stays valid through the next step, and no longer.
    """

    def __init__(self, env: ManagerBasedEnv) -> None:
        super().__init__(env)
        self._policy_group, critic_group = actor_and_critic_groups(env)
        self._state_group = critic_group if critic_group != self._policy_group else None
        self._slots = OutputSlots(env, self._arrange)
        self._state: Tensor | None = None

    @property
    def observation_space(self) -> gymnasium.Space:
        """One world's observation."""
        return self._space(self._policy_group)

    @property
    def state_space(self) -> gymnasium.Space | None:
        """One world's critic input, if the task has a `critic` group."""
        return self._space(self._state_group) if self._state_group else None

    @property
    def action_space(self) -> gymnasium.Space:
        """One world's action."""
        return self._env.single_action_space

    def reset(self) -> tuple[Tensor, dict[str, Any]]:
        """Reset every world."""
        self._env.reset()
        (obs, *_), self._state = self._slots.take()
        return obs, {}

    def step(self, actions: Tensor) -> Step:
        """Return observations, then rewards, terminations and time-outs of shape (num_envs, 1), then `info`."""
        self._env.advance(actions)
        (obs, reward, terminated, time_outs, info), self._state = self._slots.take()
        return obs, reward, terminated, time_outs, dict(info)

    def state(self) -> Tensor | None:
        """Return the critic's input after the latest step or reset."""
        return self._state

    def render(self, *args: Any, **kwargs: Any) -> Any:
        """Render as the env's `render_mode` says. skrl's trainers call this on every step."""
        return self._env.render() if self._env.render_mode else None

    def close(self) -> None:
        """Close the env."""
        self._env.close()

    def _space(self, group: str) -> gymnasium.Space:
        return gymnasium.spaces.Box(-math.inf, math.inf, (self._env.outputs.obs[group][0].numel(),))

    def _arrange(self, outputs: Outputs) -> tuple[Step, Tensor | None]:
        def flat(groups: dict[str, Tensor], name: str | None) -> Any:
            return groups[name].view(self.num_envs, -1) if name else None

        obs, final_obs = flat(outputs.obs, self._policy_group), flat(outputs.final_obs, self._policy_group)
        info = {"final_obs": final_obs, "final_state": flat(outputs.final_obs, self._state_group)}
        step = (obs, outputs.reward[:, None], outputs.terminated[:, None], outputs.time_outs[:, None], info)
        return step, flat(outputs.obs, self._state_group)


class BootstrappedPPO(PPO):
    """skrl's PPO, where a time-out ends the advantage sum and earns the discounted value of the final observation."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cfg.time_limit_bootstrap = False  # It would value the observation after the reset.

    def record_transition(self, *, terminated: Tensor, truncated: Tensor, infos: dict[str, Any], **rest: Any) -> None:
        """Store a step of a `SkrlEnv`."""
        super().record_transition(terminated=terminated | truncated, truncated=truncated, infos=infos, **rest)
        if self.training:
            observations = self._observation_preprocessor(infos["final_obs"])
            inputs = {"observations": observations, "states": self._state_preprocessor(infos["final_state"])}
            values = self._value_preprocessor(self.value.act(inputs, role="value")[0].detach(), inverse=True)
            stored = self.memory.get_tensor_by_name("rewards")[self.memory.memory_index - 1]
            stored.addcmul_(values, truncated, value=self.cfg.discount_factor)


class _Actor(GaussianMixin, Model):
    def __init__(self, hidden_dims: list[int], activation: str, init_std: float, **spaces: Any) -> None:
        Model.__init__(self, **spaces)
        GaussianMixin.__init__(self)
        self.net = MLP(self.num_observations, self.num_actions, hidden_dims, activation)
        self.log_std = torch.nn.Parameter(torch.full((self.num_actions,), math.log(init_std)))

    def compute(self, inputs: dict[str, Tensor], role: str = "") -> tuple[Tensor, dict[str, Tensor]]:
        return self.net(inputs["observations"]), {"log_std": self.log_std}


class _Critic(DeterministicMixin, Model):
    def __init__(self, hidden_dims: list[int], activation: str, **spaces: Any) -> None:
        Model.__init__(self, **spaces)
        DeterministicMixin.__init__(self)
        self.net = MLP(self.num_states or self.num_observations, 1, hidden_dims, activation)

    def compute(self, inputs: dict[str, Tensor], role: str = "") -> tuple[Tensor, dict[str, Tensor]]:
        return self.net(inputs["states" if self.num_states else "observations"]), {}


class _ExportedActor(torch.nn.Sequential):
    """The normaliser and the mean network on the CPU, with the members that rsl-rl's ONNX wrappers have."""

    input_names = ("obs",)
    output_names = ("actions",)

    def get_dummy_inputs(self) -> tuple[Tensor]:
        return (torch.zeros(1, self.get_parameter("1.0.weight").shape[1]),)


class SkrlTrainer:
    """`BootstrappedPPO` with separate actor and critic MLPs, as a `warpenv.rl.trainers.Trainer`."""

    def __init__(self, env: ManagerBasedEnv, settings: dict[str, Any]) -> None:
        self.env = SkrlEnv(env)
        self.settings = settings
        self.completed = 0
        self.steps_per_iteration = settings["rollouts"]
        self._unwrapped = env

        cfg = {
            key: value for key, value in settings.items() if key not in ("max_iterations", "save_interval", "logger")
        }
        network = cfg.pop("hidden_dims"), cfg.pop("activation")
        spaces = {name: getattr(self.env, name) for name in ("observation_space", "state_space", "action_space")}
        spaces["device"] = env.device
        models: dict[str, Model] = {
            "policy": _Actor(*network, cfg.pop("init_std"), **spaces),
            "value": _Critic(*network, **spaces),
        }
        if cfg.pop("normalize"):
            for name, size in (
                ("observation", self.env.observation_space),
                ("state", self.env.state_space),
                ("value", 1),
            ):
                if size is not None:
                    cfg[f"{name}_preprocessor"] = RunningStandardScaler
                    cfg[f"{name}_preprocessor_kwargs"] = {"size": size, "device": env.device}
        if desired_kl := cfg.pop("desired_kl"):
            cfg["learning_rate_scheduler"] = KLAdaptiveLR
            cfg["learning_rate_scheduler_kwargs"] = {"kl_threshold": desired_kl}
        cfg["experiment"] = {"write_interval": 0, "checkpoint_interval": 0}  # skrl's logging syncs on every step.
        memory = RandomMemory(memory_size=self.steps_per_iteration, num_envs=env.num_envs, device=env.device)
        for model in models.values():
            model.to(env.device)  # skrl broadcasts the parameters to other processes before it moves them.
        self.agent = BootstrappedPPO(models=models, memory=memory, cfg=cfg, **spaces)
        self.agent.init()
        layers = [self.agent.checkpoint_modules.get("observation_preprocessor", torch.nn.Identity())]
        self._actor = _ExportedActor(*layers, models["policy"].net)

    def learn(self, log_dir: Path | None, on_iteration: Callable[[int], dict[str, float]]) -> None:
        """Train up to `max_iterations`."""
        env, agent, last = self._unwrapped, self.agent, self.settings["max_iterations"] - 1
        agent.enable_training_mode(True)
        obs, _ = self.env.reset()
        env.episode_length_buf = torch.randint_like(env.episode_length_buf, env.max_episode_length)
        logger = Logger(log_dir and str(log_dir), self.settings, env.cfg, env.num_envs, False, 1, 0, str(env.device))
        logger.git_status_repos = []
        logger.init_logging_writer()
        writer = logger.writer
        try:
            for iteration in range(self.completed, last + 1):
                for step in range(iteration * self.steps_per_iteration, (iteration + 1) * self.steps_per_iteration):
                    obs = self.interact(obs, timestep=step, timesteps=(last + 1) * self.steps_per_iteration)
                stats = {tag.replace(" / ", "/"): statistics.fmean(log) for tag, log in agent.tracking_data.items()}
                agent.tracking_data.clear()
                if not math.isfinite(sum(stats.values())):
                    raise FloatingPointError("The PPO loss is not finite")
                self.completed = iteration + 1
                stats |= on_iteration(iteration)
                if writer and log_dir:
                    for tag, value in stats.items():
                        writer.add_scalar(tag, value, iteration)
                    if iteration % self.settings["save_interval"] == 0 or iteration == last:
                        self.save(file := log_dir / f"model_{iteration}.pt")
                        logger.save_model(str(file), iteration)
        except BaseException:
            logger.abort_logging_writer()
            raise
        else:
            logger.stop_logging_writer()
        finally:
            if hasattr(writer, "close"):
                writer.close()

    def interact(self, obs: Tensor, **clock: Any) -> Tensor:
        """Take one step, learn if it completes a rollout, and return the next observation."""
        with torch.no_grad():
            before: dict[str, Any] = {"observations": obs, "states": self.env.state()}
            actions, _ = self.agent.act(**before, **clock)
            obs, rewards, terminated, truncated, infos = self.env.step(actions)
            after: dict[str, Any] = {
                "next_observations": obs,
                "next_states": self.env.state(),
                "rewards": rewards,
                "infos": infos,
            }
            self.agent.record_transition(
                actions=actions, terminated=terminated, truncated=truncated, **before, **after, **clock
            )
        self.agent.post_interaction(**clock)
        return obs

    def save(self, path: Path) -> None:
        """Write a checkpoint: skrl's own entries and our counters."""
        modules = {name: module.state_dict() for name, module in self.agent.checkpoint_modules.items()}
        write_checkpoint(path, modules | {"iter": self.completed - 1, **self._unwrapped.curriculum_state()})

    def load(self, path: Path) -> None:
        """Read a checkpoint."""
        state = read_checkpoint(path, "cpu")
        for name, module in self.agent.checkpoint_modules.items():
            module.load_state_dict(state[name])
        self.completed = state["iter"] + 1
        self._unwrapped.load_curriculum_state(state)

    @torch.no_grad()
    def act(self, obs: dict[str, Tensor]) -> Tensor:
        """Return the policy's mean action."""
        return self._actor(obs["policy"].flatten(1))

    def reset(self, dones: Tensor | None = None) -> None:
        """Do nothing: the policy has no memory."""

    def exportable(self) -> tuple[Any, dict[str, list[str]]]:
        """Return a CPU copy of the policy, and the observation groups of its input."""
        return copy.deepcopy(self._actor).cpu().eval(), {"obs": ["policy"]}
