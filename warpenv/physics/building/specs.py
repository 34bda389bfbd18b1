"""Edits to a file's `MjSpec`: names for what has none, the choice of a root, and what holds that root."""

import itertools
from collections.abc import Container, Iterable

import mujoco

from warpenv.core.names import require_known


def name_elements(spec: mujoco.MjSpec) -> None:
    """Call each unnamed body, joint and tendon by its kind and number, with underscores until that name is free."""
    for kind, elements in (("body", spec.bodies), ("joint", spec.joints), ("tendon", spec.tendons)):
        taken = {element.name for element in elements}
        for index, element in enumerate(elements):
            element.name = element.name or free_name(f"{kind}_{index}", taken)


def free_name(name: str, taken: Container[str]) -> str:
    return next(free for free in (name + "_" * count for count in itertools.count()) if free not in taken)


def find_roots(spec: mujoco.MjSpec, wanted: str | None) -> list[mujoco.MjsBody]:
    """The bodies that could be the root: trees with actuators, or else those that move, or else the first."""
    if not spec.worldbody.bodies and not spec.worldbody.geoms:
        raise ValueError("there is no body or geom in it")
    tops = spec.worldbody.bodies or [spec.worldbody.add_body(name="scenery")]
    if wanted is not None:
        require_known("root body", [body.name for body in tops], wanted)
        return [spec.body(wanted)]
    moving = [body for body in tops if body.find_all(mujoco.mjtObj.mjOBJ_JOINT)]
    driven = set()
    if len(moving) > 1:
        mj = spec.compile()
        joints = [
            mj.wrap_objid[mj.tendon_adr[target]] if kind == mujoco.mjtTrn.mjTRN_TENDON else target
            for kind, target in zip(mj.actuator_trntype, mj.actuator_trnid[:, 0], strict=True)
        ]
        driven = {mj.body_rootid[mj.jnt_bodyid[joint]] for joint in joints if 0 <= joint < mj.njnt}
    return [body for body in moving if body.id in driven] or moving or [min(tops, key=lambda body: body.mocap)]


def remove_scenery(spec: mujoco.MjSpec) -> None:
    """Delete the geoms that belong to no tree with a joint or a mocap body. A plane stays, as the floor."""
    tops = [body for body in spec.worldbody.bodies if not body.mocap and not body.find_all(mujoco.mjtObj.mjOBJ_JOINT)]
    for geom in [*spec.worldbody.geoms, *(geom for body in tops for geom in body.find_all(mujoco.mjtObj.mjOBJ_GEOM))]:
        if geom.type != mujoco.mjtGeom.mjGEOM_PLANE:
            spec.delete(geom)
    for field in spec.hfields:
        spec.delete(field)


def set_base(spec: mujoco.MjSpec, base: mujoco.MjsBody, fixed: bool) -> None:
    free = [joint for joint in base.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if fixed and free:
        spec.delete(free[0])
    elif not fixed and not free:
        if base.joints:
            raise ValueError(f"fixed_base=False, but joint {base.joints[0].name!r} ties the base to the world")
        from_geoms = base.geoms and int(spec.compiler.inertiafromgeom)
        if not (base.mass or from_geoms or any(not child.joints for child in base.bodies)):
            raise ValueError(f"base {base.name!r} has no mass, so it cannot float; give it one or set fixed_base")
        base.mocap = False
        base.add_freejoint()
    name_elements(spec)
    if fixed and free:
        exclude_children(spec, base)


def welded(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """A body, and those below it that no joint separates from it."""
    return [body, *(link for child in body.bodies if not child.joints for link in welded(child))]


def exclude_children(spec: mujoco.MjSpec, base: mujoco.MjsBody) -> None:
    """MuJoCo lets a body collide with its parent if that is fixed to the world. Jointed links usually overlap."""
    fixed = welded(base)
    moving = [link for body in fixed for child in body.bodies if child.joints for link in welded(child)]
    exclude(spec, ((one.name, other.name) for one in fixed for other in moving))


def exclude(spec: mujoco.MjSpec, pairs: Iterable[tuple[str, str]]) -> None:
    for first, second in pairs:
        spec.add_exclude(bodyname1=first, bodyname2=second)
