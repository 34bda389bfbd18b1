"""Which tile of the terrain each world is on, and how a reset puts its free bodies on the ground there."""

from typing import Any

import newton
import numpy as np
import torch
import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import Asset
from warpenv.core.codegen import Code
from warpenv.core.program import Inline, Op, each
from warpenv.core.random import Streams
from warpenv.physics import Scene
from warpenv.physics.building.colliders import may_collide
from warpenv.terrain.grid import NOTHING
from warpenv.terrain.rays import highest_under

_NEIGHBOURS = 4
"""So many worlds in a row share a column. On a GPU they share a warp, which is fastest on one kind of ground."""

_GOLDEN = (5**0.5 - 1) / 2


@wp.struct
class Footprint:
    """A shape that can touch the ground, and its bounding box: `centre` and `extents` times its size, and a radius."""

    shape: int
    body: int
    root: int
    centre: wp.vec3
    extents: wp.mat33
    is_round: bool


@wp.func
def _measure(asset: Asset, w: int, footprint: Footprint) -> wp.vec2:
    """The height of the shape's lowest point, and how far that is above the highest ground under the shape."""
    size = asset.scene[0].shape_scale[w, footprint.shape]
    pose = asset.scene[0].body_q[w, footprint.body] * asset.scene[0].shape_transform[w, footprint.shape]
    centre, turn = wp.transform_point(pose, wp.cw_mul(footprint.centre, size)), wp.quat_to_matrix(pose.q)
    reach = wp.vec3(wp.where(footprint.is_round, size[0], 0.0))
    for axis in range(3):
        reach[axis] += wp.dot(wp.abs(turn[axis]), footprint.extents * wp.abs(size))
    lowest = centre[2] - reach[2]
    return wp.vec2(lowest, lowest - highest_under(asset.scene[0].ground, centre - reach, centre + reach))


@wp.func
def _settle(asset: Asset, w: int, body: int, footprints: wp.array[Footprint], measures: wp.array2d[wp.vec2]) -> None:
    """Move a body up or down with its tree, which then clears the terrain as it would clear level ground."""
    root, least = asset.scene[0].free_root[body], wp.vec2(-NOTHING)
    for k in range(footprints.shape[0]):
        if footprints[k].root == root:
            least = wp.min(least, measures[w, k])
    if least[1] < -0.5 * NOTHING:
        rise = least[0] - reads.origin(asset, w)[2] - least[1]
        pose = asset.scene[0].body_q[w, body]
        asset.scene[0].body_q[w, body] = wp.transform(pose.p + wp.vec3(0.0, 0.0, rise), pose.q)
        if body == root:
            coord = asset.scene[0].links[asset.scene[0].link_of_body[body]].coord + 2
            asset.scene[0].joint_q[w, coord] = asset.scene[0].joint_q[w, coord] + rise


class Tiles:
    """`levels` and `columns` have each world's row and column of the terrain. A write holds from its next reset on."""

    def __init__(self, built: Scene, asset: Asset, tile: wp.array, code: Code) -> None:
        self._terrain, self._asset, self._tile, self._code = built.model.terrain, asset, tile, code
        self.levels, self.columns = wp.to_torch(tile).unbind(1)
        spread = np.arange(code.worlds) // _NEIGHBOURS * _GOLDEN % 1  # Even for any number of worlds.
        self.columns.copy_(torch.from_numpy((spread * self._terrain.cfg.columns).astype(np.int32)))
        self._footprints = _footprints(built, asset.scene.keep[0].free_root.numpy())
        self._measures = wp.zeros((code.worlds, len(self._footprints)), dtype=wp.vec2, device=tile.device)

    @property
    def origins(self) -> torch.Tensor:
        """Where each world starts on its tile [m]. Shape (envs, 3)."""
        levels, columns, _ = self._terrain.origins.shape
        return self._terrain.origins[self.levels.clamp(0, levels - 1), self.columns.clamp(0, columns - 1)]

    def draw_levels(self, streams: Streams) -> Inline:
        (least, most), code, rng = self._terrain.cfg.start_levels, self._code, self._code.local()
        draw = f"wp.randi({rng}, {', '.join(code.constants(int, [least, most + 1]))})"
        return Inline(f"{rng} = {streams.source('terrain/level')}\n{code.at(self._tile, 0)} = {draw}")

    def settle(self) -> list[Op]:
        """It needs the bodies to have followed the joints."""
        code, footprints, measures = self._code, self._footprints, self._measures
        measure = code.call(_measure, self._asset, "w", f"{code.ref(footprints)}[k]")
        settle = code.call(_settle, self._asset, "w", "k", footprints, measures)
        bodies = len(self._asset.scene.keep[0].free_root) * bool(len(footprints))
        return [each(len(footprints), f"{code.at(measures, 'k')} = {measure}"), each(bodies, settle)]


def _footprints(built: Scene, free_root: np.ndarray) -> wp.array:
    model, shapes = built.model, np.arange(built.per_world.shape)
    kinds, bodies = (array[: max(len(shapes), 1)].numpy() for array in (model.shape_type, model.shape_body))
    grounded = may_collide(model, np.column_stack([shapes, np.full_like(shapes, model.shape_count - 1)]))
    by_size: dict[int, Any] = {
        newton.GeoType.SPHERE: np.zeros((3, 3)),
        newton.GeoType.CAPSULE: [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
        newton.GeoType.CYLINDER: [[1, 0, 0], [1, 0, 0], [0, 1, 0]],
    }
    footprints = []
    for shape in (shape for shape in shapes[grounded].tolist() if bodies[shape] >= 0 and free_root[bodies[shape]] >= 0):
        footprint, extents = Footprint(), by_size.get(kinds[shape], np.eye(3))
        footprint.shape, footprint.body, footprint.root = shape, int(bodies[shape]), int(free_root[bodies[shape]])
        if mesh := model.shape_source[shape]:
            low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
            footprint.centre, extents = wp.vec3(*(low + high) / 2), np.diag((high - low) / 2)
        footprint.extents = wp.mat33(*np.ravel(extents))
        footprint.is_round = kinds[shape] in (newton.GeoType.SPHERE, newton.GeoType.CAPSULE)
        footprints.append(footprint)
    return wp.array(footprints, dtype=Footprint, device=model.device)
