"""How terms are wired into a task. Keywords that are not settings go to the term's function."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from warpenv.core.config import Config
from warpenv.core.names import Patterns

Range = tuple[float, float]
Reduction = Literal["sum", "mean", "max", "min"]
PerElement = float | Sequence[float] | Mapping[str, float]
"""One number, one per value, or a dict of name patterns."""


@dataclasses.dataclass(init=False)
class TermCfg(Config):
    """A function and its arguments. The function is a `wp.func` for one world, or a batched torch function."""

    supplied: ClassVar[tuple[str, ...]] = ()
    """What the manager passes itself. A torch function takes the first."""
    func: Any
    params: dict[str, Any]
    capture: bool = False
    """For a torch function: it reads only tensors, so the CUDA graph may hold it. Otherwise it runs eagerly."""

    @property
    def amid_writes(self) -> bool:
        """Whether it runs while the bodies may have yet to follow the joints. Its manager refreshes them after."""
        return False

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        return super().__new__(cls)

    def __init__(self, func: Any, *args: Any, params: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        own = dataclasses.fields(self)[3:]
        if len(args) > min(len(own), 1):
            raise TypeError(f"{type(self).__name__} takes its function's arguments as keywords.")
        keywords |= {field.name: value for field, value in zip(own, args, strict=False)}
        for field in dataclasses.fields(self)[2:]:
            if field.default is dataclasses.MISSING and field.name not in keywords:
                raise TypeError(f"{type(self).__name__} needs {field.name}=.")
            setattr(self, field.name, keywords.pop(field.name, field.default))
        if twice := keywords.keys() & (params or {}):
            raise TypeError(f"{min(twice)} is given both as a keyword and in params.")
        self.func, self.params = func, {**(params or {}), **keywords}


@dataclasses.dataclass(init=False, kw_only=True)
class ActionTerm(TermCfg):
    """Hands its function clip(action * scale + offset), once per env step."""

    supplied: ClassVar[tuple[str, ...]] = ("value", "common")
    scale: PerElement = 1.0
    offset: PerElement = 0.0
    clip: Range | Mapping[str, Range] | None = None
    size: int | None = None
    """How many actions a torch function takes."""


@dataclasses.dataclass
class PerJoint(Config):
    """An argument of a torch term, which gets it as a tensor with a number for each of the selected joints."""

    kind: ClassVar[str] = "joint"
    values: PerElement
    names: Patterns = None
    """The selection, in its order. None is all."""
    asset: str | None = None
    """None means the scene's first."""


@dataclasses.dataclass
class PerBody(PerJoint):
    kind: ClassVar[str] = "body"


@dataclasses.dataclass
class UniformNoise(Config):
    low: float
    high: float


@dataclasses.dataclass
class GaussianNoise(Config):
    std: float
    mean: float = 0.0


@dataclasses.dataclass(init=False, kw_only=True)
class ObservationTerm(TermCfg):
    """The value goes through noise, clip, scale, delay and history, in that order."""

    scale: PerElement = 1.0
    noise: UniformNoise | GaussianNoise | None = None
    clip: Range | Mapping[str, Range] | None = None
    delay: tuple[int, int] = (0, 0)
    """The lag in env steps (least, most), drawn for each world at reset."""
    delay_hold_prob: float = 1.0
    """The chance, each step, that the lag is kept and not drawn again. It grows by at most one a step."""
    history_length: int = 1


@dataclasses.dataclass
class ObservationGroup(Config):
    """Terms that are concatenated in this order. A history runs from oldest to newest."""

    terms: dict[str, ObservationTerm]
    _: dataclasses.KW_ONLY
    history_length: int | None = None
    """Overrides the terms' own."""
    history_order: Literal["term", "time"] = "term"
    """All frames of one term and then the next term, or all terms of one frame and then the next frame."""
    enable_corruption: bool = True
    """Whether the terms' noise is on."""


@dataclasses.dataclass(init=False, kw_only=True)
class RewardTerm(TermCfg):
    """Pays weight * value * step_dt."""

    weight: float
    reduce: Reduction | None = None
    """How a Warp term's elements make one value. None takes the function's own way, which by default is the sum."""


@dataclasses.dataclass(init=False, kw_only=True)
class TerminationTerm(TermCfg):
    time_out: bool = False
    """Whether it truncates the episode instead of terminating it. `time_out` and `terrain_edge` do so by default."""
    reduce: Reduction | None = None
    """By default it fires if it holds for any element. With "min" it has to hold for all."""

    def __init__(self, func: Any, *args: Any, **keywords: Any) -> None:
        if getattr(func, "__name__", "") in ("time_out", "terrain_edge") and not args:
            keywords.setdefault("time_out", True)
        super().__init__(func, *args, **keywords)


@dataclasses.dataclass(init=False, kw_only=True)
class MetricTerm(TermCfg):
    """A value that is only logged, as its mean over worlds and steps."""

    reduce: Reduction | None = None
    per_episode: Literal["last", "max", "sum"] | None = None
    """Log one value for each episode instead: that of its last step, its greatest, or the sum of all."""


@dataclasses.dataclass(init=False, kw_only=True)
class EventTerm(TermCfg):
    supplied: ClassVar[tuple[str, ...]] = ("env_mask",)
    mode: Literal["startup", "reset", "interval", "end"] = "reset"
    """A startup event runs when the env is built, and again whenever it is given a seed. An end event runs in the step
    that ends an episode, and sees all of its last state."""
    interval_range_s: Range | None = None
    is_global_time: bool = False
    """One timer for all worlds, which resets leave alone."""
    resample_interval_on_reset: bool = True
    min_step_count_between_reset: int = 0
    """A reset event skips a world until this many env steps have passed since it last ran there."""
    training_only: bool = False
    """Leave it out when a policy is played, as suits a push."""

    @property
    def amid_writes(self) -> bool:
        return self.mode != "end"


@dataclasses.dataclass(init=False, kw_only=True)
class CommandTerm(TermCfg):
    """The function returns a new command. It is called at reset, and whenever the timer runs out."""

    resampling_time_range: Range | None = None
    """In seconds. None keeps a command for the whole episode."""


@dataclasses.dataclass
class CurriculumTerm(Config):
    """Sets one number of a term from the count of env steps. Before the first milestone it has its configured value."""

    address: str
    """As in "rewards.action_rate.weight" or "commands.velocity.lin_vel_x"."""
    milestones: Mapping[int, Any]
    """The value from each step on."""
    ramp: bool = False
    """Move linearly from one milestone to the next, instead of jumping."""
