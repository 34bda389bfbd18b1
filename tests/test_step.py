"""The step contract: episode ends, buffers, seeds, containment and bad input."""

import contextlib
import gc
import math
import weakref

import gymnasium as gym
import numpy as np
import pytest
import torch
import warp as wp
from probe import box_cfg, count, flat, keep_target, make_probe, only, rollout

import warpenv
from warpenv.assets import ImplicitActuatorCfg, RigidObjectCfg, RigidObjectCollectionCfg
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm
from warpenv.physics import Box

approx = pytest.approx
pytestmark = pytest.mark.filterwarnings("ignore:.*never fires")


def test_final_observation_precedes_the_reset(device):
    env = make_probe(device, steps=4)
    for _ in range(3):
        *_, info = env.step(env.idle)
        assert not info["_final_obs"].any()
    obs, _, terminated, truncated, info = env.step(env.idle)
    assert truncated.all() and not terminated.any() and info["_final_obs"].all()
    assert obs["plain"][0, 0] == 0 and info["final_obs"]["plain"][0, 0] == 4
    assert obs["history"][0].tolist() == [0, 0, 0] and info["final_obs"]["history"][0].tolist() == [2, 3, 4]


def test_a_fall_on_the_last_step_is_no_time_out(device):
    env = make_probe(device, steps=3)
    env.terminations["at_step"].step = 3
    rollout(env, 3)
    assert env.outputs.terminated.all() and env.outputs.truncated.all() and not env.outputs.time_outs.any()


def test_termination_flags_last_one_step_and_are_paid_once(device):
    env = make_probe(device)
    env.terminations["at_step"].step = 3
    env.rewards["penalty"].weight = -50.0
    flags, paid = [], []
    for _ in range(5):
        paid.append(env.step(env.idle)[1][0].item())
        flags.append(env.terminations["at_step"].value[0].item())
    assert flags == [False, False, True, False, False] and paid == approx([0, 0, -1, 0, 0])


def test_log_has_episode_sums_shares_and_metrics_since_the_last_read(device):
    env = make_probe(device, steps=5)
    env.rewards["constant"].weight = 3.0
    env.terminations["at_step"].step = 2
    env.episode_length_buf = [0, 3, 3, 3]
    for _ in range(2):
        env.step(env.idle)[1].add_(100.0)  # A trainer may edit the reward in place.
    log = env.read_log()
    assert (log["Episode/count"], log["Episode/length"]) == (4, 2)
    assert log["Episode/return"] == approx(0.12) and log["Episode_Reward/constant"] == approx(0.12 / 0.1)
    assert (log["Episode_Termination/at_step"], log["Episode_Termination/time_out"]) == (0.25, 0.75)
    assert log["Metrics/count"] == approx((1 + 2 + 3 * (4 + 5)) / 8)
    assert "Episode/return" not in env.read_log()


def test_results_stay_valid_unless_copy_is_off(device):
    for copy, expected in ((True, 1), (False, 2)):
        env = make_probe(device, copy=copy)
        held = env.step(env.idle)[0]["plain"]
        env.step(env.idle)
        assert held[0, 0] == expected


def test_actions_are_bounded_before_scale_and_offset(device):
    env = make_probe(device)
    env.rewards["rate"].weight = 50.0
    env.step(env.idle)
    huge = env.idle + 1e6
    obs, reward, *_ = env.step(huge)
    assert env.tallies["target"][0].item() == approx(0.7) and obs["plain"][0, 2] == 1 and reward[0].item() == approx(1)
    assert env.single_action_space == gym.spaces.Box(-1, 1, (1,)) and (huge == 1e6).all()


@pytest.mark.parametrize(
    "convert", [lambda x: x.cpu().numpy(), lambda x: x.tolist(), torch.Tensor.double, wp.from_torch]
)
def test_actions_may_come_in_any_container(device, convert):
    env = make_probe(device)
    assert env.step(convert(env.idle + 0.5))[0]["plain"][:, 2].tolist() == [0.5] * 4


