"""Termination terms. One that takes a joint or body fires if it holds for any of its selection."""

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.managers.commands import Command
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp import rewards
from warpenv.mdp.checks import POSITIVE, needs, one_body, ordered_ranges, pose_command, velocity_limits
from warpenv.mdp.geometry import excess
from warpenv.sensors import Contacts


def _timed(term: WarpTerm) -> None:
    if term.env.commands[term.params["command"]].cfg.resampling_time_range is None:
        raise ValueError(f"The command {term.params['command']!r} has no resampling_time_range, so this never fires.")


@hooks(check=needs(_timed, num_resamples=POSITIVE))
@wp.func
def command_resample(w: int, command: Command, state: wp.array[int], num_resamples: int = 1) -> bool:
    """The command's timer runs out in this step, for the `num_resamples`-th time in the episode."""
    if command.steps_left[w] == 1:
        state[w] = state[w] + 1
    return state[w] >= num_resamples


@hooks(check=needs(one_body, pose_command))
@wp.func
def pose_command_success(
    w: int, asset: Asset, command: Command, body: int, position_threshold: float, orientation_threshold: float
) -> bool:
    near = rewards.position_command_error(w, asset, command, body) < position_threshold
    return near and rewards.orientation_command_error(w, asset, command, body) < orientation_threshold


@hooks(check=needs(limit_angle=("in radians, from 0 to pi", lambda x: (x >= 0) & (x <= wp.pi))))
@wp.func
def bad_orientation(w: int, asset: Asset, limit_angle: float) -> bool:
    """The root's z axis is tilted further than `limit_angle` [rad] from straight up."""
    return wp.acos(-reads.projected_gravity_b(asset, w)[2]) > limit_angle


@wp.func
def root_height_below_minimum(w: int, asset: Asset, minimum_height: float) -> bool:
    return reads.root_height(asset, w) < minimum_height


@wp.func
def joint_pos_out_of_limit(w: int, asset: Asset, joint: int) -> bool:
    """Beyond the soft limits."""
    return rewards.joint_pos_limits(w, asset, joint) > 0.0


@hooks(check=ordered_ranges)
@wp.func
def joint_pos_out_of_manual_limit(w: int, asset: Asset, joint: int, bounds: wp.vec2) -> bool:
    return excess(reads.joint_pos(asset, w, joint), bounds) > 0.0


@hooks(check=velocity_limits)
@wp.func
def joint_vel_out_of_limit(w: int, asset: Asset, joint: int) -> bool:
    return wp.abs(reads.joint_vel(asset, w, joint)) > reads.joint_vel_limits(asset, w, joint)


@wp.func
def joint_vel_out_of_manual_limit(w: int, asset: Asset, joint: int, max_velocity: float) -> bool:
    return wp.abs(reads.joint_vel(asset, w, joint)) > max_velocity


@wp.func
def joint_effort_out_of_limit(w: int, asset: Asset, joint: int) -> bool:
    """The actuator was asked for more than it could give."""
    return rewards.applied_torque_limits(w, asset, joint) > 0.0


@wp.func
def illegal_contact(w: int, sensor: Contacts, body: int, threshold: float = 1.0) -> bool:
    return rewards.undesired_contacts(w, sensor, body, threshold)
