"""Two sleds of one file, which can touch each other and have less friction than their floor."""

from pathlib import Path

from warpenv import EnvCfg, mdp
from warpenv.assets import ArticulationCfg
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm, RewardTerm


def task():
    return EnvCfg(
        scene={"sleds": ArticulationCfg(Path(__file__).with_name("sleds.xml"), joint_vel={"along.": 2.0})},
        actions={"push": ActionTerm(mdp.JointEffortAction, joints="along1")},
        observations={"policy": ObservationGroup({"speed": ObservationTerm(mdp.joint_vel, joints="along.")})},
        rewards={"speed": RewardTerm(mdp.joint_vel_l2, 1.0, joints="along2")},
        num_envs=2,
        episode_length_s=0.5,
        solver="mujoco",
    )
