"""The terms for gaits, height scans and encoders against the reference, on a G1 that stumbles about on a slope."""

import collections
import math
from unittest import mock

import pytest
import recording
import torch
import warp as wp
from recording import RecordingSimulation, assert_close, assert_independent_uniform, assert_rows_close, host
from reference import gait, kinematics
from terrains import field_of

import warpenv
from warpenv import mdp
from warpenv.core.program import Inline, each
from warpenv.envs.robots import ROBOTS
from warpenv.managers import ObservationTerm, RewardTerm
from warpenv.sensors import GridPattern, RayCasterCfg

WORLDS, STEPS, FEET, TORSO = 64, 60, ".*ankle_roll_link", "torso_link"
UNDER, REACH = ((1.6, 0.8), 0.4), 0.7
POSE = {".*hip_pitch.*": -0.312, ".*knee.*": 0.669, ".*ankle_pitch.*": -0.363, ".*elbow.*": 0.6}
POSE |= {".*shoulder_pitch.*": 0.2, "left_shoulder_roll.*": 0.2, "right_shoulder_roll.*": -0.2}
SCALES = {".*": 0.4386, ".*(hip_pitch|hip_yaw|waist_yaw).*": 0.5475, ".*(hip_roll|knee).*": 0.3507}
SCALES |= {".*wrist_(pitch|yaw).*": 0.0745}
_LEEWAY = {"hip_pitch": (0.3, 0.5), "hip_(roll|yaw)": (0.15, 0.2), "knee": (0.35, 0.6), "ankle_pitch": (0.25, 0.35)}
_LEEWAY |= {"ankle_roll": (0.1, 0.15), "waist_yaw": (0.2, 0.3), "waist_roll": (0.08, 0.08), "waist_pitch": (0.1, 0.2)}
_LEEWAY |= {"shoulder_pitch": (0.15, 0.5), "shoulder_roll": (0.15, 0.2), "shoulder_yaw": (0.1, 0.15)}
_LEEWAY |= {"elbow": (0.15, 0.35), "wrist": (0.3, 0.3)}
SIGMAS = {f".*{joints}.*": (0.05, *moving) for joints, moving in _LEEWAY.items()}

# Each term's name in the task, its weight and keywords there, and the keywords that a second rollout changes.
REWARDS = {
    "track_linear_velocity": ("track_linear", 2.0, {"std": math.sqrt(0.25)}, {"std": 1.3}),
    "track_angular_velocity": ("track_angular", 2.0, {"std": math.sqrt(0.5)}, {"std": 2.5}),
    "upright": ("upright", 1.0, {"bodies": TORSO, "std": math.sqrt(0.2)}, {"std": 0.8}),
    "posture": ("posture", 1.0, {"std": SIGMAS, "running_speed": 1.5}, {"running_speed": 0.6}),
    "body_ang_vel_xy_l2": ("wobble", -0.05, {"bodies": TORSO}, {}),
    "angular_momentum_l2": ("angular_momentum", -0.02, {}, {}),
    "self_collision_cost": ("self_collision", -1.0, {"threshold": 10.0}, {"threshold": 60.0}),
    "feet_clearance": ("foot_clearance", -2.0, {"target_height": 0.1}, {"target_height": 0.04}),
    "feet_swing_height": ("swing_height", -0.25, {"target_height": 0.1}, {"target_height": 0.25}),
    "feet_slip": ("foot_slip", -0.1, {}, {}),
    "soft_landing": ("hard_landing", -1e-5, {}, {}),
    "scan_height_l2": ("height", -3.0, {"target_height": 0.3}, {"target_height": 0.9}),
}
# Each term's group, its name and its scale in the task, and the keywords that the second rollout changes.
OBSERVATIONS = {
    "height_scan": ("critic", "height_scan", 0.2, {"offset": 0.5}),
    "biased_joint_pos_rel": ("policy", "joint_pos", 1.0, {}),
    **{
        name: ("critic", name, 1.0, {})
        for name in ["foot_height", "foot_air_time", "foot_contact", "foot_contact_forces"]
    },
}
COMPARED = [*REWARDS, *OBSERVATIONS, "BiasedJointPositionAction"]
GAIT_TERMS = [*COMPARED, "randomize_encoder_bias", "randomize_common_friction"]


