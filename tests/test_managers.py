"""Observation processing, timers, commands, the curriculum, snapshots and the wiring of terms."""

import copy
import dataclasses

import pytest
import torch
import warp as wp
from probe import box_cfg, constant, count, make_probe, only, rollout

from warpenv import ManagerBasedEnv, Snapshot, make_cfg, mdp
from warpenv.assets import ArticulationCfg
from warpenv.managers import ActionTerm, EventTerm, ObservationGroup, ObservationTerm, RewardTerm

approx = pytest.approx
pytestmark = pytest.mark.filterwarnings("ignore:.*never fires")


def test_history_starts_full_and_moves_only_with_a_step(device):
    env = make_probe(device)
    term = env.observations["history"]["count"]
    term.start = 7.0
    assert env.reset()[0]["history"][0].tolist() == [7, 7, 7]
    assert env.step(env.idle)[0]["history"][0].tolist() == [7, 7, 8]
    for _ in range(5):
        assert env.reset(options=only(env))[0]["history"][0].tolist() == [7, 7, 8]
    term.start = 2.0
    assert env.reset()[0]["history"][0].tolist() == [2, 2, 2]


def test_history_is_laid_out_as_described(device):
    env = make_probe(device)
    env.step(env.idle)
    obs, groups = env.step(env.idle)[0], env.describe()["observations"]
    assert obs["by_term"][0].tolist() == [1, 2, 3, 10, 20, 30] and obs["by_time"][0].tolist() == [1, 10, 2, 20, 3, 30]
    for name in ("by_term", "by_time"):
        place = groups[name]["terms"]["b"]
        assert [obs[name][0, place["start"] + h * place["stride"]] for h in range(3)] == [10, 20, 30]


def test_clip_precedes_scale_and_delay_never_reaches_before_the_reset(device):
    env = make_probe(device, steps=6, num_envs=64)
    treated = torch.stack([env.step(env.idle)[0]["treated"] for _ in range(11)])
    assert treated[:, 0, 0].tolist() == [10, 20, 20, 20, 20, 0, 10, 20, 20, 20, 20]
    assert treated[:, 0, 2].tolist() == [0, 0, 1, 2, 3, 0, 0, 0, 1, 2, 3]
    assert treated[:, 0, 1].tolist() == [0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 2]
    lags = 5 - treated[4, :, 3]
    assert lags.unique().tolist() == [0, 1, 2, 3] and torch.equal(4 - treated[3, :, 3], lags)
    assert not torch.equal(5 - treated[10, :, 3], lags)
    env.observations["treated"]["any_lag"].delay_hold_prob = 0.0
    env.reset()
    later = torch.stack([env.step(env.idle)[0]["treated"][:, 3] for _ in range(5)])
    assert not torch.equal(later[4] - 1, later[3])


def test_noise_has_its_distribution_and_is_new_in_each_world_and_step(device):
    env = make_probe(device, num_envs=64)
    uniform, gaussian = torch.stack([env.step(env.idle)[0]["treated"][:, 4:] for _ in range(200)]).unbind(-1)
    assert (
        1.0 <= uniform.min() < 1.01 and 2.49 < uniform.max() <= 2.5 and uniform.mean().item() == approx(1.75, abs=0.02)
    )
    assert (gaussian.mean().item(), gaussian.std().item()) == approx((1.0, 0.5), abs=0.02)
    for a, b in ((uniform, gaussian), (uniform[1:], uniform[:-1]), (uniform[:, 1:], uniform[:, :-1])):
        assert torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].abs() < 0.04


def firings(env, name, steps, world=0):
    fired = []
    for step in range(1, steps + 1):
        before = env.tallies[name][world].item()
        env.step(env.idle)
        fired += [step] * int(env.tallies[name][world].item() - before)
    return fired


