import dataclasses
import math

import pytest
import torch
import warp as wp
from asset_reference import Twin
from asset_scenes import (
    DT,
    FILES,
    ROLL_90,
    SOLVERS,
    UPRIGHT,
    WORLDS,
    YAW_90,
    close,
    everywhere,
    host,
    lab,
    lab_cfg,
    read_all,
    run,
    yard,
)
from asset_writers import (
    angles,
    assert_bodies_match,
    assert_derived,
    mirror,
    poses,
    scatter,
    speeds,
    uniform,
    velocities,
)

from warpenv import ManagerBasedEnv
from warpenv.assets import ArticulationCfg, RigidObjectCfg, RigidObjectCollectionCfg
from warpenv.physics import Sphere

BOTH = pytest.mark.parametrize("solver", SOLVERS)
STONE = FILES / "stone.xml"


@pytest.mark.parametrize("name", ["robot", "bench", "stones", "stone_c"])
def test_derived_state_matches_plain_torch(name, device):
    gravity = (1.0, -2.0, -9.0)
    env = lab(device, gravity=gravity, num_envs=64)
    asset, data = env.scene[name], env.scene[name].data
    for _ in range(3):
        asset.set_coms(uniform(-0.3, 0.3, 3)(64, len(asset.body_names)))
        scatter(env)
        assert_derived(read_all(data), data, gravity)


def test_without_gravity_down_is_minus_z(device):
    env = lab(device)
    env.scene["stone_c"].write_root_pose_to_sim(everywhere(env, [0, 0, 1, *ROLL_90]))
    close(env.scene["stone_c"].data.projected_gravity_b, [0, -1, 0])


@pytest.mark.parametrize("name", ["robot", "stones", "crate"])
def test_every_attribute_is_one_memory_for_torch_and_warp(name, device):
    env = lab(device)
    scatter(env)
    for quantity, view in read_all(env.scene[name].data).items():
        assert view.torch.shape[0] == WORLDS, quantity
        assert view.warp.ptr == view.torch.data_ptr(), quantity
        assert torch.equal(wp.to_torch(view.warp), view.torch), quantity


def test_an_articulation_without_tendons_has_empty_tendon_data(device):
    puppet = yard(device).scene["puppet"]
    assert {view.torch.shape[:2] for name, view in read_all(puppet.data).items() if "tendon" in name} == {(WORLDS, 0)}


def test_fresh_state_follows_the_solver_and_derived_state_is_the_callers(device):
    env = lab(device)
    scatter(env)
    data = env.scene["robot"].data
    fresh, kept = data.root_link_pose_w.torch, data.root_com_pose_w.torch
    assert fresh.data_ptr() == env.sim.state.body_q.ptr
    before = host(fresh), host(kept)
    run(env, 3)
    assert (host(fresh) != before[0]).all()
    assert (host(data.root_com_pose_w) != before[1]).all()
    assert torch.equal(host(kept), before[1])


def test_data_takes_no_assignment(device):
    with pytest.raises(AttributeError, match="writers"):
        lab(device).scene["robot"].data.joint_pos = torch.zeros(WORLDS, 8)


def test_bodies_follow_written_joints_as_in_c_mujoco(device):
    env = lab(device, num_envs=64, gravity=(1.0, -2.0, -9.0))
    robot = env.scene["robot"]
    assert robot.body_names == ["trunk", "thigh", "shin", "foot", "head", "tail"]
    scatter(env)
    robot.write_joint_position_to_sim(uniform(-3, 3)(64, 8))
    twin = Twin(FILES / "robot.xml", DT, (0, 0, 0))
    for world in range(64):
        assert_bodies_match(robot, mirror(twin, robot, world), world)


@pytest.mark.parametrize("solver", SOLVERS)
def test_bodies_behind_a_ball_joint_follow_as_in_c_mujoco(solver, device):
    env = yard(device, solver=solver)
    puppet = env.scene["puppet"]
    puppet.write_root_link_pose_to_sim(poses(WORLDS))
    puppet.write_root_com_velocity_to_sim(velocities(WORLDS))
    puppet.write_joint_state_to_sim(angles(WORLDS, 3), 5 * speeds(WORLDS, 3))
    twins = [mirror(Twin(FILES / "puppet.xml", DT, (0, 0, 0)), puppet, world).step(20) for world in range(WORLDS)]
    run(env, 20)  # No writer reaches the ball joint, so it is swung into motion.
    position, velocity = angles(WORLDS, 3), speeds(WORLDS, 3)
    puppet.write_joint_state_to_sim(position, velocity)
    for world, twin in enumerate(twins):
        assert abs(twin.data.qpos[10:13]).max() > 0.02
        twin.write_joint_state_to_sim(position[world].numpy(), velocity[world].numpy())
        assert_bodies_match(puppet, twin, world, atol=2e-4)


