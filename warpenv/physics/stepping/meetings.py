"""Who touches whom, and how hard: what a solver lists after each step for the sensors that ask about partners."""

import enum

import warp as wp


class Partners(enum.IntEnum):
    """How much the solver has to list."""

    NONE = 0
    FORCES = 1
    NORMAL_FORCES = 2


@wp.struct
class Meeting:
    """Contacts between two bodies of a world, in which -1 is the ground. A pair of bodies can have several entries."""

    force: wp.vec3  # On the second body [N], in world axes.
    first: int
    normal_force: wp.vec3  # The part of it along the contacts' normals.
    second: int


@wp.struct
class Meetings:
    """Each world's list. Its count can be beyond the room."""

    counts: wp.array[int]
    entries: wp.array2d[Meeting]


def allocate(worlds: int, room: int, device: wp.Device) -> Meetings:
    meetings = Meetings()
    meetings.counts = wp.zeros(worlds, dtype=int, device=device)
    meetings.entries = wp.zeros((worlds, room), dtype=Meeting, device=device)
    return meetings


@wp.func
def add_contact(
    pushing: int, pushed: int, force: wp.vec3, normal: wp.vec3, body_contact_f: wp.array2d[wp.vec3], meetings: Meetings
) -> None:
    """For solvers that keep one pool of contacts. The bodies count through all worlds, and -1 is the ground."""
    bodies = body_contact_f.shape[1]
    world = wp.max(pushing, pushed) // bodies
    first, second = wp.where(pushing < 0, -1, pushing % bodies), wp.where(pushed < 0, -1, pushed % bodies)
    if second >= 0:
        wp.atomic_add(body_contact_f, world, second, force)
    if first >= 0:
        wp.atomic_sub(body_contact_f, world, first, force)
    if meetings.entries.shape[1] > 0 and wp.max(first, second) >= 0 and wp.length_sq(force) > 0.0:
        k = wp.atomic_add(meetings.counts, world, 1)
        if k < meetings.entries.shape[1]:
            meetings.entries[world, k] = Meeting(force, first, normal * wp.dot(normal, force), second)  # type: ignore[call-arg]
