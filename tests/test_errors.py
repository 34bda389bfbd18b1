"""Mistakes that users make. Each gets an error that names the cause."""

import gymnasium as gym
import pytest

from warpenv import make_cfg


def test_a_batch_from_make_refuses_the_single_env_step_limit():
    with pytest.raises(ValueError, match="make_vec"):
        gym.make("WarpEnv/Cartpole-v0", num_envs=3, max_episode_steps=5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"solver": "mujocco"}, "Did you mean 'mujoco'"), ({"max_contacts": 0}, "max_contacts")],
)
def test_a_bad_setting_is_refused_before_anything_is_built(settings, message):
    with pytest.raises(ValueError, match=message):
        make_cfg("Ant", **settings).check()
