"""Every observation, reward, termination, action and command of the library, in one env, against the reference."""

import collections
import re
from pathlib import Path

import pytest
import torch
from recording import assert_close, assert_independent_uniform, assert_rows_close, host, recording_env
from reference import actions, commands, curriculum, observations, rewards, terminations
from reference.rotations import from_euler, matrix, roll_of, wrap, yaw_of
from reference.state import Motor, State, tensor
from test_cameras import CAMERA_TERMS
from test_objects import OBJECT_TERMS
from test_sites import SITE_TERMS
from test_task_space import TASK_SPACE_TERMS
from test_terms_events import EVENTS
from test_terms_gait import GAIT_TERMS

from warpenv import EnvCfg, mdp
from warpenv.assets import ArticulationCfg, DCMotorCfg
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    EventTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)
from warpenv.sensors import ContactSensorCfg, DepthCameraCfg, ImuCfg, JointWrenchSensorCfg

WORLDS, DT, DECIMATION, EPISODE, PERIOD, FAR = 256, 0.005, 3, 25, 10, 2.5
POSE = {".L_hip_joint": 0.1, ".R_hip_joint": -0.1, ".*_thigh_joint": 0.9, ".*_calf_joint": -1.5}
SPEEDS = {".*_hip_joint": 0.3, "FR_calf_joint": -0.2}
MOUNT, MOUNT_QUAT = (0.05, -0.02, 0.03), from_euler(0.3, -0.5, 1.0)
FEET, SENSED, GOAL = ".*_foot", ["RL_thigh", "base", "FR_calf"], (0.4, -0.7)
SOME = ["RR_calf_joint", "F._hip_joint"]
GEARS = {".*_hip_joint": 7.5, ".*_(thigh|calf)_joint": 15.0}
TENDONS = """<tendon>
    <fixed name="left"><joint joint="FL_thigh_joint" coef="0.5"/><joint joint="FL_calf_joint" coef="-2"/></fixed>
    <fixed name="right"><joint joint="FR_calf_joint" coef="1.5"/></fixed>
  </tendon>
  <actuator><position tendon="right" kp="0.1"/><motor tendon="left" gear="3"/>"""


def plain(names):
    return {name: {} for name in names.split()}


