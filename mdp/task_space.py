"""Actions that move a frame of the robot. Each sets its goal once per env step, and follows it at every physics step.

Goals are in the root's frame. The actions are a position or its change (3), the change of a pose as a translation and
a rotation vector (6), or a position and an xyzw quaternion (7).
"""

import enum
from typing import Any

import torch
import warp as wp

from warpenv.assets import Asset, dynamics, reads, writes
from warpenv.assets.columns import joint_column
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import (
    NOT_NEGATIVE,
    POSITIVE,
    needs,
    number,
    parameter,
    position_drives,
    require_of_each,
    require_that,
)
from warpenv.mdp.geometry import rotation_vector, turn_by

MAX_JOINTS = 12
"""Of the operational-space controller, which factorises their mass matrix."""

_Actions: Any = wp.types.vector(7, float)
_Factor: Any = wp.types.matrix((MAX_JOINTS, MAX_JOINTS), float)
_Whitened: Any = wp.types.matrix((MAX_JOINTS, 6), float)
_STIFFNESS = wp.spatial_vector(100.0, 100.0, 100.0, 100.0, 100.0, 100.0)
_ROUNDS = 3


class CommandType(enum.IntEnum):
    POSITION = 0
    POSE = 1


def _size(term: WarpTerm) -> int:
    if term.command_type == CommandType.POSITION:
        return 3
    return 6 if term.use_relative_mode else 7


def _moves_frame(term: WarpTerm) -> None:
    """The joints lie between the root and the frame, and only numbers that may differ by joint do."""
    asset = term.env.scene[term.params["asset"]]
    frame, bodies = term.element("frame"), list(asset.elements["body"].values())
    body = bodies[-1 - frame] if frame < 0 else term.env.scene.sites[list(asset.elements["site"].values())[frame]][0]
    carried = [term.env.scene.carried_by(dof) for dof in term.ids]
    advice = "Select the arm's own with joints=."
    require_of_each(term, torch.tensor([body in own for own in carried]), f"does not move the frame. {advice}")
    problem = "moves the root, in whose frame the goal is. Leave it out, or put a fixed body above it."
    require_of_each(term, torch.tensor([bodies[0] not in own for own in carried]), problem)
    for name in term.numbers.keys() & term.func.input_types.keys() - {"nullspace_stiffness"}:
        require_that(term, name, number(term, name) == number(term, name)[0], "the same for all joints")
    if "scale" in term.numbers and term.numbers["scale"].tensor.shape[1] != _size(term):
        raise ValueError("That would change the number of actions.")


@wp.func
def _goal(now: wp.transform, actions: _Actions, use_relative_mode: bool) -> wp.transform:
    position, turn = wp.vec3(actions[0], actions[1], actions[2]), wp.vec3(actions[3], actions[4], actions[5])
    if use_relative_mode:
        return wp.transform(now.p + position, turn_by(turn) * now.q)
    given = wp.quat(turn, actions[6])
    return wp.transform(position, wp.where(wp.length(given) > 1e-6, wp.normalize(given), now.q))


@wp.func
def _controlled(vector: wp.spatial_vector, command_type: int) -> wp.spatial_vector:
    """Without its angular part, if only the position is controlled."""
    return wp.where(command_type == CommandType.POSE, vector, wp.spatial_vector(wp.spatial_top(vector), wp.vec3()))


@wp.func
def _error(asset: Asset, w: int, frame: int, goal: wp.transform, command_type: int) -> wp.spatial_vector:
    now = reads.frame_pose_b(asset, w, frame)
    return _controlled(wp.spatial_vector(goal.p - now.p, rotation_vector(goal.q, now.q)), command_type)


