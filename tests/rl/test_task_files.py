"""Task files and the modules that they import."""

import os
import pickle
import subprocess
import sys

import pytest
import torch

from warpenv import ManagerBasedEnv, make_cfg

TASK = """
import weights
from parts.terms import bonus
from warpenv import envs
from warpenv.managers import MetricTerm

def late(env):
    from parts import late
    return env.episode_length_buf * 0.0 + late.VALUE

def task():
    cfg = envs.cartpole()
    cfg.rewards["alive"].weight = weights.ALIVE
    cfg.metrics = {"bonus": MetricTerm(bonus), "late": MetricTerm(late)}
    return cfg
"""


def write_project(folder, number):
    (folder / "parts").mkdir(parents=True)
    (folder / "task.py").write_text(TASK)
    (folder / "weights.py").write_text(f"ALIVE = {number}")
    (folder / "parts/late.py").write_text(f"VALUE = {number}")
    (folder / "parts/terms.py").write_text(
        f"import warp as wp\n@wp.func\ndef bonus(w: int) -> float:\n    return {number}\n"
    )
    return f"{folder}/task.py:task"


def test_each_task_file_gets_its_own_neighbours(tmp_path, device):
    tasks = {number: write_project(tmp_path / str(number), number) for number in (1.0, 50.0)}
    cfgs = {number: make_cfg(task, num_envs=1, device=device) for number, task in tasks.items()}
    envs = {number: ManagerBasedEnv(cfg) for number, cfg in cfgs.items()}
    for number, env in [*envs.items()] * 2:
        env.step(torch.zeros(1, 1))
        assert [env.rewards["alive"].weight, *(term.value.item() for term in env.metrics.values())] == [number] * 3
        assert make_cfg(tasks[number]).rewards["alive"].weight == number


def test_a_task_does_not_get_the_programs_module_of_the_same_name_and_leaves_it_in_place(tmp_path):
    write_project(tmp_path / "program", 1.0)
    other = write_project(tmp_path / "other", 50.0)
    script = (
        "import weights, warpenv\n"
        "weights.ALIVE = 2.0\n"
        f"found = [warpenv.make_cfg(task).rewards['alive'].weight for task in ({other!r}, 'task.py:task')]\n"
        "import weights\n"
        "print(found, weights.ALIVE)"
    )
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "program", text=True)
    assert out.splitlines()[-1] == "[50.0, 2.0] 2.0"


def test_the_config_of_a_task_file_reaches_a_spawned_worker(tmp_path):
    make_cfg(write_project(tmp_path / "earlier", 1.0))
    message = pickle.dumps(make_cfg(write_project(tmp_path / "sent", 50.0)))
    script = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).metrics['late'].func.__globals__['weights'].ALIVE)"
    )
    inherited = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # As multiprocessing hands it on.
    assert subprocess.check_output([sys.executable, "-c", script], input=message, env=inherited).split()[-1] == b"50.0"


@pytest.mark.parametrize("name", ["json", "this", "my.task"])
def test_a_task_file_may_have_the_name_of_a_library(tmp_path, name):
    (tmp_path / f"{name}.py").write_text("import json\nfrom warpenv.envs import cartpole\nassert json.loads('1')")
    assert make_cfg(f"{tmp_path}/{name}.py:cartpole").episode_length_s == 5.0
    assert str(tmp_path) not in getattr(sys.modules.get(name), "__file__", "")
