"""Parts and a ground, replicated over worlds into one Newton model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import newton
import warp as wp

from warpenv.physics.building.elements import new_builder
from warpenv.physics.building.part import Part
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


def build_scene(
    parts: Sequence[Part],
    poses: Sequence[Pose],
    *,
    worlds: int,
    ground: bool,
    gravity: tuple[float, float, float],
    device: Any,
) -> Scene:
    """Place each part and replicate them. The ground takes after the first floor that a part's file has."""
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
    return Scene(model, offsets, _counts(template))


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
    template.add_builder(part.builder, xform=None if part.floating else move)
    if part.floating:
        template.joint_q[first.coord : first.coord + 7] = list(placed)
        for body, articulation in enumerate(part.builder.joint_articulation):
            if articulation == 0:
                template.body_q[first.body + body] = move * wp.transform(*part.builder.body_q[body])
    for shape, group in enumerate(part.builder.shape_collision_group):
        if group < 0:  # Each part gets negative groups of its own, so that parts collide with each other.
            template.shape_collision_group[first.shape + shape] = group - first.shape


def _counts(builder: newton.ModelBuilder) -> Offsets:
    tendons, controls = (
        len(builder.custom_attributes[f"mujoco:{column}"].values or ()) for column in ("tendon_label", "actuator_trnid")
    )
    return Offsets(
        builder.body_count,
        builder.joint_count,
        builder.joint_dof_count,
        builder.joint_coord_count,
        builder.shape_count,
        tendons,
        controls,
    )