@wp.func
def _solve(gram: wp.spatial_matrix, damping: float, right: wp.spatial_vector) -> wp.spatial_vector:
    """Solve (gram + damping^2) x = right by elimination. A direction in which nothing can move gets 0."""
    rows = gram + damping * damping * wp.identity(6, dtype=float)
    x = right
    inverses, least = wp.spatial_vector(), 1e-7 * wp.trace(rows)
    for k in range(6):
        inverses[k] = wp.where(rows[k, k] > least, 1.0 / rows[k, k], 0.0)
        for later in range(k + 1, 6):
            share = rows[later, k] * inverses[k]
            rows[later] = rows[later] - share * rows[k]
            x[later] -= share * x[k]
    for k in range(5, -1, -1):
        for later in range(k + 1, 6):
            x[k] -= rows[k, later] * x[later]
        x[k] *= inverses[k]
    return x


# Differential inverse kinematics


@wp.struct
class _Lever:
    """One joint's part in a step of the inverse kinematics."""

    column: wp.spatial_vector
    room: wp.vec2
    step: float
    """It is final once the joint has stopped at a limit, and its column is then zero."""


@wp.func
def _measure_levers(
    w: int, asset: Asset, joint: int, index: int, frame: int, command_type: int, scratch: wp.array2d[_Lever]
) -> None:
    lever = _Lever()
    lever.column = _controlled(dynamics.frame_jacobian_b(asset, w, frame, joint), command_type)
    lever.room = reads.soft_joint_pos_limits(asset, w, joint) - wp.vec2(reads.joint_pos(asset, w, joint))
    lever.step = wp.clamp(0.0, lever.room[0], lever.room[1])
    scratch[w, index] = lever


@wp.func
def _find_steps(
    w: int,
    asset: Asset,
    frame: int,
    command_type: int,
    lambda_val: float,
    max_joint_step: float,
    state: wp.array[wp.transform],
    scratch: wp.array2d[_Lever],
) -> None:
    """Damped least squares. A joint that would pass a limit stops there, and the others are solved for again."""
    error, joints = _error(asset, w, frame, state[w], command_type), scratch.shape[1]
    rounds, stopped = int(0), bool(True)
    while stopped and rounds < _ROUNDS:
        rounds, stopped = rounds + 1, bool(False)
        gram, largest = wp.spatial_matrix(), float(max_joint_step)
        for k in range(joints):
            gram += wp.outer(scratch[w, k].column, scratch[w, k].column)
        pull = _solve(gram, lambda_val, error)
        for k in range(joints):
            largest = wp.max(largest, wp.abs(wp.dot(scratch[w, k].column, pull)))
        share = wp.where(largest > max_joint_step, max_joint_step / largest, 1.0)
        error *= share
        for k in range(joints):
            lever = scratch[w, k]
            if wp.length_sq(lever.column) > 0.0:
                wanted = share * wp.dot(lever.column, pull)
                lever.step = wp.clamp(wanted, lever.room[0], lever.room[1])
                if lever.step != wanted:
                    error -= lever.step * lever.column
                    lever.column = wp.spatial_vector()
                    stopped = True
                scratch[w, k] = lever


@wp.func
def _aim_joint(
    w: int, asset: Asset, joint: int, index: int, gravity_compensation: bool, scratch: wp.array2d[_Lever]
) -> None:
    writes.set_joint_position_target(asset, w, joint, reads.joint_pos(asset, w, joint) + scratch[w, index].step)
    effort = float(0.0)
    if gravity_compensation:
        effort = dynamics.gravity_effort(asset, w, joint)
    writes.set_joint_effort_target(asset, w, joint, effort)


@hooks(
    size=_size,
    substep=[_measure_levers, _find_steps, _aim_joint],
    check=needs(_moves_frame, position_drives, lambda_val=NOT_NEGATIVE, max_joint_step=POSITIVE),
)
@wp.func
def DifferentialInverseKinematicsAction(
    w: int,
    asset: Asset,
    joint: int,
    index: int,
    common: _Actions,
    frame: int,
    state: wp.array[wp.transform],
    scratch: wp.array2d[_Lever],
    command_type: int = CommandType.POSE,
    use_relative_mode: bool = False,
    lambda_val: float = 0.01,
    max_joint_step: float = 0.5,
    gravity_compensation: bool = True,
) -> None:
    """The joints' position targets are their positions plus the damped least-squares step towards the goal."""
    if index == 0:
        state[w] = _goal(reads.frame_pose_b(asset, w, frame), common, use_relative_mode)


