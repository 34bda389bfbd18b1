import itertools

import pytest
import torch
from asset_reference import Twin, rotate, wrench_in_link
from asset_scenes import (
    DAMPING,
    DT,
    FILES,
    SOLVERS,
    STIFFNESS,
    WORLDS,
    YAW_90,
    assert_same_memory,
    close,
    everywhere,
    host,
    id_forms,
    lab,
    mask_forms,
    memory,
    run,
)
from asset_writers import assert_bodies_match, mirror, scatter

BOTH = pytest.mark.parametrize("solver", SOLVERS)
KINDS = list(itertools.product([False, True], repeat=2))
"""(is_global, at a point)."""


def draw(asset, at_point=True):
    forces, torques, positions = torch.randn(3, WORLDS, len(asset.body_names), 3)
    return forces, torques, positions if at_point else None


def expected(asset, data, is_global):
    """Force and torque in link axes, side by side."""
    data = [None if values is None else host(values) for values in data]
    state = host(asset.data.body_link_pose_w), host(asset.data.body_com_pos_b)
    return torch.cat(wrench_in_link(*state, *data, is_global), -1)


def composed(composer):
    return torch.cat([host(composer.out_force_b), host(composer.out_torque_b)], -1)


@pytest.mark.parametrize("name", ["robot", "stones", "stone_c"])
def test_wrenches_of_all_kinds_add_up_at_the_live_pose(name, device):
    env = lab(device)
    asset = env.scene[name]
    composer, added = asset.permanent_wrench_composer, []
    for is_global, at_point in KINDS * 2:
        added.append((draw(asset, at_point), is_global))
        composer.add_forces_and_torques(*added[-1][0], is_global=is_global)
        scatter(env)
        asset.set_coms(0.1 * draw(asset)[0])
        close(composed(composer), sum(expected(asset, *wrench) for wrench in added), 1e-4)
    close(composed(asset.instantaneous_wrench_composer), 0)


def test_adding_takes_every_form_of_selection(device):
    env = lab(device)
    robot, worlds, bodies = env.scene["robot"], [3, 1], [4, 0, 2]
    composer, total = robot.permanent_wrench_composer, 0
    chosen = torch.zeros(WORLDS, 6, 1)
    chosen[torch.tensor(worlds)[:, None], bodies] = 1
    for env_ids, body_ids in zip(id_forms(worlds, device).values(), id_forms(bodies, device).values(), strict=True):
        data = draw(robot)
        composer.add_forces_and_torques(*(part[worlds][:, bodies] for part in data), env_ids=env_ids, body_ids=body_ids)
        total += chosen * expected(robot, data, False)
    masks = mask_forms(worlds, WORLDS, device).values(), mask_forms(bodies, 6, device).values()
    for env_mask, body_mask in zip(*masks, strict=True):
        data = draw(robot)
        composer.add_forces_and_torques(*data, env_mask=env_mask, body_mask=body_mask)
        total += chosen * expected(robot, data, False)
    close(composed(composer), total, 1e-4)


def test_setting_replaces_all_of_the_assets_bodies_in_the_selected_worlds_only(device):
    env = lab(device)
    robot, stone = env.scene["robot"], env.scene["stone_c"]
    composer = robot.permanent_wrench_composer
    others = [stone.permanent_wrench_composer, robot.instantaneous_wrench_composer]
    for is_global, at_point in KINDS:
        composer.add_forces_and_torques(*draw(robot, at_point), is_global=is_global)
    others[0].add_forces_and_torques(*draw(stone))
    others[1].add_forces_and_torques(*draw(robot))
    total, untouched = composed(composer), list(map(composed, others))

    composer.set_forces_and_torques(torques=[[[1, 2, 3]]], env_ids=[2], body_ids=[4])
    composer.reset(env_ids=[0])
    total[[0, 2]] = 0
    total[2, 4, 3:] = torch.tensor([1, 2, 3])
    close(composed(composer), total)
    torch.testing.assert_close(list(map(composed, others)), untouched)


