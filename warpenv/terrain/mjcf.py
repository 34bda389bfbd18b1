"""A terrain as an MJCF file that needs no other."""

import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import numpy as np
from newton import GeoType

from warpenv.terrain.terrain import Terrain


def _numbers(values: Any) -> str:
    """MuJoCo's own writer keeps six digits, which would leave cracks between boxes that are 100 m away."""
    return " ".join(f"{value:.9g}" for value in np.ravel(values).tolist())


def save_terrain(terrain: Terrain, path: Path) -> None:
    root = ET.Element("mujoco", model="terrain")
    assets, world = ET.SubElement(root, "asset"), ET.SubElement(root, "worldbody")

    def add(parent: ET.Element, tag: str, **values: Any) -> None:
        ET.SubElement(parent, tag, {key: x if isinstance(x, str) else _numbers(x) for key, x in values.items()})

    for x0, y0, x1, y1, top in terrain.boxes.tolist():
        low, high = np.array([x0, y0, terrain.bottom]), np.array([x1, y1, top])
        add(world, "geom", type="box", pos=(low + high) / 2, size=(high - low) / 2)
    for k, (corner, spacing, heights) in enumerate(terrain.fields):
        (rows, columns), lowest, name = heights.shape, heights.min(), f"field_{k}"
        half = spacing * (columns - 1, rows - 1) / 2
        size = (*half, max(np.ptp(heights), 1e-9), max(lowest - terrain.bottom, 0.1))
        add(assets, "hfield", name=name, nrow=rows, ncol=columns, size=size, elevation=heights[::-1].round(6))
        add(world, "geom", type="hfield", hfield=name, pos=(*corner + half, lowest))
    for k, mesh in enumerate(terrain.meshes):
        add(assets, "mesh", name=f"mesh_{k}", vertex=mesh.vertices, face=mesh.indices)
    for solid in terrain.solids:
        shape = {"size": solid.size} if solid.mesh is None else {"mesh": f"mesh_{terrain.meshes.index(solid.mesh)}"}
        add(
            world,
            "geom",
            type=GeoType(solid.kind).name.lower(),
            pos=solid.position,
            quat=np.roll(solid.rotation, 1),
            **shape,
        )
    ET.indent(root)
    ET.ElementTree(root).write(path, encoding="utf-8")
