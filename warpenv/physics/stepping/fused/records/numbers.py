"""The physical numbers of a world, and the convex hulls that all worlds share."""

from typing import Any

import warp as wp

from warpenv.physics.stepping.fused.spatial import symmetric

UNBOUNDED = 1.0e30

vec5: Any = wp.types.vector(5, float)


@wp.struct
class Environment:
    gravity: wp.vec3
    impratio: float


@wp.struct
class Mass:
    com: wp.vec3
    mass: float
    inertia: symmetric  # About the centre of mass, in the link's frame like `com`.


@wp.struct
class Drive:
    stiffness: float
    damping: float
    feedforward: float  # The gain of the velocity target.
    effort: float


@wp.struct
class Coordinate:
    stiffness: float
    damping: float
    rest: wp.vec2  # The spring is slack in between.
    limits: wp.vec2  # With the margin taken off.
    friction: float
    armature: float


@wp.struct
class Servo:
    """An actuator driven by `control.mujoco.ctrl`."""

    bias: wp.vec3  # The constant, position and velocity coefficients of its force.
    gain: float
    ctrl_range: wp.vec2
    force_range: wp.vec2
    gear: float


@wp.struct
class Weight:
    """MuJoCo's `invweight` of a coordinate, and the `solref` of its limits, which can depend on that."""

    invweight: float
    limit_solref: wp.vec2


@wp.struct
class Softness:
    """MuJoCo's `solref` and `solimp`."""

    solref: wp.vec2
    impedance: wp.vec2
    curve: wp.vec3  # Width, midpoint and power.


@wp.struct
class Shape:
    pose: wp.transform  # In the link's frame. A mesh's is at the centre of its bounding box.
    margin: float
    size: wp.vec3  # As in MuJoCo. A mesh's is its scale.
    reach: float  # The radius of a sphere around it and its margins.
    extents: wp.vec3  # Half those of its bounding box.


@wp.struct
class Surface:
    softness: Softness
    priority: int
    friction: wp.vec3  # Sliding, torsional and rolling.
    condim: int


@wp.struct
class Material:
    """What a contact takes from its two surfaces, or from an explicit pair."""

    softness: Softness
    condim: int
    friction: vec5
    margin: float
    friction_solref: wp.vec2


@wp.struct
class Gear:
    softness: Softness
    enabled: int
    polynomial: vec5


@wp.struct
class Tie:
    softness: Softness
    enabled: int
    first: wp.transform  # The two frames that are to coincide, each in its link's frame.
    torque_scale: float
    second: wp.transform
    given_first: wp.transform  # The same in their bodies' frames.
    given_second: wp.transform


@wp.struct
class Hull:
    centre: wp.vec3  # Of its bounding box in the mesh's frame. All else is measured from here.
    cells: int  # Where its cube map starts in `hull_vertices`. A cell holds a vertex that is far out that way.
    extents: wp.vec3
    resolution: int
    centroid: wp.vec3
    radius: float


@wp.struct
class HullVertex:
    position: wp.vec3
    neighbours: wp.vec2i  # Of `hull_vertices`.
    corners: wp.vec2i


@wp.struct
class HullCorner:
    """A face as seen from one of its vertices."""

    normal: wp.vec3
    others: wp.vec3i  # Up to three more of `hull_points` that span most of the face.
    outline: wp.vec2i  # Of `hull_points`, anticlockwise.
