"""The whole step, beside the solver alone on the same states."""

from typing import Any

import torch
import warp as wp

from warpenv.cli.benchmarks import timing
from warpenv.core import graph
from warpenv.env import ManagerBasedEnv


def run(env: ManagerBasedEnv) -> dict[str, Any]:
    actions, rewind = timing.settle(env), timing.rewinder(env)
    step = timing.microseconds(env.step, actions, env.device, rewind)
    rewind()
    bare = _bare_solver(env, actions)
    rate = round(env.num_envs / step * 1e6)
    print(f"  step         {step:10.1f} us = {rate:,} env steps/s")
    print(f"  bare solver  {bare:10.1f} us for its {env.cfg.decimation} physics steps")
    return {"us_per_step": step, "env_steps_per_s": rate, "bare_solver_us": bare}


def _bare_solver(env: ManagerBasedEnv, actions: list[torch.Tensor]) -> float:
    """Record the solver's inputs along the timed steps, replay them, and subtract the time that loading them takes."""
    sim, control = env.sim, env.sim.control
    before = [wp.to_torch(array) for array in (sim.state.joint_q, sim.state.joint_qd, *sim.memory.values())]
    after = [wp.to_torch(array) for array in (control.joint_f, control.joint_target_q, sim.state.body_f)]
    tapes = [tensor.new_empty(len(actions), *tensor.shape) for tensor in before + after]
    for n, action in enumerate(actions):
        state = [tensor.clone() for tensor in before]
        env.step(action)
        for tape, tensor in zip(tapes, state + after, strict=True):
            tape[n] = tensor
    cursor, keep = torch.zeros(1, dtype=torch.long, device=env.device), list[Any]()

    def timed(physics_steps: int) -> float:
        def work() -> None:
            for tape, tensor in zip(tapes, before + after, strict=True):
                torch.index_select(tape, 0, cursor, out=tensor[None])
            cursor.add_(1)
            with graph.on_torch_stream(env.device, keep):
                for n in range(physics_steps):
                    sim.step(joint_wrenches=n == physics_steps - 1)

        replay = graph.record(env.device, work)
        return timing.microseconds(lambda _: replay(), actions, env.device, cursor.zero_)

    return round(timed(env.cfg.decimation) - timed(0), 1)
