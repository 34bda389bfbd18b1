"""Every event of the library: what it writes against the reference, and the motion that follows on both solvers."""

import dataclasses
import math
import types

import pytest
import torch
from recording import assert_close, assert_independent_uniform, host, recording_env
from reference import events
from reference.rotations import from_euler, matrix, roll_of, rotate, yaw_of
from reference.state import tensor

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg, RigidObjectCfg, RigidObjectCollectionCfg
from warpenv.managers import (
    ActionTerm,
    CommandTerm,
    EventTerm,
    ObservationGroup,
    ObservationTerm,
    RewardTerm,
    TerminationTerm,
)

DT, G, TILT = 0.005, 9.81, from_euler(0.4, -0.3, 0.8)
_ROTOR = '<body name="{0}"><joint name="{0}" {1}/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>'
_ROTORS = "".join(_ROTOR.format(name, 'range="-1 1"') for name in "abcdef") + _ROTOR.format("idler", "")
FILES = {
    "rig": f"""<compiler angle="radian"/>
        <worldbody><body name="base" pos="0 0 1">{_ROTORS}</body></worldbody>
        <tendon><fixed name="cord" stiffness="4" damping="0.2" range="-1.5 1.5">
        <joint joint="b" coef="2"/></fixed></tendon>""",
    "ghost": """<worldbody><body name="ghost" pos="1 2 30"><freejoint/>
        <inertial pos="0 0 0" mass="2" diaginertia="0.3 0.4 0.5"/></body></worldbody>""",
    "crate": """<worldbody><body name="crate" pos="0 0 0.06"><freejoint/>
        <geom type="box" size="0.2 0.15 0.05" pos="0 0 -0.01" mass="1"/></body></worldbody>""",
    "rock": """<asset><mesh name="rock" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>
        <worldbody><body name="rock" pos="0 0 1"><freejoint/><geom type="mesh" mesh="rock"/></body></worldbody>""",
}

_XYZ = {"x": (0.1, 0.3), "y": (-0.4, -0.1), "z": (-0.2, 0.5)}
_RPY = {"roll": (-0.2, 0.6), "pitch": (-0.9, 0.3), "yaw": (-2.0, 1.0)}
_KICK = {"vx": (0, 1), "vy": (-2, -1), "vz": (0.5, 3), "wx": (-1, 2), "wy": (0.1, 0.2), "wz": (-3, -2)}
_LIMITS = {"lower_limit_range": (-0.3, 0.2), "upper_limit_range": (-0.4, -0.1)}
_GAINS = {"stiffness_range": (0.5, 2.0), "damping_range": (0.25, 3.0)}
# Where each event acts, the ranges that test it, and the draw with which it changes nothing.
EVENTS = {
    "reset_root_state_uniform": ({"asset": "drone"}, _XYZ | _RPY | _KICK, 0),
    "reset_body_state_uniform": ({"asset": "swarm", "bodies": ["third", "first"]}, _XYZ | _RPY | _KICK, 0),
    "reset_root_state_with_random_orientation": ({"asset": "die"}, _XYZ | _KICK, 0),
    "reset_joints_by_offset": ({"joints": "a|b"}, {"position_range": (-0.3, 0.4), "velocity_range": (-1, 2)}, 0),
    "reset_joints_by_scale": ({"joints": "c|d"}, {"position_range": (0.5, 2), "velocity_range": (-1, 3)}, 1),
    "reset_joints_within_limits_range": (
        {"joints": "e|f"},
        {"position_range": (-0.5, 0.7), "velocity_range": (1, 2)},
        0,
    ),
    "push_by_setting_velocity": ({"asset": "crate"}, _KICK, 0),
    "apply_external_force_torque": ({"asset": "drone"}, {"force_range": (-2, 5), "torque_range": (0.1, 0.4)}, 0),
    "randomize_rigid_body_mass": ({"asset": "drone"}, {"mass_range": (0.5, 1.5)}, 1),
    "randomize_rigid_body_com": ({"asset": "drone"}, _XYZ, 0),
    "randomize_rigid_body_inertia": ({"asset": "drone"}, {"scale_range": (0.5, 3.0)}, 1),
    "randomize_rigid_body_material": ({"asset": "crate"}, {"friction_range": (0.2, 0.7)}, 1),
    "randomize_rigid_body_scale": ({"asset": "crate"}, {"scale_range": (0.5, 2.0)}, 1),
    "randomize_rigid_body_collider_offsets": ({"asset": "crate"}, {"rest_offset_range": (0.01, 0.03)}, 0),
    "randomize_actuator_gains": ({"joints": "a|c"}, _GAINS, 1),
    "randomize_joint_parameters": (
        {"joints": "a|e", "operation": "add"},
        {"friction_range": (0.1, 0.5), "armature_range": (0.05, 0.2)} | _LIMITS,
        0,
    ),
    "randomize_fixed_tendon_parameters": (
        {"operation": "add"},
        _GAINS | {"rest_length_range": (-0.2, 0.3)} | _LIMITS,
        0,
    ),
    "randomize_physics_scene_gravity": ({}, _XYZ, 0),
    "reset_scene_to_default": ({"mode": "interval", "interval_range_s": (1e3, 1e3)}, {}, 0),
}
DRAWING = [name for name, (_, ranges, _) in EVENTS.items() if ranges]


