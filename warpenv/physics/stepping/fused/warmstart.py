"""What one step leaves to the next: the residual of each row and contact, from which the next guesses what is active.

A world's `warmstart` holds a residual for each slot of a row, the number of contacts, and then each contact's key and
residual, in the order of their keys.
"""

import warp as wp

from warpenv.physics.stepping.fused.cones import cone_at, contact_count, trial_of
from warpenv.physics.stepping.fused.lanes import barrier
from warpenv.physics.stepping.fused.records.scratch import Problem, item
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.spatial import vec6


def warmstart_words(coordinates: int, contacts: int, dimensions: int) -> int:
    return 2 * coordinates + 1 + contacts * (1 + dimensions)


@wp.func(inline=True)
def _slots(w: World) -> int:
    return 2 * (w.dof_count + w.tendon_count)


@wp.func(inline=True)
def _entry(w: World, k: int) -> int:
    return _slots(w) + 1 + k * (1 + w.dimensions)


@wp.func(inline=True)
def recall_contact(w: World, k: int, key: int, target: vec6) -> vec6:
    """The residual that this contact had in the last step, or else the one without any acceleration.

    The search starts at its present place, `k`.
    """
    low, high, at = int(0), wp.min(int(w.warmstart[_slots(w)]), w.max_contacts), int(k)
    guess = -target
    while low < high:
        at = wp.min(at, high - 1)
        there = int(w.warmstart[_entry(w, at)])
        if there == key:
            for i in range(6):
                if i < w.dimensions:
                    guess[i] = w.warmstart[_entry(w, at) + 1 + i]
            break
        low, high = wp.where(there < key, at + 1, low), wp.where(there < key, high, at)
        at = (low + high) >> 1
    return guess


@wp.func(inline=True)
def remember(w: World, problem: Problem) -> None:
    """From the `trial` residuals to `warmstart`."""
    for slot in range(w.lane, _slots(w) + 1, w.lanes):
        w.warmstart[slot] = wp.where(slot < _slots(w), 0.0, float(problem.contacts))
    barrier()
    for k in range(w.lane, problem.rows, w.lanes):
        row = item(w.rows, k)
        if row.slot >= 0:
            w.warmstart[row.slot] = row.trial
    for k in range(w.lane, contact_count(w, problem), w.lanes):
        cone = cone_at(w, k)
        w.warmstart[_entry(w, k)] = float(cone.contact.key)
        for i in range(6):
            if i < w.dimensions:
                w.warmstart[_entry(w, k) + 1 + i] = trial_of(cone)[i]
