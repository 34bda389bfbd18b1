from pathlib import Path

from warpenv import EnvCfg, mdp
from warpenv.assets import ArticulationCfg
from warpenv.managers import ActionTerm, CommandTerm, MetricTerm, ObservationGroup, ObservationTerm, RewardTerm


def task():
    return EnvCfg(
        scene={"robot": ArticulationCfg(Path(__file__).with_name("wheel.urdf"))},
        actions={"torque": ActionTerm(mdp.JointEffortAction, scale=0.0, offset=60.0)},
        observations={"policy": ObservationGroup({"speed": ObservationTerm(mdp.joint_vel)})},
        rewards={
            "speed": RewardTerm(mdp.joint_vel_l1, 1.0),
            "power": RewardTerm(mdp.power_consumption, 1.0, gear_ratio=15.0),
        },
        commands={"way": CommandTerm(mdp.UniformVelocityCommand, heading=(1, 1), rel_heading_envs=1, ang_vel_z=(-9, 9))},
        metrics={"turn": MetricTerm(mdp.generated_commands, components="2")},
        episode_length_s=0.25,
        training={"rsl-rl": {"actor": {"hidden_dims": [4]}, "critic": {"hidden_dims": [4]}}},
    )