@pytest.fixture(scope="module")
def cfg(tmp_path_factory, device):
    folder = tmp_path_factory.mktemp("bodies")
    for name, text in FILES.items():
        (folder / f"{name}.xml").write_text(f"<mujoco>{text}</mujoco>")
    drives = ImplicitActuatorCfg("[a-f]", stiffness=20.0, damping=0.5, velocity_limit=5.0)
    start = {"joint_pos": {"c": 0.2, "d": -0.3}, "joint_vel": {"b": 0.25, "c": 0.5, "d": -1.0}}
    ghost = RigidObjectCfg(folder / "ghost.xml", rot=tuple(TILT.tolist()), lin_vel=(0.3, 0.0, -0.2))
    return EnvCfg(
        scene={
            "rig": ArticulationCfg(folder / "rig.xml", actuators=[drives], soft_joint_pos_limit_factor=0.9, **start),
            "drone": ghost,
            "die": ghost,
            "swarm": RigidObjectCollectionCfg(dict.fromkeys(["first", "second", "third"], ghost)),
            "crate": RigidObjectCfg(folder / "crate.xml"),
        },
        actions={"torque": ActionTerm(mdp.JointEffortAction, joints="a|b", scale=10.0)},
        observations={"policy": ObservationGroup({"time": ObservationTerm(mdp.current_time_s)})},
        events={
            name: EventTerm(getattr(mdp, name), **where, **dict.fromkeys(ranges, (neutral, neutral)))
            for name, (where, ranges, neutral) in EVENTS.items()
        },
        device=device,
        solver="fused",
        dt=DT,
        decimation=1,
        episode_length_s=math.inf,
        seed=0,
    )


GEOMETRY = ["randomize_rigid_body_scale", "randomize_rigid_body_collider_offsets"]