@pytest.mark.parametrize("decimation", [1, 2, 3, 4])
def test_no_physics_step_is_lost_or_added(device, decimation):
    env = make_probe(device, decimation=decimation)
    first = env.step(env.idle)[0]
    assert first["plain"][0, 1].item() == approx(-0.0981 * decimation) and first["history"][0].tolist() == [0, 0, 1]
    assert rollout(env, 12 // decimation - 1)[-1, 0, 1].item() == approx(-1.1772)


def test_numbers_and_episode_lengths_can_change_after_capture(device):
    env = make_probe(device, steps=10, num_envs=2)
    rewards = []
    for weight in (0.0, 3.0, 0.0):
        env.rewards["constant"].weight = weight
        rewards.append(env.step(env.idle)[1][0].item())
    assert rewards == approx([0, 0.06, 0])
    env.episode_length_buf = torch.tensor([0, 8])
    assert [env.step(env.idle)[3].tolist() for _ in range(2)] == [[False, False], [False, True]]


def test_the_config_of_a_built_env_refuses_edits(device):
    env = make_probe(device)
    with pytest.raises(AttributeError, match="set"):
        env.cfg.rewards["constant"].weight = 2.0
    with pytest.raises(TypeError, match="set"):
        env.cfg.rewards["constant"].params["value"] = 2.0


def test_a_wrong_number_changes_nothing(device):
    term = make_probe(device).rewards["constant"]
    for wrong, message in (
        ({"wieght": 1}, "Did you mean 'weight'"),
        ({"value": math.nan}, "value"),
        ({"value": "2"}, "value"),
    ):
        with pytest.raises(ValueError, match=message):
            term.set(**{"weight": 5.0} | wrong)
    assert (term.weight, term.describe()["params"]) == (0.0, {"value": 1.0})


def test_a_partial_reset_leaves_the_other_worlds_exactly_as_they_were(device):
    env, twin = make_probe(device, steps=12), make_probe(device, steps=12)
    rollout(env, 5), rollout(twin, 5)
    obs, _ = env.reset(options=only(env, 1), seed=9)
    others = [0, 2, 3]
    assert all(torch.equal(obs[name][others], twin.outputs.obs[name][others]) for name in obs)
    assert obs["history"][1].tolist() == [0, 0, 0] and obs["plain"][1, 4].item() == approx(0.7)
    assert torch.equal(rollout(env, 20)[:, others], rollout(twin, 20)[:, others])


def test_a_seed_determines_everything(device):
    def masses(env):
        return env.scene["box"].data.body_mass.torch.clone()

    options = {"steps": 7, "interval": (0.02, 0.1)}
    first, second = make_probe(device, seed=3, **options), make_probe(device, seed=3, **options)
    assert torch.equal(masses(first), masses(second)) and len(masses(first).unique()) == 4
    episode = rollout(first, 50)
    assert torch.equal(episode, rollout(second, 50))
    used = make_probe(device, seed=None, **options)
    rollout(used, 9)
    used.reset(seed=3)
    assert torch.equal(masses(used), masses(first)) and torch.equal(rollout(used, 50), episode)
    assert not torch.equal(used.reset()[0]["plain"], used.reset()[0]["plain"])
    assert not torch.equal(used.reset(seed=3)[0]["plain"][1], used.reset(seed=4)[0]["plain"][0])
    assert torch.equal(rollout(make_probe(device, seed=3, num_envs=130, **options), 50)[:, :4], episode)


@pytest.mark.parametrize("poison", ["state", "action", "infinite action"])
def test_a_non_finite_world_ends_alone_and_is_counted(device, poison):
    env, twin = make_probe(device, steps=30), make_probe(device, steps=30)
    for each in (env, twin):
        each.rewards["fall"].weight = 1.0
        rollout(each, 29 if poison == "state" else 3)
    action = env.idle.clone()
    if poison == "state":
        env.scene["box"].write_root_velocity_to_sim(torch.full((1, 6), math.nan), env_ids=[2])
    else:
        action[2] = math.nan if poison == "action" else math.inf
    with pytest.warns(RuntimeWarning, match=poison.split()[-1]):
        result = env.step(action)
        log = env.read_log()
    _, reward, terminated, truncated, _ = result
    assert terminated.tolist() == [False, False, True, False] and not truncated[2] and reward[2] == 0
    assert log["Diverged/count"] == 1 and all(map(math.isfinite, log.values()))
    steps = torch.cat([flat(result)[None], rollout(env, 50)])
    assert steps.isfinite().all() and torch.equal(steps[:, [0, 1, 3]], rollout(twin, 51)[:, [0, 1, 3]])
    assert env.read_log()["Diverged/count"] == 0


def test_a_non_finite_reward_is_reported_by_name(device):
    env = make_probe(device)
    env.rewards["constant"].set(weight=1.0, value=math.inf)
    with pytest.warns(RuntimeWarning, match="rewards.constant"):
        _, reward, terminated, *_ = env.step(env.idle)
        assert env.read_log()["Diverged/count"] == 4
    assert terminated.all() and not reward.any()


def drop_six_boxes(device, room):
    """Their heights 0.6 s later, and the log."""
    boxes = {f"box_{n}": RigidObjectCfg(Box((0.1, 0.1, 0.1)), pos=(0.5 * n, 0.0, 0.1)) for n in range(6)}
    cfg = box_cfg(
        device,
        scene={"boxes": RigidObjectCollectionCfg(boxes)},
        actions={"push": ActionTerm(keep_target, into=torch.zeros(1, device=device))},
        observations={"policy": ObservationGroup({"count": ObservationTerm(count)})},
        num_envs=1,
        solver="mujoco",
        max_contacts=room,
    )
    env = warpenv.ManagerBasedEnv(cfg)
    for _ in range(30):
        env.step([[0.0]])
    return env.scene["boxes"].data.body_pos_w.torch[0, :, 2].tolist(), env.read_log()


@pytest.mark.filterwarnings("error:.*max_contacts")
def test_running_out_of_contacts_warns_of_the_setting(device):
    with pytest.warns(RuntimeWarning, match="max_contacts"):
        assert drop_six_boxes(device, room=4)[1]["Overflow/count"] > 0
    heights, log = drop_six_boxes(device, room=64)
    assert log["Overflow/count"] == 0 and heights == approx([0.05] * 6, abs=1e-3)


@pytest.mark.filterwarnings("error:.*max_contacts")
@pytest.mark.parametrize(("room", "dropped"), [(3, 1), (4, 0)])
def test_the_fused_solver_warns_as_soon_as_one_contact_has_no_room(device, room, dropped):
    env = make_probe(device, max_contacts=room)
    env.scene["box"].write_root_pose_to_sim([[0, 0, 0.099, 0, 0, 0, 1]], env_ids=[1])
    with pytest.warns(RuntimeWarning, match="max_contacts") if dropped else contextlib.nullcontext():
        env.step(env.idle)
        assert env.read_log()["Overflow/count"] == dropped


def test_without_autoreset_a_world_waits_and_is_logged_once(device):
    env = make_probe(device, steps=2, autoreset=False)
    assert env.metadata["autoreset_mode"] == gym.vector.AutoresetMode.DISABLED
    assert rollout(env, 4)[:, 0, 0].tolist() == [1, 2, 3, 4] and env.read_log()["Episode/count"] == 4
    obs, _ = env.reset(options={"reset_mask": np.array([True, False, False, False])})
    assert obs["plain"][:, 0].tolist() == [0, 4, 4, 4]


def test_bad_calls_change_nothing(device):
    env, twin = make_probe(device), make_probe(device)
    for shape in ((4,), (1, 1), (4, 2), ()):
        with pytest.raises(ValueError, match=r"\(4, 1\) is needed \(actions.push: 1\)"):
            env.step(torch.ones(shape, device=device))
    with pytest.raises(ValueError, match="Did you mean 'reset_mask'"):
        env.reset(options={"reset_masks": [0]})
    with pytest.raises(ValueError, match="3 entries"):
        env.reset(options={"reset_mask": [True] * 3})
    with pytest.raises(TypeError, match="env_ids"):
        env.reset(options={"reset_mask": [0, 1, 1, 0]})
    with pytest.raises(ValueError, match="seed"):
        env.reset(seed=-1)
    assert torch.equal(rollout(env, 3), rollout(twin, 3))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 10**9}, "GiB"),
        ({"num_envs": 10**9, "solver": "mujoco"}, "GiB"),
        ({"dt": -0.01}, "dt"),
        ({"decimation": 1.5}, "decimation"),
        ({"episode_length_s": math.nan}, "episode_length_s"),
        ({"solver": "fast"}, "fused"),
        ({"device": "gpu"}, "cpu"),
        ({"render_mode": "rgb"}, "rgb_array"),
        ({"decimaton": 2}, "Did you mean 'decimation'"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        gym.make_vec("WarpEnv/Cartpole-v0", **settings)


def test_gymnasium_keeps_flags_per_world(device):
    env = gym.make_vec("WarpEnv/Cartpole-v0", num_envs=3, max_episode_steps=5, device=device)
    assert isinstance(env, gym.vector.VectorEnv) and env.action_space.shape == (3, 1)
    truncated = [env.step(torch.zeros(3, 1))[3].tolist() for _ in range(5)]
    assert truncated == [[False] * 3] * 4 + [[True] * 3]
    batched = gym.make("WarpEnv/Cartpole-v0", num_envs=3, device=device)
    assert isinstance(batched, warpenv.ManagerBasedEnv) and batched.step(torch.zeros(3, 1))[3].shape == (3,)


@pytest.mark.optimised
def test_other_numbers_and_env_counts_need_no_other_kernel(device, monkeypatch):
    launched, launch = [], wp.launch
    monkeypatch.setattr(wp, "launch", lambda kernel, *a, **k: (launched.append(kernel), launch(kernel, *a, **k))[1])

    def kernels(cfg):
        launched.clear()
        warpenv.ManagerBasedEnv(cfg)
        return {(kernel.func.__name__, kernel.module.name) for kernel in launched}

    first = kernels(warpenv.make_cfg("Ant", num_envs=3, device=device))
    cfg = warpenv.make_cfg("Ant", num_envs=200, device=device, dt=0.004, episode_length_s=3.0, gravity=(0, 1, -5))
    cfg.rewards["energy"].weight, cfg.actions["torque"].scale, cfg.action_clip = 0.0, 3.0, 2.0
    cfg.events["joints"].params["position_range"] = (0.0, 0.1)
    cfg.scene["robot"].actuators = [ImplicitActuatorCfg(stiffness=2.0, armature=0.2, effort_limit=9.0)]
    assert kernels(cfg) <= first and sum(name in ("step", "fused_step") for name, _ in first) == 3


def test_a_large_env_that_was_dropped_is_freed_before_the_next_is_built(device):
    dropped = weakref.ref(make_probe(device, num_envs=2000))
    make_probe(device)
    assert dropped() is None


def test_closing_frees_the_buffers_and_spares_other_envs(device):
    other, closed, buffers = make_probe(device), [], []
    for _ in range(20):
        env = make_probe(device)
        env.step(env.idle)
        buffers += [weakref.ref(thing) for thing in (env.outputs.buffer, env.sim.model, env.sim.state.joint_q)]
        env.close()
        closed.append(env)
    gc.collect()
    assert not [buffer for buffer in buffers if buffer() is not None]
    with pytest.raises(AttributeError, match="closed"):
        closed[0].step(other.idle)
    assert other.step(other.idle)[0]["plain"][0, 0] == 1
