"""Copy the actuators, tendons and equality constraints of a MuJoCo model into a Newton builder."""

import math

import mujoco
import newton
import numpy as np

from warpenv.physics.building.elements import add_row, name_of, pose, refuse
from warpenv.physics.building.tree import HINGE, SLIDE

_TENDON = int(mujoco.mjtTrn.mjTRN_TENDON)
_JOINT = [int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)]
_SHARED_JOINT = "a forcerange on a servo that shares its joint (use the joint's actuatorfrcrange)"


def check_actuators(mj: mujoco.MjModel) -> None:
    """Refuse all but motors and position or velocity servos on scalar joints, and position servos on tendons."""
    on_joint, on_tendon = np.isin(mj.actuator_trntype, _JOINT), mj.actuator_trntype == _TENDON
    scalar = np.isin(mj.actuator_trnid[:, 0], np.flatnonzero(np.isin(mj.jnt_type, (SLIDE, HINGE))))
    refuse(mj, "actuator", ~(on_joint & scalar | on_tendon), "a target other than a hinge, slide or fixed tendon")
    refuse(mj, "actuator", mj.actuator_dyntype, "activation dynamics")
    refuse(mj, "actuator", mj.actuator_delay, "a delay in the file (set it on the task's actuator)")
    refuse(mj, "actuator", mj.actuator_gaintype, "a gain that is not fixed")
    refuse(mj, "actuator", mj.actuator_biastype > int(mujoco.mjtBias.mjBIAS_AFFINE), "a bias that is not affine")
    refuse(mj, "actuator", _bias(mj)[:, 0], "a constant bias")
    refuse(mj, "actuator", mj.actuator_dampingpoly, "polynomial damping")
    refuse(mj, "actuator", (mj.opt.disableactuator >> mj.actuator_group) & 1, "a disabled actuator group")
    servo = (_bias(mj)[:, 1] < 0) & (mj.actuator_gainprm[:, 0] * mj.actuator_gear[:, 0] != 0)
    refuse(mj, "actuator", on_tendon & ~servo, "a tendon actuator other than a position servo")


def _bias(mj: mujoco.MjModel) -> np.ndarray:
    """Per actuator, the constant, length and velocity coefficients of its force."""
    return np.asarray(mj.actuator_biasprm[:, :3] * (mj.actuator_biastype != 0)[:, None])


def fold_joint_actuators(builder: newton.ModelBuilder, mj: mujoco.MjModel, joint: int) -> float:
    """Turn a joint's actuators into its drive gains and effort limit. Return its motor's gear, or 1."""
    dof, motor_gear, modes = mj.jnt_dofadr[joint], 1.0, newton.JointTargetMode
    actuators = np.flatnonzero(np.isin(mj.actuator_trntype, _JOINT) & (mj.actuator_trnid[:, 0] == joint))
    shared = np.isin(np.arange(len(mj.actuator_trnid)), actuators) & _bias(mj).any(axis=1) & (len(actuators) > 1)
    refuse(mj, "actuator", shared & mj.actuator_forcelimited.astype(bool), _SHARED_JOINT)
    reach = np.zeros(2) if len(actuators) else np.array([-math.inf, math.inf])
    position = velocity = False
    for actuator in actuators:
        gear, gain = float(mj.actuator_gear[actuator, 0]), float(mj.actuator_gainprm[actuator, 0])
        _, stiffness, damping = (-_bias(mj)[actuator]).tolist()
        builder.joint_target_ke[dof] += gear**2 * stiffness
        builder.joint_target_kd[dof] += gear**2 * damping
        builder.joint_damping[dof] += gear**2 * float(mj.actuator_damping[actuator])
        builder.joint_armature[dof] += gear**2 * float(mj.actuator_armature[actuator])
        position, velocity = position or stiffness != 0, velocity or (stiffness == 0 and damping != 0)
        force = np.array([-math.inf, math.inf])
        if stiffness == damping == 0:
            motor_gear = gear * gain or motor_gear
            if mj.actuator_ctrllimited[mj.actuator_ctrladr[actuator]]:
                force = gain * mj.actuator_ctrlrange[mj.actuator_ctrladr[actuator]]
        if mj.actuator_forcelimited[actuator]:
            force = force.clip(*mj.actuator_forcerange[actuator])
        reach += np.sort(gear * force) if gear else 0.0
    if mj.jnt_actfrclimited[joint]:
        reach = reach.clip(*mj.jnt_actfrcrange[joint])
    if not math.isclose(-reach[0], reach[1], rel_tol=1e-6):
        raise ValueError(
            f"joint {name_of(mj, 'joint', joint)!r}: an effort range that is not symmetric "
            f"({reach[0]:g} to {reach[1]:g}) is not supported"
        )
    builder.joint_effort_limit[dof] = min(builder.joint_effort_limit[dof], float(reach[1]))
    mode = [[modes.NONE, modes.VELOCITY], [modes.POSITION, modes.POSITION_VELOCITY]][position][velocity]
    builder.joint_target_mode[dof] = int(mode)
    return motor_gear