class Bench:
    """An env whose events change nothing until `fix` or `draw` gives them ranges."""

    def __init__(self, cfg, **settings):
        if settings["solver"] == "fused":
            settings["events"] = {name: term for name, term in cfg.events.items() if name not in GEOMETRY}
        self.env = recording_env(dataclasses.replace(cfg, **settings))
        self._built, self.nominal = self.env.snapshot(), self.measure()

    def fresh(self):
        self.env.restore(self._built)
        return self

    def draw(self, name, **settings):
        self.env.events[name].set(**settings)
        self.env.reset()
        return self.measure()

    def fix(self, name, **values):
        return self.draw(name, **{key: x if isinstance(x, str) else (x, x) for key, x in values.items()})

    def run(self, steps, action=0.0):
        for _ in range(steps):
            self.env.step(torch.full(self.env.action_space.shape, action))
        return self.measure()

    def measure(self):
        """Newton's own arrays, with a column per body, per DOF, or for the only shape, tendon or gravity."""
        sim, worlds = self.env.sim, self.env.num_envs
        arrays = {"vel": sim.state.body_qd, "q": sim.state.joint_q, "qd": sim.state.joint_qd}
        names = (
            "mass=body_mass com=body_com inertia=body_inertia kp=joint_target_ke kd=joint_target_kd "
            "friction=joint_friction armature=joint_armature lower=joint_limit_lower upper=joint_limit_upper "
            "mu=shape_material_mu size=shape_scale margin=shape_margin gravity=gravity"
        )
        arrays |= {key: getattr(sim.model, name) for key, name in (pair.split("=") for pair in names.split())}
        arrays |= {"tendon_k": sim.model.mujoco.tendon_stiffness, "tendon_d": sim.model.mujoco.tendon_damping}
        found = {key: sim.rows(array) for key, array in arrays.items()}
        found["q"], found["qd"] = found["q"][:, :7], found["qd"][:, :7]
        found["pos"], quat = sim.rows(sim.state.body_q).split([3, 4], -1)
        turn = matrix(TILT).T @ matrix(quat)
        found["turn"] = torch.stack([roll_of(turn), -turn[..., 2, 0].asin(), yaw_of(turn)], -1)
        found["turn"][:, :8] = found["turn"][:, self.body("die")] = found["vel"][:, :8] = found["pos"][:, :8] = 0
        found["shape_pos"] = sim.rows(sim.model.shape_transform)[..., :3]
        found["shortest"], found["longest"] = sim.rows(sim.model.mujoco.tendon_range).unbind(-1)
        found["rest_length"] = sim.rows(sim.model.mujoco.tendon_springlength).mean(-1)
        composer = self.env.scene["drone"].permanent_wrench_composer
        found["wrench"] = host(torch.cat([composer.out_force_b.torch, composer.out_torque_b.torch], -1))
        assert all(len(values) == worlds for values in found.values())
        return found

    def body(self, asset):
        return next(iter(self.env.scene[asset].elements["body"].values()))

    def expect(self, name, **draws):
        """All that `measure` finds once the event has made these draws."""
        term, (where, _, _) = self.env.events[name], EVENTS[name]
        ids = term.ids or [self.body(term.params["asset"])]
        columns = {key: ids if values.shape[1] > 1 else [0] for key, values in self.nominal.items()}
        own = {key: values[:, [c for c in columns[key] if c < values.shape[1]]] for key, values in self.nominal.items()}
        nominal = types.SimpleNamespace(soft_factor=0.9, speed_limit=5.0, **own)
        operation = {"operation": where["operation"]} if "operation" in where else {}
        expected = {key: values.clone() for key, values in self.nominal.items()}
        for key, values in getattr(events, name)(nominal, **operation | draws).items():
            expected[key][:, columns[key]] = values
        return expected


def assert_all_close(found, expected):
    for key, values in expected.items():
        assert_close(found[key], values, key)


@pytest.fixture(scope="module")
def crowd(cfg):
    return Bench(cfg, num_envs=2048, solver="mujoco")


@pytest.fixture(scope="module", params=["fused", "mujoco"])
def pair(cfg, request):
    return Bench(cfg, num_envs=2, solver=request.param)


@pytest.mark.parametrize("name", DRAWING)
def test_an_event_with_fixed_ranges_matches_the_reference_and_never_accumulates(name, crowd):
    crowd.fresh()
    for end in (0, 1, 1):
        draws = {key: bounds[end] for key, bounds in EVENTS[name][1].items()}
        assert_all_close(crowd.fix(name, **draws), crowd.expect(name, **draws))


@pytest.mark.parametrize("name", DRAWING)
def test_an_event_fills_its_ranges_independently(name, crowd):
    ranges = EVENTS[name][1]
    found = crowd.fresh().draw(name, **ranges)
    low, high = (crowd.expect(name, **{key: bounds[end] for key, bounds in ranges.items()}) for end in (0, 1))
    units = [((found[key] - low[key]) / (high[key] - low[key]))[:, (high[key] != low[key])[0]] for key in found]
    unit = torch.cat(units, -1)
    if name.endswith(("mass", "inertia", "body_scale")):  # One factor acts on several numbers.
        assert_close(unit, unit[:, :1], tolerance=1e-4)
        unit = unit[:, :1]
    assert_independent_uniform(unit)


@pytest.mark.parametrize(
    "name", ["reset_joints_by_offset", "reset_joints_by_scale", "reset_joints_within_limits_range"]
)
@pytest.mark.parametrize("draw", [-20.0, 20.0])
def test_joint_resets_keep_within_the_soft_limits(name, draw, crowd):
    draws = {"position_range": draw, "velocity_range": draw}
    assert_all_close(crowd.fresh().fix(name, **draws), crowd.expect(name, **draws))


def test_infinite_ends_stand_for_the_limits(crowd):
    ranges = {"position_range": (-math.inf, math.inf), "velocity_range": (1.0, math.inf)}
    found = crowd.fresh().draw("reset_joints_within_limits_range", **ranges)
    assert_independent_uniform(torch.cat([found["q"][:, 4:6] / 1.8 + 0.5, (found["qd"][:, 4:6] - 1) / 4], -1))


