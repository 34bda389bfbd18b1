"""What the fused solver cannot run, by name."""

from collections.abc import Iterator, Sequence

import mujoco
import newton
import numpy as np
from newton import GeoType, JointType
from newton.solvers import SolverMuJoCo

from warpenv.physics.stepping.fused.lanes import WARP_SIZE
from warpenv.physics.stepping.fused.layout import SHARED_WORDS, Layout
from warpenv.physics.stepping.fused.pairs import PLANE_POINTS
from warpenv.physics.stepping.fused.template import Template
from warpenv.physics.stepping.fused.topology import Topology

MAX_LINKS, MAX_PAIRS = 254, 32767
"""Links are indexed by bytes, and pairs of shapes by 16 bits."""

_JOINTS = (JointType.FIXED, JointType.REVOLUTE, JointType.PRISMATIC, JointType.D6, JointType.BALL, JointType.FREE)
_ELEMENTS = {
    "particle_count": "particles",
    "tendon_count": "Newton's cable tendons",
    "muscle_count": "muscles",
}
_OPTIONS = {"density": "fluid density", "viscosity": "fluid viscosity", "noslip_iterations": "the noslip solver"}
_FLAGS = "constraint equality frictionloss limit contact spring damper clampctrl actuation refsafe"
_SHARED = "pair_condim equality_constraint_type"
_SHARED_BY_SHAPES = (
    "shape_type shape_flags shape_material_friction_mode geom_priority shape_collision_group shape_source_ptr"
)
_STRUCTURE = ("joint_type", "joint_dof_dim", "joint_parent", "joint_child")


def analyse(model: newton.Model) -> tuple[Topology | None, list[str]]:
    """The model's topology, as far as it has one, and the reasons why the solver cannot run it."""
    template = Template(model)
    if reasons := list(_check_model(template)):
        return None, reasons
    topology = Topology(template)
    return topology, list(_check_topology(topology))


def _named(kind: str, labels: Sequence[str], faults: dict[str, np.ndarray]) -> Iterator[str]:
    """A reason for each element that has anything non-zero in its row of a fault's array, in any world."""
    for what, where in faults.items():
        found = where.reshape(-1, len(labels), np.size(where[0])).any(axis=(0, 2))
        yield from dict.fromkeys(f"{kind} {labels[index]!r}: {what}" for index in np.flatnonzero(found).tolist())


def _check_model(template: Template) -> Iterator[str]:
    """The reasons that keep a `Topology` from being built."""
    model = template.model
    if not hasattr(getattr(model, "mujoco", None), "impratio"):
        yield "the model was built without SolverMuJoCo.register_custom_attributes"
        return
    if not model.joint_dof_count:
        yield "nothing in the model can move"
        return
    if not _replicated(template):
        yield "the worlds are not copies of one template"
        return
    yield from check_shared(template)
    yield from (f"the model has {what}" for count, what in _ELEMENTS.items() if getattr(model, count))
    if template.rows("flex"):
        yield "the model has flexes"
    yield from (f"the model uses {what}" for name, what in _OPTIONS.items() if template[name].any())
    yield from (f"the flag {flag!r} is disabled" for flag in _FLAGS.split() if not template[f"flag_{flag}"].all())
    if template["integrator"][0] != mujoco.mjtIntegrator.mjINT_IMPLICITFAST:
        yield "model.mujoco.integrator is not implicitfast"

    faults = {
        "it needs exactly one joint to a parent": np.bincount(template["joint_child"], minlength=model.body_count) != 1,
        "it is kinematic": template["body_flags"] & newton.BodyFlags.KINEMATIC,
    }
    if reasons := list(_named("body", model.body_label[: template.bodies], faults)):
        yield from reasons
        return

    joints, kinds, parents = model.joint_label[: template.joints], template["joint_type"], template["joint_parent"]
    faults = {
        "only hinges, slides, ball, fixed and free joints run": ~np.isin(kinds, _JOINTS),
        "it comes before its parent's joint": np.append(template["joint_child"].argsort(), -1)[parents]
        > np.arange(len(kinds)),
        "a free joint below a body": (kinds == JointType.FREE) & (parents >= 0),
        "it is disabled": ~template["joint_enabled"],
        "it mimics another": template["joint_mimic_joint"] >= 0,
    }
    yield from _named("joint", joints, faults)

    owner = np.repeat(np.arange(template.joints), np.diff(template["joint_qd_start"][: template.joints + 1]))
    free, ball = (np.tile(kinds[owner] == kind, template.worlds) for kind in (JointType.FREE, JointType.BALL))
    span = template["joint_limit_upper"] - template["joint_limit_lower"]
    faults = {
        "a spring on a free joint": free & (template["joint_stiffness"] != 0),
        "a limit on a ball joint": ball & (span < newton.MAXVAL),
        "a drive on a ball joint": ball & ((template["joint_target_ke"] != 0) | (template["joint_target_kd"] != 0)),
        "gravity compensation through its actuator": template["jnt_actgravcomp"] & template["gravcomp"].any(),
        "springdamper": template["dof_springdamper"],
        "its limits are within their margins of each other": span < 2 * template["limit_margin"],
    }
    yield from _named("joint", [joints[joint] for joint in owner], faults)

    if template.tendons:
        ranged = (template["tendon_actuator_force_limited"] != 0) & template["tendon_actuator_force_range"].any(axis=1)
        faults = {
            "it is spatial": template["tendon_type"],
            "armature": template["tendon_armature"],
            "limit gains in force units": template["tendon_solref_limit_mode"] == 0,
            "an actuator force range (set it on the actuator)": ranged,
        }
        yield from _named("tendon", model.mujoco.tendon_label[: template.tendons], faults)
        for joint in set(template["tendon_joint"][: template.entries].tolist()):
            if template["joint_dof_dim"][joint].sum() != 1:
                yield f"joint {joints[joint]!r}: a tendon acts on it, and it does not have exactly one axis"


