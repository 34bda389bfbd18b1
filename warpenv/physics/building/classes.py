"""The default classes of files that share a model.

Elements get their values when they are read, so classes matter only when MuJoCo writes the model. It would then let an
attached file inherit from its parent, and write two classes of one name. Renaming or deleting a class leaves elements
that refer to it, on which the writer crashes. So the classes are emptied, and taken out of the written text.
"""

import xml.etree.ElementTree as ET
from collections.abc import Collection

import mujoco
import numpy as np

_KINDS = ("actuator", "camera", "equality", "geom", "joint", "light", "material", "mesh", "pair", "site", "tendon")
_USERS = ("actuators", "cameras", "equalities", "geoms", "joints", "lights", "materials", "meshes", "pairs", "sites")


def empty(specs: Collection[mujoco.MjSpec]) -> None:
    """Give MuJoCo's own values to each class whose name an element of any spec uses."""
    blank, names = mujoco.MjSpec(), {"main"}
    for spec in specs:
        used = [element.classname for users in _USERS for element in getattr(spec, users)]
        names |= {default.name for default in [*used, *(tendon.default() for tendon in spec.tendons)] if default}
    for default in filter(None, (spec.find_default(name) for spec in specs for name in names)):
        for kind in _KINDS:
            _copy_values(getattr(blank.default, kind), getattr(default, kind))


def _copy_values(source: object, target: object) -> None:
    for name, field in vars(type(source)).items():
        if isinstance(field, property) and field.fset and name not in ("name", "classname", "info"):
            value = getattr(source, name)
            if isinstance(value, float | int | str | np.ndarray) or hasattr(value, "__members__"):
                setattr(target, name, value)


def removed(text: str) -> str:
    """MJCF without its classes, which must be empty where they are used."""
    root = ET.fromstring(text)
    for default in root.findall("default"):
        root.remove(default)
    for element in root.iter():
        element.attrib = {key: value for key, value in element.attrib.items() if key not in ("class", "childclass")}
    return ET.tostring(root, encoding="unicode")
