"""One asset, loaded into its own Newton builder."""

import dataclasses
import warnings
from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.building import couplings, drives, fields, rest
from warpenv.physics.building.drives import Drive, TendonDrive
from warpenv.physics.building.elements import name_of, new_builder, pose
from warpenv.physics.building.fields import CONES
from warpenv.physics.building.files import compile_source
from warpenv.physics.building.pieces import Notes, Piece
from warpenv.physics.building.shapes import Floor, Shapes, read_shapes
from warpenv.physics.building.sources import Source
from warpenv.physics.building.tree import FREE, HINGE, SLIDE, add_tree

DEFAULT_OPTIONS = {"gravity": (0.0, 0.0, -9.81), "cone": CONES[0], "impratio": 1.0}


@dataclasses.dataclass(frozen=True)
class Part:
    """A builder and the file's names for what is in it. Its per-DOF lists may be edited before `build_scene`.

    `joint_q` is MuJoCo's `qpos` minus `ref`, which `model.mujoco.dof_ref` holds.
    """

    builder: newton.ModelBuilder
    """It has no shapes yet, since those depend on the rest of the scene."""
    shapes: Shapes
    mj: mujoco.MjModel
    """The file as C MuJoCo compiled it."""
    notes: Notes
    bodies: dict[str, int]
    """The builder's body by name, root first. Dummy links between the joints of one body are left out."""
    joints: dict[str, int]
    """The builder's DOF for each hinge and slide by name, in the file's order."""
    drives: dict[str, Drive]
    """By joint."""
    tendons: dict[str, int]
    """The index in `model.mujoco.tendon_*` for each fixed tendon by name."""
    tendon_terms: list[dict[int, float]]
    """Per tendon, its coefficient by DOF. Its length is the sum of coefficient times `qpos`."""
    tendon_drives: list[TendonDrive | None]
    mocap: dict[str, int]
    """Those of `bodies` that are fixed to the world, but that a task may move."""
    options: dict[str, Any]
    """The `gravity`, `cone` and `impratio` that the file stands by."""

    @property
    def floor(self) -> Floor | None:
        return self.shapes.floor

    @property
    def sites(self) -> dict[str, tuple[int, wp.transform]]:
        """The builder's body, and the pose on it, of each site that has a name and is not on the world."""
        sites = (self.mj.site(site) for site in np.flatnonzero(self.mj.site_bodyid).tolist())
        return {
            site.name: (self.bodies[name_of(self.mj, "body", site.bodyid[0])], pose(site.pos, site.quat))
            for site in sites
            if site.name
        }

    @property
    def root(self) -> int:
        """The builder's body that stands for the asset."""
        return next(iter(self.bodies.values()))

    @property
    def free_joint(self) -> tuple[int, int] | None:
        """If the root has one, where its seven coordinates and its six DOFs start."""
        joint = self.mj.body_jntadr[self.mj.body(self.notes.roots[0]).id]
        is_free = joint >= 0 and self.mj.jnt_type[joint] == FREE
        return (int(self.mj.jnt_qposadr[joint]), int(self.mj.jnt_dofadr[joint])) if is_free else None

    @property
    def floating(self) -> bool:
        return self.free_joint is not None

    @property
    def filters_tendons(self) -> bool:
        return any(drive and drive.channel.time_constant for drive in self.tendon_drives)

    def apart(self) -> list[tuple[str, str]]:
        """The links that do not collide because they overlap in the default pose.

        They are links of one URDF, or links of one tree that come from different files.
        """
        mj, notes, pairs = self.mj, self.notes, []
        for bodies in rest.overlapping(self) if notes.is_assembled or notes.pieces[0].urdf else ():
            one, other = (mj.body(body) for body in bodies)
            piece = notes.piece_of(one.name)
            if piece.urdf if piece is notes.piece_of(other.name) else one.rootid == other.rootid:
                pairs.append((one.name, other.name))
        return pairs

    def colliding_shapes(self) -> Shapes:
        """Its shapes, without the contacts between the links that are `apart`."""
        touching, owners = self.shapes.touching.copy(), np.array([shape.body for shape in self.shapes.all])
        for pair in self.apart():
            one, other = (owners == self.bodies.get(name, -1) for name in pair)
            touching[np.ix_(one, other)] = touching[np.ix_(other, one)] = False
        return dataclasses.replace(self.shapes, touching=touching)


def load(source: Source) -> Part:
    """Read a source as C MuJoCo reads it. Raise `ValueError`, naming file and element, for what cannot be kept."""
    try:
        part = _convert(*compile_source(source))
    except ValueError as error:
        raise ValueError(f"{Piece(source).label}: {error}") from None
    for label, repairs in {piece.label: piece.urdf.repairs for piece in part.notes.pieces if piece.urdf}.items():
        if repairs:
            listed = "; ".join(f"{what} ({', '.join(dict.fromkeys(links))})" for what, links in repairs.items())
            warnings.warn(f"{label}: {listed}.", stacklevel=2)
    return part


def _convert(mj: mujoco.MjModel, notes: Notes) -> Part:
    fields.check_fields(mj)
    fields.apply_flags(mj)
    drives.check_actuators(mj)
    builder, root = new_builder(), mj.body(notes.roots[0]).id
    bodies, joints = add_tree(builder, mj)
    tendon_terms = couplings.add_tendons(builder, mj, joints)
    couplings.add_equalities(builder, mj, bodies, joints)
    scalar = {name_of(mj, "joint", joint): joint for joint in range(mj.njnt) if mj.jnt_type[joint] in (SLIDE, HINGE)}
    for piece in notes.pieces:
        for own_name, limit in piece.urdf.velocity_limits.items() if piece.urdf else ():
            if (name := piece.joints.get(own_name)) in scalar:
                builder.joint_velocity_limit[mj.jnt_dofadr[scalar[name]]] = limit
    options = fields.scene_options(mj.opt)
    stands_by_defaults = notes.is_mjcf and (mj.jnt_type != FREE).any()  # An object's file takes a robot's settings.
    return Part(
        builder=builder,
        shapes=read_shapes(mj, bodies, root, notes),
        mj=mj,
        notes=notes,
        bodies={name_of(mj, "body", body): bodies[body] for body in [root, *range(1, mj.nbody)]},
        joints={name: int(mj.jnt_dofadr[joint]) for name, joint in scalar.items()},
        drives={name: drives.fold_joint_actuators(builder, mj, joint) for name, joint in scalar.items()},
        tendons={name_of(mj, "tendon", tendon): tendon for tendon in range(mj.ntendon)},
        tendon_terms=tendon_terms,
        tendon_drives=drives.add_tendon_actuators(builder, mj),
        mocap={name_of(mj, "body", body): bodies[body] for body in np.flatnonzero(mj.body_mocapid >= 0).tolist()},
        options={
            name: options[name]
            for name in fields.SCENE_OPTIONS
            if stands_by_defaults or options[name] != DEFAULT_OPTIONS[name]
        },
    )
