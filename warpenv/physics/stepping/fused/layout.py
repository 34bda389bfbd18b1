"""Where a world's records lie in memory, and how many lanes share the work. Sizes are in 4-byte words per world."""

import itertools
from typing import Any, cast

import numpy as np
import warp as wp

from warpenv.physics.stepping.fused.coupling import workspace_words
from warpenv.physics.stepping.fused.lanes import WARP_SIZE
from warpenv.physics.stepping.fused.pairs import ON_TERRAIN, ROUND, SOLID, WITH_PLANE, bits, narrow_features
from warpenv.physics.stepping.fused.records.world import View
from warpenv.physics.stepping.fused.schedule import Schedule
from warpenv.physics.stepping.fused.spread import REGISTER_WORDS, share_words
from warpenv.physics.stepping.fused.topology import Topology

SHARED_WORDS = 48 * 1024 // 4 - 64
"""The shared memory that a block may declare on any GPU, less Warp's own."""

WARP_WORDS = {2: 7008, 4: 7008, 8: 7008, 16: 7008, 32: 3360}
"""By lanes, the shared memory that a warp aims for. On an H100, 8 or 16 such warps fit on a multiprocessor."""

FEW_COLUMNS = 8
"""With more coupling columns than this, a solve for the motion in registers is cheaper than one for their forces."""

_STACK_WORDS = 16384

WARPS = 8
"""The most in a block. The code for couplings or a terrain outgrows a GPU's instruction cache, so the warps of such a
kernel keep step with each other. Those of a smaller one would only lose by waiting, and each is a block of its own."""

LEAN_WORDS = 5952
"""What a warp of small worlds without couplings aims for. That leaves an H100 twice the data cache."""

PER_WORLD = {
    **dict.fromkeys(("joint_q", "next_q"), "coords"),
    **dict.fromkeys(("joint_qd", "next_qd", "joint_f", "target_qd", "added_armature"), "dofs"),
    **dict.fromkeys(("body_f", "body_q", "body_qd", "parent_f", "contact_f"), "bodies"),
    **dict.fromkeys(("overflow", "unconverged", "iterations", "touch_count", "meeting_count", "differs"), "one"),
    **{"target_q": "targets", "ctrl": "servos", "remainders": "free_coords"},
}
"""The plain, world-major arrays, and what each has an element for."""

_FIELDS = cast(Any, View).cls.__annotations__
LISTS = [name for name, kind in _FIELDS.items() if "near" in getattr(kind, "vars", ())]
DTYPES = {
    name: getattr(kind.vars["near"].type if name in LISTS else kind, "dtype", None) for name, kind in _FIELDS.items()
}


