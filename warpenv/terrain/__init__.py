"""Rough ground that all worlds share: its settings, its kinds of tile, and what kernels can ask of it."""

from warpenv.core.collector import collector_paused

with collector_paused():
    from warpenv.terrain.config import TerrainCfg
    from warpenv.terrain.files import HeightMap, TerrainFile
    from warpenv.terrain.generators import Boxes, Flat, Gap, Rough, Slope, Stairs, SteppingStones, Waves
    from warpenv.terrain.terrain import Terrain
    from warpenv.terrain.tile import Tile

__all__ = [
    "Boxes",
    "Flat",
    "Gap",
    "HeightMap",
    "Rough",
    "Slope",
    "Stairs",
    "SteppingStones",
    "Terrain",
    "TerrainCfg",
    "TerrainFile",
    "Tile",
    "Waves",
]
