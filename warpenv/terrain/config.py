"""A terrain's settings."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from warpenv.core.config import Config, blame, require
from warpenv.core.names import require_known
from warpenv.terrain.files import Fixed
from warpenv.terrain.tile import Size


@dataclasses.dataclass
class TerrainCfg(Config):
    """A grid of tiles, centred on the origin. Rows are levels, harder towards +x, and each column is of one kind."""

    tiles: dict[str, Callable[..., Any]]
    """By name, generators `(difficulty, size, rng)` that return a `Tile` or an array of heights."""
    _: dataclasses.KW_ONLY
    shares: dict[str, float] = dataclasses.field(default_factory=dict)
    """How the columns, and so the worlds, are divided among the kinds. A kind that is not named has a share of 1."""
    size: Size | None = None
    """Of a tile [m]. None takes that of a `TerrainFile`, and otherwise 8 x 8."""
    levels: int | None = None
    """None is 10, or 1 if all tiles come from a `HeightMap` or a `TerrainFile`."""
    columns: int | None = None
    """None is 20, or one for each of those."""
    border: float = 20.0
    """The width [m] of the level ground around the tiles, at a height of 0."""
    start_levels: tuple[int, int] | None = None
    """The least and the greatest level on which a world starts. None is all of them."""
    seed: int = 0
    """The terrain depends on this alone, so it is the same in training and in play."""

    def resolved(self) -> "TerrainCfg":
        """A checked copy in which nothing is left to a default."""
        if not isinstance(self.tiles, Mapping) or not self.tiles:
            raise ValueError(
                f'tiles needs at least one kind of tile, as in {{"stairs": Stairs()}}, not {self.tiles!r}.'
            )
        sizes: list[Size] = []
        for name, generator in self.tiles.items():
            with blame(f"tiles[{name!r}]"):
                if not callable(generator) or isinstance(generator, type):
                    raise TypeError(f"Expected a generator, such as Stairs() or HeightMap(array), not {generator!r}.")
                sizes += [own] if isinstance(generator, Fixed) and (own := generator.own_size()) else []
        size = tuple(np.max(sizes or [(8.0, 8.0)], axis=0).tolist()) if self.size is None else self.size
        if np.shape(size) != (2,):
            raise TypeError(f"size is (x, y) in metres, not {size!r}.")
        for side in size:
            require("size", side, 1e-3, 1e5)
        is_fixed = all(isinstance(generator, Fixed) for generator in self.tiles.values())
        levels = (1 if is_fixed else 10) if self.levels is None else self.levels
        columns = (len(self.tiles) if is_fixed else 20) if self.columns is None else self.columns
        require("levels", levels, 1, 10_000, whole=True)
        require("columns", columns, 1, 10_000, whole=True)
        require("border", self.border, 0, 1e5)
        require("seed", self.seed, 0, whole=True)
        starts = (0, levels - 1) if self.start_levels is None else self.start_levels
        if np.shape(starts) != (2,):
            raise TypeError(f"start_levels is (least, greatest), not {starts!r}.")
        require("The least of start_levels", starts[0], 0, levels - 1, whole=True)
        require("The greatest of start_levels", starts[1], starts[0], whole=True)
        require_known("tile", self.tiles, *self.shares)
        shares = dict.fromkeys(self.tiles, 1.0) | dict(self.shares)
        for name, share in shares.items():
            require(f"The share of {name!r}", share, 0)
        if not 0 < (wanted := sum(share > 0 for share in shares.values())) <= columns:
            raise ValueError(f"{wanted} kinds of tile have a share. It must be from 1 to the {columns} columns.")
        starts = (starts[0], min(starts[1], levels - 1))
        settings: dict[str, Any] = {"size": size, "levels": levels, "columns": columns, "start_levels": starts}
        return dataclasses.replace(self, shares=shares, **settings)
