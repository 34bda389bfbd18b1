"""States from a C MuJoCo rollout, stepped once by the fused solver, one world per state."""

from pathlib import Path
from types import SimpleNamespace

import gymnasium
import mujoco
import numpy as np

import warpenv
from warpenv.physics import RobotFile, build_scene, load
from warpenv.physics.fused import SolverFused

OURS = Path(warpenv.__file__).parent / "envs" / "robots"
GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
FREE = mujoco.mjtJoint.mjJNT_FREE


def compile_file(path):
    mj = mujoco.MjModel.from_xml_path(str(path))
    mj.opt.integrator, mj.opt.solver = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, mujoco.mjtSolver.mjSOL_NEWTON
    mj.opt.iterations, mj.opt.tolerance = 100, 1e-12
    return mj


def build(path, worlds, device, gravity=(0.0, 0.0, -9.81)):
    part = load(RobotFile(path))
    return part, build_scene([part], [(None, None)], worlds=worlds, ground=True, gravity=gravity, device=device).model


def newton_state(mj, data):
    """MuJoCo's state as Newton's: xyzw, no `ref`, and a free body's world velocity at its centre of mass."""
    q, qd, arm = data.qpos - mj.qpos0, data.qvel.copy(), np.empty(3)
    for joint in np.flatnonzero(mj.jnt_type == FREE):
        pose, dof = data.qpos[mj.jnt_qposadr[joint] :][:7], mj.jnt_dofadr[joint]
        q[mj.jnt_qposadr[joint] :][:7] = [*pose[:3], *np.roll(pose[3:], -1)]
        mujoco.mju_rotVecQuat(qd[dof + 3 : dof + 6], data.qvel[dof + 3 : dof + 6], pose[3:])
        mujoco.mju_rotVecQuat(arm, mj.body_ipos[mj.jnt_bodyid[joint]], pose[3:])
        qd[dof : dof + 3] += np.cross(qd[dof + 3 : dof + 6], arm)
    return q, qd


def _controls(mj, data):
    """MuJoCo's controls as Newton's. Servos are taken to have a gear of 1."""
    effort, target_q, target_qd = np.zeros(mj.nv), np.zeros(mj.nq), np.zeros(mj.nv)
    on_tendon = mj.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON
    for actuator in np.flatnonzero(~on_tendon):
        joint, ctrl, bias = mj.actuator_trnid[actuator, 0], data.ctrl[actuator], mj.actuator_biasprm[actuator]
        if bias[1]:
            target_q[mj.jnt_qposadr[joint]] = ctrl - mj.qpos0[mj.jnt_qposadr[joint]]
        elif bias[2]:
            target_qd[mj.jnt_dofadr[joint]] = ctrl
        else:
            effort[mj.jnt_dofadr[joint]] += ctrl * mj.actuator_gear[actuator, 0]
    return {"joint_f": effort, "target_q": target_q, "target_qd": target_qd, "ctrl": data.ctrl[on_tendon]}


def record_step(mj, data):
    """Step MuJoCo once. Return what went in and what came out, in Newton's conventions."""
    q, qd = newton_state(mj, data)
    row = {"q": q, "qd": qd, "body_f": data.xfrc_applied[1:].copy(), **_controls(mj, data)}
    mujoco.mj_forward(mj, data)
    mujoco.mj_rnePostConstraint(mj, data)
    arm, force = data.xipos - data.subtree_com[mj.body_rootid], data.cfrc_int[:, 3:]
    row["parent_f"] = np.hstack([force, data.cfrc_int[:, :3] - np.cross(arm, force)])[1:]
    row["contact_f"] = (data.cfrc_ext[:, 3:] - data.xfrc_applied[:, :3])[1:]
    row["rows"] = np.bincount(data.efc_type[data.efc_force != 0], minlength=len(mujoco.mjtConstraint.__members__))
    row["pair_contacts"] = (mj.geom_type[data.contact.geom1] != mujoco.mjtGeom.mjGEOM_PLANE).sum()
    mujoco.mj_step(mj, data)
    row["next_q"], row["next_qd"] = newton_state(mj, data)
    mujoco.mj_fwdPosition(mj, data)
    mujoco.mj_comVel(mj, data)
    arm, spin = data.xipos - data.subtree_com[mj.body_rootid], data.cvel[:, :3]
    row["body_q"] = np.hstack([data.xpos, np.roll(data.xquat, -1, axis=1)])[1:]
    row["body_qd"] = np.hstack([data.cvel[:, 3:] + np.cross(spin, arm), spin])[1:]
    return row


