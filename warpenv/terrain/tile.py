"""One tile of a terrain, as a generator returns it. Lengths are in metres, and x and y count from the tile's centre."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import newton
import numpy as np

Size = tuple[float, float]


class Solid(NamedTuple):
    """A convex shape at any angle. `size` is as in MuJoCo, and a mesh's is half of its bounding box."""

    kind: int
    position: np.ndarray
    rotation: np.ndarray
    """Quaternion, xyzw."""
    size: np.ndarray
    mesh: newton.Mesh | None = None


class Field(NamedTuple):
    """Heights over a rectangle from `corner` on, with a row for each y and a column for each x."""

    corner: np.ndarray
    spacing: np.ndarray
    heights: np.ndarray


@dataclasses.dataclass
class Tile:
    """Ground made of boxes, of a height field, or of both. What neither covers is a hole."""

    boxes: Any = ()
    """Rows of (least x, least y, greatest x, greatest y, top). Each box reaches down below the whole terrain."""
    heights: Any = None
    """Heights from edge to edge. The first row is at the least y, and the first column at the least x."""
    spawn: tuple[float, float] = (0.0, 0.0)
    """Where robots start."""
    solids: Sequence[Solid] = ()
    fields: Sequence[Field] = ()


def checked(made: Any, size: Size) -> Tile:
    """What a generator returned, with its `heights` among its `fields`."""
    tile = made if isinstance(made, Tile) else Tile(heights=made)
    boxes, fields = _numbers("boxes", tile.boxes), list(tile.fields)
    if boxes.size and boxes.shape[-1:] != (5,):
        raise ValueError(
            f"A box is (least x, least y, greatest x, greatest y, top), but boxes has shape {boxes.shape}."
        )
    boxes = boxes.reshape(-1, 5)
    if (wrong := (boxes[:, 2:4] < boxes[:, :2]).any(axis=1)).any():
        raise ValueError(f"Box {wrong.argmax()} ends before it starts: {boxes[wrong.argmax()].tolist()}.")
    if tile.heights is not None:
        heights = _numbers("heights", tile.heights)
        if heights.ndim != 2 or min(heights.shape) < 2:
            raise ValueError(f"heights needs at least 2 rows and 2 columns, but has shape {heights.shape}.")
        fields.append(Field(-np.divide(size, 2), np.divide(size, np.subtract(heights.shape[::-1], 1)), heights))
    boxes = boxes[(boxes[:, 2:4] - boxes[:, :2] > 1e-9).all(axis=1)]
    if not (len(boxes) or fields or tile.solids):
        raise ValueError("The tile has neither boxes nor heights.")
    if (spawn := _numbers("spawn", tile.spawn)).shape != (2,):
        raise ValueError(f"spawn is (x, y), not {tile.spawn!r}.")
    return Tile(boxes, None, (spawn[0], spawn[1]), tile.solids, fields)


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of numbers, not {type(values).__name__}.") from None
    if len(bad := np.argwhere(~(np.abs(array) < 1e6))):
        raise ValueError(f"{name}{bad[0].tolist()} is {array[tuple(bad[0])]}. It must be finite and within 1000 km.")
    return array


def require_room(words: float, what: str) -> None:
    """Refuse a terrain of so many 4-byte words. Building it takes several times as much, and indices have 32 bits."""
    room = min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 8, 2.0**31)
    if 4 * words > room:
        raise ValueError(f"{what} would take {words / 2**28:.3g} GiB, and there is room for {room / 2**30:.3g} GiB.")
