"""Tiles from a user's own data: heights in an array or a picture, and the scenery of an MJCF file."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import mujoco
import newton
import numpy as np

from warpenv.core.config import Config, require
from warpenv.terrain.tile import Field, Size, Solid, Tile

_KINDS = {
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")): int(getattr(newton.GeoType, name))
    for name in ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH")
}
_SURFACE = ("friction", "condim", "solref", "solimp", "margin", "priority")


class Fixed(Config):
    """A generator whose tile is the same at every difficulty, so that it is made only once."""

    def own_size(self) -> Size | None:
        return None


@dataclasses.dataclass
class HeightMap(Fixed):
    """Heights that span the tile, from an array, a .npy file or a grey picture.

    An array's first row is at the least y. A picture is seen from above with x to the right; black is 0 and white 1.
    """

    source: Any
    scale: float = 1.0
    """The height [m] of a value of 1."""

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        require("scale", self.scale, -1e6, 1e6)
        values = self.source
        if isinstance(values, str | os.PathLike):
            path = Path(values).expanduser()
            values = np.load(path, allow_pickle=False) if path.suffix.lower() == ".npy" else _read_picture(path)
        return Tile(heights=self.scale * np.asarray(values, dtype=float))


def _read_picture(path: Path) -> np.ndarray:
    from PIL import Image

    with Image.open(path) as picture:
        if picture.mode == "F":
            return np.asarray(picture)[::-1]
        is_deep = picture.mode.startswith("I")
        return np.asarray(picture if is_deep else picture.convert("L"))[::-1] / (65535 if is_deep else 255)


@dataclasses.dataclass
class TerrainFile(Fixed):
    """The height fields, the floor and the other static geoms of an MJCF file, in the file's own coordinates.

    Only geoms that can collide count, and only their shapes are taken. Meshes collide as their convex hulls.
    """

    path: str | os.PathLike[str]

    def own_size(self) -> Size:
        """The least that holds it all, about the origin."""
        mj, data, geoms = self._read()
        reach = [
            np.abs(data.geom_xpos[geom] + turn @ mj.geom_aabb[geom, :3]) + np.abs(turn) @ mj.geom_aabb[geom, 3:]
            for geom, turn in zip(geoms, data.geom_xmat[geoms].reshape(-1, 3, 3), strict=True)
            if mj.geom_type[geom] != mujoco.mjtGeom.mjGEOM_PLANE
        ]
        x, y, _ = 2 * np.max(reach or [np.full(3, 4.0)], axis=0)
        return float(x), float(y)

    def __call__(self, difficulty: float, size: Size, rng: np.random.Generator) -> Tile:
        if (np.subtract(own := self.own_size(), size) > 1e-6).any():
            raise ValueError(f"{self.path} needs a tile of {own[0]:g} x {own[1]:g} m, not {size[0]:g} x {size[1]:g}.")
        mj, data, geoms = self._read()
        boxes, solids, fields = [], [], []
        for geom in geoms:
            kind, position, turn = int(mj.geom_type[geom]), data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)
            if kind in _KINDS:
                solids.append(_solid(mj, geom, position, turn))
            elif kind == mujoco.mjtGeom.mjGEOM_PLANE and turn[2, 2] > 1 - 1e-9:
                boxes.append([-size[0] / 2, -size[1] / 2, size[0] / 2, size[1] / 2, position[2]])
            elif kind == mujoco.mjtGeom.mjGEOM_HFIELD and np.allclose(turn, np.eye(3)):
                field = mj.hfield(mj.geom_dataid[geom])
                half, heights = field.size[:2], position[2] + field.size[2] * field.data.astype(float)
                fields.append(Field(position[:2] - half, 2 * half / np.subtract(heights.shape[::-1], 1), heights))
            else:
                what = "a tilted plane, a turned height field or a signed distance field"
                raise ValueError(
                    f"{self.path}: geom {mj.geom(geom).name or geom!r} is {what}, which no terrain can hold."
                )
        return Tile(boxes, solids=solids, fields=fields)

    def _read(self) -> tuple[mujoco.MjModel, mujoco.MjData, list[int]]:
        mj = mujoco.MjModel.from_xml_path(str(Path(self.path).expanduser()))
        data = mujoco.MjData(mj)
        mujoco.mj_kinematics(mj, data)
        top = mj.body_rootid[mj.geom_bodyid]
        of_robot = np.isin(top, mj.body_rootid[mj.jnt_bodyid]) | (mj.body_mocapid[top] >= 0)
        geoms = np.flatnonzero(~of_robot & ((mj.geom_contype | mj.geom_conaffinity) != 0)).tolist()
        if not geoms:
            raise ValueError(f"{self.path} has no static geom that can collide.")
        for name in _SURFACE:
            values = getattr(mj, f"geom_{name}")[geoms].reshape(len(geoms), -1)
            if (differs := (values != values[0]).any(axis=1)).any():
                one, other = (mj.geom(geom).name or geom for geom in (geoms[0], geoms[differs.argmax()]))
                raise ValueError(
                    f"{self.path}: the geoms {one!r} and {other!r} differ in {name}, and a terrain has one surface. "
                    "Make them alike, or put the file in the scene as an asset."
                )
        return mj, data, geoms


def _solid(mj: mujoco.MjModel, geom: int, position: np.ndarray, turn: np.ndarray) -> Solid:
    wxyz, kind = np.empty(4), _KINDS[mj.geom_type[geom]]
    mujoco.mju_mat2Quat(wxyz, turn.ravel())
    if kind != newton.GeoType.MESH:
        is_whole = kind in (newton.GeoType.BOX, newton.GeoType.ELLIPSOID)
        return Solid(kind, position.copy(), np.roll(wxyz, -1), mj.geom_size[geom] * (1, 1, is_whole))
    own = mj.mesh(mj.geom_dataid[geom])
    vertices, faces = mj.mesh_vert[own.vertadr[0] :][: own.vertnum[0]], mj.mesh_face[own.faceadr[0] :][: own.facenum[0]]
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    mesh = newton.Mesh(vertices - (low + high) / 2, faces.flatten(), compute_inertia=False, maxhullvert=-1)
    return Solid(kind, position + turn @ (low + high) / 2, np.roll(wxyz, -1), (high - low) / 2, mesh)
