import torch
from rsl_rl.models import MLPModel

from warpenv import envs
from warpenv.managers import RewardTerm


class Actor(MLPModel):
    pass


def pay(env, table):
    return table[500].to(env.device).expand(env.num_envs)


def task():
    cfg = envs.cartpole()
    cfg.rewards = {"pay": RewardTerm(pay, 0.01, table=torch.arange(1000.0))}
    cfg.terminations, cfg.episode_length_s = {}, 0.25
    cfg.training = {"rsl-rl": {"actor": {"class_name": Actor, "hidden_dims": [4]}, "critic": {"hidden_dims": [4]}}}
    return cfg