def test_random_orientations_are_all_equally_likely(crowd):
    crowd.fresh().env.reset()
    rotations = matrix(host(crowd.env.scene["die"].data.root_quat_w.torch)).flatten(1)
    assert rotations.mean(0).abs().max() < 0.064 and (rotations.square().mean(0) - 1 / 3).abs().max() < 0.033


@pytest.mark.parametrize("operation", ["scale", "add", "abs"])
@pytest.mark.parametrize("name", ["randomize_rigid_body_mass", "randomize_actuator_gains"])
def test_operations_start_from_the_nominal_value(name, operation, crowd):
    draws = dict.fromkeys(EVENTS[name][1], 1.5) | {"operation": operation}
    assert_all_close(crowd.fresh().fix(name, **draws), crowd.expect(name, **draws))


def test_distributions_have_their_moments_and_keep_masses_positive(crowd):
    def masses(distribution, bounds):
        settings = {"distribution": distribution, "mass_range": bounds, "operation": "abs"}
        return crowd.fresh().draw("randomize_rigid_body_mass", **settings)["mass"][:, [crowd.body("drone")]]

    assert_independent_uniform((masses("log_uniform", (0.1, 10.0)) / 0.1).log() / math.log(100))
    z = (masses("gaussian", (5.0, 0.5)) - 5.0) / 0.5
    assert z.mean().abs() < 0.11 and abs(z.std() - 1) < 0.08 and abs((z**4).mean() - 3) < 1.1
    assert masses("gaussian", (1.0, 2.0)).min() == pytest.approx(2e-3)


def test_the_bodies_of_a_world_share_one_shift_of_the_centre_of_mass(cfg):
    events = {"com": EventTerm(mdp.randomize_rigid_body_com, asset="swarm", x=(0.0, 1.0), y=(0.0, 1.0))}
    env = ManagerBasedEnv(dataclasses.replace(cfg, num_envs=2048, solver="mujoco", events=events))
    shifts = host(env.scene["swarm"].data.body_com_pos_b.torch)[..., :2]
    assert torch.equal(shifts, shifts[:, :1].expand(-1, 3, -1))
    assert_independent_uniform(shifts[:, 0])


@pytest.mark.parametrize("distribution", ["log_uniform", "gaussian"])
def test_successive_draws_are_independent_in_every_distribution(distribution, crowd):
    ranges = dict.fromkeys(_GAINS, (1.0, 2.0))
    found = crowd.fresh().draw("randomize_actuator_gains", distribution=distribution, **ranges)
    gains = torch.cat([found["kp"][:, [0, 2]], found["kd"][:, [0, 2]]], -1)
    assert gains.min() >= 0 and (gains.T.corrcoef() - torch.eye(4)).abs().max() < 0.12


def test_a_parameter_without_a_range_stays_as_it_is(crowd):
    name = "randomize_joint_parameters"
    draws = dict.fromkeys(EVENTS[name][1], 0.2)
    crowd.fresh().fix(name, **draws)
    found = crowd.fix(name, friction_range=math.inf, lower_limit_range=math.inf, upper_limit_range=0.1)
    assert_all_close(found, crowd.expect(name, **draws | {"upper_limit_range": 0.1}))


def test_an_interval_brings_the_whole_scene_back_to_its_default(pair):
    pair.fresh().env.events["reset_scene_to_default"].set(interval_range_s=(4 * DT, 4 * DT))
    pair.fix("reset_root_state_uniform", x=1.0, yaw=0.5)
    assert (pair.run(3, action=1.0)["q"][:, :2] > 1e-3).all()
    assert_all_close(pair.run(1), pair.nominal | events.reset_scene_to_default(None))


def test_mass_inertia_gravity_and_wrench_set_the_acceleration(pair):
    pair.fresh().fix("randomize_rigid_body_mass", mass_range=2.0)
    pair.fix("randomize_rigid_body_inertia", scale_range=1.5)
    pair.fix("randomize_physics_scene_gravity", x=1.0, y=-2.0, z=3.0)
    before = pair.fix("apply_external_force_torque", force_range=8.0, torque_range=3.0)
    acceleration = (pair.run(1)["vel"] - before["vel"])[:, pair.body("drone")] / DT
    linear = rotate(matrix(TILT), tensor([8.0 / 4.0] * 3)) + tensor([1.0, -2.0, 3.0 - G])
    angular = rotate(matrix(TILT), 3.0 / (2.0 * 1.5 * tensor([0.3, 0.4, 0.5])))
    assert_close(acceleration, torch.cat([linear, angular]), tolerance=2e-3)


