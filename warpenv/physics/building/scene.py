"""Parts and a ground, replicated over worlds into one Newton model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import newton
import numpy as np
import warp as wp

from warpenv.physics.building import colliders, rest
from warpenv.physics.building.elements import new_builder
from warpenv.physics.building.fields import CONES
from warpenv.physics.building.part import DEFAULT_OPTIONS, Part
from warpenv.terrain import Terrain

_ABYSS = 1000.0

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
    options: dict[str, Any]
    """Its `gravity`, `cone` and `impratio`."""
    root_poses: list[wp.transform]
    """Where each part's root starts."""
    shape_origins: list[int]
    """For each shape of a world, the one that it stands for. That is itself, but for the twins that come last."""
    floor: float | None
    """The height of the ground plane, if that is the ground."""


def build_scene(
    parts: Sequence[Part],
    poses: Sequence[Pose],
    *,
    worlds: int,
    ground: bool,
    device: Any,
    terrain: Terrain | None = None,
    gravity: tuple[float, float, float] | None = None,
    cone: str | None = None,
    impratio: float | None = None,
) -> Scene:
    """Place each part and replicate them. Unless they are given, the last three are those of the files.

    A `terrain` becomes `model.terrain`. The ground plane then lies hidden far below it, and only lends it its surface.
    """
    given: dict[str, Any] = {"gravity": None if gravity is None else tuple(gravity), "cone": cone, "impratio": impratio}
    options = {name: _agreed(parts, name) if value is None else value for name, value in given.items()}
    template, height = new_builder(), 0.0 if terrain else ground_height(parts)
    offsets, roots, shapes = [], [], list[Any]()
    for part, pose in zip(parts, poses, strict=True):
        offsets.append(replace(_counts(template), shape=sum(len(placed.all) for placed in shapes)))
        if ground and part.floating and part.joints and part.floor is None and pose[0] is None:
            sunk = min(clearance(part, pose, height)[0], 0.0)  # Its file does not say how high it stands.
            pose = (_root_pose(part, pose, -sunk).p, pose[1])
        lift = height - part.floor.height if part.floor else 0.0
        roots.append(_root_pose(part, pose, lift))
        move = _place(template, part, roots[-1], lift)
        shapes.append(colliders.placed(part.colliding_shapes(), offsets[-1].body, move))
    if not template.joint_dof_count:
        raise ValueError("Nothing in the scene can move: it needs a joint or a free body.")
    surface = colliders.ground_surface(shapes) if ground else None
    origins = colliders.add_shapes(template, shapes, surface)
    template.gravity = options["gravity"]  # Adding a builder adopts its gravity.

    builder = new_builder(options["gravity"])
    builder.default_bvh_cfg.shape_flags = 0  # Only cameras need that tree, and they build it.
    builder.replicate(template, worlds)
    if surface:
        plane = new_builder(options["gravity"])
        settings = surface.arguments(plane, collision_group=colliders.GROUND_GROUP, is_visible=not terrain)
        level = terrain.bottom - _ABYSS if terrain else height
        plane.add_shape_plane(
            (0.0, 0.0, 1.0, -level), width=0.0, length=0.0, label="ground", color=(0.6, 0.62, 0.66), **settings
        )
        # Adding it directly would turn the replicated arrays into Python lists.
        builder.replicate(plane, 1, separate_worlds=False)
    # MuJoCo's compiler has validated each part, and Newton's checks would repeat that for every world.
    model = builder.finalize(device, skip_all_validations=True)
    model.terrain = terrain
    if origins:
        colliders.mark_large_hulls(model)
    model.mujoco.cone.fill_(CONES.index(options["cone"]))
    model.mujoco.impratio.fill_(float(options["impratio"]))
    return Scene(model, offsets, _counts(template), options, roots, origins, height if ground and not terrain else None)


def ground_height(parts: Sequence[Part]) -> float:
    """That of the files' floors if they agree, and otherwise 0."""
    heights = {part.floor.height for part in parts if part.floor}
    return heights.pop() if len(heights) == 1 else 0.0


def _agreed(parts: Sequence[Part], name: str) -> Any:
    disputed = (value for part in parts for value in part.notes.disputed.get(name, ()))
    wanted = sorted({*disputed, *(part.options[name] for part in parts if name in part.options)})
    if len(wanted) > 1:
        raise ValueError(f"The scene's files ask for different values of {name}: {wanted}. Set {name} in the task.")
    return wanted[0] if wanted else DEFAULT_OPTIONS[name]


def clearance(part: Part, pose: Pose, height: float) -> tuple[float, str]:
    """How far above `height` the lowest of a placed part's moving links starts [m], and its name."""
    move = _root_pose(part, pose) * wp.transform_inverse(wp.transform(*part.builder.body_q[part.root]))
    reach, link = rest.lowest(part, np.array(wp.quat_rotate_inv(move.q, wp.vec3(0.0, 0.0, 1.0))))
    return reach + move.p[2] - height, link


def _root_pose(part: Part, pose: Pose, lift: float = 0.0) -> wp.transform:
    """Where a root goes. Without a position, that is `lift` above where its file has it."""
    root, (position, rotation) = wp.transform(*part.builder.body_q[part.root]), pose
    return wp.transform(
        root.p + wp.vec3(0.0, 0.0, lift) if position is None else wp.vec3(*position),
        root.q if rotation is None else wp.normalize(wp.quat(*rotation)),
    )


def _place(template: newton.ModelBuilder, part: Part, placed: wp.transform, lift: float) -> wp.transform:
    """Move a floating root alone, and a fixed one with everything else in its file. Returns how the rest moves.

    What stays behind keeps its height above its own file's floor, which lies `lift` below the ground.
    """
    first = _counts(template)
    move = placed * wp.transform_inverse(wp.transform(*part.builder.body_q[part.root]))
    others = wp.transform(wp.vec3(0.0, 0.0, lift), wp.quat_identity()) if part.floating else move
    equalities = len(_column(template, "equality_constraint_type"))
    template.add_builder(part.builder, xform=others)
    _move_world_anchors(template, equalities, others)
    if part.free_joint:
        coord = first.coord + part.free_joint[0]
        template.joint_q[coord : coord + 7] = list(placed)
        for body, articulation in enumerate(part.builder.joint_articulation):
            if articulation == part.builder.joint_articulation[part.root]:
                template.body_q[first.body + body] = move * wp.transform(*part.builder.body_q[body])
    return others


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