# Each term's keywords, which the reference gets too. The tests below add where a term finds its sensor or command.
OBSERVATIONS = plain(
    "base_pos_z base_lin_vel base_ang_vel projected_gravity root_pos_w root_lin_vel_w root_ang_vel_w joint_pos_rel "
    "joint_pos_limit_normalized joint_vel_rel joint_effort fixed_tendon_length image_depth last_action "
    "generated_commands current_time_s remaining_time_s base_yaw_roll base_up_proj"
) | {
    "root_quat_w": {"make_quat_unique": True},
    "joint_pos": {"joints": SOME},
    "joint_vel": {"joints": SOME},
    "base_angle_to_target": {"target": (-40.0, 7.0)},
    "base_heading_proj": {"target": (-40.0, 7.0)},
    **{name: {"bodies": SENSED[::-1]} for name in ["body_pose_w", "body_projected_gravity_b", "body_incoming_wrench"]},
    **{name: {"bodies": SENSED[1:]} for name in ["imu_ang_vel", "imu_lin_acc", "pva_orientation"]},
    "pva_projected_gravity": {"bodies": SENSED},
}
REWARDS = plain(
    "is_alive is_terminated terminated_penalty survival_success_rate lin_vel_z_l2 ang_vel_xy_l2 flat_orientation_l2 "
    "joint_torques_l2 joint_vel_l2 joint_acc_l2 joint_deviation_l1 joint_pos_limits applied_torque_limits action_l2 "
    "action_rate_l2 lin_vel_xy_error upright_posture_bonus forward_speed"
) | {
    "is_terminated_term": {"terminations": ["bad_orientation", "joint_.*"]},
    "base_height_l2": {"target_height": 0.3},
    "body_lin_acc_l2": {"bodies": SENSED},
    "joint_vel_l1": {"joints": SOME},
    "joint_pos_target_l2": {"joints": ".*_thigh_joint", "target": 0.4},
    "joint_vel_limits": {"soft_ratio": 0.6},
    "undesired_contacts": {"bodies": FEET, "threshold": 20.0},
    "desired_contacts": {"threshold": 5.0},
    "contact_forces": {"bodies": "F._foot", "threshold": 30.0},
    "feet_air_time": {"bodies": FEET, "threshold": 0.1},
    "track_lin_vel_xy_exp": {"std": 0.8},
    "track_ang_vel_z_exp": {"std": 1.5},
    "position_command_error": {"bodies": "FL_foot"},
    "position_command_error_tanh": {"bodies": "FL_foot", "std": 0.4},
    "orientation_command_error": {"bodies": "FL_foot"},
    "progress": {"target": GOAL},
    "move_to_target_bonus": {"threshold": 0.6, "target": (-40.0, 7.0)},
    "power_consumption": {"gear_ratio": GEARS},
    "joint_pos_limits_penalty_ratio": {"threshold": 0.7, "gear_ratio": GEARS},
}
TERMINATIONS = {
    "time_out": {},
    "command_resample": {"num_resamples": 3},
    "pose_command_success": {"bodies": "FL_foot", "position_threshold": 0.3, "orientation_threshold": 1.2},
    "bad_orientation": {"limit_angle": 0.8},
    "root_height_below_minimum": {"minimum_height": 0.12},
    "joint_pos_out_of_limit": {"joints": "R._hip_joint"},
    "joint_pos_out_of_manual_limit": {"joints": "F._hip_joint", "bounds": (-0.8, 0.7)},
    "joint_vel_out_of_limit": {"joints": SOME},
    "joint_vel_out_of_manual_limit": {"joints": SOME, "max_velocity": 9.0},
    "joint_effort_out_of_limit": {"joints": "F._hip_joint"},
    "illegal_contact": {"bodies": "R._foot", "threshold": 90.0},
}
_GRIP = {"open_command": {".*thigh.*": 1.2, ".*calf.*": -1.2}, "close_command": {".*thigh.*": 0.6, ".*calf.*": -2.0}}
# The number of actions, the joints, and the keywords. No two terms set the same target of a joint.
ACTIONS = {
    "JointPositionAction": (2, ["FR_hip_joint", "FL_hip_joint"], {}),
    "RelativeJointPositionAction": (2, "R._hip_joint", {}),
    "JointPositionToLimitsAction": (2, "RL_(thigh|calf)_joint", {}),
    "EMAJointPositionToLimitsAction": (2, "RR_(thigh|calf)_joint", {"alpha": 0.3}),
    "BinaryJointPositionAction": (1, "FL_(thigh|calf)_joint", _GRIP),
    "AbsBinaryJointPositionAction": (1, "FR_(thigh|calf)_joint", _GRIP | {"threshold": 0.3}),
    "JointVelocityAction": (3, "FR_.*", {}),
    "BinaryJointVelocityAction": (1, "FL_(thigh|calf)_joint", _GRIP),
    "NonHolonomicAction": (2, ["RR_hip_joint", "RL_calf_joint", "RL_thigh_joint"], {}),
    "FixedTendonPositionAction": (1, None, {}),
    "FixedTendonEffortAction": (1, None, {}),
    "JointEffortAction": (12, None, {}),
}
SCALE, OFFSET = 0.6, 0.1
_XYZ = {"pos_x": (0.1, 0.5), "pos_y": (-0.1, 0.3), "pos_z": (-0.4, -0.1)}
COMMANDS = {
    "UniformVelocityCommand": {"lin_vel_x": (-0.1, 0.4), "lin_vel_y": (-0.3, 0.1), "ang_vel_z": (-1.0, 0.7)},
    "NormalVelocityCommand": {"mean_vel": (1.0, 2.0, 3.0), "std_vel": (0.1, 0.2, 0.3)},
    "UniformPositionCommand": _XYZ,
    "UniformPoseCommand": _XYZ | {"roll": (-0.5, 0.9), "pitch": (-1.2, 0.3), "yaw": (-1.0, 2.0)},
    "UniformPose2dCommand": {"pos_x": (1.0, 3.0), "pos_y": (-2.0, -1.0), "heading": (-1.0, 2.5)},
}
CURRICULA = {
    "modify_reward_weight": mdp.modify_reward_weight("action_l2", -2.5, 20),
    "modify_term_cfg": mdp.modify_term_cfg("rewards.base_height_l2.target_height", 0.7, 30),
}


