"""Copy the actuators of a MuJoCo model into a Newton builder."""

import math
from dataclasses import dataclass, field
from typing import Any

import mujoco
import newton
import numpy as np

from warpenv.physics.building.elements import add_row, name_of, refuse
from warpenv.physics.building.tree import HINGE, SLIDE

_TENDON = int(mujoco.mjtTrn.mjTRN_TENDON)
_JOINT = [int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)]
_FILTERS = [int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT)]
_SHARED_JOINT = "a forcerange on a servo that shares its joint (use the joint's actuatorfrcrange)"
_ANYTHING = (-math.inf, math.inf)

POSITION, VELOCITY, EFFORT = range(3)
"""The parts of a joint's command."""


@dataclass(frozen=True)
class Channel:
    """What a file does to a command before its actuator acts on it: it clamps it, and then it filters it."""

    bounds: tuple[float, float] = _ANYTHING
    time_constant: float = 0.0
    is_exact: bool = False
    is_early: bool = True
    """Whether a step acts on the filter's new value, rather than on the one that it started with."""

    def share(self, dt: float) -> float:
        """How far the filter moves towards the command in one step."""
        ratio = dt / self.time_constant if self.time_constant else 1.0
        return -math.expm1(-ratio) if self.is_exact else ratio


@dataclass
class Drive:
    """What the file's actuators on one joint come to, beyond the gains and the effort limit that the builder holds."""

    gear: float = 1.0
    """The effort that its motor gives for a control of 1."""
    channels: dict[int, Channel] = field(default_factory=dict)
    """By part of the command, those that change it."""
    compensates: bool = False
    """Whether the compensation of gravity counts as its effort."""
    shared_limit: float | None = None
    """The limit on its own effort, that compensation and the pull of tendons together, if not its effort limit."""


@dataclass(frozen=True)
class TendonDrive:
    """A tendon's actuator. Its force is `stiffness * (command - length) - damping * speed`, or else the command."""

    control: int
    """Its index in `control.mujoco.ctrl`."""
    stiffness: float
    damping: float
    force_range: tuple[float, float]
    channel: Channel


def check_actuators(mj: mujoco.MjModel) -> None:
    """Refuse all but motors and position or velocity servos on scalar joints, and all but the last on tendons."""
    on_joint, on_tendon = np.isin(mj.actuator_trntype, _JOINT), mj.actuator_trntype == _TENDON
    scalar = np.isin(mj.actuator_trnid[:, 0], np.flatnonzero(np.isin(mj.jnt_type, (SLIDE, HINGE))))
    refuse(mj, "actuator", ~(on_joint & scalar | on_tendon), "a target other than a hinge, slide or fixed tendon")
    refuse(mj, "actuator", ~np.isin(mj.actuator_dyntype, [0, *_FILTERS]), "activation dynamics other than a filter")
    refuse(mj, "actuator", mj.actuator_biastype > int(mujoco.mjtBias.mjBIAS_AFFINE), "a bias that is not affine")
    refuse(mj, "actuator", _bias(mj)[:, 0] * (_parts(mj) == EFFORT), "a motor with a constant bias")
    refuse(mj, "actuator", _bias(mj)[:, 1:] > 0, "a negative stiffness or damping")
    refuse(mj, "actuator", (mj.opt.disableactuator >> mj.actuator_group) & 1, "a disabled actuator group")
    idle = mj.actuator_gainprm[:, 0] * mj.actuator_gear[:, 0] == 0
    refuse(mj, "actuator", on_tendon & (idle | (_parts(mj) == VELOCITY)), "a tendon's velocity servo or gain of 0")


def _bias(mj: mujoco.MjModel) -> np.ndarray:
    """Per actuator, the constant, length and velocity coefficients of its force."""
    return np.asarray(mj.actuator_biasprm[:, :3] * (mj.actuator_biastype != 0)[:, None])


