"""Ray-traced pictures of a model, made by Newton's camera sensor with no display or OpenGL."""

import math
from collections.abc import Sequence
from typing import Any

import newton
import numpy as np
import warp as wp
from newton.sensors import SensorCamera

from warpenv.physics.pictures import ground

wp.set_module_options({"enable_backward": False})

type Point = Sequence[float] | np.ndarray
DATA_TYPES = ("rgb", "depth", "segmentation")
_FOV = math.radians(35.0)
_TOWARDS_EYE = np.array([0.35, -0.88, 0.32])
_SUN = wp.normalize(wp.vec3(0.45, -0.35, 1.0))
_SKY = 0xF3_E7_DE
"""The colour of a miss, packed as Newton does: blue, green and red."""
_SAMPLES = 2
"""Rays along each side of a pixel."""


def framing(model: newton.Model) -> tuple[np.ndarray, float]:
    """The centre [m] and radius [m] of a ball that roughly holds one world's shapes in the default pose."""
    state = model.state()
    newton.eval_fk(model, state.joint_q, state.joint_qd, state)
    shapes = np.flatnonzero((model.shape_world.numpy() == 0) & (model.shape_type.numpy() != newton.GeoType.PLANE))
    frames = np.vstack([state.body_q.numpy(), list(wp.transform_identity())])[model.shape_body.numpy()[shapes]]
    offsets = model.shape_transform.numpy()[shapes, :3]
    points = [wp.transform_point(wp.transform(*frame), wp.vec3(*at)) for frame, at in zip(frames, offsets, strict=True)]
    centres = np.array(points or [wp.vec3()])
    centre = (centres.min(axis=0) + centres.max(axis=0)) / 2
    reach = np.linalg.norm(centres - centre, axis=1) + 0.6 * model.shape_collision_radius.numpy()[shapes]
    return centre, float(reach.max(initial=0.35))


def looking(eye: Point, target: Point, up: Point | None = None) -> wp.transform:
    """The pose of a camera, which looks along its -z. Unless given, up is z, or y when looking along z."""
    back = wp.vec3(*eye) - wp.vec3(*target)
    if wp.length(back) == 0:
        raise ValueError(f"A camera at {tuple(eye)} cannot look at its own position")
    back = wp.normalize(back)
    if up is None:
        up = (0, 0, 1) if abs(back[2]) < 0.99999 else (0, 1, 0)
    right = wp.cross(wp.normalize(wp.vec3(*up)), back)
    if wp.length(right) < 1e-3:
        raise ValueError(f"up must point across the line from pos to look_at, and {tuple(up)} does not")
    right = wp.normalize(right)
    return wp.transform(wp.vec3(*eye), wp.quat_from_matrix(wp.matrix_from_cols(right, wp.cross(back, right), back)))


def _sensor(model: newton.Model, *, lit: bool, **config: object) -> SensorCamera:
    if not model.bvh_shape_count_enabled:  # Once only: another camera's graph may point into it.
        model.bvh_build_shapes(model.state())
    sensor = SensorCamera(
        model,
        default_render_config=SensorCamera.RenderConfig(enable_particles=False, **config),
        default_clear_data=SensorCamera.ClearData(clear_color=_SKY, clear_depth=math.inf),
        load_textures=False,
    )
    if lit:
        sensor.create_default_light(direction=-_SUN, color=(0.85, 0.82, 0.76))
        sensor.set_ambient_light((0.42, 0.45, 0.5), (0.22, 0.21, 0.2))
    return sensor


@wp.kernel
def _unpack(
    views: wp.array[int],
    packed: wp.array3d[wp.uint32],
    shapes: wp.array3d[wp.uint32],
    labels: wp.array[int],
    rgb: wp.array3d[wp.vec3ub],
    segmentation: wp.array3d[int],
) -> None:
    """Turn Newton's colours and shapes into three bytes and a label. Either may be absent."""
    world, row, column = wp.tid()
    if views[world] < 0:
        return
    if rgb:
        color = packed[world, row, column]
        green, blue = color >> wp.uint32(8), color >> wp.uint32(16)
        rgb[world, row, column] = wp.vec3ub(wp.uint8(color), wp.uint8(green), wp.uint8(blue))
    if segmentation:
        shape, label = int(shapes[world, row, column]), 0
        if shape >= 0:
            label = labels[shape]
        segmentation[world, row, column] = label


