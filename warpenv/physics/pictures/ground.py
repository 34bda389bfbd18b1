"""A terrain in pictures. Cameras trace the rays that sensors do, and the viewer gets a mesh."""

import numpy as np
import warp as wp
from newton import GeoType

from warpenv.terrain import Terrain
from warpenv.terrain.grid import Grid
from warpenv.terrain.indexing import turn_of
from warpenv.terrain.rays import MISS, cast
from warpenv.terrain.tile import Field, Solid

wp.set_module_options({"enable_backward": False})

_NUDGE = 2.0e-3
"""How far apart [m] the rays are that find a surface's normal."""

_MOST_SAMPLES = 1_000_000
"""The viewer gets every second or third sample of a terrain that has more, or fewer still."""


@wp.func
def _normal_at(grid: Grid, pose: wp.transform, direction: wp.vec3, distance: float) -> wp.vec3:
    """Where a ray from a camera meets the terrain."""
    back, sides = 25.0 * _NUDGE, wp.mat33()
    start = pose.p + direction * (distance - back)
    for k in range(2):
        aside = wp.transform_vector(pose, wp.vec3(float(1 - k), float(k), 0.0)) * _NUDGE
        sides[k] = aside + direction * (wp.min(cast(grid, start + aside, direction, 2.0 * back), 2.0 * back) - back)
    return wp.normalize(wp.cross(sides[0], sides[1]))


@wp.func
def _shaded(point: wp.vec3, normal: wp.vec3, sun: wp.vec3, shines: bool) -> wp.vec3:
    """The terrain's linear colour. It is chequered, and higher ground is a little lighter."""
    light = 0.3 + 0.14 * normal[2] + wp.where(shines, 0.8 * wp.max(wp.dot(normal, sun), 0.0), 0.0)
    square = (int(wp.floor(point[0] + 0.01) + wp.floor(point[1] + 0.01)) & 1) == 1
    shade = wp.where(square, 0.92, 1.0) * (1.0 + 0.12 * wp.sin(9.0 * point[2]))
    return wp.vec3(0.34, 0.33, 0.3) * (light * shade)


@wp.func
def as_byte(linear: float) -> wp.uint8:
    """One channel of a colour, as it is displayed."""
    return wp.uint8(255.0 * wp.pow(wp.clamp(linear, 0.0, 1.0), 1.0 / 2.2) + 0.5)


@wp.kernel
def add_ground(
    grid: Grid,
    poses: wp.array[wp.transform],
    rays: wp.array4d[wp.vec3],
    views: wp.array[int],
    far: float,
    sun: wp.vec3,
    labels: wp.array[int],
    depth: wp.array3d[float],
    rgb: wp.array3d[wp.vec3ub],
    segmentation: wp.array3d[int],
) -> None:
    """Draw the terrain where it is nearest. The last two may be absent, and its label is the last of `labels`."""
    world, row, column = wp.tid()
    if views[world] < 0:
        return
    pose, ray = poses[world], wp.normalize(rays[row, column, 0, 1])
    direction = wp.transform_vector(pose, ray)
    distance = cast(grid, pose.p, direction, far)
    if distance < MISS and -ray[2] * distance < depth[world, row, column]:
        depth[world, row, column] = -ray[2] * distance
        if segmentation:
            segmentation[world, row, column] = labels[labels.shape[0] - 1]
        if rgb:
            lit = _shaded(pose.p + direction * distance, _normal_at(grid, pose, direction, distance), sun, True)
            rgb[world, row, column] = wp.vec3ub(as_byte(lit[0]), as_byte(lit[1]), as_byte(lit[2]))


