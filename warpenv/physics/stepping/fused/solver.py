"""The class that holds the solver's memory and launches its kernels."""

from collections.abc import Sequence
from typing import Any

import newton
import numpy as np
import torch
import warp as wp
from newton import GeoType
from newton.solvers import SolverBase

from warpenv.core.codegen import Code
from warpenv.core.launch import WorldLaunch
from warpenv.core.program import Inline, in_lanes
from warpenv.physics.stepping.fused.hulls import build_hulls
from warpenv.physics.stepping.fused.kernels import step_kernel, sync_kernel
from warpenv.physics.stepping.fused.lanes import WARP_SIZE, barrier
from warpenv.physics.stepping.fused.layout import SHARED_WORDS, WARP_WORDS, Layout, choose_lanes, offsets, words
from warpenv.physics.stepping.fused.pairs import ON_TERRAIN, PLANE_POINTS, ROUND, SOLID, WITH_PLANE
from warpenv.physics.stepping.fused.records.scratch import Touch
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.source import make_source
from warpenv.physics.stepping.fused.support import analyse, check_shared
from warpenv.physics.stepping.fused.template import Template
from warpenv.physics.stepping.fused.topology import Topology
from warpenv.physics.stepping.fused.view import Arguments, step_view, sync_view
from warpenv.physics.stepping.fused.warmstart import warmstart_words
from warpenv.physics.stepping.meetings import Partners, allocate

_SYNC_LANES = 8
_RECORDED = 8
"""How many launches are kept, one for each set of arrays and time step."""


def has_lanes(device: wp.Device) -> bool:
    return bool(device.is_cuda)


def shared_bytes(device: wp.Device) -> int:
    return int(device.max_shared_memory_per_block)


