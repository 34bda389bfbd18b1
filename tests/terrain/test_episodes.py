"""Starting on the ground, the terrain's levels and its edge, and terms that ask for a height."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import warp as wp
from terrains import field_of, one_tile, probe_env, put

import warpenv
from warpenv import mdp
from warpenv.assets import ArticulationCfg, Asset, reads, writes
from warpenv.envs.robots import ROBOTS
from warpenv.managers import Command, CommandTerm, EventTerm, ObservationTerm, RewardTerm, TerminationTerm, command_vec3
from warpenv.terrain import Flat, Stairs, TerrainCfg, Tile

GO2 = ROBOTS / "go2.xml"
POSE = {".*thigh.*": 0.9, ".*calf.*": -1.8}


def test_fault_40_a_robot_starts_on_the_floor_of_a_pit(device):
    env = probe_env(device, one_tile(Stairs(rise=(0.2, 0.2), tread=1.25, platform=1.0, inverted=True)), 0.3)
    np.testing.assert_allclose(env.scene["probe"].data.root_pos_w.torch.cpu(), [[0, 0, -0.3]], atol=1e-6)


@pytest.mark.optimised(False)
def test_fault_40_a_shifted_robot_starts_just_clear_of_a_slope(device):
    shift = {"shift": EventTerm(mdp.reset_root_state_uniform, x=(0.5, 0.5), yaw=(-3, 3))}
    robot = ArticulationCfg(GO2, pos=(0, 0, 0.29), joint_pos=POSE)
    env = probe_env(device, field_of(lambda x, y: 0.4 * x), robot, events=shift, num_envs=32, gravity=(0, 0, -9.81))
    data = env.scene["probe"].data
    feet = data.body_pos_w.torch[:, env.scene["probe"].find_bodies(".*_foot")[0]]
    clearance = ((feet[..., 2] - 0.4 * feet[..., 0]) / math.hypot(1, 0.4) - 0.022).amin(dim=1)
    assert clearance.min() > -1e-3 and clearance.max() < 0.05
    for _ in range(5):
        env.step(env.idle)
        assert data.root_lin_vel_w.torch[:, 2].max() < 0.5


@wp.func
def obey(w: int, asset: Asset, command: Command):
    wanted = command_vec3(command, w) * float(w != 2)
    linear = wp.quat_rotate(reads.root_quat_w(asset, w), wp.vec3(wanted[0], wanted[1], 0.0))
    writes.write_com_velocity(asset, w, asset.root, wp.spatial_vector(linear, wp.vec3(0.0, 0.0, wanted[2])))


@wp.func
def orders(w: int) -> wp.vec3:
    """Slowly, in a circle, in vain, nothing, into the next tile, and into a fall."""
    return wp.vec3(wp.where(w == 0, 0.1, wp.where(w == 3, 0.0, wp.where(w == 4, 0.3, 1.0))), 0.0, 0.314 * float(w == 1))


@wp.func
def falls(w: int, asset: Asset) -> bool:
    return w == 5 and reads.root_pos_w(asset, w)[0] > reads.origin(asset, w)[0] + 15.0


@pytest.fixture
def levels_env(device):
    return probe_env(
        device,
        TerrainCfg({"flat": Flat()}, columns=1, start_levels=(0, 0)),
        1.0,
        commands={"velocity": CommandTerm(orders)},
        events={
            "obey": EventTerm(obey, "interval", interval_range_s=(0, 0)),
            "levels": EventTerm(mdp.terrain_levels_vel, "end", fall_cost=2),
        },
        terminations={"falls": TerminationTerm(falls)},
        num_envs=6,
        decimation=10,
        episode_length_s=20.0,
    )


def finish_episode(env):
    for _ in range(env.max_episode_length):
        env.step(env.idle)


def test_fault_41_levels_follow_how_the_command_was_kept(levels_env):
    env = levels_env
    env.reset()
    env.step(env.idle)
    env.reset()
    assert env.tiles.levels.tolist() == [0] * 6
    env.tiles.levels.fill_(3)
    env.reset()
    finish_episode(env)
    assert env.tiles.levels.tolist() == [4, 4, 2, 3, 4, 1]
    assert env.scene["probe"].data.root_pos_w.torch[:5, 0].tolist() == [-4, -4, -20, -12, -4]
    assert env.read_log()["Curriculum/terrain_level"] == 3


def test_fault_41_levels_survive_a_snapshot_and_the_last_leads_to_any(levels_env, tmp_path):
    env, seen = levels_env, set()
    env.tiles.levels.copy_(torch.tensor([9, 9, 0, 5, 9, 1]))
    env.reset()
    env.snapshot().save(tmp_path / "levels.npz")
    for _ in range(3):
        finish_episode(env)
        seen |= {*env.tiles.levels[[0, 1, 4]].tolist()}
        assert env.tiles.levels[[2, 3, 5]].tolist() == [0, 5, 0]
    assert len(seen) > 2 and max(seen) <= 9
    env.restore(warpenv.Snapshot.load(tmp_path / "levels.npz"))
    assert env.tiles.levels.tolist() == [9, 9, 0, 5, 9, 1]


def test_a_snapshot_of_another_terrain_is_refused(device):
    snapshot = probe_env(device, one_tile(Stairs()), 1.0).snapshot()
    with pytest.raises(ValueError, match="terrain is"):
        probe_env(device, one_tile(Stairs(), seed=1), 1.0).restore(snapshot)


def test_fault_42_heights_count_from_the_ground_and_only_the_terrains_edge_truncates(device):
    tiles = {"low": lambda *_: Tile([(-4, -4, 4, 4, -1)]), "high": lambda *_: Tile([(-4, -4, 4, 4, 1)])}
    env = probe_env(
        device,
        TerrainCfg(tiles, levels=1, columns=2, border=2),
        0.3,
        {"z": ObservationTerm(mdp.base_pos_z), "goal": ObservationTerm(mdp.generated_commands)},
        commands={"goal": CommandTerm(mdp.UniformPose2dCommand, pos_x=(1, 1), pos_y=(7, 7))},
        rewards={"height": RewardTerm(mdp.base_height_l2, 1.0, target_height=0.3)},
        terminations={"low": TerminationTerm(mdp.root_height_below_minimum, minimum_height=0.2)},
        num_envs=4,
    )
    np.testing.assert_allclose(env.reset()[0][0, :4].cpu(), [0.3, 1, 7, 2], atol=1e-5)
    put(env, [(0, -4, -0.7), (0, 4, 1.1), (0, 4, 1.3), (5.8, 0, 0.3)])
    obs, _, terminated, truncated, _ = env.step(env.idle)
    assert (terminated.tolist(), truncated.tolist()) == ([False, True, False, False], [False, False, False, True])
    np.testing.assert_allclose(env.rewards["height"].raw.cpu(), [0, 0.04, 0, 0], atol=1e-6)
    np.testing.assert_allclose(obs[[0, 2], 0].cpu(), 0.3, atol=1e-6)


@pytest.mark.optimised(False)
def test_worlds_spread_evenly_over_the_columns_whatever_their_number(device):
    terrain = TerrainCfg({"flat": Flat()}, start_levels=(2, 5))
    few, many = (probe_env(device, terrain, 1.0, num_envs=count) for count in (50, 2000))
    assert torch.equal(few.tiles.columns, many.tiles.columns[:50]) and torch.equal(
        few.tiles.levels, many.tiles.levels[:50]
    )
    assert (many.tiles.columns.bincount() - 100).abs().max() <= 8
    assert many.tiles.levels.unique().tolist() == [2, 3, 4, 5]
    assert many.cfg.for_play().terrain.start_levels is None


def test_the_example_puts_another_humanoid_on_rough_ground_in_30_lines(device):
    file = Path(__file__).parents[2] / "examples" / "rough_humanoid.py"
    assert len(file.read_text().splitlines()) <= 30
    cfg = runpy.run_path(str(file))["rough"]()
    cfg.num_envs, cfg.device, cfg.seed, cfg.terrain.columns, cfg.terrain.levels = 32, device, 0, 7, 6
    env = warpenv.ManagerBasedEnv(cfg)
    for _ in range(10):
        env.step(torch.zeros(32, 21, device=device))
    assert env.sim.name == "fused" and env.capturable
    assert env.observations["critic"]["foot_height"].raw.amin(dim=1).median().abs() < 0.02
    assert (env.scene["robot"].data.root_height.torch - 1.25).abs().median() < 0.08
