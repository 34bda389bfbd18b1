"""A run folder holds its task, and runs no code that the user has not run or approved."""

import re
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
import warp as wp

from warpenv import make_cfg, physics
from warpenv.cli import main
from warpenv.envs.robots import ROBOTS
from warpenv.rl.archive.folder import TaskFolder, digest
from warpenv.rl.loading import RunTask
from warpenv.rl.run import Run
from warpenv.rl.tasks import LiveTask, StoredTask

TINY = ("--num-envs", 8, "--iterations", 2)
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"

TASK = """
from pathlib import Path
import numpy as np, torch
from terms import angle, pay
from warpenv import envs
from warpenv.managers import MetricTerm, ObservationTerm, RewardTerm

HERE = Path(__file__).parent
(Path.home() / "ran").touch()

def row(env, clip, scratch):
    scratch += 1
    return clip[500].to(env.device).expand(env.num_envs)

def task():
    cfg = envs.cartpole()
    cfg.scene["robot"].source = HERE.parent / "robots/cartpole.xml"
    cfg.observations["policy"].terms["angle"] = ObservationTerm(angle)
    cfg.rewards = {"pay": RewardTerm(pay, 2.0)}
    cfg.terminations, cfg.episode_length_s = {}, 0.25
    cfg.metrics["row"] = MetricTerm(row, clip=torch.tensor(np.load(HERE / "clip.npy")), scratch=torch.zeros(3))
    return cfg
"""
TERMS = """
def angle(env):
    return +env.scene["robot"].data.joint_pos.torch[:, 1:]

def pay(env):
    return env.episode_length_buf * 0.0 + 3.0
"""


@pytest.fixture(autouse=True)
def kernel_cache():
    """Warp looks for its cache in the home folder, which these tests move."""
    wp.init()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def become_another_user(monkeypatch, tmp_path):
    (tmp_path / "other").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "other"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other/state"))


@pytest.fixture
def project(cli, tmp_path, monkeypatch):
    """A trained task whose episodes pay 2 * 3 for 0.25 s, and whose metric is row 500 of a table."""
    monkeypatch.setenv("HOME", str(tmp_path))
    write({"v1/src/task.py": TASK, "v1/src/terms.py": TERMS})
    write({"v1/robots/cartpole.xml": (ROBOTS / "cartpole.xml").read_text()})
    np.save("v1/src/clip.npy", np.arange(1000, dtype=np.float32))
    return Path(cli("train", "v1/src/task.py:task", *TINY, "--log-dir", "v1/runs")["run_dir"])


def edit_everything():
    edit("v1/src/terms.py", "+ 3.0", "+ 5.0")
    edit("v1/src/task.py", "pay, 2.0", "pay, 4.0")
    np.save("v1/src/clip.npy", np.r_[0:5, -5:-995:-1, 995:1000].astype(np.float32))


def score(cli, run_dir, *options):
    played = cli("play", run_dir, "--episodes", 2, *options)
    return pytest.approx((played["mean_return"], played["metrics"]["row"]))


def test_a_run_plays_exports_and_resumes_as_trained_after_its_task_is_edited_or_deleted(cli, project):
    backup = shutil.copytree(project, "backup")
    edit_everything()
    edit("v1/src/terms.py", "return +env", "return -env")
    assert score(cli, backup) == (1.5, 500)
    shutil.rmtree("v1")
    assert score(cli, backup) == (1.5, 500)
    assert mujoco.MjModel.from_xml_path(f"{cli('export', backup)['export_dir']}/asset_0.xml").nq == 2
    cli("train", "--resume", backup, "--iterations", 3)
    assert score(cli, backup) == (1.5, 500) and Run.open(Path(backup)).config.edits == []


def test_the_edited_task_is_a_choice_and_then_every_edit_is_named(cli, project, capsys):
    chosen = ("--edited-task", "v1/src/task.py:task")
    shutil.copytree("v1", "moved")
    assert main(["play", str(project), "--episodes", "1", "--edited-task", "moved/src/task.py:task"]) == 0
    assert "warning" not in capsys.readouterr().err
    edit_everything()
    assert main(["play", str(project), "--episodes", "1"]) == 0
    assert "terms.py. For yours, pass --edited-task" in capsys.readouterr().out
    assert score(cli, project, *chosen) == (5.0, -500)

    cli("train", "--resume", project, "--iterations", 3, *chosen)
    weight, table, *files = [text.removeprefix("Before iteration 2: ") for text in Run.open(project).config.edits]
    assert weight == "env.rewards.pay.weight was 2.0 and is 4.0"
    assert table.startswith("env.metrics.row.params.clip was 'table float32[1000] ")
    names = [text.removeprefix(f"{Path.cwd()}/v1/src/") for text in files]
    assert names == ["clip.npy changed", "task.py changed in line 19", "terms.py changed in line 6"]
    shutil.rmtree("v1/src")
    assert score(cli, project) == (5.0, -500) and score(cli, project, "--checkpoint", 1) == (1.5, 500)


