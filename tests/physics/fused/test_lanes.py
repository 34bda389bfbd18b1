"""The code for several lanes per world, as far as a CPU can run it, and as far as it compiles for other GPUs."""

import contextlib
import re

import numpy as np
import pytest
import torch
import warp as wp
from cuda_on_cpu import RTX_3060_BYTES, collected_kernels, emulated_lanes
from fused_oracle import OURS, SCENES, assert_matches, build, compare

import warpenv
from warpenv.physics.fused import SolverFused
from warpenv.physics.stepping.fused.schedule import Schedule
from warpenv.physics.stepping.fused.support import analyse
from warpenv.stages import Stages


@pytest.mark.parametrize(
    ("path", "lanes", "same_points"),
    [
        (OURS / "g1.xml", 8, 0.9),
        (SCENES / "heap.xml", 32, 0.0),
        (SCENES / "linkage.xml", 4, 1.0),
        (SCENES / "mechanism.xml", 2, 0.9),
    ],
    ids=lambda value: getattr(value, "stem", value),
)
def test_lanes_in_either_order_give_mujocos_step(device, path, lanes, same_points):
    """The last warp is only partly filled."""
    results = []
    for backwards in (False, True):
        with emulated_lanes(backwards) if device == "cpu" else contextlib.nullcontext():
            results.append(compare(path, device, 45, lanes)[0])
    assert_matches(results[0], same_points)
    np.testing.assert_equal(results[0].errors, results[1].errors)


@pytest.mark.parametrize("lanes", [1, 2, 3, 8])
@pytest.mark.parametrize("path", [OURS / "g1.xml", SCENES / "linkage.xml"], ids=lambda path: path.stem)
def test_a_sweep_visits_each_link_once_and_after_its_parent(device, path, lanes):
    topology = analyse(build(path, 1, device)[1])[0]
    steps = [(link, n) for n, step in enumerate(Schedule(topology, lanes).steps) for link in step.values()]
    step_of = dict(steps) | {-1: -1}
    assert sorted(link for link, _ in steps) == list(range(len(topology.links)))
    assert all(step_of[link.parent] < step_of[i] for i, link in enumerate(topology.links))


def ptx(kernel, arch, folder):
    return wp.compile_aot_module(kernel.module, arch=arch, module_dir=folder, use_ptx=True)[0].read_text()


@pytest.mark.parametrize("arch", [75, 86, 120])
def test_the_kernels_compile_for_other_gpus(tmp_path, arch):
    """The step kernel of this scene has every kind of shape. A binary for the GPU is made, not only PTX."""
    model = build(SCENES / "heap.xml", 1, "cpu")[1]
    with collected_kernels() as kernels:
        SolverFused(model).step(model.state(), model.state(), None, None, 0.01)
    for kernel in kernels:
        (binary,) = wp.compile_aot_module(kernel.module, arch=arch, module_dir=tmp_path, use_ptx=False)
        assert f"sm_{arch}".encode() in binary.read_bytes()


@pytest.mark.parametrize("task", ["Cartpole", "Ant", "Go2Flat", "Humanoid", "G1Rough", "Push", "Lift", "Reorient"])
def test_each_task_fits_the_shared_memory_of_an_rtx_3060(task):
    with collected_kernels():
        solver = Stages(warpenv.make_cfg(task, num_envs=2), torch.device("cpu")).sim.solver
    assert 1024 < 4 * solver._layout.shared_words <= RTX_3060_BYTES


@pytest.mark.parametrize("task", ["G1Rough", "Lift"])
def test_a_terrain_and_a_controller_compile_for_an_rtx_3060(tmp_path, task):
    with collected_kernels() as kernels:
        Stages(warpenv.make_cfg(task, num_envs=2), torch.device("cpu"))
    sizes = re.findall(r"\.shared \.align \d+ \.b8 \w+\[(\d+)\]", ptx(kernels[-1], 86, tmp_path))
    assert 1024 < sum(map(int, sizes)) + kernels[-1].adj.get_total_required_shared() <= RTX_3060_BYTES
