"""Rays from bodies or sites. Each is cast when it is read, so no reading can be stale."""

# mypy: disable-error-code="call-arg"
import dataclasses
from typing import Any

import newton
import numpy as np
import warp as wp

from warpenv.assets import Asset, reads
from warpenv.assets.columns import body_column, site_column
from warpenv.assets.config import require_vectors
from warpenv.core.binding import compiled_in
from warpenv.core.config import Config, require
from warpenv.core.mistakes import Mistake, report
from warpenv.core.names import Patterns, match, require_known
from warpenv.core.program import natural, opaque
from warpenv.core.read import Reader
from warpenv.core.view import View
from warpenv.sensors.patterns import MAX_RAYS, GridPattern, LidarPattern, Pattern
from warpenv.sensors.sensor import AssetSensor, Rig
from warpenv.terrain.rays import MISS, cast, height_under, hit_shape

ALIGNMENTS = ("yaw", "body", "world")
_YAW, _BODY = 0, 1
_LIFT = 20.0

NO_TARGETS, NO_SLANT = "#define NO_TARGETS\n", "#define NO_SLANT\n"
"""Preambles that save a kernel the time to compile rays against shapes, and rays that do not point straight down."""


@dataclasses.dataclass
class RayCasterCfg(Config):
    """The pattern sits on each of the `bodies` or `sites`, or else on the root. It sees the ground and `targets`."""

    pattern: Pattern = dataclasses.field(default_factory=GridPattern)
    _: dataclasses.KW_ONLY
    bodies: Patterns = None
    sites: Patterns = None
    asset: str | None = None
    """None means the scene's first."""
    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The pattern's centre [m], in its aligned axes."""
    alignment: str | None = None
    """The pattern turns with the frame's "yaw", with the whole "body", or not at all: "world". None is "body" for a
    lidar, and "yaw" for the others."""
    max_distance: float = 10.0
    """A ray that meets nothing within this distance [m] is a miss, and reads as this."""
    lift: float | None = None
    """Rays start so far [m] behind the pattern, so ground above it reads as a negative distance. None is 20 for rays
    that always point straight down, and otherwise 0."""
    targets: Patterns = ()
    """The assets whose colliders the rays see. They never see the body that they sit on."""


@compiled_in
@wp.struct
class RayLayout:
    per_frame: int
    alignment: int
    is_vertical: bool
    on_sites: bool
    targets: int


@wp.struct
class Target:
    shape: int
    body: int
    kind: int
    mesh: wp.uint64


@wp.struct
class Rays:
    """A ray caster inside a kernel. Its rays are numbered frame by frame."""

    asset: Asset
    layout: RayLayout
    bodies: wp.array[int]
    mounts: wp.array[wp.transform]
    frame_of_body: wp.array[int]
    frame_of_site: wp.array[int]
    starts: wp.array[wp.vec3]
    directions: wp.array[wp.vec3]
    targets: wp.array[Target]
    max_distance: float
    lift: float


@wp.func_native("#ifdef NO_TARGETS\nreturn false;\n#else\nreturn true;\n#endif\n")
def _may_have_targets() -> bool: ...  # type: ignore[empty-body]


@wp.func_native("#ifdef NO_SLANT\nreturn false;\n#else\nreturn true;\n#endif\n")
def _may_slant() -> bool: ...  # type: ignore[empty-body]


@wp.func
def _turned(heading: wp.vec2, v: wp.vec3) -> wp.vec3:
    return wp.vec3(heading[0] * v[0] - heading[1] * v[1], heading[1] * v[0] + heading[0] * v[1], v[2])


