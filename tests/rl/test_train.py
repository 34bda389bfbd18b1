import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest
import torch
from PIL import Image

from warpenv.cli import COMMANDS, main
from warpenv.env import ManagerBasedEnv
from warpenv.rl.evaluation import read_curves
from warpenv.rl.run import Run, write_checkpoint

TINY = ("--num-envs", 8, "--iterations", 2)
TRAINERS = [("--trainer", "rsl-rl"), ("--stock",), ("--trainer", "skrl")]


def checkpoint(run_dir, iteration):
    return torch.load(Path(run_dir, f"model_{iteration}.pt"), weights_only=True)


def subprocess_env():
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


@pytest.mark.parametrize("trainer", TRAINERS)
def test_cartpole_is_learned(cli, trainer):
    trained = cli("train", "Cartpole", *trainer, "--iterations", 120)
    assert cli("play", trained["run_dir"], "--episodes", 256)["mean_return"] > 4.8
    assert {"Episode/return", "Episode_Reward/pole_pos"} <= read_curves(Run.open(Path(trained["run_dir"]))).keys()


def test_a_run_keeps_its_full_config_in_a_folder_of_its_own(cli):
    changes = ["env.rewards.alive.weight=3", "env.terminations.cart_out_of_bounds.bounds=[-2,2]"]
    folders = [
        cli("train", "WarpEnv/Cartpole-v0", *TINY, "--set", *changes, "--set", "agent.algorithm.gamma=0.9")["run_dir"]
        for _ in range(2)
    ]
    config = Run.open(Path(folders[0])).config
    assert config.env["rewards"]["alive"]["weight"] == 3 and config.agent["algorithm"]["gamma"] == 0.9
    assert config.env["terminations"]["cart_out_of_bounds"]["params"]["bounds"] == [-2, 2]
    assert len({*folders, *(str(Run.create(Path("runs/Cartpole"), config, Path.mkdir).path) for _ in range(3))}) == 5
    torch.testing.assert_close(*(checkpoint(folder, 1)["actor_state_dict"] for folder in folders))


def test_play_averages_whole_episodes_of_the_task_as_overridden(cli):
    weights = [f"env.rewards.{name}.weight=0" for name in ("terminating", "pole_pos", "cart_vel", "pole_vel")]
    run_dir = cli("train", "Cartpole", *TINY, "--set", *weights, "env.episode_length_s=0.25")["run_dir"]
    played = cli("play", run_dir, "--episodes", 1100, "--plot", "plots/curve.png")
    assert (played["mean_return"], played["mean_episode_length"]) == pytest.approx((0.25, 15))
    assert Path("plots/curve.png").read_bytes().startswith(b"\x89PNG")


def test_play_films_at_the_real_speed(cli):
    pytest.importorskip("imageio_ffmpeg")
    run_dir = cli("train", "Cartpole", *TINY)["run_dir"]
    assert cli("play", run_dir, "--video", "film.gif", "--video-seconds", 0.1, "--episodes", 1)["solver"] == "fused"
    assert Image.open("film.gif").n_frames == 3


def test_play_does_not_favour_short_episodes(cli):
    """A cart that starts at x < 0 fails at once and, under autoreset, again and again. It still counts once."""
    changes = [
        "env.terminations.cart_out_of_bounds.bounds=[0,9]",
        "env.actions.force.scale=0",
        "env.episode_length_s=1",
    ]
    still = "env.events.reset_joints.velocity_range=[0,0]"
    run_dir = cli("train", "Cartpole", *TINY, "--set", *changes, still)["run_dir"]
    assert cli("play", run_dir, "--episodes", 1000)["mean_episode_length"] == pytest.approx(30.5, abs=4)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_resume_keeps_optimiser_normaliser_and_counters(cli, asymmetric, trainer):
    run_dir = cli("train", asymmetric, *trainer, *TINY)["run_dir"]
    assert "larger total" in cli("train", "--resume", run_dir, fails=True)
    assert "num_envs is 8" in cli("train", "--resume", run_dir, "--num-envs", 4, fails=True)
    resumed = cli("train", asymmetric, *trainer, "--resume", run_dir, "--iterations", 3)
    assert (resumed["run_dir"], resumed["iterations"]) == (run_dir, 3)
    state = checkpoint(run_dir, 2)
    if "skrl" in trainer:
        optimizer, seen = state["optimizer"], state["observation_preprocessor"]["current_count"] - 1
    else:
        optimizer, seen = state["optimizer_state_dict"], state["actor_state_dict"]["obs_normalizer.count"]
    assert (state["env_steps"], optimizer["state"][0]["step"], seen) == (3 * 24, 3 * 20, 3 * 24 * 8)
    assert list(read_curves(Run.open(Path(run_dir)))["Diverged/count"]) == [0, 1, 2]


