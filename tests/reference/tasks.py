"""Isaac Lab's tasks, from their published settings. Rewards are (weight, term), and get multiplied by the period."""

import math

import torch

from . import observations as obs
from . import rewards, terminations
from .rotations import wrap, yaw_of
from .state import Motor, State


def flatten(*parts):
    return torch.cat([part.reshape(len(part), -1) for part in parts], -1)


class Task:
    action_bound = 10.0
    gains = (0.0, 0.0, math.inf)
    """The stiffness, damping and effort limit of the drives inside the solver."""

    def step(self, action, ticks):
        """Returns the flags and the weighted reward terms, by name."""
        s = self.state
        action = action.clamp(-self.action_bound, self.action_bound)
        s.step(action, ticks, {"position": self.position_target(action)})
        s.truncated, s.terminations = terminations.time_out(s), self.terminations(s)
        s.terminated = torch.stack(list(s.terminations.values())).any(0)
        paid = {name: weight * value.double() for name, (weight, value) in self.rewards(s).items()}
        return {"time_out": s.truncated, **s.terminations}, paid

    def position_target(self, action):
        return self.state.q0.expand(len(action), -1)

    def drive(self, position, velocity):
        stiffness, damping, _ = self.gains
        return stiffness * (position - self.state.q) + damping * (velocity - self.state.qd)

    def effort(self, action):
        """All that the actuators give at the start of the step."""
        return self.drive(self.position_target(action), 0.0).clamp(-self.gains[2], self.gains[2])


class Cartpole(Task):
    cart, pole = "slider_to_cart", "cart_to_pole"
    gains = (0.0, torch.tensor([10.0, 0.0]), 400.0)

    def __init__(self, robots, worlds):
        self.state = State(robots / "cartpole.xml", worlds, dt=1 / 120, decimation=2, episode_steps=300)
        quarter = math.pi / 4
        self.start = {"q": torch.tensor([[-1, -quarter], [1, quarter]])}
        self.start["qd"] = torch.tensor([[-0.5, -quarter], [0.5, quarter]])

    def effort(self, action):
        return (flatten(100 * action, 0 * action) + self.drive(0.0, 0.0)).clamp(-400, 400)

    def observe(self, s):
        return [obs.joint_pos_rel(s), obs.joint_vel_rel(s)]

    def terminations(self, s):
        return {"cart_out_of_bounds": s.q[:, 0].abs() > 3}

    def rewards(self, s):
        return {
            "alive": (1, rewards.is_alive(s)),
            "terminating": (-2, rewards.is_terminated(s)),
            "pole_pos": (-1, rewards.joint_pos_target_l2(s, self.pole)),
            "cart_vel": (-0.01, rewards.joint_vel_l1(s, self.cart)),
            "pole_vel": (-0.005, rewards.joint_vel_l1(s, self.pole)),
        }


class Running(Task):
    def __init__(self, state, height):
        self.state = state
        self.start = {
            "q": torch.stack([state.q0 - 0.2, state.q0 + 0.2]).clamp(*state.soft_limits),
            "qd": torch.tensor([[-0.1], [0.1]]),
            "pos": torch.tensor([[0, 0, height]] * 2),
            "v": torch.zeros(2, 3),
            "w": torch.zeros(2, 3),
        }

    def effort(self, action):
        return self.state.per_joint(self.gears) * action.clamp(-1, 1)

    def observe(self, s):
        spin, speed, wrench = self.scales
        return [
            obs.base_pos_z(s),
            s.v,
            spin * s.w,
            obs.base_yaw_roll(s),
            obs.base_angle_to_target(s),
            obs.base_up_proj(s),
            obs.base_heading_proj(s),
            obs.joint_pos_limit_normalized(s),
            speed * s.qd,
            wrench * obs.body_incoming_wrench(s, ".*_foot"),
            s.action,
        ]

    def terminations(self, s):
        return {"torso_height": terminations.root_height_below_minimum(s, self.minimum_height)}

    def rewards(self, s):
        alive, action, energy, limits, terminating = self.weights
        ratios = {pattern: gear / max(self.gears.values()) for pattern, gear in self.gears.items()}
        return {
            "progress": (1, rewards.progress(s)),
            "alive": (alive, rewards.is_alive(s)),
            "upright": (0.1, rewards.upright_posture_bonus(s, 0.93)),
            "move_to_target": (0.5, rewards.move_to_target_bonus(s, 0.8)),
            "action_l2": (action, rewards.action_l2(s)),
            "energy": (energy, rewards.power_consumption(s, ratios)),
            "joint_pos_limits": (limits, rewards.joint_pos_limits_penalty_ratio(s, self.near_limit, ratios)),
            "terminating": (terminating, rewards.terminated_penalty(s)),
        }


class Ant(Running):
    scales, weights, near_limit, minimum_height = (1, 0.2, 0.1), (0.5, -0.005, -0.05, -0.1, -2), 0.99, 0.31

    def __init__(self, robots, worlds):
        pose = {"front_left_foot|right_back_foot": 0.785398, "front_right_foot|left_back_foot": -0.785398}
        self.gears = {".*": 7.5}
        super().__init__(State(robots / "ant.xml", worlds, dt=1 / 120, decimation=2, episode_steps=960, pose=pose), 0.5)


