"""A part in its default pose: within its constraints, clear of itself, and how low it reaches."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from warpenv.physics.building.elements import mesh_arrays, name_of
from warpenv.physics.building.tree import HINGE, SLIDE

if TYPE_CHECKING:
    from warpenv.physics.building.part import Part

_TOUCHING = 1e-4
"""Shapes that overlap by less [m] merely touch, as closed fingers do."""

_POSES = 32
_GEOM = mujoco.mjtGeom


def _coords(mj: mujoco.MjModel) -> np.ndarray:
    """Those of the hinges and slides. A builder numbers its coordinates as MuJoCo does."""
    return np.asarray(mj.jnt_qposadr[np.isin(mj.jnt_type, (SLIDE, HINGE))])


def settle(part: "Part", named: Collection[str] = ()) -> None:
    """Bring the default pose within the joints' limits, and each follower to its leader unless it is `named`."""
    mj, builder = part.mj, part.builder
    for dof in part.joints.values():
        coord = mj.jnt_qposadr[mj.dof_jntid[dof]]
        builder.joint_q[coord] = min(
            max(builder.joint_q[coord], builder.joint_limit_lower[dof]), builder.joint_limit_upper[dof]
        )
    gears = np.flatnonzero((mj.eq_type == mujoco.mjtEq.mjEQ_JOINT) & mj.eq_active0.astype(bool))
    for turn, gear in enumerate(list(gears) * len(gears)):  # Often enough for a chain in any order.
        leader, coord = mj.eq_obj2id[gear], mj.jnt_qposadr[mj.eq_obj1id[gear]]
        led = builder.joint_q[mj.jnt_qposadr[leader]] if leader >= 0 else 0.0
        wanted, name = float(np.polyval(mj.eq_data[gear, 4::-1], led)), name_of(mj, "joint", mj.eq_obj1id[gear])
        if name not in named:
            builder.joint_q[coord] = wanted
        elif turn >= len(gears) * (len(gears) - 1) and abs(builder.joint_q[coord] - wanted) > 1e-3:
            tie = f"follows {name_of(mj, 'joint', leader)!r}" if leader >= 0 else "is held by an equality"
            raise ValueError(f"The joint {name!r} {tie}, so its default position is {wanted:.4g}.")


def posed(part: "Part") -> mujoco.MjData:
    """The file's own model with the default joint positions, and the root where the file has it."""
    data, coords = mujoco.MjData(part.mj), _coords(part.mj)
    data.qpos[coords] += np.array(part.builder.joint_q)[coords]
    mujoco.mj_kinematics(part.mj, data)
    return data


def overlapping(part: "Part") -> list[tuple[int, int]]:
    """The pairs of the model's bodies that could collide, and whose shapes overlap in the default pose."""
    mj, data = part.mj, posed(part)
    geoms = np.array([shape.geom for shape in part.shapes.all], dtype=int)[np.argwhere(np.triu(part.shapes.touching))]
    apart = np.linalg.norm(np.diff(data.geom_xpos[geoms], axis=1)[:, 0], axis=1) > mj.geom_rbound[geoms].sum(axis=1)
    deep = [pair for pair in geoms[~apart] if mujoco.mj_geomDistance(mj, data, *pair, 0.0, None) < -_TOUCHING]
    return sorted({(int(mj.geom_bodyid[a]), int(mj.geom_bodyid[b])) for a, b in deep})


def lowest(part: "Part", up: np.ndarray) -> tuple[float, str]:
    """How far along `up`, in the file's axes, the root's moving links reach down, and which of them does."""
    mj, data, found = part.mj, posed(part), [(np.inf, "")]
    for shape in part.shapes.all:
        body, geom = mj.geom_bodyid[shape.geom], shape.geom
        if shape.on_floor and mj.body(mj.body_rootid[body]).name == part.notes.roots[0] and mj.body_treeid[body] >= 0:
            depth = _extent(mj, geom, -up @ data.geom_xmat[geom].reshape(3, 3))
            found.append((float(up @ data.geom_xpos[geom] - depth), name_of(mj, "body", body)))
    return min(found)


def _extent(mj: mujoco.MjModel, geom: int, direction: np.ndarray) -> float:
    """How far a geom reaches in a direction of its own frame."""
    kind, size, along = mj.geom_type[geom], mj.geom_size[geom], abs(direction[2])
    if kind == _GEOM.mjGEOM_MESH:
        return float((mesh_arrays(mj, mj.geom_dataid[geom])[0] @ direction).max())
    return float(
        {
            _GEOM.mjGEOM_SPHERE: size[0],
            _GEOM.mjGEOM_CAPSULE: size[0] + size[1] * along,
            _GEOM.mjGEOM_CYLINDER: size[0] * np.linalg.norm(direction[:2]) + size[1] * along,
            _GEOM.mjGEOM_ELLIPSOID: np.linalg.norm(size * direction),
            _GEOM.mjGEOM_BOX: size @ np.abs(direction),
        }[_GEOM(kind)]
    )


def mass_matrix(part: "Part", data: mujoco.MjData | None = None) -> np.ndarray:
    """With the builder's armature, and in the default pose unless `data` has another."""
    mj, data = part.mj, data or posed(part)
    mujoco.mj_comPos(mj, data)
    mujoco.mj_crb(mj, data)
    matrix = np.empty((mj.nv, mj.nv))
    mujoco.mju_sym2dense(matrix, data.M, mj.M_rownnz, mj.M_rowadr, mj.M_colind)
    return matrix + np.diag(part.builder.joint_armature - mj.dof_armature)


def least_inertias(part: "Part") -> np.ndarray:
    """Per DOF, about the least inertia that its effort can meet while all others move freely, without its armature."""
    mj, data, coords = part.mj, posed(part), _coords(part.mj)
    scalar, random, found = np.isin(mj.jnt_type, (SLIDE, HINGE)), np.random.default_rng(0), []
    ranges = np.where(mj.jnt_limited[scalar, None], mj.jnt_range[scalar], [-np.pi, np.pi]).clip(-10, 10)
    for _ in range(_POSES):
        found.append(1 / np.diag(np.linalg.inv(mass_matrix(part, data))))
        data.qpos[coords] = random.uniform(*ranges.T)
        mujoco.mj_kinematics(mj, data)
    return np.asarray((np.min(found, axis=0) - part.builder.joint_armature).clip(0))
