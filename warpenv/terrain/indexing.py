"""From a terrain's boxes, solids and fields to the arrays of a `Grid`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import warp as wp
from newton import GeoType

from warpenv.terrain.grid import BOX, FIELD, NOTHING, REACH, UPRIGHT, Cell, Grid, Piece
from warpenv.terrain.tile import Field, Solid

CELL = 0.25
"""The side of a cell [m]. Most shapes of a robot then lie over few cells, and most cells hold one or two pieces."""

_MOST_CELLS = 2**24
"""Cells grow on a terrain that would have more."""

_SLACK = 1e-4


def cell_size(extent: np.ndarray) -> float:
    return max(CELL, float(np.sqrt(extent.prod() / _MOST_CELLS)))


def turn_of(solid: Solid) -> np.ndarray:
    return np.array(wp.quat_to_matrix(wp.quat(*solid.rotation)), dtype=float).reshape(3, 3)


def reach_of(solid: Solid) -> np.ndarray:
    """Half the size of a bounding box."""
    radius, length, _ = solid.size
    ends = {GeoType.SPHERE: radius, GeoType.CAPSULE: radius + length, GeoType.CYLINDER: length}
    return np.abs(turn_of(solid)) @ ((radius, radius, ends[solid.kind]) if solid.kind in ends else solid.size)


def _records(struct: Any, shape: Any) -> np.ndarray:
    return np.zeros(shape, dtype=struct.numpy_dtype())


def list_pieces(boxes: np.ndarray, fields: Sequence[Field], solids: Sequence[Solid], bottom: float) -> np.ndarray:
    """`Piece` records, in that order. Boxes and fields reach down to `bottom`."""
    pieces = _records(Piece, len(boxes) + len(fields) + len(solids))
    pieces["rotation"][:, 3], pieces["lower"][:, 2], own = 1.0, bottom, pieces[: len(boxes)]
    own["lower"][:, :2], own["upper"], own["kind"] = boxes[:, :2], boxes[:, 2:], UPRIGHT
    own["size"] = (own["upper"] - own["lower"]) / 2
    first = 0
    for piece, (corner, spacing, heights) in zip(pieces[len(boxes) :], fields, strict=False):
        rows, columns = heights.shape
        piece["lower"][:2], piece["upper"] = corner, (*corner + spacing * (columns - 1, rows - 1), heights.max())
        piece["kind"], piece["first"], piece["size"], piece["columns"] = FIELD, first, (*spacing, rows), columns
        piece["rotation"][:2] = 1 / spacing
        first += heights.size
    meshes = meshes_of(solids)
    for piece, solid in zip(pieces[len(boxes) + len(fields) :], solids, strict=True):
        reach = reach_of(solid)
        piece["lower"], piece["upper"] = solid.position - reach, solid.position + reach
        if solid.kind == BOX and np.allclose(np.abs(turn_of(solid)).max(axis=0), 1, rtol=0, atol=1e-12):
            piece["kind"], piece["size"] = UPRIGHT, reach
        else:
            piece["kind"], piece["size"], piece["rotation"] = solid.kind, solid.size, solid.rotation
            piece["first"] = meshes.get(solid.mesh, 0)
    return pieces


def meshes_of(solids: Sequence[Solid]) -> dict:
    """Each mesh's number."""
    return {mesh: k for k, mesh in enumerate(dict.fromkeys(s.mesh for s in solids if s.mesh is not None))}


def build_grid(pieces: np.ndarray, fields: Sequence[Field], meshes: Sequence[wp.Mesh], device: str) -> Grid:
    corner, end = pieces["lower"][:, :2].min(axis=0).astype(float), pieces["upper"][:, :2].max(axis=0)
    size = cell_size(end - corner)
    counts = np.maximum(np.ceil((end - corner) / size), 1).astype(int)

    def areas(slack: float) -> Iterator[tuple[slice, slice]]:
        """The rows and columns within `slack` of each piece. A list of them would keep the garbage collector busy."""
        (x0, y0), (x1, y1) = (
            (((pieces[side][:, :2] + shift - corner) // size).astype(int).clip(0, counts - 1) + past).T.tolist()
            for side, shift, past in (("lower", -slack, 0), ("upper", slack, 1))
        )
        return zip(map(slice, y0, y1), map(slice, x0, x1), strict=True)

    cells, tight, loose = _records(Cell, counts[::-1]), _SLACK, REACH + 2 * _SLACK
    tops, lengths, remaining = np.full(cells.shape, NOTHING, np.float32), np.zeros(cells.shape, np.int32), iter(fields)
    for area, around, kind, top in zip(
        areas(tight), areas(loose), pieces["kind"].tolist(), pieces["upper"][:, 2].tolist(), strict=True
    ):
        lengths[around] += 1
        np.maximum(
            tops[area], _field_tops(next(remaining), area, corner, size) if kind == FIELD else top, out=tops[area]
        )
    ends = lengths.cumsum(dtype=np.int32).reshape(cells.shape)
    listed, front, back = np.zeros(ends[-1, -1], np.int32), ends - lengths, ends - 1
    for piece, (area, around) in enumerate(zip(areas(tight), areas(loose), strict=True)):
        # Each list fills from both ends. Where a piece goes to the front, its place at the back is left to the next.
        listed[back[around]] = piece
        back[around] -= 1
        back[area] += 1
        listed[front[area]] = piece
        front[area] += 1
    cells["pieces"][..., 0], cells["pieces"][..., 1], cells["top"], cells["nearby"] = ends - lengths, front, tops, ends

    grid = Grid()
    grid.corner, grid.density, (grid.columns, grid.rows) = wp.vec2(*corner), 1 / size, counts.tolist()
    grid.floor, grid.highest = NOTHING, float(tops.max())
    heights = np.concatenate([np.zeros(0), *(field.heights.ravel() for field in fields)], dtype=np.float32)
    grid.cells, grid.pieces = wp.array(cells.ravel(), Cell, device=device), wp.array(pieces, Piece, device=device)
    grid.listed, grid.heights = wp.array(listed, int, device=device), wp.array(heights, float, device=device)
    grid.meshes = wp.array([mesh.id for mesh in meshes], wp.uint64, device=device)
    return grid


def level_grid(floor: float | None) -> Grid:
    """A plane at this height, or no ground."""
    grid = Grid()
    grid.floor, grid.lowest = NOTHING if floor is None else floor, floor or 0.0
    return grid


def _field_tops(field: Field, area: tuple[slice, slice], corner: np.ndarray, size: float) -> np.ndarray:
    """For each cell of an area, the highest sample of the squares that reach into it."""
    tops = field.heights
    for axis, span in zip((1, 0), area, strict=True):  # Each round takes the first axis, and puts it last.
        edges = corner[axis] + size * np.arange(span.start, span.stop + 1) - field.corner[axis]
        first = np.floor((edges[:-1] - _SLACK) / field.spacing[axis]).clip(0, len(tops) - 1)
        last = np.ceil((edges[1:] + _SLACK) / field.spacing[axis]).clip(0, len(tops) - 1)
        bounds = np.column_stack([first, last + 1]).ravel().astype(int)
        tops = np.maximum.reduceat(np.vstack([tops, tops[-1:]]), bounds)[::2].T
    return tops
