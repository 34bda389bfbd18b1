"""Copy the bodies and joints of a MuJoCo model into a Newton builder."""

import mujoco
import newton
import numpy as np
import warp as wp

from warpenv.physics.building.elements import attributes, name_of, pose, refuse, rotation

FREE, BALL, SLIDE, HINGE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{k}")) for k in ("FREE", "BALL", "SLIDE", "HINGE"))
_NEWTON_TYPES = {
    (): newton.JointType.FIXED,
    (FREE,): newton.JointType.FREE,
    (BALL,): newton.JointType.BALL,
    (SLIDE,): newton.JointType.PRISMATIC,
    (HINGE,): newton.JointType.REVOLUTE,
}
_DUMMY_SHARE = 1e-6
"""A dummy link's share of its body's mass and inertia. MuJoCo rejects a moving body with none."""


def add_tree(builder: newton.ModelBuilder, mj: mujoco.MjModel) -> tuple[list[int], list[int]]:
    """Return the builder's body for each MuJoCo body (-1 for the world) and its joint for each MuJoCo joint.

    DOFs keep MuJoCo's order and numbers.
    """
    refuse(mj, "joint", (mj.jnt_type == BALL) & mj.jnt_limited.astype(bool), "a range on a ball joint")
    refuse(mj, "joint", (mj.jnt_type == FREE) & (mj.jnt_stiffness != 0), "a spring on a free joint")
    rest = mujoco.MjData(mj)
    mujoco.mj_kinematics(mj, rest)
    bodies, joints = [-1], []
    for body in range(1, mj.nbody):
        parent, in_parent = bodies[mj.body_parentid[body]], pose(mj.body_pos[body], mj.body_quat[body])
        axes = rotation(mj.body_iquat[body])
        runs = _runs(mj, body)
        for run in runs:
            share = 1.0 if run is runs[-1] else _DUMMY_SHARE
            mass, moments = mj.body_mass[body], mj.body_inertia[body]
            if share < 1 and mass == 0:  # Its mass is all in bodies welded to it.
                mass, moments = mj.body_subtreemass[body], np.full(3, 1e-3 * mj.body_subtreemass[body])
            link = builder.add_link(
                xform=pose(rest.xpos[body], rest.xquat[body]),
                com=wp.vec3(*mj.body_ipos[body]),
                inertia=wp.mat33(share * axes @ np.diag(moments) @ axes.T),
                mass=float(share * mass),
                label=name_of(mj, "body", body) + ("" if run is runs[-1] else f"/{name_of(mj, 'joint', run[-1])}"),
                lock_inertia=True,
                custom_attributes=attributes(
                    builder, gravcomp=mj.body_gravcomp[body], plain_slider=mj.body_simple[body] == 2
                ),
            )
            joints += [_add_joint(builder, mj, run, parent, link, in_parent)] * len(run)
            parent, in_parent = link, wp.transform_identity()
        bodies.append(parent)
    roots = [joint for joint, parent in enumerate(builder.joint_parent) if parent < 0]
    for first, end in zip(roots, [*roots[1:], builder.joint_count], strict=True):
        builder.add_articulation(list(range(first, end)), label=builder.body_label[first])
    return bodies, joints


def _runs(mj: mujoco.MjModel, body: int) -> list[list[int]]:
    """Split a body's joints into runs that one Newton joint moves alike. Dummy links go between the runs.

    A Newton joint is up to three slides, then up to three hinges about one point, and a tendon or an
    actuator's gravity compensation can only reach a joint that has a single axis.
    """
    single = [*mj.wrap_objid[mj.wrap_type == mujoco.mjtWrap.mjWRAP_JOINT], *np.flatnonzero(mj.jnt_actgravcomp)]
    runs: list[list[int]] = [[]]
    for joint in range(mj.body_jntadr[body], mj.body_jntadr[body] + mj.body_jntnum[body]):
        run = [*runs[-1], joint]
        kinds = mj.jnt_type[run].tolist()
        anchors = mj.jnt_pos[run][mj.jnt_type[run] == HINGE]
        fits = (
            kinds == [SLIDE] * min(kinds.count(SLIDE), 3) + [HINGE] * min(kinds.count(HINGE), 3)
            and np.allclose(anchors, anchors[:1], rtol=0, atol=1e-9)
            and not np.isin(run, single).any()
        )
        if fits or not runs[-1]:
            runs[-1] = run
        else:
            runs.append([joint])
    return runs


def _add_joint(
    builder: newton.ModelBuilder, mj: mujoco.MjModel, run: list[int], parent: int, link: int, in_parent: wp.transform
) -> int:
    kinds = tuple(mj.jnt_type[run].tolist())
    dofs = np.flatnonzero(np.isin(mj.dof_jntid, run))
    axes = []
    per_dof: dict[str, dict[int, object]] = {}
    for index, dof in enumerate(dofs):
        joint = mj.dof_jntid[dof]
        coord, scalar = mj.jnt_qposadr[joint], mj.jnt_type[joint] in (SLIDE, HINGE)
        ref = mj.qpos0[coord] if scalar else 0.0
        lower, upper = mj.jnt_range[joint] - ref if mj.jnt_limited[joint] else (-newton.MAXVAL, newton.MAXVAL)
        axes.append(
            builder.JointDofConfig(
                axis=wp.vec3(*(mj.jnt_axis[joint] if scalar else np.eye(3)[index % 3])),
                limit_lower=float(lower),
                limit_upper=float(upper),
                damping=float(mj.dof_damping[dof]),
                stiffness=float(mj.jnt_stiffness[joint]),
                rest_q=float(mj.qpos_spring[coord] - ref) if scalar else None,
                armature=float(mj.dof_armature[dof]),
                friction=float(mj.dof_frictionloss[dof]),
                actuator_mode=newton.JointTargetMode.NONE,
            )
        )
        for key, value in attributes(
            builder,
            dof_ref=ref,
            limit_margin=mj.jnt_margin[joint],
            solreflimit=mj.jnt_solref[joint],
            solimplimit=mj.jnt_solimp[joint],
            solreffriction=mj.dof_solref[dof],
            solimpfriction=mj.dof_solimp[dof],
        ).items():
            per_dof.setdefault(key, {})[index] = value
    free = kinds == (FREE,)
    anchor = pose(mj.jnt_pos[run[-1]] if HINGE in kinds or BALL in kinds else np.zeros(3))
    linear = 3 if free else kinds.count(SLIDE)
    added: int = builder.add_joint(
        _NEWTON_TYPES.get(kinds, newton.JointType.D6),
        parent,
        link,
        linear_axes=axes[:linear],
        angular_axes=axes[linear:],
        label="+".join(name_of(mj, "joint", joint) for joint in run) or f"{builder.body_label[link]}/fixed",
        parent_xform=wp.transform_identity() if free else in_parent * anchor,
        child_xform=anchor,
        collision_filter_parent=False,  # MuJoCo's own rule is applied shape by shape.
        custom_attributes=per_dof,
    )
    if free:
        builder.joint_q[-7:] = list(in_parent)
    return added
