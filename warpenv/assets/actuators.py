"""Actuators: their settings, and the one function that turns a joint's targets into effort each physics step."""

import dataclasses
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import ClassVar

import newton
import numpy as np
import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import Asset, Motor
from warpenv.core.config import Config, require
from warpenv.core.names import Patterns, match, spread
from warpenv.core.sequences import interpolate, require_delay
from warpenv.physics import Part
from warpenv.physics.building import rest
from warpenv.physics.building.drives import POSITION, VELOCITY, Channel

PerJoint = float | Mapping[str, float] | None
"""One number, a dict of joint patterns, or None to keep what the robot file says."""

MAX_DELAY = 1000
UNLIMITED = 1e6
"""A limit of this size stands for none."""
_BUILDER_LISTS = {
    "stiffness": "joint_target_ke",
    "damping": "joint_target_kd",
    "armature": "joint_armature",
    "friction": "joint_friction",
    "effort_limit": "joint_effort_limit",
    "velocity_limit": "joint_velocity_limit",
}
_REPLACES = {"stiffness": POSITION, "damping": VELOCITY}
"""A task that sets a gain replaces the file's servo, and with it that servo's control range and filter."""

_FADE = 0.05
"""An actuator's effort fades out over this last share of its velocity limit."""


@dataclasses.dataclass
class ImplicitActuatorCfg(Config):
    """A PD drive inside the solver, stable at any damping. Other joints get one too, as the file has it."""

    is_explicit: ClassVar[bool] = False
    joints: Patterns = None
    _: dataclasses.KW_ONLY
    stiffness: PerJoint = None
    damping: PerJoint = None
    armature: PerJoint = None
    friction: PerJoint = None
    effort_limit: PerJoint = None
    velocity_limit: PerJoint = None
    delay: tuple[int, int] = (0, 0)
    """Targets lag by this many physics steps (least, most), drawn for each world at reset."""


@dataclasses.dataclass(kw_only=True)
class IdealPDActuatorCfg(ImplicitActuatorCfg):
    """A PD law that is evaluated before each physics step, as a motor controller does it."""

    is_explicit: ClassVar[bool] = True
    effort_table: Sequence[tuple[float, float]] = ()
    """(joint position, effort limit) pairs. The limit is linear between them and constant outside."""


@dataclasses.dataclass(kw_only=True)
class DCMotorCfg(IdealPDActuatorCfg):
    """Explicit PD whose effort falls linearly from `saturation_effort` at rest to zero at `velocity_limit`."""

    saturation_effort: PerJoint = None
    """None means the effort limit."""