def _aligned(words: int) -> int:
    return -(-words // 4) * 4


def element_words(name: str) -> int:
    return int(wp.types.type_size_in_bytes(DTYPES[name])) // 4


def stride(dtype: Any) -> int:
    """The bytes from one record to the next, padded so that the compiler can move 16 at a time."""
    size = wp.types.type_size_in_bytes(dtype)
    return size if size <= 8 else 4 * _aligned(-(-size // 4))


def words(counts: dict[str, int]) -> int:
    return sum(_aligned(-(-count * stride(DTYPES[name]) // 4)) for name, count in counts.items())


def offsets(start: int, counts: dict[str, int]) -> dict[str, int]:
    """The first word of each of some consecutive arrays of a `World`."""
    sizes = (words({name: count}) for name, count in counts.items())
    return dict(zip(counts, itertools.accumulate(sizes, initial=start), strict=False))


def choose_lanes(topology: Topology, joint_wrenches: bool) -> int:
    """Eight are fastest for all but the smallest models, as long as a warp's worlds fit its budget."""
    if topology.template.dofs <= 4 and len(topology.pairs.all) <= 4:
        return 4
    layouts = (Layout(topology, lanes, joint_wrenches, True) for lanes in (8, 16))
    return next((layout.lanes for layout in layouts if layout.block_words <= WARP_WORDS[layout.lanes]), WARP_SIZE)


class Layout:
    """The counts and flags that a kernel has compiled in, its tables, and the places of its parameters and scratch."""

    def __init__(
        self,
        topology: Topology,
        lanes: int,
        joint_wrenches: bool,
        contact_forces: bool,
        roomy: bool = True,
        partners: int = 0,
    ) -> None:
        self.topology, self.lanes, template = topology, lanes, topology.template
        self.schedule = Schedule(topology, lanes)
        self.width = _aligned(template.dofs + 1)
        self.counts: dict[str, int] = {name: getattr(template, size, 1) for name, size in PER_WORLD.items()}
        parameters = self._parameters()
        self.sections, self.parameter_words = offsets(0, parameters), words(parameters)
        self.constants = self._counts() | self._features()
        self.constants |= {"joint_wrenches": joint_wrenches, "contact_forces": contact_forces, "partners": partners}
        self.tables = self._tables()

        pairs, self.system_words = topology.pairs, share_words(template.dofs, self.width, lanes)
        unrolled = lanes > 1 and self.system_words <= REGISTER_WORDS
        self.few_columns = min(template.dofs, FEW_COLUMNS if unrolled or lanes == 1 else template.dofs)
        self.most = self.list_sizes(sum(map(pairs.most_points, pairs.all)), pairs.most_patches(pairs.all))
        self.constants |= {"unrolled": unrolled, "few_columns": self.few_columns}
        self.constants["most_columns"] = self.most["columns"] + max(
            2 * template.tendons + len(topology.gears), len(topology.strands)
        )
        # Eight threads share a cycle for their 16-byte accesses. This keeps those of different worlds in other banks.
        skew = min(4 * lanes, 16)
        self.block_words = words({"visits": len(self.tables["visits"])})
        budget = _STACK_WORDS
        if lanes > 1:
            is_lean = not self.constants["has_couplings"] and template.dofs <= 20
            aim = min(WARP_WORDS[lanes], LEAN_WORDS) if is_lean else WARP_WORDS[lanes]
            budget = ((aim - self.block_words) * lanes // WARP_SIZE - skew) // 32 * 32 + skew
        choices = (self._rooms(share) for share in 2.0 ** np.arange(5, -6, -0.125) if roomy)
        self.rooms = next((r for r in choices if self._arrange(r)[1] <= budget), dict.fromkeys(LISTS, 0))
        self.scratch, used = self._arrange(self.rooms)
        self.scratch_words = used + (skew - used) % 32
        self.block_words += self.scratch_words * WARP_SIZE // lanes
        self.warps = 1

    @property
    def shared_words(self) -> int:
        """Those of a block. `block_words` are those of a block of one warp."""
        return self.block_words + (self.warps - 1) * self.scratch_words * WARP_SIZE // self.lanes

    def fill_block(self, shared_bytes: int) -> None:
        """Choose `warps` for a GPU on which a block can have so much shared memory."""
        if self.constants["has_couplings"] or self.constants["terrain_kinds"]:
            self.warps = max(1, min(WARPS, (shared_bytes // 4 - WARPS * WARP_SIZE) // self.block_words))

    def list_sizes(self, contacts: int, patches: int) -> dict[str, int]:
        """How long each list can get with so many contacts, and patches of them."""
        topology, template, pairs = self.topology, self.topology.template, self.topology.pairs
        coupling = min(patches, pairs.most_patches(filter(pairs.moves_on_both_sides, pairs.all))) + len(topology.ties)
        rows = max(2 * (template.dofs + template.tendons) + len(topology.gears), len(topology.strands))
        return {
            "rows": rows,
            "contacts": contacts,
            "spins": contacts * (pairs.dimensions > 3),
            "patches": patches + len(topology.ties),
            "columns": 6 * coupling,
            "candidates": max(len(pairs.of(group)) for group in (ROUND, SOLID, ON_TERRAIN)),
            "workspace": workspace_words(self.few_columns, self.width, self.lanes) * self.constants["has_couplings"],
        }

    def _rooms(self, share: float) -> dict[str, int]:
        """For each list, a multiple of what a busy world needs."""
        usual = dict.fromkeys(("contacts", "spins", "columns"), 8) | {"patches": 6, "candidates": 256}
        template = self.topology.template
        rubbing = int(np.count_nonzero(template["joint_friction"][: template.dofs]))  # These always have a row.
        usual |= {"rows": max(4, template.dofs // 2, rubbing), "workspace": workspace_words(8, self.width, self.lanes)}
        return {name: min(self.most[name], int(share * usual[name])) for name in LISTS}

    def _arrange(self, rooms: dict[str, int]) -> tuple[dict[str, int], int]:
        """The first word of each scratch array, and the end. Arrays that are never needed together overlap."""
        topology, template = self.topology, self.topology.template
        links, dofs, places = len(topology.links), template.dofs, dict[str, int]()

        def overlay(start: int, *alternatives: dict[str, int]) -> int:
            for counts in alternatives:
                places.update(offsets(start, counts))
            return start + max(map(words, alternatives))

        lasting = {"dofs": dofs + template.tendons, "turns": len(topology.balls), "links": links}
        end = overlay(0, lasting | {name: rooms[name] for name in ("rows", "contacts", "spins", "patches")})
        segments = len(topology.pairs.shapes) * bool(topology.pairs.of(ROUND, SOLID))
        end = overlay(end, {"inertias": links}, {"segments": segments, "candidates": rooms["candidates"]})
        posed = overlay(end, {"frames": links})
        wrenches = self.constants["joint_wrenches"]  # They need the frames after the solve.
        end = overlay(posed if wrenches else end, {"pivots": dofs}, {"loads": template.bodies * wrenches})
        end = overlay(end, {"whitened": self.width})
        coupling = {name: rooms[name] for name in ("columns", "workspace")}
        return places, max(
            posed, overlay(end, {"handover": self.schedule.handover_count}, coupling, {"motions": links})
        )

    def _parameters(self) -> dict[str, int]:
        topology, template, pairs = self.topology, self.topology.template, self.topology.pairs
        coordinates = template.dofs + template.tendons
        return {
            "environment": 1,
            **dict.fromkeys(("joint_poses", "link_masses", "lifts"), len(topology.links)),
            **dict.fromkeys(("axes", "drives"), template.dofs),
            **dict.fromkeys(("body_poses", "body_masses", "body_weights"), template.bodies),
            **dict.fromkeys(("coordinates", "weights"), coordinates),
            **dict.fromkeys(("shapes", "surfaces"), len(pairs.shapes)),
            "softness": 2 * coordinates,
            "ball_rests": len(topology.balls),
            "coefficients": len(topology.terms),
            "servos": template.servos,
            "planes": pairs.planes,
            "points": len(pairs.points),
            "materials": template.explicit_pairs,
            "gears": len(topology.gears),
            "ties": len(topology.ties),
        }

    def _counts(self) -> dict[str, int]:
        topology, template, pairs = self.topology, self.topology.template, self.topology.pairs
        return {
            "lanes": self.lanes,
            "sweep_steps": len(self.schedule.steps),
            "free_steps": self.schedule.free_steps,
            "sweep_width": self.schedule.width,
            "link_count": len(topology.links),
            "free_count": topology.free_count,
            "dof_count": template.dofs,
            "ball_count": len(topology.balls),
            "body_count": template.bodies,
            "shape_count": len(pairs.shapes),
            "plane_count": pairs.planes,
            "point_count": len(pairs.points),
            "plane_pairs": len(pairs.of(WITH_PLANE)),
            "round_pairs": len(pairs.of(WITH_PLANE, ROUND)),
            "solid_pairs": len(pairs.of(WITH_PLANE, ROUND, SOLID)),
            "pair_count": len(pairs.all),
            "explicit_count": template.explicit_pairs,
            "tendon_count": template.tendons,
            "term_count": len(topology.terms),
            "strand_count": len(topology.strands),
            "servo_count": template.servos,
            "gear_count": len(topology.gears),
            "tie_count": len(topology.ties),
            "section_count": len(self.sections),
            "width": self.width,
            "dimensions": pairs.dimensions,
        }

    def _features(self) -> dict[str, int]:
        topology, template, pairs = self.topology, self.topology.template, self.topology.pairs
        links, narrow = topology.links[topology.free_count :], pairs.narrow_kinds()
        return {
            "plane_kinds": pairs.kind_bits(WITH_PLANE),
            **narrow_features(narrow),
            "terrain_kinds": bits(pairs.terrain_kinds()),
            "has_solids_on_terrain": len(narrow) > len(pairs.of(SOLID)),
            "elliptic": bool(template["cone"].any()),
            "has_slides": any(link.first_hinge > link.first_dof for link in links),
            "has_inner_slides": any(link.first_hinge > link.first_dof and link.parent >= 0 for link in links),
            "has_compound_joints": any(link.end_dof - link.first_dof > 1 for link in links),
            "has_fixed_roots": any(link.parent < 0 for link in links),
            "has_handovers": self.schedule.handover_count > 0,
            "has_gimbals": any(link.end_dof - link.first_hinge > 1 and link.ball < 0 for link in links),
            "has_ball_joints": any(link.ball >= 0 for link in links),
            "has_lone_bodies": any(alone for *_, alone in topology.balls),
            "has_gravcomp": bool(template["gravcomp"].any()),
            "has_couplings": bool(topology.terms or topology.ties or any(map(pairs.moves_on_both_sides, pairs.all))),
        }

    def _tables(self) -> dict[str, Any]:
        topology, pairs = self.topology, self.topology.pairs
        own = {shape: k for k, shape in enumerate(topology.template.own_shapes.tolist())}
        same = ("link_bodies", "body_order", "dof_terms", "tendon_terms", "strands", "servo_of")
        return {
            **{
                f"{name}_info": getattr(topology, f"{name}s") for name in ("link", "dof", "ball", "term", "gear", "tie")
            },
            **{name: getattr(topology, name) for name in same},
            "visits": self.schedule.table(),
            "body_info": topology.bodies,
            "shape_info": [(*shape[:3], own.get(shape.shape, -1)) for shape in pairs.shapes],
            "point_info": pairs.points,
            "pairs": [(pair.first, pair.second) for pair in pairs.all],
            "explicit_of": [pair.explicit for pair in pairs.all if topology.template.explicit_pairs],
            "sections": [*self.sections.values(), self.parameter_words],
        }
