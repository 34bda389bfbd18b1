"""Action terms. Each sets targets once per env step; the actuators follow them at every physics step."""

import warp as wp

from warpenv.assets import Asset, reads, writes
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import (
    SHARE,
    gripper_drives,
    limited_joints,
    motor_tendons,
    needs,
    position_drives,
    servo_tendons,
    velocity_drives,
)


@wp.func
def JointEffortAction(w: int, asset: Asset, joint: int, value: float) -> None:
    writes.set_joint_effort_target(asset, w, joint, value)


@wp.func
def _default_position(w: int, asset: Asset, joint: int, use_default_offset: bool) -> float:
    return wp.where(use_default_offset, reads.default_joint_pos(asset, w, joint), 0.0)


@hooks(offset=_default_position, check=position_drives)
@wp.func
def JointPositionAction(w: int, asset: Asset, joint: int, value: float, use_default_offset: bool = True) -> None:
    writes.set_joint_position_target(asset, w, joint, value)


@wp.func
def _default_velocity(w: int, asset: Asset, joint: int, use_default_offset: bool) -> float:
    return wp.where(use_default_offset, reads.default_joint_vel(asset, w, joint), 0.0)


@hooks(offset=_default_velocity, check=velocity_drives)
@wp.func
def JointVelocityAction(w: int, asset: Asset, joint: int, value: float, use_default_offset: bool = True) -> None:
    writes.set_joint_velocity_target(asset, w, joint, value)


@hooks(check=position_drives)
@wp.func
def RelativeJointPositionAction(w: int, asset: Asset, joint: int, value: float) -> None:
    """The target is the position at the start of the env step, plus the value."""
    writes.set_joint_position_target(asset, w, joint, reads.joint_pos(asset, w, joint) + value)


@wp.func
def _between_limits(w: int, asset: Asset, joint: int, value: float) -> float:
    limits = reads.soft_joint_pos_limits(asset, w, joint)
    return 0.5 * (limits[0] + limits[1] + wp.clamp(value, -1.0, 1.0) * (limits[1] - limits[0]))


@hooks(check=needs(limited_joints, position_drives))
@wp.func
def JointPositionToLimitsAction(w: int, asset: Asset, joint: int, value: float) -> None:
    """-1 is the lower soft limit and 1 the upper one."""
    writes.set_joint_position_target(asset, w, joint, _between_limits(w, asset, joint, value))


@wp.func
def _hold_position(w: int, asset: Asset, joint: int) -> None:
    writes.set_joint_position_target(asset, w, joint, reads.joint_pos(asset, w, joint))


@hooks(reset=_hold_position, check=needs(limited_joints, position_drives, alpha=SHARE))
@wp.func
def EMAJointPositionToLimitsAction(w: int, asset: Asset, joint: int, value: float, alpha: float = 1.0) -> None:
    """Moves the target by the share `alpha` of the way, starting each episode from the joint's position."""
    target = wp.lerp(reads.joint_pos_target(asset, w, joint), _between_limits(w, asset, joint, value), alpha)
    limits = reads.soft_joint_pos_limits(asset, w, joint)
    writes.set_joint_position_target(asset, w, joint, wp.clamp(target, limits[0], limits[1]))


@hooks(reset=_hold_position, check=position_drives)
@wp.func
def IncrementalJointPositionAction(w: int, asset: Asset, joint: int, value: float) -> None:
    """Adds to the last target, within the soft limits. Each episode starts from the joint's position."""
    target, limits = reads.joint_pos_target(asset, w, joint) + value, reads.soft_joint_pos_limits(asset, w, joint)
    writes.set_joint_position_target(asset, w, joint, wp.clamp(target, limits[0], limits[1]))


@hooks(check=gripper_drives)
@wp.func
def GripperAction(w: int, asset: Asset, joint: int, common: float, open_command: float, close_command: float) -> None:
    """One action for all joints: -1 closes, 1 opens, and the targets are linear in between."""
    share = 0.5 * (wp.clamp(common, -1.0, 1.0) + 1.0)
    writes.set_joint_position_target(asset, w, joint, wp.lerp(close_command, open_command, share))


@hooks(check=gripper_drives)
@wp.func
def BinaryJointPositionAction(
    w: int, asset: Asset, joint: int, common: float, open_command: float, close_command: float
) -> None:
    """One action for all joints: a negative one closes."""
    writes.set_joint_position_target(asset, w, joint, wp.where(common < 0.0, close_command, open_command))


@hooks(check=velocity_drives)
@wp.func
def BinaryJointVelocityAction(
    w: int, asset: Asset, joint: int, common: float, open_command: float, close_command: float
) -> None:
    writes.set_joint_velocity_target(asset, w, joint, wp.where(common < 0.0, close_command, open_command))


@hooks(check=gripper_drives)
@wp.func
def AbsBinaryJointPositionAction(
    w: int,
    asset: Asset,
    joint: int,
    common: float,
    open_command: float,
    close_command: float,
    threshold: float = 0.5,
    positive_threshold: bool = True,
) -> None:
    """Opens above `threshold`, or below it if `positive_threshold` is false."""
    opens = wp.where(positive_threshold, common > threshold, common < threshold)
    writes.set_joint_position_target(asset, w, joint, wp.where(opens, open_command, close_command))


@hooks(check=servo_tendons)
@wp.func
def FixedTendonPositionAction(w: int, asset: Asset, tendon: int, value: float) -> None:
    writes.set_fixed_tendon_position_target(asset, w, tendon, value)


@hooks(check=motor_tendons)
@wp.func
def FixedTendonEffortAction(w: int, asset: Asset, tendon: int, value: float) -> None:
    writes.set_fixed_tendon_effort_target(asset, w, tendon, value)


@wp.func
def _note_joint(w: int, joint: int, index: int, state: wp.array2d[int]) -> None:
    state[w, index] = joint


def _three_joints(term: WarpTerm) -> None:
    if len(term.names) != 3:
        raise ValueError(f"joints= must be the x slide, the y slide and the yaw hinge, not {', '.join(term.names)}.")


@hooks(reset=_note_joint, check=needs(_three_joints, velocity_drives))
@wp.func
def NonHolonomicAction(w: int, asset: Asset, joint: int, index: int, common: wp.vec2, state: wp.array2d[int]) -> None:
    """(forward speed, yaw rate) for a base on `joints=[x slide, y slide, yaw hinge]`, in that order."""
    yaw = reads.joint_pos(asset, w, state[w, 2])
    velocities = wp.vec3(common[0] * wp.cos(yaw), common[0] * wp.sin(yaw), common[1])
    writes.set_joint_velocity_target(asset, w, joint, velocities[index])
