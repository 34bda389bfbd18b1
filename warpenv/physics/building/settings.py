"""Move what a file sets for its whole model into its own elements, so that it can share a model with other files."""

from typing import Any

import mujoco
import numpy as np

from warpenv.physics.building import fields

_INERTIA = ("settotalmass", "boundmass", "boundinertia", "balanceinertia", "inertiagrouprange")
_USER_SIZES = ("actuator", "body", "cam", "geom", "jnt", "sensor", "site", "tendon")


def localize(spec: mujoco.MjSpec, mj: mujoco.MjModel) -> None:
    """Write its inertia settings and flags into the elements of `spec`, from which `mj` was compiled."""
    _write_inertias(spec, mj)
    _write_flags(spec, mj)
    for kind in _USER_SIZES:
        setattr(spec, f"nuser_{kind}", -1)
    spec.option.disableactuator = 0


def _write_inertias(spec: mujoco.MjSpec, mj: mujoco.MjModel) -> None:
    """MuJoCo applies `settotalmass` to all of a model, and writes a model with one set of the others."""
    blank = mujoco.MjSpec()
    unusual = any(np.any(getattr(spec.compiler, name) != getattr(blank.compiler, name)) for name in _INERTIA)
    for body in spec.bodies[1:]:
        if unusual or spec.compiler.inertiafromgeom != blank.compiler.inertiafromgeom:
            own = mj.body(body.name)
            body.explicitinertial, body.fullinertia, body.ialt.type = True, [np.nan] * 6, blank.worldbody.ialt.type
            body.mass, body.inertia, body.ipos, body.iquat = own.mass[0], own.inertia, own.ipos, own.iquat
    for name in (*_INERTIA, "inertiafromgeom"):
        setattr(spec.compiler, name, getattr(blank.compiler, name))


def _write_flags(spec: mujoco.MjSpec, mj: mujoco.MjModel) -> None:
    flags, unlimited = fields.disabled(mj), mujoco.mjtLimited.mjLIMITED_FALSE
    for element in [*spec.joints, *spec.tendons]:
        is_joint = isinstance(element, mujoco.MjsJoint)
        if is_joint and element.springdamper.any() and flags & {"spring", "damper"}:
            own = mj.joint(element.name)
            element.springdamper, element.stiffness[0], element.damping[0] = [0, 0], own.stiffness[0], own.damping[0]
        if "spring" in flags:
            element.stiffness[:] = 0
        if "damper" in flags:
            element.damping[:] = 0
        if "frictionloss" in flags:
            element.frictionloss = 0
        if "limit" in flags:
            element.limited = unlimited
    for index, actuator in enumerate(spec.actuators):
        if "limit" in flags and actuator.inheritrange:  # A range that does not limit stays in the file's angle unit.
            actuator.inheritrange, actuator.ctrlrange = 0, mj.actuator_ctrlrange[mj.actuator_ctrladr[index]]
        if "damper" in flags:
            actuator.damping[:] = 0
        if "clampctrl" in flags:
            actuator.ctrllimited = unlimited
    for equality in spec.equalities if "equality" in flags else ():
        equality.active = False
    for body in spec.bodies if {"spring", "damper"} <= flags else ():
        body.gravcomp = 0
    if "contact" in flags:
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
        for pair in spec.pairs:
            spec.delete(pair)
    if "gravity" in flags:
        spec.option.gravity = [0, 0, 0]
    for flag in flags & fields.SWITCHES.keys() - {"filterparent"}:
        spec.option.disableflags &= ~int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}"))


def share_options(specs: list[mujoco.MjSpec], firm: list[bool]) -> dict[str, set[Any]]:
    """Give the first spec the options that any asks for, and return the values of those on which they disagree.

    A default cone or impratio yields to another. Default gravity does not, where it is `firm`.
    """
    blank, disputed = mujoco.MjSpec(), {}
    for name in fields.SCENE_OPTIONS:
        default = fields.scene_options(blank.option)[name]
        values = [fields.scene_options(spec.option)[name] for spec in specs]
        asking = [k for k, value in enumerate(values) if value != default or (firm[k] and name == "gravity")]
        if len(wanted := {values[k] for k in asking}) > 1:
            disputed[name] = wanted
        if asking:
            setattr(specs[0].option, name, getattr(specs[asking[0]].option, name))
    for spec in specs[1:]:
        specs[0].option.disableflags |= spec.option.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    return disputed
