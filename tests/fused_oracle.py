"""States from a C MuJoCo rollout, stepped once by the fused solver, one world per state.

Where the two find other contact points, MuJoCo takes that step again with the fused solver's, and the contacts are
compared by depth and normal.
"""

import dataclasses
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import mujoco
import numpy as np

import warpenv
from warpenv.physics import RobotFile, build_scene, load
from warpenv.physics.fused import SolverFused

OURS = Path(warpenv.__file__).parent / "envs" / "robots"
SCENES = Path(__file__).parent / "physics" / "fused" / "scenes"
GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
FREE, BALL, GEOM = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_BALL, mujoco.mjtGeom
INPUTS = ("qpos", "qvel", "act", "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")


def compile_file(path):
    mj = mujoco.MjModel.from_xml_path(str(path))
    mj.opt.integrator, mj.opt.solver = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, mujoco.mjtSolver.mjSOL_NEWTON
    mj.opt.iterations, mj.opt.tolerance, mj.opt.noslip_iterations = 200, 1e-13, 0
    return mj


def edited(name, folder, *replacements):
    """A copy of one of the scenes, with some (old, new) texts replaced."""
    text = (SCENES / f"{name}.xml").read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (folder / f"{name}.xml").write_text(text)
    return folder / f"{name}.xml"


def build(path, worlds, device, gravity=(0.0, 0.0, -9.81), **options):
    part = load(RobotFile(path))
    options = {"ground": part.floor is not None, "gravity": gravity, "device": device} | options
    scene = build_scene([part], [(None, None)], worlds=worlds, **options)
    scene.model.geom_of_shape = [part.shapes.all[shape].geom for shape in scene.shape_origins]
    return part, scene.model


def turned(vector, quaternion):
    result = np.empty(3)
    mujoco.mju_rotVecQuat(result, vector, quaternion)
    return result


def newton_state(mj, data):
    """MuJoCo's state as Newton's: xyzw, no `ref`, spins in the parent's axes, and a free body's velocity at its COM."""
    q, qd = data.qpos - mj.qpos0, data.qvel.copy()
    for joint in np.flatnonzero(np.isin(mj.jnt_type, [int(FREE), int(BALL)])):
        slides = 3 * int(mj.jnt_type[joint] == FREE)
        coord, dof = mj.jnt_qposadr[joint] + slides, mj.jnt_dofadr[joint] + slides
        turn = data.qpos[coord : coord + 4] / np.linalg.norm(data.qpos[coord : coord + 4])
        q[coord - slides : coord + 4] = [*data.qpos[coord - slides : coord], *np.roll(turn, -1)]
        qd[dof : dof + 3] = turned(data.qvel[dof : dof + 3], turn)
        qd[dof - slides : dof] += np.cross(qd[dof : dof + 3], turned(mj.body_ipos[mj.jnt_bodyid[joint]], turn))[:slides]
    return q, qd


def _controls(mj, data):
    """MuJoCo's controls as Newton's. It needs the actuators' forces."""
    effort, target_q, target_qd = data.qfrc_applied.copy(), np.zeros(mj.nq), np.zeros(mj.nv)
    for joint in np.flatnonzero(mj.jnt_type == BALL):
        dofs = mj.jnt_dofadr[joint] + np.arange(3)
        effort[dofs] = turned(effort[dofs], data.qpos[mj.jnt_qposadr[joint] :][:4])
    on_tendon = mj.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON
    controls = np.where(mj.actuator_dyntype != 0, np.r_[data.act, 0][mj.actuator_actadr], data.ctrl)
    pulls, gears = controls * mj.actuator_gainprm[:, 0], mj.actuator_gear[:, 0]
    stiffness = -mj.actuator_biasprm[:, 1] * mj.actuator_biastype * gears**2
    ctrl = (pulls * gears / np.where(stiffness, stiffness, 1))[on_tendon]
    for actuator in np.flatnonzero(~on_tendon):
        joint, gear = mj.actuator_trnid[actuator, 0], mj.actuator_gear[actuator, 0]
        pull, bias = pulls[actuator], mj.actuator_biasprm[actuator]
        if bias[1] and mj.actuator_biastype[actuator]:
            target_q[mj.jnt_qposadr[joint]] = -pull / bias[1] / gear - mj.qpos0[mj.jnt_qposadr[joint]]
        elif bias[2] and mj.actuator_biastype[actuator]:
            target_qd[mj.jnt_dofadr[joint]] = -pull / bias[2] / gear
        else:
            effort[mj.jnt_dofadr[joint]] += data.actuator_force[actuator] * gear
    return {"joint_f": effort, "target_q": target_q, "target_qd": target_qd, "ctrl": ctrl}


