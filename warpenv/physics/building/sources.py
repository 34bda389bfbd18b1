"""What an asset is made from: a robot file or a primitive shape. Lengths are in metres."""

import math
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import mujoco
import numpy as np


@dataclass(frozen=True)
class RobotFile:
    """An MJCF, URDF or USD file, or a `mujoco.MjSpec`, which is copied and never changed.

    `fixed_base=None` follows the file, in which a URDF floats unless its root link is `world`.
    `self_collisions=False` removes every contact between the file's own shapes.
    `root` names the body that stands for the asset, where the file has several trees that could.
    `scenery=False` leaves out the file's static geoms, but for its floor, as suits a file that is also the terrain.
    `attach` lists the files and primitives that are welded to it, and form one asset with it.
    """

    path: str | os.PathLike[str] | mujoco.MjSpec
    fixed_base: bool | None = None
    self_collisions: bool = True
    root: str | None = None
    scenery: bool = True
    attach: Sequence["Attachment"] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.attach, list | tuple) or not all(isinstance(one, Attachment) for one in self.attach):
            raise TypeError(f"attach takes a list of Attachment, not {self.attach!r}.")
        object.__setattr__(self, "attach", tuple(self.attach))

    @property
    def label(self) -> str:
        return f"MjSpec {self.path.modelname!r}" if isinstance(self.path, mujoco.MjSpec) else os.fspath(self.path)


@dataclass(frozen=True, kw_only=True)
class Primitive:
    """One body of uniform density, centred on its origin.

    `friction` defaults to 1, or to 0 if `fixed`: a pair takes the larger coefficient, so a fixed shape without
    any leaves the choice to whatever touches it. `mass` is in kg and `color` is RGB from 0 to 1.
    """

    mass: float = 1.0
    friction: float | None = None
    fixed: bool = False
    color: tuple[float, float, float] = (0.9, 0.55, 0.15)

    @property
    def half_size(self) -> tuple[float, ...]:
        """MuJoCo's `size` of the shape."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        if not all(0 < number < math.inf for number in (self.mass, *self.half_size)):
            raise ValueError(f"{self}: the mass and every dimension must be positive and finite")
        if not 0 <= (self.friction or 0) < math.inf:
            raise ValueError(f"{self}: friction must be finite and not negative")


@dataclass(frozen=True)
class Box(Primitive):
    """A box with full extents `size` along x, y and z."""

    size: tuple[float, float, float]

    @property
    def half_size(self) -> tuple[float, ...]:
        x, y, z = self.size
        return (x / 2, y / 2, z / 2)


@dataclass(frozen=True)
class Sphere(Primitive):
    """A ball."""

    radius: float

    @property
    def half_size(self) -> tuple[float, ...]:
        return (self.radius,)


@dataclass(frozen=True)
class _Rod(Primitive):
    radius: float
    length: float

    @property
    def half_size(self) -> tuple[float, ...]:
        return (self.radius, self.length / 2)


@dataclass(frozen=True)
class Capsule(_Rod):
    """A capsule along z. `length` is between the centres of its caps."""


@dataclass(frozen=True)
class Cylinder(_Rod):
    """A cylinder along z."""


Source = RobotFile | Box | Sphere | Capsule | Cylinder


@dataclass(frozen=True)
class Attachment:
    """A file, an `MjSpec` or a primitive whose root is welded to `mount`, a site or else a body of the parent.

    `pos` and `rot` (xyzw) are the root's pose in the mount's frame. `prefix` goes before each of its names.
    """

    source: Source | str | os.PathLike[str] | mujoco.MjSpec
    mount: str
    _: KW_ONLY
    prefix: str = ""
    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rot: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        if not isinstance(as_source(self.source), Source):
            raise TypeError(f"An Attachment takes a path, an MjSpec, a RobotFile or a primitive, not {self.source!r}.")
        if not (isinstance(self.mount, str) and isinstance(self.prefix, str)):
            raise TypeError(f"mount and prefix are strings, not {self.mount!r} and {self.prefix!r}.")
        for name, size in (("pos", 3), ("rot", 4)):
            numbers = np.asarray(value := getattr(self, name))
            if numbers.shape != (size,) or numbers.dtype.kind not in "iuf" or not np.isfinite(numbers).all():
                raise ValueError(f"{name} takes {size} finite numbers, not {value!r}.")
            object.__setattr__(self, name, tuple(map(float, numbers)))
        if abs(math.hypot(*self.rot) - 1) > 0.01:
            raise ValueError(f"rot must be a unit quaternion (xyzw), not {self.rot!r}.")


def as_source(given: Source | str | os.PathLike[str] | mujoco.MjSpec) -> Source:
    """A path or an `MjSpec` stands for its `RobotFile`."""
    return RobotFile(given) if isinstance(given, str | os.PathLike | mujoco.MjSpec) else given