def test_a_body_spins_about_its_shifted_centre_of_mass(pair):
    spin = rotate(matrix(TILT), tensor([0.0, 0.0, 2.0])).tolist()
    pair.fresh().fix("reset_root_state_uniform", **dict(zip(["wx", "wy", "wz"], spin, strict=True)))
    pair.fix("randomize_rigid_body_com", x=0.1)
    pos = pair.run(50)["pos"]
    orbit = rotate(matrix(TILT), 0.1 * tensor([1 - math.cos(0.5), -math.sin(0.5), 0.0]))
    assert_close(pos[:, pair.body("drone")] - pos[:, pair.body("swarm")], orbit, tolerance=5e-4)


def test_gains_armature_friction_and_tendons_set_the_joints_acceleration(pair):
    pair.fresh().fix("reset_joints_by_offset", position_range=0.3, velocity_range=2.0)
    pair.fix("randomize_actuator_gains", stiffness_range=2.0, damping_range=3.0)
    pair.fix("randomize_joint_parameters", friction_range=4.0, armature_range=0.15)
    before = pair.fix(
        "randomize_fixed_tendon_parameters", stiffness_range=6.0, damping_range=0.3, rest_length_range=0.2
    )
    acceleration = (pair.run(1)["qd"] - before["qd"])[:, :2] / DT
    a = (-40 * 0.3 - 1.5 * 2.0 - 4.0) / (0.25 + 0.15 + DT * 1.5)
    b = (-20 * 0.3 - 0.5 * 2.25 - 2 * (10 * (0.6 - 0.2) + 0.5 * 4.5)) / (0.25 + DT * (0.5 + 4 * 0.5))
    assert_close(acceleration, [a, b], tolerance=1e-3)


@pytest.mark.parametrize("side", [-1.0, 1.0])
def test_joints_and_tendons_stop_at_their_drawn_limits(side, pair):
    pair.fresh().fix("randomize_joint_parameters", lower_limit_range=0.9, upper_limit_range=-0.8)
    pair.fix("randomize_fixed_tendon_parameters", lower_limit_range=1.2, upper_limit_range=-1.4)
    assert_close(pair.run(60, action=side)["q"][:, :2], [0.2, 0.05] if side > 0 else [-0.1, -0.15], tolerance=4e-3)


def test_a_pushed_crate_slides_as_far_as_its_friction_allows(pair):
    pair.fresh().fix("randomize_rigid_body_material", friction_range=0.3)
    pair.fix("push_by_setting_velocity", vx=1.0)
    slide = pair.run(90)["pos"][:, pair.body("crate"), 0]
    assert slide.tolist() == pytest.approx([1.0 / (2 * 0.3 * G)] * 2, rel=0.03)


@pytest.mark.parametrize(("scale", "margin"), [(0.5, 0.0), (6.0, 0.0), (1.0, 0.02)])
def test_a_crate_rests_at_the_height_of_its_size_and_margin(scale, margin, cfg):
    pair = Bench(cfg, num_envs=2, solver="mujoco")
    pair.env.events["randomize_rigid_body_scale"].scale_range = (scale, scale)
    pair.env.events["randomize_rigid_body_collider_offsets"].rest_offset_range = (margin, margin)
    pair.env.reset(options={"env_ids": [1]})
    height = torch.tensor([0.06, 0.06 * scale + margin], dtype=torch.float64)
    pose = torch.tensor([[0.0, 0.0, z + 0.005, 0.0, 0.0, 0.0, 1.0] for z in height.tolist()], device=pair.env.device)
    pair.env.scene["crate"].write_root_pose_to_sim(pose)
    assert_close(pair.run(50)["pos"][:, pair.body("crate"), 2], height, tolerance=5e-4)


