import pytest
import torch
from rsl_rl.runners import OffPolicyRunner, OnPolicyRunner
from skrl.trainers.torch import SequentialTrainer

from warpenv.rl.captured import CapturedRunner
from warpenv.rl.rsl_rl import RslRlEnv, complete_settings
from warpenv.rl.settings import trainer_settings
from warpenv.rl.skrl import SkrlEnv, SkrlTrainer

STEP = 1 / 60


class Clock(torch.nn.Module):
    """A value function whose answer is known: 2 at the start of an episode, and 2 more after each step."""

    def forward(self, critic_obs):
        return 2.0 + 2.0 * critic_obs[:, -1:] / STEP


def approach_the_limit(env, adapter, falls):
    """Return an observation of value 4. The next step pays 1 and times out at value 10, and its reset has value 2."""
    for name, term in env.rewards.items():
        term.set(weight=1 / STEP if name in ("alive", "terminating") else 0.0)
    obs = adapter.step(torch.zeros(8, 1))[0]
    env.episode_length_buf = torch.full((8,), 3)
    if falls:
        env.terminations["cart_out_of_bounds"].set(bounds=(8.0, 9.0))
    return obs


def test_rsl_rl_adapter_returns_what_the_env_does_and_keeps_it_for_a_step(make_env, asymmetric):
    twin, env = (make_env(asymmetric, episode_length_s=4 * STEP) for _ in range(2))
    adapter, held = RslRlEnv(env), []
    twin.reset()
    for step in range(1, 10):
        actions = torch.randn(8, 1, device=env.device)
        obs, reward, done, extras = adapter.step(actions)
        expected, expected_reward, *_ = twin.step(actions)
        held = [*held[-1:], (obs, expected)]
        assert all(torch.equal(ours[group], theirs[group]) for ours, theirs in held for group in theirs)
        assert torch.equal(reward, expected_reward)
        assert done.tolist() == extras["time_outs"].tolist() == [step % 4 == 0] * 8
        if step % 4 == 0:
            assert extras["final_obs"]["critic"][:, -1].tolist() == pytest.approx([4 * STEP] * 8)
            assert not obs["critic"][:, -1].any()


def test_the_final_observation_precedes_interval_events_and_new_commands(make_env):
    def third_step(period, steps):
        env = make_env("Go2Flat", episode_length_s=steps * 0.02)
        env.events["push"].set(interval_range_s=(period, period))
        env.commands["base_velocity"].set(
            resampling_time_range=(period, period), rel_heading_envs=0, rel_standing_envs=0
        )
        for term in env.observations["policy"].values():
            if term.cfg.noise:
                term.set(noise=(0.0, 0.0))
        adapter = RslRlEnv(env)
        return [adapter.step(torch.zeros(8, 12)) for _ in range(3)][-1]

    calm, disturbed = (third_step(period, steps=1000)[0]["policy"] for period in (1.0, 0.06))
    assert (calm != disturbed)[:, [0, 1, 9, 10, 11]].all()  # The base's velocity and the command.
    with pytest.warns(UserWarning, match="never fires"):
        *_, done, extras = third_step(0.06, steps=3)
    assert done.all()
    torch.testing.assert_close(extras["final_obs"]["policy"], calm)


def test_assigned_episode_lengths_reach_the_step(make_env):
    adapter = RslRlEnv(make_env(num_envs=2, episode_length_s=10 * STEP))
    adapter.episode_length_buf = torch.tensor([0, 8])
    dones = [adapter.step(torch.zeros(2, 1))[2].tolist() for _ in range(2)]
    assert dones == [[False, False], [False, True]]


def test_skrl_adapter_shapes_and_buffers(make_env, asymmetric):
    env = make_env(asymmetric, episode_length_s=2 * STEP)
    adapter = SkrlEnv(env)
    assert (adapter.observation_space.shape, adapter.state_space.shape) == ((6,), (5,))
    assert SkrlEnv(make_env()).state_space is None
    adapter.reset()
    first_state, total = adapter.state(), 0.0
    for step in (1, 2):
        obs, reward, terminated, truncated, info = adapter.step(torch.zeros(8, 1))
        assert obs.shape == (8, 6) and reward.shape == terminated.shape == truncated.shape == (8, 1)
        assert step == 2 or not first_state[:, -1].any()
        total += reward.mean().item()
        reward += 100.0  # As skrl's own bootstrap does.
    assert truncated.all() and info["final_state"][:, -1].tolist() == pytest.approx([2 * STEP] * 8)
    assert env.read_log()["Episode/return"] == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize("trainer", ["rsl-rl", "skrl", "skrl with its own bootstrap"])
@pytest.mark.parametrize("falls", [False, True])
def test_a_time_out_is_bootstrapped_from_the_final_observation(make_env, asymmetric, trainer, falls):
    """With reward 1, gamma 0.9 and a final value of 10, the target is 10. A fall on the same step makes it 1."""
    env = make_env(asymmetric, episode_length_s=4 * STEP)
    if trainer == "rsl-rl":
        changes = ["agent.algorithm.gamma=0.9", "agent.num_steps_per_env=3", "agent.critic.obs_normalization=false"]
        runner = CapturedRunner(RslRlEnv(env), complete_settings(env, trainer_settings(trainer, {}, changes)))
        runner.alg.critic.mlp = Clock()
        approach_the_limit(env, runner.env, falls)
        runner.alg.collect(runner.env)
        targets = runner.alg.storage.returns[0]
    else:
        changes = ["agent.discount_factor=0.9", "agent.rollouts=3", "agent.normalize=false", "agent.mini_batches=1"]
        ours = SkrlTrainer(env, trainer_settings("skrl", {}, changes) | {"time_limit_bootstrap": trainer != "skrl"})
        ours.agent.value.net = Clock()
        ours.agent.enable_training_mode(True)
        obs = approach_the_limit(env, ours.env, falls)
        for step in range(3):
            obs = ours.interact(obs, timestep=step, timesteps=3)
        targets = ours.agent.memory.get_tensor_by_name("returns")[0]
    assert targets.flatten().tolist() == pytest.approx([1.0 if falls else 10.0] * 8, abs=1e-4)


