import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from warpenv.rl.captured import CapturedRunner, uncovered_setting
from warpenv.rl.rsl_rl import RslRlEnv, complete_settings
from warpenv.rl.settings import trainer_settings

SMALL = ["actor.hidden_dims=[32,16]", "critic.hidden_dims=[32,16]"]


def make_runner(runner_class, env, *changes, seed=0):
    settings = trainer_settings("rsl-rl", {}, [f"agent.{change}" for change in (*SMALL, *changes)])
    torch.manual_seed(seed)
    return runner_class(RslRlEnv(env), complete_settings(env, settings), device=str(env.device))


def update_both(ours, stock, seed):
    """Give stock PPO a copy of our rollout, update both with the same seed, and compare."""
    ours.alg.collect(ours.env)
    for name in ("observations", "actions", "values", "returns", "advantages", "actions_log_prob"):
        setattr(stock.alg.storage, name, getattr(ours.alg.storage, name).clone())
    stock.alg.storage.distribution_params = tuple(p.clone() for p in ours.alg.storage.distribution_params)
    results = []
    for runner in (ours, stock):
        torch.manual_seed(seed)
        results.append(runner.alg.update())
    for model in ("actor", "critic"):
        states = [getattr(runner.alg, model).state_dict() for runner in (ours, stock)]
        torch.testing.assert_close(*states, atol=1e-5, rtol=0)
    assert results[0][0] == pytest.approx(results[1][0], abs=1e-5)
    assert ours.alg.learning_rate == pytest.approx(stock.alg.learning_rate, rel=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        [],
        ["algorithm.desired_kl=0.0001"],
        ["algorithm.schedule=fixed", "algorithm.use_clipped_value_loss=false", "algorithm.optimizer=adamw"],
        ["algorithm.normalize_advantage_per_mini_batch=true", "algorithm.num_mini_batches=5"],
        ["actor.distribution_cfg.class_name=HeteroscedasticGaussianDistribution", "algorithm.value_loss_coef=2"],
    ],
)
def test_an_update_equals_stock_rsl_rls(make_env, asymmetric, changes):
    env = make_env(asymmetric, num_envs=64, episode_length_s=0.3)
    ours, stock = (make_runner(cls, env, *changes) for cls in (CapturedRunner, OnPolicyRunner))
    before = ours.alg.actor.mlp[0].weight.detach().clone()
    update_both(ours, stock, seed=1)
    assert (ours.alg.actor.mlp[0].weight - before).abs().max() > 1e-4


@pytest.mark.parametrize("ours_writes", [True, False])
def test_each_goes_on_from_the_others_checkpoint(make_env, tmp_path, ours_writes):
    env = make_env(num_envs=64)
    ours, stock = make_runner(CapturedRunner, env, seed=1), make_runner(OnPolicyRunner, env, seed=2)
    writer, reader = (ours, stock) if ours_writes else (stock, ours)
    writer.learn(3)
    reader.learn(2)  # On CUDA, its graphs exist before it loads.
    writer.save(str(tmp_path / "model.pt"))
    reader.load(str(tmp_path / "model.pt"))
    assert reader.current_learning_iteration == 2
    update_both(ours, stock, seed=3)


def test_returns_and_episode_lengths_are_logged_as_by_rsl_rls_runner(make_env, tmp_path):
    """Episodes last 5 steps, which pay 1 / 60 in the first iteration and 3 / 60 in the second."""
    curves = []
    for runner_class in (CapturedRunner, OnPolicyRunner):
        env = make_env(num_envs=2, episode_length_s=5 / 60)
        for name, term in env.rewards.items():
            term.set(weight=float(name == "alive"))
        runner = make_runner(runner_class, env, "num_steps_per_env=10")
        runner.iteration_callbacks.append(lambda runner, *_: runner.env.unwrapped.rewards["alive"].set(weight=3.0))
        runner.logger.log_dir = str(tmp_path / runner_class.__name__)
        runner.learn(2)
        runner.logger.writer.close()
        events = EventAccumulator(runner.logger.log_dir).Reload()
        tags = ("Training/mean_reward", "Training/mean_episode_length")
        curves.append([event.value for tag in tags for event in events.Scalars(tag)])
        assert env.read_log()["Episode/count"] == 8
    assert curves[0] == curves[1] == pytest.approx([5 / 60, 10 / 60, 5, 5])


@pytest.mark.parametrize("runner_class", [CapturedRunner, OnPolicyRunner])
def test_check_for_nan_names_the_output(make_env, runner_class):
    env = make_env()
    advance = env.advance
    env.advance = lambda actions: (advance(actions), env.outputs.reward.fill_(torch.nan))
    with pytest.raises(ValueError, match="rewards returned by the environment contained NaN"):
        make_runner(runner_class, env, "check_for_nan=true").learn(1)


def test_an_adapter_with_a_step_of_its_own_is_refused(make_env):
    class Halved(RslRlEnv):
        def step(self, actions):
            return super().step(actions / 2)

    env = make_env()
    with pytest.raises(ValueError, match="step of Halved"):
        CapturedRunner(Halved(env), complete_settings(env, trainer_settings("rsl-rl", {})))


@pytest.mark.cuda
def test_graphs_change_nothing_in_training(make_env):
    def train(graphs):
        runner = make_runner(CapturedRunner, make_env(num_envs=64, episode_length_s=0.5))
        if not graphs:
            runner.alg._graph = lambda name, stage, capturable=True: stage
        runner.learn(4)
        assert len(runner.alg._graphs) == 3 * graphs and all(stage.graph for stage in runner.alg._graphs.values())
        return runner.alg.actor.state_dict()

    torch.testing.assert_close(train(graphs=True), train(graphs=False), atol=1e-5, rtol=0)


def test_eager_terms_keep_the_captured_update(make_env, asymmetric):
    env = make_env(asymmetric.replace(":asymmetric", ":eager"))
    runner = make_runner(CapturedRunner, env)
    runner.learn(3)
    captured = [name for name, stage in runner.alg._graphs.items() if getattr(stage, "graph", None)]
    assert captured == (["returns", "step of 48"] if env.device.type == "cuda" else [])
    assert env.common_step_counter == 72


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("actor.class_name=RNNModel", "RNNModel"),
        ('algorithm.rnd_cfg={"weight":1}', "rnd_cfg"),
        ('algorithm.symmetry_cfg={"use_mirror_loss":true}', "symmetry_cfg"),
        ('critic.network_cfg={"class_name":"MLP"}', "network_cfg"),
        ("algorithm.optimizer=sgd", "the optimizer sgd"),
        ("algorithm.gamma=0.9", None),
    ],
)
def test_uncovered_settings_are_named(change, named):
    assert uncovered_setting(trainer_settings("rsl-rl", {}, [f"agent.{change}"])) == named
