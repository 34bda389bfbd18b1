"""Depth images from a camera in every world, which stands still or rides on a body."""

import dataclasses
import functools

import warp as wp

from warpenv.assets import reads
from warpenv.assets.config import require_vectors
from warpenv.core.config import Config, require
from warpenv.core.names import require_known
from warpenv.core.program import Host, Inline, Op
from warpenv.core.view import View
from warpenv.physics.pictures.cameras import DepthCamera, looking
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
    body: str | None = None
    """The body or site that it rides on. `pos` and `look_at` are then in that frame, whose z is up in the picture.
    Without one they count from the world's origin on the terrain."""
    asset: str | None = None
    """Whose that is. None means the scene's first."""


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
        self._aim = _aim(cfg, camera, rig)
        self.handle = Depth()
        self.handle.image = rig.store.add(f"sensors.{name}/image", camera.depth, episodic=False)
        self.handle.far = cfg.far
        self.depth = View(camera.depth.reshape((-1, cfg.height, cfg.width)))
        pixels = range(cfg.width * cfg.height)
        self.elements = {"pixel": {f"{pixel // cfg.width},{pixel % cfg.width}": pixel for pixel in pixels}}

    def before_observations(self, mask: wp.array | None) -> list[Op]:
        view = "w" if mask is None else f"wp.where({self._code.at(mask)}, w, {DepthCamera.SKIP})"
        return [Inline(f"{self._code.at(self._views)} = {view}"), *self._aim, self._render]


def _aim(cfg: DepthCameraCfg, camera: DepthCamera, rig: Rig) -> list[Op]:
    """The operation that moves the camera, if it ever moves."""
    code, asset, mount = rig.code, rig.scene[cfg.asset or next(iter(rig.scene))], looking(cfg.pos, cfg.look_at)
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
