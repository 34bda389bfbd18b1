"""Patterns of rays. Each gives `rays()`: starts [m] and unit directions in the sensor's frame, of shape (rays, 3)."""

import dataclasses
import math
from typing import Any

import numpy as np

from warpenv.assets.config import require_vectors
from warpenv.core.config import Config, require

MAX_RAYS = 65536


def _pair(name: str, value: Any, low: float, high: float) -> None:
    if np.shape(value) != (2,):
        raise TypeError(f"{name} takes two numbers, not {value!r}.")
    for number in value:
        require(name, number, low, high)


@dataclasses.dataclass
class GridPattern(Config):
    """Parallel rays from a grid across their `direction`. The grid's x runs fastest, from its least x and y."""

    size: tuple[float, float] = (1.6, 1.0)
    resolution: float = 0.1
    direction: tuple[float, float, float] = (0.0, 0.0, -1.0)
    """For any other, the grid turns with the rays by the shortest way from -z."""

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        _pair("size", self.size, 0, 1e4)
        require("resolution", self.resolution, 1e-6)
        require_vectors(self, "direction")
        if not (length := math.hypot(*self.direction)):
            raise ValueError("direction must not be zero.")
        counts = [math.floor(side / self.resolution + 1e-6) + 1 for side in self.size]
        require("The number of rays", math.prod(counts), 1, MAX_RAYS)
        x, y = (grid.ravel() for grid in np.meshgrid(*((np.arange(n) - (n - 1) / 2) * self.resolution for n in counts)))
        starts, way = np.column_stack([x, y, 0 * x]), np.divide(self.direction, length)
        if way[2] < 1 - 1e-9:
            starts += np.outer(starts @ way, (0, 0, 1) - way) / (1 - way[2])
        return starts, np.tile(way, (len(starts), 1))


@dataclasses.dataclass
class RingPattern(Config):
    """Downward rays: one from the centre, then `count` on a circle, anticlockwise from +x."""

    radius: float = 0.03
    count: int = 6

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        require("radius", self.radius, 0)
        require("count", self.count, 0, MAX_RAYS, whole=True)
        angles = np.linspace(0, math.tau, self.count, endpoint=False)
        starts = np.vstack([np.zeros(3), self.radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])])
        return starts, np.tile((0.0, 0.0, -1.0), (len(starts), 1))


@dataclasses.dataclass
class LidarPattern(Config):
    """Rays from one point: `count` bearings in each of `channels` elevations, lowest first. Bearings run fastest."""

    count: int = 360
    channels: int = 1
    bearings: tuple[float, float] = (-math.pi, math.pi)
    """From +x towards +y [rad]. A full circle does not repeat its first ray."""
    elevations: tuple[float, float] = (0.0, 0.0)
    """Above the xy plane [rad]."""

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        require("count", self.count, 1, MAX_RAYS, whole=True)
        require("channels", self.channels, 1, MAX_RAYS // self.count, whole=True)
        _pair("bearings, in radians,", self.bearings, -math.tau, math.tau)
        _pair("elevations, in radians,", self.elevations, -math.pi / 2, math.pi / 2)
        is_open = abs(self.bearings[1] - self.bearings[0]) < math.tau - 1e-3
        angles = np.linspace(*self.bearings, self.count, endpoint=is_open), np.linspace(*self.elevations, self.channels)
        around, up = (grid.ravel() for grid in np.meshgrid(*angles))
        ways = np.column_stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        return np.zeros_like(ways), ways


Pattern = GridPattern | RingPattern | LidarPattern
