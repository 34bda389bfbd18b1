"""The records that the kernels read and write, and `World`, one world's view of them all. Units are SI.

A link is a body with a joint that moves, together with the bodies that are welded to it. Its frame is the child side of
that joint. Links are ordered by depth, those with a free joint first. Link -1 is the world, with all that is welded to
it.

A link's degrees of freedom (DOFs) are up to three slides, and then up to three hinges or a ball. A free joint is three
slides and a ball. DOFs keep the model's numbers. A coordinate is a DOF or, numbered after them, a tendon.
"""

from typing import Any

import warp as wp

from warpenv.physics.stepping.fused.spatial import Articulated, Spatial, symmetric

UNBOUNDED = 1.0e30
NOBODY = 255
POINTS_PER_PAIR = 8
"""The most contacts between two shapes. A contact's key is its pair times this, plus its number within the pair."""

vec5: Any = wp.types.vector(5, float)

# Topology, compiled in. Indices into the model count from the start of a world, and -1 means none.
# A `vec2i` that is named after a list is a range of that list.


@wp.struct
class LinkInfo:
    parent: int
    dofs: wp.vec2i
    first_hinge: int  # The DOFs before it are slides.
    ball: int
    bodies: wp.vec2i  # Of `link_bodies`. The first is the one that has the joint.
    free_dof: int  # Its first DOF, if its joint is free.


@wp.struct
class Visit:
    """A lane's link in one step of a sweep. A byte that is `NOBODY` stands for -1."""

    last_dof: wp.int16
    dof_count: wp.uint8
    link: wp.uint8
    parent: wp.uint8
    first_gathered: wp.uint8  # The range of `handover` that its children's lanes have filled.
    end_gathered: wp.uint8
    handover: wp.uint8  # Where it leaves its articulated inertia, unless its lane goes on to its parent.


@wp.struct
class DofInfo:
    link: int
    parent_link: int
    coord: int
    target: int  # Its entry of `joint_target_q`, if it is a hinge or a slide of its own.
    terms: wp.vec2i  # Of `dof_terms`.
    parent: int  # The next DOF on the way to the root.


@wp.struct
class BallInfo:
    link: int
    dof: int
    coord: int
    alone: int  # Whether it is part of a free joint with no other joint below it.


@wp.struct
class BodyInfo:
    link: int
    parent: int
    joint: int
    subtree: wp.vec2i  # Of `body_order`.
    plain_slider: int  # MuJoCo takes one over its mass for its `invweight`, whatever its axes and armature.


@wp.struct
class ShapeInfo:
    link: int
    kind: int
    body: int
    own: int  # Its number among the world's own shapes, unless all worlds share it.


@wp.struct
class PointInfo:
    """A place where a shape can touch a plane."""

    link: int
    plane: int
    shape: int
    key: int


@wp.struct
class TermInfo:
    """One DOF's share of a tendon, or the DOF on one side of a joint equality."""

    dof: int
    tendon: int
    entry: int


@wp.struct
class StrandInfo:
    """The terms of a tendon that lie on one path from the root. MuJoCo damps each strand implicitly on its own."""

    tendon: int
    terms: wp.vec2i


@wp.struct
class GearInfo:
    """A joint or tendon equality: one coordinate follows a polynomial of another."""

    equality: int
    follower: int
    leader: int
    follower_terms: wp.vec2i
    leader_terms: wp.vec2i


@wp.struct
class TieInfo:
    """A connect or weld equality. Only its first body can be static."""

    equality: int
    bodies: wp.vec2i
    welds: int
    leader: int  # Which of the two, 0 or 1, is MuJoCo's `body1`.


# Parameters, per world.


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


# Convex hulls, which all worlds share.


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


# Scratch. Vectors are in world axes, and about the link's origin.


@wp.struct
class Dof:
    """A coordinate's state and forces. A ball's speeds are about its child's axes, as in MuJoCo."""

    axis: wp.vec3
    parent: wp.int16  # These three repeat the topology, so that a walk to the root waits for one record a step.
    leaves: wp.uint8  # One more than its link if it is the link's first DOF, and otherwise 0.
    slides: wp.uint8
    armature: float
    torque: float
    rows: wp.vec2  # What its limit and dry friction add to those two in this iteration.
    position: float
    speed: float
    damping: float
    acceleration: float


@wp.struct
class Link:
    offset: wp.vec3  # From the parent's origin.
    patch: int  # The first of its patches against something static.


@wp.struct
class Inertia:
    moment: wp.vec3  # The mass times its centre.
    mass: float
    rotational: symmetric
    bias: Spatial  # The wrench that the link needs when no joint accelerates, less the external one.


