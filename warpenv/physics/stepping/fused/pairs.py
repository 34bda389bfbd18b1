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

PLANE_POINTS = {
    **{GeoType.SPHERE: 1, GeoType.ELLIPSOID: 1, GeoType.CAPSULE: 2},
    **{GeoType.CYLINDER: 4, GeoType.MESH: 4, GeoType.BOX: 8},
}
"""The places at which each kind of shape can touch a plane. Against another shape, the smaller figure bounds them."""

WITH_PLANE, ROUND, SOLID = range(3)
_ROUND = {GeoType.SPHERE, GeoType.CAPSULE}
_CLOSED_FORMS = [{GeoType.BOX}, {GeoType.SPHERE, GeoType.CYLINDER}, *({kind, GeoType.BOX} for kind in _ROUND)]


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
    """`shapes` has planes first and then static shapes, so only the first of a pair can be either."""

    def __init__(self, template: Template, link_of: dict[int, int]) -> None:
        self._template = template
        rows = {}
        for shape in template.shapes.tolist():
            kind, body = int(template["shape_type"][shape]), int(template["shape_body"][shape])
            rows[shape] = ShapeRow(
                link_of[body], int(GeoType.MESH) if kind == GeoType.CONVEX_MESH else kind, body, shape
            )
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
        return sum(1 << kind for kind in set[int]().union(*map(self.kinds, self.of(group))))

    def needs_search(self, pair: Pair) -> bool:
        """Whether it has no closed form."""
        return pair.group == SOLID and self.kinds(pair) not in _CLOSED_FORMS

    def moves_on_both_sides(self, pair: Pair) -> bool:
        return self.shapes[pair.first].link >= 0

    def most_points(self, pair: Pair) -> int:
        return min(PLANE_POINTS.get(kind, POINTS_PER_PAIR) for kind in self.kinds(pair))

    @staticmethod
    def most_patches(pairs: Iterable[Pair]) -> int:
        return len({pair[:3] for pair in pairs})
