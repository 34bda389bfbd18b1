"""`warpenv check`."""

from pathlib import Path
from typing import Any

import numpy as np
import tyro

from warpenv.assets import ArticulationCfg
from warpenv.assets.actuators import Motors
from warpenv.assets.checks import check_members
from warpenv.assets.members import Member, load_members
from warpenv.cli.benchmarks import robots
from warpenv.core.config import require
from warpenv.physics import SOLVERS, RobotFile, Simulation, build_scene
from warpenv.physics.fused import SolverFused

_DT, _SECONDS = 0.002, 1.0
_WILD_SPEED = 1e3


def check(
    robot_file: Path,
    /,
    *,
    fixed_base: bool | None = None,
    root: str | None = None,
    pos: tuple[float, float, float] | None = None,
    ground: bool = True,
    time: tyro.conf.FlagCreatePairsOff[bool] = False,
    num_envs: int | None = None,
) -> dict[str, Any]:
    """Load a robot file, list what is in it, and simulate a second of it on each solver that can.

    Args:
        robot_file: An MJCF, URDF or USD file.
        fixed_base: Whether the base is fixed to the world. By default the file says.
        root: The body that stands for the robot, where the file has several trees that could.
        pos: Where its root goes [m], as in the asset's configuration. By default the file says.
        ground: Whether the scene has a ground, as in the task's configuration.
        time: Also time a physics step on each of those solvers, with the robot flailing and fallen over.
        num_envs: The worlds to time. By default 4096 on CUDA, which is used if there is any, and 64 on a CPU.
    """
    if num_envs is not None:
        require("--num-envs", num_envs, 1, whole=True)
    source = RobotFile(robot_file, fixed_base, root=root)
    [member], motors = load_members({"robot": ArticulationCfg(source, pos=pos)})
    part = member.part
    builder = part.builder
    masses = {name: builder.body_mass[body] for name, body in part.bodies.items()}
    mass = sum(masses.values())
    base = "floating base" if part.floating else "no free joint at the root"
    print(f"{robot_file}: {mass:.6g} kg, {builder.joint_dof_count} DOFs, {base}")
    _table(("body", "mass [kg]"), list(masses.items()))
    columns = (
        "limit_lower",
        "limit_upper",
        "effort_limit",
        "velocity_limit",
        "target_ke",
        "target_kd",
        "damping",
        "armature",
    )
    _table(
        ("joint", "lower", "upper", "effort", "speed", "kp", "kd", "damping", "armature", "gear"),
        [
            (name, *(getattr(builder, f"joint_{column}")[dof] for column in columns), part.drives[name].gear)
            for name, dof in part.joints.items()
        ],
    )
    if part.tendons:
        print(f"\ntendons: {', '.join(part.tendons)}")
    if apart := part.apart():
        print("\nThese links overlap in the default pose, so they do not collide:")
        print(*(f"  {one} and {other}" for one, other in apart), sep="\n")

    print(f"\n{_SECONDS:g} s without control, in steps of {_DT * 1000:g} ms:")
    reasons = {}
    for solver in SOLVERS:
        if found := _problems(member, motors, ground, solver):
            reasons[solver] = found
        print(f"  {solver:<8}{'no: ' + '; '.join(found) if found else 'runs'}")
    solvers = [solver for solver in SOLVERS if solver not in reasons]
    return (robots.run(source, solvers, num_envs, _DT) if time and solvers else {}) | {
        "mass_kg": mass,
        "num_dofs": builder.joint_dof_count,
        "solvers": solvers,
        "reasons": reasons,
        "bodies": list(part.bodies),
        "joints": list(part.joints),
        "overlapping_links": apart,
    }


def _table(header: tuple[str, ...], rows: list[tuple[Any, ...]]) -> None:
    """Print names with their numbers. A limit too large to bind is shown as a dash."""
    width = max(len(row[0]) for row in [header, *rows])
    print(f"\n{header[0]:<{width}}" + "".join(f"{title:>11}" for title in header[1:]))
    for name, *numbers in rows:
        print(f"{name:<{width}}" + "".join(f"{n:>11.5g}" if abs(n) < 1e6 else f"{'-':>11}" for n in numbers))


def _problems(member: Member, motors: Motors, ground: bool, solver: str) -> list[str]:
    """Why the solver cannot run the scene that an env would make of the robot, if it cannot."""
    try:
        check_members([member], motors, ground, _DT)
        model = build_scene([member.part], [(member.cfg.pos, None)], worlds=1, ground=ground, device="cpu").model
    except ValueError as error:
        return [str(error)]
    if solver == "fused" and (unsupported := SolverFused.unsupported(model)):
        return unsupported
    sim = Simulation(model, solver, _DT, joint_wrenches=False, contact_forces=False)
    sim.control.joint_target_q.assign(sim.state.joint_q)
    for step in range(round(_SECONDS / _DT)):
        sim.step()
        if not (np.abs(sim.state.joint_qd.numpy()) < _WILD_SPEED).all():
            return [f"it blew up after {step * _DT:.3f} s; look for overlapping shapes, tiny inertias or high gains"]
    return ["it ran out of room for contacts; raise max_contacts"] if sim.overflow.numpy().any() else []
