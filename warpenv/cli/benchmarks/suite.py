"""Every interface at several sizes, and some heavier uses of the Ant."""

import dataclasses
from typing import Any

import torch

from warpenv import mdp
from warpenv.cli.benchmarks import timing
from warpenv.config import EnvCfg
from warpenv.env import ManagerBasedEnv
from warpenv.managers import RewardTerm
from warpenv.rl.gymnasium import SingleEnv
from warpenv.rl.registry import make_cfg, task_names
from warpenv.rl.rsl_rl import RslRlEnv
from warpenv.rl.skrl import SkrlEnv

SIZES = (1, 256, 4096, 65536)


def run(task: str, settings: dict[str, Any]) -> dict[str, Any]:
    sizes = [size for size in SIZES if size <= settings.get("num_envs", SIZES[-1])]
    cases = [(name, size) for name in (task_names() if task == "all" else [task]) for size in sizes]
    rows: dict[str, dict[str, float]] = {}

    def measure(label: str, cfg: EnvCfg, how: Any) -> None:
        env = ManagerBasedEnv(cfg)
        rows[label] = how(env)
        print(f"{label:<32}" + "".join(f"{name} {us:<10.1f}" for name, us in rows[label].items()))
        env.close()

    device = make_cfg(cases[0][0], **settings).torch_device() if cases else torch.device("cpu")
    print(f"Microseconds per call on {timing.name_of(device)}")
    for name, size in cases:
        measure(f"{name}, {size} envs", make_cfg(name, **settings | {"num_envs": size}), interfaces)
    if task in ("all", "Ant") and sizes:
        size = min(sizes[-1], 4096)
        for label, cfg in variants(settings | {"num_envs": size}).items():
            measure(f"Ant, {size} envs, {label}", cfg, uses)
    return {"device": timing.name_of(device), "us": rows}


def interfaces(env: ManagerBasedEnv) -> dict[str, float]:
    steps = {"make_vec": env.step, "rsl-rl": RslRlEnv(env).step, "skrl": SkrlEnv(env).step}
    actions, rewind = timing.settle(env), timing.rewinder(env)
    times = {name: timing.microseconds(step, actions, env.device, rewind) for name, step in steps.items()}
    if env.num_envs == 1:
        single = SingleEnv(env.cfg)
        arrays = [action[0].cpu().numpy() for action in actions]
        times["make"] = timing.microseconds(single.step, arrays, env.device, single.reset)
        single.close()
    return times


def uses(env: ManagerBasedEnv) -> dict[str, float]:
    actions, start = timing.settle(env), env.snapshot()
    half = {"reset_mask": torch.arange(env.num_envs, device=env.device) % 2 == 0}
    return {
        "step": timing.microseconds(env.step, actions, env.device),
        "partial reset": timing.microseconds(lambda _: env.reset(options=half), actions, env.device),
        "snapshot": timing.microseconds(lambda _: env.snapshot(), range(10), env.device),
        "restore": timing.microseconds(env.restore, [start] * 10, env.device),
    }


def variants(settings: dict[str, Any]) -> dict[str, EnvCfg]:
    cfgs = {
        name: make_cfg("Ant", **settings) for name in ("plain", "history 50", "40 rewards", "torch", "captured torch")
    }
    cfgs["history 50"].observations["policy"].history_length = 50
    extra = [mdp.joint_vel_l2, mdp.joint_deviation_l1, mdp.action_rate_l2, mdp.flat_orientation_l2]
    cfgs["40 rewards"].rewards |= {f"extra_{n}": RewardTerm(extra[n % 4], -1e-3) for n in range(32)}
    for name, capture in (("torch", False), ("captured torch", True)):
        terms = {label: RewardTerm(function, 0.1, capture=capture) for label, function in _TORCH_REWARDS.items()}
        cfgs[name] = dataclasses.replace(cfgs[name], rewards=terms)
    return cfgs


_TORCH_REWARDS = {
    "progress": lambda env: env.scene["robot"].data.root_lin_vel_w.torch[:, 0],
    "alive": lambda env: ~env.outputs.terminated,
    "upright": lambda env: env.scene["robot"].data.projected_gravity_b.torch[:, 2] < -0.93,
    "heading": lambda env: env.scene["robot"].data.heading_w.torch.cos(),
    "action_l2": lambda env: env.actions.action.square().sum(1),
    "energy": lambda env: (env.actions.action * env.scene["robot"].data.joint_vel.torch).abs().sum(1),
    "joint_pos": lambda env: env.scene["robot"].data.joint_pos.torch.abs().sum(1),
    "terminating": lambda env: env.outputs.terminated,
}