def test_a_hinge_behind_free_and_ball_joints_has_its_own_coordinate(device):
    env = yard(device)
    puppet, coordinates = env.scene["puppet"], wp.to_torch(env.sim.state.joint_q).view(WORLDS, -1)
    assert puppet.joint_names == ["shrug", "hunch", "wrist"]
    expected = host(coordinates)
    expected[:, 7 + 2 + 4] = 0.3
    puppet.write_joint_state_to_sim(0.3, 0.4, joint_ids=puppet.find_joints("wrist")[0])
    close(coordinates, expected)
    close(puppet.data.joint_pos, [0, 0, 0.3])
    close(puppet.data.joint_vel, [0, 0.2, 0.4])


def test_a_hinge_written_by_name_leaves_both_quaternions(device):
    env = yard(device)
    flail, state = env.scene["flail"], env.sim.state
    # The flail is last in the scene, but for the servo's one hinge.
    q, qd = (wp.to_torch(array).view(WORLDS, -1) for array in (state.joint_q, state.joint_qd))
    flail.write_joint_state_to_sim(0.3, 0.4, joint_ids=flail.find_joints("hinge")[0])
    close(q[:, -13:-1], [40, 0, 3, 0, 0.6, 0, 0.8, *UPRIGHT, 0.3])
    close(qd[:, -11:-1], [0] * 9 + [0.4])
    close(flail.data.joint_pos, 0.3)
    close(flail.data.joint_vel, 0.4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_files_servo_keeps_its_gains_and_limit_across_a_reset(solver, device):
    env = yard(device, solver=solver)
    servo, data = env.scene["servo"], env.scene["servo"].data
    env.reset()
    described = env.describe()["assets"]["servo"]
    close(torch.tensor([described[key] for key in ("stiffness", "damping", "effort_limit")]), [[100], [10], [6]])
    close(
        torch.cat([data.joint_stiffness.torch, data.joint_damping.torch, data.joint_effort_limits.torch], 1),
        [100, 10, 6],
    )
    close(data.joint_pos_limits, [-math.pi / 2, math.pi / 2])
    close(data.body_mass, 3)
    servo.set_joint_position_target([[0.01], [0.0], [1.0], [-1.0]])
    servo.write_joint_velocity_to_sim([[0.2]], env_ids=[1])
    run(env)
    # Damping acts on the velocity at the end of the step, and a drive at its limit has none.
    free, limited = 0.25 + DT * 10.7, 0.25 + DT * 0.7
    close(data.joint_acc.torch[:, 0], [1 / free, -10.7 * 0.2 / free, 6 / limited, -6 / limited], 1e-3)


def test_defaults_are_what_the_config_and_the_file_say(device):
    env = yard(device)
    puppet, balls = env.scene["puppet"].data, env.scene["balls"].data
    run(env, 2)
    close(puppet.default_root_pose, [20, 0, 3, *UPRIGHT])
    close(puppet.default_root_vel, 0)
    close(puppet.default_joint_pos, [0, 0, 0.1])
    close(puppet.default_joint_vel, [0, 0.2, 0])
    close(env.scene["gate"].data.default_root_pose, [30, 1, 2, *YAW_90])
    close(env.scene["table"].data.default_root_pose, [0, 0, 0.25, *UPRIGHT])
    close(balls.default_body_pose, [[0, 0, 0.75, *UPRIGHT], [-10, 0, 5, *UPRIGHT]])
    close(balls.default_body_vel, [[0] * 6, [0, 1, 0, 0, 0, 2]])
    env.reset()
    close(balls.body_link_pose_w, balls.default_body_pose)
    close(balls.body_com_vel_w, balls.default_body_vel)
    close(puppet.joint_pos_target, [0, 0, 0.1])
    assert list(env.describe()["assets"]) == ["puppet", "gate", "table", "balls/low", "balls/high", "flail", "servo"]


def test_limits_are_relative_to_the_reference_and_soft_limits_shrink_about_their_middle(device):
    data = lab(device).scene["robot"].data
    close(data.joint_pos_limits.torch[:, :2], [[-2, 2], [-1, 3]])
    close(data.soft_joint_pos_limits.torch[:, :2], [[-1, 1], [0, 2]])


def test_friction_is_that_of_the_shapes_that_collide(device):
    close(lab(device).scene["crate"].data.body_friction, 1.0)


def test_joint_acceleration_spans_the_last_physics_step_and_ignores_writes(device):
    env = lab(device)
    robot = env.scene["robot"]
    scatter(env)
    close(robot.data.joint_acc, 0)
    before = host(robot.data.joint_vel)
    run(env)
    close(robot.data.joint_acc, (host(robot.data.joint_vel) - before) / DT, 1e-3)
    assert robot.data.joint_acc.torch.abs().min() > 0
    env.reset()
    close(robot.data.joint_acc, 0)


def test_quaternions_are_xyzw(device):
    env = lab(device)
    stone = env.scene["stone_c"]
    close(env.scene["robot"].data.root_quat_w, YAW_90)
    stone.write_root_pose_to_sim(everywhere(env, [0, 0, 0, 0, 0, 0.7071, 0.7071]))
    close(stone.data.root_com_pose_w, [0, 0.1, 0, *YAW_90])
    close(stone.data.heading_w, math.pi / 2)


def test_root_velocities_keep_their_point_and_frame(device):
    env = lab(device)
    stone, data = env.scene["stone_c"], env.scene["stone_c"].data
    stone.write_root_pose_to_sim(everywhere(env, [0, 0, 1, *ROLL_90]))
    stone.write_root_link_velocity_to_sim(everywhere(env, [0, 0, 0, 0, 0, 2]))
    for _ in range(2):
        close(data.root_com_vel_w, [0, 0.2, 0, 0, 0, 2])
        close(data.root_ang_vel_b, [0, 2, 0])
        close(data.root_link_pose_w, [0, 0, 1, *ROLL_90])
        stone.write_root_link_velocity_to_sim(data.root_link_vel_w)
        stone.write_root_com_velocity_to_sim(data.root_com_vel_w)
        stone.write_root_com_pose_to_sim(data.root_com_pose_w)


@BOTH
def test_links_are_current_after_a_joint_write_and_after_a_reset(solver, device):
    env = lab(device, solver)
    bench = env.scene["bench"]
    bench.write_joint_position_to_sim(math.pi / 2, joint_ids=bench.find_joints("a")[0])
    close(bench.data.body_pos_w.torch[:, bench.body_names.index("tip")], [0, 1, 1])
    env.episode_length_buf = [env.max_episode_length - 1, 0, 0, 0]
    obs, _, _, truncated, info = run(env)
    assert truncated.tolist() == [True, False, False, False]
    close(obs[0, :3], [1, 0, 1])
    close(info["final_obs"][0, :3], [0, 1, 1], 0.02)
    close(obs[1:, :3], [0, 1, 1], 0.02)


def test_actions_follow_the_requested_joint_order(device):
    env = lab(device)
    bench, actions = env.scene["bench"], everywhere(env, [1, 2, 3])
    assert bench.find_joints(["c", "a", "b"]) == ([2, 0, 1], ["c", "a", "b"])
    env.step(actions)
    close(bench.data.joint_pos_target.torch[:, :3], [2, 3, 1])
    env.actions["rotors"].set(scale={"a": 0.1, "b": 0.2, "c": 0.3}, offset={"b": -1, "a|c": 0.5})
    for _ in range(200):
        env.step(actions)
    close(bench.data.joint_pos.torch[:, :3], [0.7, -0.4, 0.8], 1e-4)


def test_a_list_of_every_joint_keeps_its_order_too(device):
    env = yard(device)
    puppet, actions = env.scene["puppet"], everywhere(env, [1, 2, 3])
    assert puppet.joint_names == ["shrug", "hunch", "wrist"]
    assert env.describe()["actions"]["effort"]["names"] == ["wrist", "shrug", "hunch"]
    env.step(actions)
    close(puppet.data.joint_effort_target, [2, 3, 1])
    env.actions["effort"].set(
        scale={"shrug": 0.1, "hunch": 0.2, "wrist": 0.3}, offset={"hunch": -1, "shrug|wrist": 0.5}
    )
    env.step(actions)
    close(puppet.data.joint_effort_target, [0.7, -0.4, 0.8])


@BOTH
@pytest.mark.parametrize("manual", [True, False])
def test_a_reset_forgets_targets_contacts_and_wrenches(manual, solver, device):
    env = lab(device, solver, gravity=(0.0, 0.0, -9.81))
    robot, bench, touch = env.scene["robot"], env.scene["bench"], env.sensors["touch"]
    for write in (bench.set_joint_position_target, bench.set_joint_velocity_target, bench.set_joint_effort_target):
        write(1.0)
    robot.set_fixed_tendon_position_target(1.0)
    for _ in range(5):
        env.step(everywhere(env, [1, 1, 1]))
        robot.permanent_wrench_composer.add_forces_and_torques(torch.ones(WORLDS, 6, 3))
        robot.instantaneous_wrench_composer.add_forces_and_torques(torch.ones(WORLDS, 6, 3))
    assert (touch.net_forces_w.torch[..., 2] > 1).all()

    env.episode_length_buf = [env.max_episode_length - 1] * WORLDS
    obs = env.reset()[0] if manual else env.step(everywhere(env, [1, 1, 1]))[0]
    close(bench.data.joint_pos_target, bench.data.default_joint_pos)
    for zero in (bench.data.joint_vel_target, bench.data.joint_effort_target, bench.data.applied_effort):
        close(zero, 0)
    close(touch.net_forces_w_history, 0)
    close(obs[:, 7:10], 0)
    close(obs[:, [10, 13]], 0.7)
    run(env, 5)
    after_reset = [host(asset.data.body_com_vel_w) for asset in env.scene.values()]
    env = lab(device, solver, gravity=(0.0, 0.0, -9.81))
    run(env, 5)
    for asset, expected in zip(env.scene.values(), after_reset, strict=True):
        close(asset.data.body_com_vel_w, expected)


@BOTH
def test_a_partial_reset_leaves_the_other_worlds_exactly_alone(solver, device):
    def rollout(resets):
        env = lab(device, solver)
        scatter(env)
        env.scene["stones"].permanent_wrench_composer.set_forces_and_torques(torch.randn(WORLDS, 2, 3))
        frames = []
        for step, actions in enumerate(torch.randn(25, WORLDS, 3).to(device)):
            if resets and step == 5:
                env.reset(options={"reset_mask": [False, True, False, False]})
            obs = env.step(actions)[0]
            frames.append(torch.cat([obs, wp.to_torch(env.sim.state.joint_q).view(WORLDS, -1)], 1))
        return torch.stack(frames, 1)

    disturbed, twin = rollout(True), rollout(False)
    noise = 1e-4 if solver == "mujoco" and device != "cpu" else 0  # Its sums on a GPU come in any order.
    close(disturbed[[0, 2, 3]], twin[[0, 2, 3]], noise, noise)
    assert (disturbed[1] - twin[1]).abs().max() > 0.1


def test_randomisation_starts_from_the_nominal_values(device):
    env = lab(device)
    data = env.scene["stone_c"].data
    inertia = host(data.body_inertia)
    env.events["mass"].set(mass_range=(1.5, 1.5))
    env.events["com"].set(y=(0.01, 0.01))
    for _ in range(10):
        env.reset()
    close(data.body_mass, 3)
    close(data.body_inertia, 1.5 * inertia)
    close(data.body_com_pos_b, [0.1, 0.01, 0])


@pytest.mark.optimised
def test_slow_motion_keeps_its_precision_in_every_world(device):
    env = lab(device, num_envs=130, dt=0.002, decimation=4)
    stone = env.scene["stone_c"]
    stone.write_root_velocity_to_sim(everywhere(env, [0.01, 0, 0, 0, 0, 0]))
    run(env, 125)
    close(stone.data.root_pos_w, [0.01, 0, 2], 1e-6)


@pytest.mark.parametrize(
    ("asset", "message"),
    [
        (RigidObjectCfg(STONE, pos=(0, 0)), "pos takes 3 finite numbers"),
        (RigidObjectCfg(STONE, ang_vel=(0, 0, math.nan)), "ang_vel takes 3 finite numbers"),
        (RigidObjectCfg(STONE, rot=(0, 0, 0, 2)), "unit quaternion"),
        (RigidObjectCfg(Sphere(1, fixed=True), lin_vel=(1, 0, 0)), "need a free root"),
        (RigidObjectCfg(FILES / "gate.xml"), "use ArticulationCfg"),
        (RigidObjectCollectionCfg({}), "a dict of RigidObjectCfg"),
        (RigidObjectCollectionCfg([RigidObjectCfg(STONE)]), "a dict of RigidObjectCfg"),
        (RigidObjectCollectionCfg({"gate": ArticulationCfg(FILES / "gate.xml")}), "a dict of RigidObjectCfg"),
        (ArticulationCfg(FILES / "gate.xml", joint_pos={"swign": 1}), "Did you mean 'swing'"),
        (ArticulationCfg(FILES / "gate.xml", joint_pos={".*": 1, "flap": 2}), "'flap' twice"),
        (ArticulationCfg(FILES / "gate.xml", joint_vel={"flap": math.inf}), "finite"),
        (ArticulationCfg(FILES / "gate.xml", soft_joint_pos_limit_factor=2), "from 0 to 1"),
    ],
)
def test_a_wrong_setting_is_refused_under_the_assets_name(asset, message, device):
    with pytest.raises((TypeError, ValueError), match=rf"scene\['thing'\].*{message}"):
        ManagerBasedEnv(dataclasses.replace(lab_cfg(), device=device, scene={"thing": asset}))
