"""What terms share and combine: named state, the last episode, reductions and numbers per element."""

import math

import numpy as np
import pytest
import torch
import warp as wp

from warpenv import ManagerBasedEnv, Snapshot, make_cfg, mdp
from warpenv.assets import Asset, reads
from warpenv.managers import (
    Env,
    EventTerm,
    MetricTerm,
    ObservationTerm,
    PerJoint,
    RewardTerm,
    StateCfg,
    TerminationTerm,
    hooks,
)


@wp.func
def count_step(w: int, steps: wp.array[int]) -> float:
    steps[w] += 1
    return 1.0


@wp.func
def count_end(w: int, steps: wp.array[int], total: wp.array[int]):
    total[w] += steps[w]


@wp.func
def recall(w: int, env: Env, story: wp.array2d[float]):
    story[w, 0] = float(env.ended[w])
    story[w, 1] = float(env.last_length[w])
    story[w, 2] = env.last_rewards[w, 0]


@wp.func
def is_tired(w: int, env: Env) -> bool:
    return env.episode_length[w] >= 2 + w


@pytest.fixture
def counting(device):
    """World 0 has episodes of two steps, and world 1 of three."""
    cfg = make_cfg("Cartpole", num_envs=2, device=device, seed=0)
    cfg.state = {"steps": StateCfg(dtype="int"), "total": StateCfg(dtype="int", episodic=False), "story": StateCfg(3)}
    cfg.rewards = {"count": RewardTerm(count_step, 5.0)}
    cfg.terminations = {"tired": TerminationTerm(is_tired)}
    cfg.events |= {"end": EventTerm(count_end, mode="end"), "recall": EventTerm(recall)}
    return ManagerBasedEnv(cfg)


def advance(env, steps):
    for _ in range(steps):
        env.step(torch.zeros(2, 1))
    return env.state["steps"].tolist(), env.state["total"].tolist()


def test_state_is_shared_outlives_episodes_if_asked_and_is_in_snapshots(counting, tmp_path):
    assert advance(counting, 5) == ([1, 2], [4, 3])
    counting.snapshot().save(tmp_path / "saved.npz")
    assert advance(counting, 2) == ([1, 1], [6, 6])
    counting.restore(Snapshot.load(tmp_path / "saved.npz"))
    assert advance(counting, 0) == ([1, 2], [4, 3])
    counting.state["total"][0] = 100
    assert advance(counting, 1) == ([0, 0], [102, 6])


def test_a_reset_event_reads_how_the_episode_went(counting):
    assert not counting.state["story"].any()
    advance(counting, 4)
    paid, last = 5.0 * counting.step_dt, counting.last_episode
    np.testing.assert_allclose(counting.state["story"].cpu(), [[1, 2, 2 * paid], [1, 3, 3 * paid]], rtol=1e-6)
    assert last.length.tolist() == [2, 3]
    assert last.rewards["count"].tolist() == pytest.approx([2 * paid, 3 * paid])
    counting.reset()
    assert advance(counting, 0) == ([0, 0], [4, 3]) and not counting.state["story"][:, 0].any()


@wp.func
def decay(w: int, value: float) -> float:
    return wp.exp(-value)


@hooks(reduce="mean", finish=decay)
@wp.func
def calm(w: int, asset: Asset, joint: int) -> float:
    return reads.joint_vel(asset, w, joint) * reads.joint_vel(asset, w, joint)


@wp.func
def is_moving_back(w: int, asset: Asset, joint: int) -> bool:
    return reads.joint_vel(asset, w, joint) < 0.0


def weighted_speed(env, weights):
    return (env.scene["robot"].data.joint_vel.torch.abs() * weights).sum(dim=1)


def test_reductions_raw_values_and_numbers_per_joint(device):
    cfg = make_cfg("Cartpole", num_envs=64, device=device, seed=0)
    cfg.rewards = {how: RewardTerm(mdp.joint_vel_l1, -3.0, reduce=how) for how in ("sum", "mean", "max", "min")}
    cfg.rewards["calm"] = RewardTerm(calm, 2.0)
    cfg.rewards["torch"] = RewardTerm(weighted_speed, 0.5, weights=PerJoint({".*pole": 10.0, "slider.*": 1.0}))
    cfg.metrics = {"fastest": MetricTerm(mdp.joint_vel_l1, reduce="max")}
    cfg.terminations = {"all": TerminationTerm(is_moving_back, reduce="min")}
    cfg.observations["policy"].terms = {"speed": ObservationTerm(mdp.joint_vel, scale=2.0)}
    env = ManagerBasedEnv(cfg)
    obs, _, terminated, _, info = env.step(torch.linspace(-0.01, 0.01, 64)[:, None])
    speed = torch.where(terminated[:, None], info["final_obs"], obs) / 2
    expected = {
        how: getattr(speed.abs(), name)(dim=1)
        for how, name in [("sum",) * 2, ("mean",) * 2, ("max", "amax"), ("min", "amin")]
    }
    expected |= {"calm": math.e ** -speed.square().mean(dim=1), "torch": speed[:, 0].abs() + 10 * speed[:, 1].abs()}
    torch.testing.assert_close({name: env.rewards[name].raw for name in expected}, expected)
    torch.testing.assert_close(env.metrics["fastest"].value, expected["max"])
    assert (
        terminated.tolist() == (speed < 0).all(dim=1).tolist() != (speed < 0).any(dim=1).tolist() and terminated.any()
    )
    torch.testing.assert_close(env.observations["policy"]["speed"].raw, obs / 2)


@pytest.mark.parametrize(
    ("section", "entry", "message"),
    [
        ("rewards", lambda: RewardTerm(mdp.joint_vel_l1, 1.0, reduce="median"), "median"),
        ("rewards", lambda: RewardTerm(mdp.is_alive, 1.0, reduce="max"), "reduce"),
        ("rewards", lambda: RewardTerm(count_step, 1.0), "steps"),
        ("rewards", lambda: RewardTerm(weighted_speed, 1.0, weights=PerJoint({"knee": 1.0})), "knee"),
        ("state", lambda: StateCfg(dtype="double"), "double"),
        ("state", lambda: StateCfg("wheel"), "wheel"),
    ],
)
def test_wrong_settings_are_refused_by_name(device, section, entry, message):
    cfg = make_cfg("Cartpole", num_envs=1, device=device)
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(cfg, section)["wrong"] = entry()
        ManagerBasedEnv(cfg)