def rollout(mj, count, seed=0, *, effort=0.7, speed=1.0, episode=40, stride=7):
    """Steps along episodes that start tumbling, under random controls and pushes."""
    data, rng = mujoco.MjData(mj), np.random.default_rng(seed)
    low, high = np.where(mj.actuator_ctrllimited[:, None], mj.actuator_ctrlrange, [-1.0, 1.0]).T
    for sample in range(count):
        if sample % episode == 0:
            mujoco.mj_resetData(mj, data)
            data.qvel[:] = rng.normal(size=mj.nv) * speed
            mujoco.mj_integratePos(mj, data.qpos, rng.normal(size=mj.nv), 0.03)
        data.ctrl[:] = (low + high) / 2 + effort * (high - low) / 2 * rng.uniform(-1, 1, mj.nu)
        data.xfrc_applied[:] = rng.normal(size=(mj.nbody, 6)) * mj.body_mass[:, None] * np.repeat([1.0, 0.02], 3)
        mujoco.mj_step(mj, data, stride)
        yield record_step(mj, data)


def stack(rows):
    rows = list(rows)
    return SimpleNamespace(**{name: np.array([row[name] for row in rows]) for name in rows[0]})


def load_states(model, part, want):
    """A state and a control that hold the recorded inputs."""
    state, control = model.state(), model.control()
    body_f = np.zeros((model.world_count, part.builder.body_count, 6))
    body_f[:, list(part.bodies.values())] = want.body_f
    pairs = [
        (state.joint_q, want.q),
        (state.joint_qd, want.qd),
        (state.body_f, body_f),
        (control.joint_f, want.joint_f),
    ]
    pairs += [(control.joint_target_q, want.target_q), (control.joint_target_qd, want.target_qd)]
    for array, values in pairs + ([(control.mujoco.ctrl, want.ctrl)] if want.ctrl.size else []):
        array.assign(values.astype(np.float32).reshape(array.numpy().shape))
    return state, control


def _relative(error, size):
    error, size = (np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (error, size))
    return error / np.maximum(size, 1e-6)


def step_errors(solver, part, want, dt):
    """Step every world once. Return each output's relative error per world."""
    model, bodies = solver.model, list(part.bodies.values())
    state, control = load_states(model, part, want)
    for output in (state.body_q, state.body_qd, solver.body_parent_f, solver.body_contact_f):
        output.fill_(np.inf)
    solver.step(state, state, control, None, dt)
    assert not solver.overflow.numpy().any()

    def per_body(array):
        return array.numpy().reshape(model.world_count, part.builder.body_count, -1)[:, bodies]

    q, qd = (array.numpy().reshape(model.world_count, -1) for array in (state.joint_q, state.joint_qd))
    body_q = per_body(state.body_q)
    body_q[..., 3:] *= np.sign((body_q * want.body_q)[..., 3:].sum(axis=-1, keepdims=True))
    return {
        "velocity": _relative(qd - want.next_qd, want.next_qd - want.qd),
        "position": _relative(q - want.next_q, want.next_q - want.q),
        "body_q": _relative(body_q - want.body_q, want.body_q),
        "body_qd": _relative(per_body(state.body_qd) - want.body_qd, want.body_qd),
        "parent_f": _relative(
            per_body(solver.body_parent_f) - want.parent_f, np.dstack([want.parent_f, want.contact_f, want.body_f])
        ),
        "contact_f": _relative(
            per_body(solver.body_contact_f) - want.contact_f, np.dstack([want.contact_f, want.body_f])
        ),
    }


def compare(path, device, count=1000, **rollout_options):
    """The errors of `count` steps of a file, and what MuJoCo recorded."""
    mj = compile_file(path)
    want = stack(rollout(mj, count, **rollout_options))
    part, model = build(path, count, device, tuple(mj.opt.gravity))
    return step_errors(SolverFused(model), part, want, mj.opt.timestep), want


def assert_matches(errors):
    for name, error in errors.items():
        assert np.median(error) < 1e-3, name
        assert np.quantile(error, 0.95) < 1e-2, name
