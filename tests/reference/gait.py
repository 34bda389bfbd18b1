"""The terms of a walk on rough ground. Each function takes a `Walker` and gives a number or a row per world."""

import math

import mujoco
import torch

from .kinematics import Kinematics
from .rotations import matrix, rotate, unrotate, yaw_of
from .state import State, tensor


class Walker(State):
    """A robot above ground of the height `ground(x, y)`. The bodies `feet` carry the sites `soles`, in the same order.

    A raw state also has `pair_forces`: on each body from each other one, in which the ground comes first.
    """

    def __init__(self, file, worlds, *, ground, feet, soles, **settings):
        super().__init__(file, worlds, **settings)
        self.model, self.ground = mujoco.MjModel.from_xml_path(str(file)), ground
        self.feet, self.soles = self.bodies(feet), soles
        self.foot_force = torch.zeros(worlds, len(self.feet), 3, dtype=torch.float64)
        self.peak, self.ticks_down, self.ticks_up = (self.foot_force[..., 0].clone() for _ in range(3))
        self.bias = None

    def advance(self, action, ticks):
        self.step(action, ticks, targets=None)
        self.kinematics = Kinematics(self.model, self)
        self.self_forces = torch.stack([raw["pair_forces"][:, 1:, 1:].norm(dim=-1).amax((1, 2)) for raw in ticks], -1)
        for raw in ticks:
            self.foot_force = raw["pair_forces"][:, 1:, 0][:, self.feet]
            self.touches = self.foot_force.any(-1)
            self.ticks_down, self.ticks_up = (self.ticks_down + 1) * self.touches, (self.ticks_up + 1) * ~self.touches
        # A foot that touches within an episode's first two physics steps has started on the ground.
        ticks_before = len(ticks) * self.length[:, None] - self.ticks_down
        self.landed = self.touches & (self.ticks_down <= len(ticks)) & (ticks_before >= 2)
        self.flight_peak = torch.where(self.touches, self.peak, torch.maximum(self.peak, foot_height(self)))
        self.peak = self.flight_peak * ~self.landed

    def reset(self, mask, raw):
        super().reset(mask, raw)
        self.kinematics = Kinematics(self.model, self)
        for values in (self.foot_force, self.peak, self.ticks_down, self.ticks_up):
            values[mask] = 0

    def clearances(self, pos, rot, points):
        """Above the ground, of complex `points` that turn with the yaw of a frame."""
        spots = torch.complex(pos[..., 0], pos[..., 1])[..., None] + (1j * yaw_of(rot)).exp()[..., None] * points
        return pos[..., 2:] - self.ground(spots.real, spots.imag)

    def scan(self, size, resolution):
        xs, ys = (torch.linspace(-d / 2, d / 2, round(d / resolution) + 1, dtype=torch.float64) for d in size)
        return self.clearances(self.pos, self.rot, (xs + 1j * ys[:, None]).flatten())

    @property
    def momenta(self):
        """Each body's linear momentum, and the robot's angular one about its centre of mass."""
        mass, inertia = tensor(self.model.body_mass[1:, None]), tensor(self.model.body_inertia[1:])
        axes = self.body_rot @ matrix(tensor(self.model.body_iquat[1:]).roll(-1, -1))
        centres, linear = self.body_pos + rotate(self.body_rot, self.com), mass * self.body_lin_vel
        arms = centres - (mass * centres).sum(1, keepdim=True) / mass.sum()
        spins = rotate(axes, inertia * unrotate(axes, self.body_ang_vel))
        return linear, (spins + torch.linalg.cross(arms, linear)).sum(1)

    @property
    def pace(self):
        return self.command[:, :2].norm(dim=-1) + self.command[:, 2].abs()

    @property
    def sole_speed(self):
        return self.kinematics.lin_vel_w[:, self.kinematics.sites(self.soles), :2].norm(dim=-1)

    def over_feet(self, costs):
        return costs.sum(-1) * (self.pace > 0.05)


def height_scan(s, offset=0.0):
    return s.scan((1.6, 1.0), 0.1).clamp(max=5.0) - offset


def scan_height_l2(s, target_height):
    """Of the rays `s.under`, which reach as far as `s.reach`."""
    heights = s.scan(*s.under)
    return ((heights.masked_fill(heights >= s.reach, math.nan).nanmean(-1) - target_height) ** 2).nan_to_num(0.0)


def track_linear_velocity(s, std):
    v = unrotate(s.rot, s.point_velocity(tensor([0.0] * 3))[:, 0])
    return torch.exp(-(((s.command[:, :2] - v[:, :2]) ** 2).sum(-1) + v[:, 2] ** 2) / std**2)


def track_angular_velocity(s, std):
    return torch.exp(-((s.command[:, 2] - s.w[:, 2]) ** 2 + s.w[:, 0] ** 2 + s.w[:, 1] ** 2) / std**2)


def upright(s, bodies, std):
    g = unrotate(s.body_rot[:, s.bodies(bodies)], s.down)
    return torch.exp(-(g[..., 0] ** 2 + g[..., 1] ** 2) / std**2).sum(-1)


def body_ang_vel_xy_l2(s, bodies):
    return (s.body_ang_vel[:, s.bodies(bodies), :2] ** 2).sum((1, 2))


def posture(s, std, running_speed):
    sigmas = torch.stack([s.per_joint({joints: three[n] for joints, three in std.items()}) for n in range(3)])
    sigma = sigmas[torch.bucketize(s.pace, tensor([0.05, running_speed]), right=True)]
    return torch.exp(-(((s.q - s.q0) / sigma) ** 2).mean(-1))


def angular_momentum_l2(s):
    return (s.momenta[1] ** 2).sum(-1)


def self_collision_cost(s, threshold):
    return (s.self_forces > threshold).sum(-1)


def foot_height(s):
    k, ring = s.kinematics, 0.03 * (1j * tensor(range(6)) * math.pi / 3).exp()
    heights = s.clearances(k.pos, k.rot, torch.cat([0 * ring[:1], ring]))
    return heights[:, k.sites(s.soles)].amin(-1).clamp(max=1.0)


def foot_air_time(s):
    return s.ticks_up * s.dt


def foot_contact(s):
    return s.foot_force.any(-1)


def foot_contact_forces(s):
    return s.foot_force.sign() * s.foot_force.abs().log1p()


def feet_clearance(s, target_height):
    return s.over_feet((foot_height(s) - target_height).abs() * s.sole_speed)


def feet_swing_height(s, target_height):
    return s.over_feet((s.flight_peak / target_height - 1) ** 2 * s.landed)


def feet_slip(s):
    return s.over_feet(s.sole_speed**2 * s.touches)


def soft_landing(s):
    return s.over_feet(s.foot_force.norm(dim=-1) * s.landed)


def biased_joint_pos_rel(s):
    return s.q - s.q0 + s.bias


def BiasedJointPositionAction(s, value, use_default_offset=True):
    return s.q0 * use_default_offset + value - s.bias
