"""Compile any source with C MuJoCo, whose model is then the one authority on what the source means."""

import contextlib
import dataclasses
import importlib.util
import itertools
import shutil
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeGuard
from xml.parsers import expat

import mujoco
import newton
import numpy as np

from warpenv.core.names import require_known
from warpenv.physics.building import meshes, specs
from warpenv.physics.building.elements import mesh_arrays, rotation
from warpenv.physics.building.sources import Primitive, RobotFile, Source
from warpenv.physics.building.urdf import Urdf

HIDDEN_GROUP = 3
"""Geoms from this group up are not drawn, as in MuJoCo's own viewer."""


@dataclasses.dataclass
class Notes:
    """What a source says beyond its compiled model."""

    roots: list[str]
    """The bodies that could be the root. There is one, unless the user has yet to choose."""
    is_mjcf: bool = False
    urdf: Urdf | None = None
    foreign_meshes: set[str] = dataclasses.field(default_factory=set)
    """Those that MuJoCo did not read itself."""


@contextlib.contextmanager
def _no_log_file() -> Iterator[None]:
    """Compiler warnings reach Python anyway. The default handler would also leave a log in the working directory."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(handler)


@_no_log_file()
def compile_source(source: Source) -> tuple[mujoco.MjModel, Notes]:
    """Raises `ValueError` naming the element that is wrong."""
    if _is_usd(source):
        mj = _compile_usd(_existing(source), source.fixed_base)
        return mj, Notes([source.root or mj.body(mj.body_rootid[mj.jnt_bodyid[0]] if mj.njnt else 1).name])
    spec, notes = _spec(source)
    return spec.compile(), notes


@_no_log_file()
def read_keyframe(source: RobotFile, name: str) -> dict[str, np.ndarray]:
    """A keyframe's `qpos`, by joint."""
    spec = None if _is_usd(source) else _read(source)[0]
    if spec:
        specs.name_elements(spec)
    mj = (spec or mujoco.MjSpec()).compile()
    require_known("keyframe", [mj.key(key).name for key in range(mj.nkey)], name)
    parts = np.split(mj.key(name).qpos.copy(), mj.jnt_qposadr[1:])
    return {mj.joint(joint).name: parts[joint] for joint in range(mj.njnt)}


@_no_log_file()
def as_text(spec: mujoco.MjSpec) -> str:
    """MJCF that needs no other file: meshes are inline, and textures are left out."""
    return str(_self_contained(spec.copy())[0].to_xml())


def _self_contained(spec: mujoco.MjSpec) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    mj = spec.compile()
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
    return spec, mj


@_no_log_file()
def save_source(source: Source, stem: Path, apart: Iterable[tuple[str, str]] = ()) -> Path:
    """Write one MJCF file that needs no other. USD is copied as it is.

    The pairs of bodies in `apart` do not collide in it.
    """
    if _is_usd(source):
        return shutil.copyfile(file := _existing(source), stem.with_suffix(file.suffix.lower()))
    spec, mj = _self_contained(_spec(source)[0])
    specs.exclude(spec, apart)
    if isinstance(source, RobotFile) and not source.self_collisions:
        specs.exclude(spec, itertools.combinations([body.name for body in spec.bodies[1:]], 2))
        for pair in spec.pairs:
            if mj.geom(pair.geomname1).bodyid and mj.geom(pair.geomname2).bodyid:
                spec.delete(pair)
    spec.compile()
    stem.with_suffix(".xml").write_text(spec.to_xml(), encoding="utf-8")
    return stem.with_suffix(".xml")


def _is_usd(source: Source) -> TypeGuard[RobotFile]:
    return isinstance(source, RobotFile) and Path(source.label).suffix.lower().startswith(".usd")


def _existing(source: RobotFile) -> Path:
    path = Path(source.label).expanduser().absolute()
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such robot file")
    return path


