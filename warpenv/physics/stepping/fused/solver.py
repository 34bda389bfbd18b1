"""The solver's two kernels and the class that launches them."""

import functools
from typing import Any

import newton
import warp as wp
from newton.solvers import SolverBase

from warpenv.core.launch import WorldLaunch
from warpenv.physics.stepping.fused.constraints import build_problem
from warpenv.physics.stepping.fused.dynamics import (
    apply_forces,
    integrate,
    propagate,
    read_state,
    steady_spin,
    write_bodies,
)
from warpenv.physics.stepping.fused.hulls import build_hulls
from warpenv.physics.stepping.fused.lanes import WARP_SIZE, fence, release
from warpenv.physics.stepping.fused.layout import SHARED_WORDS, Layout
from warpenv.physics.stepping.fused.optimise import damp_implicitly, solve, write_forces
from warpenv.physics.stepping.fused.parameters import Source, make_source, read_model
from warpenv.physics.stepping.fused.records import View, World
from warpenv.physics.stepping.fused.support import check_model, check_shared, check_topology
from warpenv.physics.stepping.fused.topology import Template, Topology
from warpenv.physics.stepping.fused.view import SPILL_THREADS, Arguments, step_view, sync_view

_PAIR_CONTACTS = 32
"""The default room for contacts between shapes. Every point that can touch the ground has room besides."""

_RECORDED = 8
"""How many launches are kept, one for each set of arrays and time step."""

_CPU_FLAGS = f"{wp.config.cpu_compiler_flags or ''} -ffp-contract=fast"
_CPU_PREAMBLE = """
namespace wp { template <class T> T pick(bool c, const T& a, const T& b) { T x = b; if (c) x = a; return x; } }
#define where pick
"""
"""Warp merges the branches of an `if` by choosing an address, which keeps records out of a CPU's registers."""


@wp.func(inline=True)
def _step(w: World) -> None:
    read_state(w)
    propagate(w, True)
    apply_forces(w)
    problem = build_problem(w)
    solve(w, problem)
    write_forces(w, problem)
    damp_implicitly(w)
    if problem.spills:
        release(w.locks)
    if w.has_loose_bodies:
        steady_spin(w)
    fence()
    integrate(w)
    propagate(w, False)
    write_bodies(w)


