"""The records that the kernels read and write, and `World`, one world's view of them all. Units are SI.

A link is one degree of freedom, a fixed joint or a free joint. A joint with several axes is a chain of links, the
last of which carries the body. A link's frame sits on its joint with z along the axis. Links are ordered by depth.
A coordinate is a link's joint position or, numbered after the links, a tendon's length.
"""

import warp as wp

from warpenv.physics.stepping.fused.spatial import Articulated, Spatial, symmetric, triangle

FIXED, HINGE, SLIDE, FREE = range(4)

# Topology, compiled in. Indices into the model count from the start of a world, and -1 means none.


@wp.struct
class LinkInfo:
    parent: int
    kind: int
    children: wp.vec2i
    body: int
    coord: int
    dof: int
    target: int
    joint: int


@wp.struct
class ShapeInfo:
    link: int
    kind: int
    shape: int


@wp.struct
class PointInfo:
    """A place where a shape can touch the ground."""

    link: int
    kind: int
    shape: int
    corner: int


@wp.struct
class TermInfo:
    """One joint's share of a tendon."""

    link: int
    tendon: int
    entry: int


@wp.struct
class StrandInfo:
    """The terms of a tendon that lie on one path from the root. MuJoCo damps each strand implicitly on its own."""

    tendon: int
    terms: wp.vec2i


# Parameters, per world.


@wp.struct
class Environment:
    gravity: wp.vec3
    impratio: float


@wp.struct
class Body:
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
class Weights:
    """MuJoCo's `invweight` of a coordinate and of its link's body, and the limit's `solref`, which can depend on it."""

    coordinate: float
    body: float
    limit_solref: wp.vec2


# Parameters that all worlds share.


@wp.struct
class Softness:
    """MuJoCo's `solref` and `solimp`."""

    solref: wp.vec2
    impedance: wp.vec2
    curve: wp.vec3  # Width, midpoint and power.


@wp.struct
class Shape:
    pose: wp.transform  # In the link's frame.
    priority: int
    size: wp.vec3
    margin: float
    softness: Softness
    slides: int  # Whether `condim` is 3.


@wp.struct
class HullCorner:
    """A face as seen from one of its vertices: its normal and up to three more vertices that span most of it."""

    normal: wp.vec3
    others: wp.vec3i


@wp.struct
class HullVertex:
    position: wp.vec3
    corners: wp.vec2i


@wp.struct
class Hull:
    centre: wp.vec3
    radius: float
    vertices: wp.vec2i


# Scratch, which lasts one step. Vectors are in world axes, and about the link's origin.


@wp.struct
class Link:
    offset: wp.vec3  # From the parent's origin.
    torque: float
    axis: wp.vec3
    armature: float
    com: wp.vec3
    mass: float
    inertia: symmetric
    bias: Spatial  # The wrench that the body needs when no joint accelerates, less the external one.
    acceleration: float
    parent: wp.int8
    kind: wp.uint8
    children: wp.vec2ub
    contacts: wp.vec2ub
    rows: wp.vec2ub
    scale: float  # One over the root of the inertia that the joint feels.


@wp.struct
class Root:
    """What a free link has in place of `scale` and `acceleration`."""

    factor: triangle
    acceleration: Spatial


@wp.struct
class Frame:
    position: wp.vec3
    speed: float
    rotation: wp.quat
    velocity: Spatial
    drift: Spatial  # The classical acceleration when no joint accelerates.


@wp.struct
class Segment:
    """A sphere or capsule in the world."""

    centre: wp.vec3
    reach: float  # Radius and margin.
    axis: wp.vec3
    half_length: float


@wp.struct
class Sweep:
    gain: Spatial
    acceleration: Spatial  # Less the drift, which makes it MuJoCo's `J qacc`.


@wp.struct
class Contact:
    """A ground contact. Its four rows are the edges of the friction pyramid; a vec3 holds (normal, tangent 1 and 2)."""

    arm: wp.vec3
    stiffness: float
    target: wp.vec3  # The reference acceleration.
    link: wp.int16
    point: wp.int16
    tangent: wp.vec2  # As long as the friction coefficient.
    active: int  # A bit per edge.
    residual: wp.vec3
    trial: wp.vec3
    force: wp.vec3


@wp.struct
class Row:
    """A scalar constraint, whose force is `clamp(-stiffness * residual, bounds)` at `residual = J qacc - target`."""

    stiffness: float
    target: float
    bounds: wp.vec2
    residual: float
    trial: float
    force: float
    slot: int  # Twice its coordinate, plus 1 for dry friction. -1 for a contact.


