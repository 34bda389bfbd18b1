"""Gymnasium's own wrappers and conventions, with its own vector env as the reference."""

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
import torch
from gymnasium.wrappers import vector

from warpenv.physics.pictures import viewing

CARTPOLE = "WarpEnv/Cartpole-v0"


def numpy_env(device, num_envs=2, **settings):
    return vector.ArrayConversion(gym.make_vec(CARTPOLE, num_envs, device=device, **settings), torch, np)


def test_the_info_of_a_last_step_is_that_of_gymnasiums_own_vector_env(device):
    same_step = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    theirs = gym.make_vec(CARTPOLE, 2, "sync", same_step, device=device, max_episode_steps=3)
    infos = []
    for env in (numpy_env(device, max_episode_steps=3), theirs):
        env = vector.DictInfoToList(vector.RecordEpisodeStatistics(vector.ClipReward(vector.ClipAction(env), 1, 1)))
        env.reset(seed=0)
        infos.append([env.step(np.zeros((2, 1), np.float32))[4] for _ in range(3)])
    for first, _, last in infos:
        assert first == [{}, {}]
        assert [sorted(info) for info in last] == [["episode", "final_info", "final_obs"]] * 2
        assert (last[1]["final_info"], last[1]["episode"]["r"], last[1]["episode"]["l"]) == ({}, 3, 3)


@pytest.mark.filterwarnings("ignore:.*autoreset mode is same-step")
@pytest.mark.parametrize(("first_only", "worlds"), [(False, 2), (True, 1)])
def test_record_video_films_a_batch(device, tmp_path, first_only, worlds):
    env = numpy_env(device, render_mode="rgb_array")
    env = vector.RecordVideo(env, str(tmp_path / "films"), record_first_only=first_only, video_length=1)
    env.reset(seed=0)
    env.step(np.zeros((2, 1), np.float32))
    env.close()
    (film,) = (tmp_path / "films").iterdir()
    meta, *frames = imageio_ffmpeg.read_frames(str(film))
    assert np.prod(meta["size"]) == worlds * 640 * 480 and len(frames) == 2


def test_each_picture_shows_its_own_world_as_it_was_when_render_was_called(device):
    env = gym.make_vec(CARTPOLE, 2, device=device, render_mode="rgb_array")
    robot, poses = env.scene["robot"], torch.tensor([[0.0, 0.0], [0.0, 1.5]])
    robot.write_joint_position_to_sim(poses)
    env.step(torch.zeros(2, 1))
    pictures, expected = env.render(), viewing.Camera(env.sim.model).render(env.sim.state, 1)
    env.reset()
    assert len(pictures) == 2 and np.array_equal(pictures[-1], expected) and not np.array_equal(*pictures[:2])


def test_a_single_env_collects_its_pictures(device):
    env = gym.make(CARTPOLE, device=device, render_mode="rgb_array_list")
    env.reset(seed=0)
    assert [picture.shape for picture in env.render()] == [(480, 640, 3)]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_human_sees_each_reset_and_step_without_calling_render(device, make, monkeypatch):
    times, show = [], viewing.Viewer.show
    monkeypatch.setattr(
        viewing.Viewer, "show", lambda self, state, time: (times.append(time), show(self, state, time))[1]
    )
    env = make(CARTPOLE, device=device, render_mode="human")
    try:
        env.reset()
        for _ in range(2):
            env.step(env.action_space.sample())
    finally:
        env.close()
    assert times == pytest.approx([0, 1 / 60, 2 / 60])


def test_an_env_made_from_a_spec_keeps_its_step_limit(device):
    spec = gym.make(CARTPOLE, max_episode_steps=1000, device=device).spec
    for again in (gym.make(spec), gym.make(gym.envs.registration.EnvSpec.from_json(spec.to_json()))):
        assert again.unwrapped.batched.max_episode_length == 1000
    assert gym.make_vec(spec).max_episode_length == 1000
    assert gym.make(spec, max_episode_steps=-1).unwrapped.batched.max_episode_length == 300