def test_an_edited_task_that_the_policy_does_not_fit_is_refused(cli, project):
    chosen = ("--edited-task", "v1/src/task.py:task")
    edit("v1/src/task.py", "    return cfg", "    cfg.scene['robot'].actuators[0].effort_limit = 300\n    return cfg")
    assert "assets.robot.effort_limit.0 was 400.0 and is 300.0" in cli("export", project, *chosen, fails=True)
    edit("v1/src/task.py", "ObservationTerm(angle)", "ObservationTerm(angle, scale=2.0)")
    assert "angle.scale was 1.0 and is 2.0" in cli("train", "--resume", project, "--iterations", 3, *chosen, fails=True)
    assert [path.name for path in project.glob("task_*")] == ["task_0"]


def test_the_code_of_a_strangers_run_needs_approval_once(cli, project, monkeypatch, tmp_path):
    become_another_user(monkeypatch, tmp_path)
    for command in (["play"], ["export"], ["train", "--iterations", 3, "--resume"]):
        refusal = cli(*command, project, fails=True)
        assert all(word in refusal for word in (f"task_0/files{tmp_path}/v1/src/task.py", "terms.py", "--trust"))
    assert not Path("other/ran").exists()
    assert score(cli, project, "--trust") == (1.5, 500) and Path("other/ran").exists()
    assert score(cli, project) == (1.5, 500)


def test_approval_does_not_cover_code_that_was_changed_or_added_since(cli, project):
    terms, record = next(project.rglob("terms.py")), project / "task_0/task.json"
    write({terms.parent / "terms/__init__.py": "raise SystemExit('a package wins over a module')"})
    assert score(cli, project) == (1.5, 500)
    before = digest(terms)
    edit(terms, "3.0", "4.0")
    assert "terms.py is missing or has been changed" in cli("play", project, fails=True)
    edit(record, before, digest(terms))
    assert "--trust" in cli("play", project, fails=True)
    edit(record, "/src/terms.py", "/../terms.py")
    assert "not a plain path" in cli("play", project, "--trust", fails=True)


def test_a_shipped_task_needs_no_approval_unless_the_folder_names_other_code(cli, monkeypatch, tmp_path):
    run_dir = Path(cli("train", "Cartpole", *TINY)["run_dir"])
    become_another_user(monkeypatch, tmp_path)
    assert cli("play", run_dir, "--episodes", 1)["episodes"] == 1
    for file, old, new, message in (
        ("config.json", '"MLPModel"', '"their.module:Model"', "approved: their.module:Model"),
        ("task_0/task.json", '"import_folders": []', '"import_folders": ["/theirs"]', "--trust"),
        ("task_0/task.json", '"function": "is_alive"', '"function": "inspect"', "no term of this warpenv"),
    ):
        copy = shutil.copytree(run_dir, "copy", dirs_exist_ok=True)
        edit(Path(copy, file), old, new)
        assert message in cli("play", copy, fails=True)


def test_a_run_of_a_shipped_task_keeps_that_tasks_settings_and_terms(cli, monkeypatch, tmp_path):
    """The folder is made to look like one from a checkout in which Hover's distance was 7."""
    run_dir = Path(cli("train", "Hover", *TINY, "--set", "env.episode_length_s=0.1")["run_dir"])
    monkeypatch.setattr("warpenv.envs.hover", None)
    assert cli("play", run_dir, "--episodes", 1)["metrics"]["position_error"] < 3
    (source,) = run_dir.rglob("hover.py")
    before = digest(source)
    edit(
        source,
        "def distance(w: int, asset: Asset) -> float:\n    return",
        "def distance(w: int, asset: Asset) -> float:\n    return 7.0 + 0.0 *",
    )
    edit(run_dir / "task_0/task.json", before, digest(source))
    assert "hover.py" in cli("play", run_dir, fails=True)
    assert cli("play", run_dir, "--episodes", 1, "--trust")["metrics"]["position_error"] == pytest.approx(7)


