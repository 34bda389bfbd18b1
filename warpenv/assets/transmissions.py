"""What a robot file puts around its actuators: ranges and filters on commands, tendons, and gravity compensation.

A scene pays for each of them only if one of its files has it.
"""

import warp as wp

from warpenv.assets import dynamics, reads
from warpenv.assets.actuators import Motors
from warpenv.assets.arrays import Asset
from warpenv.assets.members import Member
from warpenv.core.codegen import Code
from warpenv.core.program import Inline, each
from warpenv.core.store import Store
from warpenv.physics import Offsets, Simulation
from warpenv.physics.building.drives import Channel

_EFFORT_LIMIT = -1.0
"""In place of a shared limit, for a joint whose effort limit binds the sum of its efforts."""


@wp.struct
class Path:
    """A `Channel` for one time step."""

    bounds: wp.vec2
    share: float
    is_early: bool


@wp.struct
class TendonMotor:
    control: int
    stiffness: float
    damping: float
    force_range: wp.vec2
    path: Path


@wp.struct
class Compensation:
    is_on: bool
    """Whether the joint's actuator compensates gravity."""
    limit: float


@wp.func
def _within(value: float, bounds: wp.vec2) -> float:
    """NaN stays NaN."""
    return wp.where(value < bounds[0], bounds[0], wp.where(value > bounds[1], bounds[1], value))


@wp.func
def _filter(path: Path, before: float, command: float) -> wp.vec2:
    """The filter's next value, and the one that acts in this step."""
    after = (1.0 - path.share) * before + path.share * command
    return wp.vec2(after, wp.where(path.is_early, after, before))


@wp.func
def _clamp_joint(paths: wp.array2d[Path], joint: int, command: wp.vec3) -> wp.vec3:
    clamped = wp.vec3()
    for part in range(3):
        clamped[part] = _within(command[part], paths[joint, part].bounds)
    return clamped


@wp.func
def _filter_joint(paths: wp.array2d[Path], state: wp.array2d[wp.vec3], w: int, joint: int, command: wp.vec3) -> wp.vec3:
    after, acting = wp.vec3(), wp.vec3()
    for part in range(3):
        values = _filter(paths[joint, part], state[w, joint][part], command[part])
        after[part] = values[0]
        acting[part] = values[1]
    state[w, joint] = after
    return acting


@wp.func
def _start_joint(asset: Asset, state: wp.array2d[wp.vec3], w: int, joint: int) -> None:
    state[w, joint] = wp.vec3(reads.default_joint_pos(asset, w, joint), 0.0, 0.0)


@wp.func
def _filter_tendon(
    asset: Asset, motors: wp.array[TendonMotor], state: wp.array2d[float], ctrl: wp.array2d[float], w: int, tendon: int
) -> None:
    motor = motors[tendon]
    if motor.control >= 0:
        values = _filter(
            motor.path, state[w, tendon], _within(asset.scene[0].ctrl[w, motor.control], motor.path.bounds)
        )
        state[w, tendon] = values[0]
        ctrl[w, motor.control] = values[1]


@wp.func
def _start_tendon(asset: Asset, motors: wp.array[TendonMotor], state: wp.array2d[float], w: int, tendon: int) -> None:
    state[w, tendon] = wp.where(motors[tendon].stiffness > 0.0, reads.fixed_tendon_length(asset, w, tendon), 0.0)


@wp.func
def _pull(asset: Asset, motors: wp.array[TendonMotor], ctrl: wp.array2d[float], w: int, joint: int) -> float:
    """The effort that the tendons' actuators are about to put on a joint."""
    effort = float(0.0)
    for tendon in range(motors.shape[0]):
        coefficient = asset.scene[0].tendon_coefficients[tendon, joint]
        if coefficient != 0.0 and motors[tendon].control >= 0:
            motor = motors[tendon]
            force = ctrl[w, motor.control]
            if motor.path.is_early and motor.path.share == 1.0:
                force = _within(force, motor.path.bounds)
            if motor.stiffness > 0.0:
                force = motor.stiffness * (force - reads.fixed_tendon_length(asset, w, tendon))
                force -= motor.damping * reads.fixed_tendon_velocity(asset, w, tendon)
            effort += coefficient * _within(force, motor.force_range)
    return effort


@wp.func
def _compensate(asset: Asset, table: wp.array[Compensation], w: int, joint: int) -> wp.vec2:
    """The effort that carries the compensated weight below a joint, and the joint's shared limit."""
    effort = float(0.0)
    if table[joint].is_on:
        effort = dynamics.weight(asset, w, joint)[1]
    return wp.vec2(effort, table[joint].limit)


