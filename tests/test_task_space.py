"""Inverse kinematics, operational-space control and coupled fingers, against closed forms and the reference."""

import math

import mujoco
import numpy as np
import pytest
import torch
from frozen import frozen_env
from recording import assert_close, assert_rows_close, host, recording_env
from reference import manipulation as reference
from reference.rotations import angle_between, from_euler
from test_dynamics import PLANAR_ARM, YAW_90

from warpenv import EnvCfg, mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg
from warpenv.envs.robots import ROBOTS
from warpenv.managers import ActionTerm, EventTerm, ObservationGroup, ObservationTerm

TASK_SPACE_TERMS = ["DifferentialInverseKinematicsAction", "OperationalSpaceControllerAction", "GripperAction"]
IK, OSC = mdp.DifferentialInverseKinematicsAction, mdp.OperationalSpaceControllerAction
WORLDS, DT, ARM = 16, 0.005, "joint."
TILTED = {"pos": (1.0, -2.0, 0.5), "rot": tuple(from_euler(0.3, -0.2, 2.0).tolist())}
GAINS = {
    "motion_stiffness_task": (150.0, 100.0, 200.0, 60.0, 80.0, 100.0),
    "motion_damping_ratio_task": 0.9,
    "inertial_dynamics_decoupling": True,
    "nullspace_stiffness": 8.0,
    "nullspace_damping_ratio": 1.1,
    "lambda_val": 0.02,
}
FINGER = """<link name="{0}"><inertial><mass value="0.1"/>
    <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="{0}" type="prismatic"><parent link="palm"/><child link="{0}"/><axis xyz="1 0 0"/>
    <limit lower="-1" upper="1" effort="100" velocity="100"/><dynamics damping="1"/>{1}</joint>"""
GRIPPER = f"""<robot name="gripper"><link name="world"/><link name="palm"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="palm"/></joint>{FINGER.format("leader", "")}
  {FINGER.format("follower", '<mimic joint="leader" multiplier="-1" offset="0.1"/>')}</robot>"""


def bare_panda():
    """Without colliders, which the solver is slow to compile, and without the joints' passive damping."""
    spec = mujoco.MjSpec.from_file(str(ROBOTS / "panda.xml"))
    for geom in spec.geoms:
        spec.delete(geom)
    for joint in spec.joints[:7]:
        joint.damping[0] = 0.0
    return spec


def panda(stiffness, damping):
    drives = ImplicitActuatorCfg(ARM, stiffness=stiffness, damping=damping, effort_limit=1000.0)
    return ArticulationCfg(bare_panda(), keyframe="home", actuators=[drives], **TILTED)


def task(device, scene, actions, **settings):
    observations = {"policy": ObservationGroup({"time": ObservationTerm(mdp.current_time_s)})}
    common = {"num_envs": WORLDS, "device": device, "dt": DT, "ground": False, "episode_length_s": 100.0, "seed": 0}
    common |= {"cone": "pyramidal", "impratio": 1.0}
    return EnvCfg(scene=scene, actions=actions, observations=observations, **common | settings)


def planar(base, **place):
    drives = [ImplicitActuatorCfg(stiffness=400.0, damping=80.0)]
    return ArticulationCfg(mujoco.MjSpec.from_string(PLANAR_ARM.format(base)), actuators=drives, **place)


def act(env, steps=1, **actions):
    """Terms that are not named get zeros."""
    values = torch.zeros(env.action_space.shape)
    for name, action in actions.items():
        values[:, env.actions.spans[f"actions.{name}"]] = torch.as_tensor(action, dtype=torch.float32)
    for _ in range(steps):
        env.step(values)


@pytest.fixture(scope="module")
def frozen(device):
    scene = {"fixed": planar(""), "floating": planar("<freejoint/>", pos=(100.0, 0.0, 0.0), rot=YAW_90)}
    point = {"frame": "tip", "command_type": "position", "use_relative_mode": True}
    actions = {name: ActionTerm(IK, asset=name, **point) for name in scene}
    scene |= {"absolute": panda(400.0, 80.0), "relative": panda(400.0, 80.0), "point": panda(0.0, 0.0)}
    actions["absolute"] = ActionTerm(IK, asset="absolute", joints=ARM, frame="tcp")
    actions["relative"] = ActionTerm(IK, asset="relative", joints=ARM, frame="hand", use_relative_mode=True)
    backwards = [f"joint{n}" for n in range(7, 0, -1)]
    actions["point"] = ActionTerm(OSC, asset="point", joints=backwards, frame="tcp", command_type="position", **GAINS)
    return frozen_env(task(device, scene, actions, decimation=1))


