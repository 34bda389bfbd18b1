"""A built terrain: its tiles side by side, within a border, and indexed on a device."""

import functools
import hashlib
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import torch
import warp as wp

from warpenv.core.codegen import make_kernel
from warpenv.core.config import blame
from warpenv.core.graph import current_stream
from warpenv.core.view import as_tensor
from warpenv.terrain.config import TerrainCfg
from warpenv.terrain.files import Fixed
from warpenv.terrain.generators import ring
from warpenv.terrain.grid import FIELD, NOTHING, UPRIGHT, Grid
from warpenv.terrain.indexing import build_grid, cell_size, list_pieces, meshes_of, reach_of
from warpenv.terrain.rays import NO_SOLIDS, height_under
from warpenv.terrain.tile import Field, Solid, Tile, checked, require_room

_THICKNESS = 1.0
"""How far [m] boxes and fields reach below the lowest ground."""

_HEADROOM = 0.5
"""What starts higher above a tile's centre than this [m] is a roof, and not the place to start on."""


@functools.cache
def _heights_kernel(preamble: str) -> wp.Kernel:
    parameters = {"grid": Grid, "points": wp.array[wp.vec3], "out": wp.array[float]}
    body = "k = wp.tid()\nout[k] = height_under(grid, points[k])"
    return make_kernel("heights", parameters, body, {"height_under": height_under}, preamble)


