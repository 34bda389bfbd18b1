"""The model's arrays, as the kernel that reads a world's parameters gets them."""

from typing import Any

import warp as wp

from warpenv.physics.building.surfaces import CONDIMS
from warpenv.physics.stepping.fused.records.numbers import vec5
from warpenv.physics.stepping.fused.topology import Topology

RAW_SOLREF, DEFAULT_SOLREF = 1, 2
"""Newton's `solref` modes. In the third, stiffness and damping are forces."""

_ARRAYS = {
    wp.bool: "equality_constraint_enabled",
    int: """shared_shapes condims joint_target_mode solreflimit_mode geom_priority solref_mode pair_condim
        tendon_limited actuator_biastype actuator_ctrllimited actuator_forcelimited""",
    float: """impratio body_mass gravcomp joint_q joint_armature joint_stiffness joint_rest_q joint_damping
        joint_friction joint_target_ke joint_target_kd joint_effort_limit joint_limit_lower joint_limit_upper
        joint_limit_ke joint_limit_kd dof_ref limit_margin shape_margin shape_material_mu shape_material_mu_torsional
        shape_material_mu_rolling shape_material_ke shape_material_kd pair_margin equality_constraint_torquescale
        tendon_coef tendon_stiffness tendon_damping tendon_frictionloss tendon_margin""",
    wp.vec2: """solreflimit solreflimit_gain_baseline solreffriction solref pair_solref pair_solreffriction eq_solref
        tendon_springlength tendon_range tendon_solref_limit tendon_solref_friction actuator_ctrlrange
        actuator_forcerange""",
    wp.vec3: "gravity body_com joint_axis shape_scale equality_constraint_anchor",
    wp.mat33: "body_inertia",
    wp.transform: "joint_X_p joint_X_c shape_transform equality_constraint_relpose",
    vec5: """solimplimit solimpfriction geom_solimp pair_solimp pair_friction eq_solimp equality_constraint_polycoef
        tendon_solimp_limit tendon_solimp_friction""",
    wp.types.vector(6, float): "actuator_gear",
    wp.types.vector(10, float): "actuator_gainprm actuator_biasprm",
}
_COUNTS = ("bodies", "joints", "dofs", "coords", "entries", "equalities", "own_shape_count", "first_shape")
_FIELDS = {name: wp.array[dtype] for dtype, names in _ARRAYS.items() for name in names.split()}
Source: Any = wp.struct(type("Source", (), {"__annotations__": dict.fromkeys(_COUNTS, int) | _FIELDS}))
"""Arrays of the model and of `model.mujoco` under their own names, and a `Template`'s counts."""


def make_source(topology: Topology) -> Source:
    template, source = topology.template, Source()
    for name in _COUNTS:
        setattr(source, name, getattr(template, name))
    for name, field in _FIELDS.items():
        if (array := template.array(name)) is not None and array.size:
            setattr(source, name, array.view(field.dtype))
    shapes, device = [shape.shape for shape in topology.pairs.shapes], template.model.device
    source.shared_shapes = wp.array(shapes, int, device=device)
    modes = template["shape_material_friction_mode"]
    source.condims = wp.array([CONDIMS[modes[shape]] for shape in shapes], int, device=device)
    return source


@wp.func
def solref_of(gains: wp.vec2) -> wp.vec2:
    """The time constant and damping ratio of a unit mass with this stiffness and damping, or MuJoCo's default."""
    if gains[0] > 0.0 and gains[1] > 0.0:
        return wp.vec2(2.0 / gains[1], 0.5 * gains[1] / wp.sqrt(gains[0]))
    return wp.vec2(0.02, 1.0)
