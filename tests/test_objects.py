"""Objects that differ between worlds, resets that keep them apart, and the terms for handling them."""

import itertools
import math
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from frozen import frozen_env
from recording import assert_close, assert_independent_uniform, host
from reference import manipulation as reference
from reference.rotations import angle_between, from_euler, product

from warpenv import EnvCfg, make_cfg, mdp
from warpenv.assets import ArticulationCfg, RigidObjectCfg, RigidObjectCollectionCfg
from warpenv.envs.robots import ROBOTS
from warpenv.managers import ActionTerm, CommandTerm, EventTerm, MetricTerm, ObservationGroup, ObservationTerm
from warpenv.physics import Box, Capsule, Sphere

WORLDS, STEPS = 2000, 4
NUMBERS = {"std": 0.3, "minimal_height": 0.1, "rot_eps": 0.2, "threshold": 0.6, "orientation_threshold": 2.0}
STATELESS = """frame_position frame_axes object_position_in_robot_root_frame object_axes frame_to_object object_to_goal
    object_to_goal_axes object_ee_error object_ee_distance object_is_lifted object_goal_error object_goal_distance
    object_orientation_error track_orientation_inv_l2 object_reached_goal object_away_from_robot""".split()  # noqa: SIM905
PARAMETERS = ["body_scale", "body_mass", "body_friction"]
OBJECT_TERMS = [*STATELESS, *PARAMETERS, "joint_pos_error", "IncrementalJointPositionAction"]
OBJECT_TERMS += ["randomize_object", "reset_objects_uniform", "InHandReOrientationCommand"]

HAMMER = """<mujoco><asset><mesh name="wedge" vertex="0 0 0 .06 0 0 0 .04 0 0 0 .04"/></asset><worldbody>
  <body name="handle"><freejoint/><geom type="cylinder" size=".01 .06" euler="0 90 0"/>
    <body name="head" pos=".06 0 0"><geom type="mesh" mesh="wedge"/></body></body></worldbody></mujoco>"""
SIZES = {"box": (0.06, 0.04, 0.08), "ball": 0.03, "rod": (0.015, 0.1)}
THINGS = {"box": Box(SIZES["box"], mass=0.2), "ball": Sphere(SIZES["ball"], mass=0.1), "rod": Capsule(*SIZES["rod"])}
WALL, WALL_POS = Box((0.02, 0.3, 0.3), fixed=True), (0.25, 0.6, 0.15)
CENTRE, YAW = (0.15, 0.6, 0.04), 1.3
BOWED = {"joint2": 0.75, "joint4": -1.7, "joint6": 2.45, "left_finger": 0.04}


def keywords(name):
    arguments = getattr(mdp, name).input_types
    given = {"frame": "tcp", "object": "things", "object_body": "rod"} | NUMBERS
    return {key: value for key, value in given.items() if key in arguments}


