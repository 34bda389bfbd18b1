import os

import pytest
import torch
import warp as wp

if not torch.cuda.is_available():
    # Most tests take few steps of a kernel of their own, which compiles four times as fast without optimisation.
    wp.config.optimization_level = 0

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


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
