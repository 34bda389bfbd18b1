"""What the stages of a step hand to each other. Vectors are in world axes, and about the link's origin."""

from typing import Any

import warp as wp

from warpenv.physics.stepping.fused.spatial import Articulated, Spatial, symmetric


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


Rows: Any = _split(Row)
Contacts: Any = _split(Contact)
Spins: Any = _split(Spin)
Patches: Any = _split(Patch)
Columns: Any = _split(Column)
Shorts: Any = _split(wp.int16)
Floats: Any = _split(wp.float32)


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
