"""URDF files as ROS users have them, made fit for MuJoCo's reader."""

import contextlib
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from warpenv.physics.building import meshes

_LOCKED = 1e-6
"""Half the range of a joint whose limits are equal. MuJoCo needs them apart."""

_DUMMY_SHARE, _POINT_RADIUS = 1e-6, 1e-3
"""A link that moves needs a mass, as a share of the robot's, and an inertia, as a radius of gyration [m]."""

_LEAST_MOMENT, _ROUNDING = 1e-12, 3e-5
"""MuJoCo takes a smaller moment [kg m^2] for none. An inertia this far, as a share, inside the triangle
inequality still keeps to it when an export writes six digits."""

_INERTIA = {"ixx": (0, 0), "iyy": (1, 1), "izz": (2, 2), "ixy": (0, 1), "ixz": (0, 2), "iyz": (1, 2)}


class Urdf:
    """A URDF from `folder`, changed wherever MuJoCo would refuse or misread it.

    Attributes:
        text: What MuJoCo is to read.
        velocity_limits: By joint. MuJoCo has no place for them.
        repairs: The links, by what had to be done to them.
        partly_drawn: The links that lost a visual.
        is_anchored: Whether the root link is the world, or says with a mass of 0 that it does not move.
    """

    def __init__(self, root: ET.Element, folder: Path) -> None:
        if any(element.tag.startswith("xacro:") for element in root.iter()):
            raise ValueError("it is a xacro file: expand it with `xacro FILE > robot.urdf` first")
        self._links = {link.get("name", ""): link for link in root.findall("link")}
        self._joints = {joint.get("name", ""): joint for joint in root.findall("joint")}
        self.velocity_limits: dict[str, float] = {}
        self.repairs: dict[str, list[str]] = defaultdict(list)
        self.partly_drawn: set[str] = set()
        compiler = _child(_child(root, "mujoco"), "compiler")
        for name, joint in self._joints.items():
            self._read_joint(name, joint)
        for name, link in self._links.items():
            self._find_meshes(name, link, folder, compiler.get("meshdir", compiler.get("assetdir", "")))
            self._mend_inertia(name, link)
        for joint in self._joints.values():
            if joint.get("type") != "fixed" and _end(joint, "child") in self._links:
                self._give_mass(_end(joint, "child"))
        children = {_end(joint, "child") for joint in self._joints.values()}
        base = [link for top in self._links.keys() - children for link in self._below(top, fixed=True)]
        is_weightless = any(link.find("inertial/mass") is not None for link in base) and not any(map(_mass, base))
        self.is_anchored = "world" in self._links or is_weightless
        # A link without <inertial> has no mass, whatever its shapes.
        compiler.attrib.update(discardvisual="false", strippath="false", inertiafromgeom="false", meshdir="")
        self.text = ET.tostring(root, encoding="unicode")

    def _read_joint(self, name: str, joint: ET.Element) -> None:
        if (mimic := joint.find("mimic")) is not None and mimic.get("joint") not in self._joints:
            raise ValueError(f"joint {name!r}: it mimics {mimic.get('joint')!r}, and there is no such joint")
        if (limit := joint.find("limit")) is None:
            return
        lower, upper, effort, velocity = (_number(limit, key, name) for key in ("lower", "upper", "effort", "velocity"))
        limit.attrib.clear()
        if joint.get("type") in ("revolute", "prismatic") and lower <= upper:
            slack = _LOCKED * (lower == upper)
            limit.attrib.update(lower=repr(lower - slack), upper=repr(upper + slack))
        if effort > 0:
            limit.set("effort", repr(effort))
        if velocity > 0:
            self.velocity_limits[name] = velocity

    def _find_meshes(self, name: str, link: ET.Element, folder: Path, meshdir: str) -> None:
        for shape in [*link.findall("visual"), *link.findall("collision")]:
            shape.attrib.pop("name", None)  # MuJoCo wants them unique, and URDF does not.
            if (mesh := shape.find("geometry/mesh")) is None:
                continue
            try:
                mesh.set("filename", str(_mesh_file(mesh.get("filename", ""), folder, meshdir)))
            except ValueError as error:
                if shape.tag == "collision":
                    raise ValueError(f"link {name!r}: {error}") from None
                link.remove(shape)
                self.partly_drawn.add(name)
                self.repairs["a visual mesh is missing or unreadable, so the colliders are drawn"].append(name)

    def _mend_inertia(self, name: str, link: ET.Element) -> None:
        """Move an impossible inertia to the nearest possible one, which has the same principal axes."""
        if (inertia := link.find("inertial/inertia")) is None:
            return
        matrix = np.zeros((3, 3))
        for key, at in _INERTIA.items():
            matrix[at] = matrix[at[::-1]] = _number(inertia, key, name)
        if not matrix.any():
            return
        given, axes = np.linalg.eigh(matrix)
        moments = np.maximum(given, max(1e-6 * np.abs(given).max(), _LEAST_MOMENT))
        excess = max((1 + _ROUNDING) * moments[2] - moments[0] - moments[1], 0.0)
        if excess or (moments != given).any():
            moments += np.array([1, 1, -1]) * excess / 3
            _set_inertia(inertia, axes @ np.diag(moments) @ axes.T)
            if np.abs(moments - given).max() > _ROUNDING * moments[2]:
                self.repairs["an impossible inertia became the nearest possible one"].append(name)

    def _give_mass(self, name: str) -> None:
        """Make a link that moves a point mass, unless it or a link fixed to it has an inertia."""
        if any(_mass(link) and _has_inertia(link) for link in self._below(name, fixed=True)):
            return
        below = self._below(name, fixed=False)
        if not any(map(_mass, below)) and any(link.find("collision") is not None for link in below):
            raise ValueError(f"link {name!r}: it moves and collides, but has no mass")
        inertial = _child(link := self._links[name], "inertial")
        mass = _mass(link) or _DUMMY_SHARE * sum(map(_mass, self._links.values()))
        _child(inertial, "mass").set("value", repr(mass))
        _set_inertia(_child(inertial, "inertia"), np.eye(3) * max(mass * _POINT_RADIUS**2, _LEAST_MOMENT))
        self.repairs["a moving link without mass or inertia got a trace of it"].append(name)

    def _below(self, name: str, fixed: bool) -> list[ET.Element]:
        """A link and those below it, through `fixed` joints alone or through any."""
        found = [name]
        for parent in found:
            joints = (j for j in self._joints.values() if _end(j, "parent") == parent)
            children = (_end(joint, "child") for joint in joints if not fixed or joint.get("type") == "fixed")
            found += [child for child in children if child in self._links and child not in found]
        return [self._links[link] for link in found]


