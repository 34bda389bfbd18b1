"""The convex hulls of mesh shapes, from MuJoCo's compiler so that their faces are the ones that it uses."""

from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.fused.records import Hull, HullCorner, HullVertex
from warpenv.physics.fused.topology import Topology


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
                    others = [index[other] for other in _widest_quad(positions, face[k:] + face[:k])]
                    around[vertex].append((normal, [*others, -1][:3]))
            for vertex, own in around.items():
                vertices.append((positions[vertex], (len(corners), len(corners) + len(own))))
                corners += own
            radius = float(np.linalg.norm(positions, axis=1).max())
        hulls.append((centre, radius, (first, len(vertices))))
    return tuple(
        wp.array(np.array(rows, dtype=record.numpy_dtype()), dtype=record, device=model.device)
        for rows, record in ((hulls, Hull), (vertices, HullVertex), (corners, HullCorner))
    )


def _compile(mesh: newton.Mesh) -> tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, list[int]]]]:
    """The centroid, the vertices around it, and each face's normal and vertices."""
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", uservert=mesh.vertices.ravel(), maxhullvert=mesh.maxhullvert)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    mj, rotation = spec.compile(), np.zeros(9)
    mujoco.mju_quat2Mat(rotation, mj.mesh_quat[0])
    positions, normals = (vectors @ rotation.reshape(3, 3).T for vectors in (mj.mesh_vert, mj.mesh_polynormal))
    faces = [face.tolist() for face in np.split(mj.mesh_polyvert, mj.mesh_polyvertadr[1:])]
    return mj.mesh_pos[0].copy(), positions, list(zip(normals, faces, strict=True))


def _widest_quad(positions: np.ndarray, face: list[int]) -> list[int]:
    """The other vertices of the largest quadrilateral in a convex face that has its first vertex."""
    if len(face) <= 4:
        return face[1:]
    spokes = positions[face[1:]] - positions[face[0]]
    areas = np.linalg.norm(np.cross(spokes[:, None], spokes[None]), axis=2)
    before, after = np.tril(areas, -1), np.triu(areas, 1)
    diagonal = 1 + int(np.argmax((before.max(axis=1) + after.max(axis=1))[1:-1]))
    return [face[1 + k] for k in (before[diagonal].argmax(), diagonal, after[diagonal].argmax())]
