"""One asset, loaded into its own Newton builder."""

from dataclasses import dataclass
from typing import Any

import mujoco
import newton
import numpy as np

from warpenv.physics.building import drives
from warpenv.physics.building.elements import name_of, new_builder, refuse
from warpenv.physics.building.files import compile_source
from warpenv.physics.building.shapes import Floor, add_shapes
from warpenv.physics.building.sources import RobotFile, Source
from warpenv.physics.building.tree import HINGE, SLIDE, add_tree

CONES = ("pyramidal", "elliptic")
"""By MuJoCo's number."""
DEFAULT_FRICTION = {"cone": CONES[0], "impratio": 1.0}

_KINDS = {"dof": "joint", "jnt": "joint"} | {kind: kind for kind in ("body", "geom", "tendon", "actuator")}
_NEEDED_FLAGS = "constraint equality frictionloss limit spring damper gravity clampctrl actuation refsafe"


@dataclass(frozen=True)
class Part:
    """A builder and the file's names for what is in it. Its per-DOF lists may be edited before `build_scene`.

    Joint 0 holds the root body. `joint_q` is MuJoCo's `qpos` minus `ref`, which `model.mujoco.dof_ref` holds.
    """

    builder: newton.ModelBuilder
    bodies: dict[str, int]
    """The builder's body by name, root first. Dummy links between the joints of one body are left out."""
    joints: dict[str, int]
    """The builder's DOF for each hinge and slide by name, in the file's order."""
    tendons: dict[str, int]
    """The index in `model.mujoco.tendon_*` for each fixed tendon by name."""
    tendon_terms: list[dict[int, float]]
    """Per tendon, its coefficient by DOF. Its length is the sum of coefficient times `qpos`."""
    tendon_ctrl: list[int]
    """Per tendon, the index in `control.mujoco.ctrl` of its target length, or -1 if it has no servo."""
    gear: dict[str, float]
    """Per joint, the effort that the file's motor gives for a control of 1, or 1 if it has none."""
    floor: Floor | None
    mocap: dict[str, int]
    """Those of `bodies` that are fixed to the world, but that a task may move."""
    friction: dict[str, Any]
    """The file's `cone` and `impratio`, each only if it is not MuJoCo's default."""

    @property
    def floating(self) -> bool:
        """Whether the root has a free joint, so that `joint_q[:7]` is its world pose."""
        return bool(self.builder.joint_type[0] == newton.JointType.FREE)


def load(source: Source) -> Part:
    """Read a source as C MuJoCo reads it. Raise `ValueError`, naming file and element, for what cannot be kept."""
    try:
        return _convert(compile_source(source), isinstance(source, RobotFile) and source.self_collisions)
    except ValueError as error:
        raise ValueError(f"{source.path if isinstance(source, RobotFile) else source}: {error}") from None


def _convert(mj: mujoco.MjModel, self_collisions: bool) -> Part:
    _check_options(mj)
    _check_numbers(mj)
    drives.check_actuators(mj)
    builder = new_builder()
    bodies, joints = add_tree(builder, mj)
    floor = add_shapes(builder, mj, bodies, self_collisions)
    tendon_terms = drives.add_tendons(builder, mj, joints)
    drives.add_equalities(builder, mj, bodies, joints)
    scalar = {name_of(mj, "joint", joint): joint for joint in range(mj.njnt) if mj.jnt_type[joint] in (SLIDE, HINGE)}
    friction = {"cone": CONES[mj.opt.cone], "impratio": mj.opt.impratio}
    return Part(
        builder=builder,
        bodies={name_of(mj, "body", body): bodies[body] for body in range(1, mj.nbody)},
        joints={name: int(mj.jnt_dofadr[joint]) for name, joint in scalar.items()},
        tendons={name_of(mj, "tendon", tendon): tendon for tendon in range(mj.ntendon)},
        tendon_terms=tendon_terms,
        tendon_ctrl=drives.add_tendon_servos(builder, mj),
        gear={name: drives.fold_joint_actuators(builder, mj, joint) for name, joint in scalar.items()},
        floor=floor,
        mocap={name_of(mj, "body", body): bodies[body] for body in np.flatnonzero(mj.body_mocapid >= 0).tolist()},
        friction={name: value for name, value in friction.items() if value != DEFAULT_FRICTION[name]},
    )


def _check_numbers(mj: mujoco.MjModel) -> None:
    """MuJoCo only warns of a NaN."""
    for field in dir(mj):
        prefix, values = field.partition("_")[0], getattr(mj, field)
        if prefix in _KINDS and isinstance(values, np.ndarray):
            rows = values[mj.jnt_dofadr] if prefix == "dof" else values
            refuse(mj, _KINDS[prefix], np.isnan(rows), f"a NaN in {field}")


def _check_options(mj: mujoco.MjModel) -> None:
    """Refuse what changes the forces. Time step, integrator and gravity belong to the task."""
    found = {
        "<flex>": mj.nflex,
        "<plugin>": mj.nplugin,
        "<option density> or <option viscosity>": mj.opt.density or mj.opt.viscosity,
        "<option fricmix> or <option solmix>": mj.opt.fricmix or mj.opt.solmix,
        '<flag override="enable">': mj.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE),
    }
    for flag in _NEEDED_FLAGS.split():
        bit = int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}"))
        found[f'<flag {flag}="disable">'] = mj.opt.disableflags & bit
    for element, present in found.items():
        if present:
            raise ValueError(f"{element} is not supported")