def keywords(name, params):
    """The robot comes second in the scene, so that none of its indices starts at 0."""
    found = {"asset": "robot"} if "asset" in getattr(mdp, name).input_types else {}
    return params | found | ({"command": "UniformPoseCommand"} if reads_pose(name) else {})


def reads_pose(name):
    return name.startswith(("position_command", "orientation_command", "pose_command"))


def library_cfg(file, device):
    def terms(kind, table, **settings):
        return {name: kind(getattr(mdp, name), **keywords(name, params), **settings) for name, params in table.items()}

    motors = DCMotorCfg(stiffness=25.0, damping=0.5, effort_limit=14.0, velocity_limit=10.0)
    start = {"pos": (0.0, 0.0, 0.38), "joint_pos": POSE, "joint_vel": SPEEDS}
    robot = ArticulationCfg(file, actuators=[motors], soft_joint_pos_limit_factor=0.8, **start)
    driven = {name: params | {"joints": joints} for name, (_, joints, params) in ACTIONS.items()}
    driven["FixedTendonPositionAction"] = {"tendons": "right"}
    driven["FixedTendonEffortAction"] = {"tendons": "left"}
    scatter = dict.fromkeys(["x", "y", "roll", "pitch", "vx", "vy", "wz"], (-0.4, 0.4)) | {"yaw": (-6.0, 6.0)}
    cfg = EnvCfg(
        scene={"bystander": ArticulationCfg(ROBOTS / "cartpole.xml", joint_pos={".*": 0.3}), "robot": robot},
        sensors={
            "feet": ContactSensorCfg(FEET, "robot"),
            "imu": ImuCfg(SENSED, "robot", pos=MOUNT, rot=tuple(MOUNT_QUAT.tolist())),
            "loads": JointWrenchSensorCfg(SENSED, "robot"),
            "camera": DepthCameraCfg(6, 4, pos=(0.0, -1.5, 0.4), look_at=(0.0, 0.0, 0.3), far=FAR),
        },
        commands=terms(CommandTerm, COMMANDS, resampling_time_range=(PERIOD * DT * DECIMATION,) * 2),
        actions=terms(ActionTerm, driven, scale=SCALE, offset=OFFSET),
        observations={"policy": ObservationGroup(terms(ObservationTerm, OBSERVATIONS))},
        rewards=terms(RewardTerm, REWARDS, weight=1.0),
        terminations=terms(TerminationTerm, TERMINATIONS),
        events={
            "root": EventTerm(mdp.reset_root_state_uniform, asset="robot", **scatter),
            "joints": EventTerm(mdp.reset_joints_by_offset, asset="robot", position_range=(-0.3, 0.3)),
        },
        curriculum=CURRICULA,
        num_envs=WORLDS,
        device=device,
        solver="fused",
        dt=DT,
        decimation=DECIMATION,
        episode_length_s=EPISODE * DT * DECIMATION,
        gravity=(0.5, -0.3, -9.0),
        autoreset=False,
    )
    cfg.terminations["time_out"].time_out = True
    return cfg


@pytest.fixture(scope="module")
def library(tmp_path_factory, device):
    file = tmp_path_factory.mktemp("robot") / "go2.xml"
    file.write_text((ROBOTS / "go2.xml").read_text().replace("<actuator>", TENDONS))
    env = recording_env(library_cfg(file, device))
    yield env, env.snapshot(), file
    env.close()


def begin(library):
    """The env as it was built, and the reference's state."""
    env, snapshot, file = library
    env.restore(snapshot)
    s = State(file, WORLDS, dt=DT, decimation=DECIMATION, episode_steps=EPISODE, pose=POSE, soft_factor=0.8)
    s.qd0, s.gravity, s.touch_threshold = s.per_joint(SPEEDS), tensor(env.cfg.gravity), 1.0
    s.motor = Motor(25.0, 0.5, tensor(14.0), tensor(10.0))
    s.imu_quat, s.far, s.default_height = MOUNT_QUAT, FAR, 0.38
    return env, s


