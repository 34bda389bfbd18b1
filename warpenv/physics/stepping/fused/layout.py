"""Where a world's records lie in memory, and how many lanes share the work."""

import itertools
from typing import Any, cast

import numpy as np
import warp as wp
from newton import GeoType

from warpenv.physics.stepping.fused.lanes import WARP_SIZE
from warpenv.physics.stepping.fused.records import SLIDE, Contact, Coupling, Row, View
from warpenv.physics.stepping.fused.topology import Topology

MAX_PAIR_CONTACTS = 64
SHARED_WORDS = 48 * 1024 // 4 - 64
"""The shared memory that a block may declare, less Warp's own."""

_WARP_WORDS = 7040
"""With this much shared memory per warp, 8 of them fit on one of an H100's multiprocessors."""

_EARLY, _STATE = ("body_f", "joint_f", "target_q", "target_qd"), ("joint_q", "joint_qd")
STAGED = _EARLY + _STATE
"""The inputs that a CUDA step copies to scratch memory. The early ones lie in the arena until it is needed."""

PER_WORLD = {
    **dict.fromkeys(("joint_q", "next_q"), "coords"),
    **dict.fromkeys(("joint_qd", "next_qd", "joint_f", "target_qd"), "dofs"),
    **dict.fromkeys(("body_f", "body_q", "body_qd", "parent_f", "contact_f"), "bodies"),
    **{"target_q": "targets", "ctrl": "servos", "warmstart": "slots", "overflow": "one", "differs": "one"},
}
"""The plain, world-major arrays, and what each has an element for."""

DTYPES = {name: getattr(kind, "dtype", None) for name, kind in cast(Any, View).cls.__annotations__.items()}


