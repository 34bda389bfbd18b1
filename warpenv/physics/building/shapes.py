"""Read the geoms of a MuJoCo model: their shapes, which of them touch, and how each meets the floor."""

import dataclasses
from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.building.elements import mesh_arrays, name_of, pose, refuse
from warpenv.physics.building.fields import disabled, floor_of
from warpenv.physics.building.files import HIDDEN_GROUP
from warpenv.physics.building.pieces import Notes
from warpenv.physics.building.surfaces import Surface
from warpenv.physics.building.touch import GROUND_BIT

_PLANE, _MESH = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_MESH)
_KINDS = {"PLANE": 0, "SPHERE": 1, "CAPSULE": 2, "CYLINDER": 2, "ELLIPSOID": 3, "BOX": 3, "MESH": 0}
"""How many numbers of a geom's size count. Newton gives the others meanings of its own."""
_TYPES = {int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind}")): getattr(newton.GeoType, kind) for kind in _KINDS}
_SIZES = dict(zip(_TYPES, _KINDS.values(), strict=True))
_LIMITED_HULL = 1000
"""A limit on a hull's vertices makes it take quadratic time, so a larger hull is kept whole."""


@dataclasses.dataclass
class Shape:
    """A geom, with all that a builder needs of it."""

    geom: int
    label: str
    body: int
    geometry: dict[str, Any]
    """Keywords of `add_shape`."""
    surface: Surface
    is_visible: bool
    is_solid: bool
    """Whether it touches the solid shapes of other assets."""
    on_floor: Surface | None
    """The parameters of its contacts with its floor, if it has any."""


@dataclasses.dataclass(frozen=True)
class Floor:
    """A file's floor plane."""

    height: float
    surface: Surface


@dataclasses.dataclass
class Shapes:
    """All of a file's geoms but its floor."""

    all: list[Shape]
    touching: np.ndarray
    """Which of them may collide, as a matrix."""
    pairs: list[tuple[int, int, dict[str, Any]]]
    """The explicit pairs, with their parameters."""
    floor: Floor | None


def read_shapes(mj: mujoco.MjModel, bodies: list[int], root: int, notes: Notes) -> Shapes:
    """`bodies` has the builder's body for each of the model's."""
    for field in np.flatnonzero(mj.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD)[:1]:
        raise ValueError(
            f"geom {name_of(mj, 'geom', field)!r}: a height field is supported only as a terrain. Load the robot with "
            'RobotFile(path, scenery=False), and give the task terrain=TerrainCfg({"ground": TerrainFile(path)})'
        )
    refuse(mj, "geom", ~np.isin(mj.geom_type, list(_TYPES)), "a signed distance field")
    rest, enabled = mujoco.MjData(mj), "contact" not in disabled(mj)
    mujoco.mj_kinematics(mj, rest)
    top = mj.body_rootid[mj.geom_bodyid]
    static = (mj.body_weldid[mj.geom_bodyid] == 0) & (mj.body_mocapid[top] < 0)
    planes, touching = mj.geom_type == _PLANE, _touching(mj) & enabled
    solid = ((mj.geom_contype | mj.geom_conaffinity) != 0) & enabled
    refuse(mj, "geom", planes & ~static, "a plane on a mocap body")
    floor = floor_of(mj)

    surfaces = [_surface(mj, geom) for geom in range(mj.ngeom)]
    ground, grounded = (Surface(), solid & ~static) if floor is None else (surfaces[floor], touching[floor])
    if notes.is_assembled:
        grounded = grounded & (mj.geom_conaffinity & GROUND_BIT != 0)
    on_floor = {}
    for geom in np.flatnonzero(grounded).tolist():  # A floor that the file does not have must not outrank its shapes.
        outranks = floor is None and surfaces[geom].priority < 0
        on_floor[geom] = (surfaces[geom]._replace(priority=0) if outranks else surfaces[geom]).against(ground)
    geoms, pairs = [geom for geom in range(mj.ngeom) if geom != floor], []
    for pair, ends in enumerate(zip(mj.pair_geom1, mj.pair_geom2, strict=True) if enabled else ()):
        if floor is not None and floor in ends:
            on_floor[sum(ends) - floor], solid[sum(ends) - floor] = _floor_pair(mj, pair), True
        elif notes.self_collisions:
            same = ("solref", "solreffriction", "solimp", "friction", "margin", "gap")
            numbers = {name: getattr(mj, f"pair_{name}")[pair] for name in same} | {"condim": mj.pair_dim[pair]}
            pairs.append((geoms.index(ends[0]), geoms.index(ends[1]), numbers))

    colors = [mj.geom_rgba[g] if _own_color(mj, g) else mj.mat_rgba[mj.geom_matid[g]] for g in range(mj.ngeom)]
    drawn = [geom for geom in geoms if mj.geom_group[geom] < HIDDEN_GROUP and colors[geom][3] > 0] or geoms
    meshes = {mesh: _mesh(mj, mesh) for mesh in set(mj.geom_dataid[mj.geom_type == _MESH])}
    shapes = []
    for geom in geoms:
        kind, body = mj.geom_type[geom], mj.geom_bodyid[geom]
        if kind == _PLANE:  # Solvers take a plane only on the world.
            body = 0
        elif not (body or mj.nv):  # In a file of scenery, the world's geoms are the asset.
            body = root
        geometry = {
            "type": _TYPES[kind],
            "xform": pose(mj.geom_pos[geom], mj.geom_quat[geom])
            if body == mj.geom_bodyid[geom]
            else _on(rest, body, geom),
            "scale": wp.vec3(*(np.ones(3) if kind == _MESH else mj.geom_size[geom] * (np.arange(3) < _SIZES[kind]))),
            "src": meshes[mj.geom_dataid[geom]] if kind == _MESH else None,
            "color": tuple(colors[geom][:3].tolist()),
        }
        label = mj.geom(geom).name or f"{name_of(mj, 'body', mj.geom_bodyid[geom])}/geom_{geom}"
        shapes.append(
            Shape(geom, label, bodies[body], geometry, surfaces[geom], geom in drawn, solid[geom], on_floor.get(geom))
        )
    own_floor = None if floor is None else Floor(round(float(rest.geom_xpos[floor, 2]), 9), ground)
    return Shapes(shapes, touching[np.ix_(geoms, geoms)] & notes.self_collisions, pairs, own_floor)