def _child(parent: ET.Element, tag: str) -> ET.Element:
    found = parent.find(tag)
    return ET.SubElement(parent, tag) if found is None else found


def _end(joint: ET.Element, tag: str) -> str:
    return next((end.get("link", "") for end in joint.findall(tag)), "")


def _number(element: ET.Element, key: str, owner: str | None) -> float:
    """An attribute's value, which is 0 unless it is given."""
    with contextlib.suppress(ValueError):
        if not np.isnan(number := float(element.get(key, 0))):
            return float(np.clip(number, -1e30, 1e30))
    raise ValueError(f"{owner!r}: <{element.tag} {key}> is {element.get(key)!r}, not a number")


def _mass(link: ET.Element) -> float:
    return sum(_number(mass, "value", link.get("name")) for mass in link.findall("inertial/mass"))


def _has_inertia(link: ET.Element) -> bool:
    return any(
        _number(inertia, "ixx", link.get("name")) >= _LEAST_MOMENT for inertia in link.findall("inertial/inertia")
    )


def _set_inertia(inertia: ET.Element, matrix: np.ndarray) -> None:
    inertia.attrib.update({key: repr(float(matrix[at])) for key, at in _INERTIA.items()})


def _mesh_file(name: str, folder: Path, meshdir: str) -> Path:
    file = next((path for path in mesh_paths(name.replace("\\", "/"), folder, meshdir) if path.is_file()), None)
    if file is None:
        raise ValueError(f"mesh {name!r} was not found")
    meshes.converted(file)
    return file


def mesh_paths(name: str, folder: Path, meshdir: str) -> Iterator[Path]:
    """Where a URDF's mesh may be, best first. A package is the file's own, or lies in a folder above the file."""
    if name.startswith("package://"):
        package, _, inside = unquote(name.removeprefix("package://")).partition("/")
        yield from (above / package / inside for above in (folder, *folder.parents))
        yield from (above / inside for above in (folder, folder.parent))
    else:
        name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
        yield from (folder / meshdir / name, folder / name)
    if meshdir:
        yield folder / meshdir / Path(name).name
