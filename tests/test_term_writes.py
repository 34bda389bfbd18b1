"""Bodies follow a write to the state at once, whichever kind of term made it and however it was spelled."""

import math

import pytest
import torch
import warp as wp

from warpenv import ManagerBasedEnv, assets, make_cfg, mdp
from warpenv.assets import Asset, reads, writes
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
    hooks,
)

CART = 1
SETTERS = [writes.write_joint_position]


@wp.func
def cart_x(w: int, asset: Asset) -> float:
    return assets.reads.body_link_pose_w(asset, w, CART).p[0]


@wp.func
def shove(w: int, asset: Asset, x: float) -> float:
    if x != 0.0:
        assets.writes.write_joint_position(asset, w, 0, x)
    return 0.0


@wp.func
def shove_by_action(w: int, asset: Asset, value: float, x: float) -> None:
    shove(w, asset, x)


@wp.func
def _shove_after_reset(w: int, asset: Asset, x: float) -> None:
    if x != 0.0:
        wp.static(SETTERS[0])(asset, w, 0, x)


@hooks(reset=_shove_after_reset)
@wp.func
def shove_by_hook(w: int, asset: Asset, x: float) -> float:
    return 0.0


@wp.func
def _shove_on_update(w: int, asset: Asset, value: float, x: float) -> float:
    return shove(w, asset, x)


@hooks(update=_shove_on_update)
@wp.func
def shove_by_update(w: int, asset: Asset, x: float) -> float:
    return 0.0


@wp.func
def note_cart(w: int, asset: Asset, into: wp.array[float]) -> None:
    into[w] = cart_x(w, asset)


@wp.func
def swing_and_look(w: int, asset: Asset, into: wp.array[wp.vec2]) -> None:
    writes.write_joint_state(asset, w, 1, 0.5, 2.0)
    into[w] = wp.vec2(reads.body_com_pose_w(asset, w, 2).p[0], reads.body_com_vel_w(asset, w, 2)[0])


@wp.func
def shove_in_a_static_loop(w: int, asset: Asset) -> float:
    for n in range(1):
        wp.static(SETTERS[n])(asset, w, 0, 1.0)
    return 0.0


@pytest.fixture(scope="module")
def env(device):
    seen, swung = torch.zeros(2, device=device), torch.zeros(2, 2, device=device)
    cfg = make_cfg("Cartpole", num_envs=2, device=device)
    cfg.actions = {"shove": ActionTerm(shove_by_action, x=0.0)}
    cfg.terminations = {"shove": TerminationTerm(shove, x=0.0)}
    cfg.rewards = {"shove": RewardTerm(shove, 1.0, x=0.0), "hook": RewardTerm(shove_by_hook, 1.0, x=0.0)}
    cfg.metrics = {"cart": MetricTerm(cart_x)}
    cfg.commands = {"draw": CommandTerm(shove, x=0.0), "update": CommandTerm(shove_by_update, x=0.0)}
    looks = {"shove": ObservationTerm(shove, x=0.0), "cart": ObservationTerm(cart_x)}
    cfg.observations = {"policy": ObservationGroup(looks)}
    cfg.events = {
        "swing": EventTerm(swing_and_look, into=swung),
        "place": EventTerm(mdp.reset_joints_by_offset, joints="slider_to_cart"),
        "look": EventTerm(note_cart, into=seen),
    }
    env = ManagerBasedEnv(cfg)
    env.seen, env.swung = seen, swung
    return env


@pytest.mark.parametrize("label", ["commands.draw", "commands.update", "rewards.hook", "observations.shove"])
def test_bodies_have_followed_by_the_end_of_a_reset(env, label):
    stage, name = label.split(".")
    term = (env.observations["policy"] if stage == "observations" else getattr(env, stage))[name]
    term.set(x=1.5)
    obs, _ = env.reset()
    term.set(x=0.0)
    assert obs[:, 1].tolist() == env.scene["robot"].data.body_pos_w.torch[:, CART, 0].tolist() == [1.5, 1.5]


@pytest.mark.parametrize("stage", ["actions", "terminations", "rewards"])
def test_bodies_have_followed_before_the_next_term_of_a_step(env, stage):
    env.reset()
    getattr(env, stage)["shove"].set(x=1.5)
    env.step(torch.zeros(2, 1))
    getattr(env, stage)["shove"].set(x=0.0)
    assert env.metrics["cart"].value.tolist() == pytest.approx([1.5, 1.5], abs=0.01)


def test_an_event_sees_the_writes_of_earlier_events_and_its_own(env):
    env.events["place"].set(position_range=(0.7, 0.7))
    env.reset()
    env.events["place"].set(position_range=(0.0, 0.0))
    assert env.seen.tolist() == pytest.approx([0.7, 0.7])
    assert env.swung[1].tolist() == pytest.approx([0.47 * math.sin(0.5), 0.47 * 2.0 * math.cos(0.5)])


def test_a_write_that_cannot_be_seen_before_compiling_is_reported(device):
    cfg = make_cfg("Cartpole", num_envs=2, device=device, commands={"mine": CommandTerm(shove_in_a_static_loop)})
    with pytest.raises(ValueError, match=r"commands\.mine: .*only while compiling"):
        ManagerBasedEnv(cfg)