@pytest.fixture(scope="module")
def built(device):
    """The gripper is down among the objects, beside a wall. All objects have the same default position."""
    arm = ArticulationCfg(ROBOTS / "panda.xml", rot=tuple(from_euler(0, 0, YAW).tolist()), joint_pos=BOWED)
    things = RigidObjectCollectionCfg({name: RigidObjectCfg(shape, pos=CENTRE) for name, shape in THINGS.items()})
    hammer = RigidObjectCfg(mujoco.MjSpec.from_string(HAMMER), pos=CENTRE)
    area = {"x": (-0.15, 0.15), "y": (-0.15, 0.15)}
    draws = {"scale_range": (0.5, 1.5), "mass_range": (0.1, 0.3), "friction_range": (0.4, 1.2)}
    terms = {name: ObservationTerm(getattr(mdp, name), **keywords(name)) for name in STATELESS}
    terms |= {name: ObservationTerm(getattr(mdp, name), asset="things") for name in PARAMETERS}
    terms["joint_pos_error"] = ObservationTerm(mdp.joint_pos_error)
    height = {"asset": "hammer"}
    cfg = EnvCfg(
        scene={"robot": arm, "things": things, "hammer": hammer, "wall": RigidObjectCfg(WALL, pos=WALL_POS)},
        commands={"goal": CommandTerm(mdp.InHandReOrientationCommand, **keywords("InHandReOrientationCommand"))},
        actions={"arm": ActionTerm(mdp.IncrementalJointPositionAction, joints="joint.", scale=0.5)},
        observations={"policy": ObservationGroup(terms)},
        events={
            "things": EventTerm(mdp.reset_objects_uniform, asset="things", random_orientation=True, **area),
            "hammer": EventTerm(mdp.reset_objects_uniform, asset="hammer", roll=(-3, 3), yaw=(-3, 3), **area),
            "draws": EventTerm(mdp.randomize_object, asset="things", bodies=["box", "ball"], **draws),
            "size": EventTerm(mdp.randomize_object, asset="things", bodies="rod", scale_range=(0.5, 1.5)),
            "arm": EventTerm(mdp.reset_joints_by_offset, position_range=(-0.05, 0.05)),
        },
        metrics={
            str(how): MetricTerm(mdp.base_pos_z, per_episode=how, **height) for how in ["last", "max", "sum", None]
        },
        num_envs=WORLDS,
        device=device,
        seed=0,
        dt=0.01,
        decimation=1,
        episode_length_s=0.01 * STEPS,
    )
    env = frozen_env(cfg)
    return env, env.snapshot()


@pytest.fixture
def env(built):
    env, snapshot = built
    env.restore(snapshot)
    env.read_log()
    return env


def observed(env, name):
    return host(env.observations["policy"][name].raw)


def step(env, actions=None):
    return env.step(torch.zeros(env.action_space.shape) if actions is None else actions)


def test_each_world_draws_a_size_a_mass_and_a_friction_and_shows_them(env):
    data = env.scene["things"].data
    scale, mass, friction = (host(getattr(data, name).torch) for name in PARAMETERS)
    assert_independent_uniform(torch.cat([scale - 0.5, (mass[:, :2] - 0.1) / 0.2, (friction[:, :2] - 0.4) / 0.8], 1))
    for name, values in zip(PARAMETERS, [scale, mass, friction], strict=True):
        assert torch.equal(observed(env, name), values)
    assert_close(mass[:, 2], scale[:, 2] ** 3, "the rod keeps its density")
    edges = (scale[:, :1] * torch.tensor(SIZES["box"])) ** 2
    assert_close(
        1e3 * data.body_inertia.torch[:, 0], torch.diag_embed(1e3 * mass[:, :1] * (edges.sum(1, True) - edges) / 12)
    )
    assert_close(1e3 * data.body_inertia.torch[:, 1, 0, 0], 400 * mass[:, 1] * (scale[:, 1] * SIZES["ball"]) ** 2)
    assert (env.scene["hammer"].data.body_scale.torch == 1).all()


def deepest_overlaps(env, worlds):
    """By C MuJoCo, on a file of the same scene: per world, how deep an object is in anything else [m]."""
    spec = mujoco.MjSpec.from_file(str(ROBOTS / "panda.xml"))
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    spec.body("link0").quat = math.cos(YAW / 2), 0, 0, math.sin(YAW / 2)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=WALL.half_size, pos=WALL_POS)
    for name, shape in THINGS.items():
        body = spec.worldbody.add_body()
        body.add_freejoint()
        kind = getattr(mujoco.mjtGeom, f"mjGEOM_{type(shape).__name__.upper()}")
        body.add_geom(name=name, type=kind, size=np.resize(shape.half_size, 3))
    spec.attach(mujoco.MjSpec.from_string(HAMMER), prefix="hammer/", frame=spec.worldbody.add_frame())
    mj = spec.compile()
    data, sizes, depths = mujoco.MjData(mj), mj.geom_size.copy(), []
    solid, loose = np.flatnonzero(mj.geom_contype), [mj.geom(name).id for name in THINGS]
    pairs = [(a, b) for a, b in itertools.combinations(solid, 2) if b >= loose[0] and a <= loose[-1]]
    things, joints = env.scene["things"].data, host(env.scene["robot"].data.joint_pos.torch)
    poses = torch.cat([things.body_link_pose_w.torch, env.scene["hammer"].data.root_link_pose_w.torch[:, None]], 1)
    scales = host(things.body_scale.torch).numpy()
    for world in range(worlds):
        data.qpos = torch.cat([joints[world], host(poses[world])[:, [0, 1, 2, 6, 3, 4, 5]].flatten()])
        mj.geom_size[loose] = sizes[loose] * scales[world, :, None]
        mujoco.mj_kinematics(mj, data)
        depths.append(-min(mujoco.mj_geomDistance(mj, data, a, b, 0.01, None) for a, b in pairs))
    return np.array(depths)