@dataclasses.dataclass
class Motors:
    """The actuators of all assets, gathered per DOF of a world."""

    motors: list[Motor] = dataclasses.field(default_factory=list)
    stiffness: list[float] = dataclasses.field(default_factory=list)
    damping: list[float] = dataclasses.field(default_factory=list)
    tables: list[tuple[float, float]] = dataclasses.field(default_factory=list)
    groups: list[tuple[list[int], tuple[int, int]]] = dataclasses.field(default_factory=list)
    """Per actuator, its DOFs and its delay."""
    channels: list[dict[int, Channel]] = dataclasses.field(default_factory=list)
    """Per DOF, what its file does to the parts of its command."""

    def add(self, part: Part, actuators: Sequence[ImplicitActuatorCfg], soft_limit_factor: float) -> None:
        """Write the actuators' settings into the part's builder, and take note of what Newton has no place for."""
        builder, first = part.builder, len(self.motors)
        self.motors += [Motor() for _ in builder.joint_qd]
        self.channels += [{} for _ in builder.joint_qd]
        if not isinstance(actuators, Sequence) or not all(isinstance(a, ImplicitActuatorCfg) for a in actuators):
            raise TypeError(f"actuators is a list, as in [ImplicitActuatorCfg(stiffness=20.0)], not {actuators!r}.")
        taken = [name for actuator in actuators for name in match("joint", actuator.joints, part.joints)]
        if twice := [name for name in taken if taken.count(name) > 1]:
            raise ValueError(f"Two actuators drive the joint {twice[0]!r}.")
        for actuator in [*actuators, ImplicitActuatorCfg([name for name in part.joints if name not in taken])]:
            self._add_actuator(part, actuator, first)
        self.stiffness += builder.joint_target_ke
        self.damping += builder.joint_target_kd
        inertias = rest.least_inertias(part) if part.joints else np.zeros(0)
        for dof in part.joints.values():
            motor = self.motors[first + dof]
            motor.soft_limit_factor, motor.link_inertia = soft_limit_factor, inertias[dof]
            mode = newton.JointTargetMode.EFFORT if motor.is_explicit else newton.JointTargetMode.POSITION_VELOCITY
            builder.joint_target_mode[dof] = int(mode)
            if motor.is_explicit:
                builder.joint_target_ke[dof] = builder.joint_target_kd[dof] = 0.0

    def _add_actuator(self, part: Part, actuator: ImplicitActuatorCfg, first: int) -> None:
        names = match("joint", actuator.joints, part.joints)
        dofs = [part.joints[name] for name in names]
        for name, dof in zip(names, dofs, strict=True):
            self.channels[first + dof] = dict(part.drives[name].channels)
        for setting, column in _BUILDER_LISTS.items():
            for dof, value in zip(dofs, spread("joint", getattr(actuator, setting), names), strict=True):
                if value is not None:
                    require(setting, value, 0)
                    getattr(part.builder, column)[dof] = value
                    self.channels[first + dof].pop(_REPLACES.get(setting, -1), None)

        for tendon, terms, drive in zip(part.tendons, part.tendon_terms, part.tendon_drives, strict=True):
            if drive and drive.stiffness and actuator.stiffness and terms.keys() & dofs:
                advice = "Give the tendon a target too, or remove its actuator from the file."
                warnings.warn(
                    f"The file's servo on the tendon {tendon!r} also drives these joints. {advice}", stacklevel=2
                )

        table = sorted(getattr(actuator, "effort_table", ()))
        for (position, limit), (following, _) in itertools.pairwise([*table, (None, None)]):
            require("A position in effort_table", position, -1e6, 1e6)
            require("A limit in effort_table", limit, 0)
            if position == following:
                raise ValueError(f"effort_table has the position {position} twice.")
        stalls = spread("joint", getattr(actuator, "saturation_effort", 0.0), names)
        for dof, stall in zip(dofs, stalls, strict=True):
            motor = self.motors[first + dof]
            motor.is_explicit = actuator.is_explicit
            motor.stall_effort = part.builder.joint_effort_limit[dof] if stall is None else stall
            if isinstance(actuator, DCMotorCfg):
                require("saturation_effort", motor.stall_effort, 1e-12)
                if part.builder.joint_velocity_limit[dof] >= UNLIMITED:
                    raise ValueError("A DC motor needs a velocity_limit, at which its effort is zero.")
            motor.table_start, motor.table_end = len(self.tables), len(self.tables) + len(table)
        self.tables += table

        require_delay(actuator.delay, MAX_DELAY)
        if dofs:
            self.groups.append(([first + dof for dof in dofs], actuator.delay))


def locate(part: Part, dof: int) -> tuple[int, int]:
    """The builder's joint that a DOF belongs to, and which of its axes the DOF is."""
    joint = int(np.searchsorted(part.builder.joint_qd_start, dof, side="right")) - 1
    return joint, dof - part.builder.joint_qd_start[joint]


@wp.func
def _effort_bounds(asset: Asset, w: int, joint: int, limit: float) -> wp.vec2:
    motor = asset.scene[0].motors[joint]
    if motor.table_end > motor.table_start:
        position = reads.joint_pos(asset, w, joint)
        limit = wp.min(limit, interpolate(asset.scene[0].effort_tables, motor.table_start, motor.table_end, position))
    if motor.stall_effort > 0.0:
        speed = reads.joint_vel(asset, w, joint) / wp.max(reads.joint_vel_limits(asset, w, joint), 1e-12)
        low = wp.clamp(motor.stall_effort * (-1.0 - speed), -limit, limit)
        return wp.vec2(low, wp.clamp(motor.stall_effort * (1.0 - speed), -limit, limit))
    return wp.vec2(-limit, limit)


