"""What becomes of each field of a compiled MuJoCo model. One that is not listed here must be unused, or is refused."""

from typing import Any

import mujoco
import numpy as np

from warpenv.physics.building.elements import refuse

KEPT = {
    "body": "pos quat ipos iquat mass inertia gravcomp parentid mocapid simple",
    "jnt": "type bodyid pos axis limited range margin solref solimp stiffness actfrclimited actfrcrange actgravcomp",
    "dof": "armature damping frictionloss solref solimp",
    "geom": "type bodyid dataid pos quat size contype conaffinity condim priority friction margin gap solref solimp",
    "pair": "geom1 geom2 dim friction margin gap solref solreffriction solimp",
    "eq": "type objtype obj1id obj2id active0 data solref solimp",
    "tendon": """adr num limited range margin stiffness lengthspring damping frictionloss armature actfrclimited
        actfrcrange solref_lim solimp_lim solref_fri solimp_fri""",
    "actuator": """trntype trnid gear gainprm biastype biasprm dyntype dynprm actearly ctrllimited ctrlrange
        forcelimited forcerange damping armature group""",
}
"""By the prefix of their names, the fields that reach the simulation."""

_DERIVED = {
    "body": """rootid weldid treeid jntadr jntnum dofadr dofnum geomadr geomnum bvhadr bvhnum contype conaffinity margin
        subtreemass invweight0 sameframe""",
    "jnt": "qposadr dofadr actuatorid",
    "dof": "bodyid jntid parentid treeid Madr M0 invweight0 simplenum length",
    "geom": "aabb rbound sameframe",
    "pair": "signature",
    "tendon": "length0 invweight0 treeid treenum actuatorid",
    "actuator": "acc0 length0 actadr actnum ctrladr ctrlnum outadr outnum ctrlspec",
}
_WITHOUT_EFFECT = "user group matid rgba width castshadow fluid actrange lengthrange cranklength history historyadr"
"""They only draw, or serve something that is refused."""

_KINDS = {"jnt": "joint", "dof": "joint", "eq": "equality"}
_MEANINGS = {
    "stiffnesspoly": "polynomial stiffness",
    "dampingpoly": "polynomial damping",
    "plasticadr": "a plastic spring",
    "surfacevel": "a surface velocity",
    "gaintype": "a gain that is not fixed",
    "actlimited": "a range of activation",
    "delay": "a delay in the file (set it on the task's actuator)",
    "type": "a spatial tendon",
}
_OTHER_FAMILIES = """qpos0 qpos exclude wrap mesh bvh oct tree ten B D M mapD2M mapM2D mapM2M cam light mat tex skin
    site sensor key name names numeric text tuple hfield"""
"""Prefixes that are read through the fields above, or have no bearing on the motion."""

SCENE_OPTIONS = ("gravity", "cone", "impratio")
"""A file's hold unless the task sets them."""
CONES = ("pyramidal", "elliptic")
"""By MuJoCo's number."""

_SOLVER_OPTIONS = """timestep integrator solver jacobian iterations tolerance ls_iterations ls_tolerance ccd_iterations
    ccd_tolerance noslip_iterations noslip_tolerance sdf_initpoints sdf_iterations sleep_tolerance"""
_IDLE_OPTIONS = "wind magnetic o_friction o_margin o_solimp o_solref disableactuator disableflags enableflags"
_SOLVER_FLAGS = (
    "warmstart sensor midphase eulerdamp autoreset nativeccd island multiccd energy fwdinv invdiscrete sleep"
)
SWITCHES = {
    "equality": "eq_active0",
    "frictionloss": "dof_frictionloss tendon_frictionloss",
    "limit": "jnt_limited tendon_limited",
    "spring": "jnt_stiffness tendon_stiffness",
    "damper": "dof_damping tendon_damping actuator_damping",
    "clampctrl": "actuator_ctrllimited",
    "gravity": "",
    "constraint": "",
    "contact": "",
    "filterparent": "",
}
"""The flags that are honoured, and the fields that each one clears when it is disabled."""


