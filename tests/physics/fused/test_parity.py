"""One step of the fused solver equals C MuJoCo's: state, body poses and velocities, joint wrenches, contact forces."""

import copy

import mujoco
import newton
import numpy as np
import pytest
import warp as wp
from fused_oracle import (
    GYMNASIUM,
    OURS,
    SCENES,
    assert_close,
    assert_matches,
    build,
    compare,
    compile_file,
    edited,
    rollout,
    stack,
    step_errors,
)

from warpenv.physics.fused import SolverFused

pytestmark = pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")

ROWS = {
    "limit": mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT,
    "contact": mujoco.mjtConstraint.mjCNSTR_CONTACT_PYRAMIDAL,
    "frictionless contact": mujoco.mjtConstraint.mjCNSTR_CONTACT_FRICTIONLESS,
    "friction": mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF,
    "tendon limit": mujoco.mjtConstraint.mjCNSTR_LIMIT_TENDON,
    "tendon friction": mujoco.mjtConstraint.mjCNSTR_FRICTION_TENDON,
}

pytestmark = pytest.mark.optimised(False)  # Each scene takes a single step.


def active(want, kind):
    """The share of the states in which a row of this kind exerts a force."""
    return (want.rows[:, int(ROWS[kind])] > 0).mean()


@pytest.mark.parametrize(
    ("path", "kinds"),
    [
        (OURS / "cartpole.xml", ["limit"]),
        (OURS / "ant.xml", ["limit", "contact"]),
        (OURS / "go2.xml", ["limit", "contact"]),
        (OURS / "humanoid.xml", ["limit", "contact", "frictionless contact"]),
        (OURS / "g1.xml", ["limit", "contact", "frictionless contact"]),
        (GYMNASIUM / "hopper.xml", ["limit", "contact"]),
        (GYMNASIUM / "walker2d.xml", ["limit", "contact"]),
        (GYMNASIUM / "half_cheetah.xml", ["limit", "contact"]),
        (GYMNASIUM / "humanoid.xml", ["limit", "contact", "frictionless contact"]),
        (GYMNASIUM / "reacher.xml", ["limit"]),
        (GYMNASIUM / "inverted_double_pendulum.xml", ["limit"]),
    ],
    ids=lambda value: "" if isinstance(value, list) else f"{value.parent.name}/{value.stem}",
)
def test_robots(device, path, kinds):
    comparison, want = compare(path, device)
    assert all(active(want, kind) > 0.02 for kind in kinds)
    assert_matches(comparison)


def test_tendons_friction_drives_and_contacts_between_shapes(device):
    comparison, want = compare(SCENES / "mechanism.xml", device)
    assert all(active(want, kind) > 0.05 for kind in ROWS)
    assert (want.pair_contacts > 2).mean() > 0.05
    assert_matches(comparison)


def test_tumbling_boxes_cylinders_meshes_and_capsules(device):
    comparison, want = compare(SCENES / "pile.xml", device, speed=3.0, stride=3)
    assert (np.linalg.norm(want.contact_f[:, :6], axis=2) > 0).mean(axis=0).min() > 0.2
    assert_matches(comparison)


def test_equalities_balls_mocap_gravity_compensation_and_damped_free_joints(device):
    comparison, want = compare(SCENES / "linkage.xml", device, flail=3.0)
    assert want.rows[:, int(mujoco.mjtConstraint.mjCNSTR_EQUALITY)].min() == 20
    assert_matches(comparison)


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
@pytest.mark.optimised
def test_every_kind_of_shape_against_every_other_with_every_condim(device, tmp_path, cone):
    path = edited("heap", tmp_path, ("<option ", f'<option cone="{cone}" impratio="5" '))
    comparison, want = compare(path, device)
    kinds = {tuple(sorted(want.mj[0].geom_type[pair])) for contacts in want.contacts for pair in contacts.geoms}
    assert len(kinds) == 6 + 6 * 7 // 2
    assert_matches(comparison, same_points=0.05)


