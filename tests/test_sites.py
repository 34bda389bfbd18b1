"""Sites of a file and of a config, on copies of one robot, against C MuJoCo and closed forms."""

import collections
import math

import mujoco
import pytest
import torch
from recording import assert_close, assert_rows_close, host, recording_env
from reference import kinematics
from reference.kinematics import Kinematics, frame_of_pose
from reference.rotations import from_euler, matrix
from reference.state import State

from warpenv import EnvCfg, mdp
from warpenv.assets import ArticulationCfg, RigidObjectCfg, RigidObjectCollectionCfg, Site
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm

WORLDS, COM = 16, (0.03, -0.05, 0.02)
HAND = """<mujoco><worldbody><body name="hand"><freejoint/>
  <inertial pos="0.03 -0.05 0.02" quat="3 1 -1 2" mass="2" diaginertia="0.03 0.04 0.05"/>{}
</body></worldbody></mujoco>"""
FINGER = """<site name="palm" pos="0.02 0.04 -0.06" euler="20 -40 70"/>
  <body name="finger" pos="0.2 0 0.1" euler="10 30 -50"><joint name="bend" axis="1 2 0" pos="0.01 0 0.03"/>
    <inertial pos="0.05 0.01 0" mass="0.5" diaginertia="0.01 0.02 0.02"/>
    <body name="nail" pos="0.1 0 0"><joint name="stretch" type="slide" axis="1 0 1"/>
      <inertial pos="0 0.02 0.01" mass="0.3" diaginertia="0.01 0.01 0.01"/>
      <site name="tip" pos="0.07 -0.02 0.03" euler="-60 15 110"/>
    </body>
  </body>"""