class Humanoid(Running):
    scales, weights, near_limit, minimum_height = (0.25, 0.1, 0.01), (2, -0.01, -0.005, -0.25, -1), 0.98, 0.8

    def __init__(self, robots, worlds):
        self.gears = {"abdomen.*": 67.5, ".*shoulder.": 67.5, ".*elbow": 45, ".*hip_[xz]": 45, ".*hip_y": 135}
        self.gears |= {".*knee": 90, ".*ankle.*": 22.5}
        super().__init__(State(robots / "humanoid.xml", worlds, dt=1 / 240, decimation=4, episode_steps=960), 1.34)


class Go2Flat(Task):
    noise = (0.1,) * 3 + (0.2,) * 3 + (0.05,) * 3 + (0,) * 3 + (0.01,) * 12 + (1.5,) * 12 + (0,) * 12

    def __init__(self, robots, worlds):
        pose = {".L_hip_joint": 0.1, ".R_hip_joint": -0.1, "F._thigh_joint": 0.8, "R._thigh_joint": 1, ".*calf.*": -1.5}
        timing = {"dt": 0.005, "decimation": 4, "episode_steps": 1000}
        s = self.state = State(robots / "go2.xml", worlds, pose=pose, soft_factor=0.9, **timing)
        limits, speeds = s.per_joint({".*": 23.7, ".*calf.*": 45.43}), s.per_joint({".*": 30.1, ".*calf.*": 15.7})
        s.motor = Motor(25.0, 0.5, limits, speeds)
        self.start = {
            "q": torch.stack([0.5 * s.q0, 1.5 * s.q0]).sort(0).values.clamp(*s.soft_limits),
            "qd": torch.zeros(2, 1),
            "pos": torch.tensor([[-0.5, -0.5, 0.4], [0.5, 0.5, 0.4]]),
        }

    def position_target(self, action):
        return self.state.q0 + 0.25 * action

    def effort(self, action):
        return self.state.motor.torques(self.state.q, self.state.qd, self.position_target(action))[1]

    def steer(self, goal_heading):
        """The commanded yaw rate of a robot that is not told to stand."""
        return (0.5 * wrap(goal_heading - yaw_of(self.state.rot))).clamp(-1, 1)

    def observe(self, s):
        return [s.v, s.w, s.g, s.command, s.q - s.q0, s.qd, s.action]

    def terminations(self, s):
        return {"base_contact": terminations.illegal_contact(s, "base", 1.0)}

    def rewards(self, s):
        return {
            "track_lin_vel_xy_exp": (1.5, rewards.track_lin_vel_xy_exp(s, 0.5)),
            "track_ang_vel_z_exp": (0.75, rewards.track_ang_vel_z_exp(s, 0.5)),
            "lin_vel_z_l2": (-2, rewards.lin_vel_z_l2(s)),
            "ang_vel_xy_l2": (-0.05, rewards.ang_vel_xy_l2(s)),
            "dof_torques_l2": (-2e-4, rewards.joint_torques_l2(s)),
            "dof_acc_l2": (-2.5e-7, rewards.joint_acc_l2(s)),
            "action_rate_l2": (-0.005, rewards.action_rate_l2(s)),
            "feet_air_time": (0.25, rewards.feet_air_time(s, ".*_foot", 0.5)),
            "flat_orientation_l2": (-2.5, rewards.flat_orientation_l2(s)),
            "base_height_l2": (-30, rewards.base_height_l2(s, 0.4)),
        }


class Reach(Task):
    noise = (0.01,) * 12 + (0,) * 13
    command_steps = 120
    gains = (800.0, 40.0, 87.0)

    def __init__(self, robots, worlds):
        pose = {"shoulder_lift_joint": -1.712, "elbow_joint": 1.712}
        s = self.state = State(robots / "ur10.xml", worlds, dt=1 / 120, decimation=4, episode_steps=360, pose=pose)
        self.start = {"q": torch.stack([0.75 * s.q0, 1.25 * s.q0]).sort(0).values, "qd": torch.zeros(2, 1)}
        self.total_steps = 0

    def position_target(self, action):
        return self.state.q0 + 0.5 * action

    def observe(self, s):
        return [s.q - s.q0, s.qd, s.command, s.action]

    def terminations(self, s):
        return {"success": terminations.pose_command_success(s, "ee_link", 0.05, 0.2)}

    def rewards(self, s):
        self.total_steps += 1
        later = self.total_steps >= 4500
        return {
            "position": (-0.2, rewards.position_command_error(s, "ee_link")),
            "orientation": (-0.1, rewards.orientation_command_error(s, "ee_link")),
            "success": (10, s.terminated & ~s.truncated),
            "action_rate": (-5e-3 if later else -1e-4, rewards.action_rate_l2(s)),
            "action_magnitude": (-0.005, rewards.action_l2(s)),
            "joint_vel": (-1e-3 if later else -1e-4, rewards.joint_vel_l2(s)),
        }


class History:
    """The last frames of each term, oldest first. An episode's first frame fills them all."""

    def __init__(self, length):
        self.length, self.frames = length, None

    def with_frame(self, terms, fresh):
        terms = [flatten(term)[:, None] for term in terms]
        filled = [term.expand(-1, self.length, -1) for term in terms]
        shifted = [torch.cat([old[:, 1:], new], 1) for old, new in zip(self.frames or filled, terms, strict=True)]
        return [torch.where(fresh[:, None, None], a, b) for a, b in zip(filled, shifted, strict=True)]
