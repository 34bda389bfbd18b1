"""A task: one plain dataclass."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, get_origin

import torch

from warpenv.assets.config import AssetCfg, require_vectors
from warpenv.core.config import Config, duplicate, require
from warpenv.core.names import require_known, unknown
from warpenv.managers import config as terms
from warpenv.managers.states import StateCfg
from warpenv.physics.building.part import CONES
from warpenv.physics.stepping.simulation import check_solver
from warpenv.sensors import SensorCfg
from warpenv.terrain import TerrainCfg

RENDER_MODES = ["rgb_array", "human"]
MAX_STEPS = 2**31 - 1


@dataclasses.dataclass(kw_only=True)
class EnvCfg(Config):
    """Terms, assets and sensors sit in dicts by name. A term that is None is left out."""

    scene: dict[str, AssetCfg]
    actions: dict[str, terms.ActionTerm]
    observations: dict[str, terms.ObservationGroup]
    rewards: dict[str, terms.RewardTerm] = dataclasses.field(default_factory=dict)
    terminations: dict[str, terms.TerminationTerm] = dataclasses.field(default_factory=dict)
    events: dict[str, terms.EventTerm] = dataclasses.field(default_factory=dict)
    commands: dict[str, terms.CommandTerm] = dataclasses.field(default_factory=dict)
    curriculum: dict[str, terms.CurriculumTerm] = dataclasses.field(default_factory=dict)
    metrics: dict[str, terms.MetricTerm] = dataclasses.field(default_factory=dict)
    sensors: dict[str, SensorCfg] = dataclasses.field(default_factory=dict)
    state: dict[str, StateCfg] = dataclasses.field(default_factory=dict)
    """Memory per world that terms share by its name."""
    terrain: TerrainCfg | None = None
    """Rough ground in place of the plane."""
    training: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """Per trainer, the settings that differ from its defaults."""

    num_envs: int = 4096
    device: str | torch.device | None = None
    """None means CUDA if there is one."""
    solver: str | Callable[..., Any] = "auto"
    """"fused", "mujoco", "auto" for the first of those that can run the scene, or the class of a Newton solver."""
    cone: str | None = None
    """The friction cone, "pyramidal" or "elliptic". None takes the robot files', like the next."""
    impratio: float | None = None
    """How much stiffer contacts are along their surface than across it. Higher values let a grasp creep less."""
    seed: int | None = None
    dt: float = 1 / 120
    """The physics step [s]."""
    decimation: int = 2
    """Physics steps per env step."""
    episode_length_s: float = 10.0
    """`math.inf` for no time limit."""
    action_clip: float = 10.0
    """The action space is [-action_clip, action_clip]. Actions are clipped to it before any term sees them."""
    ground: bool = True
    gravity: tuple[float, float, float] | None = None
    """None takes the robot files', and (0, 0, -9.81) if they have none."""
    max_contacts: int | None = None
    """Room for contacts in each world. None derives it from the shapes."""
    autoreset: bool = True
    copy: bool = True
    """False returns reused buffers, which the next step overwrites."""
    render_mode: str | None = None

    @property
    def step_dt(self) -> float:
        return self.dt * self.decimation

    @property
    def episode_steps(self) -> int:
        return max(1, math.ceil(min(self.episode_length_s / self.step_dt * (1 - 1e-9), MAX_STEPS)))

    def for_play(self) -> "EnvCfg":
        """A copy without observation noise and the `training_only` events. It starts on all levels of a terrain."""
        cfg = duplicate(self)
        if cfg.terrain:
            cfg.terrain.start_levels = None
        for group in cfg.observations.values():
            group.enable_corruption = False
        pushes = [name for name, term in cfg.events.items() if term and term.training_only]
        cfg.events = {name: term for name, term in cfg.events.items() if name not in pushes}
        cfg.curriculum = {
            name: term
            for name, term in cfg.curriculum.items()
            if term and not term.address.endswith(".noise")
            if term.address.rpartition(".")[0] not in [f"events.{push}" for push in pushes]
        }
        return cfg

    def check(self) -> None:
        for field in dataclasses.fields(self):
            kind, value = get_origin(field.type) or field.type, getattr(self, field.name)
            if (kind is dict and not isinstance(value, Mapping)) or (kind is bool and value not in (True, False)):
                raise TypeError(f"{field.name} must be a {kind.__name__}, not {value!r}.")
        require("num_envs", self.num_envs, 1, whole=True)
        require("dt", self.dt, 1e-7, 1)
        require("decimation", self.decimation, 1, 1000, whole=True)
        require("action_clip", self.action_clip, 1e-6, 1e6)
        if self.episode_length_s != math.inf:
            require("episode_length_s", self.episode_length_s, 1e-7)
        check_solver(self.solver, self.max_contacts)
        if self.cone is not None:
            require_known("cone", CONES, self.cone)
        if self.impratio is not None:
            require("impratio", self.impratio, 1e-3, 1e4)
        if self.seed is not None:
            require("seed", self.seed, 0, whole=True)
        if self.gravity is not None:
            require_vectors(self, "gravity")
        if not isinstance(self.terrain, TerrainCfg | None):
            raise TypeError(f'terrain is a TerrainCfg, as in TerrainCfg({{"stairs": Stairs()}}), not {self.terrain!r}.')
        if self.terrain and not self.ground:
            raise ValueError("A terrain is the ground, so it needs ground=True.")
        if self.render_mode is not None:
            require_known("render_mode", RENDER_MODES, self.render_mode)
        if not self.observations or not all(isinstance(g, terms.ObservationGroup) for g in self.observations.values()):
            raise TypeError('observations is a dict of groups, as in {"policy": ObservationGroup({"name": term})}.')

    def torch_device(self) -> torch.device:
        try:
            device = torch.device(self.device or ("cuda" if torch.cuda.is_available() else "cpu"))
        except RuntimeError:
            device = torch.device("meta")
        if device.type == "cpu":
            return torch.device("cpu")
        if device.type != "cuda" or (device.index or 0) >= torch.cuda.device_count():
            choices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
            raise ValueError(unknown("device", str(self.device), choices))
        return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
