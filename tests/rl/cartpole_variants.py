from warpenv import envs, mdp
from warpenv.managers import ObservationGroup, ObservationTerm, RewardTerm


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


def broken():
    return envs.cartpole().no_such_setting
