"""The kinds of tile that come with warpenv. Each is called as `generator(difficulty, size, rng)`.

A pair of numbers runs from difficulty 0 to difficulty 1. Every tile's rim is level at a height of 0, so that any two
of them join without a step.
"""

import dataclasses

import numpy as np

from warpenv.core.config import Config, require
from warpenv.terrain.tile import Size, Tile, require_room

Span = tuple[float, float]


def _at(difficulty: float, name: str, span: Span, least: float = 0.0) -> float:
    if np.shape(span) != (2,):
        raise TypeError(f"{name} is a pair, for the easiest tile and the hardest, not {span!r}.")
    for end in span:
        require(name, end, least, 1000)
    return span[0] + difficulty * (span[1] - span[0])


def _inner(size: Size, rim: float, platform: float = 0.0) -> np.ndarray:
    """Half the size within the rim."""
    require("rim", rim, 0)
    require("platform", platform, 0)
    if min(size) - 2 * rim <= platform:
        raise ValueError(f"A tile of {size[0]:g} x {size[1]:g} m has no room for this rim and platform.")
    return np.divide(size, 2) - rim


def _slab(half: np.ndarray, top: float) -> list[list[float]]:
    return [[-half[0], -half[1], half[0], half[1], top]]


def ring(outer: np.ndarray, inner: np.ndarray, top: float) -> list[list[float]]:
    """Four boxes between two rectangles about the origin, which are given by half their sizes."""
    (x, y), (u, v) = outer, inner
    return [[-x, -y, x, -v, top], [-x, v, x, y, top], [-x, -v, -u, v, top], [u, -v, x, v, top]]


def _lattice(xs: np.ndarray, ys: np.ndarray, side: float, tops: np.ndarray, platform: float) -> np.ndarray:
    """Square boxes from these corners on, less the parts of them that lie on the central platform."""
    x, y = (grid.ravel() for grid in np.meshgrid(xs, ys))
    boxes, far, half = np.column_stack([x, y, x + side, y + side, tops]), 1e9, platform / 2
    touches = (boxes[:, :2] < half).all(axis=1) & (boxes[:, 2:4] > -half).all(axis=1)
    parts = [boxes[~touches]]
    for around in np.array(ring(np.full(2, far), np.full(2, half), 0.0)):
        cut = boxes[touches]
        cut[:, :4] = cut[:, :4].clip(np.tile(around[:2], 2), np.tile(around[2:4], 2))
        parts.append(cut)
    return np.concatenate(parts)


def _samples(size: Size, resolution: float) -> tuple[np.ndarray, np.ndarray]:
    """The x of each column and the y of each row of a height field, shaped so that they broadcast."""
    require("resolution", resolution, 1e-6)
    columns, rows = (max(round(side / resolution), 1) + 1 for side in size)
    require_room(float(columns) * rows, f"A resolution of {resolution:g} m")
    return np.linspace(-size[0] / 2, size[0] / 2, columns)[None], np.linspace(-size[1] / 2, size[1] / 2, rows)[:, None]


def _within(x: np.ndarray, y: np.ndarray, half: np.ndarray) -> np.ndarray:
    """How far each sample lies inside a rectangle."""
    return np.minimum(half[0] - np.abs(x), half[1] - np.abs(y))


@dataclasses.dataclass(kw_only=True)
class Flat(Config):
    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        return Tile(_slab(np.divide(size, 2), 0.0))


@dataclasses.dataclass(kw_only=True)
class Stairs(Config):
    """Square rings of steps up to a central platform or, if `inverted`, down to it."""

    rise: Span = (0.05, 0.23)
    tread: float = 0.3
    platform: float = 2.4
    """The least width of the platform."""
    rim: float = 1.0
    inverted: bool = False

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        require("tread", self.tread, 1e-3)
        rise = _at(difficulty, "rise", self.rise) * (-1 if self.inverted else 1)
        half = _inner(size, self.rim, self.platform)
        steps = int((half.min() - self.platform / 2) / self.tread + 1e-9)
        boxes = ring(np.divide(size, 2), half, 0.0)
        for step in range(steps):
            boxes += ring(half - step * self.tread, half - (step + 1) * self.tread, (step + 1) * rise)
        return Tile(boxes + _slab(half - steps * self.tread, (steps + 1) * rise))


