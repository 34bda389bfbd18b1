import json
from pathlib import Path

import pytest
import torch

import warpenv
from warpenv.cli import main

TASKS = Path(__file__).with_name("cartpole_variants.py")


@pytest.fixture(autouse=True)
def exact_matrix_products():
    """`warpenv train` switches TF32 on for its process."""
    yield
    torch.backends.cuda.matmul.allow_tf32 = False


@pytest.fixture(autouse=True)
def approvals(tmp_path_factory, monkeypatch):
    """Each test is a new user, who has approved no code yet."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def asymmetric():
    return f"{TASKS}:asymmetric"


@pytest.fixture
def make_env(device):
    envs = []

    def make(task="Cartpole", **settings):
        envs.append(
            warpenv.ManagerBasedEnv(warpenv.make_cfg(task, **{"num_envs": 8, "seed": 0} | settings, device=device))
        )
        return envs[-1]

    yield make
    for env in envs:
        env.close()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process and an empty folder. Returns its JSON, or its error line if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        status = main([*map(str, words), "--json"] + ["--traceback"] * (not fails))
        torch.backends.cuda.matmul.allow_tf32 = False
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        assert "Traceback" not in err
        return err.splitlines()[-1] if fails else json.loads(out.splitlines()[-1])

    return run