def _parts(mj: mujoco.MjModel) -> np.ndarray:
    """Per actuator, the part of a command that its control stands for."""
    return np.select([_bias(mj)[:, 1] != 0, _bias(mj)[:, 2] != 0], [POSITION, VELOCITY], EFFORT)


def _push(mj: mujoco.MjModel, actuator: int) -> np.ndarray:
    """The range of the force that an actuator's control and constant bias give, before its gear."""
    control, gain = mj.actuator_ctrladr[actuator], mj.actuator_gainprm[actuator, 0]
    controlled = np.sort(gain * mj.actuator_ctrlrange[control]) if mj.actuator_ctrllimited[control] else _ANYTHING
    return np.asarray(controlled + _bias(mj)[actuator, :1])


def _force_range(mj: mujoco.MjModel, actuator: int, force: Any = _ANYTHING) -> np.ndarray:
    """A range of an actuator's force, within its `forcerange` and past its gear."""
    force = np.clip(force, *mj.actuator_forcerange[actuator]) if mj.actuator_forcelimited[actuator] else force
    return _geared(mj, actuator, force)


def _geared(mj: mujoco.MjModel, actuator: int, force: Any) -> np.ndarray:
    gear = mj.actuator_gear[actuator, 0]
    return np.sort(gear * np.asarray(force)) if gear else np.zeros(2)


def _channel(mj: mujoco.MjModel, actuators: np.ndarray, gain: float, offset: float = 0.0) -> Channel:
    """That of some actuators which act together, and give an effort of `gain` for each unit of the command."""
    low, high = np.sum([_geared(mj, a, _push(mj, a)) for a in actuators], axis=0) / gain - offset
    channels = {
        Channel((low, high), mj.actuator_dynprm[a, 0], mj.actuator_dyntype[a] == _FILTERS[1], mj.actuator_actearly[a])
        if mj.actuator_dyntype[a]
        else Channel((low, high))
        for a in actuators
    }
    refuse(mj, "actuator", [len(channels) > 1], "a filter unlike that of another actuator on its joint", actuators)
    return channels.pop()


def fold_joint_actuators(builder: newton.ModelBuilder, mj: mujoco.MjModel, joint: int) -> Drive:
    """Turn a joint's actuators into its drive gains and effort limit, and return the rest of what they say."""
    dof, drive, modes = mj.jnt_dofadr[joint], Drive(), newton.JointTargetMode
    actuators = np.flatnonzero(np.isin(mj.actuator_trntype, _JOINT) & (mj.actuator_trnid[:, 0] == joint))
    parts, squares = _parts(mj)[actuators], mj.actuator_gear[actuators, 0] ** 2
    limited = (parts != EFFORT) & mj.actuator_forcelimited[actuators].astype(bool)
    refuse(mj, "actuator", limited & (len(actuators) > 1), _SHARED_JOINT, actuators)
    _, stiffness, damping = (0.0 - squares @ _bias(mj)[actuators]).tolist()
    builder.joint_target_ke[dof], builder.joint_target_kd[dof] = stiffness, damping
    builder.joint_damping[dof] += float(squares @ mj.actuator_damping[actuators])
    builder.joint_armature[dof] += float(squares @ mj.actuator_armature[actuators])
    mode = [[modes.NONE, modes.VELOCITY], [modes.POSITION, modes.POSITION_VELOCITY]]
    builder.joint_target_mode[dof] = int(mode[POSITION in parts][VELOCITY in parts])

    reach = np.zeros(2) if len(actuators) else np.array(_ANYTHING)
    for actuator, part in zip(actuators.tolist(), parts, strict=True):
        reach += _force_range(mj, actuator, _push(mj, actuator) if part == EFFORT else _ANYTHING)
        if part == EFFORT:
            drive.gear = float(mj.actuator_gear[actuator, 0] * mj.actuator_gainprm[actuator, 0]) or drive.gear
    total = mj.jnt_actfrcrange[joint] if mj.jnt_actfrclimited[joint] else np.array(_ANYTHING)
    pulled = np.isin(_tendons_on(mj, joint), mj.actuator_trnid[mj.actuator_trntype == _TENDON, 0]).any()
    drive.compensates = bool(mj.jnt_actgravcomp[joint])
    if drive.compensates or (pulled and reach[1] < total[1]):
        drive.shared_limit = _symmetric(mj, joint, total)
    else:
        reach = reach.clip(*total)
    builder.joint_effort_limit[dof] = min(builder.joint_effort_limit[dof], _symmetric(mj, joint, reach))

    for part, gain in enumerate((stiffness, damping, 1.0)):
        if part in parts and gain:
            channel = _channel(mj, actuators[parts == part], gain, mj.qpos0[mj.jnt_qposadr[joint]] * (part == POSITION))
            # On a joint with nothing but motors, the effort limit already says what their ranges do.
            if channel != Channel(channel.bounds if (parts == EFFORT).all() else _ANYTHING):
                drive.channels[part] = channel
    return drive


