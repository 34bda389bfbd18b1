"""Which lane visits which link in each step of a sweep over the tree.

A lane follows a chain of links for as long as it can, so that on the way up it keeps the articulated inertia in its
registers. Only where its chain ends does it hand the inertia over to the parent's lane, through memory.
"""

import itertools
import struct

from warpenv.physics.stepping.fused.records.structure import NOBODY
from warpenv.physics.stepping.fused.topology import Topology


class Schedule:
    """From the roots down, each step has up to `lanes` links. The first `free_steps` have those with a free joint."""

    def __init__(self, topology: Topology, lanes: int) -> None:
        self._links = links = topology.links
        self._children: list[list[int]] = [[] for _ in links]
        self._heights = [0] * len(links)
        for i, link in reversed(list(enumerate(links))):
            if link.parent >= 0:
                self._children[link.parent].append(i)
                self._heights[link.parent] = max(self._heights[link.parent], self._heights[i] + 1)

        free = range(topology.free_count)
        self.steps = [dict(enumerate(free[k : k + lanes])) for k in range(0, len(free), lanes)]
        self.free_steps = len(self.steps)
        ready = {i for i, link in enumerate(links) if link.parent < len(free) and i not in free}
        self._carried: set[int] = set()
        while ready:
            self.steps.append(self._next_step(ready, lanes))
            ready ^= {i for link in self.steps[-1].values() for i in (link, *self._children[link])}
        self.width = 1 + max(map(max, self.steps))
        self._handovers = [i for children in self._children for i in children if i not in self._carried]
        self.handover_count = len(self._handovers)

    def _next_step(self, ready: set[int], lanes: int) -> dict[int, int]:
        """By lane, the next link of its chain, or else the start of the longest chain that is ready."""
        longest_first, step = sorted(ready, key=lambda i: (-self._heights[i], i)), {}
        for lane, parent in self.steps[-1].items() if len(self.steps) > self.free_steps else ():
            if self._children[parent]:
                step[lane] = next(i for i in longest_first if i in self._children[parent])
        self._carried.update(step.values())
        idle = (lane for lane in range(lanes) if lane not in step)
        return step | dict(zip(idle, [i for i in longest_first if i not in self._carried], strict=False))

    def table(self) -> list[tuple[int, int]]:
        """The `Visit` of each step and lane, as two words."""
        visits = (self._visit(step.get(lane)) for step, lane in itertools.product(self.steps, range(self.width)))
        return [struct.unpack("<2i", struct.pack("<h6B", *visit)) for visit in visits]

    def _visit(self, i: int | None) -> tuple[int, ...]:
        if i is None:
            return 0, 0, NOBODY, NOBODY, 0, 0, NOBODY
        link = self._links[i]
        gathered = [self._handovers.index(child) for child in self._children[i] if child not in self._carried]
        return (
            *(link.end_dof - 1, link.end_dof - link.first_dof, i, link.parent if link.parent >= 0 else NOBODY),
            *(min(gathered, default=0), max(gathered, default=-1) + 1),
            self._handovers.index(i) if i in self._handovers else NOBODY,
        )