def _contacts(data):
    """Those that act, with the lower geom first."""
    found = data.contact
    acts, flip = found.dist < found.includemargin, np.sign(found.geom[:, 1:] - found.geom[:, :1])
    columns = {"geoms": np.sort(found.geom, axis=1), "position": found.pos, "normal": found.frame[:, :3] * flip}
    return SimpleNamespace(**{name: x[acts].copy() for name, x in (columns | {"distance": found.dist}).items()})


def _replace_contacts(mj, data, given):
    """Redo the position stage with other points. Each takes its material from MuJoCo's contact of the same pair."""
    own = {}
    for found in data.contact:
        own[tuple(sorted(found.geom))] = copy = mujoco.MjContact()
        for name in ("dim", "geom", "frame", "includemargin", "friction", "solref", "solreffriction", "solimp"):
            setattr(copy, name, getattr(found, name))
        copy.flex = copy.elem = copy.vert = (-1, -1)
    mj.opt.disableflags ^= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    mujoco.mj_collision(mj, data)
    mj.opt.disableflags ^= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    for geoms, position, normal, distance in zip(
        given.geoms, given.position, given.normal, given.distance, strict=True
    ):
        if contact := own.get(tuple(geoms)):
            if mj.geom_type[contact.geom[0]] != GEOM.mjGEOM_PLANE:
                normal = np.float64(normal) * np.sign(contact.geom[1] - contact.geom[0]) / np.linalg.norm(normal)
                tangent = np.eye(3)[1 if abs(normal[1]) < 0.5 else 2]
                tangent = (tangent - normal * (normal @ tangent)) / np.linalg.norm(np.cross(normal, tangent))
                contact.frame = [*normal, *tangent, *np.cross(normal, tangent)]
            contact.pos, contact.dist = position, distance
            mujoco.mj_addContact(mj, data, contact)
    for stage in (mujoco.mj_makeConstraint, mujoco.mj_island, mujoco.mj_projectConstraint):
        stage(mj, data)


