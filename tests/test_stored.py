"""Stored files keep opening. Each in `stored/` is from the first warpenv of its format. Never remake them."""

import json
import runpy
import shutil
from pathlib import Path

import pytest
import torch
import trimesh
from file_scenes import chain_urdf, env_of, row

from warpenv import ManagerBasedEnv, Snapshot, make_cfg
from warpenv.assets import ArticulationCfg
from warpenv.cli import main
from warpenv.physics import RobotFile

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def approvals(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def test_a_snapshot_of_version_1_goes_on_as_it_did(device):
    env = ManagerBasedEnv(make_cfg("Cartpole", num_envs=2, device=device))
    env.restore(Snapshot.load(STORED / "snapshot_v1.npz"))
    obs, reward, *_ = env.step(torch.ones(2, 1))
    assert env.rewards["alive"].weight == 2.0 and env.common_step_counter == 6
    assert obs[1].tolist() == pytest.approx([-0.264434, -1.094817, 5.502147, -7.481479], rel=1e-4)
    assert reward.tolist() == pytest.approx([0.0177236, 0.0118158], rel=1e-4)


@pytest.mark.parametrize(
    ("task", "solver", "expected"),
    [
        ("Go2Flat", "fused", [0.077177, 0.078941, 0.541168, 0.445702, -1.180232, 0.177093, 0.051042, 0.167597]),
        ("Push", "mujoco", [0.042413, 0.041345, 0.100354, 0.037562, 0.034079, 0.036917, 0.032887, 0.066447]),
        ("Push", "auto", [0.042413, 0.041345, 0.100354, 0.037562, 0.034079, 0.036917, 0.032887, 0.066447]),
    ],
)
def test_a_snapshot_of_version_1_with_contacts_goes_on_without_its_warm_start(device, task, solver, expected):
    """Push was on the MuJoCo solver then."""
    env = ManagerBasedEnv(make_cfg(task, num_envs=2, device=device, solver=solver))
    env.restore(Snapshot.load(STORED / f"snapshot_v1_{task.lower()}.npz"))
    for _ in range(3):
        obs = env.step(torch.full(env.action_space.shape, 0.2))[0]
    assert obs[1, :8].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_snapshot_of_version_3_goes_on_as_it_did(device):
    env = ManagerBasedEnv(make_cfg("Ant", num_envs=2, device=device))
    env.restore(Snapshot.load(STORED / "snapshot_v3_ant.npz"))
    obs = [env.step(torch.full((2, 8), -0.2))[0] for _ in range(3)][-1]
    expected = [0.522316, 0.028912, -0.063443, 0.20626, -0.130363, 0.171005, 0.927453, -0.472769]
    assert obs[1, :8].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_run_of_version_1_plays_exports_and_resumes(device, tmp_path, capsys):
    run = str(shutil.copytree(STORED / "run_v1", tmp_path / "run"))
    assert main(["play", run, "--episodes", "4", "--device", device, "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1])["mean_return"] == pytest.approx(-4.99, abs=0.05) and "edited" not in err
    assert main(["export", run]) == 0 and main(["train", "--resume", run, "--iterations", "3"]) == 0
    assert {"export_1", "model_2.pt", "task_2"} <= {file.name for file in Path(run).iterdir()}
    assert main(["play", run, "--episodes", "4", "--device", device, "--checkpoint", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["mean_return"] == pytest.approx(-4.99, abs=0.05)


def test_a_run_of_version_1_uses_its_tasks_file_once_approved_and_holds_it_once_resumed(tmp_path, capsys):
    """Its task pays 0.01 * 500 for 0.25 s, and defines the actor's class."""
    run = shutil.copytree(STORED / "run_v1_own_task", tmp_path / "run")

    def play(*options):
        main(["play", str(run), "--episodes", "2", "--json", *options])
        out, err = capsys.readouterr()
        result = json.loads(out.splitlines()[-1])
        return result.get("error") or (round(result["mean_return"], 5), "edited" in err)

    assert "--edited-task" in play()
    config = run / "config.json"
    config.write_text(config.read_text().replace("/project/own_task.py", str(run / "own_task.py")))
    assert "own_task.py" in play() and "--trust" in play()
    assert play("--trust") == play() == (1.25, False)
    (run / "own_task.py").write_text((run / "own_task.py").read_text().replace("0.01", "0.02"))
    assert "--trust" in play()
    assert main(["train", "--resume", str(run), "--iterations", "3", "--trust"]) == 0
    assert json.loads(config.read_text())["edits"] == [
        "Before iteration 2: env.rewards.pay.weight was 0.01 and is 0.02"
    ]
    (run / "own_task.py").unlink()
    capsys.readouterr()
    assert play() == (2.5, False)


def test_a_run_of_version_1_keeps_the_limits_and_the_terms_that_it_trained_with(tmp_path, capsys):
    """Its wheel passes the URDF's velocity limit. It has a gear ratio of 15, and steers at the default stiffness."""
    run = shutil.copytree(STORED / "run_v1_urdf", tmp_path / "run")
    task = ["--edited-task", f"{run}/urdf_task.py:task"]
    assert main(["export", str(run), *task]) == 0
    assert main(["train", "--resume", str(run), "--iterations", "3", *task]) == 0
    assert main(["play", str(run), "--episodes", "2", "--checkpoint", "1", "--json"]) == 0
    out, err = capsys.readouterr()
    played = json.loads(out.splitlines()[-1])
    assert (played["mean_return"], played["metrics"]["turn"]) == pytest.approx((15.42246, 0.2035), rel=1e-3)
    assert "edited" not in err


def test_version_1_opens_with_a_file_of_two_trees_whose_shapes_now_have_twins(tmp_path, capsys, device):
    run = shutil.copytree(STORED / "run_v1_sleds", tmp_path / "run")
    assert main(["play", str(run), "--episodes", "2", "--edited-task", f"{run}/sled_task.py:task", "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["mean_return"] == pytest.approx(0.858734, rel=1e-3)

    cfg = make_cfg(f"{run}/sled_task.py:task", device=device)
    cfg.scene["sleds"].source = RobotFile(run / "sleds.xml", root="first")
    env, snapshot = ManagerBasedEnv(cfg), Snapshot.load(STORED / "snapshot_v1_sleds.npz")
    env.restore(snapshot)
    obs = [env.step(torch.zeros(2, 1))[0] for _ in range(10)][-1]
    assert snapshot.version == 1 and obs.flatten().tolist() == pytest.approx([1.51662] * 3 + [1.91422], abs=1e-3)


def test_a_snapshot_of_version_1_opens_with_the_collada_visuals_that_it_lacks(write, device):
    write(trimesh.creation.box().export(file_type="dae"), "shell.dae")
    visual = '<link name="base"><visual><geometry><mesh filename="shell.dae"/></geometry></visual>'
    path = write(chain_urdf("", "continuous").replace('<link name="base">', visual), "arm.urdf")
    env = env_of(device, ArticulationCfg(path, pos=(0, 0, 1)), solver="mujoco")
    sizes = env.sim.model.shape_scale.numpy().tolist()
    env.restore(Snapshot.load(STORED / "snapshot_v1_collada.npz"))
    assert row(env.scene["asset0"].data.body_friction) == pytest.approx([0, 0.3])
    assert env.sim.model.shape_scale.numpy().tolist() == sizes


def test_a_run_of_version_2_plays_and_resumes_from_its_own_files(tmp_path, capsys):
    """Its task pays for 0.25 s: a weight of 0.01 from a file, times 500 from a table."""
    run = str(shutil.copytree(STORED / "run_v2", tmp_path / "run"))
    assert main(["train", "--resume", run, "--iterations", "3", "--trust"]) == 0
    assert main(["play", run, "--episodes", "2", "--checkpoint", "1", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1])["mean_return"] == pytest.approx(1.25) and "edited" not in err


def test_an_export_of_version_1_with_scales_by_name_drives_as_its_env_did():
    script = runpy.run_path(str(STORED.parents[1] / "scripts/drive_in_mujoco.py"))
    controller = script["Controller"](STORED / "export_v1")
    controller.command[0] = 0.5
    obs = [controller.step() for _ in range(6)][-1]
    assert obs[12:18].tolist() == pytest.approx([-0.0228, -0.5928, 0.7273, 0.0248, 0.1474, -0.6367], abs=1e-3)
