import dataclasses
import math

import pytest
import torch
from asset_reference import Twin
from asset_scenes import (
    DAMPING,
    DT,
    EARTH,
    FILES,
    SOLVERS,
    STIFFNESS,
    UPRIGHT,
    WORLDS,
    G,
    close,
    everywhere,
    host,
    lab,
    lab_cfg,
    memory,
    run,
    yard,
)
from asset_writers import mirror, scatter

from warpenv import ManagerBasedEnv, make_cfg
from warpenv.physics.pictures.cameras import WorldCameras
from warpenv.sensors import ContactSensorCfg, DepthCameraCfg, ImuCfg, contact

BOTH = pytest.mark.parametrize("solver", SOLVERS)
FAR = 3.3


@BOTH
def test_the_contact_force_carries_weight_and_friction(solver, device):
    env = lab(device, solver, gravity=EARTH, decimation=4)
    crate = env.scene["crate"]
    crate.set_masses([[3.0]], env_ids=[1])
    crate.permanent_wrench_composer.set_forces_and_torques([[[2, -1, 0]]], env_ids=[2])
    crate.write_root_pose_to_sim([[0, 0, 5, *UPRIGHT]], env_ids=[3])
    run(env, 15)
    close(env.sensors["touch"].net_forces_w.torch[:, 0], [[0, 0, G], [0, 0, 3 * G], [-2, 1, G], [0, 0, 0]], 0.01)


@BOTH
def test_contact_between_assets_is_reported_in_the_order_asked_for(solver, device):
    env = yard(device, solver=solver, gravity=EARTH)
    run(env, 50)
    assert env.sensors["touch"].body_names == ["high", "low"]
    close(env.sensors["touch"].net_forces_w, [[0, 0, 0], [0, 0, 2 * G]], 0.02)


@BOTH
def test_the_history_has_the_impulse_of_each_physics_step_newest_first(solver, device):
    env = lab(device, solver, gravity=EARTH)
    crate, forces = env.scene["crate"], []
    crate.write_root_velocity_to_sim(everywhere(env, [0.3, 0, -0.5, 0, 0, 0]))
    for _ in range(8):
        before = host(crate.data.body_lin_vel_w)
        run(env)
        forces.insert(0, (host(crate.data.body_lin_vel_w) - before) / DT - torch.tensor(EARTH))
    expected = torch.stack(forces[:4], 1)
    assert expected[..., 2].diff(dim=1).abs().min() > 0.1
    close(env.sensors["touch"].net_forces_w_history, expected, 0.01)
    close(env.sensors["touch"].evaluate(contact.peak_force), expected.norm(dim=-1).amax(1), 0.01)

    env = lab(device, solver, gravity=EARTH, decimation=4)
    env.scene["crate"].write_root_velocity_to_sim(everywhere(env, [0.3, 0, -0.5, 0, 0, 0]))
    run(env, 2)
    close(env.sensors["touch"].net_forces_w_history, expected, 0.01)


@BOTH
def test_air_and_contact_times_follow_a_hop(solver, device):
    env = lab(device, solver, gravity=EARTH)
    touch, crate = env.sensors["touch"], env.scene["crate"]
    times = touch.current_air_time, touch.current_contact_time, touch.last_air_time, touch.last_contact_time

    def place(height, steps):
        crate.write_root_pose_to_sim([[0, 0, height, *UPRIGHT]], env_ids=[0])
        crate.write_root_velocity_to_sim([[0] * 6], env_ids=[0])
        run(env, steps)
        return torch.cat([time.torch for time in times], 1) / DT

    env.scene["crate"].write_root_pose_to_sim(everywhere(env, [0, 0, 0.0199, *UPRIGHT]))
    close(place(0.0199, 6), [0, 6, 0, 0])
    close(place(1.0, 9), [[9, 0, 0, 6]] + [[0, 15, 0, 0]] * 3)
    close(place(0.0199, 2), [[0, 2, 9, 6]] + [[0, 17, 0, 0]] * 3)
    env.reset(options={"reset_mask": [True, False, False, False]})
    close(torch.cat([time.torch for time in times], 1) / DT, [[0, 0, 0, 0]] + [[0, 17, 0, 0]] * 3)


def test_a_force_below_the_threshold_is_no_touch(device):
    env = lab(device, gravity=EARTH, decimation=4)
    env.scene["crate"].set_masses([[0.09], [0.11]], env_ids=[0, 1])
    run(env, 15)
    assert (env.sensors["touch"].current_contact_time.torch[:, 0] > 0).tolist() == [False, True, True, True]