@pytest.fixture(scope="module")
def moving(device, tmp_path_factory):
    file = tmp_path_factory.mktemp("gripper") / "gripper.urdf"
    file.write_text(GRIPPER)
    drives = [ImplicitActuatorCfg(stiffness=100.0, damping=5.0)]
    scene = {"ik": panda(400.0, 40.0), "osc": panda(0.0, 0.0), "planar": planar("", joint_pos={"elbow": 1.0})}
    scene["gripper"] = ArticulationCfg(file, joint_pos={"leader": 0.6}, actuators=drives)
    actions = {
        "ik": ActionTerm(IK, asset="ik", joints=ARM, frame="tcp"),
        "osc": ActionTerm(OSC, asset="osc", joints=ARM, frame="tcp", **GAINS),
        "planar": ActionTerm(IK, asset="planar", frame="tip", command_type="position", lambda_val=0.1),
        "gripper": ActionTerm(mdp.GripperAction, asset="gripper", joints="leader", open_command=0.8, close_command=0.4),
        "fingers": ActionTerm(
            mdp.BinaryJointPositionAction, asset="ik", joints=".*_finger", open_command=0.04, close_command=0.01
        ),
    }
    events = {"fingers": EventTerm(mdp.reset_joints_by_offset, asset="gripper")}
    return recording_env(task(device, scene, actions, events=events, decimation=2))


def steps_of(asset):
    return host(asset.data.joint_pos_target.torch - asset.data.joint_pos.torch)


def in_mujoco(positions, frame):
    """For a Panda at the origin: the frame's pose, its Jacobian, the mass matrix and gravity's efforts in its axes."""
    mj, found = bare_panda().compile(), []
    mj.opt.gravity = reference.pose(torch.tensor([0, 0, 0, *TILTED["rot"]]))[1].numpy().T @ mj.opt.gravity
    data = mujoco.MjData(mj)
    for data.qpos in positions.numpy():
        mujoco.mj_forward(mj, data)
        element, jacobian = (
            (data.site(frame), mujoco.mj_jacSite) if frame == "tcp" else (data.body(frame), mujoco.mj_jacBody)
        )
        columns, inertia = np.zeros((6, mj.nv)), np.zeros((mj.nv, mj.nv))
        jacobian(mj, data, columns[:3], columns[3:], element.id)
        mujoco.mju_sym2dense(inertia, data.M, mj.M_rownnz, mj.M_rowadr, mj.M_colind)
        parts = element.xpos, element.xmat.reshape(3, 3), columns[:, :7], inertia[:7, :7], data.qfrc_bias[:7]
        found.append([torch.tensor(part) for part in parts])
    position, rotation, *rest = map(torch.stack, zip(*found, strict=True))
    return (position, rotation), *rest


def scatter(asset, seed=0):
    """Returns the joints' positions and velocities."""
    random, data = torch.Generator().manual_seed(seed), asset.data
    offsets, velocities = torch.rand(2, WORLDS, 7, generator=random) - 0.5
    positions = data.default_joint_pos.torch.cpu()[:, :7] + offsets
    asset.write_joint_state_to_sim(positions, velocities, joint_ids=range(7))
    return host(data.joint_pos.torch), velocities.double()


def goals_near(now, size, seed=1):
    """As actions: positions and quaternions."""
    offsets = size * (2 * torch.rand(WORLDS, 6, generator=torch.Generator().manual_seed(seed), dtype=torch.float64) - 1)
    position, rotation = reference.goal_of(now, offsets, relative=True)
    quats = np.empty((WORLDS, 4))
    for quat, axes in zip(quats, rotation.numpy(), strict=True):
        mujoco.mju_mat2Quat(quat, axes.ravel())
    return torch.cat([position, torch.tensor(quats).roll(-1, 1)], -1)


@pytest.mark.parametrize("name", ["fixed", "floating"])
def test_a_step_is_in_the_roots_axes_and_damped_at_a_singularity(name, frozen):
    arm = frozen.scene[name]
    frozen.actions[name].set(lambda_val=0.0)
    arm.write_joint_position_to_sim([[0.0, math.pi / 2]] * WORLDS)
    act(frozen, **{name: [-0.01, 0.0, 0.0]})
    assert_close(steps_of(arm), [0.0, 0.01], tolerance=2e-5)
    frozen.actions[name].set(lambda_val=0.1)
    arm.write_joint_position_to_sim(0.0)
    act(frozen, **{name: [0.1, 0.1, 0.0]})
    assert_close(steps_of(arm), [0.2 / 5.01, 0.1 / 5.01])


