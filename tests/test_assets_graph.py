"""Reads and writes inside a caller's CUDA graph."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import warp as wp
from asset_reference import rotate, wrench_in_link
from asset_scenes import (
    DT,
    EARTH,
    SOLVERS,
    WORLDS,
    assert_same_memory,
    capture,
    close,
    everywhere,
    host,
    lab,
    memory,
    read_all,
    run,
)
from asset_writers import WRITERS, assert_derived, gains, limits, scatter

from warpenv.core import capture_unsafe

pytestmark = pytest.mark.cuda


def copy_all(data):
    return {name: view.torch.clone() for name, view in read_all(data).items()}


@pytest.mark.parametrize("name", ["robot", "stones", "stone_c"])
def test_replayed_reads_and_wrenches_follow_the_new_state(name, device):
    env = lab(device, gravity=EARTH)
    asset, composer = env.scene[name], env.scene[name].permanent_wrench_composer
    wrench = torch.randn(3, WORLDS, len(asset.body_names), 3, device=device).unbind()

    def work():
        composer.set_forces_and_torques(*wrench, is_global=True)
        return copy_all(asset.data), composer.out_force_b, composer.out_torque_b

    work()
    replay, (reads, force, torque) = capture(work)
    for _ in range(2):
        scatter(env)
        asset.set_coms(0.1 * torch.randn_like(wrench[0]))
        asset.set_friction(gains(WORLDS, len(asset.body_names)))
        if name == "robot":
            asset.write_joint_position_limit_to_sim(limits(WORLDS, 8))
            asset.set_fixed_tendon_rest_length(gains(WORLDS, 2))
        run(env)
        replay()
        assert_derived(reads, asset.data, EARTH)
        pose, com = host(asset.data.body_link_pose_w), host(asset.data.body_com_pos_b)
        torch.testing.assert_close(reads, copy_all(asset.data), atol=0, rtol=0)
        for ours, expected in zip([force, torque], wrench_in_link(pose, com, *map(host, wrench), True), strict=True):
            close(ours, expected, 1e-4)


def test_replayed_sensor_reads_follow_the_new_state(device):
    env = lab(device, gravity=EARTH)

    def work():
        imu = env.sensors["imu"]
        return [imu.ang_vel_b.torch, imu.lin_acc_b.torch, env.sensors["load"].wrench.torch]

    before = work()
    replay, reads = capture(work)
    scatter(env)
    run(env)
    replay()
    for ours, old, expected in zip(reads, before, work(), strict=True):
        assert torch.equal(ours, expected)
        assert not torch.equal(ours, old)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_replayed_step_applies_a_world_force_about_the_moved_body(solver, device):
    env = lab(device, solver)
    stone, actions = env.scene["stone_c"], torch.zeros(WORLDS, 3, device=device)
    forces, points = torch.randn(2, WORLDS, 1, 3, device=device)
    masses = everywhere(env, [2.0]).clone()

    def work():
        stone.set_masses(masses)
        stone.instantaneous_wrench_composer.set_forces_and_torques(forces, None, points, is_global=True)
        env.advance(actions)

    work()
    replay, _ = capture(work)
    scatter(env)
    stone.write_root_velocity_to_sim(everywhere(env, [0] * 6))
    masses[1] = 8.0
    pose = host(stone.data.body_link_pose_w)
    replay()
    _, torque = wrench_in_link(pose, host(stone.data.body_com_pos_b), host(forces), 0.0, host(points), True)
    spin = rotate(pose[..., 3:], torch.linalg.solve(host(stone.data.body_inertia), torque[..., None])[..., 0])
    close(stone.data.body_ang_vel_w, spin * DT, 2e-3)
    close(stone.data.body_lin_vel_w, host(forces) / host(masses)[..., None] * DT, 2e-4)


@pytest.mark.parametrize("case", WRITERS, ids=str)
@pytest.mark.parametrize("wrap", [lambda tensor: tensor, wp.from_torch], ids=["torch", "warp"])
def test_a_replayed_writer_follows_its_masks_and_data(case, wrap, device):
    env = lab(device)
    size = case.size(env)
    data, masks = case.draw(size, device), [torch.zeros(count, dtype=torch.bool, device=device) for count in size]
    arguments = list(map(wrap, data))
    keywords = {f"{name}_mask": wrap(mask) for name, mask in zip(["env", case.item], masks, strict=False)}
    case.write(env, *arguments, **keywords)
    replay, _ = capture(lambda: case.write(env, *arguments, **keywords))
    for turn in range(3):
        for buffer, values in zip(data, case.draw(size, device), strict=True):
            buffer.copy_(values)
        for mask in masks:
            mask.copy_(torch.arange(len(mask)) % 3 != turn)
        before = case.read(env)
        replay()
        case.check(env, before, data, masks[0][:, None] & masks[1] if case.item else masks[0])


def test_a_graph_takes_slices_and_device_ids(device):
    env = lab(device)
    robot, ids = env.scene["robot"], torch.tensor([0], device=device)
    robot.write_joint_position_to_sim(0.0)
    replay, _ = capture(lambda: robot.write_joint_position_to_sim(0.5, env_ids=ids, joint_ids=slice(None, None, -2)))
    ids += 2
    replay()
    close(robot.data.joint_pos, [[0] * 8, [0] * 8, [0, 0.5] * 4, [0] * 8])


def test_a_device_id_out_of_range_writes_nothing(device):
    env = lab(device)
    robot, before = env.scene["robot"], memory(env)
    robot.write_joint_position_to_sim(0.5, env_ids=torch.tensor([-1, WORLDS, 2**32], device=device))
    robot.write_joint_position_to_sim(0.5, joint_ids=torch.tensor([-1, 8, 2**32], device=device))
    assert_same_memory(env, before)


def test_what_a_graph_cannot_hold_is_refused_by_name(device):
    env = lab(device)
    robot, values = env.scene["robot"], torch.zeros(WORLDS, 8, device=device)

    @capture_unsafe
    def count():
        return int(values.sum())

    def work():
        values.zero_()
        with pytest.raises(RuntimeError, match="count cannot be recorded"):
            count()
        with pytest.raises(RuntimeError, match="snapshot cannot be recorded"):
            env.snapshot()
        with pytest.raises(RuntimeError, match="Pass None, a slice, or a mask"):
            robot.write_joint_position_to_sim(values, env_mask=[True] * WORLDS)
        with pytest.raises(RuntimeError, match="Pass a tensor or Warp array on cuda"):
            robot.write_joint_position_to_sim(torch.zeros(WORLDS, 8))

    robot.write_joint_position_to_sim(values)
    capture(work)
    assert count() == 0


def first_use(device):
    env = lab(device)
    stone, forces = env.scene["stone_c"], everywhere(env, [[1, 2, 3]]).clone()
    composer, velocity = stone.permanent_wrench_composer, everywhere(env, [0, 0, 0, 0, 0, 2]).clone()

    def work():
        stone.write_root_link_velocity_to_sim(velocity)
        composer.set_forces_and_torques(forces)
        return stone.data.root_lin_vel_b, stone.data.root_ang_vel_w, env.sensors["imu"].ang_vel_b, composer.out_force_b

    replay, results = capture(work)
    replay()
    for result, expected in zip(results, [[0, 0.2, 0], [0, 0, 2], [0, 2, 0], [1, 2, 3]], strict=True):
        close(result, expected)


def test_reads_and_writers_need_no_warm_up(device):
    """In a process of its own, where nothing has been used yet."""
    here = Path(__file__)
    script = f"import sys; sys.path.insert(0, {str(here.parent)!r}); import {here.stem} as t; t.first_use({device!r})"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