@pytest.mark.optimised
def test_an_interval_never_drifts(device):
    env = make_probe(device, steps=20_000)
    assert firings(env, "each", 15) == [5, 10, 15]
    for _ in range(10_000 - 15):
        env.advance(env.idle)
    assert env.tallies["each"].tolist() == [2000] * 4
    assert firings(make_probe(device, interval=(0.14, 0.14)), "each", 14) == [7, 14]


@pytest.mark.parametrize("manual", [True, False])
@pytest.mark.parametrize(("name", "expected"), [("each", [5, 10]), ("spanning", [2, 7]), ("global", [2, 7])])
def test_a_reset_restarts_only_the_timers_that_ask_for_it(device, manual, name, expected):
    env = make_probe(device)
    env.terminations["at_step"].step = -1 if manual else 3
    rollout(env, 3)
    env.terminations["at_step"].step = -1
    if manual:
        env.reset()
    assert firings(env, name, 10) == expected


def test_only_a_global_timer_fires_in_all_worlds_together(device):
    env = make_probe(device, interval=(0.02, 0.3), steps=40, num_envs=16)
    for _ in range(100):
        env.step(env.idle)
        assert len(env.tallies["global"].unique()) == 1
    assert env.tallies["global"][0] > 5 and len(env.tallies["each"].unique()) > 1


def test_an_interval_longer_than_the_episode_warns(device):
    with pytest.warns(UserWarning, match="events.each never fires"):
        make_probe(device, steps=4)


def test_a_spaced_reset_event_skips_early_resets(device):
    assert firings(make_probe(device, steps=2), "spaced", 14) == [6, 12]


def test_a_command_is_drawn_at_reset_and_on_its_timer(device):
    env = make_probe(device, steps=7)
    goals = [env.reset()[0]["plain"][0, 3].item(), *rollout(env, 11)[:, 0, 3].tolist()]
    assert [step for step in range(1, 12) if goals[step] != goals[step - 1]] == [3, 6, 7, 10]
    assert env.commands["goal"].value[0, 0] == goals[-1]


def test_the_curriculum_follows_the_step_counter(device):
    env = make_probe(device)
    env.common_step_counter = 99_997
    rewards = [env.step(env.idle)[1][0].item() for _ in range(15)]
    assert rewards == approx([0, 0, *(1 + n / 10 for n in range(11)), 2, 2])
    assert env.read_log()["Curriculum/jump"] == 50 and env.rewards["scheduled"].weight == 50
    env.common_step_counter = 0
    assert env.step(env.idle)[1][0] == 0


def test_a_snapshot_replays_across_resets_from_a_file_in_another_env(device, tmp_path):
    options = {"steps": 12, "interval": (0.02, 0.1)}
    env = make_probe(device, **options)
    env.rewards["fall"].weight = 2.0
    rollout(env, 7)
    seen, snapshot = env.copy_outputs().obs, env.snapshot()
    snapshot.save(tmp_path / "état 1.npz")
    future = rollout(env, 20)
    obs = env.restore(snapshot)
    assert all(torch.equal(obs[name], seen[name]) for name in seen) and torch.equal(rollout(env, 20), future)
    other = make_probe(device, seed=5, **options)
    other.restore(Snapshot.load(tmp_path / "état 1.npz"))
    assert torch.equal(other.scene["box"].data.body_mass.torch, env.scene["box"].data.body_mass.torch)
    assert other.common_step_counter == 7 and torch.equal(rollout(other, 20), future)


