"""URDF files as ROS users have them, made fit for MuJoCo's reader."""

import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

_MESH_FORMATS = (".stl", ".obj", ".msh")


def for_mujoco(root: ET.Element, folder: Path) -> str:
    """The text of a URDF from `folder`, changed wherever MuJoCo would refuse or misread it."""
    if any(element.tag.startswith("xacro:") for element in root.iter()):
        raise ValueError("it is a xacro file: expand it with `xacro FILE > robot.urdf` first")
    joints = {joint.get("name"): joint for joint in root.findall("joint")}
    for label, joint in joints.items():
        if (mimic := joint.find("mimic")) is not None and mimic.get("joint") not in joints:
            raise ValueError(f"joint {label!r}: it mimics {mimic.get('joint')!r}, and there is no such joint")
        if (limit := joint.find("limit")) is not None and limit.get("effort", "").lstrip().startswith("-"):
            del limit.attrib["effort"]  # It stands for no limit, and MuJoCo would take its magnitude.
    for link in root.findall("link"):
        for shape in [*link.findall("visual"), *link.findall("collision")]:
            shape.attrib.pop("name", None)  # MuJoCo wants them unique, and URDF does not.
            if (mesh := shape.find("geometry/mesh")) is None:
                continue
            name = mesh.get("filename", "")
            if shape.tag == "visual" and not name.lower().endswith(_MESH_FORMATS):
                link.remove(shape)
            elif found := next((path for path in _mesh_paths(name, folder) if path.is_file()), None):
                mesh.set("filename", str(found))
            else:
                raise ValueError(f"link {link.get('name')!r}: mesh {name!r} was not found")
    # A link without <inertial> has no mass, whatever its shapes.
    options = {"discardvisual": "false", "strippath": "false", "inertiafromgeom": "false", "meshdir": ""}
    extension = _child(root, "mujoco")
    _child(extension, "compiler").attrib.update(options)
    return ET.tostring(root, encoding="unicode")


def _child(parent: ET.Element, tag: str) -> ET.Element:
    found = parent.find(tag)
    return ET.SubElement(parent, tag) if found is None else found


def _mesh_paths(name: str, folder: Path) -> Iterator[Path]:
    """Where a URDF's mesh may be, best first. A package is the file's own, or lies in a folder above the file."""
    name = name.replace("\\", "/")
    if not name.startswith("package://"):
        yield folder / (unquote(name.removeprefix("file://")) if name.startswith("file://") else name)
        return
    package, _, inside = unquote(name.removeprefix("package://")).partition("/")
    yield from (above / package / inside for above in (folder, *folder.parents))
    yield from (above / inside for above in (folder, folder.parent))