@pytest.mark.parametrize(("falls", "target"), [(False, 1 + 0.9 * 4), (True, 1.0)])
def test_stock_ppo_bootstraps_a_time_out_from_the_step_before_and_never_a_fall(make_env, asymmetric, falls, target):
    env = make_env(asymmetric, episode_length_s=4 * STEP)
    changes = ["agent.algorithm.gamma=0.9", "agent.num_steps_per_env=3", "agent.critic.obs_normalization=false"]
    settings = complete_settings(env, trainer_settings("rsl-rl", {}, changes))
    runner = OnPolicyRunner(RslRlEnv(env), settings, device=str(env.device))
    runner.alg.critic.mlp = Clock()
    obs = approach_the_limit(env, runner.env, falls)
    with torch.no_grad():
        runner.alg.process_env_step(*runner.env.step(runner.alg.act(obs)))
    assert runner.alg.storage.dones[0].all()
    assert runner.alg.storage.rewards[0].flatten().tolist() == pytest.approx([target] * 8, abs=1e-4)


@pytest.mark.parametrize("runner_class", [OnPolicyRunner, CapturedRunner])
def test_stored_log_probabilities_belong_to_the_stored_observations(make_env, asymmetric, runner_class):
    env = make_env(asymmetric, episode_length_s=5 * STEP)
    frozen = [
        "agent.algorithm.learning_rate=0",
        "agent.algorithm.schedule=fixed",
        "agent.actor.obs_normalization=false",
    ]
    settings = complete_settings(env, trainer_settings("rsl-rl", {}, frozen))
    runner = runner_class(RslRlEnv(env), settings, device=str(env.device))
    runner.learn(3)
    actor, storage = runner.alg.actor, runner.alg.storage
    actor(storage.observations, stochastic_output=True)
    torch.testing.assert_close(actor.get_output_log_prob(storage.actions), storage.actions_log_prob[..., 0])
    assert (actor.obs_dim, runner.alg.critic.obs_dim, env.common_step_counter) == (6, 5, 72)


def test_skrls_stored_log_probabilities_belong_to_its_stored_observations(make_env, asymmetric):
    env = make_env(asymmetric, episode_length_s=5 * STEP)
    ours = SkrlTrainer(env, trainer_settings("skrl", {}, ["agent.rollouts=24", "agent.normalize=false"]))
    ours.agent.enable_training_mode(True)
    obs, _ = ours.env.reset()
    for step in range(23):  # One short of an update.
        obs = ours.interact(obs, timestep=step, timesteps=24)
    obs, actions, stored = (
        ours.agent.memory.get_tensor_by_name(name)[:23].flatten(0, 1)
        for name in ("observations", "actions", "log_prob")
    )
    recomputed = ours.agent.policy.act({"observations": obs, "taken_actions": actions})[1]["log_prob"]
    torch.testing.assert_close(recomputed, stored, atol=1e-4, rtol=0)


def test_stock_sac_learns_from_the_adapter(make_env):
    env = make_env(episode_length_s=5 * STEP)
    settings = {
        "num_steps_per_env": 8,
        "save_interval": 1,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": {"class_name": "MLPModel", "distribution_cfg": {"class_name": "SquashedGaussianDistribution"}},
        "critic": {"class_name": "QMLPModel", "hidden_dims": [16]},
        "algorithm": {"class_name": "SAC", "num_updates": 2, "batch_size": 16, "num_warmup_transitions": 32},
    }
    settings["algorithm"]["replay_buffer_capacity"] = 1000
    runner = OffPolicyRunner(RslRlEnv(env), settings, device=str(env.device))
    before = runner.alg.actor.mlp[0].weight.clone()
    runner.learn(3, init_at_random_ep_len=True)
    after = runner.alg.actor.mlp[0].weight
    assert runner.alg.num_critic_updates == 6 and after.isfinite().all() and not torch.equal(before, after)


@pytest.mark.parametrize("num_envs", [1, 8])
def test_skrls_own_trainer_runs_on_the_adapter(make_env, num_envs):
    ours = SkrlTrainer(make_env(num_envs=num_envs, episode_length_s=5 * STEP), trainer_settings("skrl", {}))
    before = ours.agent.policy.net[0].weight.clone()
    cfg = {"timesteps": 48, "close_environment_at_exit": False}
    SequentialTrainer(env=ours.env, agents=ours.agent, cfg=cfg).train()
    after = ours.agent.policy.net[0].weight
    assert after.isfinite().all() and not torch.equal(before, after)


@pytest.mark.parametrize("adapter", [RslRlEnv, SkrlEnv])
def test_adapters_refuse_an_env_without_autoreset(make_env, adapter):
    with pytest.raises(ValueError, match="autoreset"):
        adapter(make_env(autoreset=False))


@pytest.mark.cuda
@pytest.mark.parametrize("adapter", [RslRlEnv, SkrlEnv])
def test_adapters_never_wait_for_the_device(make_env, adapter):
    wrapped, actions = adapter(make_env()), torch.zeros(8, 1, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        rewards = [wrapped.step(actions)[1] for _ in range(3)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert rewards[-1].isfinite().all()
