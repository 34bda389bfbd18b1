"""What training prints and logs."""

import json
import signal
import struct
from pathlib import Path

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from warpenv.cli import main
from warpenv.env import ManagerBasedEnv
from warpenv.rl.evaluation import read_curves
from warpenv.rl.run import Run

TRAINERS = [("--trainer", "rsl-rl"), ("--stock",), ("--trainer", "skrl")]
TALKING = """
import torch
from warpenv import envs
from warpenv.managers import RewardTerm

def talk(env, table):
    print("the reward speaks")
    return env.episode_length_buf * 0.0

def task():
    cfg = envs.cartpole()
    cfg.rewards["talk"] = RewardTerm(talk, 0.5, table=torch.zeros(100))
    cfg.episode_length_s = 0.1
    return cfg
"""


def train(*options):
    Path("talking.py").write_text(TALKING)
    return main(["train", "talking.py:task", "--num-envs", "8", "--iterations", "2", "--json", *options])


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_terms_prints_are_shown_and_the_trainers_are_not(cli, capsys, trainer):
    assert train(*trainer) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines.count("the reward speaks") >= 2 * 16
    assert [line.split()[0] for line in lines[:-1] if "speaks" not in line] == [
        "Building",
        "Training",
        "Saved",
        "Next:",
    ]


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """Real wandb, kept from the network and from the user's folders. Gives a function that reads its log."""
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for folder in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{folder}", str(tmp_path))

    def records():
        """The file has LevelDB's log format: blocks of 32 KiB with parts of records, each after a header of 7 bytes."""
        wandb.teardown()
        (file,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
        data, at, parts = file.read_bytes(), 7, b""
        while at + 7 <= len(data):
            if (left := -at % 32768) < 7:
                at += left
            _, size, kind = struct.unpack_from("<IHB", data, at)
            parts, at = parts + data[at + 7 : at + 7 + size], at + 7 + size
            if kind in (1, 4):
                yield Record.FromString(parts)
                parts = b""

    yield lambda: list(records())
    wandb.teardown()


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.mark.parametrize("trainer", TRAINERS)
def test_weights_and_biases_gets_the_curves_the_settings_and_the_checkpoints(cli, offline, trainer):
    assert train(*trainer, "--wandb", "my project") == 0
    (run,) = map(Run.open, Path("runs/task").iterdir())
    records = offline()
    rows = [values(record.history.item) for record in records if record.HasField("history")]
    returns = read_curves(run)["Episode/return"]
    assert {row["_step"]: row["Episode/return"] for row in rows} == pytest.approx(returns) and list(returns) == [0, 1]
    config = values(item for record in records for item in record.config.update)
    assert config["env_cfg"]["rewards"]["talk"]["weight"] == 0.5 and config["train_cfg"]["max_iterations"] == 2
    assert "model_1.pt" in [file.path for record in records for file in record.files.files]
    assert "my project" in [record.run.project for record in records]
    assert [record.exit.exit_code for record in records if record.HasField("exit")] == [0]
    assert cli("play", run.path, "--episodes", 1)["checkpoint"] == 1 and len(offline()) == len(records)


def test_ctrl_c_saves_a_run_that_logs_to_weights_and_biases(cli, offline, monkeypatch):
    advance = ManagerBasedEnv.advance

    def interrupted(env, actions):
        advance(env, actions)
        if env.common_step_counter == 20:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(ManagerBasedEnv, "advance", interrupted)
    assert train("--wandb", "p", "--device", "cpu") == 130
    assert "model_1.pt" in [file.path for record in offline() for file in record.files.files]
