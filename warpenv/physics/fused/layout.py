"""Where a world's records lie, and the one generated function that specialises the kernels to a topology.

`Layout.view` sets a `World`'s counts, flags and addresses to constants. Everything else is ordinary Warp code, inlined
after it, so the compiler folds the constants and drops what the topology does not need.
"""

import functools
import itertools
from typing import Any

import numpy as np
import warp as wp
from newton import GeoType

from warpenv.physics.fused.lanes import WARP_SIZE
from warpenv.physics.fused.records import SLIDE, Contact, Coupling, Row, Worlds
from warpenv.physics.fused.topology import Topology

MAX_PAIR_CONTACTS = 64
SHARED_WORDS = 48 * 1024 // 4 - 64
"""The shared memory that a block may declare, less Warp's own."""

_WORLD_WORDS = 1664
"""With this much scratch per world, an H100 holds 4096 worlds at once."""


def _aligned(words: int) -> int:
    return -(-words // 4) * 4


def stride(dtype: Any) -> int:
    """The bytes from one record to the next, padded so that the compiler can move 16 at a time."""
    size = wp.types.type_size_in_bytes(dtype)
    return size if size <= 8 else 4 * _aligned(-(-size // 4))


CONTACT_WORDS, ROW_WORDS, COUPLING_WORDS = (stride(dtype) // 4 for dtype in (Contact, Row, Coupling))


def _point(array: str, address: str, step: int) -> str:
    """C++ that aims an array. A length of 0 lets the compiler drop Warp's test for negative indices."""
    return (
        f"{array} = decltype({array})(); {array}.data = (decltype({array}.data))({address}); "
        f"{array}.ndim = 1; {array}.strides[0] = {step};\n"
    )


@functools.cache
def carver(dtype: Any) -> wp.Function:
    """A function that views `memory` from word `start` on as an array of `dtype`."""

    @wp.func_native(_point("like", _align("memory.data + start", 16), stride(dtype)) + "return like;")
    def carve(like: wp.array[dtype], memory: wp.array[float], start: int) -> wp.array[dtype]: ...

    return carve


def _align(address: str, size: int) -> str:
    """C++ for an address that is a multiple of `size` already, in a form from which the compiler can tell."""
    return f"(float*)((size_t)({address}) & ~(size_t){size - 1})"


def _aim(name: str, address: str) -> str:
    return _point(f"w.{name}", address, stride(Worlds.vars[name].type.dtype))


def _offsets(start: int, counts: dict[str, int]) -> dict[str, int]:
    """The first word of each of some consecutive arrays of `Worlds`, and under "end" the word after them."""
    words = [_aligned(-(-count * stride(Worlds.vars[name].type.dtype) // 4)) for name, count in counts.items()]
    return dict(zip([*counts, "end"], itertools.accumulate(words, initial=start), strict=True))


class Layout:
    """Sizes are in 4-byte words per world. `lanes=None` chooses the lanes for CUDA."""

    def __init__(self, topology: Topology, lanes: int | None, joint_wrenches: bool, contact_forces: bool) -> None:
        self.topology, template = topology, topology.template
        self.cuda = template.model.device.is_cuda
        links, points, tendons = len(topology.links), len(topology.points), template.tendons
        coordinates, kinds = links + tendons, {kind for _, kind, _, _ in topology.points}
        self.pair_contacts = min(2 * len(topology.pairs), MAX_PAIR_CONTACTS)
        self.warmstart_words = 2 * coordinates + points
        self.width = _aligned(links + 6 * topology.root_count)
        ring = max(np.diff(topology.levels[:2]).max(), *np.subtract(topology.levels[2:], topology.levels[:-2]), 0)

        parameters = {
            "environment": 1,
            **dict.fromkeys(("joint_poses", "bodies", "body_poses", "drives"), links),
            "coordinates": coordinates,
            "points": points,
            "coefficients": len(topology.terms),
            "servos": template.servos,
            "shapes": len(topology.shapes),
            "softness": 2 * coordinates,
        }
        self.parameter_words = _offsets(0, parameters)["end"]

        lasting = {"links": links, "roots": topology.root_count, "damping": coordinates}
        solving = {"sweeps": links, "handover": int(ring), "whitened": self.width}
        posing = {
            "frames": links,
            "states": coordinates,
            "tendon_forces": tendons,
            "segments": len(topology.shapes) if topology.pairs else 0,
            "found_rows": 2 * coordinates,
            "found_points": points,
            "found_pairs": self.pair_contacts,
        }
        lasting_words, solving_words, posing_words = (_offsets(0, part)["end"] for part in (lasting, solving, posing))
        shared_words = max(solving_words, posing_words)
        usual = self.arena_words(min(points, 8), coordinates, min(self.pair_contacts, 6))
        list_room = min(usual, max(_WORLD_WORDS - lasting_words - shared_words, usual // 2)) // 4 * 4
        end = lasting_words + list_room + shared_words
        # An odd count of 16-byte groups would collide with the records' own odd strides.
        self.scratch_words = end + (16 - end) % 32
        self.lanes = (lanes or self._choose_lanes()) if self.cuda else 1

        constants = {
            "depth": len(topology.levels) - 1,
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
            "width": self.width,
            "ring": ring,
            "list_room": list_room,
            "work_room": list_room + shared_words - solving_words,
            "has_slides": any(link.kind == SLIDE for link in topology.links),
            "has_corners": bool(kinds & {GeoType.BOX, GeoType.MESH}),
            "has_rims": GeoType.CYLINDER in kinds,
            "has_hulls": GeoType.MESH in kinds,
            "has_loose_bodies": any(topology.loose),
            "joint_wrenches": joint_wrenches,
            "contact_forces": contact_forces,
        }
        self._constants = {name: int(value) for name, value in constants.items()}
        self._regions = [
            ("parameters", _offsets(0, parameters)),
            ("scratch", _offsets(0, lasting | {"arena": list_room})),
            ("scratch", _offsets(lasting_words + list_room, posing)),
            ("scratch", _offsets(end - solving_words, solving)),
        ]

    def view(self, numbers: list[int] | None = None) -> str:
        """The C++ that makes a `World` of `w`. Given a list, it reads all but its scratch size from `w.numbers`.

        That list is filled with what to put there. Such code is slower, but serves every topology.
        """

        def number(value: int) -> str:
            if numbers is None:
                return str(value)
            numbers.append(value)
            return f"w.numbers.data[{len(numbers) - 1}]"

        code = (
            f"float* parameters = w.parameters.data + (size_t)world * {number(self.parameter_words)};\n"
        )
        if self.cuda:
            code += (
                "parameters = (float*)__cvta_global_to_generic(__cvta_generic_to_global(parameters) & ~(size_t)15);\n"
                f"__shared__ __align__(16) float block[{self.scratch_words * (WARP_SIZE // self.lanes)}];\n"
                f"float* scratch = block + threadIdx.x / {self.lanes} * {self.scratch_words};\n"
                f"w.lane = threadIdx.x % {self.lanes};\n"
            )
        else:
            code += "float* scratch = (float*)(((size_t)stack.data + 15) & ~(size_t)15);\nw.lane = 0;\n"
        code += f"w.lanes = {self.lanes};\n"
        code += "".join(f"w.{name} = {number(value)};\n" for name, value in self._constants.items())
        for base, offsets in self._regions:
            code += "".join(_aim(name, f"{base} + {number(at)}") for name, at in offsets.items() if name != "end")

        code += _aim("overspill", "w.spill.data + (size_t)world * w.spill.shape[1]")
        for name, count in self._counts().items():
            size = wp.types.type_size_in_bytes(Worlds.vars[name].type.dtype)
            address = f"{name} + (size_t)world * {number(count)}"
            code += f"auto {name} = w.{name}.data; " + _point(f"w.{name}", address, size)

        tables: list[int] = []
        aimed = ""
        for name, rows in self._tables().items():
            aimed += _aim(name, f"tables + {number(len(tables))}")
            words = stride(Worlds.vars[name].type.dtype) // 4
            tables += [int(value) for row in rows for value in np.pad(np.ravel(row), (0, words - np.size(row)))]
            tables += [0] * (-len(tables) % 4)
        if numbers is None:
            return f"{code}alignas(16) static const int tables[] = {{{str(tables)[1:-1]}}};\n{aimed}"
        code += f"const int* tables = w.numbers.data + {len(numbers)};\n"
        numbers += tables
        return code + aimed

    def arena_words(self, contacts: int, rows: int, pair_contacts: int) -> int:
        """What `constraints.allocate` needs for so many ground contacts, joint rows and contacts between shapes."""
        couplings = pair_contacts * self.topology.pair_edges + 2 * self.topology.template.tendons
        couplings = max(couplings, len(self.topology.strands))
        per_coupling = ROW_WORDS + COUPLING_WORDS + self.width + _aligned(couplings + 1)
        return contacts * CONTACT_WORDS + rows * ROW_WORDS + couplings * per_coupling

    def _choose_lanes(self) -> int:
        """Enough for the widest level and to share out the pairs, and for a warp's worlds to fit in shared memory."""
        wanted = max(*np.diff(self.topology.levels), len(self.topology.links) / 3, 2)
        fitting = WARP_SIZE * self.scratch_words / SHARED_WORDS
        return next((lanes for lanes in (2, 4, 8, 16) if lanes >= max(wanted, fitting)), WARP_SIZE)

    def _tables(self) -> dict[str, Any]:
        topology = self.topology
        own = topology.template.own_shapes.tolist()
        shapes = [(*s[:2], own.index(s.shape) if s.shape in own else -1) for s in topology.shapes]
        return {
            "levels": topology.levels,
            "link_info": topology.links,
            "shape_info": shapes,
            "point_info": topology.points,
            "pairs": topology.pairs,
            "term_info": topology.terms,
            "tendon_terms": topology.tendon_terms,
            "strands": topology.strands,
            "servo_of": topology.servo_of,
            "loose": topology.loose,
        }

    def _counts(self) -> dict[str, int]:
        """The length per world of the arrays that are shared with the caller."""
        template = self.topology.template
        return {
            **dict.fromkeys(("joint_q", "next_q"), template.coords),
            **dict.fromkeys(("joint_qd", "next_qd", "joint_f", "target_qd"), template.dofs),
            **dict.fromkeys(("body_f", "body_q", "body_qd", "parent_f", "contact_f"), template.bodies),
            "target_q": template.per_world(template.model.joint_target_q.size),
            "ctrl": template.servos,
            "warmstart": self.warmstart_words,
            "overflow": 1,
        }
