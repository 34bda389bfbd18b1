"""Where a world's records lie, and the one generated function that specialises the kernels to a topology.

`Layout.view` sets a `World`'s counts, flags and addresses to constants. Everything else is ordinary Warp code, inlined
after it, so the compiler folds the constants and drops what the topology does not need.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import warp as wp
from newton import GeoType

from warpenv.physics.fused.lanes import WARP_SIZE
from warpenv.physics.fused.records import SLIDE, Contact, Coupling, Row, Worlds
from warpenv.physics.fused.topology import Topology

_DTYPES = {name: getattr(kind, "dtype", None) for name, kind in cast(Any, Worlds).cls.__annotations__.items()}
MAX_PAIR_CONTACTS = 64
SHARED_WORDS = 48 * 1024 // 4 - 64
"""The shared memory that a block may declare, less Warp's own."""

_WARP_WORDS = 7040
"""With this much shared memory per warp, 8 of them fit on one of an H100's multiprocessors."""

_EARLY = ("body_f", "joint_f", "target_q", "target_qd")
_STATE = ("joint_q", "joint_qd")
"""The inputs, which a CUDA step copies to scratch memory in one go. The early ones are used up before the arena is."""


def _aligned(words: int) -> int:
    return -(-words // 4) * 4


def _words(name: str) -> int:
    """The size of an element of one of the caller's arrays."""
    return int(wp.types.type_size_in_bytes(_DTYPES[name])) // 4


def _stride(dtype: Any) -> int:
    """The bytes from one record to the next, padded so that the compiler can move 16 at a time."""
    size = wp.types.type_size_in_bytes(dtype)
    return size if size <= 8 else 4 * _aligned(-(-size // 4))


CONTACT_WORDS, ROW_WORDS, COUPLING_WORDS = (_stride(dtype) // 4 for dtype in (Contact, Row, Coupling))


def _point(array: str, address: str, step: int) -> str:
    """C++ that aims an array. A length of 0 lets the compiler drop Warp's test for negative indices."""
    return (
        f"{{ auto at = (decltype({array}.data))({address}); {array} = decltype({array})(); "
        f"{array}.data = at; {array}.ndim = 1; {array}.strides[0] = {step}; }}\n"
    )


def _aim(name: str, address: str) -> str:
    return _point(f"w.{name}", address, _stride(_DTYPES[name]))


def _align(address: str) -> str:
    """C++ that rounds an address down to 16 bytes. On one that is aligned already, it tells the compiler so."""
    return f"((size_t)({address}) & ~(size_t)15)"


def _offsets(start: int, counts: dict[str, int]) -> dict[str, int]:
    """The first word of each of some consecutive arrays of `Worlds`, and under "end" the word after them."""
    words = [_aligned(-(-count * _stride(_DTYPES[name]) // 4)) for name, count in counts.items()]
    return dict(zip([*counts, "end"], itertools.accumulate(words, initial=start), strict=True))


@functools.cache
def carver(dtype: Any) -> wp.Function:
    """A function that views `memory` from word `start` on as an array of `dtype`."""

    @wp.func_native(_point("like", _align("memory.data + start"), _stride(dtype)) + "return like;")
    def carve(like: wp.array[dtype], memory: wp.array[float], start: int) -> wp.array[dtype]: ...

    return carve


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
        levels = [0, *topology.levels]
        ring = int(np.subtract(levels[2:], levels[:-2]).max())  # Two levels hand over at a time.

        self._counts = {
            **dict.fromkeys(("joint_q", "next_q"), template.coords),
            **dict.fromkeys(("joint_qd", "next_qd", "joint_f", "target_qd"), template.dofs),
            **dict.fromkeys(("body_f", "body_q", "body_qd", "parent_f", "contact_f"), template.bodies),
            **dict.fromkeys(("overflow", "differs"), 1),
            "target_q": template.per_world(template.model.joint_target_q.size),
            "ctrl": template.servos,
            "warmstart": self.warmstart_words,
        }
        parameters = {
            "environment": 1,
            **dict.fromkeys(("joint_poses", "bodies", "drives"), links),
            **dict.fromkeys(("coordinates", "weights"), coordinates),
            "coefficients": len(topology.terms),
            "servos": template.servos,
            "frictions": len(topology.shapes),
        }
        shared = {"body_poses": links, "points": points, "shapes": len(topology.shapes), "softness": 2 * coordinates}
        self._sections = _offsets(0, parameters)
        self.parameter_words = self._sections["end"]
        self._shared = _offsets(self.parameter_words, shared)
        self.nominal_words = self._shared.pop("end")

        lasting = {"links": links, "roots": topology.root_count, "damping": coordinates}
        lasting |= {name: self._counts[name] for name in _STATE}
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
        lasting_words, solving_words, posing_words = (_offsets(0, part)["end"] for part in (lasting, solving, posing))
        fixed = lasting_words + max(solving_words, posing_words)
        early = [_aligned(self._counts[name] * _words(name)) for name in _EARLY]
        usual = self.arena_words(min(points, 8), min(2 * coordinates, max(coordinates, 8)), min(self.pair_contacts, 6))
        least = max(usual // 3, sum(early), self.width)
        self.lanes = (lanes or self._choose_lanes(fixed + least)) if self.cuda else 1
        # Eight threads share a cycle for their 16-byte accesses. This keeps those of different worlds in other banks.
        skew = min(4 * self.lanes, 16)
        budget = (_WARP_WORDS * self.lanes // WARP_SIZE - skew) // 32 * 32 + skew if self.cuda else SHARED_WORDS // 2
        wanted = fixed + max(least, min(usual, budget - fixed))
        self.scratch_words = wanted + (skew - wanted) % 32
        list_room = self.scratch_words - fixed

        self._scratch = _offsets(0, lasting | {"arena": list_room}) | _offsets(lasting_words + list_room, posing)
        self._scratch |= _offsets(self.scratch_words - solving_words, solving)
        self._scratch |= zip(_EARLY, itertools.accumulate(early, initial=lasting_words), strict=False)
        self._constants = {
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

    def view(self, numbers: list[int] | None = None) -> str:
        """The C++ that narrows `w` to one world. Given a list, it is the view for `sync`, which serves any topology.

        It then reads its numbers from `w.numbers`, and the list is filled with what to put there.
        """

        def number(value: int) -> str:
            if numbers is None:
                return str(int(value))
            numbers.append(int(value))
            return f"w.numbers.data[{len(numbers) - 1}]"

        code = f"w.lanes = {self.lanes};\n"
        if self.cuda:
            code += (
                f"__shared__ __align__(16) float block[{self.scratch_words * (WARP_SIZE // self.lanes)}];\n"
                f"float* scratch = block + threadIdx.x / {self.lanes} * {self.scratch_words};\n"
                f"w.lane = threadIdx.x % {self.lanes};\n"
            )
        else:
            code += f"float* scratch = (float*){_align('stack.data + 3')};\nw.lane = 0;\n"
        code += "".join(f"w.{name} = {number(value)};\n" for name, value in self._constants.items())
        for name, start in self._scratch.items():
            code += "" if name in ("end", *self._counts) else _aim(name, f"scratch + {number(start)}")
        code += "const int turn = world % w.spill.shape[0];\n" + _aim(
            "locks", f"w.locks.data + turn * {self.lanes} / 32"
        )
        code += _aim("overspill", "w.spill.data + (size_t)turn * w.spill.shape[1]")
        for name, count in self._counts.items():
            code += f"float* {name} = (float*)(w.{name}.data + (size_t)world * {number(count)});\n"
            code += _point(f"w.{name}", name, 4 * _words(name))
        code += self._view_parameters(number, share=numbers is None)

        tables: list[int] = []
        aimed = ""
        for name, rows in self._tables().items():
            aimed += _aim(name, f"tables + {number(len(tables))}")
            words = _stride(_DTYPES[name]) // 4
            tables += [int(value) for row in rows for value in np.pad(np.ravel(row), (0, words - np.size(row)))]
            tables += [0] * (-len(tables) % 4)
        if numbers is not None:
            code += f"const int* tables = w.numbers.data + {len(numbers)};\n"
            numbers += tables
            return code + aimed
        code += f"alignas(16) static const int tables[] = {{{str(tables)[1:-1]}}};\n{aimed}"
        return code + self._fetch(len(tables)) if self.cuda else code

    def _view_parameters(self, number: Callable[[int], str], share: bool) -> str:
        """Worlds `share` each section that equals the nominal one, which then stays in the nearest cache."""
        rows = {
            "own": f"w.parameters.data + (size_t)world * {number(self.parameter_words)}",
            "nominal": "w.nominal.data",
        }
        code = ""
        for name, address in rows.items():
            if self.cuda:
                address = f"__cvta_global_to_generic({_align(f'__cvta_generic_to_global({address})')})"
            code += f"float* {name} = (float*)({address});\n"
        code += "const int sections = w.differs.data[0];\n" + _aim("own", "own")
        for bit, (name, start) in enumerate(list(self._sections.items())[:-1]):
            row = f"(sections & {1 << bit} ? own : nominal)" if share else "own"
            code += _aim(name, f"{row} + {number(start)}")
        return code + "".join(_aim(name, f"nominal + {number(start)}") for name, start in self._shared.items())

    def _fetch(self, table_words: int) -> str:
        """CUDA that starts all of a step's reads at once. Left to its stages, each would wait for memory in turn."""

        def each(start: str, end: int, step: int, body: str) -> str:
            loop = f"#pragma unroll\nfor (int n = 0; n < {end}; n += {step})"
            return f"{loop} {{ int k = n + {start}; if (k < {end}) {body}; }}\n"

        code = "int touched = 0;\n"
        for name, words in (("nominal", self.nominal_words), ("tables", table_words)):
            code += each("threadIdx.x * 8", words, 8 * WARP_SIZE, f"touched ^= ((const int*){name})[k]")
        code += each("w.lane * 8", self.warmstart_words, 8 * self.lanes, "touched ^= ((const int*)warmstart)[k]")
        for name in _EARLY + _STATE:
            start, words = self._scratch[name], self._counts[name] * _words(name)
            code += each("w.lane", words, self.lanes, f"scratch[{start} + k] = {name}[k]")
            code += _point(f"w.{name}", f"scratch + {start}", 4 * _words(name))
        prefetch = 'asm volatile("prefetch.global.L2 [%0];" :: "l"(own + k))'
        code += "if (sections) {\n" + each("w.lane * 32", self.parameter_words, 32 * self.lanes, prefetch) + "}\n"
        # The loads that only warm the cache need a use. The first link's record is written before it is read.
        return code + "if (touched == 0x12345678) scratch[0] = 0.0f;\n__syncwarp();\n"

    def _tables(self) -> dict[str, Any]:
        topology = self.topology
        own = topology.template.own_shapes.tolist()
        shapes = [(*s[:2], own.index(s.shape) if s.shape in own else -1) for s in topology.shapes]
        return {
            "levels": topology.levels,
            "sections": self._sections.values(),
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