class Terrain:
    """It never changes, and all worlds share it.

    Attributes:
        cfg: The settings, with their defaults worked out.
        kinds: The name of each column's kind of tile.
        origins: Where robots start, on the ground [m]. Shape (levels, columns, 3).
        half_size: Half its size along x and y [m], with the border.
        boxes, fields, solids: What it is made of, in the world. `pieces` has the records of all three.
        grid: What kernels take. With the `preamble` they compile sooner.
    """

    def __init__(self, cfg: TerrainCfg, device: str) -> None:
        self.cfg: Any = cast(Any, cfg.resolved())  # None of its settings is None any more.
        self._device, self.kinds = torch.device(device), _deal_columns(self.cfg.shares, self.cfg.columns)
        tiled = np.multiply(self.cfg.size, (self.cfg.levels, self.cfg.columns)) / 2
        self.half_size = tiled + self.cfg.border
        cells = 4 * self.half_size.prod() / cell_size(2 * self.half_size) ** 2
        require_room(4 * cells + 64.0 * self.cfg.levels * self.cfg.columns, "So many tiles")

        boxes, spawns = [np.array(ring(self.half_size, tiled, 0.0) if self.cfg.border else []).reshape(-1, 5)], []
        self.fields, self.solids = list[Field](), list[Solid]()
        for centre, tile in self._tiles(tiled):
            boxes.append(tile.boxes + np.r_[centre, centre, 0.0])
            self.fields += [field._replace(corner=field.corner + centre) for field in tile.fields]
            self.solids += [solid._replace(position=solid.position + np.r_[centre, 0.0]) for solid in tile.solids]
            spawns.append([*centre + tile.spawn, _HEADROOM])
        self.boxes = np.concatenate(boxes)
        lowest = min(
            self.boxes[:, 4].min(initial=np.inf),
            *(field.heights.min() for field in self.fields),
            *((solid.position - reach_of(solid))[2] for solid in self.solids),
            np.inf,
        )
        self.bottom = float(lowest) - _THICKNESS
        self.fields = [_walled(field, self.bottom) for field in self.fields]
        self.pieces = list_pieces(self.boxes, self.fields, self.solids, self.bottom)
        self.meshes = list(meshes_of(self.solids))
        self._meshes = [
            wp.Mesh(wp.array(mesh.vertices, wp.vec3, device=device), wp.array(mesh.indices, int, device=device))
            for mesh in self.meshes
        ]
        self.grid = build_grid(self.pieces, self.fields, self._meshes, device)
        self.grid.lowest = float(lowest)
        self.piece_kinds = set(self.pieces["kind"].tolist())
        self.preamble = NO_SOLIDS * (self.piece_kinds <= {UPRIGHT, FIELD})

        origins = torch.tensor(spawns, dtype=torch.float32, device=self._device)
        origins[:, 2] = self.height_at(origins)
        if len(lacking := origins[:, 2].isinf().nonzero()):
            kind = self.kinds[int(lacking[0]) // self.cfg.levels]
            raise ValueError(f"tiles[{kind!r}]: There is no ground where robots start. Give the Tile another spawn.")
        self.origins = origins.view(self.cfg.columns, self.cfg.levels, 3).transpose(0, 1).contiguous()

    def height_at(self, points: Any) -> torch.Tensor:
        """The ground's height [m] at points of shape (..., 2) or (..., 3), and -inf over a hole.

        With a third coordinate, what lies wholly above the point does not count.
        """
        points = as_tensor(points).to(self._device, torch.float32)
        if points.shape[-1:] not in ((2,), (3,)):
            raise ValueError(f"Points have 2 or 3 coordinates, but these have shape {tuple(points.shape)}.")
        points = torch.nn.functional.pad(points, (0, 3 - points.shape[-1]), value=-NOTHING).contiguous()
        out = torch.empty(points.shape[:-1], dtype=torch.float32, device=self._device)
        args = [self.grid, wp.from_torch(points.view(-1, 3), wp.vec3), wp.from_torch(out.view(-1))]
        stream = current_stream(self._device)
        wp.launch(_heights_kernel(self.preamble), out.numel(), args, device=str(self._device), stream=stream)
        return out.masked_fill_(out < NOTHING / 2, -torch.inf)

    @property
    def digest(self) -> str:
        """A text that differs between any two terrains."""
        digest = hashlib.sha256(self.pieces.tobytes())
        for field in self.fields:
            digest.update(field.heights.astype(np.float32).tobytes())
        return digest.hexdigest()[:16]

    def _tiles(self, half: np.ndarray) -> Iterator[tuple[np.ndarray, Tile]]:
        """Each tile and its centre, column by column."""
        cfg, made = self.cfg, dict[str, Tile]()
        for column, kind in enumerate(self.kinds):
            for level in range(cfg.levels):
                if kind not in made or not isinstance(cfg.tiles[kind], Fixed):
                    rng = np.random.default_rng([cfg.seed, level, column])
                    with blame(f"tiles[{kind!r}]"):
                        tile = checked(cfg.tiles[kind]((level + rng.random()) / cfg.levels, cfg.size, rng), cfg.size)
                        words = 16.0 * len(tile.boxes) + sum(field.heights.size for field in tile.fields)
                        require_room(words * cfg.levels * cfg.columns, f"{cfg.levels} x {cfg.columns} such tiles")
                    made[kind] = tile
                yield np.multiply((level + 0.5, column + 0.5), cfg.size) - half, made[kind]


def _deal_columns(shares: dict[str, float], columns: int) -> list[str]:
    """Every kind with a share gets a column. Each of the rest goes to the kind that is farthest below its share."""
    wanted = np.array(list(shares.values())) * columns / sum(shares.values())
    counts = (wanted > 0).astype(int)
    for _ in range(columns - counts.sum()):
        counts[(wanted - counts).argmax()] += 1
    return [kind for kind, count in zip(shares, counts, strict=True) for _ in range(count)]


def _walled(field: Field, bottom: float) -> Field:
    """Unless its rim is at 0, a field gets one more ring of samples at the `bottom`, which closes its sides."""
    rim = np.r_[field.heights[[0, -1]].ravel(), field.heights[:, [0, -1]].ravel()]
    if np.abs(rim).max() < 1e-9:
        return field
    return Field(field.corner - field.spacing, field.spacing, np.pad(field.heights, 1, constant_values=bottom))
