"""Colour, depth and segmentation images from a camera in every world, which stands still or rides on a body."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar

import warp as wp

from warpenv.assets import reads
from warpenv.assets.config import require_vectors
from warpenv.core.codegen import Code
from warpenv.core.config import Config, require
from warpenv.core.mistakes import Alarm, Mistake, report
from warpenv.core.names import Patterns, require_known
from warpenv.core.program import Host, Inline, Op
from warpenv.core.view import View
from warpenv.physics.pictures.cameras import DATA_TYPES, WorldCameras
from warpenv.sensors.segments import Segments
from warpenv.sensors.sensor import Rig, Sensor

_RGB, _DEPTH, _SEGMENTATION = map(DATA_TYPES.index, ("rgb", "depth", "segmentation"))
_NO_PIXEL = len(DATA_TYPES)


@dataclasses.dataclass
class _PinholeCfg(Config):
    width: int
    height: int
    _: dataclasses.KW_ONLY
    pos: tuple[float, float, float]
    look_at: tuple[float, float, float]
    fov: float = 1.0
    """Vertical [rad]."""
    far: float = 10.0
    """A ray that meets nothing within this distance [m] is a miss."""
    body: str | None = None
    """The body or site that it rides on. `pos` and `look_at` are then in that frame.
    Without one they count from the world's origin on the terrain."""
    asset: str | None = None
    """Whose that is. None means the scene's first."""


@dataclasses.dataclass
class CameraCfg(_PinholeCfg):
    data_types: str | Sequence[str] = DATA_TYPES
    """The images that it renders: any of "rgb", "depth" and "segmentation"."""
    _: dataclasses.KW_ONLY
    up: tuple[float, float, float] | None = None
    """What is up in the picture, in the frame of `pos`. None means its z, or its y for a camera that looks along z."""


@dataclasses.dataclass
class DepthCameraCfg(_PinholeCfg):
    """A camera that renders only depth, and has the default `up`."""

    data_types: ClassVar[Sequence[str]] = ("depth",)
    up: ClassVar[None] = None


@wp.struct
class Images:
    """A camera inside a kernel. Pixels run row by row from the top, and an image that is not rendered has none."""

    image: wp.array2d[float]
    """The depth."""
    colors: wp.array2d[wp.vec3ub]
    segments: wp.array2d[int]
    far: float
    alarm: Alarm


@wp.func
def _with_alarm(sensor: Images, alarm: Alarm) -> Images:
    sensor.alarm = alarm
    return sensor


@wp.func
def _has(sensor: Images, data_type: int, pixels: int, pixel: int) -> bool:
    if pixel >= 0 and pixel < pixels:
        return True
    report(sensor.alarm, Mistake.NOT_SENSED, wp.where(pixels == 0, data_type, _NO_PIXEL))
    return False


@wp.func
def rgb(sensor: Images, w: int, pixel: int) -> wp.vec3:
    """sRGB, from 0 to 1."""
    if not _has(sensor, _RGB, sensor.colors.shape[1], pixel):
        return wp.vec3()
    color = sensor.colors[w, pixel]
    return wp.vec3(float(color[0]), float(color[1]), float(color[2])) / 255.0


@wp.func
def depth(sensor: Images, w: int, pixel: int) -> float:
    """The distance along the view axis [m], which is infinite at a miss."""
    if not _has(sensor, _DEPTH, sensor.image.shape[1], pixel):
        return 0.0
    return sensor.image[w, pixel]


@wp.func
def segmentation(sensor: Images, w: int, pixel: int) -> int:
    """What the pixel shows, as a place in the sensor's `segment_names`."""
    if not _has(sensor, _SEGMENTATION, sensor.segments.shape[1], pixel):
        return 0
    return sensor.segments[w, pixel]


