"""Compile any source with C MuJoCo, whose model is then the one authority on what the source means."""

import contextlib
import copyreg
import importlib.util
import itertools
import shutil
import warnings
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeGuard
from xml.parsers import expat

import mujoco
import newton
import numpy as np

from warpenv.core.names import require_known
from warpenv.physics.building import classes, meshes, specs
from warpenv.physics.building.attach import Assembly, blame
from warpenv.physics.building.pieces import Notes, Piece
from warpenv.physics.building.sources import Primitive, RobotFile, Source, as_source
from warpenv.physics.building.urdf import Urdf

HIDDEN_GROUP = 3
"""Geoms from this group up are not drawn, as in MuJoCo's own viewer."""


@contextlib.contextmanager
def _no_log_file() -> Iterator[None]:
    """Compiler warnings reach Python anyway. The default handler would also leave a log in the working directory."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        with warnings.catch_warnings():
            # These are about clashing default classes and options, which `Assembly` has dealt with.
            warnings.filterwarnings("ignore", "Attaching a spec with an empty prefix|Attach conflict")
            yield
    finally:
        mujoco.set_mju_user_warning(handler)


@_no_log_file()
def compile_source(source: Source) -> tuple[mujoco.MjModel, Notes]:
    """Raises `ValueError` naming the element that is wrong."""
    if _is_usd(source):
        if source.attach:
            raise ValueError("nothing can be attached to a USD file, only to MJCF, URDF or an MjSpec")
        mj = _compile_usd(_existing(source), source.fixed_base)
        root = source.root or mj.body(mj.body_rootid[mj.jnt_bodyid[0]] if mj.njnt else 1).name
        return mj, Notes([root], [Piece(source)])
    spec, notes = _spec(source)
    return spec.compile(), notes


@_no_log_file()
def read_keyframe(pieces: Sequence[Piece], name: str) -> dict[str, np.ndarray]:
    """The `qpos` of the keyframes of that name in all of an asset's files, by the asset's names for their joints."""
    known, qpos = list[str](), dict[str, np.ndarray]()
    for piece in pieces:
        if isinstance(piece.source, RobotFile) and not _is_usd(piece.source):
            specs.name_elements(spec := _read(piece.source)[0])
            mj = spec.compile()
            known += (keys := [mj.key(key).name for key in range(mj.nkey)])
            parts = np.split(mj.key(name).qpos.copy(), mj.jnt_qposadr[1:]) if name in keys else []
            own = {mj.joint(joint).name: part for joint, part in enumerate(parts[: mj.njnt])}
            qpos |= {piece.joints[joint]: part for joint, part in own.items() if joint in piece.joints}
    require_known("keyframe", list(dict.fromkeys(known)), name)
    return qpos


@_no_log_file()
def as_text(spec: mujoco.MjSpec) -> str:
    """MJCF that needs no other file: meshes are inline, and textures are left out."""
    spec = spec.copy()
    meshes.inline_all(spec, spec.compile())
    return str(spec.to_xml())


def _from_text(text: str) -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(text)


# Configs hold specs, which by themselves can be neither copied nor pickled.
mujoco.MjSpec.__deepcopy__ = lambda spec, _: spec.copy()
copyreg.pickle(mujoco.MjSpec, lambda spec: (_from_text, (as_text(spec),)))


@_no_log_file()
def save_source(source: Source, stem: Path, apart: Iterable[tuple[str, str]] = ()) -> Path:
    """Write one MJCF file that needs no other. USD is copied as it is.

    The pairs of bodies in `apart` do not collide in it.
    """
    if _is_usd(source):
        return shutil.copyfile(file := _existing(source), stem.with_suffix(file.suffix.lower()))
    spec, notes = _spec(source)
    meshes.inline_all(spec, mj := spec.compile())
    specs.exclude(spec, apart)
    if isinstance(source, RobotFile) and not notes.self_collisions:
        specs.exclude(spec, itertools.combinations([body.name for body in spec.bodies[1:]], 2))
        for pair in spec.pairs:
            if mj.geom(pair.geomname1).bodyid and mj.geom(pair.geomname2).bodyid:
                spec.delete(pair)
    spec.compile()
    text = classes.removed(spec.to_xml()) if notes.is_assembled else spec.to_xml()
    stem.with_suffix(".xml").write_text(text, encoding="utf-8")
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
    files = dict(_pieces(main := Piece(source)))
    spec, notes = files[main], Notes([], list(files), main.is_mjcf)
    if not isinstance(source, RobotFile):
        notes.roots = [spec.bodies[1].name]
        return spec, notes
    fixed = False if source.fixed_base is None and main.urdf and not main.urdf.is_anchored else source.fixed_base
    if not source.scenery:
        specs.remove_scenery(spec)
    specs.name_elements(spec)
    main.joints = {joint.name: joint.name for joint in spec.joints}
    assembly = Assembly(files, notes) if notes.is_assembled else None
    roots = specs.find_roots(spec, source.root)
    notes.roots = [body.name for body in roots]
    if fixed is not None:
        specs.set_base(spec, roots[0], fixed)
    if assembly:
        assembly.finish()
    return spec, notes


def _pieces(piece: Piece) -> Iterator[tuple[Piece, mujoco.MjSpec]]:
    """A piece and all that is attached to it, each after its parent and with a spec of its own."""
    if not isinstance(source := piece.source, RobotFile):
        yield piece, _primitive_spec(source)
        return
    with blame(piece):
        if _is_usd(source):
            raise ValueError("a USD file cannot be attached, only MJCF, URDF, an MjSpec or a primitive")
        spec, piece.urdf, piece.foreign_meshes = _read(source)
    spec.compiler.fusestatic = False
    for unused in [*spec.sensors, *spec.keys, *spec.skins]:
        spec.delete(unused)
    yield piece, spec
    for attachment in source.attach:
        yield from _pieces(Piece(as_source(attachment.source), attachment, piece))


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
    for mimic in spec.equalities:  # It stands for a rigid linkage. At MuJoCo's default, 20 N part two fingers by 8 mm.
        mimic.solref[0], mimic.solimp[:2] = 0.01, (0.99, 0.999)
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