def test_objects_start_clear_of_each_other_the_robot_the_wall_and_the_ground(env):
    assert deepest_overlaps(env, 400).max() < 2e-5
    data = env.scene["things"].data
    position, rotation = reference.pose(host(data.body_link_pose_w.torch))
    scale = host(data.body_scale.torch)
    lowest = position[:, 0, 2] - scale[:, 0] * (rotation[:, 0, 2].abs() @ torch.tensor(SIZES["box"]).double()) / 2
    assert lowest.min() > -1e-6 and (lowest < 1e-6).double().mean() > 0.99  # A few found no place on the ground.
    assert_close((position[:, 1, 2] - scale[:, 1] * SIZES["ball"]).median(), 0.01, "the ball keeps its gap")
    offsets = (position[..., :2] - torch.tensor(CENTRE[:2])).abs()
    assert 0.149 < offsets.amax(0).min() <= offsets.max() <= 0.150001
    assert rotation[:, 1].mean(0).abs().max() < 0.07


def test_objects_for_which_there_is_no_room_are_piled_up(env):
    for name in ("things", "hammer"):
        env.events[name].set(x=(0.0, 0.0), y=(0.0, 0.0), attempts=2)
    env.reset()
    assert deepest_overlaps(env, 100).max() < 2e-5
    heights = env.scene["things"].data.body_pos_w.torch[..., 2]
    assert heights.amax(1).min() > 0.1 and heights.max() < 1.0


def test_a_partial_reset_leaves_the_other_worlds_objects_alone(env):
    poses = env.scene["things"].data.body_link_pose_w.torch
    before = poses.clone()
    env.reset(options={"env_ids": [1, 5]})
    assert (poses != before).flatten(1).any(1).nonzero().flatten().tolist() == [1, 5]


@pytest.mark.parametrize("name", STATELESS)
def test_a_term_matches_the_reference(name, env):
    random, robot, things = torch.Generator().manual_seed(0), env.scene["robot"], env.scene["things"]
    poses, goals = 0.3 * torch.randn(2, WORLDS, 7, generator=random)
    things.write_body_pose_to_sim(poses[:, None], body_ids=[2])
    robot.write_joint_position_to_sim(torch.randn(WORLDS, 9, generator=random))
    env.commands["goal"].value = torch.cat([goals[:, :3], torch.nn.functional.normalize(goals[:, 3:])], 1)
    raw = robot.data.root_link_pose_w.torch, robot.data.site_pose_w.torch[:, 0], poses, goals
    expected = reference.terms(*(reference.pose(host(values)) for values in raw), NUMBERS)[name].double()
    assert (expected != expected[0]).any()
    assert_close(observed(env, name), expected.reshape(WORLDS, -1), name)


def test_increments_add_up_from_where_the_episode_began_within_the_limits(env):
    data, random = env.scene["robot"].data, torch.Generator().manual_seed(0)
    target, limits = host(data.joint_pos.torch[:, :7]), host(data.joint_pos_limits.torch[:, :7])
    for _ in range(STEPS - 1):
        actions = 3 * torch.randn(WORLDS, 7, generator=random).clamp(-3, 3)
        step(env, actions)
        target = (target + 0.5 * actions).clamp(*limits.unbind(-1))
        assert_close(observed(env, "joint_pos_error")[:, :7], host(data.joint_pos.torch[:, :7]) - target)