class WorldCameras:
    """One camera in every world, which starts at `pos` [m] and faces `look_at` [m], with vertical field `fov` [rad].

    It renders the `data_types`, each into a buffer of shape (worlds, height * width), top row first. Segmentation needs
    `labels`: one for each of the model's shapes, and then one for the terrain.

    Attributes:
        rgb: Three bytes of sRGB.
        depth: The distance [m] along the viewing axis. It is infinite where a ray meets nothing within `far` [m].
        segmentation: The label of what a ray meets, and 0 at a miss.
        start: The pose that it starts in. It looks along its -z.
        poses: Per world, where it is.
        views: Per world, its own index, or `SKIP` to leave its images as they are.
    """

    SKIP = int(SensorCamera.WorldRenderFlag.DISABLE_PRESERVE)

    def __init__(
        self,
        model: newton.Model,
        width: int,
        height: int,
        pos: Point,
        look_at: Point,
        fov: float,
        far: float,
        *,
        up: Point | None = None,
        data_types: Sequence[str] = ("depth",),
        labels: np.ndarray | None = None,
    ) -> None:
        worlds, device, order = model.world_count, model.device, SensorCamera.RenderOrder.VIEW_PRIORITY
        self._model, self._far, self._terrain = model, far, getattr(model, "terrain", None)
        self._shape, self.start = (worlds, height, width), looking(pos, look_at, up)
        self._sensor = _sensor(model, lit="rgb" in data_types, max_distance=far, render_order=order)
        self._rays = SensorCamera.compute_camera_rays_pinhole(width, height, fov=fov, device=device)
        self._labels = None if labels is None else wp.array(labels, dtype=int, device=device)
        self.poses = wp.full(worlds, self.start, dtype=wp.transform, device=device)
        self.views = wp.array(np.arange(worlds), dtype=wp.int32, device=device)

        def image(data_type: str, dtype: Any, anyway: bool = False) -> Any:
            return wp.zeros(self._shape, dtype=dtype, device=device) if anyway or data_type in data_types else None

        self._packed, self._rgb = image("rgb", wp.uint32), image("rgb", wp.vec3ub)
        self._shapes, self._segmentation = image("segmentation", wp.uint32), image("segmentation", int)
        self._depth = image("depth", float, anyway=bool(self._terrain))  # It says where the terrain is in front.
        self.rgb, self.depth, self.segmentation = (
            None if buffer is None else buffer.reshape((worlds, height * width))
            for buffer in (self._rgb, self._depth, self._segmentation)
        )

    def update(self, state: newton.State) -> None:
        """Render the worlds in `views`. It can be captured."""
        device, images = self._model.device, [self._rgb, self._segmentation]
        outputs = {"color_image": self._packed, "forward_depth_image": self._depth, "shape_index_image": self._shapes}
        self._model.bvh_refit_shapes(state)
        self._sensor.update(state, self.poses, self._rays, world_indices=self.views, **outputs)
        if any(image is not None for image in images):
            args = [self.views, self._packed, self._shapes, self._labels, *images]
            wp.launch(_unpack, self._shape, args, device=device)
        if self._terrain:
            args = [self._terrain.grid, self.poses, self._rays, self.views, self._far, _SUN, self._labels, self._depth]
            wp.launch(ground.add_ground, self._shape, [*args, *images], device=device)


