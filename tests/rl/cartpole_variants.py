import mujoco

from warpenv import envs, mdp
from warpenv.managers import CommandTerm, MetricTerm, ObservationGroup, ObservationTerm, RewardTerm


def asymmetric():
    """On default training settings. The actor sees three frames of positions, and the critic the state and the time."""
    cfg = envs.cartpole()
    state = cfg.observations["policy"].terms
    cfg.observations = {
        "policy": ObservationGroup({"joint_pos": ObservationTerm(mdp.joint_pos_rel, scale=2.0, history_length=3)}),
        "critic": ObservationGroup(state | {"time": ObservationTerm(mdp.current_time_s)}),
    }
    cfg.training = {}
    return cfg


def eager():
    cfg = envs.cartpole()
    cfg.rewards["centred"] = RewardTerm(lambda env: -env.scene["robot"].data.joint_pos.torch[:, 0].abs(), 0.01)
    return cfg


def scheduled():
    """The goal is 0.1 in the episodes that start before step 10, and 2 in the later ones."""
    cfg = envs.cartpole()
    cfg.commands["goal"] = CommandTerm(mdp.UniformPositionCommand, pos_x=(0.1, 0.1))
    cfg.curriculum["goal"] = mdp.modify_term_cfg("commands.goal.pos_x", (2.0, 2.0), num_steps=1e1)
    cfg.metrics["goal"] = MetricTerm(mdp.generated_commands, components="0")
    return cfg


def broken():
    return envs.cartpole().no_such_setting


def edited_in_code():
    cfg = envs.cartpole()
    spec = mujoco.MjSpec.from_file(str(cfg.scene["robot"].source))
    spec.body("pole").add_site(name="tip", pos=(0, 0, 0.123456))
    cfg.scene["robot"].source = spec
    return cfg
