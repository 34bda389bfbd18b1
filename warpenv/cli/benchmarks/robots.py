"""One physics step of a robot file on each solver, from the same states: flailing, and fallen over."""

from collections.abc import Callable
from typing import Any

import newton
import numpy as np
import torch
import warp as wp

from warpenv.assets.actuators import UNLIMITED
from warpenv.assets.members import coord_of
from warpenv.cli.benchmarks import timing
from warpenv.core import graph
from warpenv.physics import Part, RobotFile, Simulation, build_scene, load
from warpenv.physics.building import rest

_RATE = 12.0
"""Joints follow their targets at this rate [1/s], unless the file gives them a servo."""

_HOLD, _SETTLE_S, _TIMED_STEPS = 50, 1.5, 20
"""Each target holds for so many steps."""


def alone(part: Part, worlds: int, device: str) -> newton.Model:
    """A file with no floor does not say where the ground is, and a floating base is then usually at the origin."""
    lifted = part.floor is None and part.floating
    poses = [((0.0, 0.0, 1.0 + part.builder.body_q[part.root][2]) if lifted else None, None)]
    ground = lifted or part.floor is not None
    return build_scene([part], poses, worlds=worlds, ground=ground, device=device).model


def _add_drives(part: Part, inertias: np.ndarray) -> list[int]:
    """Give a position drive to each joint that the file actuates, or to all if it actuates none. Returns their DOFs."""
    builder, dofs = part.builder, list(part.joints.values())
    driven = [d for d in dofs if builder.joint_effort_limit[d] < UNLIMITED or builder.joint_target_ke[d]] or dofs
    for dof in driven:
        builder.joint_target_mode[dof] = int(newton.JointTargetMode.POSITION)
        if not builder.joint_target_ke[dof]:
            builder.joint_target_ke[dof] = float(_RATE**2 * inertias[dof])
            builder.joint_target_kd[dof] = float(2 * _RATE * inertias[dof])
    return driven


class Flailing:
    """Worlds of one robot on one solver. Each driven joint chases targets from all over its range."""

    def __init__(self, source: RobotFile, solver: str, worlds: int, device: torch.device, dt: float) -> None:
        part, self._device, self._keep = load(source), device, list[Any]()
        rest.settle(part)
        dofs = _add_drives(part, part.mj.dof_M0)
        self.sim = Simulation(alone(part, worlds, str(device)), solver, dt, joint_wrenches=False, contact_forces=False)
        self._coords, self._random = [coord_of(part, dof) for dof in dofs], torch.Generator(device).manual_seed(0)
        limits = np.clip([part.builder.joint_limit_lower, part.builder.joint_limit_upper], -np.pi, np.pi)[:, dofs]
        self._low, self._high = torch.tensor(limits, dtype=torch.float32, device=device)
        state = self.sim.state
        arrays = (state.joint_q, state.joint_qd, self.sim.control.joint_target_q)
        self.inputs = [wp.to_torch(array).view(worlds, -1) for array in arrays]
        if part.free_joint:
            self.inputs[1][:, part.free_joint[1] + 3 :][:, :2] = 6 * self._draw(2) - 3
        self._step()
        self.step: Callable[[], None] = graph.record(device, self._step)

    def _draw(self, columns: int) -> torch.Tensor:
        return torch.rand(len(self.inputs[0]), columns, generator=self._random, device=self._device)

    def _step(self) -> None:
        with graph.on_torch_stream(self._device, self._keep):
            self.sim.step()

    def settle(self) -> list[torch.Tensor]:
        """Let the robots fall and flail. Returns a copy of the `inputs` that they reach, halfway to their targets."""
        for step in range(round(_SETTLE_S / self.sim.dt) - _HOLD // 2):
            if step % _HOLD == 0:
                self.inputs[2][:, self._coords] = torch.lerp(self._low, self._high, self._draw(len(self._coords)))
            self.step()
        return [tensor.clone() for tensor in self.inputs]

    def microseconds(self, start: list[torch.Tensor]) -> float:
        def rewind() -> None:
            for tensor, values in zip(self.inputs, start, strict=True):
                tensor.copy_(values)
            self.step()  # This gives the solver its warm start.

        return timing.microseconds(lambda _: self.step(), range(_TIMED_STEPS), self._device, rewind)


def run(source: RobotFile, solvers: list[str], worlds: int | None, dt: float) -> dict[str, Any]:
    device = torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")
    worlds = worlds or (4096 if device.type == "cuda" else 64)
    print(f"\nOne step of {worlds} worlds, flailing and fallen over, on {timing.name_of(device)}:", flush=True)
    times, start = dict[str, float](), None
    for solver in sorted(solvers):  # The fused one comes first, and reaches the states sooner.
        robots = Flailing(source, solver, worlds, device, dt)
        start = start or robots.settle()
        times[solver] = robots.microseconds(start)
        dropped = ", but it dropped contacts" * bool(robots.sim.overflow.numpy().any())
        print(f"  {solver:<8}{times[solver]:10.1f} us{dropped}", flush=True)
    if len(times) == 2:
        print(f"  The fused solver is {times['mujoco'] / times['fused']:.1f} times as fast.")
    return {"num_envs": worlds, "device": timing.name_of(device), "us_per_step": times}
