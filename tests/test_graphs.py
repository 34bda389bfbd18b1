"""The step as one CUDA graph."""

import gc
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import warp as wp

from warpenv import ManagerBasedEnv, make_cfg

pytestmark = pytest.mark.cuda


def ant(device, **settings):
    return ManagerBasedEnv(make_cfg("Ant", num_envs=64, device=device, seed=0, episode_length_s=0.2, **settings))


def random_actions(env, steps):
    generator = torch.Generator(env.device).manual_seed(0)
    return torch.rand(steps, *env.actions.action.shape, device=env.device, generator=generator) * 2 - 1


def assert_same(solver, ours, theirs):
    """MuJoCo Warp adds with atomics, so its rounding differs from run to run."""
    if solver == "fused":
        assert torch.equal(ours, theirs)
    else:
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(("solver", "decimation"), [("fused", 1), ("fused", 2), ("fused", 3), ("mujoco", 3)])
def test_captured_and_eager_steps_agree(device, solver, decimation):
    env = ant(device, solver=solver, decimation=decimation)
    for action in random_actions(env, 30):
        before = env.snapshot()
        captured = env.step(action)[0]
        env.restore(before)
        env._step.warm_up()  # The same launches, made one by one.
        assert_same(solver, captured, env.outputs.obs["policy"])


@pytest.mark.parametrize("solver", ["fused", "mujoco"])
def test_step_works_inside_a_callers_graph(device, solver):
    env = ant(device, solver=solver)
    static, graph = torch.zeros_like(env.actions.action), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        env.step(static)
        inside = env.step(static * 0.5)[0]
    assert env.common_step_counter == 0
    robot = env.scene["robot"]
    for n, action in enumerate(random_actions(env, 10)):
        robot.set_masses(robot.data.body_mass.torch * (1.0 + 0.5 * (n == 4)))
        before = env.snapshot()
        static.copy_(action)
        graph.replay()
        env.restore(before)
        env.step(action)
        assert_same(solver, inside, env.step(action * 0.5)[0])


@pytest.mark.parametrize(("task", "solver"), [("Cartpole", "fused"), ("Ant", "fused"), ("Ant", "mujoco")])
def test_a_step_is_one_replay_and_never_waits(device, task, solver):
    env = ManagerBasedEnv(make_cfg(task, num_envs=4096, device=device, solver=solver, episode_length_s=0.05))
    actions = random_actions(env, 5).unbind()
    env.step(actions[0])
    gc.collect()  # Freeing an earlier test's graphs waits for the device.
    torch.cuda.synchronize()
    torch.cuda._sleep(2_000_000_000)  # A step that waited for the device would outlast this kernel.
    busy = torch.cuda.Event()
    busy.record()
    env.step(actions[0])
    assert not busy.query()

    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        for action in actions:
            env.step(action)
    calls = [event.name for event in profile.events() if event.name.startswith("cu")]
    assert sum("GraphLaunch" in name for name in calls) == 5 and not any("LaunchKernel" in name for name in calls)


def test_a_side_stream_needs_no_extra_ordering(device):
    env, twin = ant(device), ant(device)
    actions = random_actions(env, 20)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        env.reset(seed=2)
        ours = [env.step(action)[0] for action in actions][-1]
    torch.cuda.synchronize()
    twin.reset(seed=2)
    assert torch.equal(ours, [twin.step(action)[0] for action in actions][-1])


def test_a_failed_capture_names_the_term():
    """In a process of its own, since a broken capture can leave torch's CUDA state unusable."""
    prefix = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import test_torch_terms as t; "
    code = "t.make('cuda:0', True, lambda env, factor: t.speed(env, t.speed(env, 1).sum().item()))"
    result = subprocess.run([sys.executable, "-c", prefix + code], capture_output=True, text=True)
    assert result.returncode and "in the term rewards.speed" in result.stderr


@pytest.mark.skipif(not wp.is_cpu_available(), reason="Warp has no CPU compiler here")
def test_a_cpu_env_allocates_nothing_on_the_gpu(device):
    wp.synchronize()
    before = (wp.get_mempool_used_mem_current(device), torch.cuda.memory_allocated(device))
    env = ManagerBasedEnv(make_cfg("Cartpole", num_envs=4, device="cpu"))
    assert env.step(torch.zeros(4, 1))[0].is_cpu
    assert (wp.get_mempool_used_mem_current(device), torch.cuda.memory_allocated(device)) <= before