def _path(channel: Channel, dt: float) -> Path:
    path = Path()
    path.bounds, path.share, path.is_early = wp.vec2(*channel.bounds), channel.share(dt), bool(channel.is_early)
    if path.share > 2:
        raise ValueError(f"A filter with a time constant of {channel.time_constant:g} s is unstable at dt={dt:g}.")
    return path


class Transmissions:
    """Source for the step, around the call of each joint's actuator."""

    def __init__(
        self,
        placed: list[tuple[Member, Offsets]],
        motors: Motors,
        asset: Asset,
        sim: Simulation,
        code: Code,
        store: Store,
    ) -> None:
        self._code, self._asset, device = code, asset, sim.model.device
        channels = [[own.get(part, Channel()) for part in range(3)] for own in motors.channels]
        self._paths = self._joint_state = self._tendon_motors = self._tendon_state = None
        self._compensation: wp.array | None = None
        if any(motors.channels):
            paths = [_path(channel, sim.dt) for row in channels for channel in row]
            self._paths = wp.array(paths, dtype=Path, device=device).reshape((-1, 3))
        if any(channel.time_constant for row in channels for channel in row):
            self._joint_state = store.zeros("filter/joints", len(channels), dtype=wp.vec3)

        drives = [(drive, at) for member, at in placed for drive in member.part.tendon_drives]
        if any(drive for drive, _ in drives):
            rows = [TendonMotor() for _ in drives]
            for row, (drive, at) in zip(rows, drives, strict=True):
                row.control = at.ctrl + drive.control if drive else -1
                if drive:
                    row.stiffness, row.damping, row.path = drive.stiffness, drive.damping, _path(drive.channel, sim.dt)
                    row.force_range = wp.vec2(*drive.force_range)
            self._tendon_motors = wp.array(rows, dtype=TendonMotor, device=device)
            self._ctrl = sim.control.mujoco.ctrl.reshape((code.worlds, -1))
        if any(member.part.filters_tendons for member, _ in placed):
            self._tendon_state = store.zeros("filter/tendons", len(drives))
        self._find_compensation(placed, len(channels), device)

    def _find_compensation(self, placed: list[tuple[Member, Offsets]], dofs: int, device: wp.Device) -> None:
        table = [Compensation() for _ in range(dofs)]
        for row in table:
            row.limit = _EFFORT_LIMIT
        for member, at in placed:
            for name, dof in member.part.joints.items():
                row, drive = table[at.dof + dof], member.part.drives[name]
                row.limit = _EFFORT_LIMIT if drive.shared_limit is None else drive.shared_limit
                row.is_on = bool(drive.compensates)
        if any(row.limit != _EFFORT_LIMIT for row in table):
            self._compensation = wp.array(table, Compensation, device=device)

    def command(self, joint: str, command: str) -> str:
        """What is left of a joint's command when it reaches the actuator."""
        if self._paths is not None:
            command = self._code.call(_clamp_joint, self._paths, joint, command)
        if self._joint_state is not None:
            command = self._code.call(_filter_joint, self._paths, self._joint_state, "w", joint, command)
        return command

    def other_efforts(self, joint: str) -> tuple[str, str]:
        """The tendons' effort on a joint, and its gravity compensation with the limit on all its efforts."""
        call, pull, compensation = self._code.call, "0.0", f"wp.vec2(0.0, {_EFFORT_LIMIT})"
        if self._tendon_motors is not None:
            pull = call(_pull, self._asset, self._tendon_motors, self._ctrl, "w", joint)
        if self._compensation is not None:
            compensation = call(_compensate, self._asset, self._compensation, "w", joint)
        return pull, compensation

    def before_actuators(self) -> list[Inline]:
        if self._tendon_state is None:
            return []
        arrays = self._tendon_motors, self._tendon_state, self._ctrl
        return [each(self._tendon_state.shape[1], self._code.call(_filter_tendon, self._asset, *arrays, "w", "k"))]

    def restore_defaults(self) -> list[Inline]:
        """Start each filter from its default target."""
        starts = {_start_joint: [self._joint_state], _start_tendon: [self._tendon_motors, self._tendon_state]}
        return [
            each(arrays[-1].shape[1], self._code.call(start, self._asset, *arrays, "w", "k"))
            for start, arrays in starts.items()
            if arrays[-1] is not None
        ]
