"""From asset configs to loaded parts, before anything is replicated over worlds."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
import warp as wp

from warpenv import physics
from warpenv.assets.actuators import Motors, locate
from warpenv.assets.config import (
    ArticulationCfg,
    AssetCfg,
    RigidObjectCfg,
    RigidObjectCollectionCfg,
    Site,
    require_vectors,
)
from warpenv.core.config import blame, require
from warpenv.core.names import match, require_known
from warpenv.physics.building import rest
from warpenv.physics.building.files import read_keyframe
from warpenv.physics.building.sources import as_source


@dataclasses.dataclass
class Member:
    """A loaded robot or object, and the asset that it is or belongs to."""

    asset: str
    name: str
    """The asset's name, or "asset/key" in a collection."""
    cfg: RigidObjectCfg
    source: physics.Source
    part: physics.Part
    sites: dict[str, tuple[int, wp.transform]]
    """The builder's body, and the pose on it."""

    def describe(self, motors: Motors, first_dof: int, root_pose: wp.transform) -> dict[str, Any]:
        builder, dofs = self.part.builder, list(self.part.joints.values())
        ref = builder.custom_attributes["mujoco:dof_ref"].values or {}
        pos, rot = self.cfg.pos, self.cfg.rot
        ours = [motors.motors[first_dof + dof] for dof in dofs]
        numbers = {
            "body_mass": [builder.body_mass[body] for body in self.part.bodies.values()],
            "default_joint_pos": [builder.joint_q[coord_of(self.part, dof)] for dof in dofs],
            "default_joint_vel": [builder.joint_qd[dof] for dof in dofs],
            "joint_ref": [ref.get(dof, 0.0) for dof in dofs],
            "stiffness": [motors.stiffness[first_dof + dof] for dof in dofs],
            "damping": [motors.damping[first_dof + dof] for dof in dofs],
            "armature": [builder.joint_armature[dof] for dof in dofs],
            "friction": [builder.joint_friction[dof] for dof in dofs],
            "effort_limit": [builder.joint_effort_limit[dof] for dof in dofs],
            "velocity_limit": [builder.joint_velocity_limit[dof] for dof in dofs],
            "saturation_effort": [motor.stall_effort for motor in ours],
            "default_root_pose": [*(root_pose.p if pos is None else pos), *(root_pose.q if rot is None else rot)],
        }
        return {
            "file": self.source.label if isinstance(self.source, physics.RobotFile) else None,
            "body_names": list(self.part.bodies),
            "joint_names": list(self.part.joints),
            **{name: [float(value) for value in values] for name, values in numbers.items()},
            "actuator": ["dc_motor" if m.stall_effort else "explicit" if m.is_explicit else "implicit" for m in ours],
            "effort_table": [motors.tables[motor.table_start : motor.table_end] for motor in ours],
            "soft_joint_pos_limit_factor": getattr(self.cfg, "soft_joint_pos_limit_factor", 1.0),
        }


def load_members(assets: Mapping[str, AssetCfg]) -> tuple[list[Member], Motors]:
    """Read every file and apply the settings to it. Nothing is allocated per world yet."""
    if not assets:
        raise ValueError("The scene needs at least one asset.")
    members, motors = [], Motors()
    for asset, cfg in assets.items():
        with blame(f"scene[{asset!r}]"):
            members += [_load(asset, name, member, motors) for name, member in _members(asset, cfg).items()]
    return members, motors


def _members(asset: str, cfg: Any) -> dict[str, RigidObjectCfg]:
    if isinstance(cfg, RigidObjectCfg):
        return {asset: cfg}
    objects = cfg.objects if isinstance(cfg, RigidObjectCollectionCfg) and isinstance(cfg.objects, Mapping) else {}
    if not objects or not all(type(member) is RigidObjectCfg for member in objects.values()):
        raise TypeError("An asset is an ArticulationCfg, a RigidObjectCfg, or a collection: a dict of RigidObjectCfg.")
    return {f"{asset}/{key}": member for key, member in objects.items()}