GOALS = {"velocity": CommandTerm(mdp.UniformVelocityCommand), "pose": CommandTerm(mdp.UniformPoseCommand)}
_MASS, _OPEN = mdp.randomize_rigid_body_mass, {"open_command": 1.0, "close_command": 0.0}
REFUSED = [
    (ActionTerm(mdp.JointPositionToLimitsAction), "'idler' has no position limits"),
    (ActionTerm(mdp.EMAJointPositionToLimitsAction, joints="a", alpha=1.5), "alpha must be from 0 to 1"),
    (ActionTerm(mdp.JointPositionAction), "'idler' cannot follow a position"),
    (ActionTerm(mdp.BinaryJointVelocityAction, **_OPEN), "'idler' cannot follow a velocity"),
    (ActionTerm(mdp.NonHolonomicAction, joints="a|b"), "the x slide, the y slide and the yaw hinge"),
    (CommandTerm(mdp.UniformVelocityCommand, rel_heading_envs=1.0), "needs a range of yaw rates"),
    (CommandTerm(mdp.UniformVelocityCommand, heading=(0, 1), ang_vel_z=(-1, 1)), "without rel_heading_envs"),
    (CommandTerm(mdp.UniformPoseCommand, pos_x=(1, 0)), r"pos_x must be \(low, high\)"),
    (RewardTerm(mdp.joint_pos_limits_penalty_ratio, 1.0, joints="a", threshold=1.0), "threshold must be below 1"),
    (RewardTerm(mdp.joint_vel_limits, 1.0, joints="idler"), "velocity_limit"),
    (RewardTerm(mdp.track_lin_vel_xy_exp, 1.0, std=0.0), "std must be positive"),
    (RewardTerm(mdp.track_ang_vel_z_exp, 1.0, command="pose"), "'pose' has 7 numbers"),
    (RewardTerm(mdp.position_command_error, 1.0, command="pose"), "must select one body"),
    (TerminationTerm(mdp.bad_orientation, limit_angle=60), "in radians"),
    (TerminationTerm(mdp.command_resample), "no resampling_time_range"),
    (TerminationTerm(mdp.joint_pos_out_of_manual_limit, bounds=(1, -1)), "in that order"),
    (EventTerm(mdp.reset_joints_by_offset, position_range=(0, math.inf)), "position_range must be finite"),
    (EventTerm(mdp.reset_joints_within_limits_range, position_range=(0, math.inf)), "'idler' has no limit"),
    (EventTerm(_MASS, mass_range=(0, 2), distribution="log_uniform"), "positive for a log-uniform draw"),
    (EventTerm(_MASS, mass_range=(1, -1), distribution="gaussian"), "standard deviation"),
    (EventTerm(_MASS, mass_range=(-1, 1)), 'unless operation="add"'),
    (EventTerm(mdp.randomize_joint_parameters, friction_range=(0.5, 2)), "would scale a value of 0"),
    (EventTerm(mdp.randomize_actuator_gains), "No range is given"),
    (EventTerm(mdp.randomize_rigid_body_inertia, scale_range=(0, 1)), "scale_range must be positive"),
    (EventTerm(mdp.randomize_rigid_body_material, friction_range=(-1, 1)), "zero or more"),
]


@pytest.mark.parametrize(("term", "complaint"), REFUSED, ids=[complaint for _, complaint in REFUSED])
def test_settings_that_would_mislead_are_refused_by_name(term, complaint, cfg):
    stage = type(term).__name__.removesuffix("Term").lower() + "s"
    with pytest.raises(ValueError, match=rf"^{stage}\.wrong: .*{complaint}"):
        ManagerBasedEnv(
            dataclasses.replace(cfg, **{"num_envs": 1, "commands": GOALS, "events": {}, stage: {"wrong": term}})
        )


def test_a_misleading_range_is_refused_on_a_running_env_too(crowd):
    term = crowd.fresh().env.events["randomize_rigid_body_mass"]
    with pytest.raises(ValueError, match="positive for a log-uniform draw"):
        term.set(distribution="log_uniform", mass_range=(0.0, 2.0))
    crowd.env.reset()
    assert_all_close(crowd.measure(), crowd.nominal)


def test_scaling_a_mesh_is_refused(cfg):
    scene = {"rig": cfg.scene["rig"], "rock": RigidObjectCfg(cfg.scene["rig"].source.with_name("rock.xml"))}
    scale = EventTerm(mdp.randomize_rigid_body_scale, asset="rock", scale_range=(0.5, 2.0))
    with pytest.raises(ValueError, match="'rock' collides through a mesh"):
        ManagerBasedEnv(dataclasses.replace(cfg, num_envs=1, solver="mujoco", scene=scene, events={"scale": scale}))
