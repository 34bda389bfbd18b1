"""A Newton model, its state and one solver, behind calls that a CUDA graph can hold."""

import functools
import warnings
from collections.abc import Callable, Sequence

import newton
import torch
import warp as wp
from newton.solvers import SolverBase, SolverMuJoCo

from warpenv.core.codegen import Code
from warpenv.core.config import require
from warpenv.core.names import unknown
from warpenv.core.program import Host, Inline, Op
from warpenv.physics.stepping.fused.solver import SolverFused
from warpenv.physics.stepping.meetings import Partners
from warpenv.physics.stepping.steppers import FusedStepper, NewtonStepper, NotifyingStepper

SOLVERS = ("mujoco", "fused")


def check_solver(solver: object, max_contacts: int | None) -> None:
    if not callable(solver) and solver not in ("auto", *SOLVERS):
        raise ValueError(unknown("solver", solver, ["auto", *SOLVERS, "or the class of a Newton solver"]))
    if max_contacts is not None:
        require("max_contacts", max_contacts, 1, whole=True)


@functools.cache
def _explain_once(*reasons: str) -> None:
    listed = "; ".join(reasons[:3]) + f"; and {len(reasons) - 3} more" * (len(reasons) > 3)
    advice = 'Set solver="mujoco" to accept that.'
    warnings.warn(f"This scene runs on the slower MuJoCo solver, because of {listed}. {advice}", stacklevel=1)


def _choose(model: newton.Model) -> str:
    if reasons := SolverFused.unsupported(model):
        _explain_once(*reasons)
    return "mujoco" if reasons else "fused"


class Simulation:
    """Steps `state` in place.

    `solver` is "fused", "mujoco", "auto" for the first of those that can run the model, or a class or function that
    makes any other Newton solver from it. `max_contacts` is the room for contacts per world; by default it follows
    from the shapes.

    Attributes:
        name: "fused", "mujoco", or the name of the other solver's class.
        body_parent_f: Per body, the force [N] and torque [N m] from its parent joint, in the world frame and about
            the body's centre of mass. Filled by each step if `joint_wrenches`.
        body_contact_f: Per body, the net contact force [N] in the world frame. Filled if `contact_forces`.
        meetings: Per world, those forces by the two bodies that they act between. Filled as far as `partners` asks.
        added_armature: Per DOF, inertia that steps add to its armature. Only "fused" and "mujoco" read it.
        changed: Per world. Set it to non-zero after writing to the model, and `sync` hands the change to the solver.
        overflow: Per world. Turns non-zero, and stays so, once a contact or constraint has been dropped.
        unconverged: Per world. Turns non-zero, and stays so, once a solve has stopped at its iteration cap.
        memory: Views of shape (worlds, k) of all that the solver carries from one step to the next.
        keeps_history: Whether it is another Newton solver, which carries more than `memory`.
        fresh_start: The parts of `memory` that must be zero for a world to start afresh.
    """

    def __init__(
        self,
        model: newton.Model,
        solver: str | Callable[[newton.Model], SolverBase],
        dt: float,
        *,
        joint_wrenches: bool,
        contact_forces: bool,
        partners: Partners = Partners.NONE,
        max_contacts: int | None = None,
    ) -> None:
        check_solver(solver, max_contacts)
        solver = _choose(model) if solver == "auto" else solver
        self.model, self.dt = model, dt
        self.state, self.control = model.state(), model.control()
        self.changed = wp.zeros(model.world_count, dtype=wp.int32, device=model.device)
        newton.eval_fk(model, self.state.joint_q, self.state.joint_qd, self.state)
        self._stepper: FusedStepper | NotifyingStepper
        with wp.ScopedDevice(model.device):
            if solver == "fused":
                self._stepper = FusedStepper(model, joint_wrenches, contact_forces, partners, max_contacts)
            else:
                from warpenv.physics.stepping.mujoco_stepper import MuJoCoStepper, make_mujoco  # Takes seconds.

                made = make_mujoco(model, max_contacts) if isinstance(solver, str) else solver(model)
                if isinstance(made, SolverMuJoCo):
                    self._stepper = MuJoCoStepper(made, joint_wrenches, contact_forces, partners)
                else:
                    self._stepper = NewtonStepper(made, joint_wrenches, contact_forces, partners, max_contacts)
        self.solver = self._stepper.solver
        self.body_parent_f = self._stepper.body_parent_f
        self.body_contact_f, self.meetings = self._stepper.body_contact_f, self._stepper.meetings
        self.added_armature = self._stepper.added_armature
        self.name = solver if isinstance(solver, str) else type(self.solver).__name__
        self.keeps_history = isinstance(self._stepper, NewtonStepper) and self._stepper.keeps_history
        self.overflow, self.unconverged = self._stepper.overflow, self._stepper.unconverged
        self.memory, self.fresh_start = self._stepper.memory, self._stepper.fresh_start

    def step(self, joint_wrenches: bool = True) -> None:
        """Advance by `dt`, leaving joint and body state current. `state.body_f` is read and left as it is.

        Without `joint_wrenches`, this step need not update `body_parent_f`.
        """
        self._stepper.step(self.state, self.control, self.dt, joint_wrenches)

    def steps(self, count: int, code: Code, before: Sequence[Inline], after: Sequence[Inline]) -> list[Op]:
        """The operations of `count` steps, each between `before` and `after`. The fused solver makes one of them."""
        if isinstance(self.solver, SolverFused):
            launch = self.solver.record_steps(self.state, self.control, self.dt, count, code, before, after)
            return [Host(launch, "the solver")]
        early: list[Op] = [*before, Host(functools.partial(self.step, joint_wrenches=False), "the solver"), *after]
        return [*early * (count - 1), *before, Host(self.step, "the solver"), *after]

    def forget(self, worlds: torch.Tensor) -> None:
        """Have a solver that `keeps_history` start afresh in some worlds, given by ids or a mask."""
        if self.keeps_history:
            mask = torch.zeros(self.model.world_count + 1, dtype=torch.bool, device=str(self.model.device))
            if worlds.dtype == torch.bool:
                mask[:-1] = worlds
            else:
                mask[worlds] = True
            self.solver.reset(self.state, wp.from_torch(mask), 0)

    def sync(self) -> None:
        """Hand the solver every model change of the worlds marked in `changed`, and clear the marks."""
        self._stepper.sync(self.changed)