def _contact_forces(mj, data):
    forces, wrench = np.zeros((mj.nbody, 3)), np.empty(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(mj, data, index, wrench)
        forces[mj.geom_bodyid[contact.geom]] += np.outer([-1, 1], wrench[:3] @ contact.frame.reshape(3, 3))
    return forces[1:]


def restored(mj, inputs):
    data = mujoco.MjData(mj)
    for name, value in inputs.items():
        getattr(data, name)[:] = value
    mujoco.mj_fwdPosition(mj, data)
    return data


def record_step(mj, data, contacts=None):
    """Step MuJoCo once, on its own contacts or on those given. Return what went in and came out, as Newton has it."""
    q, qd = newton_state(mj, data)
    inputs = {name: getattr(data, name).copy() for name in INPUTS}
    mujoco.mj_fwdPosition(mj, data)
    row = {"mj": mj, "inputs": inputs, "q": q, "qd": qd, "body_f": data.xfrc_applied[1:].copy()}
    row |= {"contacts": _contacts(data), "pair_contacts": (mj.geom_type[data.contact.geom1] != GEOM.mjGEOM_PLANE).sum()}
    if contacts:
        _replace_contacts(mj, data, contacts)
    mujoco.mj_forwardSkip(mj, data, mujoco.mjtStage.mjSTAGE_POS, 1)
    mujoco.mj_rnePostConstraint(mj, data)
    arm, force = data.xipos - data.subtree_com[mj.body_rootid], data.cfrc_int[:, 3:]
    row["parent_f"] = np.hstack([force, data.cfrc_int[:, :3] - np.cross(arm, force)])[1:]
    row |= {"contact_f": _contact_forces(mj, data), **_controls(mj, data)}
    row["rows"] = np.bincount(data.efc_type[data.efc_force != 0], minlength=len(mujoco.mjtConstraint.__members__))
    mujoco.mj_implicit(mj, data)
    row["next_q"], row["next_qd"] = newton_state(mj, data)
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
        stage(mj, data)
    arm, spin = data.xipos - data.subtree_com[mj.body_rootid], data.cvel[:, :3]
    row["body_q"] = np.hstack([data.xpos, np.roll(data.xquat, -1, axis=1)])[1:]
    row["body_qd"] = np.hstack([data.cvel[:, 3:] + np.cross(spin, arm), spin])[1:]
    return row


def rollout(mj, count, seed=0, *, effort=0.7, speed=1.0, episode=40, stride=7, flail=0.0, tumble=0.03):
    """Steps along episodes that start tumbling, under random controls and pushes.

    `flail` is the acceleration that random torques would give each joint if the others were locked.
    """
    data, rng = mujoco.MjData(mj), np.random.default_rng(seed)
    low, high = np.where(mj.actuator_ctrllimited[:, None], mj.actuator_ctrlrange, [-1.0, 1.0]).T
    for sample in range(count):
        if sample % episode == 0:
            mujoco.mj_resetData(mj, data)
            data.qvel[:] = rng.normal(size=mj.nv) * speed
            mujoco.mj_integratePos(mj, data.qpos, rng.normal(size=mj.nv), tumble)
        data.ctrl[:] = (low + high) / 2 + effort * (high - low) / 2 * rng.uniform(-1, 1, mj.nu)
        data.xfrc_applied[:] = rng.normal(size=(mj.nbody, 6)) * mj.body_mass[:, None] * np.repeat([1.0, 0.02], 3)
        if flail:
            data.qfrc_applied[:] = flail * rng.normal(size=mj.nv) * mj.dof_M0 * (mj.jnt_type[mj.dof_jntid] != FREE)
        mujoco.mj_step(mj, data, stride)
        yield record_step(mj, data)


def stack(rows):
    rows = list(rows)
    return SimpleNamespace(**{name: np.array([row[name] for row in rows]) for name in rows[0]})


def load_states(model, part, want):
    """A state and a control that hold the recorded inputs."""
    state, control = model.state(), model.control()
    body_f = np.zeros((model.world_count, part.builder.body_count, 6))
    body_f[:, sorted(part.bodies.values())] = want.body_f
    pairs = [(state.joint_q, want.q), (state.joint_qd, want.qd), (state.body_f, body_f)]
    pairs += [(control.joint_f, want.joint_f), (control.joint_target_q, want.target_q)]
    pairs += [(control.joint_target_qd, want.target_qd)]
    for array, values in pairs + ([(control.mujoco.ctrl, want.ctrl)] if want.ctrl.size else []):
        array.assign(values.astype(np.float32).reshape(array.numpy().shape))
    return state, control


def _errors(got, want):
    """Each output's relative error, from one row of each."""

    def relative(error, *sizes):
        return np.linalg.norm(error) / max(np.linalg.norm(np.hstack(sizes)), 1e-6)

    flip = np.sign((got["body_q"] * want["body_q"])[:, 3:].sum(axis=1, keepdims=True))
    pose = np.hstack([got["body_q"][:, :3], got["body_q"][:, 3:] * flip])
    return {
        "velocity": relative(got["next_qd"] - want["next_qd"], want["next_qd"] - want["qd"]),
        "position": relative(got["next_q"] - want["next_q"], want["next_q"] - want["q"]),
        "body_q": relative(pose - want["body_q"], want["body_q"]),
        "body_qd": relative(got["body_qd"] - want["body_qd"], want["body_qd"]),
        "parent_f": relative(got["parent_f"] - want["parent_f"], want["parent_f"], want["contact_f"], want["body_f"]),
        "contact_f": relative(got["contact_f"] - want["contact_f"], want["contact_f"], want["body_f"]),
    }


def _our_contacts(solver, world, mj):
    """As `_contacts` gives MuJoCo's. The ground is the last shape. It stands for the one geom that has none or, on a
    terrain, for the one that the model's `ground_geom` finds."""
    found, own = SimpleNamespace(**solver.contacts(world)), solver.model.geom_of_shape
    geoms = np.r_[own, np.setdiff1d(range(mj.ngeom), own)][np.minimum(found.shapes, len(own))]
    for k in np.flatnonzero(found.shapes[:, 0] >= len(own)) if solver.model.terrain else ():
        geoms[k, 0] = solver.model.ground_geom(
            found.position[k], found.normal[k], found.distance[k], geoms[k, 1], world
        )
    found.geoms, found.normal = np.sort(geoms, axis=1), found.normal * np.sign(geoms[:, 1:] - geoms[:, :1])
    return found


def _same_points(ours, theirs):
    same_pairs = sorted(ours.geoms.tolist()) == sorted(theirs.geoms.tolist())
    if not (same_pairs and len(ours.geoms)):
        return same_pairs
    a, b = (np.column_stack([x.geoms, x.position, x.distance * 10, x.normal / 10]) for x in (ours, theirs))
    gaps = np.abs(a[:, None] - b).max(axis=2)
    return max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 2e-5


def _reach(mj, data, geom, direction):
    """How far a geom extends in a direction, from its definition."""
    size, way = mj.geom_size[geom], direction @ data.geom_xmat[geom].reshape(3, 3)
    if mj.geom_type[geom] == GEOM.mjGEOM_MESH:
        mesh = mj.geom_dataid[geom]
        return (
            data.geom_xpos[geom] @ direction
            + (mj.mesh_vert[mj.mesh_vertadr[mesh] :][: mj.mesh_vertnum[mesh]] @ way).max()
        )
    beyond_centre = {
        GEOM.mjGEOM_PLANE: 0.0,
        GEOM.mjGEOM_SPHERE: size[0],
        GEOM.mjGEOM_CAPSULE: size[0] + size[1] * abs(way[2]),
        GEOM.mjGEOM_ELLIPSOID: np.linalg.norm(size * way),
        GEOM.mjGEOM_CYLINDER: size[0] * np.hypot(*way[:2]) + size[1] * abs(way[2]),
        GEOM.mjGEOM_BOX: size @ np.abs(way),
    }
    return data.geom_xpos[geom] @ direction + beyond_centre[GEOM(mj.geom_type[geom])]


def _pair_errors(mj, data, ours, theirs):
    """For each pair that either side has: the errors of depth [m] and normal [rad], and how much worse ours is [m].

    The best normal is the one along which the shapes overlap least, and that overlap is their depth. So the last figure
    is by how much our depth, or the overlap along our normal, lies outside what the two normals allow. A face's
    deepest corner may be up to 6% short of the depth.
    """
    for first, second in {tuple(pair) for side in (ours, theirs) for pair in side.geoms.tolist()}:
        deepest = []
        for side in (ours, theirs):
            rows = np.flatnonzero((side.geoms == (first, second)).all(axis=1))
            deepest += [(side.distance[k], side.normal[k]) for k in rows[side.distance[rows].argsort()[:1]]]
        if len(deepest) == 1:
            grazing = mj.geom_margin[[first, second]].sum() - deepest[0][0]
            yield grazing, 0.0, grazing
            continue
        (depth, normal), (their_depth, their_normal) = deepest
        apart = [-_reach(mj, data, first, n) - _reach(mj, data, second, -n) for n in (normal, their_normal)]
        angle = 2 * np.arcsin(min(np.linalg.norm(normal - their_normal) / 2, 1))
        worse = max(min(apart[1], their_depth) - min(apart[0], depth), depth - max(*apart, their_depth))
        yield abs(depth - their_depth), angle, worse - 0.06 * abs(depth)


@dataclasses.dataclass
class Comparison:
    errors: dict
    """By output, each state's relative error."""
    same_points: np.ndarray
    """Whether each state has the same contacts on both sides."""
    pairs: np.ndarray
    """The rows of `_pair_errors`, in the states that have not."""
    unexplained: list
    """The states with an error above 1e-2 that MuJoCo's own sensitivity does not account for."""


def _sensitivity(row, contacts):
    """The most that MuJoCo's own outputs move when its state moves by a few roundings of float32."""
    rng, mj, worst = np.random.default_rng(0), row["mj"], {}
    for _ in range(20):
        qpos = row["inputs"]["qpos"] + 3e-7 * rng.normal(size=mj.nq) * np.maximum(np.abs(row["inputs"]["qpos"]), 0.3)
        moved = _errors(record_step(mj, restored(mj, row["inputs"] | {"qpos": qpos}), contacts), row)
        worst = {name: max(error, worst.get(name, 0.0)) for name, error in moved.items()}
    return worst


def step_errors(solver, part, want, dt, compared=lambda ours, theirs: (ours, theirs)):
    """Step every world once with a solver that lists its contacts, and compare. `compared` may leave out some pairs."""
    model, bodies = solver.model, sorted(part.bodies.values())
    state, control = load_states(model, part, want)
    outputs = {"body_q": state.body_q, "body_qd": state.body_qd}
    outputs |= {"parent_f": solver.body_parent_f, "contact_f": solver.body_contact_f}
    for output in outputs.values():
        output.fill_(np.inf)
    solver.step(state, state, control, None, dt)
    assert not solver.overflow.numpy().any() and not solver.unconverged.numpy().any()
    got = {
        name: x.numpy().reshape(model.world_count, part.builder.body_count, -1)[:, bodies]
        for name, x in outputs.items()
    }
    got |= {
        f"next_{name}": getattr(state, f"joint_{name}").numpy().reshape(model.world_count, -1) for name in ("q", "qd")
    }

    errors, same, pairs, unexplained = [], [], [], []
    for world in range(model.world_count):
        row = {name: column[world] for name, column in vars(want).items()}
        mj, ours = row["mj"], _our_contacts(solver, world, row["mj"])
        same.append(_same_points(ours, row["contacts"]))
        if not same[-1]:
            data = restored(mj, row["inputs"])
            pairs += _pair_errors(mj, data, *compared(ours, row["contacts"]))
            row = record_step(mj, data, ours)
        errors.append(_errors({name: column[world] for name, column in got.items()}, row))
        if beyond := {name: error for name, error in errors[-1].items() if not error < 1e-2}:
            allowed = _sensitivity(row, None if same[-1] else ours)
            unexplained += [(world, name, error) for name, error in beyond.items() if not error < 2 * allowed[name]]
    errors = {name: np.array([row[name] for row in errors]) for name in errors[0]}
    return Comparison(errors, np.array(same), np.reshape(pairs, (-1, 3)), unexplained)


def compare(path, device, count=1000, lanes=None, **rollout_options):
    """The comparison over `count` steps of a file, and what MuJoCo recorded."""
    mj = compile_file(path)
    want = stack(rollout(mj, count, **rollout_options))
    part, model = build(path, count, device, tuple(mj.opt.gravity))
    return step_errors(SolverFused(model, list_contacts=True, lanes=lanes), part, want, mj.opt.timestep), want


def assert_close(errors):
    for name, error in errors.items():
        assert np.median(error) < 1e-4, name
        assert np.quantile(error, 0.99) < 1e-2, name


def assert_matches(comparison, same_points=0.98):
    """`same_points` is the share of the states in which the contact points must be MuJoCo's own."""
    assert_close(comparison.errors)
    assert not comparison.unexplained
    assert comparison.same_points.mean() >= same_points
    assert comparison.pairs[:, 2].max(initial=0.0) < 5e-5
