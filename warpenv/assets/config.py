"""What a scene holds."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from warpenv.assets.actuators import ImplicitActuatorCfg
from warpenv.core.config import Config
from warpenv.physics import Source

Vec3 = tuple[float, float, float]


@dataclasses.dataclass
class Site(Config):
    """A frame that is fixed on a body."""

    body: str
    pos: Vec3 = (0.0, 0.0, 0.0)
    rot: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)


@dataclasses.dataclass
class RigidObjectCfg(Config):
    """One body, from a primitive shape or a file, and the state that a reset gives it."""

    source: Source | str | os.PathLike[str] | mujoco.MjSpec
    """A primitive, a `RobotFile`, or just the path or the `MjSpec` of one."""
    _: dataclasses.KW_ONLY
    pos: Vec3 | None = None
    """Of the root link in the world [m]. None keeps the file's."""
    rot: tuple[float, float, float, float] | None = None
    """Quaternion, xyzw."""
    lin_vel: Vec3 = (0.0, 0.0, 0.0)
    ang_vel: Vec3 = (0.0, 0.0, 0.0)
    sites: Mapping[str, Site] = dataclasses.field(default_factory=dict)
    """Besides those of the file."""


@dataclasses.dataclass(kw_only=True)
class ArticulationCfg(RigidObjectCfg):
    """A tree of bodies and joints."""

    keyframe: str | None = None
    """The name of one of the file's, which becomes the default pose. `pos`, `rot` and `joint_pos` go before it."""
    joint_pos: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """Default positions by joint pattern. Other joints start as close to 0 as their limits and leaders allow."""
    joint_vel: Mapping[str, float] = dataclasses.field(default_factory=dict)
    actuators: Sequence[ImplicitActuatorCfg] = ()
    soft_joint_pos_limit_factor: float = 1.0


@dataclasses.dataclass
class RigidObjectCollectionCfg(Config):
    """Rigid objects that are read and written together, as the bodies of one asset, in this order."""

    objects: dict[str, RigidObjectCfg]


AssetCfg = ArticulationCfg | RigidObjectCfg | RigidObjectCollectionCfg


def require_vectors(cfg: Config, *settings: str) -> None:
    """Raise unless each setting is three finite numbers or, if it is "rot", a unit quaternion."""
    for setting in settings:
        value, size = getattr(cfg, setting), 4 if setting == "rot" else 3
        if not (np.shape(value) == (size,) and np.isfinite(value).all()):
            raise ValueError(f"{setting} takes {size} finite numbers, not {value!r}.")
        if setting == "rot" and abs(math.hypot(*value) - 1) > 0.01:
            raise ValueError(f"rot must be a unit quaternion (xyzw), not {value!r}.")