@wp.struct
class Coupling:
    """The Jacobian of a row that involves several links: a force between two, or a range of tendon terms."""

    direction: wp.vec3
    first: wp.int16
    second: wp.int16
    first_arm: wp.vec3
    terms: wp.vec2s
    second_arm: wp.vec3


@wp.struct
class Problem:
    """One step's constraints. The rows of single joints come first, then one for each coupling."""

    contacts: wp.array[Contact]
    rows: wp.array[Row]
    couplings: wp.array[Coupling]
    whitened: wp.array[float]
    system: wp.array[float]
    contact_count: int
    joint_row_count: int
    coupling_count: int
    spills: bool


@wp.struct
class View:
    """All that a kernel knows of one world. The function that `view.py` generates fills it in."""

    # From the launch.
    dt: float
    max_contacts: int
    max_pair_contacts: int
    wants_wrenches: bool
    nominal: wp.array[int]  # The first world's parameters at construction, then those that all share.
    differs: wp.array[int]  # A bit for each section of the parameters that is not the nominal one.
    overspill: wp.array[float]  # Where lists go that do not fit in the arena. Warps take turns with it.
    locks: wp.array[int]
    hulls: wp.array[Hull]
    hull_vertices: wp.array[HullVertex]
    hull_corners: wp.array[HullCorner]
    joint_q: wp.array[float]
    joint_qd: wp.array[float]
    body_f: wp.array[wp.spatial_vector]
    joint_f: wp.array[float]
    target_q: wp.array[float]
    target_qd: wp.array[float]
    ctrl: wp.array[float]
    next_q: wp.array[float]
    next_qd: wp.array[float]
    body_q: wp.array[wp.transform]
    body_qd: wp.array[wp.spatial_vector]
    parent_f: wp.array[wp.spatial_vector]
    contact_f: wp.array[wp.vec3]
    warmstart: wp.array[float]
    overflow: wp.array[int]

    # Constants, but for `lane`.
    lane: int
    lanes: int
    depth: int
    packed_levels: wp.vec2ul  # `levels` in bytes, or 0 if there are too many.
    link_count: int
    root_count: int
    shape_count: int
    point_count: int
    pair_count: int
    pair_edges: int
    tendon_count: int
    term_count: int
    strand_count: int
    servo_count: int
    section_count: int
    width: int
    ring: int
    list_room: int
    work_room: int
    spills: bool
    has_slides: bool
    has_corners: bool
    has_rims: bool
    has_hulls: bool
    has_loose_bodies: bool
    joint_wrenches: bool
    contact_forces: bool

    # Topology.
    levels: wp.array[int]
    sections: wp.array[int]
    link_info: wp.array[LinkInfo]
    shape_info: wp.array[ShapeInfo]
    point_info: wp.array[PointInfo]
    pairs: wp.array[wp.vec2i]
    term_info: wp.array[TermInfo]
    tendon_terms: wp.array[wp.vec2i]
    strands: wp.array[StrandInfo]
    servo_of: wp.array[int]
    loose: wp.array[int]

    # Parameters.
    own: wp.array[int]
    environment: wp.array[Environment]
    joint_poses: wp.array[wp.transform]
    bodies: wp.array[Body]
    drives: wp.array[Drive]
    coordinates: wp.array[Coordinate]
    coefficients: wp.array[float]
    servos: wp.array[Servo]
    weights: wp.array[Weights]
    frictions: wp.array[float]
    body_poses: wp.array[wp.transform]
    points: wp.array[wp.vec4]
    shapes: wp.array[Shape]
    softness: wp.array[Softness]

    # Scratch for the whole step,
    links: wp.array[Link]
    roots: wp.array[Root]
    damping: wp.array[float]
    arena: wp.array[float]
    # before and after the solve,
    frames: wp.array[Frame]
    states: wp.array[wp.vec2]
    tendon_forces: wp.array[wp.vec2]
    segments: wp.array[Segment]
    found_rows: wp.array[wp.int16]
    found_points: wp.array[wp.int16]
    found_pairs: wp.array[wp.int16]
    # and, in the same memory, during it.
    sweeps: wp.array[Sweep]
    handover: wp.array[Articulated]
    whitened: wp.array[float]


World = wp.ref[View]
"""It is passed by reference, since copies of it would take the compiler seconds."""