@pytest.mark.parametrize(("name", "frame"), [("absolute", "tcp"), ("relative", "hand")])
def test_the_targets_match_the_reference(name, frame, frozen):
    arm = frozen.scene[name]
    now, jacobian, _, gravity = in_mujoco(scatter(arm)[0], frame)
    changes = 0.02 * torch.randn(WORLDS, 6, generator=torch.Generator().manual_seed(2), dtype=torch.float64)
    action = goals_near(now, 0.02) if name == "absolute" else changes
    act(frozen, **{name: action})
    error = reference.pose_error(reference.goal_of(now, action, name == "relative"), now, 6)
    expected = reference.least_squares_step(jacobian, error, 0.01)
    expected *= (0.5 / expected.abs().amax(1, keepdim=True)).clamp(max=1)
    assert_close(steps_of(arm)[:, :7], expected, tolerance=5e-5)
    assert_rows_close(host(arm.data.joint_effort_target.torch[:, :7]), gravity, "gravity")


def test_any_four_numbers_are_an_orientation(frozen):
    arm, found = frozen.scene["absolute"], {}
    now, jacobian, *_ = in_mujoco(scatter(arm)[0], "tcp")
    goals = goals_near(now, 0.01)
    for factor in (1.0, -1.0, 3.0, 0.0):
        act(frozen, absolute=torch.cat([goals[:, :3], factor * goals[:, 3:]], -1))
        found[factor] = steps_of(arm)[:, :7]
    assert_close(torch.stack([found[-1.0], found[3.0]]), found[1.0])
    unturned = reference.pose_error((goals[:, :3], now[1]), now, 6)
    assert_close(found[0.0], reference.least_squares_step(jacobian, unturned, 0.01), tolerance=5e-5)


def test_the_turn_from_179_degrees_to_minus_179_is_2(frozen):
    arm = frozen.scene["absolute"]
    positions = host(arm.data.default_joint_pos.torch)
    positions[:, [1, 3, 5]] = torch.tensor([0.0, -2.0, 2.0]).double()  # The tool points straight down.
    positions[:, 0], positions[:, 6] = math.radians(90), math.radians(45 - 89)
    arm.write_joint_position_to_sim(positions)
    now, jacobian, *_ = in_mujoco(positions, "tcp")
    assert_close(now[1], reference.matrix(from_euler(math.pi, 0, math.radians(179))), tolerance=1e-4)
    act(frozen, absolute=torch.cat([now[0], from_euler(math.pi, 0, math.radians(-179)).expand(WORLDS, 4)], -1))
    assert_close(reference.rotate(jacobian, steps_of(arm)[:, :7]), [0, 0, 0, 0, 0, math.radians(2)], tolerance=1e-4)


def test_the_other_joints_make_up_for_one_at_its_limit(frozen):
    arm = frozen.scene["relative"]
    positions = host(arm.data.default_joint_pos.torch)
    positions[:, 0] = 2.8973
    arm.write_joint_position_to_sim(positions)
    jacobian = in_mujoco(positions, "hand")[1]
    onwards = 0.01 * jacobian[:, :, 0]
    act(frozen, relative=onwards)
    steps = steps_of(arm)[:, :7]
    assert_close(steps[:, 0], 0.0)
    assert_close(steps[:, 1:], reference.least_squares_step(jacobian[:, :, 1:], onwards, 0.01), tolerance=5e-5)


@pytest.mark.parametrize("decoupled", [True, False])
def test_the_efforts_for_a_point_match_the_reference(decoupled, frozen):
    arm, gains = frozen.scene["point"], GAINS | {"inertial_dynamics_decoupling": decoupled}
    frozen.actions["point"].set(**gains)
    positions, velocities = scatter(arm)
    now, jacobian, inertia, gravity = in_mujoco(positions, "tcp")
    goals = goals_near(now, 0.1)[:, :3]
    act(frozen, point=goals)
    offsets = (host(arm.data.default_joint_pos.torch) - positions)[:, :7]
    efforts = reference.operational_space_efforts(jacobian[:, :3], inertia, goals - now[0], offsets, velocities, gains)
    assert_rows_close(host(arm.data.joint_effort_target.torch[:, :7]), efforts + gravity, tolerance=2e-5)


def test_each_physics_step_works_from_the_state_that_the_last_one_left(moving):
    moving.reset()
    goals = goals_near(in_mujoco(scatter(moving.scene["ik"])[0], "tcp")[0], 0.02)
    scatter(moving.scene["osc"])
    act(moving, ik=goals, osc=goals)
    between = moving.sim.ticks()[0]
    now, jacobian, *_ = in_mujoco(between["joint_q"][:, :9], "tcp")
    step = reference.least_squares_step(jacobian, reference.pose_error(reference.pose(goals), now, 6), 0.01)
    assert_close(moving.scene["ik"].data.joint_pos_target.torch[:, :7], between["joint_q"][:, :7] + step, "ik", 5e-5)

    data, positions, velocities = moving.scene["osc"].data, between["joint_q"][:, 9:18], between["joint_qd"][:, 9:16]
    now, jacobian, inertia, gravity = in_mujoco(positions, "tcp")
    error, offsets = reference.pose_error(reference.pose(goals), now, 6), host(data.default_joint_pos.torch) - positions
    efforts = reference.operational_space_efforts(jacobian, inertia, error, offsets[:, :7], velocities, GAINS)
    assert_rows_close(host(data.joint_effort_target.torch[:, :7]), efforts + gravity, "osc", 1e-4)