@wp.struct
class Frame:
    position: wp.vec3
    rotation: wp.quat
    velocity: Spatial
    drift: Spatial  # The classical acceleration when no joint accelerates.


@wp.struct
class Segment:
    """A shape's bounding sphere in the world and, for a capsule, its axis."""

    centre: wp.vec3
    reach: float
    axis: wp.vec3
    half_length: float


@wp.struct
class Pivot:
    """A DOF's column of the factorisation, and its share of the solution."""

    gain: Spatial
    scale: float  # One over the root of the inertia that the DOF feels.
    acceleration: float


@wp.struct
class Load:
    """The wrench that a body takes from its joints, about its centre of mass at `position`."""

    wrench: Spatial
    position: wp.vec3


@wp.struct
class Row:
    """A scalar constraint, whose force is `clamp(-stiffness * residual, bounds)` at `residual = J qacc - target`."""

    stiffness: float
    target: float
    bounds: wp.vec2
    residual: float  # At the iterate,
    trial: float  # and at the solution of the quadratic problem.
    force: float  # The one that gives the iterate.
    slot: int  # Twice its coordinate, plus 1 for dry friction. -1 for any other row.
    terms: wp.vec2s  # A row of several DOFs acts on these terms, less `slope` times the others.
    other_terms: wp.vec2s
    slope: float


@wp.struct
class Contact:
    """Its `target`, `residual`, `trial` and `force` are those of a `Row`, along each of the `directions`."""

    directions: wp.mat33  # The normal towards the second shape, and two tangents as long as their friction.
    arm: wp.vec3  # From its patch's point. Until it has a patch, from its second link's origin.
    target: wp.vec3
    stiffness: float
    residual: wp.vec3
    key: int
    trial: wp.vec3
    patch: wp.int16
    leads: wp.uint8  # Whether it is the first of its patch.
    condim: wp.uint8
    force: wp.vec3
    gap: float  # The distance less the margin.


@wp.struct
class Spin:
    """The same for a contact's torsional and rolling friction, in scenes that have any."""

    directions: wp.mat33
    target: wp.vec3
    residual: wp.vec3
    trial: wp.vec3
    force: wp.vec3


@wp.struct
class Patch:
    """A run of contacts between two bodies, or a tie. Only its first link can be static.

    The wrench on the second link is `-(stiffness a + stiffness.bias)`, for its acceleration `a` relative to the first.
    Both are about the patch's point, which against something static is the second link's origin.
    """

    stiffness: Articulated
    next: int  # The second link's next patch against something static.
    first_arm: wp.vec3
    links: wp.vec2s
    second_arm: wp.vec3
    bodies: wp.vec2s


@wp.struct
class Column:
    """A spring of unit stiffness along one wrench. A patch between moving links is the sum of up to six."""

    wrench: Spatial
    target: float
    patch: int


@wp.struct
class Touch:
    """A contact as users see it."""

    position: wp.vec3
    distance: float
    normal: wp.vec3
    pair: int


@wp.struct
class Problem:
    """How many constraints a solve has. The rows of single DOFs come first, and so do the patches of ties."""

    open: bool  # Whether it has yet to converge.
    contacts: int
    patches: int
    rows: int
    dof_rows: int
    couples: bool  # Whether any row or patch joins several links.


def _split(dtype: Any) -> Any:
    fields = {"near": wp.array[dtype], "far": wp.array[dtype], "room": int}
    return wp.struct(type(f"Split_{getattr(dtype, 'key', None) or dtype.__name__}", (), {"__annotations__": fields}))


_Rows: Any = _split(Row)
_Contacts: Any = _split(Contact)
_Spins: Any = _split(Spin)
_Patches: Any = _split(Patch)
_Columns: Any = _split(Column)
_Shorts: Any = _split(wp.int16)
_Floats: Any = _split(wp.float32)


@wp.func(inline=True)
def memory_of(items: Any, k: int):  # type: ignore[no-untyped-def]
    """The array that holds item k of a list. The first `room` items are in shared memory, and the rest in global."""
    if k < items.room:
        return items.near
    return items.far


@wp.func(inline=True)
def item(items: Any, k: int):  # type: ignore[no-untyped-def]
    memory = memory_of(items, k)
    return memory[k]


@wp.func(inline=True)
def put(items: Any, k: int, value: Any) -> None:
    memory = memory_of(items, k)
    memory[k] = value


