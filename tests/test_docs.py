"""The Python blocks of the README and of each page under docs/ run, top to bottom, as one script."""

import re
import runpy
from pathlib import Path

import pytest
import torch

from warpenv import ManagerBasedEnv, make_cfg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"  # Warp reads a function's source from its file.
    script.write_text(code_of(page))
    assert len(runpy.run_path(str(script), run_name=f"docs_{page.stem}")) > 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page_and_the_test_command_of_ci():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    (command,) = re.findall(r"^python3 -m venv .*pytest.*$", readme, re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text()


def test_the_hopper_example_is_short_and_pays_for_speed(device):
    example = ROOT / "examples/hopper.py"
    assert len(example.read_text().splitlines()) < 60
    env = ManagerBasedEnv(make_cfg(f"{example}:hopper", num_envs=2, device=device))
    env.scene["robot"].write_joint_velocity_to_sim(torch.tensor([[0.0], [2.0]]), joint_ids=[0])
    _, reward, *_ = env.step(torch.zeros(2, 3))
    assert (reward / env.step_dt).tolist() == pytest.approx([1.0, 3.0], abs=0.05)