def slope(x, y):
    return 0.12 * x - 0.07 * y


class MeetingSimulation(RecordingSimulation):
    """Also keeps the solver's list of who touches whom after each physics step."""

    def steps(self, count, code, before, after):
        entries, device = self.meetings.entries, self.model.device
        words = wp.array(ptr=entries.ptr, dtype=int, shape=(code.worlds, 8 * entries.shape[1]), device=device)
        self._lists = [words, self.meetings.counts.reshape((code.worlds, 1))]
        self._kept = [wp.zeros((code.worlds, count, live.shape[1]), dtype=int, device=device) for live in self._lists]
        tick = code.at(wp.zeros(code.worlds, dtype=int, device=device))
        copies = [
            each(live.shape[1], f"{code.at(kept, f'{tick} % {count}', 'k')} = {code.at(live, 'k')}")
            for live, kept in zip(self._lists, self._kept, strict=True)
        ]
        return super().steps(count, code, before, [*copies, Inline(f"{tick} = {tick} + 1"), *after])

    def ticks(self):
        ticks, (words, counts) = super().ticks(), (wp.to_torch(kept).cpu() for kept in self._kept)
        for n, raw in enumerate(ticks):
            entries, (worlds, bodies, _) = words[:, n].unflatten(1, (-1, 8)), raw["body_contact_f"].shape
            world, slot = (torch.arange(entries.shape[1]) < counts[:, n]).nonzero().T
            entries = entries[world, slot]
            forces = torch.zeros(worlds, bodies + 1, bodies + 1, 3, dtype=torch.float64)
            second, first, force = entries[:, 7] + 1, entries[:, 3] + 1, host(entries.view(torch.float32)[:, :3])
            forces.index_put_((world, second.long(), first.long()), force, accumulate=True)
            raw["pair_forces"] = forces - forces.transpose(1, 2)
            totals = raw["pair_forces"][:, 1:].sum(2)
            assert_rows_close(totals.flatten(1), raw["body_contact_f"].flatten(1), "the list's forces by body")
        return ticks


@pytest.fixture(scope="module")
def built(device):
    cfg = warpenv.make_cfg("G1Rough", num_envs=WORLDS, device=device, terrain=field_of(slope), autoreset=False, seed=0)
    cfg.sensors["under"] = RayCasterCfg(GridPattern(*UNDER), max_distance=REACH)
    cfg.rewards["height"] = RewardTerm(mdp.scan_height_l2, -3.0, sensor="under", target_height=0.3)
    cfg.observations["policy"].terms["joint_pos"] = ObservationTerm(mdp.biased_joint_pos_rel)  # Without its noise.
    del cfg.events["push"]
    with mock.patch.object(recording, "RecordingSimulation", MeetingSimulation):
        env = recording.recording_env(cfg)
    yield env, env.snapshot()
    env.close()


@pytest.fixture
def env(built):
    built[0].restore(built[1])
    return built[0]


def random_commands(random):
    """From well below the pace of standing to well above that of running."""
    return torch.randn(WORLDS, 3, generator=random) * 10 ** (2.5 * torch.rand(WORLDS, 1, generator=random) - 2.2)


