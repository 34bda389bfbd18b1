"""warpenv works when it is installed away from its checkout, next to a user's own `envs` and `mdp`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_cartpole(source, tmp_path):
    copy, site, home = tmp_path / "copy", tmp_path / "site", tmp_path / "my project"
    for folder in ("warpenv", "envs", "mdp"):
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy)
        (package,) = tmp_path.glob("*.whl")
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "copy"]):
            run("git", *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(*pip, "install", *offline, "--target", site, package)
    assert sorted(path.name for path in site.iterdir() if path.suffix != ".dist-info") == ["bin", "warpenv"]

    (home / "envs").mkdir(parents=True)
    for own in ("envs/__init__.py", "mdp.py"):
        (home / own).write_text("raise ImportError('this belongs to the user')")
    options = {"cwd": home, "env": os.environ | {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}}
    options["env"]["XDG_STATE_HOME"] = str(tmp_path / "state")
    code = (
        "import sys, warpenv.cli; status = warpenv.cli.main(sys.argv[1:]);"
        "print(*(module.__file__ for name, module in sys.modules.items() if name.startswith('warpenv.')), sep='\\n');"
        "sys.exit(status)"
    )
    lines = run(sys.executable, "-c", code, "train", "Cartpole", "--iterations", "2", "--json", **options).splitlines()
    (end,) = (n for n, line in enumerate(lines) if line.startswith("{"))
    assert list((home / json.loads(lines[end])["run_dir"]).glob("model_*.pt"))
    assert all(Path(file).is_relative_to(site) for file in lines[end + 1 :]) and len(lines) > end + 50