def restart(env, s, seed=0):
    env.reset(seed=seed)
    s.load(env.sim.now())


def targets_of(s, action):
    """By term, and for all joints."""
    whole = {"position": s.q0.repeat(WORLDS, 1), "velocity": 0 * s.q, "effort": 0 * s.q}
    values, by_term = (SCALE * action + OFFSET).split([size for size, _, _ in ACTIONS.values()], -1), {}
    for (name, (_, joints, params)), value in zip(ACTIONS.items(), values, strict=True):
        ((kind, target),) = getattr(actions, name)(s, s.joints(joints), value, **params).items()
        by_term[name] = (kind, s.joints(joints), target)
        if kind in whole:
            whole[kind][:, s.joints(joints)] = target
    return by_term, whole


@pytest.fixture(scope="module")
def pairs(library):
    """By term, its values and the reference's over a rough rollout with partial resets."""
    env, s = begin(library)
    found, data, random = collections.defaultdict(list), env.scene["robot"].data, torch.Generator().manual_seed(0)
    places = env.describe()["observations"]["policy"]["terms"]
    restart(env, s)
    s.targets = {"position": s.q}

    def observe(obs):
        s.command, s.depth = host(env.commands["UniformVelocityCommand"].value), host(env.sensors["camera"].depth.torch)
        for name, params in OBSERVATIONS.items():
            actual = host(obs[:, places[name]["start"] :][:, : places[name]["size"]])
            found[name].append((actual, getattr(observations, name)(s, **params).reshape(WORLDS, -1)))

    def evaluate(module, name, params):
        s.command = commanded["UniformPoseCommand" if reads_pose(name) else "UniformVelocityCommand"]
        extra = {"command_resample": {"period_steps": PERIOD}, "desired_contacts": {"bodies": FEET}}
        return getattr(module, name)(s, **params, **extra.get(name, {}))

    vigour = torch.linspace(0.1, 2.0, WORLDS)[:, None]
    lean = vigour * torch.randn(env.action_space.shape, generator=random)
    for step in range(1, 51):
        action = host(lean + vigour * torch.randn(env.action_space.shape, generator=random)).clamp(-10, 10)
        commanded = {name: host(term.value) for name, term in env.commands.items()}
        by_term, targets = targets_of(s, action)
        s.servos = {"right": (0.1, by_term["FixedTendonPositionAction"][2])}
        s.pulls = {"left": by_term["FixedTendonEffortAction"][2]}
        obs = env.step(action)[0]
        s.step(action, env.sim.ticks(), targets, MOUNT)

        views = {
            "position": data.joint_pos_target,
            "velocity": data.joint_vel_target,
            "effort": data.joint_effort_target,
        }
        tendons = {"tendon": data.fixed_tendon_pos_target.torch[:, 1:], "pull": data.arrays["ctrl"].torch[:, 1:]}
        for name, (kind, joints, expected) in by_term.items():
            actual = views[kind].torch[:, joints] if kind in views else tendons[kind]
            found[name].append((host(actual), expected))
        s.terminations = {name: evaluate(terminations, name, params) for name, params in TERMINATIONS.items()}
        s.truncated, *ended = s.terminations.values()
        s.terminated = torch.stack(ended).any(0)
        for name, flag in s.terminations.items():
            found[name].append((host(env.terminations[name].value), flag))
        scheduled = {"base_height_l2": {"target_height": curriculum.modify_term_cfg(step, 0.3, 0.7, 30)}}
        weights = {"action_l2": curriculum.modify_reward_weight(step, 1.0, -2.5, 20)}
        for name, params in (REWARDS | scheduled).items():
            expected = weights.get(name, 1.0) * evaluate(rewards, name, params).double()
            found[name].append((host(env.rewards[name].value) / s.step_dt, expected))
        observe(obs)
        if step % 12 == 0:
            mask = torch.rand(WORLDS, generator=random) < 0.3
            obs = env.reset(options={"reset_mask": mask})[0]
            s.reset(mask, env.sim.now())
            observe(obs)
    found["modify_reward_weight"], found["modify_term_cfg"] = found["action_l2"], found["base_height_l2"]
    return {name: [torch.cat(side).double() for side in zip(*values, strict=True)] for name, values in found.items()}