@dataclasses.dataclass(kw_only=True)
class Boxes(Config):
    """Square boxes whose tops are drawn from -height to height, around a platform at that height."""

    height: Span = (0.05, 0.2)
    width: float = 0.45
    platform: float = 2.0

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        require("width", self.width, 1e-3, min(size))
        height, counts = _at(difficulty, "height", self.height), (np.divide(size, self.width) + 1e-9).astype(int)
        require_room(16.0 * counts.prod(), f"A width of {self.width:g} m")
        half = np.minimum(counts * self.width / 2, _inner(size, 0.0, self.platform))
        xs, ys = (self.width * np.arange(count) - start for count, start in zip(counts, half, strict=True))
        boxes = _lattice(xs, ys, self.width, rng.uniform(-height, height, counts.prod()), self.platform)
        return Tile([*boxes, *ring(np.divide(size, 2), half, 0.0), *_slab(np.full(2, self.platform / 2), height)])


@dataclasses.dataclass(kw_only=True)
class Gap(Config):
    """A trench around a central platform."""

    width: Span = (0.05, 0.5)
    depth: float = 1.0
    platform: float = 3.0

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        require("depth", self.depth, 0)
        width, inner = _at(difficulty, "width", self.width), np.full(2, self.platform / 2)
        outer = _inner(size, 0.0, self.platform + 2 * width)
        return Tile(_slab(inner, 0.0) + ring(inner + width, inner, -self.depth) + ring(outer, inner + width, 0.0))


@dataclasses.dataclass(kw_only=True)
class SteppingStones(Config):
    """Square stones in a pit, around a central platform. Their tops are drawn from -height to height."""

    width: Span = (0.7, 0.3)
    gap: Span = (0.03, 0.2)
    height: Span = (0.0, 0.05)
    depth: float = 1.0
    platform: float = 2.0
    rim: float = 0.5

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        require("depth", self.depth, 0)
        width, gap = _at(difficulty, "width", self.width, 1e-3), _at(difficulty, "gap", self.gap)
        height, half = _at(difficulty, "height", self.height), _inner(size, self.rim, self.platform)
        counts = np.ceil(2 * half / (width + gap)).astype(int)
        require_room(16.0 * counts.prod(), f"A width of {width:g} m")
        xs, ys = ((width + gap) * (np.arange(count) - count / 2) + gap / 2 for count in counts)
        stones = _lattice(xs, ys, width, rng.uniform(-height, height, counts.prod()), self.platform)
        stones[:, :4] = stones[:, :4].clip(-np.tile(half, 2), np.tile(half, 2))
        level = ring(np.divide(size, 2), half, 0.0) + _slab(np.full(2, self.platform / 2), 0.0)
        return Tile([*stones, *level, *_slab(half, -self.depth)])


@dataclasses.dataclass(kw_only=True)
class Slope(Config):
    """A hill with a level top or, if `inverted`, a hollow. `slope` is the rise per metre along the tile's axes."""

    slope: Span = (0.0, 0.4)
    platform: float = 2.0
    rim: float = 0.3
    inverted: bool = False
    resolution: float = 0.1

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        (x, y), half = _samples(size, self.resolution), _inner(size, self.rim, self.platform)
        shape = (1 - np.abs(x) / half[0]).clip(0) * (1 - np.abs(y) / half[1]).clip(0)
        peak = _at(difficulty, "slope", self.slope) * half.min() * (-1 if self.inverted else 1)
        return Tile(heights=peak * np.minimum(shape, (1 - self.platform / 2 / half).prod()))


@dataclasses.dataclass(kw_only=True)
class Rough(Config):
    """Each sample of a height field is drawn on its own, from 0 to `height`."""

    height: Span = (0.02, 0.1)
    rim: float = 0.3
    resolution: float = 0.1

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        inside = _within(*_samples(size, self.resolution), _inner(size, self.rim)) > 1e-9
        return Tile(heights=rng.uniform(0, _at(difficulty, "height", self.height), inside.shape) * inside)


@dataclasses.dataclass(kw_only=True)
class Waves(Config):
    """amplitude * (sin kx + cos ky) / 2, with so many periods across the tile. They fade out within the rim."""

    amplitude: Span = (0.0, 0.2)
    periods: float = 4.0
    rim: float = 0.5
    resolution: float = 0.1

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        require("periods", self.periods, 0)
        require("rim", self.rim, 1e-3)
        (x, y), turns = _samples(size, self.resolution), 2 * np.pi * self.periods / np.array(size)
        fade = (_within(x, y, np.divide(size, 2)) / self.rim).clip(0, 1)
        waves = (np.sin(turns[0] * x) + np.cos(turns[1] * y)) / 2
        return Tile(heights=_at(difficulty, "amplitude", self.amplitude) * waves * fade)
