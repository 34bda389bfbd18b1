"""What cannot work in a scene, found before it is replicated over worlds."""

from collections.abc import Sequence

import numpy as np

from warpenv.assets.actuators import Motors
from warpenv.assets.members import Member
from warpenv.physics.building import rest
from warpenv.physics.building.scene import clearance, ground_height

_SUNK = 1e-3
"""How far [m] a link may reach into the ground."""


def check_members(members: Sequence[Member], motors: Motors, ground: bool, dt: float) -> None:
    if ground:
        _check_clearance(members)
    first = 0
    for member in members:
        dofs = slice(first, first + member.part.builder.joint_dof_count)
        is_explicit = [bool(motor.is_explicit) for motor in motors.motors[dofs]]
        _check_stability(member, np.array(motors.stiffness[dofs]), np.multiply(motors.damping[dofs], is_explicit), dt)
        first = dofs.stop


def _check_clearance(members: Sequence[Member]) -> None:
    """Refuse a fixed robot that starts inside a ground which its file knows nothing of."""
    height = ground_height([member.part for member in members])
    for member in members:
        if member.part.floor is None and not member.part.floating:
            gap, link = clearance(member.part, (member.cfg.pos, member.cfg.rot), height)
            if gap < -_SUNK:
                raise ValueError(
                    f"scene[{member.name!r}]: the link {link!r} starts {-gap:.3g} m inside the ground. "
                    "Raise the asset with pos, or set ground=False."
                )


def _check_stability(member: Member, stiffness: np.ndarray, explicit_damping: np.ndarray, dt: float) -> None:
    """Refuse gains, by DOF, at which the default pose would oscillate more with each step.

    With stiffness K, explicit damping E and implicit damping D, a step is stable if 4 M + 2 dt (D - E) > dt^2 K.
    """
    builder = member.part.builder
    if not (stiffness.any() or explicit_damping.any()):
        return
    damping = np.add(builder.joint_damping, builder.joint_target_kd) - explicit_damping
    mass = rest.mass_matrix(member.part)
    scale = np.diag(mass) ** -0.5
    margins, modes = np.linalg.eigh((4 * mass + np.diag(2 * dt * damping - dt**2 * stiffness)) * np.outer(scale, scale))
    if margins[0] < 0:
        excess = (modes[:, margins < 0] ** 2).sum(axis=1) * (dt**2 * stiffness - 2 * dt * damping).clip(0) * scale**2
        names = [name for name, dof in member.part.joints.items() if excess[dof] > 0.01 * excess.max()]
        advice = "ImplicitActuatorCfg, " if explicit_damping.any() else "more damping, "
        raise ValueError(
            f"scene[{member.name!r}]: the gains of {', '.join(map(repr, names))} cannot be stable at dt={dt:.4g}. "
            f"Use {advice}lower gains, more armature or a smaller dt."
        )