def _aligned(words: int) -> int:
    return -(-words // 4) * 4


def element_words(name: str) -> int:
    return int(wp.types.type_size_in_bytes(DTYPES[name])) // 4


def stride(dtype: Any) -> int:
    """The bytes from one record to the next, padded so that the compiler can move 16 at a time."""
    size = wp.types.type_size_in_bytes(dtype)
    return size if size <= 8 else 4 * _aligned(-(-size // 4))


CONTACT_WORDS, ROW_WORDS, COUPLING_WORDS = (stride(dtype) // 4 for dtype in (Contact, Row, Coupling))


def _words(counts: dict[str, int]) -> list[int]:
    return [_aligned(-(-count * stride(DTYPES[name]) // 4)) for name, count in counts.items()]


def _offsets(start: int, counts: dict[str, int]) -> dict[str, int]:
    """The first word of each of some consecutive arrays of a `World`."""
    return dict(zip(counts, itertools.accumulate(_words(counts), initial=start), strict=False))


class Layout:
    """Sizes and offsets are in 4-byte words per world. `lanes=None` chooses the lanes for CUDA."""

    def __init__(self, topology: Topology, lanes: int | None, joint_wrenches: bool, contact_forces: bool) -> None:
        self.topology, template = topology, topology.template
        self.cuda = template.model.device.is_cuda
        links, points, tendons = len(topology.links), len(topology.points), template.tendons
        coordinates, kinds = links + tendons, {kind for _, kind, _, _ in topology.points}
        self.pair_contacts = min(2 * len(topology.pairs), MAX_PAIR_CONTACTS)
        self.width = _aligned(links + 6 * topology.root_count)
        levels = [0, *topology.levels]
        ring = int(np.subtract(levels[2:], levels[:-2]).max())  # Two levels hand over at a time.

        sizes = vars(template) | {"slots": 2 * coordinates + points, "one": 1}
        self.counts: dict[str, int] = {name: sizes[size] for name, size in PER_WORLD.items()}
        parameters = {
            "environment": 1,
            **dict.fromkeys(("joint_poses", "bodies", "drives"), links),
            **dict.fromkeys(("coordinates", "weights"), coordinates),
            "coefficients": len(topology.terms),
            "servos": template.servos,
            "frictions": len(topology.shapes),
        }
        shared = {"body_poses": links, "points": points, "shapes": len(topology.shapes), "softness": 2 * coordinates}
        self.parameter_words = sum(_words(parameters))
        self.nominal_words = self.parameter_words + sum(_words(shared))
        self.sections, self.shared = _offsets(0, parameters), _offsets(self.parameter_words, shared)

        lasting = {"links": links, "roots": topology.root_count, "damping": coordinates}
        lasting |= {name: self.counts[name] for name in _STATE}
        solving = {"sweeps": links, "handover": ring, "whitened": self.width}
        posing = {
            "frames": links,
            "states": coordinates,
            "tendon_forces": tendons,
            "segments": len(topology.shapes) if topology.pairs else 0,
            "found_rows": 2 * coordinates,
            "found_points": points,
            "found_pairs": self.pair_contacts,
        }
        lasting_words, solving_words, posing_words = (sum(_words(part)) for part in (lasting, solving, posing))
        fixed = lasting_words + max(solving_words, posing_words)
        early = [_aligned(self.counts[name] * element_words(name)) for name in _EARLY]
        usual = self.arena_words(min(points, 8), min(2 * coordinates, max(coordinates, 8)), min(self.pair_contacts, 6))
        least = max(min(usual // 3, 1024), sum(early), self.width)
        self.lanes = (lanes or self._choose_lanes(fixed + least)) if self.cuda else 1
        # Eight threads share a cycle for their 16-byte accesses. This keeps those of different worlds in other banks.
        skew = min(4 * self.lanes, 16)
        budget = (_WARP_WORDS * self.lanes // WARP_SIZE - skew) // 32 * 32 + skew if self.cuda else SHARED_WORDS // 2
        wanted = fixed + max(least, min(usual, budget - fixed))
        self.scratch_words = wanted + (skew - wanted) % 32
        list_room = self.scratch_words - fixed

        self.scratch = _offsets(0, lasting | {"arena": list_room}) | _offsets(lasting_words + list_room, posing)
        self.scratch |= _offsets(self.scratch_words - solving_words, solving)
        self.scratch |= zip(_EARLY, itertools.accumulate(early, initial=lasting_words), strict=False)
        self.constants = {
            "depth": len(topology.levels) - 1 if self.lanes > 1 else links,
            "link_count": links,
            "root_count": topology.root_count,
            "shape_count": len(topology.shapes),
            "point_count": points,
            "pair_count": len(topology.pairs),
            "pair_edges": topology.pair_edges,
            "tendon_count": tendons,
            "term_count": len(topology.terms),
            "strand_count": len(topology.strands),
            "servo_count": template.servos,
            "section_count": len(parameters),
            "width": self.width,
            "ring": ring,
            "list_room": list_room,
            "work_room": self.scratch_words - solving_words - lasting_words,
            "spills": list_room < self.arena_words(points, 2 * links, self.pair_contacts),
            "has_slides": any(link.kind == SLIDE for link in topology.links),
            "has_corners": bool(kinds & {GeoType.BOX, GeoType.MESH}),
            "has_rims": GeoType.CYLINDER in kinds,
            "has_hulls": GeoType.MESH in kinds,
            "has_loose_bodies": any(topology.loose),
            "joint_wrenches": joint_wrenches,
            "contact_forces": contact_forces,
        }
        own = template.own_shapes.tolist()
        self.tables: dict[str, Any] = {
            "levels": topology.levels,
            "sections": [*self.sections.values(), self.parameter_words],
            "link_info": topology.links,
            "shape_info": [(*s[:2], own.index(s.shape) if s.shape in own else -1) for s in topology.shapes],
            "point_info": topology.points,
            "term_info": topology.terms,
            **{name: getattr(topology, name) for name in ("pairs", "tendon_terms", "strands", "servo_of", "loose")},
        }

    def arena_words(self, contacts: int, rows: int, pair_contacts: int) -> int:
        """What `constraints.allocate` needs for so many ground contacts, joint rows and contacts between shapes."""
        couplings = pair_contacts * self.topology.pair_edges + 2 * self.topology.template.tendons
        couplings = max(couplings, len(self.topology.strands))
        per_coupling = ROW_WORDS + COUPLING_WORDS + self.width + _aligned(couplings + 1)
        return contacts * CONTACT_WORDS + rows * ROW_WORDS + couplings * per_coupling

    def _choose_lanes(self, least_words: int) -> int:
        """Enough for the widest level, for three links each at most, and for a warp's worlds to fit its budget."""
        topology = self.topology
        wanted = max(*np.diff(topology.levels), len(topology.links) / 3, WARP_SIZE * (least_words + 32) / _WARP_WORDS)
        return next((lanes for lanes in (4, 8, 16) if lanes >= wanted), WARP_SIZE)