def _on(rest: mujoco.MjData, body: int, geom: int) -> wp.transform:
    """A geom's pose in the frame of a body that is not its own."""
    turn = np.empty(4)
    mujoco.mju_mat2Quat(turn, rest.geom_xmat[geom])
    return wp.transform_inverse(pose(rest.xpos[body], rest.xquat[body])) * pose(rest.geom_xpos[geom], turn)


def _touching(mj: mujoco.MjModel) -> np.ndarray:
    """MuJoCo's rule for which geoms may collide, as a matrix of geoms by geoms."""
    body = mj.geom_bodyid
    weld = mj.body_weldid[body]
    allowed = (mj.geom_contype[:, None] & mj.geom_conaffinity) != 0
    barred = (weld[:, None] == weld) | (mj.body_dofnum[weld][:, None] + mj.body_dofnum[weld] == 0)
    if "filterparent" not in disabled(mj):
        barred |= (mj.body_weldid[mj.body_parentid[weld]][:, None] == weld) & (weld != 0)
    barred |= np.isin((body[:, None] << 16) + body, mj.exclude_signature)
    return np.asarray((allowed | allowed.T) & ~(barred | barred.T))


def _surface(mj: mujoco.MjModel, geom: int) -> Surface:
    return Surface.of(*(getattr(mj, f"geom_{name}")[geom] for name in Surface._fields))


def _floor_pair(mj: mujoco.MjModel, pair: int) -> Surface:
    friction = mj.pair_friction[pair]
    if friction[0] != friction[1] or friction[3] != friction[4] or mj.pair_solreffriction[pair].any():
        raise ValueError(
            f"pair {name_of(mj, 'pair', pair)!r}: a pair with the floor is supported if its friction is isotropic "
            "and it has no solreffriction"
        )
    same = (getattr(mj, f"pair_{name}")[pair] for name in ("dim", "margin", "gap", "solref", "solimp"))
    return Surface.of(friction[1:4], *same, 0)


def _own_color(mj: mujoco.MjModel, geom: int) -> bool:
    return bool(mj.geom_matid[geom] < 0 or (mj.geom_rgba[geom] != (0.5, 0.5, 0.5, 1.0)).any())


def _mesh(mj: mujoco.MjModel, mesh: int) -> newton.Mesh:
    vertices, faces = mesh_arrays(mj, mesh)
    hull_size = int(mj.mesh_graph[mj.mesh_graphadr[mesh]]) if mj.mesh_graphadr[mesh] >= 0 else -1
    limit = hull_size if hull_size <= _LIMITED_HULL else -1
    return newton.Mesh(vertices.copy(), faces.flatten(), compute_inertia=False, maxhullvert=limit)