def _flags(bits: int, kind: Any) -> set[str]:
    return {name.partition("_")[2].lower() for name, bit in kind.__members__.items() if "_" in name and bits & int(bit)}


def scene_options(option: mujoco.MjOption) -> dict[str, Any]:
    """The `SCENE_OPTIONS`, as a task would give them."""
    return {"gravity": tuple(option.gravity.tolist()), "cone": CONES[option.cone], "impratio": option.impratio}


def disabled(mj: mujoco.MjModel) -> set[str]:
    """The file's disabled flags, by their names in MJCF."""
    flags = _flags(mj.opt.disableflags, mujoco.mjtDisableBit)
    return flags | ({"equality", "frictionloss", "limit", "contact"} if "constraint" in flags else set())


def floor_of(mj: mujoco.MjModel) -> int | None:
    """The geom that is the file's floor: the first level plane, and one that collides if there is any."""
    rest = mujoco.MjData(mj)
    mujoco.mj_kinematics(mj, rest)
    level = np.flatnonzero((mj.geom_type == mujoco.mjtGeom.mjGEOM_PLANE) & (rest.geom_xmat[:, 8] > 1 - 1e-12))
    solid = ((mj.geom_contype | mj.geom_conaffinity) != 0) & ("contact" not in disabled(mj))
    return min(level.tolist(), key=lambda geom: not solid[geom], default=None)


def apply_flags(mj: mujoco.MjModel) -> None:
    """Write what the disabled flags switch off into the model's own numbers."""
    flags = disabled(mj)
    for field in " ".join(SWITCHES.get(flag, "") for flag in flags).split():
        getattr(mj, field)[:] = 0
    if "gravity" in flags:
        mj.opt.gravity[:] = 0
    if {"spring", "damper"} <= flags:  # MuJoCo then leaves out every passive force.
        mj.body_gravcomp[:] = 0


def check_fields(mj: mujoco.MjModel) -> None:
    """Raise `ValueError`, naming it, for any option or field that is set and would be dropped."""
    _check_options(mj)
    for field in (name for name in dir(mj) if name[0] != "_"):
        (prefix, _, name), values = field.partition("_"), getattr(mj, field)
        if not isinstance(values, np.ndarray) or not values.size or prefix in _OTHER_FAMILIES.split():
            continue
        if prefix not in KEPT:
            raise ValueError(f"<{'flex' if prefix.startswith(('flex', 'efm')) else prefix}> is not supported")
        kind, owners = _KINDS.get(prefix, prefix), mj.dof_jntid if prefix == "dof" else None
        refuse(mj, kind, np.isnan(values), f"a NaN in {field}", owners)
        if name not in f"{KEPT[prefix]} {_DERIVED.get(prefix, '')} {_WITHOUT_EFFECT}".split():
            unused = -1 if name.endswith(("adr", "plugin")) else 0
            refuse(mj, kind, values != unused, _MEANINGS.get(name, name), owners)


def _check_options(mj: mujoco.MjModel) -> None:
    default, free = mujoco.MjOption(), [*SCENE_OPTIONS, *_SOLVER_OPTIONS.split(), *_IDLE_OPTIONS.split()]
    names = (name for name in dir(default) if name[0] != "_" and name not in free)
    if changed := [name for name in names if not np.array_equal(getattr(mj.opt, name), getattr(default, name))]:
        raise ValueError(f"{' or '.join(f'<option {name}>' for name in changed)} is not supported")
    if not np.isfinite([*mj.opt.gravity, mj.opt.impratio]).all():
        raise ValueError("<option> has a gravity or impratio that is not finite")
    enabled = _flags(mj.opt.enableflags, mujoco.mjtEnableBit)
    for state, flags in (("enable", enabled), ("disable", disabled(mj) - SWITCHES.keys())):
        for flag in sorted(flags.difference(_SOLVER_FLAGS.split()))[:1]:
            raise ValueError(f'<flag {flag}="{state}"> is not supported')