def _tendons_on(mj: mujoco.MjModel, joint: int) -> np.ndarray:
    return np.repeat(np.arange(mj.ntendon), mj.tendon_num)[mj.wrap_objid == joint]


def _symmetric(mj: mujoco.MjModel, joint: int, reach: np.ndarray) -> float:
    if not math.isclose(-reach[0], reach[1], rel_tol=1e-6):
        raise ValueError(
            f"joint {name_of(mj, 'joint', joint)!r}: an effort range that is not symmetric "
            f"({reach[0]:g} to {reach[1]:g}) is not supported"
        )
    return float(reach[1])


def add_tendon_actuators(builder: newton.ModelBuilder, mj: mujoco.MjModel) -> list[TendonDrive | None]:
    """Add each tendon's actuator, scaled so that its control is a servo's length or a motor's force."""
    drives: list[TendonDrive | None] = [None] * mj.ntendon
    for control, actuator in enumerate(np.flatnonzero(mj.actuator_trntype == _TENDON).tolist()):
        tendon, gear = mj.actuator_trnid[actuator, 0], mj.actuator_gear[actuator, 0]
        refuse(mj, "tendon", [drives[tendon] is not None], "more than one actuator", np.array([tendon]))
        _, stiffness, damping = (-(gear**2) * _bias(mj)[actuator]).tolist()
        channel, reach = _channel(mj, np.array([actuator]), stiffness or 1.0), _force_range(mj, actuator)
        reach = reach.clip(*mj.tendon_actfrcrange[tendon]) if mj.tendon_actfrclimited[tendon] else reach
        drives[tendon] = TendonDrive(control, stiffness, damping, tuple(reach), channel)
        # A filter starts from the tendon's length, which may lie outside the range. Its input is clamped instead.
        ranges = {"ctrl": _ANYTHING if channel.time_constant else channel.bounds, "force": reach}
        limited = {kind: bounds for kind, bounds in ranges.items() if np.isfinite(bounds).all()}
        add_row(
            builder,
            "actuator_",
            trntype=int(newton.solvers.SolverMuJoCo.TrnType.TENDON),
            trnid=(tendon, 0),
            gainprm=[stiffness or 1.0] + [0.0] * 9,
            biastype=int(mujoco.mjtBias.mjBIAS_AFFINE),
            biasprm=[0.0, -stiffness, -damping] + [0.0] * 7,
            gear=[1.0] + [0.0] * 5,
            **{f"{kind}range": limited.get(kind, (0.0, 0.0)) for kind in ranges},
            **{name: int(kind in limited) for kind in ranges for name in (f"{kind}limited", f"has_{kind}range")},
            **{name: gear**2 * getattr(mj, f"actuator_{name}")[actuator] for name in ("damping", "armature")},
        )
    return drives
