"""Mistakes that users make. Each gets an error that names the cause, or does what was meant."""

import gymnasium as gym
import pytest
import torch
import warp as wp
from probe import make_probe

from warpenv import ManagerBasedEnv, make_cfg, mdp
from warpenv.assets import ArticulationCfg, Asset, ImplicitActuatorCfg, reads
from warpenv.assets.members import load_members
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    CurriculumTerm,
    EventTerm,
    MetricTerm,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)
from warpenv.physics import RobotFile


def test_a_batch_from_make_refuses_the_single_env_step_limit():
    with pytest.raises(ValueError, match="make_vec"):
        gym.make("WarpEnv/Cartpole-v0", num_envs=3, max_episode_steps=5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "mujocco"}, "Did you mean 'mujoco'"),
        ({"max_contacts": 0}, "max_contacts"),
        ({"ground": "False"}, "ground must be a bool"),
        ({"gravity": -9.81}, "gravity takes 3"),
        ({"rewards": [RewardTerm(mdp.is_alive, 1.0)]}, "rewards must be a dict"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_built(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_cfg("Ant", **settings).check()


@wp.func
def gap(w: int, asset: Asset, joint: int, other_joint: int) -> float:
    return reads.joint_pos(asset, w, joint) - reads.joint_pos(asset, w, other_joint)


@wp.func
def looked_up(w: int, table: wp.array[float]) -> float:
    return table[w]


@wp.func
def worldless(joint: int, asset: Asset) -> float:
    return 0.0


def undecorated(w: int, asset: Asset) -> float:
    return 0.0


class Stateful:
    def __init__(self, cfg, env):
        pass


def go2(device, section, name, term):
    cfg = make_cfg("Go2Flat", num_envs=4, device=device)
    getattr(cfg, section)[name] = term
    return ManagerBasedEnv(cfg)


@pytest.mark.parametrize(
    ("section", "term", "message"),
    [
        ("rewards", RewardTerm(undecorated, 1.0), "@wp.func"),
        ("rewards", RewardTerm(Stateful, 1.0), "callable instance"),
        ("rewards", RewardTerm(lambda env, weight: weight, 1.0), "weight= is a setting of RewardTerm"),
        ("rewards", RewardTerm(worldless, 1.0), "first argument"),
        ("rewards", RewardTerm(mdp.joint_vel_l2, 1.0, joints={".L_.*", ".R_.*"}), "no order"),
        ("rewards", RewardTerm(gap, 1.0, other_joint="FL_hip_jiont"), "Did you mean 'FL_hip_joint'"),
        ("actions", ActionTerm(mdp.JointPositionAction, joints="FL_hip.*"), "overwrite the position target"),
        ("curriculum", CurriculumTerm("events.base_mass.mass_range", {5: (1.0, 2.0)}), "only at startup"),
    ],
)
def test_a_term_that_cannot_work_is_refused_by_name(device, section, term, message):
    with pytest.raises((TypeError, ValueError), match=f"{section}.mine.*{message}"):
        go2(device, section, "mine", term)


@wp.func
def capped_height(w: int, asset: Asset, clip: float) -> float:
    return wp.min(reads.root_pos_w(asset, w)[2], clip)


def test_an_argument_with_the_name_of_a_setting_is_explained_and_can_be_given_in_params(device):
    cfg = make_cfg("Cartpole", num_envs=4, device=device)
    cfg.observations["policy"].terms = {"mine": ObservationTerm(capped_height, clip=1.5)}
    with pytest.raises(TypeError, match=r"policy\.mine: clip= is a setting of ObservationTerm.*params="):
        ManagerBasedEnv(cfg)
    cfg.observations["policy"].terms = {"mine": ObservationTerm(capped_height, params={"clip": 1.5})}
    assert ManagerBasedEnv(cfg).reset()[0].tolist() == [[1.5]] * 4


def test_an_array_with_too_few_rows_is_refused(device):
    with pytest.raises(ValueError, match="table has 2 rows"):
        go2(device, "rewards", "mine", RewardTerm(looked_up, 1.0, table=torch.ones(2, device=device)))


def test_a_default_pose_in_degrees_is_refused(device):
    cfg = make_cfg("Go2Flat", num_envs=4, device=device)
    cfg.scene["robot"].joint_pos = {"FL_hip_joint": 30}
    with pytest.raises(ValueError, match=r"'FL_hip_joint' \[rad or m\]"):
        ManagerBasedEnv(cfg)


def test_a_drive_against_the_files_tendon_servo_warns():
    robot = ArticulationCfg(ROBOTS / "pusher.xml", actuators=[ImplicitActuatorCfg(".*_finger", stiffness=1.0)])
    with pytest.warns(UserWarning, match="tendon 'grip' also drives"):
        load_members({"robot": robot})


def test_a_free_object_in_a_fixed_robots_file_moves_with_it_and_can_be_reset(device, tmp_path):
    (tmp_path / "cell.xml").write_text(
        """<mujoco><worldbody><body name="base"><body><joint name="hinge"/><geom size=".1"/></body></body>
        <body name="ball" pos="1 0 1"><freejoint/><geom size=".1"/></body></worldbody></mujoco>"""
    )
    file = RobotFile(tmp_path / "cell.xml", root="base")
    cell = ArticulationCfg(file, pos=(2.0, 0.0, 0.5), rot=(0.0, 0.0, 0.5**0.5, 0.5**0.5))
    cfg = make_cfg("Cartpole", num_envs=2, device=device, scene={"robot": cell}, rewards={}, terminations={})
    cfg.actions = {"turn": ActionTerm(mdp.JointEffortAction)}
    cfg.events = {"ball": EventTerm(mdp.reset_body_state_uniform, bodies="ball", x=(0.25, 0.25), vy=(0.6, 0.6))}
    env = ManagerBasedEnv(cfg)
    env.step(torch.zeros(2, 1))
    assert env.scene["robot"].data.body_pos_w.torch[1, -1].tolist() == pytest.approx([2.25, 1.01, 1.498], abs=1e-4)


def test_a_parameter_cannot_be_given_twice():
    with pytest.raises(TypeError, match="std is given both"):
        RewardTerm(mdp.track_lin_vel_xy_exp, 1.0, std=0.1, params={"std": 0.5})


def test_edits_to_a_built_env_act_or_raise(device):
    env = make_probe(device)
    position = env.scene["box"].data.root_pos_w
    for edit in (
        lambda: env.rewards.update(new=RewardTerm(mdp.is_alive, 1.0)),
        lambda: env.rewards.pop("constant"),
        lambda: env.events["place"].params.update(x=(0.0, 0.0)),
        lambda: setattr(env, "max_episode_length", 2),
        lambda: setattr(position, "torch", torch.zeros(4, 3)),
        lambda: env.restore("moment.npz"),
    ):
        with pytest.raises((AttributeError, TypeError)):
            edit()
    with pytest.raises(AttributeError, match="Did you mean 'root_pos_w'"):
        _ = env.scene["box"].data.root_pos
    env.commands["goal"].value = [0.25, 0.5, 0.0]
    assert env.step(env.idle)[0]["plain"][:, 3:5].tolist() == [[0.25, 0.5]] * 4


def test_a_scheduled_number_cannot_be_set(device):
    with pytest.raises(ValueError, match=r"rewards\.scheduled: The curriculum sets weight"):
        make_probe(device).rewards["scheduled"].weight = 2.0


def test_a_time_limit_holds_and_truncates_whatever_its_term_is_called(device):
    for name, term in (("timeout", TerminationTerm(mdp.time_out)), ("time_out", None)):
        cfg = make_cfg("Cartpole", num_envs=4, device=device, episode_length_s=1 / 60)
        cfg.terminations = {name: term, **cfg.terminations}
        _, _, terminated, truncated, _ = ManagerBasedEnv(cfg).step(torch.zeros(4, 1))
        assert truncated.all() and not terminated.any()


def test_a_step_limit_may_be_longer_than_the_tasks_own(device):
    env = gym.make("WarpEnv/Cartpole-v0", max_episode_steps=1000, device=device)
    assert env.unwrapped.batched.max_episode_length == 1000


def test_an_element_can_be_named_and_a_lone_joint_can_take_a_dict(device):
    cfg = make_cfg("Cartpole", num_envs=4, device=device)
    cfg.actions["force"].clip = {"slider_to_cart": (-1.0, 1.0)}
    cfg.metrics["gap"] = MetricTerm(gap, joints="slider_to_cart", other_joint="cart_to_pole")
    env = ManagerBasedEnv(cfg)
    env.step(torch.ones(4, 1))
    data = env.scene["robot"].data
    assert torch.equal(env.metrics["gap"].value, data.joint_pos.torch[:, 0] - data.joint_pos.torch[:, 1])
    assert data.joint_effort_target.torch[:, 0].tolist() == [1.0] * 4
