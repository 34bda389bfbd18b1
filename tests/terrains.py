"""Small terrains whose heights are known."""

import numpy as np

from warpenv.terrain import HeightMap, TerrainCfg


def one_tile(generator, **settings):
    return TerrainCfg({"tile": generator}, **{"levels": 1, "columns": 1, "border": 5.0} | settings)


def field_of(height, size=(8, 8), cell=0.1, **settings):
    """`height(x, y)` on one tile."""
    x, y = np.meshgrid(*(np.linspace(-side / 2, side / 2, round(side / cell) + 1) for side in size))
    return one_tile(HeightMap(height(x, y) + 0 * x), size=size, **settings)


def level_field(height, cell=0.1):
    return field_of(lambda x, y: height, (2, 2), cell)
