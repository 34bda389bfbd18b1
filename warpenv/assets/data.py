"""An asset's state for torch code. Every attribute is a `View`, with `.torch` and `.warp`.

Shapes are (envs, ...) for the root and (envs, bodies, joints, tendons or sites, ...) otherwise. Units and frames are
those of the functions of the same name in `warpenv.assets.reads`.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NoReturn

import warp as wp

from warpenv.assets import dynamics, reads
from warpenv.core.names import unknown
from warpenv.core.read import Reader
from warpenv.core.view import View

_POS, _QUAT, _LIN, _ANG = slice(0, 3), slice(3, 7), slice(0, 3), slice(3, 6)


@dataclasses.dataclass
class Fresh:
    """A window on the solver's own memory: no copy, and always current.

    Where an asset's columns are not evenly spaced in that memory (a ball joint between hinges), each read gathers them.
    """

    array: str
    kind: str
    part: slice | int | None = None

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, data: "Data | None", owner: type) -> Any:
        if data is None:
            return self
        array = data.arrays[self.array]
        columns = data.columns[self.kind]
        span = data.spans[self.kind]
        tensor = array.torch[:, columns.torch if span is None else span]
        dtype = array.warp.dtype
        if self.part is not None:
            tensor = tensor[..., self.part]
            dtype = wp.float32 if isinstance(self.part, int) else wp.quat if self.part == _QUAT else wp.vec3
        view = View(tensor, dtype)
        if span is not None:
            vars(data)[self._name] = view
        return view


@dataclasses.dataclass
class Derived:
    """Computed from fresh state on every read, into new memory, by the function that terms call inline."""

    function: wp.Function

    def __get__(self, data: "Data | None", owner: type) -> Any:
        return self if data is None else data.evaluate(self.function)


class Jacobian(Derived):
    """Its function gives one column. Shape (envs, bodies or sites, 6, DOFs)."""

    def __get__(self, data: "Data | None", owner: type) -> Any:
        return self if data is None else View(data.evaluate(self.function).torch.mT)


class Data:
    """`columns` says, per kind ("root", "body", "joint", "coord" and so on), which columns of `arrays` are ours."""

    def __init__(self, handle: Any, arrays: Mapping[str, View], columns: Mapping[str, list[int]]) -> None:
        state = arrays["joint_q"].torch
        ids = {kind: wp.array(ids, dtype=int, device=str(state.device)) for kind, ids in columns.items()}
        self.arrays, self.columns = arrays, {kind: View(array) for kind, array in ids.items()}
        self.spans = {kind: ids[0] if kind == "root" else _span(ids) for kind, ids in columns.items()}
        self.evaluate = Reader(handle, ids, len(state), state.device)

    def __getattr__(self, name: str) -> NoReturn:
        known = [name for name in dir(type(self)) if not name.startswith("_")]
        raise AttributeError(unknown("quantity", name, known))

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(type(self), name):
            raise AttributeError(f"Assigning to {name} would not reach the simulation. Use the asset's writers.")
        super().__setattr__(name, value)


def _span(ids: list[int]) -> slice | None:
    if len(ids) < 2:
        return slice(ids[0], ids[0] + 1) if ids else slice(0, 0)
    step = ids[1] - ids[0]
    return slice(ids[0], ids[-1] + 1, step) if step > 0 and ids == list(range(ids[0], ids[-1] + 1, step)) else None


class BodyData(Data):
    """Short names mean the link for poses, and the centre of mass for velocities."""

    body_link_pose_w = Fresh("body_q", "body")
    body_pos_w = Fresh("body_q", "body", _POS)
    body_quat_w = Fresh("body_q", "body", _QUAT)
    body_com_vel_w = Fresh("body_qd", "body")
    body_lin_vel_w = Fresh("body_qd", "body", _LIN)
    body_ang_vel_w = Fresh("body_qd", "body", _ANG)
    body_mass = Fresh("body_mass", "body")
    body_com_pos_b = Fresh("body_com", "body")
    body_inertia = Fresh("body_inertia", "body")

    body_com_pose_w = Derived(reads.body_com_pose_w)
    body_link_vel_w = Derived(reads.body_link_vel_w)
    body_projected_gravity_b = Derived(reads.body_projected_gravity_b)
    body_friction = Derived(reads.body_friction)
    body_scale = Derived(reads.body_scale)

    site_pose_w = Derived(reads.site_pose_w)
    site_pos_w = Derived(reads.site_pos_w)
    site_quat_w = Derived(reads.site_quat_w)
    site_vel_w = Derived(reads.site_vel_w)
    site_lin_vel_b = Derived(reads.site_lin_vel_b)
    site_ang_vel_b = Derived(reads.site_ang_vel_b)


class CollectionData(BodyData):
    default_body_pose = Derived(reads.default_body_pose)
    default_body_vel = Derived(reads.default_body_vel)


class RootData(BodyData):
    root_link_pose_w = Fresh("body_q", "root")
    root_pos_w = Fresh("body_q", "root", _POS)
    root_quat_w = Fresh("body_q", "root", _QUAT)
    root_com_vel_w = Fresh("body_qd", "root")
    root_lin_vel_w = Fresh("body_qd", "root", _LIN)
    root_ang_vel_w = Fresh("body_qd", "root", _ANG)

    root_com_pose_w = Derived(reads.root_com_pose_w)
    root_link_vel_w = Derived(reads.root_link_vel_w)
    root_lin_vel_b = Derived(reads.root_lin_vel_b)
    root_link_lin_vel_b = Derived(reads.root_link_lin_vel_b)
    root_ang_vel_b = Derived(reads.root_ang_vel_b)
    projected_gravity_b = Derived(reads.projected_gravity_b)
    root_height = Derived(reads.root_height)
    heading_w = Derived(reads.heading_w)
    default_root_pose = Derived(reads.default_root_pose)
    default_root_vel = Derived(reads.default_root_vel)


class ArticulationData(RootData):
    """Joints are the hinges and slides, in the order of `joint_names`. DOFs are those of `dof_names`."""

    joint_pos = Fresh("joint_q", "coord")
    joint_vel = Fresh("joint_qd", "joint")
    default_joint_pos = Fresh("default_q", "coord")
    default_joint_vel = Fresh("default_qd", "joint")
    joint_pos_target = Fresh("command", "joint", 0)
    joint_vel_target = Fresh("command", "joint", 1)
    joint_effort_target = Fresh("command", "joint", 2)
    computed_effort = Fresh("computed_effort", "joint")
    applied_effort = Fresh("applied_effort", "joint")
    joint_stiffness = Fresh("stiffness", "joint")
    joint_damping = Fresh("damping", "joint")
    joint_armature = Fresh("joint_armature", "joint")
    joint_friction_coeff = Fresh("joint_friction", "joint")
    joint_vel_limits = Fresh("joint_velocity_limit", "joint")
    joint_effort_limits = Fresh("joint_effort_limit", "joint")
    fixed_tendon_stiffness = Fresh("tendon_stiffness", "tendon")
    fixed_tendon_damping = Fresh("tendon_damping", "tendon")
    fixed_tendon_pos_limits = Fresh("tendon_range", "tendon")

    joint_acc = Derived(reads.joint_acc)
    joint_pos_limits = Derived(reads.joint_pos_limits)
    soft_joint_pos_limits = Derived(reads.soft_joint_pos_limits)
    fixed_tendon_length = Derived(reads.fixed_tendon_length)
    fixed_tendon_velocity = Derived(reads.fixed_tendon_velocity)
    fixed_tendon_pos_target = Derived(reads.fixed_tendon_pos_target)
    fixed_tendon_rest_length = Derived(reads.fixed_tendon_rest_length)

    dof_vel = Fresh("joint_qd", "dof")
    body_link_jacobian_w = Jacobian(dynamics.body_link_jacobian_w)
    body_link_jacobian_b = Jacobian(dynamics.body_link_jacobian_b)
    body_com_jacobian_w = Jacobian(dynamics.body_com_jacobian_w)
    site_jacobian_w = Jacobian(dynamics.site_jacobian_w)
    site_jacobian_b = Jacobian(dynamics.site_jacobian_b)
    mass_matrix = Derived(dynamics.mass_matrix)
    gravity_compensation_forces = Derived(dynamics.gravity_compensation_forces)
