"""A config can be copied, pickled, sent to another process and turned into plain data."""

import copy
import dataclasses
import multiprocessing
import pickle
from typing import Any

import pytest
import torch
import warp as wp
from probe import tally

from warpenv import ManagerBasedEnv, make_cfg, mdp
from warpenv.managers import EventTerm
from warpenv.rl.registry import task_names


@pytest.mark.parametrize("task", task_names())
def test_a_tasks_config_equals_its_copies(task):
    cfg = make_cfg(task)
    assert copy.deepcopy(cfg) == cfg and pickle.loads(pickle.dumps(cfg)) == cfg
    assert dataclasses.asdict(cfg)["rewards"].keys() == cfg.rewards.keys()


def test_copies_of_a_built_envs_config_can_be_edited(device):
    env = ManagerBasedEnv(make_cfg("Cartpole", num_envs=2, device=device))
    plain = dataclasses.asdict(env.cfg)
    alive = {"func": mdp.is_alive, "params": {}, "capture": False, "weight": 1.0, "reduce": None}
    assert plain["rewards"].pop("alive") == alive
    for twin in (copy.deepcopy(env.cfg), pickle.loads(pickle.dumps(env.cfg))):
        twin.rewards["alive"].weight = 3.0
        del twin.rewards["pole_pos"]
    assert env.cfg == make_cfg("Cartpole", num_envs=2, device=device)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda term: pickle.loads(pickle.dumps(term))])
def test_a_copy_has_arrays_of_its_own(device, clone):
    tensor, array = torch.ones(2, device=device), wp.ones((2, 3), dtype=wp.vec3, device=device)
    twin = clone(EventTerm(tally, into=tensor, table=array))
    tensor.zero_()
    array.zero_()
    table = twin.params["table"]
    assert twin.params["into"].tolist() == [1, 1] and (table.numpy() == 1).all()
    assert (table.shape, table.dtype, table.device) == (array.shape, array.dtype, array.device)


@wp.func
def doubled(x: Any):
    return x + x


def test_a_generic_function_still_takes_several_types():
    """A kernel from the disk cache would not show this."""
    instances = [doubled.get_overload([kind], {}) for kind in (wp.int32, wp.vec2)]
    assert [instance and instance.input_types["x"] for instance in instances] == [wp.int32, wp.vec2]
    assert copy.deepcopy(wp.array(dtype=wp.vec3, ndim=2)).ndim == 2


def first_rewards(cfgs):
    env = ManagerBasedEnv(cfgs["Cartpole"])
    return env.step(torch.ones(2, 1))[1].tolist(), cfgs


def test_a_spawned_worker_runs_the_config_that_it_is_sent(device):
    cfgs = {task: make_cfg(task, num_envs=2, device=device, seed=3) for task in ("Cartpole", "G1Flat", "Push")}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(first_rewards, [cfgs]) == first_rewards(cfgs)
