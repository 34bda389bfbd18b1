"""What the fused solver cannot run, by name."""

from collections.abc import Iterator, Sequence

import mujoco
import newton
import numpy as np
from newton import GeoType, JointType
from newton.solvers import SolverMuJoCo

from warpenv.physics.stepping.fused.topology import GROUND_POINTS, ROUND, Template, Topology

MAX_LINKS = 127
MAX_POINTS = 255
"""Links, ground points and tendon terms are indexed by bytes."""

_JOINTS = (JointType.FIXED, JointType.REVOLUTE, JointType.PRISMATIC, JointType.D6, JointType.FREE)
_ELEMENTS = {
    "particle_count": "particles",
    "tendon_count": "Newton's cable tendons",
    "muscle_count": "muscles",
}
_TABLES = {"equality_constraint": "equality constraints", "pair": "explicit contact pairs", "flex": "flexes"}
_OPTIONS = {"density": "fluid density", "viscosity": "fluid viscosity", "noslip_iterations": "the noslip solver"}
_FLAGS = "constraint frictionloss limit contact spring damper clampctrl actuation refsafe"
_SHARED = """joint_X_c joint_axis solimplimit solreffriction solimpfriction
    tendon_solimp_limit tendon_solref_friction tendon_solimp_friction"""
_SHARED_BY_SHAPES = """shape_type shape_flags shape_transform shape_scale shape_margin shape_material_friction_mode
    shape_material_ke shape_material_kd solref solref_mode geom_solimp geom_priority shape_collision_group
    shape_source_ptr"""
_PASSIVE = ("armature", "damping", "stiffness", "friction")
_STRUCTURE = ("joint_type", "joint_dof_dim", "joint_parent", "joint_child")


def _named(kind: str, labels: Sequence[str], faults: dict[str, np.ndarray]) -> Iterator[str]:
    """A reason for each element that has anything non-zero in its row of a fault's array, in any world."""
    for what, where in faults.items():
        found = where.reshape(-1, len(labels), np.size(where[0])).any(axis=(0, 2))
        yield from dict.fromkeys(f"{kind} {labels[index]!r}: {what}" for index in np.flatnonzero(found).tolist())


def check_model(template: Template) -> Iterator[str]:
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
    yield from (f"the model has {what}" for table, what in _TABLES.items() if template.rows(table))
    yield from (f"the model uses {what}" for name, what in _OPTIONS.items() if template[name].any())
    yield from (f"the flag {flag!r} is disabled" for flag in _FLAGS.split() if not template[f"flag_{flag}"].all())
    if template["cone"].any():
        yield "the model uses the elliptic friction cone"
    if template["integrator"][0] != mujoco.mjtIntegrator.mjINT_IMPLICITFAST:
        yield "model.mujoco.integrator is not implicitfast"

    faults = {
        "it needs exactly one joint to a parent": np.bincount(template["joint_child"], minlength=model.body_count) != 1,
        "it is kinematic": template["body_flags"] & newton.BodyFlags.KINEMATIC,
        "gravity compensation": template["gravcomp"],
    }
    yield from _named("body", model.body_label[: template.bodies], faults)

    joints, kinds = model.joint_label[: template.joints], template["joint_type"]
    faults = {
        "only hinges, slides, fixed and free joints run": ~np.isin(kinds, _JOINTS),
        "a free joint below a body": (kinds == JointType.FREE) & (template["joint_parent"] >= 0),
        "it is disabled": ~template["joint_enabled"],
        "it mimics another": template["joint_mimic_joint"] >= 0,
    }
    yield from _named("joint", joints, faults)

    owner = np.repeat(np.arange(template.joints), np.diff(template["joint_qd_start"][: template.joints + 1]))
    free = np.tile(kinds[owner] == JointType.FREE, template.worlds)
    span = template["joint_limit_upper"] - template["joint_limit_lower"]
    faults = {
        **{f"{name} on a free joint": free & (template[f"joint_{name}"] != 0) for name in _PASSIVE},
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
    """Geometry and softness are kept once for all worlds."""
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


def check_topology(topology: Topology) -> Iterator[str]:
    """The reasons that depend on what can touch what, and on what tendons and actuators act on."""
    template, shapes = topology.template, topology.shapes
    model = template.model
    labels = [repr(model.shape_label[shape.shape]) for shape in shapes]
    if len(topology.links) + template.tendons > MAX_LINKS:
        yield f"a world has more than {MAX_LINKS} joint axes, fixed joints, free joints and tendons"
    if max(len(topology.points), len(topology.terms)) > MAX_POINTS:
        yield f"a world has more than {MAX_POINTS} points that can touch the ground, or tendon terms"

    for k, shape in enumerate(shapes):
        if template["shape_material_friction_mode"][shape.shape] > newton.ShapeFrictionMode.SLIDING:
            yield f"shape {labels[k]}: torsional or rolling friction (condim 4 or 6)"
        if shape.kind == GeoType.PLANE:
            x, y = template["shape_transform"][shape.shape, 3:5]
            if k > 0 or shape.link >= 0 or np.hypot(x, y) > 1e-6:
                yield f"shape {labels[k]}: the only plane must be the ground, fixed and facing +z"
        elif k in topology.grounded and shape.kind not in GROUND_POINTS:
            yield f"shape {labels[k]}: a {GeoType(shape.kind).name.lower()} against the ground"
    partners = {a: b for pair in topology.pairs for a, b in (pair, pair[::-1]) if shapes[a].kind not in ROUND}
    for a, b in partners.items():
        yield f"shape {labels[a]} can touch {labels[b]}: only spheres and capsules collide with each other"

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
