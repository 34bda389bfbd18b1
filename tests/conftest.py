import os

import pytest
import quick_builds
import torch

if not torch.cuda.is_available():
    quick_builds.install()
if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)  # The workers already fill the cores.


@pytest.fixture(scope="session")
def device():
    """The device that every test runs on: CUDA where there is one."""
    return "cuda:0" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def write(tmp_path):
    """Save a text under a name, and return its path."""

    def save(text, name="robot.xml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    marker = item.get_closest_marker("optimised")
    quick_builds.optimise = marker and all(marker.args)
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
