"""One step of the fused solver equals C MuJoCo's: state, body poses and velocities, joint wrenches, contact forces."""

import copy

import mujoco
import newton
import numpy as np
import pytest
import warp as wp
from fused_oracle import GYMNASIUM, OURS, assert_matches, build, compare, compile_file, rollout, stack, step_errors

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

MECHANISM = """
<mujoco>
  <option timestep="0.004" gravity="0.5 -0.3 -9"/>
  <default>
    <joint damping="0.05" armature="0.01" axis="0 1 0"/>
    <geom type="capsule" size="0.03" friction="0.6"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.1" friction="0" solref="0.03 0.9" margin="0.002"/>
    <geom name="boulder" type="sphere" size="0.15" pos="0.45 0.1 -0.1"/>
    <body name="base" pos="0 0 0.1" euler="0 0 20">
      <geom type="sphere" size="0.05" contype="0" conaffinity="0"/>
      <body name="upper">
        <joint name="a" pos="0.02 0 0" ref="10" springref="25" stiffness="2" range="-20 60" margin="0.05"/>
        <joint name="b" axis="0 0 -1" pos="0.02 0 0" frictionloss="0.2" range="-30 30" solreflimit="-800 -40"/>
        <geom fromto="0 0 0 0.2 0 0"/>
        <body name="lower" pos="0.2 0 0">
          <joint name="c" range="-90 90" solimplimit="0.5 0.99 0.05 0.3 3" actuatorfrcrange="-1 1"/>
          <joint name="d" type="slide" axis="1 0 0.2" range="-0.05 0.05" damping="2"/>
          <geom fromto="0 0 0 0.2 0 0"/>
          <body name="left" pos="0.2 0.05 0">
            <joint name="e" axis="0 0 1" range="-60 30"/>
            <geom fromto="0 0 0 0.15 0 0" size="0.02" margin="0.004"/>
            <body name="tip" pos="0.15 0 0">
              <joint name="f" axis="0 0 1" frictionloss="0.02"/>
              <geom type="sphere" pos="0.04 0 0" condim="1" priority="1"/>
            </body>
          </body>
          <body name="right" pos="0.2 -0.05 0">
            <joint name="g" axis="0 0 1" range="-30 60"/>
            <geom fromto="0 0 0 0.2 0 0" size="0.02" solref="-3000 -100"/>
          </body>
        </body>
      </body>
    </body>
    <body name="lift" pos="0.1 -0.6 0">
      <joint name="h" type="slide" axis="0 0 1" range="-0.2 0.03"/>
      <geom fromto="0 0 0 0.2 0 0"/>
    </body>
    <body name="load" pos="0.15 -0.6 0.1">
      <joint name="i" type="slide" axis="0 0 1"/>
      <geom fromto="0 0 0 0.2 0 0"/>
    </body>
  </worldbody>
  <tendon>
    <fixed name="finger" stiffness="1" damping="0.5" springlength="-0.1 0.2" range="-0.15 0.1" margin="0.02">
      <joint joint="e" coef="2"/><joint joint="f" coef="-1"/>
    </fixed>
    <fixed name="grip" stiffness="0.3" damping="0.4" frictionloss="0.05">
      <joint joint="e" coef="-1"/><joint joint="g" coef="1"/><joint joint="f" coef="0.5"/>
    </fixed>
    <fixed name="elbow" stiffness="0.5" range="0 0.3"><joint joint="a" coef="1"/><joint joint="c" coef="0.5"/></fixed>
  </tendon>
  <actuator>
    <motor joint="a" gear="4"/>
    <velocity joint="b" kv="2" ctrlrange="-4 4"/>
    <position joint="c" kp="3" kv="0.4"/>
    <motor joint="h" gear="30"/>
    <position tendon="grip" kp="2" kv="0.1" ctrlrange="-1 2" forcerange="-1.5 1.5"/>
  </actuator>
</mujoco>
"""

PILE = """
<mujoco>
  <option timestep="0.004"/>
  <default><geom conaffinity="0" friction="0.7"/></default>
  <asset>
    <mesh name="rock" vertex="-.1 -.06 -.05  .12 -.07 -.05  .15 .02 -.05  .08 .09 -.05  -.05 .1 -.05  -.13 .03 -.05
                              -.03 -.02 .08  .06 .01 .1  0 .05 .06  0 0 0"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" friction="0" conaffinity="1"/>
    <body pos="0 0 0.15" euler="20 30 0"><freejoint/><geom type="box" size="0.1 0.07 0.04" pos="0.03 0 0.02"/></body>
    <body pos="1 0 0.15" euler="70 10 0"><freejoint/><geom type="cylinder" size="0.06 0.1" euler="0 20 0"/></body>
    <body pos="2 0 0.15" euler="10 0 0"><freejoint/><geom type="cylinder" size="0.12 0.02" margin="0.003"/></body>
    <body pos="3 0 0.15" euler="10 20 0"><freejoint/><geom type="mesh" mesh="rock" euler="0 0 40"/></body>
    <body pos="4 0 0.06"><freejoint/><geom type="capsule" size="0.05 0.2" euler="90 0 0" conaffinity="2"/></body>
    <body pos="4 0 0.2"><freejoint/><geom type="capsule" size="0.05 0.2" euler="0 90 0" contype="3"/></body>
    <body pos="5 0 0.5" euler="10 20 30">
      <freejoint/><geom type="box" size="0.2 0.05 0.02" pos="0.1 0 0" contype="0"/>
      <body pos="0 0.2 0.1" euler="0 30 0"><geom type="box" size="0.03 0.1 0.06" contype="0"/></body>
    </body>
  </worldbody>
</mujoco>
"""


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
    errors, want = compare(path, device)
    assert all(active(want, kind) > 0.02 for kind in kinds)
    assert_matches(errors)


def test_tendons_friction_drives_and_contacts_between_shapes(device, tmp_path):
    (tmp_path / "mechanism.xml").write_text(MECHANISM)
    errors, want = compare(tmp_path / "mechanism.xml", device)
    assert all(active(want, kind) > 0.05 for kind in ROWS)
    assert (want.pair_contacts > 2).mean() > 0.05
    assert_matches(errors)


def test_tumbling_boxes_cylinders_meshes_and_capsules(device, tmp_path):
    (tmp_path / "pile.xml").write_text(PILE)
    errors, want = compare(tmp_path / "pile.xml", device, speed=3.0, stride=3)
    assert (np.linalg.norm(want.contact_f[:, :6], axis=2) > 0).mean(axis=0).min() > 0.2
    assert_matches(errors)


@pytest.mark.parametrize("friction", [0.0, 0.02, 5.0])
def test_extreme_friction(device, friction):
    mj = compile_file(OURS / "humanoid.xml")
    mj.geom_friction[:, 0] = friction
    want = stack(rollout(mj, 400, effort=0.4))
    part, model = build(OURS / "humanoid.xml", 400, device)
    model.shape_material_mu.fill_(friction)
    assert_matches({"velocity": step_errors(SolverFused(model), part, want, mj.opt.timestep)["velocity"]})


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
    solver = SolverFused(model)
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
    assert_matches({"velocity": error / np.linalg.norm(expected - want.qd, axis=1)})
