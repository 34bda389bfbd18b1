"""One robot over a rollout, worked out from its MJCF file and the simulator's raw arrays."""

import dataclasses
import re

import mujoco
import numpy as np
import torch

from .rotations import matrix, rotate, unrotate


def tensor(values):
    return torch.tensor(np.array(values), dtype=torch.float64)


def select(names, patterns):
    patterns = [patterns] if isinstance(patterns, str) else patterns or [".*"]
    return [n for pattern in patterns for n, name in enumerate(names) if re.fullmatch(pattern, name)]


@dataclasses.dataclass
class Motor:
    """A DC motor under PD control, whose stall torque is its limit."""

    kp: float
    kd: float
    limit: torch.Tensor
    speed: torch.Tensor

    def torques(self, q, qd, position, velocity=0.0, effort=0.0):
        """Before and after the torque-speed limit."""
        raw = self.kp * (position - q) + self.kd * (velocity - qd) + effort
        share = qd.clamp(-2 * self.speed, 2 * self.speed) / self.speed
        return raw, raw.clamp(self.limit * (-1 - share).clamp(min=-1), self.limit * (1 - share).clamp(max=1))


class State:
    """Tensors have a row per world. The robot is the scene's last asset.

    A raw state is a dict of joint_q, joint_qd, body_q, body_qd, body_parent_f and body_contact_f.
    """

    def __init__(self, file, worlds, *, dt, decimation, episode_steps, pose=None, soft_factor=1.0):
        model = mujoco.MjModel.from_xml_path(str(file))
        joints = [joint for joint in map(model.joint, range(model.njnt)) if joint.type != mujoco.mjtJoint.mjJNT_FREE]
        bodies = [model.body(n) for n in range(1, model.nbody)]
        self.joint_names, self.body_names = [joint.name for joint in joints], [body.name for body in bodies]
        self.limits = tensor([joint.range if joint.limited else (-np.inf, np.inf) for joint in joints]).T
        self.soft_limits = self.limits.mean(0) + soft_factor * (self.limits - self.limits.mean(0))
        self.com = tensor([body.ipos for body in bodies])
        self.anchor = tensor([model.jnt_pos[body.jntadr[0]] * (body.jntnum[0] > 0) for body in bodies])
        self.tendons = {}
        for n in range(model.ntendon):
            parts = range(model.tendon_adr[n], model.tendon_adr[n] + model.tendon_num[n])
            self.tendons[model.tendon(n).name] = {
                model.joint(model.wrap_objid[k]).name: model.wrap_prm[k] for k in parts
            }

        self.dt, self.step_dt, self.episode_steps, self.worlds = dt, dt * decimation, episode_steps, worlds
        self.q0, self.qd0 = self.per_joint(pose or {}), self.per_joint({})
        self.gravity = tensor([0.0, 0.0, -9.81])
        self.motor, self.wrench_rot = None, tensor(np.eye(3))
        self.servos = {}
        """By tendon, the gain and the target of its position actuator."""
        self.pulls = {}
        """By tendon, the force of its motor."""
        self.touch_threshold = 0.0
        self.length = torch.zeros(worlds, dtype=torch.int64)
        self.air_time, self.contact_time, self.last_air_time = tensor(np.zeros((3, worlds, len(bodies))))
        self.action = self.command = None

    def per_joint(self, values):
        result = tensor([0.0] * len(self.joint_names))
        for pattern, value in values.items():
            result[self.joints(pattern)] = value
        return result

    def joints(self, patterns=None):
        return select(self.joint_names, patterns)

    def bodies(self, patterns=None):
        return select(self.body_names, patterns)

    def load(self, raw):
        joints, bodies = len(self.joint_names), len(self.body_names)
        self.q, self.qd = raw["joint_q"][:, -joints:], raw["joint_qd"][:, -joints:]
        self.body_pos, self.body_quat = raw["body_q"][:, -bodies:].split([3, 4], -1)
        self.body_lin_vel, self.body_ang_vel = raw["body_qd"][:, -bodies:].split(3, -1)
        self.parent_f, self.contact_f = raw["body_parent_f"][:, -bodies:], raw["body_contact_f"][:, -bodies:]
        self.body_rot = matrix(self.body_quat)
        self.pos, self.rot = self.body_pos[:, 0], self.body_rot[:, 0]
        self.v, self.w = unrotate(self.rot, self.body_lin_vel[:, 0]), unrotate(self.rot, self.body_ang_vel[:, 0])
        self.down = self.gravity / self.gravity.norm()
        self.g = unrotate(self.rot, self.down)

    def point_velocity(self, point):
        """Of the point that each link carries at `point`."""
        return self.body_lin_vel + torch.linalg.cross(self.body_ang_vel, rotate(self.body_rot, point - self.com))

    def step(self, action, ticks, targets, mount=(0.0, 0.0, 0.0)):
        """`ticks` are the raw states after each physics step. Accelerations are those of the point `mount`."""
        self.previous_action = torch.zeros_like(action) if self.action is None else self.action
        self.action, self.previous_pos, self.length = action, self.pos, self.length + 1
        self.targets, forces = targets, []
        for raw in ticks:
            q, qd, velocity = self.q, self.qd, self.point_velocity(tensor(mount))
            self.wrench_rot = self.body_rot  # Solvers measure wrenches before they move the bodies.
            self.load(raw)
            self.qdd, self.acceleration = (
                (self.qd - qd) / self.dt,
                (self.point_velocity(tensor(mount)) - velocity) / self.dt,
            )
            if self.motor:
                self.computed_torque, self.torque = self.motor.torques(q, qd, **targets)
            tensions = dict(self.pulls)
            for tendon, (gain, target) in self.servos.items():
                tensions[tendon] = gain * (target - (self.per_joint(self.tendons[tendon]) * q).sum(-1, keepdim=True))
            for tendon, force in tensions.items():
                pull = self.per_joint(self.tendons[tendon]) * force
                self.computed_torque, self.torque = self.computed_torque + pull, self.torque + pull
            forces.append(self.contact_f.norm(dim=-1))
            touches = forces[-1] > self.touch_threshold
            self.last_air_time = torch.where(touches & (self.air_time > 0), self.air_time, self.last_air_time)
            self.air_time = (self.air_time + self.dt) * ~touches
            self.contact_time = (self.contact_time + self.dt) * touches
        self.peak_force = torch.stack(forces).amax(0)

    def reset(self, mask, raw):
        """Forget the episodes in `mask`. `raw` is the state of all worlds afterwards."""
        self.load(raw)
        memory = "length action air_time contact_time last_air_time parent_f acceleration torque"
        for name in memory.split():
            if (value := getattr(self, name, None)) is not None:
                setattr(self, name, torch.where(mask.view(-1, *[1] * (value.ndim - 1)), 0, value))
