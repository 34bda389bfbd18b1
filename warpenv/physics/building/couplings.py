"""Copy the fixed tendons and the equality constraints of a MuJoCo model into a Newton builder."""

import mujoco
import newton
import numpy as np

from warpenv.physics.building.elements import add_row, name_of, pose, refuse


def add_tendons(builder: newton.ModelBuilder, mj: mujoco.MjModel, joints: list[int]) -> list[dict[int, float]]:
    """Add the fixed tendons and return each one's coefficients by DOF."""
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
            **{name: getattr(mj, f"tendon_{name}")[tendon] for name in same},
        )
    return terms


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