@wp.struct
class View:
    """All that a kernel knows of one world. The function that `view.py` generates fills it in."""

    # From the launch.
    dt: float
    max_contacts: int
    max_patches: int
    max_iterations: int
    wants_wrenches: bool
    wants_touches: bool
    nominal: wp.array[int]  # The first world's parameters at construction.
    differs: wp.array[int]  # A bit for each section of the parameters that is not the nominal one.
    hulls: wp.array[Hull]
    hull_vertices: wp.array[HullVertex]
    hull_corners: wp.array[HullCorner]
    hull_points: wp.array[wp.vec3]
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
    unconverged: wp.array[int]
    iterations: wp.array[int]
    touch_count: wp.array[int]
    touches: wp.array[Touch]

    # Constants, but for `lane`.
    lane: int
    lanes: int
    sweep_steps: int
    free_steps: int
    sweep_width: int
    link_count: int
    free_count: int
    dof_count: int
    ball_count: int
    body_count: int
    shape_count: int
    plane_count: int
    point_count: int
    plane_pairs: int  # Pairs with a plane come first, then those of spheres and capsules, then the rest.
    round_pairs: int
    pair_count: int
    explicit_count: int
    tendon_count: int
    term_count: int
    strand_count: int
    servo_count: int
    gear_count: int
    tie_count: int
    section_count: int
    width: int  # More than the DOFs, and a multiple of 4.
    dimensions: int  # The largest `condim`, and at least 3.
    plane_kinds: int  # A bit for each kind of shape that can touch a plane,
    solid_kinds: int  # and for each in a pair that is neither with a plane nor round.
    elliptic: bool
    has_slides: bool  # Besides those of free joints.
    has_inner_slides: bool  # Below the roots.
    has_compound_joints: bool  # Joints with several DOFs, besides free ones.
    has_fixed_roots: bool
    has_handovers: bool
    has_gimbals: bool  # Joints with several hinges.
    has_ball_joints: bool
    has_lone_bodies: bool
    has_gravcomp: bool
    has_couplings: bool
    has_convex_pairs: bool
    has_box_pairs: bool
    joint_wrenches: bool
    contact_forces: bool

    # Topology.
    visits: wp.array[Visit]
    sections: wp.array[int]
    link_info: wp.array[LinkInfo]
    dof_info: wp.array[DofInfo]
    ball_info: wp.array[BallInfo]
    body_info: wp.array[BodyInfo]
    link_bodies: wp.array[int]
    body_order: wp.array[int]
    shape_info: wp.array[ShapeInfo]
    point_info: wp.array[PointInfo]
    pairs: wp.array[wp.vec2i]
    explicit_of: wp.array[int]
    term_info: wp.array[TermInfo]
    dof_terms: wp.array[int]
    tendon_terms: wp.array[wp.vec2i]
    strands: wp.array[StrandInfo]
    servo_of: wp.array[int]
    gear_info: wp.array[GearInfo]
    tie_info: wp.array[TieInfo]

    # Parameters.
    own: wp.array[int]
    environment: wp.array[Environment]
    joint_poses: wp.array[wp.transform]  # The parent side of each link's joint, in the parent's frame.
    axes: wp.array[wp.vec3]
    ball_rests: wp.array[wp.quat]
    link_masses: wp.array[Mass]
    lifts: wp.array[wp.vec4]  # The moment and mass of the part of a link whose weight is compensated.
    body_poses: wp.array[wp.transform]
    body_masses: wp.array[Mass]
    body_weights: wp.array[wp.vec2]  # MuJoCo's `invweight`, for translation and rotation.
    drives: wp.array[Drive]
    coordinates: wp.array[Coordinate]
    weights: wp.array[Weight]
    softness: wp.array[Softness]  # By a row's slot.
    coefficients: wp.array[float]
    servos: wp.array[Servo]
    shapes: wp.array[Shape]
    surfaces: wp.array[Surface]
    planes: wp.array[wp.vec4]  # The normal, and the height along it.
    points: wp.array[wp.vec4]  # The place on the link, and the height above its plane at which it touches.
    materials: wp.array[Material]  # Of the explicit pairs.
    gears: wp.array[Gear]
    ties: wp.array[Tie]

    # Scratch that lasts the launch,
    dofs: wp.array[Dof]
    turns: wp.array[wp.quat]  # Of the balls.
    links: wp.array[Link]
    rows: _Rows
    contacts: _Contacts
    spins: _Spins
    patches: _Patches
    columns: _Columns
    # that is needed before the solve,
    frames: wp.array[Frame]
    segments: wp.array[Segment]
    candidates: _Shorts
    # and, in the same memory, during it.
    inertias: wp.array[Inertia]
    pivots: wp.array[Pivot]
    whitened: wp.array[float]
    # The rest take turns in one place.
    handover: wp.array[Articulated]
    workspace: _Floats
    motions: wp.array[Spatial]  # Each link's acceleration less its drift, which makes it MuJoCo's `J qacc`.
    loads: wp.array[Load]  # In place of the pivots.


World = wp.ref[View]
"""It is passed by reference, since copies of it would take the compiler seconds."""
