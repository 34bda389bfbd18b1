"""Copy the geoms of a MuJoCo model into a Newton builder, with the same pairs of them colliding."""

from dataclasses import dataclass, field
from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.building.elements import add_row, attributes, mesh_arrays, name_of, pose, refuse
from warpenv.physics.building.files import HIDDEN_GROUP

GROUND_GROUP, OFF_GROUND_GROUP = 1, 2
"""Newton's collision groups. A shape that touches the ground has a negative one, which meets all but itself."""

_NO_FRICTION = 2e-5
"""MuJoCo Warp warns of anything up to 1e-5."""

_PLANE, _MESH = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_MESH)
_TYPES = {
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind}")): getattr(newton.GeoType, kind)
    for kind in ("PLANE", "SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH")
}
FRICTION_MODES = {
    1: newton.ShapeFrictionMode.NONE,
    3: newton.ShapeFrictionMode.SLIDING,
    4: newton.ShapeFrictionMode.SLIDING_TORSIONAL,
    6: newton.ShapeFrictionMode.SLIDING_TORSIONAL_ROLLING,
}
"""By MuJoCo's `condim`."""
CONDIMS = {int(mode): condim for condim, mode in FRICTION_MODES.items()}


@dataclass(frozen=True)
class Surface:
    """MuJoCo's contact parameters of one shape. The defaults are those of the ground."""

    friction: Any = (0.0, 0.0, 0.0)
    condim: int = 3
    margin: float = 0.0
    gap: float = 0.0
    solref: Any = (0.02, 1.0)
    solimp: Any = (0.9, 0.95, 0.001, 0.5, 2.0)
    priority: int = 0

    def arguments(self, builder: newton.ModelBuilder, **config: Any) -> dict[str, Any]:
        """The keywords of `add_shape` for this surface; `config` adds to its `ShapeConfig`."""
        sliding, torsional, rolling = np.maximum(self.friction, _NO_FRICTION).tolist()
        cfg = builder.ShapeConfig(
            density=0.0,
            mu=sliding,
            mu_torsional=torsional,
            mu_rolling=rolling,
            friction_mode=FRICTION_MODES[self.condim],
            margin=float(self.margin),
            gap=float(self.gap),
            has_particle_collision=False,
            **config,
        )
        custom = attributes(builder, solref=self.solref, geom_solimp=self.solimp, geom_priority=self.priority)
        return {"cfg": cfg, "custom_attributes": custom}


@dataclass(frozen=True)
class Floor:
    """What the scene's ground takes over from a file's floor plane."""

    height: float = 0.0
    surface: Surface = field(default_factory=Surface)


def add_shapes(
    builder: newton.ModelBuilder, mj: mujoco.MjModel, bodies: list[int], self_collisions: bool
) -> Floor | None:
    """Add every geom but the floor, which is returned if there is one. The floor's friction moves to the shapes."""
    refuse(mj, "geom", ~np.isin(mj.geom_type, list(_TYPES)), "a height field or signed distance field")
    refuse(mj, "geom", mj.geom_adhesion, "adhesion")
    refuse(mj, "geom", mj.geom_surfacevel, "a surface velocity")
    refuse(mj, "pair", mj.pair_adhesion, "adhesion")
    level = (mj.geom_type == _PLANE) & (mj.geom_bodyid == 0) & (np.abs(mj.geom_quat[:, 1:3]).max(axis=1) < 1e-9)
    floor = next(iter(np.flatnonzero(level).tolist()), None)
    geoms = [geom for geom in range(mj.ngeom) if geom != floor]
    enabled = not mj.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    solid = ((mj.geom_contype | mj.geom_conaffinity) != 0) & enabled
    touching = _touching(mj) & enabled
    grounded = solid & (mj.body_weldid[mj.geom_bodyid] != 0) if floor is None else touching[floor].copy()
    touching = touching[np.ix_(geoms, geoms)] & self_collisions
    surfaces = {geom: _surface(mj, geom, floor, grounded[geom]) for geom in geoms}

    paired = np.zeros(mj.ngeom, dtype=bool)
    for pair, ends in enumerate(zip(mj.pair_geom1, mj.pair_geom2, strict=True) if enabled else ()):
        if floor is not None and floor in ends:
            geom = sum(ends) - floor
            surfaces[geom] = _floor_pair_surface(mj, pair, floor, alone=not touching[geoms.index(geom)].any())
            solid[geom] = grounded[geom] = True
        elif self_collisions:
            paired[list(ends)] = True
            copied = {k: getattr(mj, f"pair_{k}")[pair] for k in ("solref", "solreffriction", "solimp", "friction")}
            sizes = {"condim": mj.pair_dim[pair], "margin": mj.pair_margin[pair], "gap": mj.pair_gap[pair]}
            add_row(builder, "pair_", geom1=geoms.index(ends[0]), geom2=geoms.index(ends[1]), **copied, **sizes)

    # Where nothing in the file touches anything else in it, one shared group says so without a list of pairs.
    own = -1 - np.arange(len(geoms)) * touching.any()
    groups = np.where(grounded[geoms], own, OFF_GROUND_GROUP) * solid[geoms]
    colors = np.array([mj.geom_rgba[g] if _own_color(mj, g) else mj.mat_rgba[mj.geom_matid[g]] for g in geoms])
    drawn = [mj.geom_group[geom] < HIDDEN_GROUP and color[3] > 0 for geom, color in zip(geoms, colors, strict=True)]
    meshes = {mesh: _mesh(mj, mesh) for mesh in set(mj.geom_dataid[mj.geom_type == _MESH])}
    for shape, geom in enumerate(geoms):
        kind, collides = mj.geom_type[geom], bool(solid[geom] or paired[geom])
        builder.add_shape(
            body=bodies[mj.geom_bodyid[geom]],
            type=newton.GeoType.CONVEX_MESH if kind == _MESH and collides else _TYPES[kind],
            xform=pose(mj.geom_pos[geom], mj.geom_quat[geom]),
            scale=wp.vec3(*{_MESH: np.ones(3), _PLANE: np.zeros(3)}.get(kind, mj.geom_size[geom])),
            src=meshes[mj.geom_dataid[geom]] if kind == _MESH else None,
            color=tuple(colors[shape, :3].tolist()),
            label=mj.geom(geom).name or f"{name_of(mj, 'body', mj.geom_bodyid[geom])}/geom_{geom}",
            **surfaces[geom].arguments(
                builder,
                collision_group=int(groups[shape]),
                has_shape_collision=collides,
                is_visible=bool(drawn[shape]) or not any(drawn),
            ),
        )
    for first, second in np.argwhere(np.triu(groups_meet(groups) & ~touching, 1)).tolist():
        builder.add_shape_collision_filter_pair(first, second)
    return None if floor is None else Floor(float(mj.geom_pos[floor, 2]), _own_surface(mj, floor, (0, 0, 0), 0))


