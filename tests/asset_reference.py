"""Independent answers for the asset tests: frames in plain torch, and motion in C MuJoCo. Neither uses warpenv."""

import mujoco
import numpy as np
import torch


def matrix(quat):
    """Rodrigues' formula for xyzw quaternions."""
    (x, y, z, w), zero = quat.unbind(-1), torch.zeros_like(quat[..., 0])
    cross = torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3))
    return torch.eye(3) + 2 * w[..., None, None] * cross + 2 * cross @ cross


def rotate(quat, vector):
    return (matrix(quat) @ vector[..., None])[..., 0]


def unrotate(quat, vector):
    return (matrix(quat).mT @ vector[..., None])[..., 0]


def derived(pose, velocity, com, gravity):
    """All that follows from the bodies' link poses, COM velocities and local COMs. The root is the first body."""
    (pos, quat), (lin, ang) = pose.split([3, 4], -1), velocity.split(3, -1)
    offset = rotate(quat, com)
    link_lin = lin - torch.linalg.cross(ang, offset)
    gravity = torch.tensor(gravity, dtype=pose.dtype)
    bodies = {
        "link_pose_w": pose,
        "pos_w": pos,
        "quat_w": quat,
        "com_vel_w": velocity,
        "lin_vel_w": lin,
        "ang_vel_w": ang,
        "com_pose_w": torch.cat([pos + offset, quat], -1),
        "link_vel_w": torch.cat([link_lin, ang], -1),
    }
    down, forward = unrotate(quat, gravity / gravity.norm()), matrix(quat)[:, 0, :, 0]
    return {
        **{f"body_{name}": value for name, value in bodies.items()},
        **{f"root_{name}": value[:, 0] for name, value in bodies.items()},
        "body_projected_gravity_b": down,
        "projected_gravity_b": down[:, 0],
        "root_lin_vel_b": unrotate(quat, lin)[:, 0],
        "root_link_lin_vel_b": unrotate(quat, link_lin)[:, 0],
        "root_ang_vel_b": unrotate(quat, ang)[:, 0],
        "heading_w": torch.atan2(forward[:, 1], forward[:, 0]),
    }


def wrench_in_link(pose, com, force, torque, position, is_global):
    """The force, and the torque about the COM, in link axes. `position` may be None."""
    pos, quat = pose.split([3, 4], -1)
    if position is not None:
        torque = torque + torch.linalg.cross(position - pos - rotate(quat, com) if is_global else position, force)
    return (unrotate(quat, force), unrotate(quat, torque)) if is_global else (force, torque)