def test_each_world_has_shapes_of_its_own_size(device, tmp_path):
    rng, rows, sizes = np.random.default_rng(0), [], []
    for seed in range(10):
        spec = mujoco.MjSpec.from_file(str(SCENES / "heap.xml"))
        for geom in spec.geoms[4:]:
            geom.size *= rng.uniform(0.7, 1.1, 3)
        (tmp_path / "heap.xml").write_text(spec.to_xml())
        rows += rollout(compile_file(tmp_path / "heap.xml"), 40, seed)
        sizes.append(build(tmp_path / "heap.xml", 1, device)[1])
    part, model = build(SCENES / "heap.xml", 400, device, tuple(spec.option.gravity))
    solver = SolverFused(model, list_contacts=True)
    for name in ("shape_scale", "body_mass", "body_com", "body_inertia"):
        own = 8 if name.startswith("body") else 16
        values, array = (
            np.repeat([getattr(x, name).numpy()[:own] for x in sizes], 40, axis=0),
            getattr(model, name).numpy(),
        )
        array[: 400 * own] = np.concatenate(values)
        getattr(model, name).assign(array)
    solver.sync(wp.ones(400, dtype=wp.int32, device=device))
    assert_matches(step_errors(solver, part, stack(rows), spec.option.timestep), same_points=0.05)


def test_stiff_contacts_under_a_hundredfold_load(device, tmp_path):
    """A ratio of 100 in mass and another in stiffness cost float32 four of its seven digits."""
    changes = [('name="top" mass="0.5"', 'mass="50"'), ('type="box"', 'type="box" solimp="0.99 0.99 0.01"')]
    comparison, want = compare(edited("tower", tmp_path, *changes), device, 400, speed=0.02, episode=20, tumble=0.0)
    assert np.median(want.pair_contacts) > 10
    for name, errors in comparison.errors.items():
        assert np.median(errors) < 1e-3 and errors.max() < 1e-2, name


def test_a_gripper_with_more_constraints_than_joints(device):
    comparison, want = compare(SCENES / "gripper.xml", device, 400, effort=1.0, stride=25)
    assert (want.pair_contacts > 2).mean() > 0.05
    assert_matches(comparison, same_points=0.7)


@pytest.mark.parametrize(("friction", "median"), [(0.0, 1e-3), (0.02, 1e-3), (0.1, 1e-4), (5.0, 1e-4)])
@pytest.mark.optimised  # Its bounds need fused multiply-adds.
def test_extreme_friction(device, friction, median):
    """Below a friction of 0.1, MuJoCo's pyramid is stiffer than the solver's bound allows."""
    mj = compile_file(OURS / "humanoid.xml")
    mj.geom_friction[:, 0] = friction
    want = stack(rollout(mj, 400, effort=0.4))
    part, model = build(OURS / "humanoid.xml", 400, device)
    model.shape_material_mu.fill_(friction)
    comparison = step_errors(SolverFused(model, list_contacts=True), part, want, mj.opt.timestep)
    assert np.median(comparison.errors["velocity"]) < median and np.quantile(comparison.errors["velocity"], 0.99) < 1e-2