def rollout(env, changed):
    """By term, its values and the reference's over a rollout with partial resets, and what that rollout reached."""
    found, seen, random = collections.defaultdict(list), collections.Counter(), torch.Generator().manual_seed(0)
    places, command = env.describe()["observations"], env.commands["base_velocity"]
    settings = {"dt": 0.005, "decimation": 4, "episode_steps": 1000, "pose": POSE}
    s = gait.Walker(ROBOTS / "g1.xml", WORLDS, ground=slope, feet=FEET, soles=".*_foot", **settings)
    env.events["reset_base"].set(z=(-0.02, 0.06))
    if changed:
        for label, _, _, params in REWARDS.values():
            env.rewards[label].set(**params)
        for group, label, _, params in OBSERVATIONS.values():
            env.observations[group][label].set(**params)

    def observe(obs):
        def read(group, label):
            place = places[group]["terms"][label]
            return host(obs[group][:, place["start"] :][:, : place["size"]])

        for name, (group, label, scale, params) in OBSERVATIONS.items():
            found[name].append((read(group, label) / scale, getattr(gait, name)(s, **params if changed else {})))
        for name, label in [("site_lin_vel", "base_lin_vel"), ("site_ang_vel", "base_ang_vel")]:
            found[name].append((read("critic", label), getattr(kinematics, name)(s.kinematics, "imu")))

    obs = env.reset(seed=int(changed))[0]
    s.com, s.bias = env.sim.rows(env.sim.model.body_com), host(env.state["encoder_bias"])
    s.under, s.reach = UNDER, REACH
    s.reset(torch.ones(WORLDS, dtype=torch.bool), env.sim.now())
    observe(obs)
    vigour = torch.linspace(0.05, 1.2, WORLDS)[:, None]
    lean = vigour * torch.randn(env.action_space.shape, generator=random)
    for step in range(1, STEPS + 1):
        action = lean + vigour * torch.randn(env.action_space.shape, generator=random)
        command.value.copy_(random_commands(random))
        s.command = host(command.value)
        obs = env.step(action)[0]
        ticks = env.sim.ticks()
        s.advance(host(action), ticks)
        target = gait.BiasedJointPositionAction(s, s.per_joint(SCALES) * s.action)
        found["BiasedJointPositionAction"].append((ticks[0]["joint_target_q"][:, -29:], target))
        margins = s.scan(*UNDER) - REACH
        for name, (label, weight, params, changes) in REWARDS.items():
            term, expected = env.rewards[label], getattr(gait, name)(s, **params | (changes if changed else {}))
            # Rounding decides whether a ray that ends at the very surface hits it.
            rows = (margins.abs() > 1e-5).all(-1) if name == "scan_height_l2" else slice(None)
            found[name].append((host(term.raw)[rows], expected[rows]))
            found[f"paid {name}"].append((host(term.value) / (weight * s.step_dt), host(term.raw)))
        observe(obs)
        linear, angular = s.momenta
        size = linear.norm(dim=-1).sum(1, keepdim=True).clamp(min=1)
        found["angular momentum"].append((angular / size, s.kinematics.angular_momentum / size))
        moving, hits = s.pace > 0.05, (margins < 0).double().mean(-1)
        cases = {
            "landings": s.landed.any(-1) & moving,
            "landings while told to stand": s.landed.any(-1) & ~moving,
            "landings from 5 cm": (s.landed & (s.flight_peak > 0.05)).any(-1) & moving,
            "starts on the ground": (s.touches & ~s.landed).any(-1) & (s.length == 1) & moving,
            "slips": (s.touches & (s.sole_speed > 0.2)).any(-1) & moving,
            "running": s.pace > 1.5,
            "brief self-contacts": (s.self_forces > 10).any(-1) & (s.self_forces == 0).any(-1),
            "lasting self-contacts": (s.self_forces > 60).all(-1),
            "light self-contacts": ((s.self_forces > 0) & (s.self_forces < 10)).any(-1),
            "feet that touch only the robot": (s.contact_f[:, s.feet].any(-1) & ~s.touches).any(-1),
            "scans that miss": hits == 0,
            "scans that partly miss": (hits > 0) & (hits < 1),
            "scans that hit": hits == 1,
        }
        seen.update({case: int(worlds.sum()) for case, worlds in cases.items()})
        if step % 12 == 0:
            mask = torch.rand(WORLDS, generator=random) < 0.4
            seen["resets in flight"] += int((s.peak[mask] > 0.02).sum())
            obs = env.reset(options={"reset_mask": mask})[0]
            s.reset(mask, env.sim.now())
            observe(obs)
    columns = {name: [torch.cat(side).double() for side in zip(*pairs, strict=True)] for name, pairs in found.items()}
    return {name: [side.reshape(len(side), -1) for side in sides] for name, sides in columns.items()}, seen