def _load(asset: str, name: str, cfg: RigidObjectCfg, motors: Motors) -> Member:
    source = as_source(cfg.source)
    part = physics.load(source)
    builder = part.builder
    if not isinstance(source, physics.RobotFile):
        part.shapes.all[0].label = name
    if len(part.notes.roots) > 1:
        raise ValueError(
            f"{source.label}: any of {', '.join(map(repr, part.notes.roots))} could be the root. "  # type: ignore[union-attr]
            f"Name one, as in RobotFile(path, root={part.notes.roots[0]!r})."
        )
    require_vectors(cfg, "lin_vel", "ang_vel", *(name for name in ("pos", "rot") if getattr(cfg, name) is not None))
    if part.free_joint:
        builder.joint_qd[part.free_joint[1] : part.free_joint[1] + 6] = [*cfg.lin_vel, *cfg.ang_vel]
    elif any([*cfg.lin_vel, *cfg.ang_vel]):
        raise ValueError("lin_vel and ang_vel need a free root.")

    if not isinstance(cfg, ArticulationCfg):
        if len(builder.joint_qd) > 6 * part.floating:
            raise ValueError("The file has joints or several free bodies: use ArticulationCfg.")
        motors.add(part, (), 1.0)
        return Member(asset, name, cfg, source, part, _sites(cfg, part))
    if cfg.keyframe is not None:
        cfg = _with_keyframe(cfg, source, part)
    for values, column, index in ((cfg.joint_pos, builder.joint_q, coord_of), (cfg.joint_vel, builder.joint_qd, None)):
        match("joint", list(values), part.joints)
        for pattern, value in values.items():
            require(f"The default of {pattern!r}", value, -1e6, 1e6)
            for joint in match("joint", pattern, part.joints):
                column[index(part, part.joints[joint]) if index else part.joints[joint]] = value
    for joint in match("joint", list(cfg.joint_pos), part.joints):
        dof = part.joints[joint]
        limits = builder.joint_limit_lower[dof] - 1e-4, builder.joint_limit_upper[dof] + 1e-4
        require(f"The default position of {joint!r} [rad or m]", builder.joint_q[coord_of(part, dof)], *limits)
    rest.settle(part, named=cfg.joint_pos.keys())
    require("soft_joint_pos_limit_factor", cfg.soft_joint_pos_limit_factor, 0, 1)
    motors.add(part, cfg.actuators, cfg.soft_joint_pos_limit_factor)
    return Member(asset, name, cfg, source, part, _sites(cfg, part))


def _sites(cfg: RigidObjectCfg, part: physics.Part) -> dict[str, tuple[int, wp.transform]]:
    sites = part.sites
    for name, site in cfg.sites.items():
        with blame(f"sites[{name!r}]"):
            if not isinstance(site, Site):
                raise TypeError(f"Expected a Site, not {site!r}.")
            if name in sites:
                raise ValueError("The file has a site of this name.")
            require_known("body", part.bodies, site.body)
            require_vectors(site, "pos", "rot")
            sites[name] = part.bodies[site.body], wp.transform(wp.vec3(*site.pos), wp.normalize(wp.quat(*site.rot)))
    return sites


def _with_keyframe(cfg: ArticulationCfg, source: Any, part: physics.Part) -> ArticulationCfg:
    """Write the keyframe to the part's default pose. Returns `cfg` with the root's pose, unless it has its own."""
    if not isinstance(source, physics.RobotFile):
        raise ValueError("Only an MJCF file has keyframes.")
    mj, pos, rot = part.mj, cfg.pos, cfg.rot
    for name, qpos in read_keyframe(part.notes.pieces, str(cfg.keyframe)).items():
        if (joint := mujoco.mj_name2id(mj, mujoco.mjtObj.mjOBJ_JOINT, name)) < 0:
            continue  # A free joint that `fixed_base` has removed.
        start = int(mj.jnt_qposadr[joint])
        values = qpos - mj.qpos0[start] if len(qpos) == 1 else np.r_[qpos[:-4], np.roll(qpos[-4:], -1)]
        if part.free_joint and start == part.free_joint[0]:
            pos = tuple(values[:3].tolist()) if pos is None else pos
            rot = tuple(values[3:].tolist()) if rot is None else rot
        else:
            part.builder.joint_q[start : start + len(values)] = values.tolist()
    return dataclasses.replace(cfg, pos=pos, rot=rot)


def shapes_in_version_1(members: list[Member], origins: list[int]) -> list[int]:
    """Each shape's column in a snapshot of version 1, or -1. It has no twins, and no foreign meshes."""
    kept = []
    for part in (member.part for member in members):
        foreign = {part.mj.mesh(name).id for name in part.notes.foreign_meshes}
        kept += [part.mj.geom_dataid[shape.geom] not in foreign for shape in part.shapes.all]
    counts = list(itertools.accumulate(kept, initial=0))
    return [counts[origin] if kept[origin] else -1 for origin in origins]


def coord_of(part: physics.Part, dof: int) -> int:
    joint, index = locate(part, dof)
    return part.builder.joint_q_start[joint] + index
