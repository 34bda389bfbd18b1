"""The topology, which is compiled in.

Indices into the model count from the start of a world, and -1 means none. A `vec2i` that is named after a list is a
range of that list.
"""

import warp as wp

NOBODY = 255
POINTS_PER_PAIR = 8
"""The most contacts between two shapes. A contact's key is its pair times this, plus its number within the pair."""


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