@BOTH
def test_joint_wrenches_match_c_mujoco(solver, device):
    env = lab(device, solver, gravity=EARTH, decimation=4)
    robot, load = env.scene["robot"], env.sensors["load"]
    scatter(env)
    robot.write_joint_velocity_to_sim(3 * robot.data.joint_vel.torch)
    twins = [mirror(Twin(FILES / "robot.xml", DT, EARTH, STIFFNESS, DAMPING), robot, w).step(3) for w in range(WORLDS)]
    run(env)
    for wrenches, twin in zip(load.wrench.torch, twins, strict=True):
        expected = torch.stack([torch.tensor(twin.joint_wrench(name)) for name in load.body_names])
        assert expected.norm(dim=1).min() > 0.5
        close(wrenches, expected, 5e-3)
    env.reset()
    close(load.wrench, 0)


@BOTH
def test_an_imu_reads_zero_in_free_fall_and_gravity_when_held(solver, device):
    env = lab(device, solver, gravity=EARTH)
    stone, imu = env.scene["stone_c"], env.sensors["imu"]
    stone.permanent_wrench_composer.set_forces_and_torques([[[0, 0, 2 * G]], [[6, 0, 2 * G]]], env_ids=[1, 2])
    run(env, 2)
    stone.write_root_velocity_to_sim([[5, 0, 0, 0, 0, 0]], env_ids=[3])  # This is no acceleration.
    run(env)
    close(imu.lin_acc_b.torch[:, 0], [[0, 0, 0], [0, G, 0], [3, G, 0], [0, 0, 0]], 1e-3)  # Its y axis is up.


@BOTH
def test_an_imu_off_the_axis_feels_centripetal_and_tangential_acceleration(solver, device):
    env = lab(device, solver)
    stone, imu = env.scene["stone_c"], env.sensors["imu"]
    stone.set_inertias(everywhere(env, torch.eye(3)[None] / 4))
    stone.write_root_velocity_to_sim([[0, 0, 0, 0, 0, 2]] * 2, env_ids=[0, 1])
    stone.permanent_wrench_composer.set_forces_and_torques(torques=[[[0, 0, 1]]] * 2, env_ids=[2, 3])
    run(env, 2)
    # It sits 0.5 m from the centre of mass along the link's y, which is its own -z.
    close(imu.ang_vel_b.torch[:, 0], [[0, 2, 0]] * 2 + [[0, 8 * DT, 0]] * 2)
    close(imu.lin_acc_b.torch[:, 0], [[0, 0, 2]] * 2 + [[-2, 0, 0]] * 2, 0.015)


@BOTH
def test_an_imu_shows_nothing_of_the_episode_before(solver, device):
    env = lab(device, solver)
    stone, imu = env.scene["stone_c"], env.sensors["imu"]
    stone.write_root_velocity_to_sim(everywhere(env, [0, 0, 0, 0, 0, 2]))
    close(imu.ang_vel_b, [0, 2, 0])
    env.episode_length_buf = [env.max_episode_length - 2, 0, 0, 0]
    run(env, 2)
    for reading in (imu.ang_vel_b.torch, imu.lin_acc_b.torch):
        close(reading[0], 0)
        assert (reading[1:].norm(dim=-1) > 1).all()


@BOTH
def test_a_non_finite_world_leaves_nothing_in_the_solver_or_the_sensors(solver, device):
    def rollout(poisoned):
        env = lab(device, solver, gravity=EARTH)
        touch, imu, load = (env.sensors[name] for name in ("touch", "imu", "load"))
        run(env, 3)
        env.read_log()
        for name in ("robot", "stone_c", "crate") if poisoned else ():
            env.scene[name].write_root_velocity_to_sim(torch.full((1, 6), math.nan), env_ids=[2])
        frames = []
        for step in range(51):
            obs, _, terminated, truncated, info = run(env)
            assert terminated.tolist() == [False, False, poisoned and step == 0, False] and not truncated.any()
            readings = [view.torch.flatten(1) for view in (touch.net_forces_w_history, imu.lin_acc_b, load.wrench)]
            frames.append(torch.cat([obs, *readings], 1))
            assert frames[-1].isfinite().all() and info["final_obs"][terminated].isfinite().all()
        log = env.read_log()
        assert (log["Diverged/count"], log["Overflow/count"]) == (poisoned, 0) and all(map(math.isfinite, log.values()))
        assert not [name for name, rows in memory(env).items() if rows.isnan().any()]
        close(touch.net_forces_w.torch[:, 0], [0, 0, G], 0.01)
        return torch.stack(frames, 1)[[0, 1, 3]]

    with pytest.warns(RuntimeWarning, match="physical state"):
        neighbours = rollout(True)
    noise = 1e-3 if solver == "mujoco" and device != "cpu" else 0  # Its sums on a GPU come in any order.
    close(neighbours, rollout(False), noise, noise)


