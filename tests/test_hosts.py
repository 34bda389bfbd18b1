"""The env in the surroundings that other software gives it: forked processes, odd arrays, streams and old GPUs."""

import multiprocessing
from unittest import mock

import numpy as np
import pytest
import torch
import warp as wp

from warpenv import ManagerBasedEnv, make_cfg

WORLDS = 8192
"""Enough for torch to use its own threads too."""


def first_reward(env=None):
    env = env or ManagerBasedEnv(make_cfg("Cartpole", num_envs=WORLDS, device="cpu"))
    env.reset(seed=0)
    env.restore(env.snapshot())
    return env.step(torch.ones(WORLDS, 1))[1].tolist()


@pytest.mark.parametrize("inherits", [True, False])
def test_a_forked_child_steps_after_its_parent_has_used_threads(inherits):
    threads, context = torch.get_num_threads(), multiprocessing.get_context("fork")
    torch.set_num_threads(2)
    try:
        env = ManagerBasedEnv(make_cfg("Cartpole", num_envs=WORLDS, device="cpu"))
        expected, (receiver, sender) = first_reward(env), context.Pipe(duplex=False)
        child = context.Process(target=lambda: sender.send(first_reward(env if inherits else None)))
        child.start()
    finally:
        torch.set_num_threads(threads)
    try:
        assert receiver.poll(30) and receiver.recv() == expected
    finally:
        child.kill()


def test_an_array_that_runs_backwards_is_taken_as_it_reads(device):
    env = ManagerBasedEnv(make_cfg("Cartpole", num_envs=4, device=device))
    backwards = np.array([[0.0], [0.25], [0.5], [1.0]], dtype=np.float32)[::-1]
    env.step(backwards)
    env.scene["robot"].write_joint_position_to_sim(backwards, joint_ids=[0])
    assert env.actions.action[:, 0].tolist() == [1.0, 0.5, 0.25, 0.0]
    assert env.scene["robot"].data.joint_pos.torch[:, 0].tolist() == [1.0, 0.5, 0.25, 0.0]


@pytest.mark.parametrize(
    ("warp_sees_it", "capability", "message"),
    [(False, (8, 6), "driver R580 or later"), (True, (6, 1), r"7\.5 \(sm_75.* cuda:0 has 6\.1")],
)
def test_a_gpu_that_only_torch_can_use_is_explained(warp_sees_it, capability, message):
    with (
        mock.patch.object(torch.cuda, "device_count", lambda: 1),
        mock.patch.object(torch.cuda, "get_device_capability", lambda _: capability),
        mock.patch.object(wp, "is_cuda_available", lambda: warp_sees_it),
        pytest.raises(RuntimeError, match=message),
    ):
        ManagerBasedEnv(make_cfg("Cartpole", num_envs=2, device="cuda:0"))


@pytest.mark.cuda
def test_a_picture_shows_what_was_queued_on_torchs_stream(device):
    env = ManagerBasedEnv(make_cfg("Cartpole", num_envs=2, device=device, render_mode="rgb_array"))
    before, aside = env.render()[0], torch.ones(2, 2, device=device)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1_000_000_000)
        env.scene["robot"].write_joint_position_to_sim(aside)
        during = env.render()[0]
    torch.cuda.synchronize()
    assert (during != before).any() and (during == env.render()[0]).all()