@pytest.mark.parametrize("partial", ["snapshot", "restore"])
def test_restoring_one_world_leaves_the_rest(device, partial):
    env, twin = make_probe(device, steps=12), make_probe(device, steps=12)
    rollout(env, 7)
    snapshot = env.snapshot([1] if partial == "snapshot" else None)
    rollout(env, 3)
    env.restore(snapshot, None if partial == "snapshot" else [1])
    after, expected = rollout(env, 20), rollout(twin, 30)
    assert torch.equal(after[:, 1], expected[7:27, 1]) and torch.equal(after[:, [0, 2, 3]], expected[10:, [0, 2, 3]])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda cfg: setattr(cfg.rewards["alive"], "weight", 100.0),
            "rewards.alive.weight is 100.0 there and 1.0 here",
        ),
        (lambda cfg: setattr(cfg, "gravity", (0.0, 0.0, -1.6)), r"scene.gravity\[2\] is -1.6 there and -9.81 here"),
        (lambda cfg: setattr(cfg.scene["robot"].actuators[0], "armature", 0.5), "scene.joint_armature"),
        (lambda cfg: setattr(cfg, "dt", 0.01), "dt is 0.01 there"),
        (lambda cfg: cfg.rewards["pole_vel"].params.update(joints="slider_to_cart"), "rewards.pole_vel is"),
    ],
)
def test_a_snapshot_of_a_task_with_other_settings_is_refused_by_name(device, tmp_path, edit, message):
    cfg = make_cfg("Cartpole", num_envs=2, device=device, seed=0)
    env, twin = ManagerBasedEnv(cfg), ManagerBasedEnv(cfg)
    edit(cfg)
    ManagerBasedEnv(cfg).snapshot().save(tmp_path / "other.npz")
    with pytest.raises(ValueError, match=f"another task: .*{message}"):
        env.restore(Snapshot.load(tmp_path / "other.npz"))
    for ours, theirs in zip(env.step(torch.ones(2, 1))[:2], twin.step(torch.ones(2, 1))[:2], strict=True):
        assert torch.equal(ours, theirs)


@pytest.mark.parametrize("autoreset", [True, False])
def test_a_changing_delay_never_shows_an_older_sample_than_before(device, autoreset):
    """Without autoreset, a world that has ended is observed twice in each step."""
    env = make_probe(device, steps=60 if autoreset else 1, num_envs=64, autoreset=autoreset)
    env.observations["treated"]["any_lag"].set(delay_hold_prob=0.5)
    seen = torch.stack([env.step(env.idle)[0]["treated"][:, 3] for _ in range(50)]).cpu()
    assert (seen.diff(dim=0) >= 0).all()
    assert (torch.arange(1, 51)[:, None] - seen)[5:].unique().tolist() == [0, 1, 2, 3]


def test_a_snapshot_that_does_not_fit_changes_nothing(device, tmp_path):
    env, twin = make_probe(device), make_probe(device)
    with pytest.raises(ValueError, match="another task"):
        env.restore(ManagerBasedEnv(make_cfg("Cartpole", num_envs=4, device=device)).snapshot())
    with pytest.raises(ValueError, match="only 4"):
        env.restore(make_probe(device, num_envs=5).snapshot())
    with pytest.raises(ValueError, match="does not hold"):
        env.restore(env.snapshot([0]), [0, 1])
    assert torch.equal(rollout(env, 3), rollout(twin, 3))
    path = tmp_path / "cut.npz"
    env.snapshot().save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cut\.npz"):
        Snapshot.load(path)


@wp.func
def postponed(w: "int") -> "wp.vec3":
    return wp.vec3()


@wp.func
def no_annotation(w: int):
    return 1.0