def depth_from_above(ball):
    """The yard from 3 m up: the floor, the table's top and a ball. Misses are infinite."""
    pitch = 2 * math.tan(0.5) / 7
    y, x = torch.meshgrid((3 - torch.arange(7.0)) * pitch, (torch.arange(9.0) - 4) * pitch, indexing="ij")
    rays, centre = torch.stack([x, y, -torch.ones_like(x)], -1), torch.tensor(ball) - torch.tensor([0, 0, 3.0])
    square, along = rays.square().sum(-1), rays @ centre
    on_ball = ((along - (along**2 - square * (centre @ centre - 0.25**2)).sqrt()) / square).nan_to_num(math.inf)
    depth = torch.where(torch.maximum(x.abs(), y.abs()) * 2.5 < 0.5, 2.5, 3.0).minimum(on_ball)
    return depth.masked_fill(depth * square.sqrt() > FAR, math.inf)


def test_depth_is_the_distance_along_the_view_axis_in_each_world(device):
    env = yard(device)
    camera, places = env.sensors["camera"], [(0, 0, 0.75), (0.6, 0.3, 1.1), (-0.3, -0.5, 1.5), (9, 9, 1)]
    env.scene["balls"].write_body_pose_to_sim([[[*place, *UPRIGHT]] for place in places], body_ids=[0])
    obs = run(env)[0]
    expected = torch.stack([depth_from_above(place) for place in places])
    assert expected.isinf().any()
    close(camera.depth, expected, 1e-4)
    close(obs.view(WORLDS, 7, 9), expected.clamp(max=FAR), 1e-4)

    moved = env.snapshot()
    env.episode_length_buf = [0, env.max_episode_length - 1, 0, 0]
    obs, *_, info = run(env)
    close(info["final_obs"][1], expected[1].clamp(max=FAR).view_as(obs[1]), 1e-4)
    close(obs[1], obs[0], 1e-4)
    env.restore(moved)
    close(camera.depth, expected, 1e-4)


def test_the_depth_term_fills_what_is_not_finite_and_leaves_the_sensors_buffer(device, monkeypatch):
    image = torch.tensor([math.inf, -math.inf, math.nan, 1.5, 0, 2, 3] * 9, device=device).view(7, 9)
    monkeypatch.setattr(WorldCameras, "update", lambda *_: None)
    env = yard(device, seed=1)  # Its own env, whose camera draws nothing.
    env.sensors["camera"].depth.torch[:] = image
    close(run(env)[0].view(WORLDS, -1), [FAR, FAR, FAR, 1.5, 0, 2, 3] * 9)
    torch.testing.assert_close(env.sensors["camera"].depth.torch, image.expand(WORLDS, 7, 9), equal_nan=True)


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        (ContactSensorCfg("fot"), "Did you mean 'foot'"),
        (ContactSensorCfg(asset="crates"), "Did you mean 'crate'"),
        (ContactSensorCfg([]), "No body"),
        (ContactSensorCfg(history_length=0), "history_length"),
        (ImuCfg(pos=(1.0,)), "pos takes 3"),
        (ImuCfg(rot=(0, 0, 0, 0)), "unit quaternion"),
        (DepthCameraCfg(0, 4, pos=(0, 0, 1), look_at=(0, 0, 0)), "width"),
        (DepthCameraCfg(4, 4, pos=(0, 0, 1), look_at=(0, 0, 0), far=math.inf), "far must be a finite"),
        (DepthCameraCfg(4, 4, pos=(0, 0, 1), look_at=(0, 0, 1)), "its own position"),
    ],
)
def test_a_wrong_sensor_is_refused_by_name(sensor, message, device):
    cfg = dataclasses.replace(lab_cfg(), device=device, solver="fused", sensors={"probe": sensor})
    with pytest.raises(ValueError, match=f"sensors.probe.*{message}"):
        ManagerBasedEnv(cfg)


def test_the_final_image_is_from_before_the_reset(device):
    ending, going_on = (
        ManagerBasedEnv(make_cfg("CartpoleDepth", num_envs=2, device=device, seed=0, episode_length_s=seconds))
        for seconds in (3 / 60, 5.0)
    )
    for _ in range(3):
        (obs, *_, info), (expected, *_) = (env.step(torch.ones(2, 1)) for env in (ending, going_on))
    assert torch.equal(info["final_obs"]["policy"], expected["policy"])
    assert not torch.equal(obs["policy"][:, -1], expected["policy"][:, -1])
