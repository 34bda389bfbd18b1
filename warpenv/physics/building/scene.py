"""Parts and a ground, replicated over worlds into one Newton model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import newton
import warp as wp

from warpenv.physics.building.elements import new_builder
from warpenv.physics.building.part import CONES, DEFAULT_FRICTION, Part
from warpenv.physics.building.shapes import GROUND_GROUP, Floor

Pose = tuple[Sequence[float] | None, Sequence[float] | None]
"""A root's world position [m] and xyzw rotation. `None` keeps the file's."""


@dataclass(frozen=True)
class Offsets:
    """Indices, or counts, within one world."""

    body: int
    joint: int
    dof: int
    coord: int
    shape: int
    tendon: int
    ctrl: int


@dataclass(frozen=True)
class Scene:
    """A model whose worlds are alike and all at the origin.

    Its arrays are world-major, so `array[:worlds * k].reshape((worlds, k))` is a view. The ground is the last shape.
    """

    model: newton.Model
    offsets: list[Offsets]
    """Where each part starts."""
    per_world: Offsets
    friction: dict[str, Any]
    """Its `cone` and `impratio`."""


def build_scene(
    parts: Sequence[Part],
    poses: Sequence[Pose],
    *,
    worlds: int,
    ground: bool,
    gravity: tuple[float, float, float],
    device: Any,
    cone: str | None = None,
    impratio: float | None = None,
) -> Scene:
    """Place each part and replicate them. The ground takes after the first floor that a part's file has.

    Unless they are given, the friction `cone` and `impratio` are those that the files set.
    """
    friction = {name: _agreed(parts, name, given) for name, given in (("cone", cone), ("impratio", impratio))}
    template = new_builder(gravity)
    offsets, floor = [], next((part.floor for part in parts if part.floor), Floor())
    for part, pose in zip(parts, poses, strict=True):
        offsets.append(_counts(template))
        _place(template, part, pose, floor.height - (part.floor or floor).height)
    if not template.joint_dof_count:
        raise ValueError("Nothing in the scene can move: it needs a joint or a free body.")
    template.gravity = gravity  # Adding a builder adopts its gravity.

    builder = new_builder(gravity)
    builder.default_bvh_cfg.shape_flags = 0  # Only cameras need that tree, and they build it.
    builder.replicate(template, worlds)
    if ground:
        plane = new_builder(gravity)
        surface = floor.surface.arguments(plane, collision_group=GROUND_GROUP)
        plane.add_shape_plane(
            (0.0, 0.0, 1.0, -floor.height), width=0.0, length=0.0, label="ground", color=(0.6, 0.62, 0.66), **surface
        )
        # Adding it directly would turn the replicated arrays into Python lists.
        builder.replicate(plane, 1, separate_worlds=False)
    # MuJoCo's compiler has validated each part, and Newton's checks would repeat that for every world.
    model = builder.finalize(device, skip_all_validations=True)
    model.mujoco.cone.fill_(CONES.index(friction["cone"]))
    model.mujoco.impratio.fill_(float(friction["impratio"]))
    return Scene(model, offsets, _counts(template), friction)


def _agreed(parts: Sequence[Part], name: str, given: Any) -> Any:
    wanted = sorted({part.friction[name] for part in parts if name in part.friction}) if given is None else [given]
    if len(wanted) > 1:
        raise ValueError(f"The scene's files ask for different values of {name}: {wanted}. Set {name} in the task.")
    return wanted[0] if wanted else DEFAULT_FRICTION[name]


def _place(template: newton.ModelBuilder, part: Part, pose: Pose, lift: float) -> None:
    """Move a floating root alone, and a fixed one together with everything else in its file.

    A part without a position keeps its height above its own file's floor, which lies `lift` below the ground.
    """
    first, root = _counts(template), wp.transform(*part.builder.body_q[0])
    position, rotation = pose
    placed = wp.transform(
        root.p + wp.vec3(0.0, 0.0, lift) if position is None else wp.vec3(*position),
        root.q if rotation is None else wp.normalize(wp.quat(*rotation)),
    )
    move = placed * wp.transform_inverse(root)
    equalities = len(_column(template, "equality_constraint_type"))
    template.add_builder(part.builder, xform=None if part.floating else move)
    if not part.floating:
        _move_world_anchors(template, equalities, move)
    if part.floating:
        template.joint_q[first.coord : first.coord + 7] = list(placed)
        for body, articulation in enumerate(part.builder.joint_articulation):
            if articulation == 0:
                template.body_q[first.body + body] = move * wp.transform(*part.builder.body_q[body])
    for shape, group in enumerate(part.builder.shape_collision_group):
        if group < 0:  # Each part gets negative groups of its own, so that parts collide with each other.
            template.shape_collision_group[first.shape + shape] = group - first.shape


def _move_world_anchors(template: newton.ModelBuilder, first: int, move: wp.transform) -> None:
    """Where a connect or weld from `first` on holds on to the world, its anchor goes with the part."""
    names = ("type", "body1", "body2", "anchor", "relpose")
    kinds, ones, twos, anchors, poses = (_column(template, f"equality_constraint_{name}") for name in names)
    for row in range(first, len(kinds)):
        welds = kinds[row] == newton.solvers.SolverMuJoCo.EqType.WELD
        if (twos if welds else ones)[row] < 0:
            anchors[row] = wp.transform_point(move, anchors[row])
        if welds and twos[row] < 0:
            poses[row] = poses[row] * wp.transform(wp.vec3(), wp.quat_inverse(move.q))
        elif welds and ones[row] < 0:
            poses[row] = move * poses[row]


def _column(builder: newton.ModelBuilder, name: str) -> Any:
    return builder.custom_attributes[f"mujoco:{name}"].values or []


def _counts(builder: newton.ModelBuilder) -> Offsets:
    tendons, controls = (len(_column(builder, name)) for name in ("tendon_label", "actuator_trnid"))
    return Offsets(
        builder.body_count,
        builder.joint_count,
        builder.joint_dof_count,
        builder.joint_coord_count,
        builder.shape_count,
        tendons,
        controls,
    )