class CameraSensor(Sensor):
    """Its images are the renderer's own buffers, with the top row first."""

    def __init__(self, name: str, cfg: CameraCfg | DepthCameraCfg, rig: Rig) -> None:
        self.data_types = _checked_types(cfg)
        self._name, self._code, self._size = name, rig.code, (cfg.height, cfg.width)
        self._segments = Segments(rig.scene, rig.sim.model)
        lens = (cfg.width, cfg.height, cfg.pos, cfg.look_at, cfg.fov, cfg.far)
        labels = self._segments.of_shapes() if "segmentation" in self.data_types else None
        camera = WorldCameras(rig.sim.model, *lens, up=cfg.up, data_types=self.data_types, labels=labels)
        self._render = Host(functools.partial(camera.update, rig.sim.state), f"sensors.{name}")
        self._views, self._aim = camera.views, _aim(cfg, camera, rig)
        self.handle, self._images = Images(), {}
        self.handle.far = cfg.far
        for data_type in self.data_types:
            image, field = getattr(camera, data_type), ("colors", "image", "segments")[DATA_TYPES.index(data_type)]
            setattr(self.handle, field, rig.store.add(f"sensors.{name}/{field}", image, episodic=False))
            self._images[data_type] = View(image.reshape((-1, *self._size)))
        pixels = range(cfg.width * cfg.height)
        self.elements = {"pixel": {f"{pixel // cfg.width},{pixel % cfg.width}": pixel for pixel in pixels}}

    @property
    def rgb(self) -> View:
        """(envs, height, width, 3) bytes of sRGB."""
        return self._image("rgb")

    @property
    def depth(self) -> View:
        """(envs, height, width) distances along the view axis [m], which are infinite at a miss."""
        return self._image("depth")

    @property
    def segmentation(self) -> View:
        """(envs, height, width) places in `segment_names`."""
        return self._image("segmentation")

    @property
    def segment_names(self) -> list[str]:
        """They are "nothing", "ground", and then "asset/body" for each body of the scene."""
        return list(self._segments.names)

    def find_segments(self, patterns: Patterns) -> tuple[list[int], list[str]]:
        """The ids and names of the segments that the patterns match. An asset's name stands for all of its own."""
        return self._segments.find(patterns)

    def describe(self) -> dict[str, list[str]]:
        return {"segment_names": self.segment_names} if "segmentation" in self.data_types else {}

    def before_observations(self, mask: wp.array | None) -> list[Op]:
        view = "w" if mask is None else f"wp.where({self._code.at(mask)}, w, {WorldCameras.SKIP})"
        return [Inline(f"{self._code.at(self._views)} = {view}"), *self._aim, self._render]

    def argument(self, code: Code, alarm: str, follows_writes: bool) -> str:
        return code.call(_with_alarm, self.handle, alarm)

    def explain(self, mistake: Mistake, number: int) -> Exception:
        if number == _NO_PIXEL:
            last = len(self.elements["pixel"]) - 1
            return IndexError(f"A pixel is out of range. Those of the camera {self._name!r} count from 0 to {last}.")
        return ValueError(self._lacks(DATA_TYPES[number]))

    def _image(self, data_type: str) -> View:
        if data_type not in self._images:
            raise AttributeError(self._lacks(data_type))
        return self._images[data_type]

    def _lacks(self, data_type: str) -> str:
        return (
            f"The camera {self._name!r} renders only {' and '.join(self.data_types)}. "
            f"For {data_type}, use a CameraCfg with {data_type!r} among its data_types."
        )


def _checked_types(cfg: CameraCfg | DepthCameraCfg) -> tuple[str, ...]:
    """Raise unless the settings are sound, and return the data types."""
    require("width", cfg.width, 1, 1024, whole=True)
    require("height", cfg.height, 1, 1024, whole=True)
    require("fov, in radians,", cfg.fov, 1e-3, 3.14)
    require("far", cfg.far, 1e-6)
    require_vectors(cfg, "pos", "look_at", *([] if cfg.up is None else ["up"]))
    given = [cfg.data_types] if isinstance(cfg.data_types, str) else cfg.data_types
    if not (isinstance(given, list | tuple) and given):
        raise ValueError(f"data_types takes a list of one or more of {', '.join(DATA_TYPES)}, not {given!r}.")
    require_known("data type", DATA_TYPES, *given)
    return tuple(data_type for data_type in DATA_TYPES if data_type in given)


def _aim(cfg: _PinholeCfg, camera: WorldCameras, rig: Rig) -> list[Op]:
    """The operation that moves the camera, if it ever moves."""
    code, asset, mount = rig.code, rig.scene[cfg.asset or next(iter(rig.scene))], camera.start
    if cfg.body is not None:
        bodies, sites = asset.elements["body"], asset.elements["site"]
        require_known("body or site", bodies | sites, cfg.body)
        column, pose = (
            (bodies[cfg.body], wp.transform_identity()) if cfg.body in bodies else rig.scene.sites[sites[cfg.body]]
        )
        frame, mount = code.call(reads.pose_in_column, asset.handle, "w", column), pose * mount
    elif rig.scene.tiles:
        frame = f"wp.transform({code.call(reads.origin, asset.handle, 'w')}, wp.quat_identity())"
    else:
        return []
    return [
        Inline(f"{code.at(camera.poses)} = {frame} * wp.transform({', '.join(code.constants(float, list(mount)))})")
    ]