class Twin:
    """One world of a file in C MuJoCo, with a PD drive on each scalar joint and the writers' names."""

    def __init__(self, path, dt, gravity, stiffness=0.0, damping=0.0):
        spec = mujoco.MjSpec.from_file(str(path))
        spec.option.timestep, spec.option.gravity = dt, gravity
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        scalar = [j for j in spec.joints if j.type in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)]
        for joint in scalar:  # Its control is an effort, from which the bias takes the PD terms.
            drive = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            drive.biastype, drive.biasprm[1:3] = mujoco.mjtBias.mjBIAS_AFFINE, (-stiffness, -damping)
        for body in spec.bodies:
            body.simple = False
        self.model = model = spec.compile()
        model.body_sameframe[:] = model.geom_sameframe[:] = 0
        self.data = mujoco.MjData(model)
        self.joints = [model.joint(joint.name).id for joint in scalar]
        self.coords, self.dofs = model.jnt_qposadr[self.joints], model.jnt_dofadr[self.joints]
        self.drives = slice(model.nu - len(scalar), model.nu)
        self.targets = np.zeros((3, len(scalar)))
        if self.drives.start:
            self.set_fixed_tendon_position_target(self.tendons()[0])

    def step(self, steps=1):
        model, data = self.model, self.data
        _, stiffness, damping = -model.actuator_biasprm[self.drives, :3].T
        position, velocity, effort = self.targets
        data.ctrl[self.drives] = stiffness * (position + model.qpos0[self.coords]) + damping * velocity + effort
        mujoco.mj_setConst(model, mujoco.MjData(model))
        mujoco.mj_step(model, data, steps)
        return self

    def bodies(self):
        """Link poses (xyzw) and COM velocities (linear, angular) of all bodies."""
        model, data = self.model, self.data
        mujoco.mj_forward(model, data)
        velocities = np.zeros((model.nbody, 6))
        for body, velocity in enumerate(velocities):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, body, velocity, 0)
        return np.hstack([data.xpos, np.roll(data.xquat, -1, 1)])[1:], np.roll(velocities, 3, 1)[1:]

    def tendons(self):
        mujoco.mj_forward(self.model, self.data)
        return self.data.ten_length.copy(), self.data.ten_velocity.copy()

    def joint_wrench(self, name):
        """What the parent exerts on a body now, in the link's axes and about the anchor of its last joint."""
        model, data, body = self.model, self.data, self.model.body(name)
        mujoco.mj_forward(model, data)
        mujoco.mj_rnePostConstraint(model, data)
        torque, force = np.split(data.cfrc_int[body.id], 2)
        axes, last = data.xmat[body.id].reshape(3, 3), body.jntadr[0] + body.jntnum[0] - 1
        anchor = data.xpos[body.id] + (axes @ model.jnt_pos[last] if body.jntnum[0] else 0)
        torque = torque + np.cross(data.subtree_com[body.rootid[0]] - anchor, force)
        return (np.stack([force, torque]) @ axes).flatten()

    def _axes(self):
        return matrix(torch.tensor(np.roll(self.data.qpos[3:7], -1))).numpy()

    def write_root_link_pose_to_sim(self, pose):
        kept = self.bodies()[1][0]
        self.data.qpos[:7] = [*pose[:3], *np.roll(pose[3:], 1)]
        self.write_root_com_velocity_to_sim(kept)

    def write_root_com_pose_to_sim(self, pose):
        offset = matrix(torch.tensor(pose[3:])).numpy() @ self.model.body_ipos[1]
        self.write_root_link_pose_to_sim(np.hstack([pose[:3] - offset, pose[3:]]))

    def write_root_link_velocity_to_sim(self, velocity):
        self.data.qvel[:6] = [*velocity[:3], *velocity[3:] @ self._axes()]

    def write_root_com_velocity_to_sim(self, velocity):
        link = velocity[:3] - np.cross(velocity[3:], self._axes() @ self.model.body_ipos[1])
        self.write_root_link_velocity_to_sim(np.hstack([link, velocity[3:]]))

    def set_masses(self, masses):
        self.model.body_inertia[1:] *= (masses / self.model.body_mass[1:])[:, None]
        self.model.body_mass[1:] = masses

    def set_coms(self, coms):
        kept = self.bodies()[1][0]
        self.model.body_ipos[1:] = coms
        self.write_root_com_velocity_to_sim(kept)

    def set_inertias(self, inertias):
        for body, inertia in enumerate(inertias, 1):
            self.model.body_inertia[body], axes = np.linalg.eigh(inertia)
            mujoco.mju_mat2Quat(self.model.body_iquat[body], (axes * np.linalg.det(axes)).flatten())

    def write_joint_position_to_sim(self, position):
        self.data.qpos[self.coords] = position + self.model.qpos0[self.coords]

    def write_joint_velocity_to_sim(self, velocity):
        self.data.qvel[self.dofs] = velocity

    def write_joint_state_to_sim(self, position, velocity):
        self.write_joint_position_to_sim(position)
        self.write_joint_velocity_to_sim(velocity)

    def set_joint_position_target(self, target):
        self.targets[0] = target

    def set_joint_velocity_target(self, target):
        self.targets[1] = target

    def set_joint_effort_target(self, target):
        self.targets[2] = target

    def write_joint_stiffness_to_sim(self, stiffness):
        self.model.actuator_biasprm[self.drives, 1] = -stiffness

    def write_joint_damping_to_sim(self, damping):
        self.model.actuator_biasprm[self.drives, 2] = -damping

    def write_joint_armature_to_sim(self, armature):
        self.model.dof_armature[self.dofs] = armature

    def write_joint_friction_coefficient_to_sim(self, friction):
        self.model.dof_frictionloss[self.dofs] = friction

    def write_joint_position_limit_to_sim(self, limits):
        self.model.jnt_limited[self.joints] = True
        self.model.jnt_range[self.joints] = limits + self.model.qpos0[self.coords, None]

    def write_joint_effort_limit_to_sim(self, limits):
        self.model.jnt_actfrclimited[self.joints] = True
        self.model.jnt_actfrcrange[self.joints] = np.outer(limits, [-1, 1])

    def set_fixed_tendon_stiffness(self, stiffness):
        self.model.tendon_stiffness[:] = stiffness

    def set_fixed_tendon_damping(self, damping):
        self.model.tendon_damping[:] = damping

    def set_fixed_tendon_position_limit(self, limits):
        self.model.tendon_limited[:], self.model.tendon_range[:] = True, limits

    def set_fixed_tendon_rest_length(self, length):
        self.model.tendon_lengthspring[:] = length[:, None]

    def set_fixed_tendon_position_target(self, target):
        self.data.ctrl[: self.drives.start] = target