READS = """
import glob, json, os, random, sys
from pathlib import Path
import numpy as np, torch
sys.path.insert(0, "{root}/work/lib")
import elsewhere
from warpenv import envs
from warpenv.managers import MetricTerm

VALUES = {{
    "absolute": np.loadtxt("{root}/work/data/absolute.csv"),
    "relative": np.loadtxt("data/relative.csv"),
    "home": np.load(Path.home() / "work" / "data" / "home.npy"),
    "globbed": sum(json.loads(Path(file).read_text()) for file in glob.glob("{root}/work/clips/*.json")),
    "compiled": torch.from_file(str(Path(__file__).parent / "net.pt"), size=1).item(),
    "imported": elsewhere.VALUE,
    "drawn": torch.rand(1).item() + np.random.rand() + random.random(),
}}

def given(env, value):
    return env.episode_length_buf * 0.0 + float(value)

class Net(torch.nn.Linear):
    pass

def task():
    cfg = envs.cartpole()
    cfg.metrics = {{name: MetricTerm(lambda env, name=name: given(env, VALUES[name])) for name in VALUES}}
    cfg.metrics["lazy"] = MetricTerm(lambda env: given(env, Path("data", "lazy" + ".txt").read_text()))
    cfg.metrics["variable"] = MetricTerm(given, value=float(os.getenv("TASK_VALUE", -1)))
    cfg.metrics["table"] = MetricTerm(given, value=torch.tensor(float(os.getenv("TASK_VALUE", -1))))
    cfg.episode_length_s, cfg.training = 0.05, {{"rsl-rl": {{"actor": {{"network_cfg": {{"class_name": Net}}}}}}}}
    return cfg
"""


@pytest.mark.filterwarnings("ignore:Captured PPO", "ignore::DeprecationWarning")
def test_a_run_holds_all_that_its_task_reads_however_it_finds_it(cli, tmp_path, monkeypatch):
    write({"work/src/task.py": READS.format(root=tmp_path), "work/lib/elsewhere.py": "VALUE = 6"})
    write(
        {f"work/data/{name}": text for name, text in (("absolute.csv", "1"), ("relative.csv", "2"), ("lazy.txt", "7"))}
    )
    write({"work/clips/a.json": "1.5", "work/clips/b.json": "2.5", "work/src/unrelated.py": ""})
    np.save("work/data/home.npy", 3.0)
    net = torch.nn.Linear(1, 1)
    torch.nn.init.constant_(net.bias, 5.0)
    net.bias.detach().numpy().tofile("work/src/net.pt")
    with monkeypatch.context() as training:
        training.chdir("work")
        training.setenv("HOME", str(tmp_path))
        training.setenv("TASK_VALUE", "8")
        run_dir = Path(cli("train", "src/task.py:task", *TINY, "--log-dir", tmp_path / "runs")["run_dir"])
    shutil.rmtree("work")
    become_another_user(monkeypatch, tmp_path)
    metrics = cli("play", run_dir, "--episodes", 1, "--seed", 5, "--trust")["metrics"]
    assert metrics.pop("drawn") == pytest.approx(0.4962566 + 0.5488135 + 0.8444219)  # The first draws after seed 0.
    assert list(metrics.values()) == pytest.approx([1, 2, 3, 4, 5, 6, 7, 8, 8])
    assert not list(run_dir.rglob("unrelated.py"))


def test_a_changed_file_that_cannot_be_replaced_by_the_runs_copy_is_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TABLES", str(tmp_path))
    task = "import os, numpy\nfrom warpenv.envs import cartpole\nnumpy.loadtxt(os.environ['TABLES'] + '/t.csv')"
    write({"task.py": task, "t.csv": "1"})
    run_dir = cli("train", "task.py:cartpole", *TINY)["run_dir"]
    assert cli("play", run_dir, "--episodes", 1)["episodes"] == 1
    write({"t.csv": "2"})
    assert "t.csv, which has changed since training" in cli("play", run_dir, fails=True)


def test_a_run_holds_no_passwords_that_its_task_reads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    names = [".env", ".aws/credentials", ".config/cloud/key.json", ".cache/hub/token", ".cache/hub/clip.csv"]
    write({tmp_path / name: "" for name in names})
    reads = f"from pathlib import Path\nfor name in {names}: (Path.home() / name).read_text()"
    write({tmp_path / "task.py": f"from warpenv.envs import cartpole\n{reads}"})
    kept = LiveTask(f"{tmp_path}/task.py:cartpole", [], 0).files()
    assert sorted(file.name for file in kept) == ["cartpole.xml", "clip.csv", "task.py"]