@wp.func
def _line(sensor: Rays, w: int, ray: int) -> tuple[wp.vec3, wp.vec3]:
    frame, k = natural(ray // sensor.layout.per_frame), natural(ray % sensor.layout.per_frame)
    pose = reads.pose_in_column(sensor.asset, w, natural(sensor.bodies[frame]))
    if sensor.layout.on_sites:
        pose = pose * sensor.mounts[frame]
    if sensor.layout.alignment == _BODY:
        return wp.transform_point(pose, sensor.starts[k]), wp.transform_vector(pose, sensor.directions[k])
    heading = wp.vec2(1.0, 0.0)
    if sensor.layout.alignment == _YAW:
        q = pose.q
        ahead = wp.vec2(1.0 - 2.0 * (q[1] * q[1] + q[2] * q[2]) + 1.0e-12, 2.0 * (q[0] * q[1] + q[2] * q[3]))
        heading = ahead * (1.0 / wp.length(ahead))
    return pose.p + _turned(heading, sensor.starts[k]), _turned(heading, sensor.directions[k])


@wp.func
def _nearest_target(sensor: Rays, w: int, own: int, origin: wp.vec3, direction: wp.vec3) -> float:
    nearest = float(MISS)
    for k in range(sensor.layout.targets):
        target = sensor.targets[k]
        pose = wp.transform(sensor.asset.scene[0].shape_transform[w, target.shape])
        if target.body >= 0:
            pose = reads.pose_in_column(sensor.asset, w, target.body) * pose
        if target.body != own:
            size = sensor.asset.scene[0].shape_scale[w, target.shape]
            nearest = wp.min(nearest, hit_shape(target.kind, pose, size, target.mesh, origin, direction))
    return nearest


@wp.func
def distance(sensor: Rays, w: int, ray: int) -> float:
    """From the ray's place in the pattern to what it meets [m]. A miss is `max_distance`."""
    start, direction = _line(sensor, w, ray)
    origin, ground = start - direction * sensor.lift, sensor.asset.scene[0].ground
    found = float(0.0)
    if not _may_slant() or sensor.layout.is_vertical:
        found = wp.max(start[2] - height_under(ground, origin), -sensor.lift)
    else:
        found = cast(ground, origin, direction, sensor.lift + sensor.max_distance) - sensor.lift
    if _may_have_targets() and sensor.layout.targets > 0:
        own = sensor.bodies[ray // sensor.layout.per_frame]
        found = wp.min(found, _nearest_target(sensor, w, own, origin, direction) - sensor.lift)
    return wp.min(found, sensor.max_distance)


@wp.func
def hit_pos_w(sensor: Rays, w: int, ray: int) -> wp.vec3:
    """A miss lies at `max_distance`."""
    start, direction = _line(sensor, w, ray)
    return start + direction * distance(sensor, w, ray)


@wp.func
def _least(sensor: Rays, w: int, frames: wp.array[int], column: int, number: int, mistake: int) -> float:
    least, frame = float(sensor.max_distance), frames[wp.max(column, 0)]
    if frame < 0 and column >= 0 and sensor.asset.of_term:
        report(sensor.asset.alarm, mistake, number)
    for k in range(opaque(sensor.layout.per_frame)):
        least = wp.min(least, distance(sensor, w, wp.max(frame, 0) * sensor.layout.per_frame + k))
    return least


@wp.func
def least_distance_of_site(sensor: Rays, w: int, site: int) -> float:
    """Among the rays on one site."""
    return _least(sensor, w, sensor.frame_of_site, site_column(sensor.asset, site), site, Mistake.SITE_NOT_SENSED)


@wp.func
def least_distance_of_body(sensor: Rays, w: int, body: int) -> float:
    return _least(sensor, w, sensor.frame_of_body, body_column(sensor.asset, body), body, Mistake.NOT_SENSED)


class RayCaster(AssetSensor):
    """Its data has a column for each ray: all those of the first of `frame_names`, then those of the next."""

    def __init__(self, name: str, cfg: RayCasterCfg, rig: Rig) -> None:
        super().__init__(handle := Rays(), cfg.asset, rig)
        starts, directions, alignment = _pattern(cfg)
        kind, targets = self._mount(cfg, rig), _targets(match("asset", cfg.targets, rig.scene), rig)
        require("The number of rays", len(self.frame_names) * len(starts), 1, MAX_RAYS)
        layout, device = handle.layout, str(rig.code.device)
        layout.per_frame, layout.alignment, layout.on_sites = len(starts), ALIGNMENTS.index(alignment), kind == "site"
        is_vertical = alignment != "body" and bool((directions[:, 2] == -1).all())
        layout.is_vertical, layout.targets = is_vertical, len(targets)
        handle.max_distance, handle.lift = cfg.max_distance, _LIFT * is_vertical if cfg.lift is None else cfg.lift
        handle.starts, handle.directions = (wp.array(x, dtype=wp.vec3, device=device) for x in (starts, directions))
        handle.targets = wp.array(targets, dtype=Target, device=device)
        rig.code.preambles -= {*[NO_TARGETS] * bool(targets), *[NO_SLANT] * (not is_vertical)}

        rays = [f"{frame}/{k}" for frame in self.frame_names for k in range(len(starts))]
        self.elements["ray"] = {ray: k for k, ray in enumerate(rays)}
        numbers = wp.array(np.arange(len(rays)), dtype=int, device=device)
        self.evaluate = Reader(handle, {"ray": numbers}, rig.code.worlds, rig.code.device)
        self._description: dict[str, Any] = {"frames": self.frame_names, "frame_kind": kind, "alignment": alignment}
        self._description |= {
            "lift": handle.lift,
            "starts": starts.round(9).tolist(),
            "directions": directions.tolist(),
        }

    def _mount(self, cfg: RayCasterCfg, rig: Rig) -> str:
        """Select the frames, and return whether each is a "body" or a "site"."""
        if cfg.bodies is not None and cfg.sites is not None:
            raise ValueError("Give bodies or sites, not both.")
        kind, device, elements = "body" if cfg.sites is None else "site", str(rig.code.device), self.asset.elements
        patterns = cfg.sites if kind == "site" else self.asset.body_names[:1] if cfg.bodies is None else cfg.bodies
        self.frame_names = match(kind, patterns, elements[kind])
        self.elements = {kind: {frame: elements[kind][frame] for frame in self.frame_names}}
        for other in ("body", "site"):
            frames, columns = np.full(max(elements[other].values(), default=0) + 1, -1), self.elements.get(other, {})
            frames[list(columns.values())] = range(len(columns))
            setattr(self.handle, f"frame_of_{other}", wp.array(frames, dtype=int, device=device))
        on_body = wp.transform_identity()
        mounts = [rig.scene.sites[k] if kind == "site" else (k, on_body) for k in self.elements[kind].values()]
        self.handle.bodies = wp.array([body for body, _ in mounts], dtype=int, device=device)
        self.handle.mounts = wp.array([mount for _, mount in mounts], dtype=wp.transform, device=device)
        return kind

    @property
    def distances(self) -> View:
        """Shape (envs, rays). A miss is `max_distance`."""
        return self.evaluate(distance)

    @property
    def ray_hits_w(self) -> View:
        """Shape (envs, rays, 3)."""
        return self.evaluate(hit_pos_w)

    def describe(self) -> dict[str, Any]:
        return self._description


def _pattern(cfg: RayCasterCfg) -> tuple[np.ndarray, np.ndarray, str]:
    if not isinstance(cfg.pattern, Pattern):
        raise TypeError(f"pattern is a GridPattern, a RingPattern or a LidarPattern, not {cfg.pattern!r}.")
    require("max_distance", cfg.max_distance, 1e-6, 1e6)
    require("lift", cfg.lift or 0, 0, 1e4)
    require_vectors(cfg, "pos")
    alignment = cfg.alignment or ("body" if isinstance(cfg.pattern, LidarPattern) else "yaw")
    require_known("alignment", ALIGNMENTS, alignment)
    starts, directions = cfg.pattern.rays()
    return starts + cfg.pos, directions, alignment


def _targets(assets: list[str], rig: Rig) -> list[Target]:
    model, targets = rig.sim.model, []
    shapes = [shape for asset in assets for shape in rig.scene.shapes_of(asset)]
    arrays = (model.shape_flags, model.shape_body, model.shape_type, model.shape_source_ptr)
    flags, bodies, kinds, meshes = (array[: max(shapes) + 1].numpy() if shapes else () for array in arrays)
    for shape in (shape for shape in shapes if flags[shape] & newton.ShapeFlags.COLLIDE_SHAPES):
        targets.append(target := Target())
        target.shape, target.body, target.kind, target.mesh = (
            shape,
            int(bodies[shape]),
            int(kinds[shape]),
            int(meshes[shape]),
        )
    return targets
