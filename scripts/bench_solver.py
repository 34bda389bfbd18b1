"""Time one physics step of a robot under random efforts, with fallen worlds reset, and print it as JSON.

python scripts/bench_solver.py ant --worlds 4096 65536 --solver fused
"""

import json
import time
from pathlib import Path
from typing import Literal

import gymnasium
import mujoco
import newton
import numpy as np
import tyro
import warp as wp

import warpenv
from warpenv.physics import RobotFile, build_scene, load
from warpenv.physics.fused import SolverFused
from warpenv.physics.stepping.mujoco_stepper import make_mujoco

OURS = Path(warpenv.__file__).parent / "envs" / "robots"
GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
HOLD, EPISODE, STEPS = 4, 60, 40
"""Efforts change every `HOLD` steps, and a world starts again after `EPISODE` changes at the latest."""

FALLEN = {"ant": 0.31, "humanoid": 0.8, "go2": 0.1}
"""The root height [m] at which our robots' tasks end an episode."""

EFFORT = {"ant": 0.5, "go2": 0.3}
POSES = {"ant": [0, 0.785, 0, -0.785, 0, -0.785, 0, 0.785], "go2": [0.0, 0.9, -1.5] * 4}


@wp.kernel(enable_backward=False)
def act(
    tick: wp.array[int],
    start: wp.array[float],
    effort: wp.array[float],
    fallen: float,
    q: wp.array2d[float],
    qd: wp.array2d[float],
    joint_f: wp.array2d[float],
):
    world = wp.tid()
    random = wp.rand_init(tick[world], world)
    tick[world] += 1
    restart = (tick[world] + world) % EPISODE == 0 or (fallen > 0.0 and q[world, 2] < fallen)
    for dof in range(effort.shape[0]):
        joint_f[world, dof] = effort[dof] * wp.randf(random, -1.0, 1.0)
        if restart:
            qd[world, dof] = 0.0
    if restart:
        for coord in range(start.shape[0]):
            q[world, coord] = start[coord]


def measure(robot: str, worlds: int, solver_name: str, lanes: int | None, randomise: bool = False) -> dict:
    device = wp.get_device()
    path = GYMNASIUM / f"{robot.removeprefix('gymnasium/')}.xml" if "/" in robot else OURS / f"{robot}.xml"
    part, dt = load(RobotFile(path)), mujoco.MjModel.from_xml_path(str(path)).opt.timestep
    model = build_scene([part], [(None, None)], worlds=worlds, ground=True, gravity=(0, 0, -9.81), device=device).model
    start, effort = np.array(part.builder.joint_q), np.zeros(part.builder.joint_dof_count)
    if robot in POSES:
        start[2], start[7:] = {"ant": 0.55, "go2": 0.35}[robot], POSES[robot]
    limits = part.builder.joint_effort_limit
    for name, dof in part.joints.items():
        scale = limits[dof] if robot == "go2" else part.gear[name] * (limits[dof] < 1e5)
        effort[dof] = scale * EFFORT.get(robot, 1.0)

    began = time.perf_counter()
    if solver_name == "fused":
        solver = SolverFused(model, joint_wrenches=False, contact_forces=False, lanes=lanes)
    else:
        solver = make_mujoco(model, None)
    if randomise:
        for array in (model.body_mass, model.joint_damping, model.joint_armature, model.shape_material_mu):
            array.assign(array.numpy() * np.random.default_rng(0).uniform(0.9, 1.1, array.shape).astype(np.float32))
        solver.notify_model_changed(newton.ModelFlags.ALL)
    state, control = model.state(), model.control()
    state.joint_q.assign(np.tile(start, worlds).astype(np.float32))
    arrays = [array.reshape((worlds, -1)) for array in (state.joint_q, state.joint_qd, control.joint_f)]
    constants = [wp.array(values, dtype=float) for values in (start, effort)]
    inputs = [wp.zeros(worlds, dtype=int), *constants, FALLEN.get(robot, 0.0), *arrays]

    def advance(hold: int = HOLD) -> None:
        wp.launch(act, worlds, inputs)
        for _ in range(hold):
            solver.step(state, state, control, None, dt)

    def seconds(hold: int, repeats: int) -> float:
        if device.is_cuda:
            with wp.ScopedCapture() as capture:
                for _ in range(repeats):
                    advance(hold)
        times = []
        for _ in range(5):
            wp.synchronize()
            before = time.perf_counter()
            if device.is_cuda:
                wp.capture_launch(capture.graph)
            else:
                for _ in range(repeats):
                    advance(hold)
            wp.synchronize()
            times.append(time.perf_counter() - before)
        return float(np.median(times[2:])) / repeats

    advance()
    startup = time.perf_counter() - began
    repeats = STEPS if solver_name == "fused" else STEPS // 2
    stepping = seconds(HOLD, repeats)
    finite = bool(np.isfinite(state.joint_q.numpy()).all())
    microseconds = (stepping - seconds(0, repeats)) / HOLD * 1e6
    result = {"robot": robot, "solver": solver_name, "worlds": worlds, "lanes": lanes, "device": device.name}
    return result | {"us_per_step": round(microseconds, 1), "startup_s": round(startup, 1), "finite": finite}


def main(
    robots: list[str],
    /,
    worlds: tuple[int, ...] = (4096,),
    solver: Literal["fused", "mujoco"] = "fused",
    lanes: int | None = None,
    randomise: bool = False,
) -> None:
    """A robot is one of ours (`ant`) or Gymnasium's (`gymnasium/hopper`). `randomise` makes the worlds differ."""
    wp.config.log_level = wp.LOG_WARNING
    for robot in robots:
        for count in worlds:
            print(json.dumps(measure(robot, count, solver, lanes, randomise)))


if __name__ == "__main__":
    tyro.cli(main)