def add_tendons(builder: newton.ModelBuilder, mj: mujoco.MjModel, joints: list[int]) -> list[dict[int, float]]:
    """Add the fixed tendons and return each one's coefficients by DOF."""
    refuse(mj, "tendon", mj.wrap_type[mj.tendon_adr] != mujoco.mjtWrap.mjWRAP_JOINT, "a spatial tendon")
    refuse(mj, "tendon", np.hstack([mj.tendon_stiffnesspoly, mj.tendon_dampingpoly]), "a polynomial coefficient")
    refuse(mj, "tendon", mj.tendon_plasticadr >= 0, "a plastic spring")
    terms = []
    for tendon, (first, count) in enumerate(zip(mj.tendon_adr, mj.tendon_num, strict=True)):
        wraps = list(zip(mj.wrap_objid[first:][:count], mj.wrap_prm[first:][:count], strict=True))
        terms.append({int(mj.jnt_dofadr[joint]): float(coefficient) for joint, coefficient in wraps})
        for joint, coefficient in wraps:
            add_row(builder, "tendon_", joint=joints[joint], coef=coefficient)
        same = ("stiffness", "damping", "frictionloss", "margin", "armature")
        add_row(
            builder,
            "tendon_",
            label=name_of(mj, "tendon", tendon),
            joint_adr=first,
            joint_num=count,
            wrap_adr=0,  # Unused, but Newton warns of a column that replication has filled in part.
            limited=1,  # This flag is compiled in, so a range written later needs it set.
            range=mj.tendon_range[tendon] if mj.tendon_limited[tendon] else (-newton.MAXVAL, newton.MAXVAL),
            springlength=mj.tendon_lengthspring[tendon],
            solref_limit=mj.tendon_solref_lim[tendon],
            solimp_limit=mj.tendon_solimp_lim[tendon],
            solref_friction=mj.tendon_solref_fri[tendon],
            solimp_friction=mj.tendon_solimp_fri[tendon],
            actuator_force_limited=int(mj.tendon_actfrclimited[tendon]),
            actuator_force_range=mj.tendon_actfrcrange[tendon],
            **{name: getattr(mj, f"tendon_{name}")[tendon] for name in same},
        )
    return terms


def add_tendon_servos(builder: newton.ModelBuilder, mj: mujoco.MjModel) -> list[int]:
    """Add the tendons' servos, scaled so that the control is a length. Return each tendon's control, or -1."""
    controls = [-1] * mj.ntendon
    for control, actuator in enumerate(np.flatnonzero(mj.actuator_trntype == _TENDON)):
        tendon, source = mj.actuator_trnid[actuator, 0], mj.actuator_ctrladr[actuator]
        if controls[tendon] >= 0:
            raise ValueError(f"tendon {name_of(mj, 'tendon', tendon)!r}: more than one actuator is not supported")
        controls[tendon] = control
        gain = -mj.actuator_biasprm[actuator, 1] * mj.actuator_gear[actuator, 0]
        limits = {"ctrl": mj.actuator_ctrllimited[source], "force": mj.actuator_forcelimited[actuator]}
        add_row(
            builder,
            "actuator_",
            trntype=int(newton.solvers.SolverMuJoCo.TrnType.TENDON),
            trnid=(tendon, 0),
            gainprm=[gain] + [0.0] * 9,
            ctrlrange=np.sort(mj.actuator_ctrlrange[source] * mj.actuator_gainprm[actuator, 0] / gain),
            **{f"{kind}limited": int(limited) for kind, limited in limits.items()},
            **{f"has_{kind}range": int(limited) for kind, limited in limits.items()},
            **{
                name: getattr(mj, f"actuator_{name}")[actuator]
                for name in ("biastype", "biasprm", "gear", "forcerange", "damping", "armature")
            },
        )
    return controls


def add_equalities(builder: newton.ModelBuilder, mj: mujoco.MjModel, bodies: list[int], joints: list[int]) -> None:
    """Add the connect, weld, joint and tendon constraints."""
    kinds = {int(getattr(mujoco.mjtEq, f"mjEQ_{kind.name}")): kind for kind in newton.solvers.SolverMuJoCo.EqType}
    refuse(mj, "equality", ~np.isin(mj.eq_type, list(kinds)), "this type of constraint")
    refuse(mj, "equality", mj.eq_objtype == mujoco.mjtObj.mjOBJ_SITE, "a constraint between sites (name bodies)")
    for index, data in enumerate(mj.eq_data):
        kind = kinds[mj.eq_type[index]]
        row: dict[str, object] = dict.fromkeys([f"{end}{n}" for end in ("body", "joint", "tendon") for n in (1, 2)], -1)
        row |= {"joint1_dof": -1, "joint2_dof": -1}
        for n, end in ((1, mj.eq_obj1id[index]), (2, mj.eq_obj2id[index])):
            if kind.name == "TENDON":
                row[f"tendon{n}"] = end
            elif kind.name != "JOINT":
                row[f"body{n}"] = bodies[end]
            elif end >= 0:
                row |= {f"joint{n}": joints[end], f"joint{n}_dof": mj.jnt_dofadr[end]}
        row |= {"anchor": data[:3], "relpose": list(pose(data[3:6], data[6:10])), "torquescale": data[10]}
        row |= {"type": int(kind), "enabled": bool(mj.eq_active0[index]), "polycoef": data[:5]}
        named = {f"equality_constraint_{name}": value for name, value in row.items()}
        add_row(builder, "", eq_solref=mj.eq_solref[index], eq_solimp=mj.eq_solimp[index], **named)