def groups_meet(groups: np.ndarray) -> np.ndarray:
    """Newton's rule for collision groups, as a matrix of shapes by shapes."""
    a, b = groups[:, None], groups[None, :]
    return (a != 0) & (b != 0) & np.where((a > 0) & (b > 0), a == b, a != b)


def _touching(mj: mujoco.MjModel) -> np.ndarray:
    """MuJoCo's rule for which geoms may collide, as a matrix of geoms by geoms."""
    body = mj.geom_bodyid
    weld = mj.body_weldid[body]
    allowed = (mj.geom_contype[:, None] & mj.geom_conaffinity) != 0
    barred = weld[:, None] == weld
    if not mj.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT):
        barred |= (mj.body_weldid[mj.body_parentid[weld]][:, None] == weld) & (weld != 0)
    barred |= np.isin((body[:, None] << 16) + body, mj.exclude_signature)
    return np.asarray((allowed | allowed.T) & ~(barred | barred.T))


def _surface(mj: mujoco.MjModel, geom: int, floor: int | None, grounded: bool) -> Surface:
    friction, priority = mj.geom_friction[geom], mj.geom_priority[geom]
    if floor is not None and grounded:
        if priority < mj.geom_priority[floor]:
            raise ValueError(
                f"geom {name_of(mj, 'geom', floor)!r}: a floor with a higher priority than geom "
                f"{name_of(mj, 'geom', geom)!r} is not supported; give that geom the floor's friction instead"
            )
        if priority == mj.geom_priority[floor]:
            friction = np.maximum(friction, mj.geom_friction[floor])
    priority -= 0 if floor is None else mj.geom_priority[floor]
    return _own_surface(mj, geom, friction, priority)


def _own_surface(mj: mujoco.MjModel, geom: int, friction: Any, priority: int) -> Surface:
    same = {name: getattr(mj, f"geom_{name}")[geom] for name in ("condim", "margin", "gap", "solref", "solimp")}
    return Surface(friction, priority=priority, **same)


def _floor_pair_surface(mj: mujoco.MjModel, pair: int, floor: int, alone: bool) -> Surface:
    """A `<pair>` with the floor, as a surface that outranks the ground's."""
    friction = mj.pair_friction[pair]
    if not alone or friction[0] != friction[1] or mj.pair_solreffriction[pair].any():
        raise ValueError(
            f"pair {name_of(mj, 'pair', pair)!r}: a pair with the floor is supported if its friction is isotropic "
            "and its geom touches the rest of the robot only through pairs (contype and conaffinity 0)"
        )
    margin, gap = mj.pair_margin[pair] - mj.geom_margin[floor], mj.pair_gap[pair] - mj.geom_gap[floor]
    return Surface(friction[1:4], mj.pair_dim[pair], margin, gap, mj.pair_solref[pair], mj.pair_solimp[pair], 1)


def _own_color(mj: mujoco.MjModel, geom: int) -> bool:
    return bool(mj.geom_matid[geom] < 0 or (mj.geom_rgba[geom] != (0.5, 0.5, 0.5, 1.0)).any())


def _mesh(mj: mujoco.MjModel, mesh: int) -> newton.Mesh:
    vertices, faces = mesh_arrays(mj, mesh)
    hull_size = int(mj.mesh_graph[mj.mesh_graphadr[mesh]]) if mj.mesh_graphadr[mesh] >= 0 else None
    return newton.Mesh(vertices.copy(), faces.flatten(), compute_inertia=False, maxhullvert=hull_size)
