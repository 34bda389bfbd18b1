"""Ray-traced pictures of a model, made by Newton's camera sensor with no display or OpenGL."""

import math
from collections.abc import Sequence

import newton
import numpy as np
import warp as wp
from newton.sensors import SensorCamera

from warpenv.physics.pictures import ground

wp.set_module_options({"enable_backward": False})

Point = Sequence[float] | np.ndarray
_FOV = math.radians(35.0)
_TOWARDS_EYE = np.array([0.35, -0.88, 0.32])
_SUN = wp.normalize(wp.vec3(0.45, -0.35, 1.0))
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


def looking(eye: Point, target: Point) -> wp.transform:
    """The pose of a camera, which looks along its -z. Up is the world's z, or its y when looking along z."""
    back = wp.vec3(*eye) - wp.vec3(*target)
    if wp.length(back) == 0:
        raise ValueError(f"A camera at {tuple(eye)} cannot look at its own position")
    back = wp.normalize(back)
    right = wp.normalize(wp.cross(wp.vec3(0, 0, 1) if abs(back[2]) < 0.99999 else wp.vec3(0, 1, 0), back))
    return wp.transform(wp.vec3(*eye), wp.quat_from_matrix(wp.matrix_from_cols(right, wp.cross(back, right), back)))


def _sensor(model: newton.Model, **config: object) -> SensorCamera:
    if not model.bvh_shape_count_enabled:  # Once only: another camera's graph may point into it.
        model.bvh_build_shapes(model.state())
    return SensorCamera(
        model,
        default_render_config=SensorCamera.RenderConfig(enable_particles=False, **config),
        default_clear_data=SensorCamera.ClearData(clear_depth=math.inf),
        load_textures=False,
    )


class DepthCamera:
    """One camera in every world, which starts at `pos` [m] and faces `look_at` [m], with vertical field `fov` [rad].

    Attributes:
        depth: (worlds, height * width) distance [m] along the viewing axis, top row first. It is infinite where a
            ray meets nothing within `far` [m]. This is the sensor's own buffer.
        poses: Per world, where it is. It looks along its -z.
        views: Per world, its own index, or `SKIP` to leave its image as it is.
    """

    SKIP = int(SensorCamera.WorldRenderFlag.DISABLE_PRESERVE)

    def __init__(
        self, model: newton.Model, width: int, height: int, pos: Point, look_at: Point, fov: float, far: float
    ) -> None:
        self._model, self._far = model, far
        self._sensor = _sensor(model, max_distance=far, render_order=SensorCamera.RenderOrder.VIEW_PRIORITY)
        self._rays = SensorCamera.compute_camera_rays_pinhole(width, height, fov=fov, device=model.device)
        self.poses = wp.full(model.world_count, looking(pos, look_at), dtype=wp.transform, device=model.device)
        self._image = self._sensor.allocate_image_depth_forward(model.world_count, width, height)
        self.views = wp.array(np.arange(model.world_count), dtype=wp.int32, device=model.device)
        self.depth = self._image.reshape((model.world_count, height * width))

    def update(self, state: newton.State) -> None:
        """Render the worlds in `views`. It can be captured."""
        self._model.bvh_refit_shapes(state)
        self._sensor.update(state, self.poses, self._rays, world_indices=self.views, forward_depth_image=self._image)
        if terrain := getattr(self._model, "terrain", None):
            args = [terrain.grid, self.poses, self._rays, self.views, self._far, self._image]
            wp.launch(ground.add_depth, self._image.shape, args, device=self._model.device)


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
        level = wp.pow(wp.clamp(total[channel] / float(_SAMPLES * _SAMPLES), 0.0, 1.0), 1.0 / 2.2)
        image[row, column, channel] = wp.uint8(255.0 * level + 0.5)


class Camera:
    """A colour camera that frames the scene and follows its first body."""

    def __init__(self, model: newton.Model, width: int = 640, height: int = 480) -> None:
        self._model = model
        self._sensor = sensor = _sensor(model, enable_shadows=True)
        sensor.create_default_light(direction=-_SUN, color=(0.85, 0.82, 0.76))
        sensor.set_ambient_light((0.42, 0.45, 0.5), (0.22, 0.21, 0.2))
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