def _room(topology: Topology, max_contacts: int | None) -> tuple[int, int]:
    """The contacts and patches per world. Few DOFs cannot press many pairs of shapes together at once."""
    pairs = topology.pairs
    on_planes, between, on_terrain = pairs.of(WITH_PLANE), pairs.of(ROUND, SOLID), pairs.of(ON_TERRAIN)
    crowd = 64 + 3 * topology.template.dofs if max_contacts is None else 2 * max_contacts
    # A shape that lies across an edge touches both sides of it.
    grounded = (min(2 + 2 * PLANE_POINTS[pairs.shapes[pair.second].kind], POINTS_PER_PAIR) for pair in on_terrain)
    contacts = len(pairs.points) + sum(grounded) + min(sum(map(pairs.most_points, between)), crowd)
    if max_contacts is not None:
        contacts = min(contacts + POINTS_PER_PAIR * len(on_terrain), max_contacts)
    patches = pairs.most_patches(on_planes + on_terrain) + min(pairs.most_patches(between), crowd // 2)
    return contacts, min(contacts, patches)


class SolverFused(SolverBase):
    """MuJoCo's dynamics with the `implicitfast` integrator, in one kernel launch. It finds its own contacts.

    Args:
        model: Copies of one template world, built with `SolverMuJoCo.register_custom_attributes`.
        max_contacts: The room per world. The default holds every contact with a plane, and many more.
        joint_wrenches: Whether to write `body_parent_f`.
        contact_forces: Whether to write `body_contact_f`.
        partners: How much to write to `meetings`. It needs `contact_forces`.
        list_contacts: Whether to keep each step's contacts for `contacts`.
        max_iterations: Where a solve stops if it has not converged.
        lanes: The CUDA threads per world, a power of two from 2 to 32. The default follows from the topology.

    Attributes:
        body_parent_f: (bodies,) force [N] and torque [N m] from each body's parent, in the world frame about its
            centre of mass, at the start of the last step.
        body_contact_f: (bodies,) net contact force [N] in the world frame, likewise.
        meetings: The bodies that touch each other, and their forces, likewise.
        added_armature: (DOFs,) inertia that each step adds to the armature. It needs no `sync`.
        overflow: (worlds,) set to 1 when a world drops contacts, and never cleared.
        unconverged: (worlds,) set to 1 when a world's solve stops at `max_iterations`, and never cleared.
        iterations: (worlds,) those of the last solve.
        remainders: (worlds, 3 per free joint) what rounding has taken from their positions [m].
        warmstart: (worlds, k) all else that is carried between steps. In both, zeros are a fresh start.
        warmstart_head: A view of the first columns of `warmstart`. Zeroing these is enough.
    """

    def __init__(
        self,
        model: newton.Model,
        *,
        max_contacts: int | None = None,
        joint_wrenches: bool = True,
        contact_forces: bool = True,
        partners: Partners = Partners.NONE,
        list_contacts: bool = False,
        max_iterations: int = 50,
        lanes: int | None = None,
    ) -> None:
        if (max_contacts or 0) < 0 or max_iterations < 1:
            raise ValueError(f"{max_contacts=} must not be negative, and {max_iterations=} must be positive")
        topology, reasons = analyse(model)
        if topology is None or reasons:
            listed = "".join(f"\n- {reason}" for reason in reasons)
            raise ValueError(f'The fused solver cannot run this model. Use solver="mujoco", or change:{listed}')
        if lanes not in (None, *WARP_WORDS):
            raise ValueError(f"lanes={lanes} is not a power of two from 2 to 32")
        super().__init__(model)
        template, device, parallel = topology.template, model.device, has_lanes(model.device)
        self._layout = Layout(
            topology,
            (lanes or choose_lanes(topology, joint_wrenches)) if parallel else 1,
            joint_wrenches,
            contact_forces,
            partners=partners,
        )
        if parallel and self._layout.block_words > SHARED_WORDS:
            raise ValueError(f"lanes={lanes} is too few for this model's shared memory")
        if parallel:
            self._layout.fill_block(shared_bytes(device))
        self._sync_layout = Layout(topology, _SYNC_LANES if parallel else 1, True, False, roomy=False)
        any_topology, numbers = sync_view(self._sync_layout)
        self._sync = sync_kernel(any_topology, self._sync_layout.lanes)
        self._worlds = worlds = template.worlds

        contacts, patches = _room(topology, max_contacts)
        self.body_parent_f = wp.zeros(model.body_count, dtype=wp.spatial_vector, device=device)
        self.body_contact_f = wp.zeros(model.body_count, dtype=wp.vec3, device=device)
        self.added_armature = wp.zeros(model.joint_dof_count, dtype=float, device=device)
        self.overflow, self.unconverged, self.iterations = (
            wp.zeros(worlds, dtype=int, device=device) for _ in range(3)
        )
        head, size = (
            warmstart_words(template.dofs + template.tendons, n, topology.pairs.dimensions) for n in (0, contacts)
        )
        self.warmstart = wp.zeros((worlds, size), dtype=float, device=device)
        self.warmstart_head = self.warmstart[:, :head]
        meshes = [model.shape_source[s.shape] if s.kind == GeoType.MESH else None for s in topology.pairs.shapes]
        self.remainders = wp.zeros((worlds, template.free_coords), dtype=float, device=device)
        self.meetings = allocate(worlds, (patches + len(topology.ties)) * bool(partners), device)
        self._shared: dict[str, Any] = {
            "meetings": self.meetings.entries,
            "meeting_count": self.meetings.counts,
            **({"terrain": template.terrain.grid} if template.terrain else {}),
            "max_contacts": contacts,
            "max_patches": patches + len(topology.ties),
            "max_iterations": max_iterations,
            "wants_touches": list_contacts,
            "touches": wp.zeros((worlds, contacts * list_contacts), dtype=Touch, device=device),
            "touch_count": wp.zeros(worlds, dtype=int, device=device),
            "numbers": wp.array(numbers, dtype=int, device=device),
            "parameters": wp.zeros((worlds, self._layout.parameter_words), dtype=float, device=device),
            "nominal": wp.zeros(self._layout.parameter_words, dtype=int, device=device),
            "differs": wp.zeros(worlds, dtype=int, device=device),
            "parent_f": self.body_parent_f,
            "contact_f": self.body_contact_f,
            "added_armature": self.added_armature,
            "warmstart_words": size,
            **{
                name: getattr(self, name)
                for name in ("warmstart", "remainders", "overflow", "unconverged", "iterations")
            },
            **self._far_memory(contacts, patches),
            **build_hulls(meshes + (template.terrain.meshes if template.terrain else []), device),
        }
        self._source = make_source(topology)
        self._control = model.control(clone_variables=False)
        self._all = wp.zeros(worlds, dtype=wp.int32, device=device)
        self._launches: dict[tuple[Any, ...], WorldLaunch] = {}
        self._all[:1].fill_(1)
        self._read_model(self._all, attach=True)
        wp.copy(self._shared["nominal"], self._shared["parameters"][0].view(int))
        self._all.fill_(1)
        self._read_model(self._all, attach=True)

    def _far_memory(self, contacts: int, patches: int) -> dict[str, Any]:
        """Global memory for the lists that can outgrow their room. The sync kernel has all its scratch there."""
        layout, sync = self._layout, self._sync_layout
        sizes = layout.list_sizes(contacts, patches)
        sizes = {name: size * (size > layout.rooms[name]) for name, size in sizes.items()}
        total = max(words(sizes), sync.scratch_words + sync.lanes * sync.width)
        far = wp.empty((self._worlds, total), dtype=float, device=self.device)
        return {"far": far, "far_words": total} | {f"{name}_start": at for name, at in offsets(0, sizes).items()}

    @staticmethod
    def unsupported(model: newton.Model) -> list[str]:
        """Why this solver cannot run the model. Empty if it can."""
        return analyse(model)[1]

    def step(
        self,
        state_in: newton.State,
        state_out: newton.State,
        control: newton.Control | None,
        contacts: newton.Contacts | None,
        dt: float,
        *,
        observables: SolverBase.Observables | None = None,
        joint_wrenches: bool = True,
        steps: int = 1,
    ) -> None:
        """Advance `steps` times by `dt` [s] from the joint state and `body_f`. `state_out` may be `state_in`.

        Without `joint_wrenches`, this call leaves `body_parent_f` as it is.
        """
        self.validate_observables(observables, contacts)
        arrays = self._arrays(state_in, state_out, control or self._control)
        key = (dt, joint_wrenches, steps, *((array.ptr, array.size) for array in arrays.values()))
        if key not in self._launches:
            self._keep(key, self._record_steps(arrays | {"dt": dt, "wants_wrenches": joint_wrenches, "steps": steps}))
        self._launches[key]()

    def record_steps(
        self,
        state: newton.State,
        control: newton.Control,
        dt: float,
        steps: int,
        code: Code,
        before: Sequence[Inline],
        after: Sequence[Inline],
    ) -> WorldLaunch:
        """One launch of several steps in place, with some operations before and after each of them."""
        fields = self._arrays(state, state, control) | {"dt": dt, "wants_wrenches": True, "steps": steps}
        return self._record_steps(fields, code, before, after)

    def contacts(self, world: int) -> dict[str, np.ndarray]:
        """A world's contacts at the start of the last step. It needs `list_contacts`, and waits for the device.

        They are `position` [m], `normal`, which points from the first of the two `shapes` of world 0 to the second, and
        `distance` [m], which is negative where they overlap.
        """
        if not self._shared["wants_touches"]:
            raise ValueError("The solver keeps its contacts only with list_contacts=True")
        pairs = self._layout.topology.pairs
        shapes = np.array([(pairs.shapes[p.first].shape, pairs.shapes[p.second].shape) for p in pairs.all], dtype=int)
        touches = self._shared["touches"].numpy()[world, : self._shared["touch_count"].numpy()[world]].copy()
        return {name: touches[name] for name in ("position", "normal", "distance")} | {
            "shapes": shapes.reshape(-1, 2)[touches["pair"]]
        }

    def sync(self, changed: wp.array) -> None:
        """Re-read the model for the worlds whose entry of `changed`, (worlds,) int32, is not 0, and clear it."""
        self._read_model(changed, attach=False)

    def notify_model_changed(self, flags: newton.ModelFlags | int) -> None:
        """Re-read the model for all worlds, and attach its connect equalities anew."""
        if not self.device.is_capturing and (reasons := list(check_shared(Template(self.model)))):
            raise ValueError(f'The fused solver cannot follow this change. Use solver="mujoco": {", ".join(reasons)}')
        self._all.fill_(1)
        self._read_model(self._all, attach=True)

    def _read_model(self, changed: wp.array, attach: bool) -> None:
        key = (changed.ptr, attach)
        if key not in self._launches:
            self._keep(key, self._record(self._sync, self._sync_layout, {}, self._source, changed, attach))
        self._launches[key]()

    def _arrays(self, state_in: newton.State, state_out: newton.State, control: newton.Control) -> dict[str, Any]:
        return {
            **{name: getattr(state_in, name) for name in ("joint_q", "joint_qd", "body_f")},
            **{"joint_f": control.joint_f, "target_q": control.joint_target_q, "target_qd": control.joint_target_qd},
            **({"ctrl": control.mujoco.ctrl} if self._layout.counts["ctrl"] else {}),
            **{"next_q": state_out.joint_q, "next_qd": state_out.joint_qd},
            **{"body_q": state_out.body_q, "body_qd": state_out.body_qd},
        }

    def _record_steps(
        self,
        fields: dict[str, Any],
        code: Code | None = None,
        before: Sequence[Inline] = (),
        after: Sequence[Inline] = (),
    ) -> WorldLaunch:
        layout = self._layout
        if fields["steps"] < 1:
            raise ValueError(f"steps must be at least 1, not {fields['steps']}")
        shared, hooks = in_lanes(
            code or Code(self._worlds, torch.device("cpu")), [before, after], layout.lanes, barrier
        )
        has_terrain = bool(layout.constants["terrain_kinds"])
        has_solids = bool(layout.topology.pairs.of(SOLID))
        kernel = step_kernel(
            step_view(layout),
            layout.lanes,
            layout.warps,
            (layout.scratch_words, layout.system_words, layout.shared_words),
            has_solids,
            has_terrain,
            *hooks,
        )
        return self._record(kernel, layout, fields, shared)

    def _keep(self, key: tuple[Any, ...], launch: WorldLaunch) -> None:
        if len(self._launches) >= _RECORDED:
            self._launches.clear()
        self._launches[key] = launch

    def _record(self, kernel: wp.Kernel, layout: Layout, fields: dict[str, Any], *args: Any) -> WorldLaunch:
        given = Arguments()
        for name, value in (self._shared | fields).items():
            if isinstance(value, wp.array) and name in layout.counts:
                size = self._worlds * layout.counts[name]
                if (value.size, value.device, value.is_contiguous) != (size, self.device, True):
                    raise ValueError(f"{name} must be {size} contiguous elements on {self.device}, as in the model")
            setattr(given, name, (value.ptr or 0) if isinstance(value, wp.array) else value)
        return WorldLaunch(
            kernel, self._worlds, [given, *args], self.device, lanes=layout.lanes, block_dim=WARP_SIZE * layout.warps
        )
