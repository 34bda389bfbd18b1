"""`World`, one world's view of all the records."""

import warp as wp

from warpenv.physics.stepping.fused.records.numbers import (
    Coordinate,
    Drive,
    Environment,
    Gear,
    Hull,
    HullCorner,
    HullVertex,
    Mass,
    Material,
    Servo,
    Shape,
    Softness,
    Surface,
    Tie,
    Weight,
)
from warpenv.physics.stepping.fused.records.scratch import (
    Columns,
    Contacts,
    Dof,
    Floats,
    Frame,
    Inertia,
    Link,
    Load,
    Patches,
    Pivot,
    Rows,
    Segment,
    Shorts,
    Spins,
    Touch,
)
from warpenv.physics.stepping.fused.records.structure import (
    BallInfo,
    BodyInfo,
    DofInfo,
    GearInfo,
    LinkInfo,
    PointInfo,
    ShapeInfo,
    StrandInfo,
    TermInfo,
    TieInfo,
    Visit,
)
from warpenv.physics.stepping.fused.spatial import Articulated, Spatial
from warpenv.physics.stepping.meetings import Meeting
from warpenv.terrain.grid import Grid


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
    added_armature: wp.array[float]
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
    meeting_count: wp.array[int]
    meetings: wp.array[Meeting]
    remainders: wp.array[float]  # What rounding took from the positions of free joints.
    terrain: Grid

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
    plane_pairs: int  # Pairs with a plane come first, then those of spheres and capsules, then the other
    round_pairs: int  # solids, and last those with the terrain.
    solid_pairs: int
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
    most_columns: int  # Of the constraints that join several links.
    few_columns: int  # Up to so many, it is cheaper to solve for their forces than for the motion.
    dimensions: int  # The largest `condim`, and at least 3.
    plane_kinds: int  # A bit for each kind of shape that can touch a plane,
    solid_kinds: int  # for each that the general narrow phase gets,
    terrain_kinds: int  # and for each kind of piece in the terrain.
    elliptic: bool
    unrolled: bool  # Whether `system` is in registers.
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
    has_solids_on_terrain: bool
    joint_wrenches: bool
    contact_forces: bool
    partners: int  # How much `meetings` gets, as a `Partners`.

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
    rows: Rows
    contacts: Contacts
    spins: Spins
    patches: Patches
    columns: Columns
    # that is needed before the solve,
    frames: wp.array[Frame]
    segments: wp.array[Segment]
    candidates: Shorts
    # and, in the same memory, during it.
    inertias: wp.array[Inertia]
    pivots: wp.array[Pivot]
    whitened: wp.array[float]
    # The rest take turns in one place.
    handover: wp.array[Articulated]
    workspace: Floats
    motions: wp.array[Spatial]  # Each link's acceleration less its drift, which makes it MuJoCo's `J qacc`.
    loads: wp.array[Load]  # In place of the pivots.
    system: wp.array[float]  # This lane's own.


World = wp.ref[View]
"""It is passed by reference, since copies of it would take the compiler seconds."""
