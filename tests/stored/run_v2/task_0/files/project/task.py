from pathlib import Path

import torch
from terms import pay

from warpenv import envs
from warpenv.managers import RewardTerm

HERE = Path(__file__).parent


def task():
    cfg = envs.cartpole()
    cfg.scene["robot"].source = HERE / "cartpole.xml"
    table = torch.arange(1000.0, device=cfg.torch_device())
    cfg.rewards = {"pay": RewardTerm(pay, float((HERE / "weight.txt").read_text()), table=table)}
    cfg.terminations, cfg.episode_length_s = {}, 0.25
    cfg.training = {"rsl-rl": {"actor": {"hidden_dims": [4]}, "critic": {"hidden_dims": [4]}}}
    return cfg