def library_terms():
    """Every public function in the library's folder, but for the two modules of helpers."""
    files = [file for file in Path(mdp.__file__).parent.glob("*.py") if file.stem not in ("checks", "geometry")]
    names = [name for file in files for name in re.findall(r"(?m)^def ([^_]\w*)", file.read_text())]
    return ["terrain_edge", "time_out", *names]


def test_the_sweeps_cover_the_whole_library():
    swept = [*OBSERVATIONS, *REWARDS, *TERMINATIONS, *ACTIONS, *COMMANDS, *CURRICULA, *EVENTS]
    swept += [*SITE_TERMS, *GAIT_TERMS, *CAMERA_TERMS, *OBJECT_TERMS, *TASK_SPACE_TERMS]
    swept += ["terrain_levels_vel", "terrain_edge"]  # Faults 41 and 42 in terrain/test_episodes.py.
    assert sorted(library_terms()) == sorted(swept) == sorted(mdp.__all__)


def test_the_manual_lists_the_whole_library():
    page = (Path(__file__).parents[1] / "docs" / "terms.md").read_text(encoding="utf-8")
    assert not [name for name in library_terms() if f"`{name}`" not in page and f"`{name}(" not in page]


# Small differences of large float32 numbers: of velocities, then times 200 per second, and of torques near 14 N m.
TOLERANCES = {"imu_lin_acc": 1e-3, "body_lin_acc_l2": 1e-3, "applied_torque_limits": 1e-4}


@pytest.mark.parametrize("name", [*OBSERVATIONS, *REWARDS, *TERMINATIONS, *ACTIONS, *CURRICULA])
def test_a_term_matches_the_reference(name, pairs):
    actual, expected = pairs[name]
    assert (expected != expected[0]).any(), "The rollout does not exercise the term."
    assert_rows_close(
        actual.reshape(len(actual), -1), expected.reshape(len(actual), -1), name, TOLERANCES.get(name, 1e-5)
    )


def test_options_switch_the_default_offset_and_the_side_that_opens(library):
    env, s = begin(library)
    restart(env, s)
    options = {
        "JointPositionAction": {"use_default_offset": False},
        "JointVelocityAction": {"use_default_offset": False},
        "AbsBinaryJointPositionAction": {"positive_threshold": False},
    }
    for name, params in options.items():
        env.actions[name].set(**params)
    value = torch.linspace(-1, 1, WORLDS)[:, None]
    env.step(value.expand(env.action_space.shape))
    for name, params in options.items():
        joints, data = s.joints(ACTIONS[name][1]), env.scene["robot"].data
        ((kind, target),) = getattr(actions, name)(
            s, joints, SCALE * value + OFFSET, **ACTIONS[name][2], **params
        ).items()
        assert_close((data.joint_pos_target if kind == "position" else data.joint_vel_target).torch[:, joints], target)


def idle(env, s, steps):
    for _ in range(steps):
        env.step(torch.zeros(env.action_space.shape))
    s.load(env.sim.now())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_with_fixed_ranges_matches_the_reference(name, library):
    env, s = begin(library)
    term, gaussian = env.commands[name], name == "NormalVelocityCommand"
    draws = {"mean_vel": (0.5, 1.0, 1.5)} if gaussian else {key: high for key, (_, high) in COMMANDS[name].items()}
    term.set(**(draws | {"std_vel": (0, 0, 0)} if gaussian else {key: (x, x) for key, x in draws.items()}))
    restart(env, s)
    for _ in range(3):
        assert_close(term.value.abs() if gaussian else term.value, getattr(commands, name)(s, **draws), name)
        idle(env, s, 6)


def samples(env, s, name, read=lambda s, value: value):
    values = []
    for seed in range(8):
        restart(env, s, seed)
        values.append(read(s, host(env.commands[name].value)))
    return torch.cat(values)


