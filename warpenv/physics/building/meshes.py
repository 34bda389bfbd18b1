"""Mesh files that MuJoCo's compiler does not read, through trimesh, and meshes that need no file."""

import functools
from pathlib import Path

import mujoco
import numpy as np

from warpenv.physics.building.elements import mesh_arrays, rotation

_MOST_STL_FACES = 200_000


def _is_native(file: Path) -> bool:
    """MuJoCo reads STL only if it is binary. That may start with "solid" too, but has a size that fits its header."""
    if file.suffix.lower() != ".stl":
        return file.suffix.lower() in (".obj", ".msh")
    with file.open("rb") as stream:
        faces = int.from_bytes(stream.read(84)[80:], "little")
    return faces <= _MOST_STL_FACES and file.stat().st_size == 84 + 50 * faces


def converted(file: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """A file's vertices [m] and faces, or None if MuJoCo reads it itself."""
    return None if _is_native(file) else _read(file, file.stat().st_mtime_ns)


@functools.lru_cache(maxsize=256)
def _read(file: Path, _version: int) -> tuple[np.ndarray, np.ndarray]:
    import trimesh  # It takes a third of a second.

    try:
        scene = trimesh.load_scene(file, process=False, skip_materials=True)
        mesh = (scene.convert_units("meters") if scene.units else scene).to_mesh()
    except Exception as error:  # Each format's reader has errors of its own.
        raise ValueError(f"mesh {str(file)!r} cannot be read: {error}") from None
    vertices, index = np.unique(mesh.vertices, axis=0, return_inverse=True)
    if len(vertices) < 4:
        raise ValueError(f"mesh {str(file)!r} has fewer than four vertices")
    return vertices, index.ravel()[mesh.faces]


def inline_foreign(spec: mujoco.MjSpec, folder: Path) -> set[str]:
    """Put into the spec each mesh whose file MuJoCo cannot read, and return their names."""
    names = set()
    for mesh in spec.meshes:
        file = folder / spec.meshdir / mesh.file
        if file.is_file() and not mesh.content_type and (arrays := converted(file)):
            mesh.name, mesh.file = mesh.name or file.stem, ""
            mesh.uservert, mesh.userface = arrays[0].ravel(), arrays[1].ravel()
            names.add(mesh.name)
    return names


def inline_all(spec: mujoco.MjSpec, mj: mujoco.MjModel) -> None:
    """Make a spec need no file: its meshes come from `mj`, which is compiled from it, and its textures go."""
    for index, mesh in enumerate(spec.meshes):
        vertices, faces = mesh_arrays(mj, index)
        mesh.uservert = (vertices @ rotation(mj.mesh_quat[index]).T + mj.mesh_pos[index]).ravel()
        mesh.userface, mesh.name = faces.ravel(), mj.mesh(index).name
        mesh.file, mesh.content_type, mesh.scale, mesh.refpos, mesh.refquat = "", "", [1] * 3, [0] * 3, [1, 0, 0, 0]
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for texture in spec.textures:
        spec.delete(texture)
    spec.meshdir = spec.texturedir = ""
