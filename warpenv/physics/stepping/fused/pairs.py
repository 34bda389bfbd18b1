"""Which shapes of one world can touch, and how much room their contacts can take."""

from collections.abc import Iterable
from typing import NamedTuple

import newton
import numpy as np
from newton import GeoType

from warpenv.physics.building.colliders import may_collide
from warpenv.physics.building.surfaces import CONDIMS
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.template import Template
from warpenv.terrain.grid import FIELD, UPRIGHT

PLANE_POINTS = {
    **{GeoType.SPHERE: 1, GeoType.ELLIPSOID: 1, GeoType.CAPSULE: 2},
    **{GeoType.CYLINDER: 4, GeoType.MESH: 4, GeoType.BOX: 8},
}
"""The places at which each kind of shape can touch a plane. Against another shape, the smaller figure bounds them."""

WITH_PLANE, ROUND, SOLID, ON_TERRAIN = range(4)
_ROUND = {GeoType.SPHERE, GeoType.CAPSULE}
_CLOSED_FORMS = [{GeoType.BOX}, {GeoType.SPHERE, GeoType.CYLINDER}, *({kind, GeoType.BOX} for kind in _ROUND)]


def bits(kinds: Iterable[int]) -> int:
    return sum(1 << kind for kind in set(kinds))


def terrain_pairs(pieces: set[int], shapes: set[int]) -> list[set[int]]:
    """Those kinds of pieces and shapes that need the general narrow phase. A field's ridges go there as capsules."""
    seen_as = {UPRIGHT: GeoType.BOX, FIELD: GeoType.CAPSULE}
    solids = {seen_as.get(piece, piece) for piece in pieces}
    return [
        {solid, shape}
        for solid in solids
        for shape in shapes
        if not (shape in _ROUND and solid in {*_ROUND, GeoType.BOX})
    ]


def narrow_features(kinds: list[set[int]]) -> dict[str, int]:
    """The flags of a `World` that give the narrow phase the code for these pairs of kinds."""
    return {
        "solid_kinds": bits(set[int]().union(*kinds)),
        "has_convex_pairs": any(pair not in _CLOSED_FORMS for pair in kinds),
        "has_box_pairs": any(pair == {GeoType.BOX} for pair in kinds),
    }


class ShapeRow(NamedTuple):
    link: int
    kind: int
    body: int
    shape: int


class Pair(NamedTuple):
    """In this order, the contacts between two bodies follow each other."""

    group: int
    first_body: int
    second_body: int
    first: int
    second: int
    explicit: int


class Pairs:
    """`shapes` has planes first and then static shapes, so only the first of a pair can be either.

    A terrain takes the place of the ground plane, as one shape of the kind `FIELD`.
    """

    def __init__(self, template: Template, link_of: dict[int, int]) -> None:
        self._template = template
        rows = {}
        for shape in template.shapes.tolist():
            kind, body = int(template["shape_type"][shape]), int(template["shape_body"][shape])
            kind = int(GeoType.MESH) if kind == GeoType.CONVEX_MESH else kind
            is_ground = template.terrain and template["shape_world"][shape] < 0
            rows[shape] = ShapeRow(link_of[body], FIELD if is_ground else kind, body, shape)
        ends = zip(template["pair_geom1"].tolist(), template["pair_geom2"].tolist(), strict=True)
        given = [(min(pair), max(pair), k) for k, pair in zip(range(template.explicit_pairs), ends, strict=False)]
        found = set(self._meeting(list(rows.values()))).difference(pair[:2] for pair in given)
        meeting = [(rows[a], rows[b], k) for a, b, k in [*given, *((a, b, -1) for a, b in found)]]
        meeting = [(a, b, k) for a, b, k in meeting if a.link != b.link]

        used = {shape for pair in meeting for shape in pair[:2]}
        self.shapes = sorted(used, key=lambda shape: (shape.kind != GeoType.PLANE, shape.link >= 0, shape[2:]))
        index = {shape: k for k, shape in enumerate(self.shapes)}
        self.all = sorted(self._pair(sorted((index[a], index[b])), k) for a, b, k in meeting)
        self.planes = sum(shape.kind == GeoType.PLANE for shape in self.shapes)
        self.points = [
            (self.shapes[pair.second].link, pair.first, pair.second, k * POINTS_PER_PAIR + corner)
            for k, pair in enumerate(self.of(WITH_PLANE))
            for corner in range(self.most_points(pair))
        ]
        self.dimensions = max(3, *map(self._condim, self.all)) if self.all else 3

    def _meeting(self, shapes: list[ShapeRow]) -> Iterable[tuple[int, int]]:
        """Those that Newton's groups and filters let collide."""
        template = self._template
        solid = [shape for shape in shapes if template["shape_flags"][shape.shape] & newton.ShapeFlags.COLLIDE_SHAPES]
        if not solid:
            return []
        ids = np.array([shape.shape for shape in solid])
        pairs = ids[np.column_stack(np.triu_indices(len(ids), 1))]
        return map(tuple, pairs[may_collide(template.model, pairs)].tolist())

    def _pair(self, shapes: list[int], explicit: int) -> Pair:
        first, second = shapes
        a, b = self.shapes[first], self.shapes[second]
        group = WITH_PLANE if a.kind == GeoType.PLANE else ROUND if {a.kind, b.kind} <= _ROUND else SOLID
        group = ON_TERRAIN if a.kind == FIELD and a.link < 0 else group
        return Pair(group, a.body, b.body, first, second, explicit)

    def _condim(self, pair: Pair) -> int:
        if pair.explicit >= 0:
            return int(self._template["pair_condim"][pair.explicit])
        ids = [self.shapes[pair.first].shape, self.shapes[pair.second].shape]
        modes = (CONDIMS[mode] for mode in self._template["shape_material_friction_mode"][ids].tolist())
        return max(zip(self._template["geom_priority"][ids], modes, strict=True))[1]

    def of(self, *groups: int) -> list[Pair]:
        return [pair for pair in self.all if pair.group in groups]

    def kinds(self, pair: Pair) -> set[int]:
        return {self.shapes[pair.first].kind, self.shapes[pair.second].kind}

    def kind_bits(self, group: int) -> int:
        return bits(set[int]().union(*map(self.kinds, self.of(group))))

    def terrain_kinds(self) -> set[int]:
        """The kinds of the terrain's pieces, if any shape collides with it."""
        terrain = self._template.terrain
        return terrain.piece_kinds if terrain and self.of(ON_TERRAIN) else set()

    def narrow_kinds(self) -> list[set[int]]:
        """The kinds of the two shapes in each pair that the general narrow phase may get."""
        kinds = {self.shapes[pair.second].kind for pair in self.of(ON_TERRAIN)}
        on_terrain = terrain_pairs(self.terrain_kinds(), kinds) if kinds else []
        return [*map(self.kinds, self.of(SOLID)), *on_terrain]

    def moves_on_both_sides(self, pair: Pair) -> bool:
        return self.shapes[pair.first].link >= 0

    def most_points(self, pair: Pair) -> int:
        if pair.group == ON_TERRAIN:
            return POINTS_PER_PAIR
        return min(PLANE_POINTS.get(kind, POINTS_PER_PAIR) for kind in self.kinds(pair))

    @staticmethod
    def most_patches(pairs: Iterable[Pair]) -> int:
        return len({pair[:3] for pair in pairs})