def check_shared(template: Template) -> Iterator[str]:
    """What is compiled in has to be the same in all worlds."""
    owned = slice(template.first_shape, template.first_shape + template.worlds * template.own_shape_count)
    arrays = {name: template[name] for name in _SHARED.split()}
    for name, array in (arrays | {name: template[name][owned] for name in _SHARED_BY_SHAPES.split()}).items():
        rows = array.reshape(template.worlds, -1) if array.size else np.zeros((1, 0))
        if (rows != rows[0]).any():
            yield f"{name} differs between worlds"


def _replicated(template: Template) -> bool:
    model, worlds = template.model, template.worlds
    if worlds == 1:
        return True
    for owner in ("body_world", "joint_world"):
        if not np.array_equal(template[owner], np.repeat(np.arange(worlds), template.per_world(len(template[owner])))):
            return False
    owned = template["shape_world"] >= 0 if model.shape_count else np.zeros(0, dtype=bool)
    if owned.sum() != worlds * len(template.own_shapes):
        return False
    arrays = {name: template[name] for name in _STRUCTURE}
    arrays |= {"shape_body": template["shape_body"][owned]} if owned.any() else {}
    for name, array in arrays.items():
        rows = array.reshape(worlds, -1)
        if name.endswith(("parent", "child", "body")):
            rows = np.where(rows < 0, rows, rows - template.bodies * np.arange(worlds)[:, None])
        if (rows != rows[0]).any():
            return False
    return True


def _check_topology(topology: Topology) -> Iterator[str]:
    """The reasons that depend on what can touch what, and on what tendons and actuators act on."""
    template, pairs = topology.template, topology.pairs
    model = template.model
    if len(topology.links) > MAX_LINKS:
        yield f"a world has {len(topology.links)} bodies with joints, and the limit is {MAX_LINKS}"
    elif len(pairs.all) > MAX_PAIRS:
        yield f"a world has {len(pairs.all)} pairs of shapes that can touch, and the limit is {MAX_PAIRS}"
    elif Layout(topology, WARP_SIZE, True, True).block_words > SHARED_WORDS:
        yield f"a world of {template.dofs} DOFs does not fit in a GPU's shared memory"

    for shape in pairs.shapes:
        is_terrain = template.terrain and template["shape_world"][shape.shape] < 0
        if shape.kind not in PLANE_POINTS and not is_terrain and (shape.kind != GeoType.PLANE or shape.link >= 0):
            moving = "moving " * (shape.kind == GeoType.PLANE)
            yield f"shape {model.shape_label[shape.shape]!r}: a {moving}{GeoType(shape.kind).name.lower()}"

    for tendon in topology.forked_tendons:
        yield f"tendon {model.mujoco.tendon_label[tendon]!r}: it acts on a joint and on two branches below it"
    if template.servos:
        servos = model.mujoco.actuator_label[: template.servos]
        for servo in topology.stray_servos:
            yield f"actuator {servos[servo]!r}: it must be the only one on a hinge, slide or fixed tendon"
        special = template["actuator_dyntype"] | template["actuator_gaintype"] | (template["actuator_biastype"] > 1)
        passive = np.column_stack([template[f"actuator_{name}"] for name in ("damping", "dampingpoly", "armature")])
        ranged = (template["actuator_has_ctrlrange"] | template["actuator_has_forcerange"]) != 0
        drives = template["ctrl_source"] == SolverMuJoCo.CtrlSource.JOINT_TARGET
        faults = {
            "dynamics, or a gain or bias that is not affine": special,
            "damping or armature of its own": passive,
            "a damping ratio": template["actuator_biasprm"][:, 2] > 0,
            "a range on a joint drive (use joint_effort_limit)": ranged & drives,
        }
        yield from _named("actuator", servos, faults)