def mjcf(root):
    geoms = "".join(f'<geom type="mesh" mesh="{name}" density="6000"/>' for name in "abc")
    return {
        "ws/scene/robot.xml": f'<mujoco><compiler meshdir="../meshes"/><include file="parts/body.xml"/>'
        f'<asset><mesh file="a.obj"/><mesh file="{root}/ws/far/b.obj"/></asset></mujoco>',
        "ws/scene/parts/body.xml": f'<mujoco><asset><mesh file="c.obj"/></asset><worldbody><body name="b">'
        f"<freejoint/>{geoms}</body></worldbody></mujoco>",
        **{f"ws/{name}.obj": TETRAHEDRON for name in ("meshes/a", "far/b", "scene/parts/c")},
    }


def urdf(root):
    names = ("package://parts/meshes/a.obj", f"file://{root}/ws/far/b.obj", "exported/from/c.obj")
    shapes = "".join(f'<collision><geometry><mesh filename="{name}"/></geometry></collision>' for name in names)
    settings = '<mujoco><compiler meshdir=".."/></mujoco>'
    inertial = '<inertial><mass value="3"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    return {
        "ws/robot/urdf/robot.urdf": f'<robot name="r">{settings}<link name="b">{inertial}{shapes}</link></robot>',
        **{f"ws/{name}.obj": TETRAHEDRON for name in ("parts/meshes/a", "far/b", "robot/c")},
    }


def usd(root):
    pytest.importorskip("pxr")
    cube = 'def Cube "{}" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {{\n double size = 0.1\n}}\n'
    schemas = '"PhysicsRigidBodyAPI", "PhysicsMassAPI", "PhysicsArticulationRootAPI"'
    return {
        "ws/robot.usda": f'#usda 1.0\n(\n upAxis = "Z"\n metersPerUnit = 1\n'
        f" subLayers = [@./parts/body.usda@, @{root}/ws/far/shapes.usda@]\n)\n",
        "ws/parts/body.usda": f'#usda 1.0\ndef Xform "b" (prepend apiSchemas = [{schemas}]) {{\n'
        f" float physics:mass = 3\n{cube.format('a')}}}\n",
        "ws/far/shapes.usda": f'#usda 1.0\nover "b" {{\n{cube.format("c")}{cube.format("d")}}}\n',
    }


@pytest.mark.parametrize("robot", [mjcf, urdf, usd])
def test_a_run_holds_its_robots_with_their_includes_and_meshes(cli, tmp_path, robot):
    """Each robot weighs 3 kg and has three shapes."""
    write(files := robot(tmp_path))
    task = (
        "from warpenv import assets, envs\n"
        "def task():\n"
        "    cfg = envs.cartpole()\n"
        f"    cfg.scene['load'] = assets.RigidObjectCfg({next(iter(files))!r}, pos=(0, 5, 1))\n"
        "    return cfg\n"
    )
    write({"task.py": task})
    run = Run.open(Path(cli("train", "task.py:task", *TINY, "--solver", "fused")["run_dir"]))
    shutil.rmtree("ws")
    opened, exported = RunTask(run, 1), Path(cli("export", run.path)["export_dir"])
    for file in (opened.cfg().scene["load"].source, *exported.glob("asset_1.*")):
        part = physics.load(physics.RobotFile(file))
        model = physics.build_scene(
            [part], [(None, None)], worlds=1, ground=False, gravity=(0, 0, 0), device="cpu"
        ).model
        assert (model.body_mass.numpy().sum(), model.shape_count) == pytest.approx((3, 3))
    assert file.parent == exported


@pytest.mark.parametrize(
    "name", ["Cartpole", "CartpoleDepth", "Ant", "Humanoid", "Go2Flat", "G1Flat", "Reach", "Hover", "Push"]
)
def test_a_shipped_tasks_settings_come_back_from_the_folder_alone(name, tmp_path, monkeypatch):
    expected = make_cfg(name)
    LiveTask(name, [], 0).store(tmp_path / "task", {}, {})
    monkeypatch.setattr("warpenv.rl.tasks.call_task", None)
    stored = StoredTask(TaskFolder.open(tmp_path / "task"))
    assert re.sub(r"/[^']*/", "", repr(stored.cfg)) == re.sub(r"/[^']*/", "", repr(expected))