def test_a_goal_is_drawn_again_once_it_is_reached_and_only_then(env):
    goals, things = env.commands["goal"].value, env.scene["things"]
    before, root = host(goals), reference.pose(host(env.scene["robot"].data.root_link_pose_w.torch))
    assert_close(before[:, :3], reference.unrotate(root[1], torch.tensor(CENTRE).double()))
    assert reference.pose(before)[1].mean(0).abs().max() < 0.07
    quats = before[:, 3:] + 0.04 * torch.randn(WORLDS, 4, generator=torch.Generator().manual_seed(0))
    turned = product(from_euler(0, 0, YAW).expand(WORLDS, 4), quats)
    things.write_body_pose_to_sim(torch.cat([before[:, :3], turned], 1)[:, None].float(), body_ids=[2])
    step(env)
    reached = angle_between(reference.matrix(quats), reference.pose(before)[1]) < 0.1
    assert 200 < reached.sum() < WORLDS - 200
    assert torch.equal((host(goals) != before).any(1), reached) and torch.equal(host(goals)[:, :3], before[:, :3])


def test_metrics_score_whole_episodes(env):
    heights = torch.randn(STEPS, WORLDS, generator=torch.Generator().manual_seed(0)) - 1
    env.episode_length_buf = torch.arange(WORLDS) % 2 - 1  # Half of the episodes do not end.
    for height in heights:
        assert "Metrics/last" not in env.read_log()
        env.scene["hammer"].write_root_pose_to_sim(torch.nn.functional.pad(height[:, None], (2, 4), value=1.0))
        step(env)
    log, ended = env.read_log(), heights[:, 1::2]
    for name, expected in {"last": ended[-1], "max": ended.amax(0), "sum": ended.sum(0)}.items():
        assert_close(env.last_episode.metrics[name][1::2], expected, name)
        assert log[f"Metrics/{name}"] == pytest.approx(expected.mean().item())
    assert log["Metrics/None"] == pytest.approx(heights[-1].mean().item())


@pytest.mark.parametrize(
    ("stage", "term", "message"),
    [
        ("events", EventTerm(mdp.randomize_object, asset="object"), "No range is given"),
        ("events", EventTerm(mdp.randomize_object, asset="object", scale_range=(1, 2)), "only a part of an object"),
        ("events", EventTerm(mdp.randomize_object, asset="object", mass_range=(0, 2)), "mass_range must be positive"),
        ("events", EventTerm(mdp.reset_objects_uniform), "Only a free body"),
        ("metrics", MetricTerm(mdp.object_reached_goal), "Give a threshold"),
        ("metrics", MetricTerm(mdp.object_reached_goal, orientation_threshold=0.1), "is no pose"),
        ("metrics", MetricTerm(mdp.object_goal_error, per_episode="any"), "per_episode 'any'"),
    ],
)
def test_settings_without_sense_are_refused(stage, term, message, device):
    hammer = RigidObjectCfg(mujoco.MjSpec.from_string(HAMMER), pos=CENTRE)
    cfg = EnvCfg(
        scene={"robot": ArticulationCfg(ROBOTS / "panda.xml"), "object": hammer},
        commands={"goal": CommandTerm(mdp.UniformPositionCommand)},
        actions={"arm": ActionTerm(mdp.JointPositionAction, joints="joint.")},
        observations={"policy": ObservationGroup({"q": ObservationTerm(mdp.joint_pos)})},
        **{stage: {"term": term}, "num_envs": 1, "device": device},
    )
    with pytest.raises(ValueError, match=message):
        frozen_env(cfg)


def test_the_example_gives_another_arm_the_lift_task_in_40_lines(device):
    file = Path(__file__).parents[1] / "examples" / "own_arm.py"
    assert len(file.read_text().splitlines()) < 40
    env = frozen_env(make_cfg(f"{file}:own_arm", num_envs=4, device=device))
    env.step(torch.tensor([[0.0] * 6 + [-1.0]] * 4))
    assert (env.scene["robot"].data.joint_pos_target.torch[:, 7:] == 0).all()
    assert_close(observed(env, "to_object")[:, 2], 0.02 - (0.3572 - 0.0034), "the tool is above the cube", 1e-3)