def test_a_refused_or_unselected_wrench_changes_nothing(device):
    env = lab(device)
    robot = env.scene["robot"]
    composer, (forces, torques, positions) = robot.permanent_wrench_composer, draw(robot)
    composer.add_forces_and_torques(forces)
    before = memory(env)
    for write in (composer.add_forces_and_torques, composer.set_forces_and_torques):
        write(forces * torch.nan, torques * torch.nan, env_mask=[False] * WORLDS)
        with pytest.raises(ValueError, match=r"positions has shape \(4, 3\), but \(4, 6, 3\)"):
            write(forces, torques, positions[:, 0])
    assert_same_memory(env, before)


def test_a_world_force_at_a_point_adds_its_moment_to_the_torque(device):
    env = lab(device)
    stone = env.scene["stone_c"]
    composer = stone.permanent_wrench_composer
    data = (everywhere(env, [vector]) for vector in ([0, 0, 10], [0, 0, 1], [10, 0.3, 0]))
    composer.set_forces_and_torques(*data, is_global=True)
    stone.write_root_pose_to_sim(everywhere(env, [10, 0, 0, *YAW_90]))
    close(composer.out_torque_b, [0, -2, 1])
    close(rotate(host(stone.data.body_quat_w), host(composer.out_torque_b)), [2, 0, 1])


@BOTH
@pytest.mark.parametrize("decimation", [1, 4])
@pytest.mark.parametrize("name", ["crate", "stone_c"])
def test_a_body_force_turns_with_the_link_and_a_world_force_does_not(name, decimation, solver, device):
    env = lab(device, solver, decimation=decimation)
    body, force = env.scene[name], [[[4, 0, 0]]] * 2
    body.set_masses(2.0)
    body.write_root_pose_to_sim(everywhere(env, [0, 0, 1, *YAW_90]))
    body.permanent_wrench_composer.set_forces_and_torques(force, env_ids=[0, 1])
    body.permanent_wrench_composer.set_forces_and_torques(force, env_ids=[2, 3], is_global=True)
    run(env, 100 // decimation)
    close(body.data.root_com_vel_w, [[0, 1, 0, 0, 0, 0]] * 2 + [[1, 0, 0, 0, 0, 0]] * 2, 1e-4)


@BOTH
def test_an_instantaneous_wrench_acts_for_one_physics_step_on_top_of_the_permanent_one(solver, device):
    env = lab(device, solver, decimation=4)
    stones = env.scene["stones"]
    stones.permanent_wrench_composer.set_forces_and_torques([[[2, 0, 0]]], env_ids=[1], body_ids=[1])
    stones.instantaneous_wrench_composer.add_forces_and_torques(everywhere(env, [[200, 0, 0]]), body_ids=[1])
    run(env, 2)
    stones.permanent_wrench_composer.reset()
    run(env, 2)
    close(stones.data.body_lin_vel_w.torch[..., 0], [[0, 0.5], [0, 0.5 + 8 * DT], [0, 0.5], [0, 0.5]])


@BOTH
@pytest.mark.parametrize(("is_global", "at_point"), KINDS)
def test_a_tumbling_robot_moves_under_wrenches_as_in_c_mujoco(is_global, at_point, solver, device):
    env = lab(device, solver, decimation=4)
    robot = env.scene["robot"]
    scatter(env)
    twin = mirror(Twin(FILES / "robot.xml", DT, (0, 0, 0), STIFFNESS, DAMPING), robot, 2)
    data = [None if part is None else 0.2 * part for part in draw(robot, at_point)]
    robot.permanent_wrench_composer.add_forces_and_torques(*data, is_global=is_global)
    run(env, 3)
    for _ in range(12):
        pose, com = torch.tensor(twin.bodies()[0]), torch.tensor(twin.model.body_ipos[1:])
        wrench = wrench_in_link(pose, com, *(None if part is None else host(part)[2] for part in data), is_global)
        twin.data.xfrc_applied[1:] = torch.cat([rotate(pose[:, 3:], part) for part in wrench], -1).numpy()
        twin.step()
    assert_bodies_match(robot, twin, 2, atol=5e-4)
