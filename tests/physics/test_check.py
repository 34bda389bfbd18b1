"""`warpenv check`."""

import json
from pathlib import Path

import pytest

import warpenv
from warpenv.cli import main

BALL_AND_SOCKET = """
<mujoco>
  <worldbody>
    <body name="bob" pos="0 0 1"><joint name="socket" type="ball" {}/><geom size="0.1" pos="0.2 0 0" mass="2"/></body>
    <geom size="0.1" pos="1 0 1" mass="5"/>
  </worldbody>
</mujoco>
"""


def check(capsys, path, *options):
    assert main(["check", str(path), "--json", *options]) == 0
    *text, last = capsys.readouterr().out.splitlines()
    return "\n".join(text), json.loads(last)


def test_a_shipped_robot_runs_on_both_solvers(capsys):
    text, result = check(capsys, Path(warpenv.__file__).parent / "envs/robots/cartpole.xml")
    assert (result["mass_kg"], result["num_dofs"], result["solvers"]) == (2.25, 2, ["mujoco", "fused"])
    assert "slider_to_cart" in text


def test_timing_compares_the_solvers(capsys):
    path = Path(warpenv.__file__).parent / "envs/robots/cartpole.xml"
    text, result = check(capsys, path, "--time", "--num-envs", "3")
    times = result["us_per_step"]
    assert result["num_envs"] == 3 and f"is {times['mujoco'] / times['fused']:.1f} times as fast" in text


def test_a_refusal_names_the_element_and_scenery_is_not_weighed(capsys, write):
    narrow = BALL_AND_SOCKET.replace('type="ball"', "").format('range="-1 1" margin="0.1"')
    text, result = check(capsys, write(narrow))
    assert (result["mass_kg"], result["solvers"]) == (pytest.approx(2), ["mujoco"])
    assert "socket" in text.partition("fused")[2]


def test_a_robot_that_blows_up_is_not_said_to_run(capsys, write):
    text, result = check(capsys, write(BALL_AND_SOCKET.format('stiffness="1e7"')))
    assert result["solvers"] == []
    assert "blew up" in text
