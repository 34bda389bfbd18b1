"""A falling box with terms whose values are known in advance, for testing the managers and the step."""

import torch
import warp as wp

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import Asset, RigidObjectCfg, reads
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    CurriculumTerm,
    Env,
    EventTerm,
    GaussianNoise,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
    UniformNoise,
)
from warpenv.physics import Box

TALLIES = ["target", "each", "spanning", "global", "spaced"]


@wp.func
def count(w: int, env: Env, start: float = 0.0) -> float:
    return start + float(env.episode_length[w])


@wp.func
def constant(w: int, value: float = 1.0) -> float:
    return value


@wp.func
def at_step(w: int, env: Env, step: int = -1) -> bool:
    return env.episode_length[w] == step


@wp.func
def fall_speed(w: int, asset: Asset) -> float:
    return reads.root_lin_vel_w(asset, w)[2]


@wp.func
def tally(w: int, into: wp.array[float]):
    into[w] = into[w] + 1.0


@wp.func
def keep_target(w: int, value: float, into: wp.array[float]):
    into[w] = value


def box_cfg(device, **settings):
    """Steps of 0.02 s, far above the ground."""
    scene = {"box": RigidObjectCfg(Box((0.2, 0.2, 0.2), mass=2.0), pos=(0.0, 0.0, 500.0))}
    return EnvCfg(
        **{"scene": scene, "num_envs": 4, "device": device, "solver": "fused", "dt": 0.01, "seed": 0} | settings
    )


def make_probe(device, steps=1000, interval=(0.1, 0.1), num_envs=4, **settings):
    """Every probe has the same kernels. `env.tallies` shows what the action term got and how often events ran."""
    tallies = {name: torch.zeros(num_envs, device=device) for name in TALLIES}
    pair = {"a": ObservationTerm(count, start=1.0), "b": ObservationTerm(count, start=1.0, scale=10.0)}
    timed = {"mode": "interval", "interval_range_s": interval}
    step_dt = settings.get("dt", 0.01) * settings.get("decimation", 2)
    cfg = box_cfg(
        device,
        num_envs=num_envs,
        episode_length_s=steps * step_dt,
        action_clip=1.0,
        actions={"push": ActionTerm(keep_target, scale=0.5, offset=0.2, into=tallies["target"])},
        commands={"goal": CommandTerm(mdp.UniformPositionCommand, (0.06, 0.06), pos_x=(0.0, 1.0), pos_y=(0.7, 0.7))},
        observations={
            "plain": ObservationGroup(
                {
                    "count": ObservationTerm(count),
                    "fall": ObservationTerm(fall_speed),
                    "action": ObservationTerm(mdp.last_action),
                    "goal": ObservationTerm(mdp.generated_commands, components=["0", "1"]),
                    "position": ObservationTerm(mdp.root_pos_w),
                }
            ),
            "history": ObservationGroup({"count": ObservationTerm(count, history_length=3)}),
            "by_term": ObservationGroup(pair, history_length=3),
            "by_time": ObservationGroup(pair, history_length=3, history_order="time"),
            "treated": ObservationGroup(
                {
                    "clipped": ObservationTerm(count, clip=(0.0, 2.0), scale=10.0),
                    "late": ObservationTerm(count, delay=(2, 2), history_length=2),
                    "any_lag": ObservationTerm(count, delay=(0, 3)),
                    "uniform": ObservationTerm(constant, noise=UniformNoise(-0.5, 0.25), scale=2.0),
                    "gaussian": ObservationTerm(constant, noise=GaussianNoise(0.5)),
                }
            ),
        },
        rewards={
            "constant": RewardTerm(constant, 0.0),
            "penalty": RewardTerm(mdp.is_terminated_term, 0.0, terminations="at_step"),
            "rate": RewardTerm(mdp.action_rate_l2, 0.0),
            "fall": RewardTerm(fall_speed, 0.0),
            "scheduled": RewardTerm(constant, 0.0),
        },
        terminations={"at_step": TerminationTerm(at_step)},
        events={
            "mass": EventTerm(mdp.randomize_rigid_body_mass, "startup", mass_range=(0.5, 1.5)),
            "place": EventTerm(mdp.reset_root_state_uniform, x=(-1.0, 1.0)),
            "each": EventTerm(tally, into=tallies["each"], **timed),
            "spanning": EventTerm(tally, into=tallies["spanning"], resample_interval_on_reset=False, **timed),
            "global": EventTerm(tally, into=tallies["global"], is_global_time=True, **timed),
            "spaced": EventTerm(tally, into=tallies["spaced"], min_step_count_between_reset=5),
        },
        curriculum={
            "jump": mdp.modify_reward_weight("scheduled", 50.0, num_steps=100_000),
            "ramp": CurriculumTerm("rewards.scheduled.value", {100_000: 1.0, 100_010: 2.0}, ramp=True),
        },
        metrics={"count": MetricTerm(count)},
        **settings,
    )
    env = ManagerBasedEnv(cfg)
    env.tallies = tallies
    env.idle = torch.zeros(num_envs, 1, device=device)
    tallies["spaced"] -= 1  # The first reset.
    return env


def flat(result):
    """All tensors of a step's result side by side, one row per world."""
    obs, reward, terminated, truncated, info = result
    final = [torch.where(info["_final_obs"][:, None], group, 0.0) for group in info["final_obs"].values()]
    return torch.cat([*obs.values(), *final, reward[:, None], terminated[:, None], truncated[:, None]], dim=1)


def rollout(env, steps):
    return torch.stack([flat(env.step(env.idle)) for _ in range(steps)])


def only(env, *worlds):
    mask = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
    mask[list(worlds)] = True
    return {"reset_mask": mask}
