"""The convex hulls of mesh shapes, from MuJoCo's compiler so that their faces are the ones that it uses."""

from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.building.elements import rotation
from warpenv.physics.stepping.fused.manifold import OUTLINE
from warpenv.physics.stepping.fused.records.numbers import Hull, HullCorner, HullVertex

_MOST_SEEDS = 4096
"""A cell of the cube map only starts a search, so it is chosen among so many vertices."""

_RECORDS: dict[str, Any] = {"hulls": Hull, "hull_vertices": HullVertex, "hull_corners": HullCorner}


def build_hulls(meshes: list[newton.Mesh | None], device: wp.Device) -> dict[str, wp.array]:
    """One `Hull` for each shape, which is empty unless it has a mesh, and the arrays that they index."""
    hulls = _records(Hull, len(meshes))
    vertices, corners, points = [_records(HullVertex, 0)], [_records(HullCorner, 0)], [np.zeros((0, 3))]
    for shape, mesh in enumerate(meshes):
        if mesh is not None and (first := meshes.index(mesh)) < shape:
            hulls[shape] = hulls[first]
        elif mesh is not None:
            starts = (sum(map(len, part)) for part in (vertices, corners, points))
            hulls[shape], *own = _hull(_compile(mesh), *starts)
            for part, rows in zip((vertices, corners, points), own, strict=True):
                part.append(rows)
    tables = zip(_RECORDS.items(), (hulls, np.concatenate(vertices), np.concatenate(corners)), strict=True)
    arrays = {name: wp.array(rows, dtype=record, device=device) for (name, record), rows in tables}
    return arrays | {"hull_points": wp.array(np.concatenate(points), dtype=wp.vec3, device=device)}


def _records(record: Any, count: int) -> np.ndarray:
    return np.zeros(count, dtype=record.numpy_dtype())


def _compile(mesh: newton.Mesh) -> mujoco.MjModel:
    """A limit on the vertices makes the hull take quadratic time, so it is given only if it binds."""
    for limit in (-1, mesh.maxhullvert):
        spec = mujoco.MjSpec()
        spec.add_mesh(name="mesh", uservert=mesh.vertices.ravel(), maxhullvert=limit)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
        mj = spec.compile()
        if not 0 < mesh.maxhullvert < mj.mesh_graph[0]:
            break
    return mj


def _hull(mj: mujoco.MjModel, first_vertex: int, first_corner: int, first_point: int) -> tuple[Any, ...]:
    """A hull's record and its rows of the three arrays.

    Its part of `hull_vertices` holds a copy of each neighbour of each vertex, and then the cube map. So one load gives
    a neighbour's place and where to go on from it.
    """
    count, triangles = mj.mesh_graph[:2]
    starts, used, edges = np.split(mj.mesh_graph[2 : 2 + 3 * count + 3 * triangles], [count, 2 * count])
    turn, faces = rotation(mj.mesh_quat[0]).T, np.split(mj.mesh_polyvert, mj.mesh_polyvertadr[1:])
    everything, normals = mj.mesh_vert @ turn + mj.mesh_pos[0], mj.mesh_polynormal @ turn
    low, high = everything[used].min(axis=0), everything[used].max(axis=0)
    positions, local = everything[used] - (low + high) / 2, np.zeros(len(everything), dtype=int)
    local[used] = range(count)
    owners, corners, outlines = _corners(positions, normals, [local[face].tolist() for face in faces])
    corners["others"] += first_point * (corners["others"] >= 0)
    corners["outline"] += first_point + count

    vertices = _records(HullVertex, count)
    vertices["position"] = positions
    vertices["neighbours"] = first_vertex + _ranges(np.r_[starts, len(edges)] - np.arange(count + 1))
    vertices["corners"] = first_corner + _ranges(np.searchsorted(owners, np.arange(count + 1)))
    resolution = int(np.clip(np.sqrt(count), 2, 32))
    seeds = np.arange(0, count, -(-count // _MOST_SEEDS))
    cells = seeds[np.concatenate([(face @ positions[seeds].T).argmax(axis=1) for face in _cube_map(resolution)])]
    neighbours = edges[edges >= 0]
    centre, radius = (low + high) / 2, np.linalg.norm(positions, axis=1).max()
    hull = (centre, first_vertex + len(neighbours), (high - low) / 2, resolution, mj.mesh_pos[0] - centre, radius)
    return hull, vertices[np.r_[neighbours, cells]], corners, positions[[*range(count), *outlines]]


def _ranges(starts: np.ndarray) -> np.ndarray:
    return np.column_stack([starts[:-1], starts[1:]])


def _cube_map(resolution: int) -> list[np.ndarray]:
    """For each face, the directions of its cells, in the order in which `convex.py` numbers them."""
    steps = (np.arange(resolution) + 0.5) * 2 / resolution - 1
    rows, columns = (grid.ravel() for grid in np.meshgrid(steps, steps, indexing="ij"))
    sides = [np.column_stack([np.full_like(rows, sign), rows, columns]) for sign in (1, -1)]
    return [np.roll(side, axis, axis=1) for axis in range(3) for side in sides]


def _corners(positions: np.ndarray, normals: np.ndarray, faces: list[list[int]]) -> tuple[Any, ...]:
    """Each corner's vertex, in order, the corners, and the vertices of the outlines that they index."""
    rows, outlines, spans = [], list[int](), []
    for index, face in enumerate(faces):
        outline = _simplified(positions, face)
        spans.append((len(outlines), len(outlines) + len(outline)))
        outlines += outline
        for k, vertex in enumerate(face):
            rows.append((vertex, index, *[*_wide_quad(positions, face[k:] + face[:k]), -1][:3]))
    # MuJoCo merges triangles that are nearly coplanar, which leaves some vertices within a face.
    heights = np.einsum("ij,ij->i", normals, positions[[face[0] for face in faces]])
    for vertex in set(range(len(positions))).difference(*faces):
        rows.append((vertex, (normals @ positions[vertex] - heights).argmax(), -1, -1, -1))
    table = np.array(sorted(rows))
    corners = _records(HullCorner, len(table))
    corners["normal"], corners["others"], corners["outline"] = (
        normals[table[:, 1]],
        table[:, 2:],
        np.take(spans, table[:, 1], 0),
    )
    return table[:, 0], corners, outlines


def _simplified(positions: np.ndarray, face: list[int]) -> list[int]:
    """The face with at most `OUTLINE` corners. Those that add the least area go first."""
    face = list(face)
    while len(face) > OUTLINE:
        ring = positions[face]
        areas = np.cross(ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring)
        del face[np.linalg.norm(areas, axis=1).argmin()]
    return face


def _wide_quad(positions: np.ndarray, face: list[int]) -> list[int]:
    """The other vertices of the quadrilateral that MuJoCo picks from the first vertex of a face.

    It starts from four in a row, and moves the last on for as long as that adds area, the middle two following.
    """
    if len(face) <= 4:
        return face[1:]
    ring, quad = positions[face].tolist(), [0, 1, 2, 3]

    def area(picks: list[int]) -> float:
        a, b, c, d = (ring[pick % len(ring)] for pick in picks)
        x, y, z, u, v, w = c[0] - a[0], c[1] - a[1], c[2] - a[2], d[0] - b[0], d[1] - b[1], d[2] - b[2]
        return float((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)

    def move_on(corner: int) -> bool:
        gains = area([pick + (k == corner) for k, pick in enumerate(quad)]) > area(quad)
        quad[corner] += gains
        return gains

    while move_on(3):
        for corner in (2, 1):
            while move_on(corner):
                pass
    return [face[pick % len(face)] for pick in quad[1:]]