@functools.cache
def _kernels(view_source: str, lanes: int, scratch_words: int, cuda: bool) -> tuple[wp.Kernel, wp.Kernel]:
    """The step and sync kernels for a view. A CPU has its scratch on the stack."""
    options: dict[str, Any] = {"module": "unique", "enable_backward": False, "grid_stride": False}
    preamble = wp.ModuleBuildOptions(extra_cpu_preamble=_CPU_PREAMBLE)
    tuning = {"cpu_compiler_flags": _CPU_FLAGS, "extra_build_options": preamble}
    options |= {"launch_bounds": WARP_SIZE, "module_options": {"fast_math": True} if cuda else tuning}

    @wp.func_native(view_source)
    def view(w: World, given: Arguments, world: int, stack: wp.array[float]) -> None: ...

    @wp.kernel(**options)
    def fused_step(first: int, given: Arguments) -> None:
        w = View()
        if wp.static(cuda):
            view(w, given, wp.tid() // lanes, w.arena)
        else:
            view(w, given, first + wp.tid(), wp.zeros(wp.static(scratch_words + 4), dtype=float))
        _step(w)

    @wp.kernel(**options)
    def fused_sync(first: int, given: Arguments, source: Source, changed: wp.array[int]) -> None:
        world = first + wp.tid() // lanes
        if changed[world] != 0:
            w = View()
            view(w, given, world, wp.zeros(wp.static(1 if cuda else scratch_words + 4), dtype=float))
            read_model(w, source, world)
            changed[world] = 0

    return fused_step, fused_sync


def _analyse(model: newton.Model) -> tuple[Topology | None, list[str]]:
    template = Template(model)
    if reasons := list(check_model(template)):
        return None, reasons
    topology = Topology(template)
    reasons = list(check_topology(topology))
    if not reasons and Layout(topology, WARP_SIZE, True, True).scratch_words > SHARED_WORDS:
        reasons.append("a world does not fit in a GPU's shared memory")
    return topology, reasons


class SolverFused(SolverBase):
    """MuJoCo's dynamics (`implicitfast`, pyramidal cone) with one kernel launch per step. It finds its own contacts.

    Args:
        model: Copies of one template world, built with `SolverMuJoCo.register_custom_attributes`.
        max_contacts: The room per world. The default holds every ground contact and 32 between shapes.
        joint_wrenches: Whether to write `body_parent_f`.
        contact_forces: Whether to write `body_contact_f`.
        lanes: The CUDA threads per world, a power of two from 2 to 32. The default follows from the topology.

    Attributes:
        body_parent_f: (bodies,) force [N] and torque [N m] from each body's parent, in the world frame about its
            centre of mass, at the start of the last step.
        body_contact_f: (bodies,) net contact force [N] in the world frame, likewise.
        overflow: (worlds,) set to 1 when a world drops contacts, and never cleared.
        warmstart: (worlds, k) all that is carried between steps. Zeros are a fresh start.
    """

    def __init__(
        self,
        model: newton.Model,
        *,
        max_contacts: int | None = None,
        joint_wrenches: bool = True,
        contact_forces: bool = True,
        lanes: int | None = None,
    ) -> None:
        if max_contacts is not None and max_contacts < 0:
            raise ValueError(f"max_contacts must not be negative, got {max_contacts}")
        topology, reasons = _analyse(model)
        if topology is None or reasons:
            listed = "".join(f"\n- {reason}" for reason in reasons)
            raise ValueError(f'The fused solver cannot run this model. Use solver="mujoco", or change:{listed}')
        super().__init__(model)
        template, device = topology.template, model.device
        layout = Layout(topology, lanes, joint_wrenches, contact_forces)
        crowded = device.is_cuda and layout.scratch_words * WARP_SIZE > SHARED_WORDS * layout.lanes
        if crowded or lanes not in (None, 2, 4, 8, 16, WARP_SIZE):
            raise ValueError(
                f"lanes={lanes} is not a power of two from 2 to 32, or too few for this model's shared memory"
            )
        self._worlds, self._lanes = template.worlds, layout.lanes
        self._counts, (any_topology, numbers) = layout.counts, sync_view(layout)
        self._step = _kernels(step_view(layout), layout.lanes, layout.scratch_words, device.is_cuda)[0]
        self._sync = _kernels(any_topology, layout.lanes, SHARED_WORDS, device.is_cuda)[1]
        wp.force_load(
            device, [self._step.module, self._sync.module], block_dim=WARP_SIZE if device.is_cuda else 1, max_workers=2
        )

        self.body_parent_f = wp.zeros(model.body_count, dtype=wp.spatial_vector, device=device)
        self.body_contact_f = wp.zeros(model.body_count, dtype=wp.vec3, device=device)
        self.overflow = wp.zeros(self._worlds, dtype=wp.int32, device=device)
        self.warmstart = wp.zeros((self._worlds, layout.counts["warmstart"]), dtype=float, device=device)

        points = len(topology.points)
        pairs = min(layout.pair_contacts, _PAIR_CONTACTS if max_contacts is None else max_contacts)
        spill_words = layout.arena_words(points, 2 * len(topology.links), pairs)
        turns = min(self._worlds, SPILL_THREADS // layout.lanes) if device.is_cuda else self._worlds
        self._shared: dict[str, Any] = {
            "max_contacts": points + pairs if max_contacts is None else min(max_contacts, points + pairs),
            "max_pair_contacts": pairs,
            "numbers": wp.array(numbers, dtype=int, device=device),
            "parameters": wp.zeros((self._worlds, layout.parameter_words), dtype=float, device=device),
            "nominal": wp.zeros(layout.nominal_words, dtype=int, device=device),
            "differs": wp.zeros(self._worlds, dtype=int, device=device),
            "spill_words": spill_words,
            "spill": wp.empty((turns, spill_words), dtype=float, device=device),
            "locks": wp.zeros(SPILL_THREADS // WARP_SIZE, dtype=int, device=device),
            **dict(zip(("hulls", "hull_vertices", "hull_corners"), build_hulls(topology), strict=True)),
            "parent_f": self.body_parent_f,
            "contact_f": self.body_contact_f,
            "warmstart": self.warmstart,
            "overflow": self.overflow,
        }
        self._source = make_source(topology)
        self._control = model.control(clone_variables=False)
        self._all = wp.zeros(self._worlds, dtype=wp.int32, device=device)
        self._launches: dict[tuple[Any, ...], WorldLaunch] = {}
        self._all[:1].fill_(1)
        self.sync(self._all)
        wp.copy(self._shared["nominal"], self._shared["parameters"][0].view(int))
        self._sync_all()

    @staticmethod
    def unsupported(model: newton.Model) -> list[str]:
        """Why this solver cannot run the model. Empty if it can."""
        return _analyse(model)[1]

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
    ) -> None:
        """Advance by `dt` [s] from the joint state and `body_f`. `state_out` may be `state_in`.

        Without `joint_wrenches`, this step leaves `body_parent_f` as it is.
        """
        self.validate_observables(observables, contacts)
        control = control or self._control
        arrays = {
            "joint_q": state_in.joint_q,
            "joint_qd": state_in.joint_qd,
            "body_f": state_in.body_f,
            "joint_f": control.joint_f,
            "target_q": control.joint_target_q,
            "target_qd": control.joint_target_qd,
            "next_q": state_out.joint_q,
            "next_qd": state_out.joint_qd,
            "body_q": state_out.body_q,
            "body_qd": state_out.body_qd,
        }
        if self._counts["ctrl"]:
            arrays["ctrl"] = control.mujoco.ctrl
        scalars = {"dt": dt, "wants_wrenches": joint_wrenches}
        key = (dt, joint_wrenches, *((array.ptr, array.size) for array in arrays.values()))
        (self._launches.get(key) or self._record(key, self._step, scalars | arrays))()

    def sync(self, changed: wp.array) -> None:
        """Re-read the model for the worlds whose entry of `changed`, (worlds,) int32, is not 0, and clear it."""
        key = (changed.ptr,)
        (self._launches.get(key) or self._record(key, self._sync, {}, self._source, changed))()

    def notify_model_changed(self, flags: newton.ModelFlags | int) -> None:
        """Re-read the model for all worlds. Geometry and softness must stay the same in all of them."""
        if not self.device.is_capturing and (reasons := list(check_shared(Template(self.model)))):
            raise ValueError(f'The fused solver cannot follow this change. Use solver="mujoco": {", ".join(reasons)}')
        self._sync_all()

    def _sync_all(self) -> None:
        self._all.fill_(1)
        self.sync(self._all)

    def _record(self, key: tuple[Any, ...], kernel: wp.Kernel, fields: dict[str, Any], *args: Any) -> WorldLaunch:
        given = Arguments()
        for name, value in (self._shared | fields).items():
            if isinstance(value, wp.array) and name in self._counts:
                size = self._worlds * self._counts[name]
                if (value.size, value.device, value.is_contiguous) != (size, self.device, True):
                    raise ValueError(f"{name} must be {size} contiguous elements on {self.device}, as in the model")
            setattr(given, name, (value.ptr or 0) if isinstance(value, wp.array) else value)
        if len(self._launches) >= _RECORDED:
            self._launches.clear()
        launch = WorldLaunch(kernel, self._worlds, [given, *args], self.device, lanes=self._lanes, block_dim=WARP_SIZE)
        self._launches[key] = launch
        return launch