TOOLS = {"first": Site("hand", (0.1, 0.0, 0.0)), "second": Site("hand", (0.0, 0.2, 0.0))}
PLACES = {
    "first": {"pos": (0.0, 0.0, 0.0)},
    "second": {"pos": (1.0, 0.0, 0.0), "rot": tuple(from_euler(0, 0, math.pi / 2).tolist())},
}
SITES = {
    name: {"tool": tool, "pad": Site("finger", (0.05, n * 0.1, -0.04), tuple(from_euler(0.3, n - 0.5, 1.0).tolist()))}
    for n, (name, tool) in enumerate(TOOLS.items())
}
SOME, BACKWARDS = ["pad", "palm", "tool", "tip"], ["second/tool", "first/tool"]
SITE_TERMS = ["site_pose_w", "site_pose_in_site", "site_lin_vel", "site_ang_vel"]
VIEWS = ["site_pose_w", "site_pos_w", "site_quat_w", "site_vel_w", "site_lin_vel_b", "site_ang_vel_b"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hands")
    (folder / "robot.xml").write_text(HAND.format(FINGER))
    (folder / "hand.xml").write_text(HAND.format(""))
    return folder


@pytest.fixture(scope="module")
def env(folder, device):
    """Two robots, and their hands once more as a collection."""
    robots = {name: ArticulationCfg(folder / "robot.xml", sites=SITES[name], **PLACES[name]) for name in TOOLS}
    hands = {name: RigidObjectCfg(folder / "hand.xml", sites={"tool": TOOLS[name]}, **PLACES[name]) for name in TOOLS}
    terms = {}
    for name in SITE_TERMS:
        for asset, other in [("first", "second"), ("second", "first")]:
            seen = {"viewer": other, "viewer_site": "tip"} if name == "site_pose_in_site" else {}
            terms[f"{asset} {name}"] = ObservationTerm(getattr(mdp, name), asset=asset, sites=SOME, **seen)
    in_site = {"first": ("second", "tool", "tool"), "second": ("second", "pad", SOME)}
    in_site["hands"] = ("hands", "second/tool", "first/tool")
    for asset, (viewer, site, sites) in in_site.items():
        terms[f"{asset} seen"] = ObservationTerm(
            mdp.site_pose_in_site, asset=asset, viewer=viewer, viewer_site=site, sites=sites
        )
    for name in ["site_pose_w", "site_lin_vel"]:
        terms[f"hands {name}"] = ObservationTerm(getattr(mdp, name), asset="hands", sites=BACKWARDS)
    env = recording_env(
        EnvCfg(
            scene=robots | {"hands": RigidObjectCollectionCfg(hands)},
            actions={"effort": ActionTerm(mdp.JointEffortAction, asset="second")},
            observations={"policy": ObservationGroup(terms)},
            num_envs=WORLDS,
            device=device,
            dt=0.005,
            decimation=2,
            gravity=(0.0, 0.0, 0.0),
            episode_length_s=math.inf,
            seed=0,
        )
    )
    yield env
    env.close()


def by_term(env, obs):
    places = env.describe()["observations"]["policy"]["terms"]
    return {name: host(obs[:, place["start"] :][:, : place["size"]]) for name, place in places.items()}


def test_fault_52_frames_of_the_same_name_keep_their_own_body_offset_and_order(env):
    terms, hands = by_term(env, env.reset()[0]), env.scene["hands"]
    assert_close(terms["hands site_pose_w"].unflatten(1, (2, 7))[..., :3], [[0.8, 0, 0], [0.1, 0, 0]])
    ids, names = hands.find_sites(BACKWARDS)
    assert names == BACKWARDS
    assert_close(hands.data.site_pos_w.torch[:, ids], [[0.8, 0, 0], [0.1, 0, 0]])
    for name, position in [("second", [0.8, 0, 0]), ("first", [0.1, 0, 0])]:
        robot = env.scene[name]
        assert_close(robot.data.site_pos_w.torch[:, robot.site_names.index("tool")], position, name)
        assert_close(terms[f"{name} site_pose_w"].unflatten(1, (4, 7))[:, SOME.index("tool"), :3], position, name)
    for name in ["first seen", "hands seen"]:
        assert_close(terms[name][:, :3], [0, 0.7, 0], name)
        assert_close(matrix(terms[name][:, 3:]), [[0, 1, 0], [-1, 0, 0], [0, 0, 1]], name)


def test_fault_52_an_offset_frame_swings_about_its_spinning_body(env):
    env.reset()
    second = env.scene["second"]
    # About the hand's origin, so the centre of mass, which is at (-y, x) from it, moves too.
    second.write_root_velocity_to_sim([[-2 * COM[0], -2 * COM[1], 0, 0, 0, 2]] * WORLDS)
    tool = second.site_names.index("tool")
    assert_close(second.data.site_vel_w.torch[:, tool], [0, -0.4, 0, 0, 0, 2])
    assert_close(second.data.site_lin_vel_b.torch[:, tool], [-0.4, 0, 0])
    assert_close(env.observations["policy"]["second site_lin_vel"].raw.reshape(WORLDS, 4, 3)[:, 2], [-0.4, 0, 0])
    assert_close(env.scene["first"].data.site_vel_w.torch, 0.0)


def model_of(file, sites):
    spec = mujoco.MjSpec.from_file(str(file))
    for name, site in sites.items():
        spec.body(site.body).add_site(name=name, pos=site.pos, quat=[site.rot[3], *site.rot[:3]])
    return spec.compile()


def solve(env, folder, n, name):
    """C MuJoCo gets the root and the joints of the scene's robot `n`."""
    s = State(folder / "robot.xml", WORLDS, dt=0.005, decimation=2, episode_steps=1)
    widths = {"joint_q": 9, "joint_qd": 8}
    s.load({key: values[:, : (n + 1) * widths.get(key, 3)] for key, values in env.sim.now().items()})
    return Kinematics(model_of(folder / "robot.xml", SITES[name]), s)


@pytest.fixture(scope="module")
def pairs(env, folder):
    """By term or view, its values and C MuJoCo's while both robots tumble."""
    found, random = collections.defaultdict(list), torch.Generator().manual_seed(0)

    def draw(size):
        return torch.randn(WORLDS, size, generator=random)

    env.reset()
    for name in TOOLS:
        robot = env.scene[name]
        robot.write_root_pose_to_sim(torch.cat([draw(3), torch.nn.functional.normalize(draw(4))], -1))
        robot.write_root_velocity_to_sim(2 * draw(6))
        robot.write_joint_state_to_sim(0.3 * draw(2), draw(2))
    for _ in range(5):
        terms = by_term(env, env.step(draw(2))[0])
        solved = {name: solve(env, folder, n, name) for n, name in enumerate(TOOLS)}
        for (asset, k), other in zip(solved.items(), reversed(solved.values()), strict=True):
            for name in SITE_TERMS:
                actual = terms[f"{asset} {name}"].unflatten(1, (len(SOME), -1))
                viewer = (other, "tip") if name == "site_pose_in_site" else ()
                expected = getattr(kinematics, name)(k, *viewer, sites=SOME)
                found[name].append((frame_of_pose(actual) if "pose" in name else actual, expected))
            robot = env.scene[asset]
            views, order = {name: host(getattr(robot.data, name).torch) for name in VIEWS}, k.sites(robot.site_names)
            views["site_pose_w"], views["site_quat_w"] = (
                frame_of_pose(views["site_pose_w"]),
                matrix(views["site_quat_w"]),
            )
            velocity = torch.cat([k.lin_vel_w, k.ang_vel_w], -1)
            answers = [kinematics.site_pose_w(k), k.pos, k.rot, velocity, k.lin_vel, k.ang_vel]
            for name, expected in zip(VIEWS, answers, strict=True):
                found[f"data.{name}"].append((views[name], expected[:, order]))
        own = kinematics.site_pose_in_site(solved["second"], solved["second"], "pad", SOME)
        found["site_pose_in_site"].append((frame_of_pose(terms["second seen"].unflatten(1, (-1, 7))), own))
    return {name: [torch.cat(side).flatten(1) for side in zip(*values, strict=True)] for name, values in found.items()}


@pytest.mark.parametrize("name", [*SITE_TERMS, *(f"data.{name}" for name in VIEWS)])
def test_fault_52_sites_match_mujoco(name, pairs):
    actual, expected = pairs[name]
    assert (expected.std(0) > 0.1).all(), "The rollout does not exercise the reading."
    assert_rows_close(actual, expected, name)
