from pathlib import Path

from warpenv import EnvCfg, mdp
from warpenv.assets import ArticulationCfg
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm, RewardTerm


def task():
    return EnvCfg(
        scene={"robot": ArticulationCfg(Path(__file__).with_name("wheel.urdf"))},
        actions={"torque": ActionTerm(mdp.JointEffortAction, scale=0.0, offset=60.0)},
        observations={"policy": ObservationGroup({"speed": ObservationTerm(mdp.joint_vel)})},
        rewards={"speed": RewardTerm(mdp.joint_vel_l1, 1.0)},
        episode_length_s=0.25,
        training={"rsl-rl": {"actor": {"hidden_dims": [4]}, "critic": {"hidden_dims": [4]}}},
    )