@wp.kernel
def _develop(
    lit: wp.array3d[wp.vec3],
    depth: wp.array3d[float],
    shape: wp.array3d[wp.uint32],
    shape_type: wp.array[wp.int32],
    rays: wp.array4d[wp.vec3],
    pose: wp.transform,
    tile: float,
    haze: float,
    image: wp.array3d[wp.uint8],
) -> None:
    """Chequer the planes, fade into the sky with distance, average each pixel's rays and encode as sRGB."""
    row, column = wp.tid()
    total = wp.vec3()
    for y in range(row * _SAMPLES, (row + 1) * _SAMPLES):
        for x in range(column * _SAMPLES, (column + 1) * _SAMPLES):
            direction = wp.transform_vector(pose, rays[y, x, 0, 1])
            color = wp.lerp(wp.vec3(0.74, 0.81, 0.9), wp.vec3(0.25, 0.45, 0.85), wp.max(direction[2], 0.0))
            distance = depth[0, y, x]
            if wp.isfinite(distance):
                surface = lit[0, y, x]
                index = int(shape[0, y, x])
                if index >= 0 and shape_type[index] == wp.static(int(newton.GeoType.PLANE)):
                    hit = (wp.transform_get_translation(pose) + distance * direction) / tile
                    if (int(wp.floor(hit[0]) + wp.floor(hit[1])) & 1) == 1:
                        surface *= 0.78
                color = wp.lerp(color, surface, wp.exp(-wp.pow(distance / haze, 2.0)))
            total += color
    for channel in range(3):
        image[row, column, channel] = ground.as_byte(total[channel] / float(_SAMPLES * _SAMPLES))


class Camera:
    """A colour camera that frames the scene and follows its first body."""

    def __init__(self, model: newton.Model, width: int = 640, height: int = 480) -> None:
        self._model = model
        self._sensor = sensor = _sensor(model, lit=True, enable_shadows=True)
        size = (_SAMPLES * width, _SAMPLES * height)
        self._rays = SensorCamera.compute_camera_rays_pinhole(*size, fov=_FOV, device=model.device)
        self._buffers = {
            "hdr_color_image": sensor.allocate_image_color_hdr(1, *size),
            "depth_image": sensor.allocate_image_depth(1, *size),
            "shape_index_image": sensor.allocate_image_shape_index(1, *size),
        }
        self._image = wp.zeros((height, width, 3), dtype=wp.uint8, device=model.device)
        self._centre, self._radius = framing(model)
        self._home = model.body_q.numpy()[0, :3].copy()
        self._distance = 1.4 * self._radius / math.tan(_FOV / 2) / min(1.0, width / height)

    def render(self, state: newton.State, world: int = 0) -> np.ndarray:
        """A new (height, width, 3) uint8 RGB image of one world."""
        model = self._model
        first = world * (model.body_count // model.world_count)
        moved = np.nan_to_num(state.body_q[first : first + 1].numpy()[0, :3] - self._home)
        moved[2] -= np.clip(moved[2], -0.3 * self._radius, 0.3 * self._radius)  # Do not bob with a gait.
        target = self._centre + moved
        pose = looking(target + self._distance * _TOWARDS_EYE, target)
        with wp.ScopedDevice(model.device):
            model.bvh_refit_shapes(state)
            poses, worlds = wp.array([pose], dtype=wp.transform), wp.array([world], dtype=wp.int32)
            self._sensor.update(state, poses, self._rays, world_indices=worlds, **self._buffers)
            if terrain := getattr(model, "terrain", None):
                self._add_terrain(terrain.grid, pose, world)
            tile = 2.0 ** round(math.log2(self._radius * 0.7))
            look = [model.shape_type, self._rays, pose, tile, 5.0 * self._distance]
            wp.launch(_develop, self._image.shape[:2], [*self._buffers.values(), *look, self._image])
        return np.array(self._image.numpy())

    def _add_terrain(self, grid: object, pose: wp.transform, world: int) -> None:
        lit, depth, _ = self._buffers.values()
        size = depth.shape[1:]
        points, normals, blocked = (wp.empty(size, dtype=dtype) for dtype in (wp.vec3, wp.vec3, float))
        wp.launch(ground.find_ground, size, [grid, pose, self._rays, 12.0 * self._distance, depth, points, normals])
        suns, worlds = wp.full(points.size, _SUN, dtype=wp.vec3), wp.full(points.size, world, dtype=int)
        newton.intersect_ray(
            self._model,
            ray_origins=points.flatten(),
            ray_directions=suns,
            ray_worlds=worlds,
            out_dist=blocked.flatten(),
        )
        wp.launch(ground.light_ground, size, [grid, points, normals, blocked, _SUN, lit])