@pytest.fixture(scope="module", params=["task", "changed"])
def run(built, request):
    env, snapshot = built
    env.restore(snapshot)
    return request.param, *rollout(env, request.param == "changed")


# The default widths are the roots of 0.2 and 0.5 to four digits, which moves these rewards by up to 2.2e-5 and 0.7e-5.
TOLERANCES = {("task", "upright"): 3.2e-5, ("task", "track_angular_velocity"): 1.7e-5}


@pytest.mark.parametrize("name", [*COMPARED, "site_lin_vel", "site_ang_vel"])
def test_a_term_matches_the_reference(name, run):
    kind, pairs, _ = run
    actual, expected = pairs[name]
    assert (expected.std(0) > 0.01).all(), "The rollout does not exercise the term."
    assert_rows_close(actual, expected, name, TOLERANCES.get((kind, name), 1e-5))


def test_the_references_angular_momentum_is_mujocos(run):
    """In metres, as a share of the bodies' momenta: MuJoCo places the bodies anew, without the rounding of float32."""
    reference, expected = run[1]["angular momentum"]
    assert (expected.std(0) > 0.01).all()
    assert_close(reference, expected)


def test_the_task_pays_each_reward_by_its_weight(run):
    for name in REWARDS:
        assert_close(*run[1][f"paid {name}"], name)


def test_the_rollout_reaches_every_case(run):
    assert min(run[2].values()) >= 3, run[2]


def test_a_biased_action_can_leave_out_the_default_pose(env):
    s = gait.Walker(ROBOTS / "g1.xml", WORLDS, ground=slope, feet=FEET, soles=None, dt=1, decimation=1, episode_steps=1)
    env.actions["joint_pos"].set(use_default_offset=False)
    env.reset(seed=0)
    s.bias = host(env.state["encoder_bias"])
    action = torch.randn(env.action_space.shape, generator=torch.Generator().manual_seed(0))
    env.step(action)
    expected = gait.BiasedJointPositionAction(s, s.per_joint(SCALES) * action, use_default_offset=False)
    assert_close(env.sim.ticks()[0]["joint_target_q"][:, -29:], expected)


def frictions(env):
    """Of the feet's colliders, and of all other shapes."""
    model, feet = env.sim.model, env.scene["robot"].find_bodies(FEET)[0]
    mu, bodies = env.sim.rows(model.shape_material_mu), env.sim.rows(model.shape_body)[0]
    on_feet = torch.isin(bodies, torch.tensor(feet))
    assert on_feet.sum() >= 14
    return mu[:, on_feet], mu[:, ~on_feet]


def test_each_encoder_draws_its_own_bias_and_the_feet_share_one_friction(env):
    units, others = [], frictions(env)[1]
    for seed in range(2048 // WORLDS):
        env.reset(seed=seed)
        feet, rest = frictions(env)
        assert (feet == feet[:, :1]).all() and torch.equal(rest, others)
        units.append(torch.cat([(feet[:, :1] - 0.3) / 0.9, (host(env.state["encoder_bias"]) + 0.015) / 0.03], -1))
    assert (others == others[0]).all()
    assert_independent_uniform(torch.cat(units))


def test_a_bias_and_a_friction_replace_the_last_and_outlive_episodes(env):
    env.events["encoder_bias"].set(bias_range=(0.2, 0.2))
    env.events["friction"].set(friction_range=(0.45, 0.45))
    for seed in (0, 1, None):
        env.reset(seed=seed)
        assert_close(env.state["encoder_bias"], 0.2)
        assert_close(frictions(env)[0], 0.45)
