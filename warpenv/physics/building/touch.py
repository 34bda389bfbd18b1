"""Who touches whom in an asset of several files, said in the bits and excludes of their one model."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from warpenv.physics.building import fields, specs
from warpenv.physics.building.pieces import Notes, Piece

GROUND_BIT = 1
"""A geom of an assembled model has it in `conaffinity` if it meets the ground."""

_BITS = 30


@dataclasses.dataclass(frozen=True)
class Rules:
    """What a piece's own file says of its contacts, beyond the bits of its geoms."""

    floor: int | None
    """The geom's number in that file."""
    floor_bits: tuple[int, int]
    floor_pairs: dict[str, int]
    """For each geom that has a pair with the floor, the pair's number. Both are as in that file."""
    filters_parents: bool

    @classmethod
    def of(cls, mj: mujoco.MjModel) -> "Rules":
        floor, flags = fields.floor_of(mj), fields.disabled(mj)
        bits = (-1, -1) if floor is None else (int(mj.geom_contype[floor]), int(mj.geom_conaffinity[floor]))
        ends = enumerate(zip(mj.pair_geom1, mj.pair_geom2, strict=True)) if "contact" not in flags else ()
        pairs = {mj.geom(sum(two) - floor).name: pair for pair, two in ends if floor is not None and floor in two}
        return cls(floor, bits, pairs, "filterparent" not in flags)


def _meet(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return bool(one[0] & other[1] or one[1] & other[0])


def rewrite_bits(
    spec: mujoco.MjSpec, notes: Notes, rules: Mapping[Piece, Rules], floor: str | None, paired: set[str]
) -> None:
    """Give all geoms new bits, since those of different files have nothing to do with each other.

    `paired` names the geoms that have a pair with their own file's floor, and are solid for that alone.
    """
    geoms = [geom for geom in spec.geoms if geom.contype or geom.conaffinity or geom.name in paired]
    geoms = [geom for geom in geoms if geom.name != floor]
    keys = [(notes.piece_of(geom.parent.name), (geom.contype, geom.conaffinity)) for geom in geoms]
    kinds = list(dict.fromkeys(keys))
    touching = np.zeros((len(kinds), len(kinds)), dtype=bool)
    for (row, (one, bits)), (column, (other, others)) in itertools.product(enumerate(kinds), repeat=2):
        shared = next(piece for piece in one.lineage if piece in other.lineage)
        touching[row, column] = shared.self_collisions and (one is not other or _meet(bits, others))
    rows = list(dict.fromkeys(map(tuple, touching)))
    if len(rows) > _BITS:
        raise ValueError(f"its files have {len(rows)} kinds of collider by contype and conaffinity, and {_BITS} fit")
    own_bits = np.array([2 << rows.index(tuple(row)) for row in touching], dtype=int)
    for geom, (piece, bits) in zip(geoms, keys, strict=True):
        kind = kinds.index((piece, bits))
        grounded = _meet(bits, rules[piece].floor_bits) or (floor is None and geom.name in paired)
        geom.contype = int(own_bits[kind])
        geom.conaffinity = int(np.bitwise_or.reduce(own_bits[touching[kind]])) | GROUND_BIT * grounded
    if floor is not None:
        spec.geom(floor).contype, spec.geom(floor).conaffinity = GROUND_BIT, 0
    for pair in spec.pairs:
        body = spec.geom(pair.geomname1).parent.name
        if floor not in (pair.geomname1, pair.geomname2) and not notes.piece_of(body).self_collisions:
            spec.delete(pair)


def exclude_neighbours(spec: mujoco.MjSpec, notes: Notes, rules: Mapping[Piece, Rules]) -> None:
    """Keep the two sides of a joint apart where MuJoCo no longer would: on a fixed base, or under another's flag."""
    filters = all(own.filters_parents for own in rules.values())
    for top in spec.worldbody.bodies:
        for one, other, is_fixed in _neighbours(top, not top.joints):
            piece = notes.piece_of(one.name)
            as_in_file = rules[piece].filters_parents and (piece.parent is not None or not is_fixed)
            if (is_fixed or not filters) and (as_in_file or piece is not notes.piece_of(other.name)):
                specs.exclude(spec, [(one.name, other.name)])


def _neighbours(top: mujoco.MjsBody, is_fixed: bool) -> Iterator[tuple[mujoco.MjsBody, mujoco.MjsBody, bool]]:
    """From `top` down, the bodies with geoms that have one joint between them, and whether the first is fixed."""
    group = specs.welded(top)
    for child in (child for body in group for child in body.bodies if child.joints):
        pairs = itertools.product(group, specs.welded(child))
        yield from ((one, other, is_fixed) for one, other in pairs if one.geoms and other.geoms)
        yield from _neighbours(child, False)
