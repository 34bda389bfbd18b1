"""The files that a robot file needs."""

import os
import xml.etree.ElementTree as ET
from collections.abc import Callable
from pathlib import Path

from warpenv.physics.building.files import parse_xml
from warpenv.physics.building.urdf import mesh_paths


def is_usd(file: Path) -> bool:
    return file.suffix.lower().startswith(".usd")


def robot_files(file: Path) -> list[Path]:
    """Return an MJCF, URDF or USD file, and every file that it may read: includes, meshes, textures and layers."""
    if is_usd(file):
        from pxr import UsdUtils  # USD is an extra.

        layers, assets, _ = UsdUtils.ComputeAllDependencies(str(file))
        paths = [file, *(Path(layer.realPath) for layer in layers), *map(Path, assets)]
    elif (root := parse_xml(file)).tag == "robot":
        names = [mesh.get("filename", "").replace("\\", "/") for mesh in root.iter("mesh")]
        folders = _asset_folders([root])
        paths = [
            file,
            *(path for name in names for folder in folders for path in mesh_paths(name, file.parent, folder)),
        ]
    else:
        paths = _mjcf_paths(file)
    return [path for path in paths if path.is_file()]


def rewrite_usd_paths(file: Path, rewrite: Callable[[str], str]) -> None:
    """Change the paths by which a USD layer refers to other files."""
    from pxr import Sdf, UsdUtils

    layer = Sdf.Layer.FindOrOpen(str(file))
    UsdUtils.ModifyAssetPaths(layer, rewrite)
    if layer.dirty:
        layer.Save()


def flatten_usd(file: Path, out: Path) -> None:
    """Write a stage as one layer that needs no other."""
    from pxr import Usd

    Usd.Stage.Open(str(file)).Export(str(out), addSourceFileComment=False)


def _mjcf_paths(file: Path) -> list[Path]:
    """Every place where MuJoCo looks. Its own list of dependencies lacks the assets beside an included file."""
    roots: dict[Path, ET.Element] = {}
    waiting = [file]
    while waiting:
        if (path := Path(os.path.normpath(waiting.pop()))) not in roots and path.is_file():
            roots[path] = parse_xml(path)
            names = [include.get("file", "") for include in roots[path].iter("include")]
            waiting += [folder / name for name in names for folder in (file.parent, path.parent)]
    paths, asset_folders = list(roots), _asset_folders(list(roots.values()))
    for path, root in roots.items():
        folders = [base / folder for base in (file.parent, path.parent) for folder in asset_folders]
        for element in root.iter():
            names = [name.replace("\\", "/") for key, name in element.attrib.items() if key.startswith("file")]
            found = [folder / form for name in names for form in (name, Path(name).name) for folder in folders]
            paths += found
            if element.tag == "model":
                models = {model for model in found if model.is_file() and model not in roots}
                paths += [part for model in models for part in robot_files(model)]
    return paths


def _asset_folders(roots: list[ET.Element]) -> set[str]:
    settings = [compiler.attrib for root in roots for compiler in root.iter("compiler")]
    return {"", *(setting.get(key, "") for setting in settings for key in ("assetdir", "meshdir", "texturedir"))}
