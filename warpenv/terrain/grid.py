"""A terrain as kernels see it: convex solids and height fields, and a grid that lists those that reach into each cell.

A query looks only at the cells under it, so its cost does not depend on the terrain's size.
"""

# mypy: disable-error-code="call-arg"
import warp as wp
from newton import GeoType

from warpenv.core.program import natural

UPRIGHT, FIELD, BOX, MESH = 0, int(GeoType.HFIELD), int(GeoType.BOX), int(GeoType.MESH)
"""Kinds of piece. The first is a box that is its own bounding box. The others have Newton's numbers."""

NOTHING = -1.0e30
"""The height where there is no ground."""

REACH = 0.125
"""A shape that is at most twice as wide [m] finds all that it can touch in the one cell under its centre."""

SEAM = 2.0e-5
"""Pieces count as this much wider [m], so that rounding leaves no crack between them."""


@wp.struct
class Piece:
    lower: wp.vec3  # Its bounding box, about whose centre a solid lies.
    kind: int
    upper: wp.vec3
    first: int  # A field's first height, or a mesh's number.
    rotation: wp.quat  # A field has its samples per metre here.
    size: wp.vec3  # As in MuJoCo. A field has the spacing of its heights, and its number of rows.
    columns: int


@wp.struct
class Cell:
    pieces: wp.vec2i  # The range of `Grid.listed` that reaches into it.
    top: float
    nearby: int  # The end of those that come within `REACH` of it, which follow the others.


@wp.struct
class Grid:
    """Without any columns it is a plane at `floor`, or no ground at all."""

    corner: wp.vec2
    density: float  # Cells per metre.
    columns: int
    rows: int
    floor: float
    lowest: float  # Of the surface.
    highest: float
    cells: wp.array[Cell]
    listed: wp.array[int]
    pieces: wp.array[Piece]
    heights: wp.array[float]
    meshes: wp.array[wp.uint64]


@wp.func
def cell_of(grid: Grid, point: wp.vec3) -> wp.vec2i:
    """The column and row under a point, or the nearest ones."""
    x = wp.clamp((point[0] - grid.corner[0]) * grid.density, 0.0, float(grid.columns - 1))
    y = wp.clamp((point[1] - grid.corner[1]) * grid.density, 0.0, float(grid.rows - 1))
    return wp.vec2i(wp.max(int(x), 0), wp.max(int(y), 0))


@wp.func
def differ(a: wp.vec2i, b: wp.vec2i) -> bool:
    return ((a[0] ^ b[0]) | (a[1] ^ b[1])) != 0


@wp.func
def cell_at(grid: Grid, place: wp.vec2i) -> Cell:
    return grid.cells[natural(place[1] * grid.columns + place[0])]


@wp.func
def piece_at(grid: Grid, entry: int) -> Piece:
    return grid.pieces[natural(grid.listed[natural(entry)])]


@wp.func
def overlaps(piece: Piece, low: wp.vec3, high: wp.vec3) -> bool:
    """Whether a piece's bounding box meets another, seen from above."""
    along_x = wp.max(piece.lower[0] - high[0], low[0] - piece.upper[0])
    return wp.max(along_x, wp.max(piece.lower[1] - high[1], low[1] - piece.upper[1])) <= SEAM


@wp.func
def last_sample(field: Piece) -> wp.vec2i:
    return wp.vec2i(field.columns - 1, int(field.size[2]) - 1)


@wp.func
def sample(grid: Grid, field: Piece, i: int, j: int) -> float:
    """A field's height in column i and row j, or the nearest ones."""
    last = last_sample(field)
    return grid.heights[natural(field.first + wp.clamp(j, 0, last[1]) * field.columns + wp.clamp(i, 0, last[0]))]


@wp.func
def in_samples(field: Piece, offset: wp.vec3) -> wp.vec2:
    """A way from the field's corner, counted in columns and rows."""
    return wp.vec2(offset[0] * field.rotation[0], offset[1] * field.rotation[1])


@wp.func
def square_of(field: Piece, at: wp.vec2) -> wp.vec2i:
    """The column and row at which the square under `at` starts, or the nearest one."""
    last = last_sample(field)
    i, j = wp.clamp(at[0], 0.0, float(last[0] - 1)), wp.clamp(at[1], 0.0, float(last[1] - 1))
    return wp.vec2i(wp.max(int(i), 0), wp.max(int(j), 0))


@wp.func
def facet(grid: Grid, field: Piece, at: wp.vec2) -> wp.vec3:
    """The field's rise per column and per row, and its height. Squares are split from (0, 0) to (1, 1)."""
    square = square_of(field, at)
    u, v = at[0] - float(square[0]), at[1] - float(square[1])
    start = natural(field.first + square[1] * field.columns + square[0])
    first, last = grid.heights[start], grid.heights[natural(start + field.columns + 1)]
    between = grid.heights[natural(start + wp.where(u > v, 1, field.columns))]
    along_x = wp.where(u > v, between - first, last - between)
    along_y = last - first - along_x
    return wp.vec3(along_x, along_y, first + u * along_x + v * along_y)


@wp.func
def centre_of(piece: Piece) -> wp.vec3:
    return 0.5 * (piece.lower + piece.upper)


@wp.func
def is_buried(grid: Grid, point: wp.vec3, but: int) -> bool:
    """Whether a point lies within any box or under any field, `but` for one piece."""
    span, buried = cell_at(grid, cell_of(grid, point)).pieces, bool(False)
    for entry in range(span[0], span[1]):
        piece = piece_at(grid, entry)
        if grid.listed[entry] != but and overlaps(piece, point, point) and point[2] < piece.upper[2]:
            if piece.kind == FIELD:
                buried = buried or point[2] < facet(grid, piece, in_samples(piece, point - piece.lower))[2]
            elif piece.kind == UPRIGHT or piece.kind == BOX:
                local = wp.quat_rotate_inv(piece.rotation, point - centre_of(piece))
                buried = buried or wp.max(wp.abs(local) - piece.size) < SEAM
    return buried
