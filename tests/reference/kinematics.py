"""Sites and angular momentum, as C MuJoCo works them out."""

import mujoco
import numpy as np
import torch

from .rotations import matrix, unrotate
from .state import select, tensor


class Kinematics:
    """Of a robot with a free root, in each world of a `State`. Velocities are those of the sites' own positions."""

    def __init__(self, model, s):
        self.site_names = [model.site(n).name for n in range(model.nsite)]
        com = s.com.expand(s.worlds, -1, -1)
        speed = s.point_velocity(tensor([0.0] * 3))[:, 0]
        qpos = torch.cat([s.pos, s.body_quat[:, 0].roll(1, -1), s.q], -1)
        qvel = torch.cat([speed, s.w, s.qd], -1)
        worlds = [_solve(model, *values) for values in zip(com.numpy(), qpos.numpy(), qvel.numpy(), strict=True)]
        self.pos, self.rot, in_world, in_site, self.angular_momentum = map(tensor, zip(*worlds, strict=True))
        self.ang_vel_w, self.lin_vel_w = in_world.split(3, -1)
        self.ang_vel, self.lin_vel = in_site.split(3, -1)

    def sites(self, patterns=None):
        return select(self.site_names, patterns)


def _solve(model, com, qpos, qvel):
    model.body_ipos[1:] = com
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos, qvel
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_subtreeVel):
        stage(model, data)
    velocities = np.zeros((2, model.nsite, 6))
    for local, site in np.ndindex(2, model.nsite):
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_SITE, site, velocities[local, site], local)
    return data.site_xpos.copy(), data.site_xmat.reshape(-1, 3, 3).copy(), *velocities, data.subtree_angmom[1].copy()


def frame(pos, rot):
    """Twelve numbers, which unlike a quaternion have no choice of sign."""
    return torch.cat([pos, rot.flatten(-2)], -1)


def frame_of_pose(pose):
    return frame(pose[..., :3], matrix(pose[..., 3:]))


def site_pose_w(k, sites=None):
    return frame(k.pos, k.rot)[:, k.sites(sites)]


def site_pose_in_site(k, viewer, viewer_site, sites=None):
    pos, rot = (values[:, viewer.sites(viewer_site)] for values in (viewer.pos, viewer.rot))
    return frame(unrotate(rot, k.pos - pos), rot.mT @ k.rot)[:, k.sites(sites)]


def site_lin_vel(k, sites=None):
    return k.lin_vel[:, k.sites(sites)]


def site_ang_vel(k, sites=None):
    return k.ang_vel[:, k.sites(sites)]
