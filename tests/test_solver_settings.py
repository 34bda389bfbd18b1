"""What a task asks of its solver: the choice of one, the friction cone, mocap bodies and sizes per world."""

import functools
import warnings
from unittest import mock

import pytest
import torch
import warp as wp
from asset_scenes import FILES, SOLVERS, YAW_90, close
from fused_oracle import SCENES, edited
from probe import make_probe

import warpenv
from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import ArticulationCfg, RigidObjectCfg
from warpenv.managers import ActionTerm, EventTerm, ObservationGroup, ObservationTerm, RewardTerm
from warpenv.physics import RobotFile, Sphere
from warpenv.physics.fused import SolverFused
from warpenv.physics.stepping import steppers


def pinch(path=SCENES / "pinch.xml", **settings):
    return ArticulationCfg(RobotFile(path, root="body_1"), **settings)


def make(device, scene, **settings):
    observations = {"policy": ObservationGroup({"where": ObservationTerm(mdp.root_pos_w)})}
    settings = {"num_envs": 3, "dt": 0.005, "decimation": 20, "observations": observations} | settings
    actions = {"nothing": ActionTerm(lambda env, value: None, size=1, capture=True)}
    return ManagerBasedEnv(EnvCfg(scene=scene, device=device, **{"actions": actions} | settings))


def run(env, seconds, action=0.0):
    for _ in range(round(seconds / env.step_dt)):
        env.step(torch.full(env.action_space.shape, action))


@pytest.mark.filterwarnings("error")
def test_the_default_solver_is_the_fused_one(device):
    assert EnvCfg.solver == "auto"
    assert ManagerBasedEnv(warpenv.make_cfg("Cartpole", num_envs=2, device=device)).sim.name == "fused"


def test_the_default_falls_back_to_mujoco_and_says_why_once(device, tmp_path):
    path = edited("pinch", tmp_path, ('name="left"', 'name="left" range="-0.01 0.01" margin="0.02"'))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        envs = [make(device, {"pinch": pinch(path)}) for _ in range(2)]
    assert [env.sim.name for env in envs] == ["mujoco"] * 2
    assert len([w for w in said if "slower MuJoCo solver, because of joint 'left'" in str(w.message)]) == 1


def test_a_solve_that_meets_its_cap_is_counted(device):
    with mock.patch.object(steppers, "SolverFused", functools.partial(SolverFused, max_iterations=1)):
        env = make_probe(device)
    env.scene["box"].write_root_pose_to_sim([[0, 0, 0.11, 0.1, 0.05, 0, 1]], env_ids=[1])
    env.step(env.idle)
    assert env.read_log()["Unconverged/count"] == 1
    env.reset()
    env.step(env.idle)
    assert env.read_log()["Unconverged/count"] == 0


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_cone_and_impratio_come_from_the_file_unless_the_task_sets_them(device, solver):
    """A pinched cube creeps in inverse proportion to `impratio`."""

    def creep(**friction):
        actions = {"grip": ActionTerm(mdp.JointEffortAction)}
        env = make(device, {"pinch": pinch()}, solver=solver, actions=actions, **friction)
        heights = [(run(env, 0.5, 10.0), float(env.scene["pinch"].data.body_pos_w.torch[0, -1, 2]))[1] for _ in "ab"]
        return (heights[0] - heights[1]) / 0.5, (env.describe()["cone"], env.describe()["impratio"])

    (slow, described), (fast, overridden) = creep(), creep(impratio=1.0)
    assert (described, overridden) == (("elliptic", 10.0), ("elliptic", 1.0))
    assert 0 < slow < 2e-4 and fast / slow == pytest.approx(10, rel=0.15)


def test_files_that_disagree_on_friction_need_the_task_to_decide(device, tmp_path):
    other = edited("pinch", tmp_path, ('impratio="10"', 'impratio="3"'))
    scene = {"one": pinch(), "two": pinch(other, pos=(1, 0, 1))}
    with pytest.raises(ValueError, match=r"different values of impratio: \[3.0, 10.0\]"):
        make(device, scene)


@pytest.mark.parametrize("solver", SOLVERS)
def test_mocap_bodies_carry_what_is_on_them_and_return_on_a_reset(device, solver):
    env = make(device, {"crane": ArticulationCfg(RobotFile(FILES / "crane.xml", root="handle"))}, solver=solver)
    crane, start = env.scene["crane"], torch.tensor([[0, 0, 1], [0, 0, 0.8], [1, 0, 0.5], [1, 0, 0.6]])
    assert crane.mocap_names == ["handle", "tray"]
    crane.write_mocap_pose_to_sim([[[0.1, 0.0, 1.2, *YAW_90]]], env_ids=[1], mocap_ids=[0])
    poses, lowered = torch.tensor([1, 0, 0.4, 0, 0, 0, 1]).expand(3, 2, 7), torch.tensor([False, False, True])
    crane.write_mocap_pose_to_sim(poses, env_mask=lowered, mocap_mask=[False, True])
    moved = torch.stack([start] * 3)
    moved[1, :2] += torch.tensor([0.1, 0.0, 0.2])
    moved[2, 2:, 2] -= 0.1
    close(crane.data.body_pos_w.torch[:, ::2], moved[:, ::2])
    run(env, 1.5)
    close(crane.data.body_pos_w, moved, atol=2e-3)
    close(crane.data.body_quat_w.torch[1, 1], YAW_90, atol=2e-3)
    snapshot = env.snapshot()
    env.reset()
    run(env, 0.5)
    close(crane.data.body_pos_w, start, atol=2e-3)
    env.restore(snapshot)
    run(env, 0.5)
    close(crane.data.body_pos_w, moved, atol=2e-3)


def test_only_a_mocap_body_takes_a_mocap_pose(device):
    with pytest.raises(ValueError, match="Only a mocap body"):
        make_probe(device).scene["box"].write_mocap_pose_to_sim(torch.zeros(4, 0, 7))


@pytest.mark.parametrize("solver", SOLVERS)
def test_balls_of_drawn_sizes_rest_at_their_own_heights(device, solver):
    events = {"size": EventTerm(mdp.randomize_rigid_body_scale, "startup", scale_range=(0.5, 2.0))}
    env = make(device, {"ball": RigidObjectCfg(Sphere(0.1), pos=(0, 0, 0.25))}, solver=solver, events=events, seed=0)
    run(env, 1.5)
    radii = env.sim.model.shape_scale.numpy()[:3, 0]
    assert radii.std() > 0.01
    close(env.scene["ball"].data.root_pos_w.torch[:, 2], radii, atol=1e-3)


def test_editing_terms_does_not_recompile_the_solver(device):
    cfg, launched, launch = warpenv.make_cfg("Cartpole", num_envs=2, device=device), set(), wp.launch
    with mock.patch.object(wp, "launch", lambda kernel, *a, **k: (launched.add(kernel), launch(kernel, *a, **k))[1]):
        ManagerBasedEnv(cfg)
        cfg.rewards = {"rate": RewardTerm(mdp.action_rate_l2, -1.0), "speed": RewardTerm(mdp.joint_vel_l2, -1.0)}
        cfg.actions = {"force": ActionTerm(mdp.JointEffortAction, scale=2.0)}
        ManagerBasedEnv(cfg)
    assert len({kernel.module.name for kernel in launched if "fused_step" in kernel.key}) == 1
