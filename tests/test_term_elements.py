"""Whose bodies and joints a Warp term gets, what their numbers mean, and what happens to a wrong one."""

from pathlib import Path

import pytest
import torch
import warp as wp

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import ArticulationCfg, Asset, RigidObjectCfg, reads, writes
from warpenv.envs.robots import ROBOTS
from warpenv.managers import (
    ActionTerm,
    Command,
    CommandTerm,
    EventTerm,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    command_pose,
)
from warpenv.physics import Sphere
from warpenv.sensors import Imu, ImuCfg, imu

PUPPET = Path(__file__).with_name("asset_files") / "puppet.xml"
POSE = {"shrug": 0.1, "hunch": 0.2, "wrist": 0.3}


@wp.func
def distance(w: int, asset: Asset, obj: Asset, body: int) -> float:
    return wp.length(reads.body_link_pose_w(asset, w, body).p - reads.root_pos_w(obj, w))


@wp.func
def between(w: int, asset: Asset, obj: Asset, tip_body: int, obj_body: int) -> float:
    return wp.length(reads.body_link_pose_w(asset, w, tip_body).p - reads.body_link_pose_w(obj, w, obj_body).p)


@wp.func
def number_of_joint(w: int, obj: Asset, asset: Asset, joint: int) -> float:
    return float(joint)


@wp.func
def position(w: int, asset: Asset, n: int = 0) -> float:
    return reads.joint_pos(asset, w, n)


@wp.func
def height(w: int, asset: Asset, n: int = 0) -> float:
    return reads.body_link_pose_w(asset, w, n).p[2]


@wp.func
def spin(w: int, sensor: Imu, n: int = 2) -> float:
    return imu.lin_acc_w(sensor, w, n)[2]


@wp.func
def meddle(w: int, asset: Asset, command: Command, what: int = 0, n: int = 0) -> None:
    if what == 1:
        writes.set_joint_armature(asset, w, n, 7.0)
    elif what == 2:
        writes.set_mass(asset, w, n, 7.0)
    elif what == 3:
        writes.set_fixed_tendon_damping(asset, w, n, reads.fixed_tendon_length(asset, w, n))
    elif what == 4:
        writes.write_link_pose(asset, w, n, wp.transform_identity())
    elif what == 5:
        writes.write_mocap_pose(asset, w, n, wp.transform_identity())
    elif what == 6:
        reads.shifted(wp.spatial_vector(), command_pose(command, w).p)


def make(device, **metrics):
    """The ball is 5 m from the pole. The puppet comes last, and has a ball joint between its hinges."""
    scene = {
        "robot": ArticulationCfg(ROBOTS / "cartpole.xml"),
        "ball": RigidObjectCfg(Sphere(0.1), pos=(3.0, 3.88, 2.0)),
        "puppet": ArticulationCfg(PUPPET, joint_pos=POSE),
    }
    terms = {
        "to_ball": MetricTerm(distance, asset="robot", obj="ball", bodies="pole"),
        "between": MetricTerm(between, obj="puppet", tip_body="cart", obj_body="chest"),
        "number": MetricTerm(number_of_joint, obj="ball", asset="puppet", joints="wrist"),
        "position": MetricTerm(position, asset="puppet"),
        "height": MetricTerm(height, asset="puppet"),
        "spin": MetricTerm(spin),
    }
    cfg = EnvCfg(
        scene=scene,
        sensors={"imu": ImuCfg("arm", asset="puppet")},
        commands={"goal": CommandTerm(mdp.UniformPositionCommand)},
        actions={"force": ActionTerm(mdp.JointEffortAction, joints="slider_to_cart")},
        observations={"policy": ObservationGroup({"q": ObservationTerm(mdp.joint_pos, asset="puppet")})},
        events={"meddle": EventTerm(meddle, asset="puppet")},
        metrics=metrics or terms,
        gravity=(0.0, 0.0, 0.0),
        num_envs=2,
        device=device,
    )
    return ManagerBasedEnv(cfg)


def measure(env, name):
    env.step(torch.zeros(2, 1))
    env.read_log()  # It waits for the device, which has then reported its mistakes.
    return env.metrics[name].value[1].item()


def test_a_body_belongs_to_the_first_asset_or_to_the_one_in_its_name(device):
    env = make(device)
    assert measure(env, "to_ball") == pytest.approx(5.0)
    assert measure(env, "between") == pytest.approx((20**2 + 1) ** 0.5)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (MetricTerm(distance, asset="robot", obj="ball"), "'asset' and 'obj' both have bodies, so give bodies="),
        (MetricTerm(distance, obj="puppet", bodies="hand"), "Unknown body 'hand'.*make that the first argument"),
        (MetricTerm(distance, bodies="pole"), "'obj' would be the same as 'asset'. Give obj= one of robot, ball"),
        (MetricTerm(between, obj="puppet", tip_body="hand", obj_body="arm"), "Call the argument obj_body or obj_tip"),
    ],
)
def test_a_term_that_leaves_open_which_asset_it_means_is_refused(device, term, message):
    with pytest.raises(ValueError, match=f"metrics.mine: .*{message}"):
        make(device, mine=term)


def test_a_number_counts_along_the_assets_own_names(device):
    env = make(device)
    puppet = env.scene["puppet"]
    assert measure(env, "number") == puppet.find_joints("wrist")[0][0] == 2
    for n, name in enumerate(puppet.joint_names):
        env.metrics["position"].set(n=n)
        assert measure(env, "position") == pytest.approx(POSE[name])
    for n, z in enumerate([3.0, 3.1]):
        env.metrics["height"].set(n=n)
        assert measure(env, "height") == pytest.approx(z)
    env.events["meddle"].set(what=1, n=2)
    env.reset()
    assert puppet.data.joint_armature.torch.tolist() == [[0.0, 0.0, 7.0]] * 2


@pytest.mark.parametrize(
    ("name", "n", "message"),
    [
        ("position", 3, "'puppet' has no joint 3"),
        ("position", -1, "'puppet' has no joint -1"),
        ("position", 2_000_000_000, "'puppet' has no joint 2000000000"),
        ("height", 4, "'puppet' has no body 4"),
        ("spin", 3, "The sensor does not cover body 3 of 'puppet', 'hand'"),
        ("spin", 99, "'puppet' has no body 99"),
    ],
)
def test_a_read_out_of_range_is_reported(device, name, n, message):
    env = make(device)
    right = env.metrics[name].n
    env.metrics[name].set(n=n)
    with pytest.raises(IndexError, match=f"metrics.{name}: {message}"):
        measure(env, name)
    assert env.metrics[name].value.tolist() == [0.0, 0.0]
    env.metrics[name].set(n=right)
    assert measure(env, "to_ball") == pytest.approx(5.0)


@pytest.mark.parametrize(
    ("what", "n", "message"),
    [
        (1, 3, "no joint 3"),
        (2, -1, "no body -1"),
        (3, 0, "no tendon 0"),
        (4, 1, "Only a free body .* at 'collar'"),
        (5, 0, "Only a mocap body"),
        (6, 0, "reads 7 numbers from a command of 3"),
    ],
)
def test_a_write_that_cannot_be_made_is_reported_and_changes_nothing(device, what, n, message):
    env = make(device)
    before = env.snapshot().rows
    env.events["meddle"].set(what=what, n=n)
    with pytest.raises((IndexError, ValueError), match=f"events.meddle: .*{message}"):
        env.reset()
        env.read_log()
    after = env.snapshot().rows
    assert [name for name in before if name.startswith("scene/") and not torch.equal(before[name], after[name])] == []
