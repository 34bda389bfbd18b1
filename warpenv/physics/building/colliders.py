"""Add the shapes of all parts to one world, so that each meets the one ground as it meets its own floor.

The ground has no friction, so a shape's own decides there, and that is the number that a task sets. Where a shape needs
other parameters against the ground than against everything else, it gets a hidden twin that touches the ground alone.
"""

import dataclasses
from collections.abc import Sequence

import newton
import numpy as np
import warp as wp

from warpenv.physics.building.elements import add_row
from warpenv.physics.building.shapes import Shape, Shapes
from warpenv.physics.building.surfaces import Surface

GROUND_GROUP, _OFF_GROUND_GROUP = 1, 2
"""Newton's collision groups. A shape that touches the ground has a negative one, which meets all but itself."""


def _groups_meet(groups: np.ndarray) -> np.ndarray:
    """Newton's rule for collision groups, as a matrix of shapes by shapes."""
    a, b = groups[:, None], groups[None, :]
    return (a != 0) & (b != 0) & np.where((a > 0) & (b > 0), a == b, a != b)


def may_collide(model: newton.Model, pairs: np.ndarray) -> np.ndarray:
    """For each pair of shapes, whether the model's groups and filters allow it."""
    shapes, index = np.unique(pairs, return_inverse=True)
    meet = _groups_meet(model.shape_collision_group.numpy()[shapes])[*index.reshape(-1, 2).T]
    return np.asarray(meet & ~model.shape_collision_filter_mask(pairs))


def placed(shapes: Shapes, first_body: int, move: wp.transform) -> Shapes:
    """A part's shapes in a scene. `move` applies to those on the world."""

    def place(shape: Shape) -> Shape:
        if shape.body >= 0:
            return dataclasses.replace(shape, body=first_body + shape.body)
        return dataclasses.replace(shape, geometry=shape.geometry | {"xform": move * shape.geometry["xform"]})

    return dataclasses.replace(shapes, all=list(map(place, shapes.all)))


def ground_surface(parts: Sequence[Shapes]) -> Surface:
    """That of the first floor, so that few shapes need a twin. No shape should need a negative margin against it."""
    first = next((part.floor.surface for part in parts if part.floor), Surface())
    contacts = [first, *(shape.on_floor for part in parts for shape in part.all if shape.on_floor)]
    least = {name: min(getattr(contact, name) for contact in contacts) for name in ("margin", "gap")}
    return first._replace(friction=Surface().friction, **least)


def add_shapes(builder: newton.ModelBuilder, parts: Sequence[Shapes], ground: Surface | None) -> list[int]:
    """Add the parts' shapes in order, and then the twins. Returns, for each shape added, the one that it stands for."""
    shapes = [dataclasses.replace(shape) for part in parts for shape in part.all]
    solid = np.array([shape.is_solid for shape in shapes], dtype=bool)
    touching, paired, first = np.outer(solid, solid), set[int](), 0
    for part in parts:
        own = slice(first, first + len(part.all))
        touching[own, own] = part.touching
        for one, other, numbers in part.pairs:
            add_row(builder, "pair_", geom1=first + one, geom2=first + other, **numbers)
            paired |= {first + one, first + other}
        first = own.stop

    twins = _meet_ground(shapes, touching, ground) if ground else {}
    shapes, touching = [*shapes, *twins.values()], np.pad(touching, (0, len(twins)))
    groups = np.array([-1 - k if s.on_floor else _OFF_GROUND_GROUP * s.is_solid for k, s in enumerate(shapes)], int)
    for k, shape in enumerate(shapes):
        collides, geometry = bool(groups[k]) or k in paired, shape.geometry
        if collides and geometry["type"] == newton.GeoType.MESH and geometry["src"].maxhullvert > 0:
            geometry = geometry | {"type": newton.GeoType.CONVEX_MESH}
        flags = {"collision_group": int(groups[k]), "has_shape_collision": collides, "is_visible": shape.is_visible}
        builder.add_shape(body=shape.body, label=shape.label, **geometry, **shape.surface.arguments(builder, **flags))
    for one, other in np.argwhere(np.triu(_groups_meet(groups) & ~touching, 1)).tolist():
        builder.add_shape_collision_filter_pair(one, other)
    return [*range(len(solid)), *twins]


def mark_large_hulls(model: newton.Model) -> None:
    """They are built as plain meshes, since Newton's check of a convex one takes quadratic time."""
    kinds, collides = model.shape_type.numpy(), model.shape_flags.numpy() & newton.ShapeFlags.COLLIDE_SHAPES > 0
    model.shape_type.assign(np.where(collides & (kinds == newton.GeoType.MESH), newton.GeoType.CONVEX_MESH, kinds))


def _meet_ground(shapes: list[Shape], touching: np.ndarray, ground: Surface) -> dict[int, Shape]:
    """Change each shape's surface where its other contacts cannot tell. Returns twins for the others, by shape."""
    twins, rubs = {}, np.array([shape.surface.condim > 1 for shape in shapes], dtype=bool)
    for k, shape in enumerate(shapes):
        if (wanted := shape.on_floor) is None or shape.surface.against(ground) == wanted:
            continue
        surface = shape.surface._replace(friction=wanted.friction)
        noticed = (touching[k] & (rubs | rubs[k])).any()
        if surface.against(ground) != wanted:
            margin, gap, noticed = wanted.margin - ground.margin, wanted.gap - ground.gap, touching[k].any()
            surface = wanted._replace(margin=margin, gap=gap, priority=ground.priority + 1)
        if noticed:
            twins[k] = dataclasses.replace(shape, label=f"{shape.label}/on_ground", surface=surface, is_visible=False)
            shape.on_floor = None
        else:
            shape.surface = surface
    return twins
