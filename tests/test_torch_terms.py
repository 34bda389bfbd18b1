"""Terms written in torch, run eagerly or inside the graph."""

import types

import pytest
import torch
from probe import box_cfg

from warpenv import ManagerBasedEnv, make_cfg, mdp
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    EventTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)

approx = pytest.approx


def push(env, value):
    env.scene["box"].permanent_wrench_composer.set_forces_and_torques(value[:, None], is_global=True)


def velocity(env):
    return env.scene["box"].data.root_lin_vel_b.torch


def speed(env, factor):
    return factor * velocity(env)[:, 0]


def too_fast(env):
    return velocity(env)[:, 0] > 0.05


def scatter(env, env_mask, rng):
    pose = env.scene["box"].data.default_root_pose.torch
    pose[:, :2] += rng(2)
    env.scene["box"].write_root_pose_to_sim(pose, env_mask=env_mask)


def make(device, capture, reward=speed, **settings):
    observations = {
        "velocity": ObservationTerm(velocity, capture=capture, history_length=2, scale=(1.0, 1.0, 0.0)),
        "position": ObservationTerm(mdp.root_pos_w),
        "goal": ObservationTerm(mdp.generated_commands),
    }
    cfg = box_cfg(
        device,
        actions={"force": ActionTerm(push, size=3, scale=2.0, capture=capture)},
        commands={"goal": CommandTerm(lambda env, rng: rng(1), (0.04, 0.04), capture=capture)},
        observations={"policy": ObservationGroup(observations)},
        rewards={
            "speed": RewardTerm(reward, 50.0, factor=1.0, capture=capture),
            "end": RewardTerm(lambda env: env.outputs.terminated, -50.0, capture=capture),
        },
        terminations={"too_fast": TerminationTerm(too_fast, capture=capture)},
        events={"scatter": EventTerm(scatter, capture=capture)},
        **settings,
    )
    return ManagerBasedEnv(cfg)


def forces(device):
    """1 m/s^2 along x in world 0, and nothing elsewhere."""
    actions = torch.zeros(4, 3, device=device)
    actions[0, 0] = 1.0
    return actions


@pytest.mark.parametrize("capture", [False, True])
def test_every_stage_takes_torch_terms(device, capture):
    env = make(device, capture)
    assert env.capturable == capture
    start = env.reset(seed=1)[0]
    assert start[:, 6:8].min() > 0 and start[:, 6:8].max() < 1 and len(start[:, 6:8].unique()) == 8
    results = [env.step(forces(device)) for _ in range(3)]
    assert [result[1][0].item() for result in results] == approx([0.02, 0.04, 0.06 - 1], abs=1e-6)
    obs, _, terminated, _, info = results[-1]
    assert terminated.tolist() == [True, False, False, False]
    assert info["final_obs"][0, :6].tolist() == approx([0.04, 0, 0, 0.06, 0, 0], abs=1e-6) and not obs[0, :6].any()
    assert obs[0, 7] != start[0, 7] and torch.equal(obs[1:, 7], start[1:, 7])
    assert [result[0][1, 9] == start[1, 9] for result in results] == [True, False, False]
    assert torch.equal(env.reset(seed=1)[0], start)


def test_an_eager_term_sees_python_values_change(device):
    outside = {"gain": 1.0}
    env = make(device, False, lambda env, factor: torch.full((4,), factor * outside["gain"], device=device))
    idle = torch.zeros(4, 3, device=device)
    outside["gain"] = 2.0
    assert env.step(idle)[1][0].item() == approx(2)
    env.rewards["speed"].set(factor=3.0)
    assert env.step(idle)[1][0].item() == approx(6)


def test_a_captured_term_refuses_new_python_values(device):
    env = make(device, True)
    with pytest.raises(ValueError, match="factor"):
        env.rewards["speed"].set(factor=3.0)
    env.rewards["speed"].weight = 100.0
    assert env.step(forces(device))[1][0].item() == approx(0.04)


@pytest.mark.parametrize("wrong", [lambda env, factor: velocity(env), lambda env, factor: velocity(env).sum()])
def test_a_wrong_shape_is_never_broadcast(device, wrong):
    with pytest.raises(ValueError, match=r"rewards.speed returned shape .*, not \(4,\)"):
        make(device, False, wrong).step(forces(device))


@pytest.mark.cuda
def test_an_eager_term_refuses_a_callers_capture_by_name(device):
    env, actions = make(device, False), forces(device)
    with pytest.raises(RuntimeError, match=r"actions.force.*capture=True"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        env.step(actions)


class Age:
    """Counts the steps of each episode, as a term that is ported from Isaac Lab would."""

    def __init__(self, cfg, env):
        self.steps = torch.full((env.num_envs,), 99.0, device=env.device)

    def reset(self, env_ids=None):
        self.steps[env_ids] = torch.zeros(len(env_ids), device=self.steps.device)

    def __call__(self, env):
        return self.steps.add_(1.0)


class MaskedAge(Age):
    def reset(self, env_mask):
        self.steps.masked_fill_(env_mask, 0.0)


class BlindAge(Age):
    def reset(self):
        self.steps.zero_()


def aging(device, term, capture=False):
    cfg = make_cfg("Cartpole", num_envs=4, device=device, episode_length_s=3 / 60)
    cfg.rewards = {"age": RewardTerm(term, 60.0, capture=capture)}
    return ManagerBasedEnv(cfg)


@pytest.mark.parametrize("form", ["class", "instance", "captured"])
def test_an_object_is_reset_in_the_worlds_that_end(device, form):
    instance = Age(None, types.SimpleNamespace(num_envs=4, device=device))
    env = aging(device, {"class": Age, "instance": instance, "captured": MaskedAge}[form], form == "captured")
    paid = [env.step(torch.zeros(4, 1))[1]]
    env.reset(options={"env_ids": [1]})
    paid += [env.step(torch.zeros(4, 1))[1] for _ in range(5)]
    assert torch.stack(paid).T[:2].round().tolist() == [[1, 2, 3, 1, 2, 3], [1, 1, 2, 3, 1, 2]]


def test_an_observations_memory_advances_once_a_step_and_is_in_snapshots(device):
    cfg = make_cfg("Cartpole", num_envs=4, device=device, episode_length_s=3 / 60)
    cfg.observations = {"policy": ObservationGroup({"age": ObservationTerm(Age)})}
    env, action = ManagerBasedEnv(cfg), torch.zeros(4, 1)
    seen = [env.reset()[0], env.step(action)[0], env.reset(options={"env_ids": [1]})[0]]
    start = env.snapshot()
    for _ in range(2):
        env.restore(start)
        steps = [env.step(action) for _ in range(3)]
        assert torch.cat(seen + [step[0] for step in steps], 1)[:2].tolist() == [[1, 2, 2, 3, 1, 2], [1, 2, 1, 2, 3, 1]]
        assert steps[1][4]["final_obs"][0].item() == 4


def test_a_reset_that_cannot_work_is_refused(device):
    with pytest.raises(TypeError, match=r"rewards\.age: .*reset\(env_mask\) or reset\(env_ids\)"):
        aging(device, BlindAge)
    with pytest.raises(TypeError, match=r"rewards\.age: .*With capture=True, write reset\(env_mask\)"):
        aging(device, Age, capture=True)


def test_torchs_default_dtype_changes_nothing(device):
    expected = make(device, False).step(torch.ones(4, 3))[:2]
    torch.set_default_dtype(torch.float64)
    try:
        found = make(device, False).step(torch.ones(4, 3))[:2]
    finally:
        torch.set_default_dtype(torch.float32)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == torch.float32 and torch.equal(ours, theirs)