def _pose_draws(s, value):
    rotation = matrix(value[:, 3:])
    return torch.column_stack([value[:, :3], roll_of(rotation), -rotation[:, 2, 0].asin(), yaw_of(rotation)])


def _goal_draws(s, value):
    yaw = yaw_of(s.rot)
    way = torch.complex(value[:, 0], value[:, 1]) * torch.polar(torch.ones_like(yaw), yaw)
    return torch.column_stack([s.pos[:, :2] + torch.view_as_real(way), wrap(value[:, 3] + yaw)])


@pytest.mark.parametrize("name", [name for name in COMMANDS if name.startswith("Uniform")])
def test_a_uniform_command_fills_its_ranges_independently(name, library):
    read = {"UniformPoseCommand": [_pose_draws], "UniformPose2dCommand": [_goal_draws]}.get(name, [])
    low, high = tensor(list(COMMANDS[name].values())).T
    assert_independent_uniform((samples(*begin(library), name, *read) - low) / (high - low))


def test_a_normal_velocity_command_has_its_moments_signs_and_zeros(library):
    env, s = begin(library)
    env.commands["NormalVelocityCommand"].set(zero_prob=(0.0, 0.25, 0.5), rel_standing_envs=0.2)
    for values, mean, zeros in zip(samples(env, s, "NormalVelocityCommand").T, [1, 2, 3], [0.2, 0.4, 0.6], strict=True):
        moving = values[values != 0]
        assert 1 - len(moving) / len(values) == pytest.approx(zeros, abs=0.04)
        assert moving.sign().mean().abs() < 0.12
        assert [moving.abs().mean(), 10 * moving.abs().std()] == pytest.approx([mean, mean], rel=0.1)


def test_shares_of_the_velocity_commands_stand_and_steer(library):
    env, s = begin(library)
    term = env.commands["UniformVelocityCommand"]
    term.set(heading=(2.0, 2.0), heading_control_stiffness=0.4, rel_heading_envs=0.7, rel_standing_envs=0.25)

    def kinds(s, value):
        idle(env, s, 2)
        steered = (0.4 * wrap(2.0 - yaw_of(s.rot))).clamp(-1.0, 0.7)
        now = host(term.value)
        stands, steers, held = (now == 0).all(-1), (now[:, 2] - steered).abs() < 1e-5, now[:, 2] == value[:, 2]
        assert (steers | held).all() and torch.equal(now[:, :2], value[:, :2])
        return torch.column_stack([stands, steers]).double()

    assert samples(env, s, "UniformVelocityCommand", kinds).mean(0).tolist() == pytest.approx([0.25, 0.525], abs=0.04)


def test_a_share_of_the_velocity_commands_goes_straight_ahead(library):
    env, s = begin(library)
    env.commands["UniformVelocityCommand"].set(rel_forward_envs=0.3)
    values = samples(env, s, "UniformVelocityCommand", lambda s, value: value)
    ahead = (values[:, 1:] == 0).all(-1)
    assert ahead.double().mean() == pytest.approx(0.3, abs=0.04)
    assert (values[ahead, 0].min(), values[ahead, 0].max()) == pytest.approx((0.3, 0.4), abs=0.01)


def test_steering_turns_by_the_heading_error_unless_given_a_stiffness(library):
    env, s = begin(library)
    env.commands["UniformVelocityCommand"].set(heading=(2.0, 2.0), rel_heading_envs=1.0)
    restart(env, s)
    assert_close(env.commands["UniformVelocityCommand"].value[:, 2], wrap(2.0 - yaw_of(s.rot)).clamp(-1.0, 0.7))


def test_a_simple_heading_lies_along_the_way_to_the_goal(library):
    env, s = begin(library)
    env.commands["UniformPose2dCommand"].set(pos_x=(2, 2), pos_y=(-1, -1), simple_heading=True)
    restart(env, s)
    heading = commands.simple_heading(s, 2, -1)
    idle(env, s, 5)
    assert_close(env.commands["UniformPose2dCommand"].value, commands.UniformPose2dCommand(s, 2, -1, heading))
