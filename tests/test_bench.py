"""`warpenv bench` reports what it promises. How fast is for the reader to judge."""

import json

import pytest

from warpenv.cli import main
from warpenv.cli.benchmarks import timing


@pytest.fixture
def bench(device, capsys, monkeypatch):
    monkeypatch.setattr(timing, "BLOCK_SECONDS", 0.0)

    def run(*arguments):
        assert main(["bench", "Cartpole", "--num-envs", "8", "--device", device, "--json", *arguments]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run


def test_the_step_is_timed_beside_the_bare_solver(bench):
    result = bench()
    assert result["env_steps_per_s"] == pytest.approx(8e6 / result["us_per_step"], abs=1)
    assert result["startup_s"] > 0 and "bare_solver_us" in result


def test_the_writers_that_suit_the_asset_are_timed(bench):
    writers = bench("--mode", "writers")["writers"]
    assert set(writers["write_joint_state_to_sim"]) == {"mask_us", "ids_us"}
    assert not [name for name in writers if "root" in name or "tendon" in name]


def test_the_suite_covers_every_interface(bench):
    assert list(bench("--mode", "suite")["us"]["Cartpole, 1 envs"]) == ["make_vec", "rsl-rl", "skrl", "make"]
