"""The scene's memory as kernels see it, and the small handle through which they reach it."""

import warp as wp

from warpenv.core.binding import compiled_in
from warpenv.core.mistakes import Alarm
from warpenv.terrain.grid import Grid

PERMANENT, INSTANTANEOUS = 0, 3
"""Where each wrench composer's three slots start in `SceneArrays.wrenches`."""


@wp.struct
class Link:
    """How a body hangs on its parent. It is the same in every world."""

    kind: int
    parent: int
    child: int
    end: int
    """It carries the bodies from `child` up to this one."""
    coord: int
    dof: int
    slides: int
    hinges: int
    is_mocap: bool
    """If so, `SceneArrays.joint_X_p` has each world's `in_parent`."""
    in_parent: wp.transform
    from_joint: wp.transform


@wp.struct
class Motor:
    """What the actuator of a DOF is like in every world."""

    is_explicit: bool
    link_inertia: float
    """Of the one link that it moves, so about the least that it can meet."""
    stall_effort: float
    table_start: int
    table_end: int
    soft_limit_factor: float


@wp.struct
class Mount:
    """Where a site is on its body."""

    pose: wp.transform
    column: int
    number: int
    """The body's, among those of its asset."""


@wp.struct
class Bound:
    """The box around a collision shape: `centre` and `extents` times its size, and its radius if it `is_round`."""

    shape: int
    body: int
    root: int
    """The free body that it hangs on, or -1."""
    centre: wp.vec3
    extents: wp.mat33
    is_round: bool
    is_plane: bool
    is_grounded: bool
    """Whether it can touch the ground."""


@wp.struct
class SceneArrays:
    """Two-dimensional arrays have one row per world. Joints, bodies and tendons are numbered across all assets."""

    dt: float

    # Newton's state and control
    joint_q: wp.array2d[float]
    joint_qd: wp.array2d[float]
    body_q: wp.array2d[wp.transform]
    body_qd: wp.array2d[wp.spatial_vector]
    body_f: wp.array2d[wp.spatial_vector]
    joint_f: wp.array2d[float]
    joint_target_q: wp.array2d[float]
    joint_target_qd: wp.array2d[float]
    ctrl: wp.array2d[float]
    body_parent_f: wp.array2d[wp.spatial_vector]
    body_contact_f: wp.array2d[wp.vec3]

    # Newton's model. Whoever writes to it sets `changed`.
    changed: wp.array[int]
    gravity: wp.array[wp.vec3]
    body_mass: wp.array2d[float]
    body_inv_mass: wp.array2d[float]
    body_com: wp.array2d[wp.vec3]
    body_inertia: wp.array2d[wp.mat33]
    body_inv_inertia: wp.array2d[wp.mat33]
    joint_X_p: wp.array2d[wp.transform]
    """It has no columns in a scene without mocap bodies."""
    joint_target_ke: wp.array2d[float]
    joint_target_kd: wp.array2d[float]
    joint_armature: wp.array2d[float]
    joint_friction: wp.array2d[float]
    joint_limit_lower: wp.array2d[float]
    joint_limit_upper: wp.array2d[float]
    joint_effort_limit: wp.array2d[float]
    joint_velocity_limit: wp.array2d[float]
    shape_material_mu: wp.array2d[float]
    shape_margin: wp.array2d[float]
    shape_scale: wp.array2d[wp.vec3]
    shape_transform: wp.array2d[wp.transform]
    tendon_stiffness: wp.array2d[float]
    tendon_damping: wp.array2d[float]
    tendon_range: wp.array2d[wp.vec2]
    tendon_springlength: wp.array2d[wp.vec2]

    # Ours. `stale` says that joints have moved and the bodies have yet to follow.
    stale: wp.array[bool]
    default_q: wp.array2d[float]
    default_qd: wp.array2d[float]
    previous_qd: wp.array2d[float]
    inertia_per_kg: wp.array2d[wp.mat33]
    stiffness: wp.array2d[float]
    damping: wp.array2d[float]
    command: wp.array2d[wp.vec3]
    computed_effort: wp.array2d[float]
    applied_effort: wp.array2d[float]
    has_wrench: wp.array[bool]
    wrenches: wp.array3d[wp.spatial_vector]
    unplaced: wp.array2d[bool]
    """The free bodies for which an event has yet to find a place."""

    # The ground. On a terrain, `tile` has each world's level and column, and `origins` has each tile's.
    ground: Grid
    tile_size: wp.vec2
    half_size: wp.vec2
    tile: wp.array2d[int]
    origins: wp.array2d[wp.vec3]

    # Topology
    sites: wp.array[Mount]
    free_root: wp.array[int]
    """For each body, the free body that it hangs on, or -1."""
    free_axis: wp.array[int]
    """For each coordinate, 0 to 2 if it is a free body's x, y or z, and otherwise -1."""
    links: wp.array[Link]
    link_of_body: wp.array[int]
    link_of_dof: wp.array[int]
    gravcomp: wp.array[float]
    motors: wp.array[Motor]
    effort_tables: wp.array[wp.vec2]
    coord: wp.array[int]
    axis: wp.array[wp.vec3]
    ref: wp.array[float]
    default_body_q: wp.array[wp.transform]
    default_body_qd: wp.array[wp.spatial_vector]
    shape_body: wp.array[int]
    shape_collides: wp.array[bool]
    bounds: wp.array[Bound]
    tendon_armature: wp.array[float]
    tendon_coefficients: wp.array2d[float]
    tendon_ctrl: wp.array[int]
    tendon_motor_ctrl: wp.array[int]


@compiled_in
@wp.struct
class Numbering:
    """Where an asset's `count` bodies, joints, tendons or sites lie: in the scene's columns from `first` on."""

    count: int
    first: int
    is_listed: bool
    """If so, they do not lie side by side, and `Asset.columns` lists them from its entry `first` on."""


@compiled_in
@wp.struct
class Asset:
    """An asset inside a kernel: pass it to the functions of `warpenv.assets.reads` and `warpenv.assets.writes`."""

    scene: wp.array[SceneArrays]
    """Entry 0 is live. Entry 1 holds the nominal parameters, in a single world."""
    root: int
    of_term: bool
    """A term's handle has the fields below, and counts along the asset's own names. Any other takes scene columns."""
    follows_writes: bool
    """Whether bodies may have yet to follow the joints while the term runs, so that reads must work them out."""
    bodies: Numbering
    joints: Numbering
    tendons: Numbering
    sites: Numbering
    columns: wp.array[int]
    alarm: Alarm


@wp.func
def for_term(asset: Asset, alarm: Alarm, follows_writes: bool) -> Asset:
    """Made where the term is called. With a whole handle for each term, CUDA's compiler gives up on their constants."""
    asset.of_term = True
    asset.follows_writes = follows_writes
    asset.alarm = alarm
    return asset


@wp.func
def nominal(asset: Asset) -> Asset:
    """The asset as it was built. Read its parameters in world 0, as in `body_mass(nominal(asset), 0, body)`."""
    built = asset
    built.scene = asset.scene[1:]
    return built
