"""Hold a quadrotor at a point. It is one rigid body, flown by the wrench of its four rotors."""

import warp as wp

from warpenv import mdp
from warpenv.assets import Asset, RigidObjectCfg, reads, set_body_wrench
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.managers import (
    ActionTerm,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)
from warpenv.physics import Box

MASS = 0.8
GOAL = wp.vec3(0.0, 0.0, 2.0)


@wp.func
def rotors(w: int, asset: Asset, value: wp.vec4, arm: float = 0.1, drag: float = 0.02) -> None:
    """Thrusts [N] at the corners (+x +y), (-x +y), (-x -y), (+x -y). Neighbours spin in opposite senses."""
    roll = arm * (value[0] + value[1] - value[2] - value[3])
    pitch = arm * (value[1] + value[2] - value[0] - value[3])
    yaw = drag * (value[0] + value[2] - value[1] - value[3])
    lift = wp.vec3(0.0, 0.0, value[0] + value[1] + value[2] + value[3])
    set_body_wrench(asset, w, asset.root, lift, wp.vec3(roll, pitch, yaw))


@wp.func
def goal_b(w: int, asset: Asset) -> wp.vec3:
    return wp.quat_rotate_inv(reads.root_quat_w(asset, w), GOAL - reads.root_pos_w(asset, w))


@wp.func
def distance(w: int, asset: Asset) -> float:
    return wp.length(GOAL - reads.root_pos_w(asset, w))


@wp.func
def closeness(w: int, asset: Asset, std: float) -> float:
    return 1.0 - wp.tanh(distance(w, asset) / std)


@wp.func
def spin_l2(w: int, asset: Asset) -> float:
    return wp.length_sq(reads.root_ang_vel_w(asset, w))


@wp.func
def too_far(w: int, asset: Asset, limit: float) -> bool:
    return distance(w, asset) > limit


def hover() -> EnvCfg:
    """An action of 0 on every rotor just carries the weight."""
    carry, half, tilt = MASS * 9.81 / 4, (-0.5, 0.5), (-0.3, 0.3)
    senses = {"goal": goal_b, "lin_vel": mdp.base_lin_vel, "ang_vel": mdp.base_ang_vel, "down": mdp.projected_gravity}
    start = dict.fromkeys(["x", "y", "z", "vx", "vy", "vz"], half) | {"roll": tilt, "pitch": tilt, "yaw": (-3.14, 3.14)}
    return EnvCfg(
        scene={"drone": RigidObjectCfg(Box((0.24, 0.24, 0.04), mass=MASS), pos=(0.0, 0.0, GOAL[2]))},
        actions={"thrust": ActionTerm(rotors, scale=0.3 * carry, offset=carry, clip=(0.0, 2.0 * carry))},
        observations={"policy": ObservationGroup({name: ObservationTerm(func) for name, func in senses.items()})},
        rewards={
            "near": RewardTerm(closeness, 1.0, std=1.0),
            "there": RewardTerm(closeness, 1.0, std=0.15),
            "spin": RewardTerm(spin_l2, -0.005),
            "action_l2": RewardTerm(mdp.action_l2, -0.01),
        },
        terminations={"too_far": TerminationTerm(too_far, limit=1.8)},
        events={"reset": EventTerm(mdp.reset_root_state_uniform, params=start)},
        metrics={"position_error": MetricTerm(distance)},
        dt=0.01,
        training=training.HOVER,
    )