@wp.kernel
def find_ground(
    grid: Grid,
    pose: wp.transform,
    rays: wp.array4d[wp.vec3],
    far: float,
    depth: wp.array3d[float],
    points: wp.array2d[wp.vec3],
    normals: wp.array2d[wp.vec3],
) -> None:
    """Where the terrain is nearest, write its distance, a point just above it, and its normal. Elsewhere that is 0."""
    row, column = wp.tid()
    direction = wp.transform_vector(pose, wp.normalize(rays[row, column, 0, 1]))
    distance = cast(grid, pose.p, direction, wp.min(far, depth[0, row, column]))
    normals[row, column] = wp.vec3()
    points[row, column] = wp.vec3(0.0, 0.0, 1.0e6)
    if distance < MISS:
        normal = _normal_at(grid, pose, direction, distance)
        depth[0, row, column] = distance
        normals[row, column] = normal
        points[row, column] = pose.p + direction * (distance - _NUDGE) + normal * _NUDGE


@wp.kernel
def light_ground(
    grid: Grid,
    points: wp.array2d[wp.vec3],
    normals: wp.array2d[wp.vec3],
    blocked: wp.array2d[float],
    sun: wp.vec3,
    lit: wp.array3d[wp.vec3],
) -> None:
    """`blocked` is the distance to any shape towards the `sun`, or negative."""
    row, column = wp.tid()
    point, normal = points[row, column], normals[row, column]
    if wp.length_sq(normal) > 0.0:
        shines = blocked[row, column] < 0.0 and cast(grid, point, sun, 5.0) == MISS
        lit[0, row, column] = _shaded(point, normal, sun, shines)


def as_mesh(terrain: Terrain) -> tuple[np.ndarray, np.ndarray]:
    """Vertices [m] and triangles. Each face of a box has vertices of its own, so that its edges stay sharp."""
    import trimesh  # It takes a second, and only the viewer needs it.

    cube = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)])
    corners = cube.vertices[cube.faces[cube.face_normals[:, 2] > -0.5]].reshape(-1, 3)
    boxes = terrain.pieces[: len(terrain.boxes)]
    vertices = (boxes["lower"][:, None] + corners * (boxes["upper"] - boxes["lower"])[:, None]).reshape(-1, 3)
    stride = int(np.ceil(np.sqrt(sum(field.heights.size for field in terrain.fields) / _MOST_SAMPLES)))
    parts = [(vertices, np.arange(len(vertices)).reshape(-1, 3))]
    parts += [_field_mesh(field, stride) for field in terrain.fields] + list(map(_solid_mesh, terrain.solids))
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in parts)])
    faces = [faces + start for (_, faces), start in zip(parts, starts, strict=False)]
    return np.concatenate([vertices for vertices, _ in parts]), np.concatenate(faces)


def _field_mesh(field: Field, stride: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.unique(np.r_[0:count:stride, count - 1]) for count in field.heights.shape)
    x, y = np.meshgrid(field.corner[0] + field.spacing[0] * columns, field.corner[1] + field.spacing[1] * rows)
    index = np.arange(x.size).reshape(x.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    vertices = np.stack([x, y, field.heights[np.ix_(rows, columns)]], axis=-1)
    return vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def _solid_mesh(solid: Solid) -> tuple[np.ndarray, np.ndarray]:
    import trimesh

    radius, half_length, _ = solid.size
    if solid.mesh is not None:
        mesh = trimesh.Trimesh(solid.mesh.vertices, solid.mesh.indices.reshape(-1, 3))
    elif solid.kind == GeoType.BOX:
        mesh = trimesh.creation.box(2 * solid.size)
    elif solid.kind in (GeoType.CAPSULE, GeoType.CYLINDER):
        make = trimesh.creation.capsule if solid.kind == GeoType.CAPSULE else trimesh.creation.cylinder
        mesh = make(radius=radius, height=2 * half_length)
    else:
        mesh = trimesh.creation.icosphere(2).apply_scale(radius if solid.kind == GeoType.SPHERE else solid.size)
    vertices = mesh.triangles.reshape(-1, 3) @ turn_of(solid).T + solid.position
    return vertices, np.arange(len(vertices)).reshape(-1, 3)
