"""Stored files keep opening. Those in `stored/` were written by the first release, and must never be remade."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from warpenv import ManagerBasedEnv, Snapshot, make_cfg
from warpenv.cli import main

STORED = Path(__file__).with_name("stored")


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


def test_a_run_of_version_1_plays_exports_and_resumes(device, tmp_path, capsys):
    run = str(shutil.copytree(STORED / "run_v1", tmp_path / "run"))
    assert main(["play", run, "--episodes", "4", "--device", device, "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1])["mean_return"] == pytest.approx(-4.99, abs=0.05) and "edited" not in err
    assert main(["export", run]) == 0 and main(["train", "--resume", run, "--iterations", "3"]) == 0
    assert {"export_1", "model_2.pt"} <= {file.name for file in Path(run).iterdir()}