def _read(source: RobotFile) -> tuple[mujoco.MjSpec, Urdf | None, set[str]]:
    """The source as it is, what a URDF says beyond that, and the meshes that MuJoCo did not read itself."""
    if isinstance(source.path, mujoco.MjSpec):
        spec = source.path.copy()
        return spec, None, meshes.inline_foreign(spec, Path(spec.modelfiledir))
    path, urdf = _existing(source), None
    root = parse_xml(path)
    if root.tag == "robot":
        spec = _urdf_spec(urdf := Urdf(root, path.parent))
    elif root.tag == "mujoco":
        # MuJoCo picks its parser by the suffix, and knows neither .mjcf nor .XML.
        alias = path if path.suffix == ".xml" else path.with_name(f"{path.name}.xml")
        spec = mujoco.MjSpec.from_file(str(alias), include={str(alias): path.read_bytes()})
    else:
        raise ValueError(f"the top element is <{root.tag}>, not <mujoco> (MJCF) or <robot> (URDF)")
    return spec, urdf, meshes.inline_foreign(spec, path.parent)


def _spec(source: Source) -> tuple[mujoco.MjSpec, Notes]:
    if not isinstance(source, RobotFile):
        spec = _primitive_spec(source)
        return spec, Notes([spec.bodies[1].name])
    (spec, urdf, foreign), fixed = _read(source), source.fixed_base
    if fixed is None and urdf and not urdf.is_anchored:
        fixed = False
    if not source.scenery:
        specs.remove_scenery(spec)
    spec.compiler.fusestatic = False
    for unused in [*spec.sensors, *spec.keys, *spec.skins]:
        spec.delete(unused)
    specs.name_elements(spec)
    roots = specs.find_roots(spec, source.root)
    if fixed is not None:
        specs.set_base(spec, roots[0], fixed)
    return spec, Notes([body.name for body in roots], urdf is None, urdf, foreign)


def _primitive_spec(source: Primitive) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    kind = type(source).__name__
    body = spec.worldbody.add_body(name=kind.lower())
    geom = body.add_geom(type=getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}"), mass=source.mass)
    geom.size[: len(source.half_size)] = source.half_size
    geom.rgba[:3] = source.color
    geom.friction[0] = float(not source.fixed) if source.friction is None else source.friction
    if not source.fixed:
        body.add_freejoint()
    return spec


def parse_xml(path: Path) -> ET.Element:
    """Unlike `ET.parse`, this takes undeclared prefixes, as in the `<sensor:camera>` of many URDF files."""
    tree, parser = ET.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        raise ValueError(f"broken XML: {error}") from None
    return tree.close()


def _urdf_spec(urdf: Urdf) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(urdf.text)
    for mesh_asset in spec.meshes:
        mesh_asset.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # The one kind that an open mesh has.
    for body in spec.bodies:
        colliders = [geom for geom in body.geoms if geom.contype]
        for geom in colliders if len(colliders) < len(body.geoms) and body.name not in urdf.partly_drawn else ():
            geom.group = HIDDEN_GROUP
    for base in spec.worldbody.bodies:
        if not base.joints:
            specs.exclude_children(spec, base)
    return spec


def _compile_usd(path: Path, fixed: bool | None) -> mujoco.MjModel:
    """Newton reads the stage, and its MuJoCo solver turns that into a MuJoCo model."""
    if importlib.util.find_spec("pxr") is None:
        raise ValueError("USD needs an extra: pip install 'warpenv[usd]'")
    builder = newton.ModelBuilder()
    builder.rigid_gap = 0.0
    newton.solvers.SolverMuJoCo.register_custom_attributes(builder)
    builder.add_usd(str(path), floating=None if fixed is None else not fixed)
    for labels in (builder.body_label, builder.joint_label):
        labels[:] = [label.rpartition("/")[2] for label in labels]
    solver = newton.solvers.SolverMuJoCo(
        builder.finalize("cpu"), use_mujoco_cpu=True, skip_visual_only_geoms=False, kinematic_switchable_roots=False
    )
    mj, shapes = solver.mj_model, solver.mjc_geom_to_newton_shape.numpy()[0]
    for geom, shape in enumerate(shapes):
        mj.geom_rgba[geom] = (*builder.shape_color[shape], builder.shape_flags[shape] & newton.ShapeFlags.VISIBLE > 0)
    mj.opt.gravity = mujoco.MjOption().gravity
    return mj