@pytest.mark.parametrize(
    ("stage", "term", "message"),
    [
        ("rewards", RewardTerm(mdp.joint_vel_l1, 1.0, joints="pole"), "'pole'.*slider_to_cart, cart_to_pole"),
        ("rewards", RewardTerm(mdp.joint_vel_l1, 1.0, joints="*_pole"), "wildcard"),
        ("rewards", RewardTerm(mdp.joint_vel_l1, 1.0, joints=[".*", "cart_to_pole"]), "twice"),
        ("rewards", RewardTerm(mdp.joint_vel_l1, 1.0, joint="cart_to_pole"), "Did you mean 'joints'"),
        ("rewards", RewardTerm(mdp.joint_vel_l1, 1.0, asset="robo"), "Did you mean 'robot'"),
        ("rewards", RewardTerm(mdp.base_height_l2, 1.0), "target_height= is missing"),
        ("rewards", RewardTerm(mdp.base_height_l2, 1.0, target_height=(1, 2)), "one float"),
        ("rewards", RewardTerm(mdp.joint_pos_target_l2, 1.0, target={"cart.*": 1.0}), "no value for.*slider_to_cart"),
        ("rewards", RewardTerm(mdp.base_lin_vel, 1.0), "float or a bool"),
        ("rewards", RewardTerm(no_annotation, 1.0), "return annotation"),
        ("rewards", RewardTerm(mdp.illegal_contact, 1.0), "has none"),
        ("rewards", RewardTerm(lambda env, std: std, 1.0), "std"),
        ("rewards", mdp.is_alive, "Expected a RewardTerm"),
        ("events", EventTerm(mdp.reset_root_state_uniform), "free body"),
        ("events", EventTerm(mdp.reset_joints_by_offset, "startup"), "undo"),
        ("events", EventTerm(mdp.reset_joints_by_offset, "restart"), "startup, end, reset, interval"),
        ("events", EventTerm(mdp.reset_joints_by_offset, interval_range_s=(1, 2)), "no effect"),
        ("events", EventTerm(mdp.reset_joints_by_offset, "interval"), "interval_range_s"),
        ("events", EventTerm(mdp.randomize_rigid_body_mass, mass_range=(1, 2), operation="mul"), "scale, add, abs"),
        ("events", EventTerm(lambda env, env_ids: None), "env_mask"),
        ("rewards", RewardTerm(postponed, 1.0), "float or a bool"),
        ("actions", ActionTerm(count), "`value` or `common`"),
        ("curriculum", mdp.modify_reward_weight("alve", 1.0, 10), "Did you mean 'rewards.alive'"),
    ],
)
def test_a_wrongly_wired_term_is_named(device, stage, term, message):
    cfg = make_cfg("Cartpole", num_envs=2, device=device)
    getattr(cfg, stage)["mine"] = term
    with pytest.raises((TypeError, ValueError), match=f"{stage}.mine: .*{message}"):
        ManagerBasedEnv(cfg)


def test_configs_reject_unknown_fields():
    with pytest.raises(TypeError, match="Did you mean 'joint_pos'"):
        ArticulationCfg("robot.xml", joint_poss={})
    with pytest.raises(AttributeError, match="Did you mean 'weight'"):
        RewardTerm(constant, 1.0).wieght = 2.0
    assert dataclasses.replace(RewardTerm(count, 1.0, start=2.0), weight=3.0) == RewardTerm(count, 3.0, start=2.0)


def test_a_deep_copy_of_a_config_shares_only_its_functions():
    cfg = make_cfg("Go2Flat")
    twin = copy.deepcopy(cfg)
    twin.scene["robot"].actuators[0].stiffness = 1.0
    twin.rewards["base_height_l2"].params["target_height"] = 1.0
    assert cfg == make_cfg("Go2Flat") != twin and twin.rewards["base_height_l2"].func is mdp.base_height_l2


def test_names_stay_text_and_terms_add_no_launch(device):
    hostile = 'a"\n) import os; é {0}\\'
    cfg = make_cfg("Cartpole", num_envs=2, device=device, episode_length_s=1 / 60)
    launches = len(ManagerBasedEnv(cfg).launches)
    cfg.rewards = {f"{hostile}{n}": RewardTerm(constant, 60.0, value=float(n)) for n in range(40)}
    cfg.observations = {hostile: cfg.observations["policy"]}
    env = ManagerBasedEnv(cfg)
    assert env.step(torch.zeros(2, 1))[1].tolist() == approx([780, 780]) and len(env.launches) == launches
    assert env.read_log()[f"Episode_Reward/{hostile}7"] == approx(420)


def test_an_empty_task_is_refused(device):
    group = {"policy": ObservationGroup({"count": ObservationTerm(count)})}
    with pytest.raises(ValueError, match="at least one action"):
        ManagerBasedEnv(box_cfg(device, actions={}, observations=group))