# Operational-space control


@wp.struct
class _Axis:
    """One joint's part in the controller. `twist` and `momentum` are about the frame, in the root's axes."""

    twist: wp.spatial_vector
    momentum: wp.spatial_vector
    dof: int
    armature: float
    velocity: float
    posture: float
    """The acceleration that draws it towards its default position."""


@wp.func
def _inertia_between(one: _Axis, other: _Axis) -> float:
    """An entry of the mass matrix. All the joints lie on one chain, whose later DOFs are further out."""
    entry = wp.where(one.dof < other.dof, wp.dot(one.twist, other.momentum), wp.dot(other.twist, one.momentum))
    return entry + wp.where(one.dof == other.dof, one.armature, 0.0)


@wp.func
def _measure_axes(
    w: int,
    asset: Asset,
    joint: int,
    index: int,
    frame: int,
    nullspace_stiffness: float,
    nullspace_damping_ratio: float,
    scratch: wp.array2d[_Axis],
) -> None:
    axis, point, root = _Axis(), reads.frame_pose_w(asset, w, frame).p, reads.root_quat_w(asset, w)
    axis.dof = joint_column(asset, joint)
    axis.twist = dynamics.turned_into(root, dynamics.twist(asset, w, axis.dof, point))
    axis.momentum = dynamics.turned_into(root, dynamics.momentum(asset, w, axis.dof, point))
    axis.armature = reads.joint_armature(asset, w, joint)
    axis.velocity = reads.joint_vel(asset, w, joint)
    offset = reads.default_joint_pos(asset, w, joint) - reads.joint_pos(asset, w, joint)
    damping = 2.0 * nullspace_damping_ratio * wp.sqrt(nullspace_stiffness)
    axis.posture = nullspace_stiffness * offset - damping * axis.velocity
    scratch[w, index] = axis


@wp.func
def _mobility(axes: wp.array2d[_Axis], w: int, command_type: int) -> wp.spatial_matrix:
    """J M^-1 J^T, as Z^T Z with Z = L^-1 J^T, where L is the mass matrix's Cholesky factor."""
    factor, whitened, mobility = _Factor(), _Whitened(), wp.spatial_matrix()
    for row in range(axes.shape[1]):
        z = _controlled(axes[w, row].twist, command_type)
        for column in range(row + 1):
            entry = _inertia_between(axes[w, row], axes[w, column])
            for k in range(column):
                entry -= factor[row, k] * factor[column, k]
            if column < row:
                factor[row, column] = entry / factor[column, column]
                z -= factor[row, column] * whitened[column]
            else:
                factor[row, row] = wp.sqrt(wp.max(entry, 1e-12))
        z /= factor[row, row]
        whitened[row] = z
        mobility += wp.outer(z, z)
    return mobility


