"""Which tile of the terrain each world is on, and how a reset puts its free bodies on the ground there."""

import numpy as np
import torch
import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import Asset, Bound
from warpenv.assets.bounds import find_bounds, lowest_and_clearance, present_hull
from warpenv.core.codegen import Code
from warpenv.core.program import Inline, Op, each
from warpenv.core.random import Streams
from warpenv.physics import Scene
from warpenv.terrain.grid import NOTHING

_NEIGHBOURS = 4
"""So many worlds in a row share a column. On a GPU they share a warp, which is fastest on one kind of ground."""

_GOLDEN = (5**0.5 - 1) / 2


@wp.func
def _measure(asset: Asset, w: int, bound: Bound) -> wp.vec2:
    return lowest_and_clearance(asset, present_hull(asset, w, bound))


@wp.func
def _settle(asset: Asset, w: int, body: int, footprints: wp.array[Bound], measures: wp.array2d[wp.vec2]) -> None:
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
        bounds = find_bounds(built, asset.scene.keep[0].free_root.numpy())
        feet = [bound for bound in bounds if bound.is_grounded and bound.root >= 0]
        self._footprints = wp.array(feet, dtype=Bound, device=tile.device)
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