@wp.func
def _saturated_drive(asset: Asset, w: int, joint: int, wanted: float, limit: float) -> float:
    """The drive to show the solver when the limit binds.

    A solver stops integrating the damping of a drive that is past its limit. That is exact, unless one step at full
    effort would reverse the drive: a light link then chatters for ever. Showing no drive keeps the damping in.
    """
    inertia = asset.scene[0].motors[joint].link_inertia + reads.joint_armature(asset, w, joint)
    reverses = reads.joint_damping(asset, w, joint) * asset.scene[0].dt * limit > inertia * wp.abs(wanted)
    return wp.where(reverses or wp.abs(wanted) <= limit, 0.0, wanted)


@wp.func
def actuate(
    asset: Asset, added_armature: wp.array2d[float], w: int, joint: int, command: wp.vec3, pull: float, carry: wp.vec2
) -> None:
    """Hand the solver a joint's (position, velocity, effort) command, within the actuator's limits.

    The solver itself adds the tendons' `pull`, and gravity compensation. `carry` has the latter, and then the limit
    on the sum, which is negative if the joint's effort limit is that.
    """
    motor = asset.scene[0].motors[joint]
    velocity = reads.joint_vel(asset, w, joint)
    drive = reads.joint_stiffness(asset, w, joint) * (command[0] - reads.joint_pos(asset, w, joint))
    damping = reads.joint_damping(asset, w, joint)
    drive += damping * (command[1] - velocity)
    wanted = drive + command[2]
    limit = reads.joint_effort_limits(asset, w, joint)
    bounds = _effort_bounds(asset, w, joint, limit)
    limited_apart = carry[1] >= 0.0
    effort = wp.clamp(wanted + wp.where(limited_apart, 0.0, pull), bounds[0], bounds[1])
    top_speed = wp.max(reads.joint_vel_limits(asset, w, joint), 1e-12)
    headroom = top_speed - wp.sign(effort) * velocity
    steepness = wp.abs(effort) / wp.max(wp.abs(headroom), _FADE * top_speed)
    if motor.stall_effort == 0.0:
        effort *= wp.clamp(headroom / (_FADE * top_speed), 0.0, 1.0)
    effort = wp.where(limited_apart, wp.clamp(effort + pull + carry[0], -carry[1], carry[1]), effort)
    effort = wp.where(wp.isnan(wanted), wanted, effort)  # A NaN must end the episode.
    shown = drive
    target_velocity = command[1]
    if motor.is_explicit:
        shown = 0.0
    elif wp.max(wp.abs(drive), wp.abs(wanted)) > limit and damping > 1e-9:
        shown = _saturated_drive(asset, w, joint, wanted, limit)
        target_velocity += (shown - drive) / damping

    # Where one step of this effort could pass the velocity limit, the joint gets the inertia that it takes not to.
    # Less effort would do that too, but would drop a load that the joint is holding.
    dt, inertia = asset.scene[0].dt, motor.link_inertia + reads.joint_armature(asset, w, joint)
    inertia += wp.where(motor.is_explicit or wp.abs(shown) >= limit, 0.0, dt * damping)
    added_armature[w, joint] = wp.max(dt * steepness - inertia, 0.0)

    # The solver keeps an implicit drive and the pull within the limit. It gets the rest as a force, unlimited.
    asset.scene[0].joint_f[w, joint] = effort - carry[0] - wp.clamp(shown + pull, -limit, limit)
    asset.scene[0].joint_target_q[w, asset.scene[0].coord[joint]] = command[0]
    asset.scene[0].joint_target_qd[w, joint] = target_velocity
    asset.scene[0].computed_effort[w, joint] = wanted + pull + carry[0]
    asset.scene[0].applied_effort[w, joint] = effort
    asset.scene[0].previous_qd[w, joint] = velocity