def test_a_run_killed_before_or_during_a_save_resumes(cli, monkeypatch):
    run = Run.open(Path(cli("train", "Cartpole", *TINY)["run_dir"]))
    before = run.checkpoints()[1].read_bytes()

    def die(state, file):
        file.write(b"half")
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(torch, "save", die)
        write_checkpoint(run.checkpoints()[1], {})
    assert run.checkpoints()[1].read_bytes() == before
    for file in run.checkpoints().values():
        file.unlink()
    assert "no checkpoint" in cli("play", run.path, fails=True)
    with filelock.FileLock(run.path / ".lock"):
        assert "Another process" in cli("train", "--resume", run.path, fails=True)
    assert cli("train", "--resume", run.path)["iterations"] == 2


@pytest.mark.parametrize("trainer", TRAINERS)
def test_ctrl_c_saves_the_iteration_in_which_it_came(cli, monkeypatch, capsys, trainer):
    advance = ManagerBasedEnv.advance

    def interrupted(env, actions):
        advance(env, actions)
        if env.common_step_counter == 40:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(ManagerBasedEnv, "advance", interrupted)
    assert main(["train", "Cartpole", *trainer, "--num-envs", "8", "--device", "cpu", "--json"]) == 130
    run_dir = json.loads(capsys.readouterr().out.splitlines()[-1])["run_dir"]
    assert checkpoint(run_dir, 2)["env_steps"] == 3 * 16
    assert cli("train", "--resume", run_dir, "--iterations", 4, "--device", "cpu")["iterations"] == 4


def test_a_killed_run_resumes(cli, tmp_path):
    command = "-m warpenv train Cartpole --num-envs 8 --iterations 100000 --set agent.save_interval=1"
    with subprocess.Popen([sys.executable, *command.split()], env=subprocess_env()) as process:
        while not list(tmp_path.glob("runs/*/*/model_2.pt")) and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    (run,) = map(Run.open, tmp_path.glob("runs/*/*"))
    total = max(run.checkpoints()) + 2
    assert cli("train", "--resume", run.path, "--iterations", total)["iterations"] == total