def _randomise(mj, rng):
    def scale(values, low=0.6, high=1.6):
        values *= rng.uniform(low, high, (len(values),) + (1,) * (values.ndim - 1))

    scale(mj.body_mass)
    scale(mj.body_inertia)
    mj.body_ipos[1:] += rng.uniform(-0.02, 0.02, (mj.nbody - 1, 3))
    mj.body_sameframe[:] = mj.geom_sameframe[:] = 0
    scale(mj.dof_armature)
    scale(mj.jnt_range, 0.8, 1.0)
    mj.dof_damping[6:], mj.dof_frictionloss[6:] = rng.uniform(0.0, 0.5, (2, mj.nv - 6))
    mj.jnt_stiffness[1:] = rng.uniform(0.0, 5.0, mj.njnt - 1)
    mj.geom_friction[:, 0] = [0.0, *rng.uniform(0.2, 1.5, mj.ngeom - 1)]
    mj.opt.gravity += rng.normal(size=3)
    mujoco.mj_setConst(mj, mujoco.MjData(mj))

    axes = np.empty((mj.nbody, 9))
    for body in range(mj.nbody):
        mujoco.mju_quat2Mat(axes[body], mj.body_iquat[body])
    axes = axes.reshape(-1, 3, 3)
    limits, stiffness = (np.repeat(x, [6] + [1] * (mj.njnt - 1), axis=0) for x in (mj.jnt_range, mj.jnt_stiffness))
    return {
        "body_mass": mj.body_mass[1:],
        "body_com": mj.body_ipos[1:],
        "body_inertia": (axes * mj.body_inertia[:, None] @ axes.transpose(0, 2, 1))[1:],
        "joint_armature": mj.dof_armature,
        "joint_damping": mj.dof_damping,
        "joint_friction": mj.dof_frictionloss,
        "joint_stiffness": stiffness,
        "joint_limit_lower": limits[:, 0],
        "joint_limit_upper": limits[:, 1],
        "shape_material_mu": mj.geom_friction[1:, 0],
        "gravity": mj.opt.gravity,
    }


@pytest.mark.parametrize("robot", ["ant", "go2", "humanoid"])
def test_randomised_parameters(device, robot):
    nominal, rng, variants, each = compile_file(OURS / f"{robot}.xml"), np.random.default_rng(0), 25, 40
    models = [copy.copy(nominal) for _ in range(variants)]
    drawn = [_randomise(mj, rng) for mj in models]
    want = stack(row for seed, mj in enumerate(models) for row in rollout(mj, each, seed))
    part, model = build(OURS / f"{robot}.xml", variants * each, device)
    solver = SolverFused(model, list_contacts=True)
    for name in drawn[0]:
        values = np.repeat([row[name] for row in drawn], each, axis=0).ravel()
        array = getattr(model, name).numpy()
        array.reshape(-1)[: len(values)] = values
        getattr(model, name).assign(array)
    solver.sync(wp.ones(model.world_count, dtype=wp.int32, device=device))
    assert min(active(want, kind) for kind in ("limit", "contact", "friction")) > 0.1
    assert_matches(step_errors(solver, part, want, nominal.opt.timestep))


def test_a_model_from_newtons_own_importer_steps_as_on_its_mujoco_solver(device):
    """Such a model keeps its motors and its floor, and can give the stiffness of limits in force units."""

    def imported(worlds):
        robot, builder = newton.ModelBuilder(), newton.ModelBuilder()
        for each in (robot, builder):
            newton.solvers.SolverMuJoCo.register_custom_attributes(each)
        robot.add_mjcf(str(OURS / "ant.xml"))
        builder.replicate(robot, worlds)
        model = builder.finalize(device)
        model.joint_limit_ke.assign(model.joint_limit_ke.numpy() * np.tile(np.float32([1, 3]), 7 * worlds))
        return model

    def step(solver, q, qd, ctrl):
        state, control = solver.model.state(), solver.model.control()
        for array, values in ((state.joint_q, q), (state.joint_qd, qd), (control.mujoco.ctrl, ctrl)):
            array.assign(np.float32(values).ravel())
        solver.step(state, state, control, None, 1 / 120)
        return state.joint_qd.numpy().reshape(qd.shape)

    want = stack(rollout(compile_file(OURS / "ant.xml"), 100))
    inputs = (want.q, want.qd, np.random.default_rng(0).uniform(-1.5, 1.5, (100, 8)))
    reference = newton.solvers.SolverMuJoCo(imported(1), use_mujoco_cpu=True)
    expected = np.array([step(reference, *row) for row in zip(*inputs, strict=True)])
    error = np.linalg.norm(step(SolverFused(imported(100)), *inputs) - expected, axis=1)
    assert_close({"velocity": error / np.linalg.norm(expected - want.qd, axis=1)})