def test_both_controllers_reach_a_pose_under_gravity(moving):
    moving.reset()
    goals = goals_near(in_mujoco(host(moving.scene["ik"].data.joint_pos.torch), "tcp")[0], 0.08)
    act(moving, steps=300, ik=goals, osc=goals)
    for name in ("ik", "osc"):
        now, goal = in_mujoco(host(moving.scene[name].data.joint_pos.torch), "tcp")[0], reference.pose(goals)
        assert (now[0] - goal[0]).norm(dim=-1).max() < 1e-3 and angle_between(now[1], goal[1]).max() < 2e-3, name


def test_an_unreachable_goal_stretches_the_arm_and_no_more(moving):
    moving.reset()
    arm = moving.scene["planar"].data
    for _ in range(500):
        act(moving, planar=[0.0, 3.0, 0.0])
        assert arm.joint_pos_target.torch[:, 1].abs().max() <= math.radians(160) + 1e-6
    assert (host(arm.site_pos_w.torch[:, 0]) - torch.tensor([0.0, 2.0, 0.0])).norm(dim=-1).max() < 0.02
    assert moving.read_log()["Diverged/count"] == 0


def test_a_follower_starts_and_moves_with_its_leader_though_it_has_a_drive(moving):
    moving.reset()
    fingers = moving.scene["gripper"].data
    act(moving, steps=20)
    assert_close(fingers.joint_pos.torch, [0.6, -0.5])
    act(moving, steps=100, gripper=0.5, fingers=-1.0)
    assert_close(fingers.joint_pos.torch, [0.7, -0.6], tolerance=1e-4)
    assert_close(fingers.applied_effort.torch, 0.0, tolerance=0.01)
    assert_close(moving.scene["ik"].data.joint_pos.torch[:, 7:], 0.01, tolerance=1e-3)
    act(moving, gripper=-7.0)
    assert_close(fingers.joint_pos_target.torch, [0.4, -0.3])

    moving.events["fingers"].set(position_range=(-0.2, 0.2))
    moving.reset()
    moving.events["fingers"].set(position_range=(0.0, 0.0))
    assert_close(fingers.joint_pos.torch.sum(1), 0.1, tolerance=1e-4)
    assert fingers.joint_pos.torch[:, 0].std() > 0.05


def test_a_mimic_joint_holds_under_load(moving):
    moving.reset()
    fingers = moving.scene["gripper"]
    fingers.set_joint_effort_target(20.0)
    act(moving, steps=100)
    assert (fingers.data.joint_pos.torch.sum(1) - 0.1).abs().max() < 1e-3


@pytest.mark.parametrize(
    ("term", "stiffness", "message"),
    [
        (ActionTerm(IK, joints=["joint1", "left_finger"], frame="tcp"), 400.0, "'left_finger' does not move the frame"),
        (ActionTerm(IK, joints=ARM, frame="link4"), 400.0, "'joint5' does not move the frame"),
        (ActionTerm(IK, joints=ARM, frame="tpc"), 400.0, "body or site 'tpc'.*'tcp'"),
        (ActionTerm(IK, joints=ARM, frame="tcp"), 0.0, "cannot follow a position"),
        (ActionTerm(IK, joints=ARM, frame="tcp", command_type="psoe"), 400.0, "command_type 'psoe'.*'pose'"),
        (
            ActionTerm(IK, joints=ARM, frame="tcp", lambda_val={"joint[1-3]": 0.1, "joint[4-7]": 0.2}),
            400.0,
            "same for all",
        ),
        (ActionTerm(OSC, joints=ARM, frame="tcp"), 400.0, "stiffness=0"),
        (ActionTerm(OSC, joints=ARM, frame="tcp", motion_stiffness_task=[1e5] * 6), 0.0, "oscillate ever more"),
    ],
)
def test_a_controller_that_could_not_work_is_refused(term, stiffness, message, device):
    with pytest.raises(ValueError, match=message):
        frozen_env(task(device, {"arm": panda(stiffness, 1.0)}, {"arm": term}))


def test_the_number_of_actions_cannot_be_changed(frozen):
    with pytest.raises(ValueError, match="number of actions"):
        frozen.actions["absolute"].set(use_relative_mode=True)
    assert not frozen.actions["absolute"].use_relative_mode