@wp.func
def _find_wrench(
    w: int,
    asset: Asset,
    frame: int,
    command_type: int,
    motion_stiffness_task: wp.spatial_vector,
    motion_damping_ratio_task: float,
    inertial_dynamics_decoupling: bool,
    lambda_val: float,
    state: wp.array[wp.transform],
    scratch: wp.array2d[_Axis],
    scratch_wrench: wp.array[wp.spatial_vector],
) -> None:
    """The spring's wrench, less the one that cancels what the posture would do to the frame."""
    velocity, drift = wp.spatial_vector(), wp.spatial_vector()
    for k in range(scratch.shape[1]):
        velocity += scratch[w, k].twist * scratch[w, k].velocity
        drift += scratch[w, k].twist * scratch[w, k].posture
    spring = wp.cw_mul(motion_stiffness_task, _error(asset, w, frame, state[w], command_type))
    for k in range(6):
        spring[k] -= 2.0 * motion_damping_ratio_task * wp.sqrt(motion_stiffness_task[k]) * velocity[k]
    spring = _controlled(spring, command_type)
    acceleration = wp.where(inertial_dynamics_decoupling, spring, wp.spatial_vector()) - _controlled(
        drift, command_type
    )
    wrench = _solve(_mobility(scratch, w, command_type), lambda_val, acceleration)
    scratch_wrench[w] = wp.where(inertial_dynamics_decoupling, wrench, wrench + spring)


@wp.func
def _drive_joint(
    w: int,
    asset: Asset,
    joint: int,
    index: int,
    gravity_compensation: bool,
    scratch: wp.array2d[_Axis],
    scratch_wrench: wp.array[wp.spatial_vector],
) -> None:
    effort = wp.dot(scratch[w, index].twist, scratch_wrench[w])
    for k in range(scratch.shape[1]):
        effort += _inertia_between(scratch[w, index], scratch[w, k]) * scratch[w, k].posture
    if gravity_compensation:
        effort += dynamics.gravity_effort(asset, w, joint)
    writes.set_joint_effort_target(asset, w, joint, effort)


def _effort_drives(term: WarpTerm) -> None:
    if len(term.names) > MAX_JOINTS:
        raise ValueError(f"It drives {MAX_JOINTS} joints at most, not {len(term.names)}.")
    complaint = "has a position drive, which would fight the controller. Give its actuator stiffness=0."
    require_of_each(term, parameter(term, "stiffness") == 0, complaint)


def _stable(term: WarpTerm) -> None:
    """Where a gain acts on a unit mass, the bound is that of an explicit actuator."""
    dt, gains = term.env.cfg.dt, {"nullspace_stiffness": "nullspace_damping_ratio"}
    if term.inertial_dynamics_decoupling:
        gains["motion_stiffness_task"] = "motion_damping_ratio_task"
    for stiffness, ratio in gains.items():
        turn = number(term, stiffness).sqrt() * dt
        wording = f"lower, or it would oscillate ever more at dt={dt:g} with this {ratio}"
        require_that(term, stiffness, turn * (turn + 4 * number(term, ratio)) < 4, wording)


_GAINS = dict.fromkeys(
    ["motion_stiffness_task", "motion_damping_ratio_task", "nullspace_stiffness", "nullspace_damping_ratio"],
    NOT_NEGATIVE,
)


@hooks(
    size=_size,
    substep=[_measure_axes, _find_wrench, _drive_joint],
    check=needs(_moves_frame, _effort_drives, needs(lambda_val=NOT_NEGATIVE, **_GAINS), _stable),
)
@wp.func
def OperationalSpaceControllerAction(
    w: int,
    asset: Asset,
    joint: int,
    index: int,
    common: _Actions,
    frame: int,
    state: wp.array[wp.transform],
    scratch: wp.array2d[_Axis],
    scratch_wrench: wp.array[wp.spatial_vector],
    command_type: int = CommandType.POSE,
    use_relative_mode: bool = False,
    motion_stiffness_task: wp.spatial_vector = _STIFFNESS,
    motion_damping_ratio_task: float = 1.0,
    inertial_dynamics_decoupling: bool = True,
    gravity_compensation: bool = True,
    nullspace_stiffness: float = 10.0,
    nullspace_damping_ratio: float = 1.0,
    lambda_val: float = 0.01,
) -> None:
    """Efforts that tie the frame to the goal by a damped spring, and draw the rest of the arm to its default pose."""
    if index == 0:
        state[w] = _goal(reads.frame_pose_b(asset, w, frame), common, use_relative_mode)
