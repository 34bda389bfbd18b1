"""What `Simulation` needs from each kind of solver. Its docstrings give the meaning of each member."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import newton
import numpy as np
import warp as wp
from newton.solvers import SolverBase

from warpenv.physics.stepping.fused.solver import SolverFused
from warpenv.physics.stepping.meetings import Meetings, Partners, add_contact, allocate

wp.set_module_options({"enable_backward": False})

_WRITABLE = (
    newton.ModelFlags.BODY_INERTIAL_PROPERTIES
    | newton.ModelFlags.JOINT_PROPERTIES
    | newton.ModelFlags.JOINT_DOF_PROPERTIES
    | newton.ModelFlags.SHAPE_PROPERTIES
    | newton.ModelFlags.MODEL_PROPERTIES
    | newton.ModelFlags.TENDON_PROPERTIES
)
_WITHOUT_JOINT_STATE = {"SolverXPBD", "SolverSemiImplicit", "SolverVBD"}
"""By name, since importing them takes a second."""


class FusedStepper:
    """The fused solver, which does all of it in its own kernels."""

    def __init__(
        self,
        model: newton.Model,
        joint_wrenches: bool,
        contact_forces: bool,
        partners: Partners,
        max_contacts: int | None,
    ):
        self.solver: Any = SolverFused(
            model,
            max_contacts=max_contacts,
            joint_wrenches=joint_wrenches,
            contact_forces=contact_forces,
            partners=partners,
        )
        self.body_parent_f = self.solver.body_parent_f
        self.body_contact_f = self.solver.body_contact_f
        self.overflow, self.unconverged = self.solver.overflow, self.solver.unconverged
        self.added_armature = self.solver.added_armature
        self.memory, self.fresh_start = {"warmstart": self.solver.warmstart}, [self.solver.warmstart_head]
        if self.solver.remainders.size:
            self.memory["remainders"] = self.solver.remainders
            self.fresh_start.append(self.solver.remainders)
        self.sync, self.meetings = self.solver.sync, self.solver.meetings

    def step(self, state: newton.State, control: newton.Control, dt: float, joint_wrenches: bool) -> None:
        self.solver.step(state, state, control, None, dt, joint_wrenches=joint_wrenches)


@wp.kernel
def _take_changes(changed: wp.array[wp.int32], pending: wp.array[wp.int32]) -> None:
    world = wp.tid()
    if changed[world] != 0:
        changed[world] = 0
        pending[0] = 1


class _Recycler:
    """A Warp allocator that keeps its blocks. The body of a CUDA conditional may not allocate, but it may reuse."""

    def __init__(self, device: wp.Device) -> None:
        self._device = device
        self._blocks: list[wp.array] = []
        self._free: dict[int, list[int]] = defaultdict(list)

    def allocate(self, size_in_bytes: int) -> int:
        if not self._free[size_in_bytes]:
            with wp.ScopedAllocator(self._device, None):
                self._blocks.append(wp.empty(size_in_bytes, dtype=wp.uint8, device=self._device))
            self._free[size_in_bytes].append(self._blocks[-1].ptr)
        return self._free[size_in_bytes].pop()

    def deallocate(self, ptr: int, size_in_bytes: int) -> None:
        self._free[size_in_bytes].append(ptr)


class NotifyingStepper:
    """The base for solvers that learn of changes through `notify_model_changed`, which is too slow for every step."""

    step: Callable[..., None]
    meetings: Meetings

    def __init__(self, solver: SolverBase, kinds: set[str], contacts: newton.Contacts | None = None) -> None:
        model = solver.model
        self.solver = solver
        self._observables = solver.observables(kinds, contacts=contacts) if kinds else None
        if SolverBase.ObservableKind.BODY_PARENT_F in kinds:
            assert self._observables is not None
            self.body_parent_f = self._observables.body_parent_f
        else:
            self.body_parent_f = wp.zeros(model.body_count, dtype=wp.spatial_vector)
        self.body_contact_f = wp.zeros(model.body_count, dtype=wp.vec3)
        self.overflow, self.unconverged = (wp.zeros(model.world_count, dtype=wp.int32) for _ in range(2))
        self.added_armature = wp.zeros(model.joint_dof_count, dtype=float)
        self.memory: dict[str, wp.array] = {}
        self.fresh_start: list[wp.array] = []
        self._pending = wp.zeros(1, dtype=wp.int32)
        self._recycler = _Recycler(model.device)
        if model.device.is_cuda:
            self._notify()  # Loads the kernels and fills the recycler before any capture.

    def sync(self, changed: wp.array) -> None:
        with wp.ScopedDevice(changed.device):
            wp.launch(_take_changes, len(changed), [changed, self._pending])
            wp.capture_if(self._pending, self._notify)

    def _notify(self) -> None:
        self._pending.zero_()
        if self._pending.device.is_cuda:
            with wp.ScopedAllocator(self._pending.device, self._recycler):
                self.solver.notify_model_changed(_WRITABLE)
        else:
            self.solver.notify_model_changed(_WRITABLE)


@wp.kernel
def _collect_contacts(
    count: wp.array[wp.int32],
    shape0: wp.array[wp.int32],
    shape1: wp.array[wp.int32],
    shape_body: wp.array[wp.int32],
    normal: wp.array[wp.vec3],
    force: wp.array[wp.spatial_vector],
    body_contact_f: wp.array2d[wp.vec3],
    meetings: Meetings,
) -> None:
    contact = wp.tid()
    if contact < count[0]:
        pushing, pushed = shape_body[shape1[contact]], shape_body[shape0[contact]]
        add_contact(pushing, pushed, wp.spatial_top(force[contact]), normal[contact], body_contact_f, meetings)


@wp.kernel
def _flag_full(count: wp.array[wp.int32], room: int, overflow: wp.array[wp.int32]) -> None:
    if count[0] > room:
        overflow[wp.tid()] = 1


class NewtonStepper(NotifyingStepper):
    """Any other Newton solver, with contacts from Newton's collision pipeline."""

    def __init__(
        self,
        solver: SolverBase,
        joint_wrenches: bool,
        contact_forces: bool,
        partners: Partners,
        max_contacts: int | None,
    ):
        model, kind = solver.model, SolverBase.ObservableKind
        for table in ("tendon", "equality_constraint"):
            if model.custom_frequency_counts.get(f"mujoco:{table}"):
                raise ValueError(f'{type(solver).__name__} would ignore the scene\'s {table}s. Use solver="mujoco"')
        if getattr(model, "terrain", None):
            raise ValueError(f'{type(solver).__name__} would ignore the terrain. Use solver="fused" or "mujoco"')
        # These solvers average a pair's friction, so a ground without any would halve every shape's.
        friction, ground = model.shape_material_mu.numpy(), model.shape_world.numpy() < 0
        if not ground.all():
            model.shape_material_mu.assign(np.where(ground, np.median(friction[~ground]), friction))
        room = None if max_contacts is None else max_contacts * model.world_count
        self._pipeline = newton.CollisionPipeline(model, rigid_contact_max=room)
        self._contacts = self._pipeline.contacts()
        self._before = model.state()
        each = min(
            self._contacts.rigid_contact_max, max(256, 4 * self._contacts.rigid_contact_max // model.world_count)
        )
        self.meetings = allocate(model.world_count, each * bool(partners), model.device)
        # XPBD's `reset` is only for Newton's cable tendons.
        self.keeps_history = type(solver).reset.__qualname__ not in ("SolverBase.reset", "SolverXPBD.reset")
        self._contact_forces = contact_forces
        wanted = {kind.BODY_PARENT_F: joint_wrenches, kind.CONTACT_F: contact_forces}
        kinds = {name for name, asked in wanted.items() if asked}
        super().__init__(solver, kinds, self._contacts if contact_forces else None)

    def step(self, state: newton.State, control: newton.Control, dt: float, joint_wrenches: bool) -> None:
        model, contacts = self.solver.model, self._contacts
        with wp.ScopedDevice(model.device):
            self._before.assign(state)
            self._pipeline.collide(self._before, contacts)
            self.solver.step(self._before, state, control, contacts, dt, observables=self._observables)
            if _WITHOUT_JOINT_STATE.intersection(base.__name__ for base in type(self.solver).__mro__):
                newton.eval_ik(model, state, state.joint_q, state.joint_qd)
            count = contacts.rigid_contact_count
            wp.launch(_flag_full, model.world_count, [count, contacts.rigid_contact_max, self.overflow])
            if self._contact_forces:
                assert self._observables is not None
                self.body_contact_f.zero_()
                shapes = [contacts.rigid_contact_shape0, contacts.rigid_contact_shape1, model.shape_body]
                self.meetings.counts.zero_()
                by_world = self.body_contact_f.reshape((model.world_count, -1))
                forces = [contacts.rigid_contact_normal, self._observables.contact_f, by_world, self.meetings]
                wp.launch(_collect_contacts, contacts.rigid_contact_max, [count, *shapes, *forces])
