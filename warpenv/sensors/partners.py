"""A body's contact forces by what it touches, from the solver's list of meetings."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from warpenv.assets.scene import Scene
from warpenv.core.names import match, require_known
from warpenv.physics.stepping.meetings import Meeting, Meetings


def partner_table(partners: Sequence[str], own: str, scene: Scene, bodies: int) -> np.ndarray:
    """For the ground and then each of the scene's bodies, its place among the `partners`, or -1."""
    table = np.full(bodies + 1, -1)
    if not partners:
        raise ValueError('partners is empty, so nothing would be sensed. Name "ground", "self" or an asset.')
    for place, partner in enumerate(partners):
        name, slash, pattern = (partner, "", "") if partner in scene else str(partner).partition("/")
        require_known("partner", ["ground", "self", *scene], name)
        if name == "ground" and name not in scene and not slash:
            columns = [-1]
        else:
            known = scene[own if name == "self" and name not in scene else name].elements["body"]
            columns = [known[body] for body in match("body", pattern if slash else None, known)]
        if (taken := table[np.add(columns, 1)].max()) >= 0:
            raise ValueError(f"The partners {partners[taken]!r} and {partner!r} overlap, so a force would count twice.")
        table[np.add(columns, 1)] = place
    return table


@wp.func
def _count(meetings: Meetings, w: int) -> int:
    return wp.min(meetings.counts[w], meetings.entries.shape[1])


@wp.func
def forces_from(meetings: Meetings, table: wp.array[int], w: int, column: int, partner: int) -> tuple[wp.vec3, wp.vec3]:
    """A partner's whole force on the body in a column of the scene, and the normal part of it."""
    force, normal = wp.vec3(), wp.vec3()
    for k in range(_count(meetings, w)):
        meeting = meetings.entries[w, k]
        if meeting.first == column or meeting.second == column:
            sign = wp.where(meeting.second == column, 1.0, -1.0)
            if table[wp.where(meeting.second == column, meeting.first, meeting.second) + 1] == partner:
                force += sign * meeting.force
                normal += sign * meeting.normal_force
    return force, normal


@wp.func
def _senses(slots: wp.array[int], table: wp.array[int], body: int, other: int, partner: int) -> bool:
    return body >= 0 and body < slots.shape[0] and slots[body] >= 0 and table[other + 1] == partner


@wp.func
def _sign(meeting: Meeting, body: int, other: int) -> float:
    return float(meeting.first == other and meeting.second == body) - float(
        meeting.first == body and meeting.second == other
    )


@wp.func
def strongest_from(
    meetings: Meetings, table: wp.array[int], w: int, slots: wp.array[int], partner: int
) -> tuple[wp.vec3, wp.vec3]:
    """The same between the sensed body and the one body of the partner that press hardest on each other."""
    force, normal = wp.vec3(), wp.vec3()
    for k in range(_count(meetings, w)):
        meeting = meetings.entries[w, k]
        body, other = wp.max(meeting.first, meeting.second), wp.min(meeting.first, meeting.second)
        if not _senses(slots, table, body, other, partner):
            body, other = wp.min(meeting.first, meeting.second), wp.max(meeting.first, meeting.second)
        if _senses(slots, table, body, other, partner):
            pair_force, pair_normal = wp.vec3(), wp.vec3()
            for n in range(_count(meetings, w)):
                part = meetings.entries[w, n]
                pair_force += _sign(part, body, other) * part.force
                pair_normal += _sign(part, body, other) * part.normal_force
            if wp.length_sq(pair_force) > wp.length_sq(force):
                force = pair_force
                normal = pair_normal
    return force, normal
