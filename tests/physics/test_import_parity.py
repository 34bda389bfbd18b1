"""An imported file steps as C MuJoCo steps the same file."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest

import warpenv
from warpenv.physics import RobotFile, load

OURS = Path(warpenv.__file__).parent / "envs" / "robots"
GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
STATES = 48

pytestmark = pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")

AWKWARD = """
<mujoco>
  <default>
    <joint damping="0.05" armature="0.01"/>
    <default class="link"><geom type="capsule" size="0.03" fromto="0 0 0 0.2 0 0"/></default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.2" friction="1.3" solref="0.03 0.9"/>
    <body name="offset_hinges" childclass="link" pos="0 0 0.1" euler="0 0 30">
      <joint name="a" axis="0 1 0" pos="0.1 0 0" ref="10" springref="25" stiffness="2" range="-20 60"/>
      <joint name="b" axis="0 0 1" pos="-0.1 0.05 0" frictionloss="0.05"/>
      <geom/>
      <body name="slide_after_hinge" pos="0.2 0 0" gravcomp="0.5">
        <joint name="c" axis="0 1 0"/>
        <joint name="d" type="slide" axis="1 0 0" range="-0.05 0.05"/>
        <geom/>
        <body name="tendon_axes" pos="0.2 0 0">
          <joint name="e" axis="0 1 0"/>
          <joint name="f" axis="0 0 1"/>
          <geom friction="0.2"/>
        </body>
      </body>
    </body>
    <body name="crank" childclass="link" pos="0 1 0"><joint name="g" axis="0 1 0"/><geom/>
      <body name="rod" pos="0.2 0 0"><joint name="h" axis="0 1 0"/><geom name="rod" contype="0" conaffinity="0"/></body>
    </body>
    <body name="rocker" childclass="link" pos="0.2 1.1 0"><joint name="i" axis="0 1 0"/><geom/></body>
  </worldbody>
  <contact><pair geom1="floor" geom2="rod" friction="0.4 0.4" solref="0.04 1"/></contact>
  <tendon>
    <fixed stiffness="3" damping="0.1" range="-0.3 0.4"><joint joint="e" coef="2"/><joint joint="a" coef="-1"/></fixed>
  </tendon>
  <equality>
    <joint joint1="f" joint2="b" polycoef="0 0.5 0 0 0"/>
    <connect body1="rod" body2="rocker" anchor="0.2 0 0" solref="0.1 1"/>
  </equality>
  <actuator><motor joint="a" gear="2"/><motor joint="c"/><motor joint="g" gear="3"/></actuator>
</mujoco>
"""


def newton_state(mj, data):
    """MuJoCo's state as Newton's: xyzw, no `ref`, and a free body's world velocity at its centre of mass."""
    q, qd = data.qpos - mj.qpos0, data.qvel.copy()
    if mj.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE:
        q[:7] = [*data.qpos[:3], *np.roll(data.qpos[3:7], -1)]
        arm = np.empty(3)
        mujoco.mju_rotVecQuat(qd[3:6], data.qvel[3:6], data.qpos[3:7])
        mujoco.mju_rotVecQuat(arm, mj.body_ipos[1], data.qpos[3:7])
        qd[:3] += np.cross(qd[3:6], arm)
    return q, qd


def step_errors(simulate, path):
    """Relative errors of one step's velocity change, from states along a rollout under random controls."""
    mj = mujoco.MjModel.from_xml_path(str(path))
    mj.opt.integrator, mj.opt.solver = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, mujoco.mjtSolver.mjSOL_NEWTON
    mj.opt.iterations = 100
    data, rng, rows, contacts = mujoco.MjData(mj), np.random.default_rng(0), [], 0
    on_joints = mj.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    for _ in range(STATES):
        data.ctrl[:] = rng.uniform(-0.4, 0.4, mj.nu) * on_joints
        mujoco.mj_step(mj, data, 15)
        before = newton_state(mj, data)
        mujoco.mj_step(mj, data)
        effort = np.zeros(mj.nv)
        effort[mj.jnt_dofadr[mj.actuator_trnid[on_joints, 0]]] = (data.ctrl * mj.actuator_gear[:, 0])[on_joints]
        rows.append((*before, effort, newton_state(mj, data)[1]))
        contacts += data.ncon
    q, qd, effort, expected = (np.array(column, dtype=np.float32) for column in zip(*rows, strict=True))
    sim = simulate(path, worlds=STATES, dt=mj.opt.timestep)
    sim.state.joint_q.assign(q.ravel())
    sim.state.joint_qd.assign(qd.ravel())
    sim.control.joint_f.assign(effort.ravel())
    sim.step()
    assert not sim.overflow.numpy().any()
    error = np.linalg.norm(sim.state.joint_qd.numpy().reshape(STATES, -1) - expected, axis=1)
    return error / np.linalg.norm(expected - qd, axis=1), contacts


@pytest.mark.parametrize(
    ("path", "touches"),
    [(OURS / f"{name}.xml", True) for name in ("ant", "humanoid", "go2")]
    + [(OURS / f"{name}.xml", False) for name in ("cartpole", "pusher", "ur10")]
    + [(GYMNASIUM / f"{name}.xml", True) for name in ("hopper", "walker2d", "half_cheetah", "humanoid")]
    + [(GYMNASIUM / f"{name}.xml", False) for name in ("reacher", "inverted_double_pendulum")],
    ids=lambda value: f"{value.parent.name}/{value.stem}" if isinstance(value, Path) else "",
)
def test_one_step_matches_c_mujoco(simulate, path, touches):
    errors, contacts = step_errors(simulate, path)
    assert bool(contacts) == touches
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.95) < 1e-2


def test_joints_that_need_dummy_links_and_constraints_match_c_mujoco(simulate, write):
    path = write(AWKWARD)
    errors, contacts = step_errors(simulate, path)
    assert contacts
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.95) < 1e-2
    part = load(RobotFile(path))
    assert list(part.bodies) == ["offset_hinges", "slide_after_hinge", "tendon_axes", "crank", "rod", "rocker"]
    assert part.joints == {name: dof for dof, name in enumerate("abcdefghi")}
    assert part.tendon_terms == [{4: 2.0, 0: -1.0}]