def test_two_ranks_train_one_policy_on_different_worlds(tmp_path):
    script = tmp_path / "rank.py"
    script.write_text(
        "import os, torch\n"
        "from warpenv.cli import main\n"
        "from warpenv.rl.trainers import RslRlTrainer\n"
        "learn = RslRlTrainer.learn\n"
        "def learn_and_dump(self, *args):\n"
        "    learn(self, *args)\n"
        "    alg = self.runner.alg\n"
        "    torch.save([alg.actor.state_dict(), alg.storage.rewards], os.environ['RANK'] + '.pt')\n"
        "RslRlTrainer.learn = learn_and_dump\n"
        "raise SystemExit(main('train Cartpole --device cpu --num-envs 8 --iterations 3 --json'.split()))\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    out = subprocess.check_output([*torchrun, "--nproc-per-node=2", script], cwd=tmp_path, env=subprocess_env())
    (actor, rewards), (other_actor, other_rewards) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(actor, other_actor, atol=0, rtol=0)
    assert not torch.equal(rewards, other_rewards)
    assert list(tmp_path.glob("runs/*/*")) == [Path(json.loads(out.splitlines()[-1])["run_dir"])]


class Payload:
    def __reduce__(self):
        return (Path("ran").touch, ())


def test_stored_files_are_checked(cli, tmp_path):
    task = tmp_path / "my tâche.py"
    task.write_text("from warpenv.envs import cartpole\n")
    run_dir = Path(cli("train", "my tâche.py:cartpole", *TINY)["run_dir"])
    assert str(run_dir) in cli("play", tmp_path / "runs", fails=True)
    assert "Choices: 0, 1" in cli("play", run_dir, "--checkpoint", 7, fails=True)
    torch.save({"actor_state_dict": Payload()}, run_dir / "model_2.pt")
    assert "more than tensors" in cli("play", run_dir, fails=True) and not Path("ran").exists()

    damaged = bytearray((run_dir / "model_1.pt").read_bytes())
    at = damaged.index(checkpoint(run_dir, 1)["actor_state_dict"]["mlp.2.weight"].cpu().numpy().tobytes())
    damaged[at : at + 64] = bytes(64)
    (run_dir / "model_2.pt").write_bytes(damaged)
    assert "damaged" in cli("play", run_dir, fails=True)

    file = run_dir / "task_0/task.json"
    config = json.loads(file.read_text(encoding="utf-8"))
    config["interface"]["actions"]["force"]["scale"] = 50.0
    file.write_text(json.dumps(config))
    assert "actions changed" in cli("export", run_dir, "--checkpoint", 1, fails=True)
    file.unlink()
    assert "task folder is missing" in cli("play", run_dir, fails=True)
    (run_dir / "config.json").write_text(json.dumps({"format_version": 3}))
    assert "format version is 3" in cli("play", run_dir, fails=True)


@pytest.mark.parametrize("trainer", [TRAINERS[0], TRAINERS[2]])
def test_play_and_resume_start_where_the_curriculum_was(cli, trainer):
    task = f"{Path(__file__).with_name('cartpole_variants.py')}:scheduled"
    run_dir = cli("train", task, *trainer, *TINY)["run_dir"]
    assert cli("play", run_dir, "--episodes", 4)["metrics"]["goal"] == 2.0
    cli("train", "--resume", run_dir, "--iterations", 3)
    assert read_curves(Run.open(Path(run_dir)))["Metrics/goal"][2] == 2.0


def test_a_run_with_many_mini_batches_plays_on_one_env(cli):
    run_dir = cli("train", "Cartpole", *TINY, "--set", "agent.algorithm.num_mini_batches=32")["run_dir"]
    assert cli("play", run_dir, "--episodes", 1)["episodes"] == 1


def test_resume_keeps_the_tasks_device_and_play_does_not(cli):
    run = Run.open(Path(cli("train", "Cartpole", *TINY, "--device", "cpu", "--set", "env.device=cuda:99")["run_dir"]))
    assert "cuda:99" in cli("train", "--resume", run.path, "--iterations", 3, fails=True)
    assert cli("play", run.path, "--episodes", 1)["episodes"] == 1


def test_an_error_ends_the_output_as_json_too(capsys):
    assert main(["play", "nowhere", "--json"]) == 1
    assert "not a run folder" in json.loads(capsys.readouterr().out.splitlines()[-1])["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train", "Name a task"),
        ("trian Cartpole", "no command"),
        ("train Cartpol", "Did you mean 'Cartpole'"),
        ("train Cartpole --num-envs 0", "num_envs"),
        ("train Cartpole --iterations 0", "max_iterations"),
        ("train Cartpole --device tpu", "device"),
        ("train Cartpole --solver magic", "solver"),
        ("train Cartpole --set gamma=1", "env.KEY=VALUE"),
        ("train Cartpole --set env.rewards.alve.weight=1", "Did you mean 'alive'"),
        ("train Cartpole --set env.rewards.alive.wieght=1", "weight"),
        ("train Cartpole --set env.rewards.alive.weight=much", "takes a value like 1.0"),
        ("train Cartpole --set agent.save_intervall=1", "save_interval"),
        ("train Cartpole --set agent.algorithm.gama=0.9", "gama"),
        ("train Cartpole --set agent.algorithm.gamma=9", "gamma"),
        ("train Cartpole --set agent.actor.hidden_dims=32", "takes a value like [32, 32]"),
        ("train Cartpole --trainer skrl --stock", "skrl"),
        ("train Cartpole --trainer skrl --num-envs 8 --set agent.mini_batches=1000", "cannot fill 1000 mini-batches"),
        ("train Cartpole --set env.observations.policy.joint_poss.scale=2", "Did you mean 'joint_pos'"),
        ("train missing.py:task", "missing.py"),
        ("train my_file:Cartpole --num-envs 8 --iterations 1", "my_file.py:my_task"),
        (f"train {Path(__file__).with_name('cartpole_variants.py')}:broken", "cartpole_variants.py, line"),
        ("train Cartpole --seed -1", "seed"),
        ("train Cartpole --set agent.logger=wandb", "--wandb"),
        ("train Cartpole --trust", "--resume"),
        ("play nowhere", "not a run folder"),
        ("play nowhere --episodes 0", "--episodes"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, tmp_path, words, message):
    line = cli(*words.split(), fails=True)
    assert line.startswith("warpenv: error: ") and message in line
    assert not list(tmp_path.iterdir())


def test_help_needs_neither_torch_nor_warp():
    names = [name for name in COMMANDS if name != "check"]  # Its module imports the physics layer.
    script = (
        "import contextlib, sys; from warpenv.cli import main\n"
        f"for name in {names}:\n"
        "    with contextlib.suppress(SystemExit): main([name, '--help'])\n"
        "print(sorted({'torch', 'warp'} & sys.modules.keys()))"
    )
    out = subprocess.check_output([sys.executable, "-c", script], env=subprocess_env(), text=True, encoding="utf-8")
    assert all(f"warpenv {name}" in out for name in names) and out.splitlines()[-1] == "[]"


def test_list(cli):
    assert {"Cartpole", "Ant"} <= set(cli("list")["tasks"])
