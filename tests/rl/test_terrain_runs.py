"""Runs and exports of tasks on a terrain, and of robots that are edited in code."""

import json
import runpy
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

import warpenv
from warpenv.rl.export import export_policy
from warpenv.rl.settings import trainer_settings
from warpenv.rl.trainers import make_trainer

SCRIPT = Path(__file__).parents[2] / "scripts" / "drive_in_mujoco.py"


@pytest.mark.parametrize("trainer", ["rsl-rl", "skrl"])
def test_fault_41_a_resumed_run_keeps_its_levels(cli, trainer):
    """A new run starts on levels 0 to 5, and one short episode moves a world by one level at most."""
    run = Path(cli("train", "Go2Rough", "--num-envs", 8, "--iterations", 1, "--trainer", trainer)["run_dir"])
    checkpoint = torch.load(run / "model_0.pt")
    assert checkpoint["terrain_levels"].max() <= 6
    checkpoint["terrain_levels"][:] = 8
    torch.save(checkpoint, run / "model_0.pt")
    cli("train", "--resume", run, "--iterations", 2)
    assert set(torch.load(run / "model_1.pt")["terrain_levels"].tolist()) <= {7, 8, 9}


@pytest.mark.parametrize("task", ["Go2Rough", "G1Rough"])
def test_the_mujoco_script_sees_the_terrain_as_the_env_does(device, tmp_path, task):
    cfg = warpenv.make_cfg(task, num_envs=8, device=device, seed=0).for_play()
    cfg.events, cfg.curriculum, cfg.terrain.start_levels = {}, {}, (8, 8)
    for command in cfg.commands.values():
        command.params = {"lin_vel_x": (0.5, 0.5)}
    env = warpenv.ManagerBasedEnv(cfg)
    torch.manual_seed(0)
    trainer = make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {}))
    export_policy(env, trainer, {}, tmp_path / "out")

    kind = next(kind for kind in env.terrain.kinds if "rough" in kind)
    env.tiles.columns[:] = env.terrain.kinds.index(kind)
    env.reset()
    controller = runpy.run_path(str(SCRIPT))["Controller"](tmp_path / "out", kind, 8)
    controller.command[0] = 0.5
    robot = controller.robot
    start = env.scene["robot"].data.root_pos_w.torch[0].tolist()
    assert robot.data.qpos[:3] == pytest.approx(start, abs=0.1)  # The env lifts a robot clear of the bumps.
    robot.data.qpos[:3] = start
    mujoco.mj_forward(robot.model, robot.data)
    first = env.outputs.obs["policy"][0].cpu().numpy()
    np.testing.assert_allclose(controller.step(), first, atol=1e-4)
    assert np.ptp(first[-187:]) > 0.005


def test_a_run_holds_a_robot_that_was_edited_in_code(cli):
    run_dir = cli(
        "train",
        f"{Path(__file__).with_name('cartpole_variants.py')}:edited_in_code",
        "--num-envs",
        4,
        "--iterations",
        1,
    )["run_dir"]
    cli("train", "--resume", run_dir, "--iterations", 2)
    robot = json.loads(Path(cli("export", run_dir)["metadata"]).read_text())["assets"]["robot"]
    assert robot["sites"]["tip"]["pose"][:3] == pytest.approx([0, 0, 0.123456])
    assert not json.loads((Path(run_dir) / "config.json").read_text()).get("edits")
