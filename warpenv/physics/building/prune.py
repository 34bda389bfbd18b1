"""Reduce a file that is to be attached to the tree of its root."""

import mujoco
import numpy as np

from warpenv.physics.building.elements import name_of


def keep_tree(spec: mujoco.MjSpec, mj: mujoco.MjModel, name: str) -> None:
    """Leave only the tree of the body `name`, without its free joint. `mj` is compiled from `spec`."""
    root, top = spec.body(name), mj.body(name).id
    _check_ties(mj, top)
    for index, equality in enumerate(spec.equalities):
        if (mj.body_rootid[_tied(mj, index)] != top).any():
            spec.delete(equality)
    planes = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE and geom.parent.name != "world"]
    gone = {geom.name for geom in [*planes, *spec.worldbody.geoms]}
    for pair in [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & gone]:
        spec.delete(pair)
    for exclude in [exclude for exclude in spec.excludes if "world" in (exclude.bodyname1, exclude.bodyname2)]:
        spec.delete(exclude)
    unused = [*spec.lights, *spec.cameras, *spec.numerics, *spec.texts, *spec.tuples]
    for element in [*unused, *planes, *spec.worldbody.geoms, *spec.worldbody.sites]:
        spec.delete(element)
    for other in [body.name for body in spec.worldbody.bodies if body.name != name]:
        spec.delete(spec.body(other))
    for free in [joint for joint in root.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]:
        spec.delete(free)
    root.mocap, root.sleep = False, mujoco.mjtSleepPolicy.mjSLEEP_AUTO
    for field in spec.hfields if not any(geom.hfieldname for geom in spec.geoms) else ():
        spec.delete(field)


def _tied(mj: mujoco.MjModel, equality: int) -> list[int]:
    kind, ends = mj.eq_type[equality], [end for end in (mj.eq_obj1id[equality], mj.eq_obj2id[equality]) if end >= 0]
    if kind == mujoco.mjtEq.mjEQ_TENDON:
        return [body for tendon in ends for body in _pulled(mj, tendon)]
    if kind == mujoco.mjtEq.mjEQ_JOINT:
        return list(mj.jnt_bodyid[ends])
    if kind in (int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD)):
        return list(mj.site_bodyid[ends]) if mj.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE else ends
    return []


def _pulled(mj: mujoco.MjModel, tendon: int) -> list[int]:
    wraps, kinds = range(mj.tendon_adr[tendon], mj.tendon_adr[tendon] + mj.tendon_num[tendon]), mujoco.mjtWrap
    owners = {int(kinds.mjWRAP_JOINT): mj.jnt_bodyid, int(kinds.mjWRAP_SITE): mj.site_bodyid}
    return [owners[mj.wrap_type[wrap]][mj.wrap_objid[wrap]] for wrap in wraps if mj.wrap_type[wrap] in owners]


def _check_ties(mj: mujoco.MjModel, root: int) -> None:
    """Refuse to cut what ties a moving link to something that stays behind. What holds a free root may go."""
    is_held = mj.body_dofnum[root] == 0 or mj.jnt_type[mj.body_jntadr[root]] == mujoco.mjtJoint.mjJNT_FREE
    for kind, count, bodies_of in (("equality", mj.neq, _tied), ("tendon", mj.ntendon, _pulled)):
        for index in range(count):
            bodies = np.array(bodies_of(mj, index), dtype=int)
            inside = mj.body_rootid[bodies] == root
            moves = inside & ~(is_held & (mj.body_weldid[bodies] == mj.body_weldid[root]))
            if moves.any() and not inside.all():
                link, other = (mj.body(bodies[where][0]).name for where in (moves, ~inside))
                raise ValueError(
                    f"{kind} {name_of(mj, kind, index)!r} ties {link!r} to {other!r}, which is not attached"
                )
