"""The convex hulls of mesh shapes, from MuJoCo's compiler so that their faces are the ones that it uses."""

from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.building.elements import rotation
from warpenv.physics.stepping.fused.records import Hull, HullCorner, HullVertex
from warpenv.physics.stepping.fused.topology import Topology


def build_hulls(topology: Topology) -> tuple[wp.array, wp.array, wp.array]:
    """One `Hull` per shape, and the vertices and corners that they index."""
    model = topology.template.model
    hulls: list[Any] = []
    vertices: list[Any] = []
    corners: list[Any] = []
    for shape in topology.shapes:
        first, centre, radius = len(vertices), np.zeros(3), 0.0
        if shape.kind == newton.GeoType.MESH:
            centre, positions, faces = _compile(model.shape_source[shape.shape])
            around: dict[int, list[Any]] = {vertex: [] for _, face in faces for vertex in face}
            index = {vertex: first + k for k, vertex in enumerate(around)}
            for normal, face in faces:
                for k, vertex in enumerate(face):
                    others = [index[other] for other in _wide_quad(positions, face[k:] + face[:k])]
                    around[vertex].append((normal, [*others, -1][:3]))
            for vertex, own in around.items():
                vertices.append((positions[vertex], (len(corners), len(corners) + len(own))))
                corners += own
            radius = float(np.linalg.norm(positions, axis=1).max())
        hulls.append((centre, radius, (first, len(vertices))))
    records: list[Any] = [Hull, HullVertex, HullCorner]
    return tuple(
        wp.array(np.array(rows, dtype=record.numpy_dtype()), dtype=record, device=model.device)
        for rows, record in zip((hulls, vertices, corners), records, strict=True)
    )


def _compile(mesh: newton.Mesh) -> tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, list[int]]]]:
    """The centroid, the vertices around it, and each face's normal and vertices."""
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", uservert=mesh.vertices.ravel(), maxhullvert=mesh.maxhullvert)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    mj = spec.compile()
    positions, normals = (vectors @ rotation(mj.mesh_quat[0]).T for vectors in (mj.mesh_vert, mj.mesh_polynormal))
    faces = [face.tolist() for face in np.split(mj.mesh_polyvert, mj.mesh_polyvertadr[1:])]
    return mj.mesh_pos[0].copy(), positions, list(zip(normals, faces, strict=True))


def _wide_quad(positions: np.ndarray, face: list[int]) -> list[int]:
    """The other vertices of the quadrilateral that MuJoCo picks from the first vertex of a face.

    It starts from four in a row, and moves the last on for as long as that adds area, the middle two following.
    """
    if len(face) <= 4:
        return face[1:]
    quad = np.arange(4)

    def area(picks: np.ndarray) -> float:
        a, b, c, d = positions[np.take(face, picks, mode="wrap")]
        return float(np.linalg.norm(np.cross(c - a, d - b)))

    def move_on(corner: int) -> bool:
        gains = area(quad + (np.arange(4) == corner)) > area(quad)
        quad[corner] += gains
        return gains

    while move_on(3):
        for corner in (2, 1):
            while move_on(corner):
                pass
    return np.take(face, quad[1:], mode="wrap").tolist()
