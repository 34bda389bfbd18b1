"""Depth images from a fixed camera in every world."""

import dataclasses
import functools

import warp as wp

from warpenv.assets.config import require_vectors
from warpenv.core.config import Config, require
from warpenv.core.program import Host, Inline, Op
from warpenv.core.view import View
from warpenv.physics.pictures.cameras import DepthCamera
from warpenv.sensors.sensor import Rig, Sensor


@dataclasses.dataclass
class DepthCameraCfg(Config):
    width: int
    height: int
    _: dataclasses.KW_ONLY
    pos: tuple[float, float, float]
    look_at: tuple[float, float, float]
    fov: float = 1.0
    """Vertical [rad]."""
    far: float = 10.0
    """A ray that meets nothing within this distance [m] is a miss."""


@wp.struct
class Depth:
    """A depth camera inside a kernel. Pixels run row by row from the top."""

    image: wp.array2d[float]
    far: float


class DepthSensor(Sensor):
    """`depth` is the renderer's own buffer, of shape (envs, height, width), and is infinite at a miss."""

    def __init__(self, name: str, cfg: DepthCameraCfg, rig: Rig) -> None:
        require("width", cfg.width, 1, 1024, whole=True)
        require("height", cfg.height, 1, 1024, whole=True)
        require("fov, in radians,", cfg.fov, 1e-3, 3.14)
        require("far", cfg.far, 1e-6)
        require_vectors(cfg, "pos", "look_at")
        camera = DepthCamera(rig.sim.model, cfg.width, cfg.height, cfg.pos, cfg.look_at, cfg.fov, cfg.far)
        self._render = Host(functools.partial(camera.update, rig.sim.state), f"sensors.{name}")
        self._code, self._views = rig.code, camera.views
        self.handle = Depth()
        self.handle.image = rig.store.add(f"sensors.{name}/image", camera.depth, episodic=False)
        self.handle.far = cfg.far
        self.depth = View(camera.depth.reshape((-1, cfg.height, cfg.width)))
        pixels = range(cfg.width * cfg.height)
        self.elements = {"pixel": {f"{pixel // cfg.width},{pixel % cfg.width}": pixel for pixel in pixels}}

    def before_observations(self, mask: wp.array | None) -> list[Op]:
        view = "w" if mask is None else f"wp.where({self._code.at(mask)}, w, {DepthCamera.SKIP})"
        return [Inline(f"{self._code.at(self._views)} = {view}"), self._render]
