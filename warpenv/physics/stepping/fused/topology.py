"""The structure of one world, read from the model on the host. Nothing here is a physical number.

Each table has the rows of the record of its name in `records/structure.py`.
"""

import itertools
from typing import NamedTuple

from newton import JointType
from newton.solvers import SolverMuJoCo

from warpenv.physics.stepping.fused.pairs import Pairs
from warpenv.physics.stepping.fused.template import Template

_EQUALITY = SolverMuJoCo.EqType


class LinkRow(NamedTuple):
    parent: int
    first_dof: int
    end_dof: int
    first_hinge: int
    ball: int
    first_body: int
    end_body: int
    free_dof: int


class DofRow(NamedTuple):
    link: int
    parent_link: int
    coord: int
    target: int
    first_term: int
    end_term: int
    parent: int


class Topology:
    """Links by depth, their DOFs and bodies, the pairs of shapes that can touch, tendons and equalities."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self._joint_of = dict(zip(template["joint_child"].tolist(), range(template.joints), strict=False))
        self._parent_of = {body: int(template["joint_parent"][joint]) for body, joint in self._joint_of.items()}
        self._find_links()
        self._find_bodies()
        self.pairs = Pairs(template, self.link_of)
        self._find_tendons()
        self._find_servos()
        self._find_equalities()

    def _path(self, dof: int) -> list[int]:
        return [dof, *self._path(self.dofs[dof].parent)] if dof >= 0 else []

    def _find_links(self) -> None:
        template, heads = self.template, {-1: -1}
        for body, joint in self._joint_of.items():
            heads[body] = body if template["joint_dof_dim"][joint].any() else heads[self._parent_of[body]]
        below: dict[int, list[int]] = {head: [] for head in heads.values()}
        for head in list(below)[1:]:
            below[heads[self._parent_of[head]]].append(head)
        free = [head for head in below[-1] if template["joint_type"][self._joint_of[head]] == JointType.FREE]
        order, self.free_count = free + [head for head in below[-1] if head not in free], len(free)
        for head in order:
            order += below[head]
        self.link_of = {body: order.index(head) if head >= 0 else -1 for body, head in heads.items()}

        self.links: list[LinkRow] = []
        self.balls: list[tuple[int, int, int, int]] = []
        self.link_bodies: list[int] = []
        self.dofs = [DofRow(*[0] * 7)] * template.dofs
        for head in order:
            self._add_link(head, is_leaf=not below[head])

    def _add_link(self, head: int, is_leaf: bool) -> None:
        template, joint, index = self.template, self._joint_of[head], len(self.links)
        kind, (slides, hinges) = template["joint_type"][joint], template["joint_dof_dim"][joint].tolist()
        dof, coord, target = (int(template[f"joint_{name}_start"][joint]) for name in ("qd", "q", "target_q"))
        parent, turns = self.link_of[self._parent_of[head]], kind in (JointType.BALL, JointType.FREE)
        if turns:
            self.balls.append((index, dof + slides, coord + slides, kind == JointType.FREE and is_leaf))
        for k in range(slides + hinges):
            above = dof + k - 1 if k else self.links[parent].end_dof - 1 if parent >= 0 else -1
            place = -1 if turns and k >= slides else coord + k
            self.dofs[dof + k] = DofRow(index, parent, place, -1 if turns else target + k, 0, 0, above)
        first_body = len(self.link_bodies)
        self.link_bodies += [body for body in self._joint_of if self.link_of[body] == index]
        self.links.append(
            LinkRow(
                *(parent, dof, dof + slides + hinges, dof + slides),
                ball=len(self.balls) - 1 if turns else -1,
                first_body=first_body,
                end_body=len(self.link_bodies),
                free_dof=dof if kind == JointType.FREE else -1,
            )
        )

    def _find_bodies(self) -> None:
        """Order the bodies so that each is followed by those below it."""
        subtrees = {body: [body] for body in [-1, *self._joint_of]}
        for body in reversed(self._joint_of):
            subtrees[self._parent_of[body]][1:1] = subtrees[body]
        self.body_order = subtrees[-1][1:]
        self.bodies = []
        for body in range(self.template.bodies):
            start, slider = self.body_order.index(body), self.template["plain_slider"][body : body + 1].any()
            subtree = (start, start + len(subtrees[body]))
            self.bodies.append((self.link_of[body], self._parent_of[body], self._joint_of[body], *subtree, slider))

    def _find_tendons(self) -> None:
        template = self.template
        self.terms: list[tuple[int, int, int]] = []
        self.tendon_terms: list[tuple[int, int]] = []
        self.strands: list[tuple[int, int, int]] = []
        self.forked_tendons = []
        for tendon in range(template.tendons):
            first, start = int(template["tendon_joint_adr"][tendon]), len(self.terms)
            entries = range(first, first + template["tendon_joint_num"][tendon])
            dofs = {entry: int(template["joint_qd_start"][template["tendon_joint"][entry]]) for entry in entries}
            strands: dict[int, list[int]] = {}
            for entry, dof in dofs.items():
                strands.setdefault(min(set(self._path(dof)) & set(dofs.values())), []).append(entry)
            for strand in strands.values():
                if not {dofs[entry] for entry in strand} <= set(self._path(max(dofs[entry] for entry in strand))):
                    self.forked_tendons.append(tendon)
                self.strands.append((tendon, len(self.terms), len(self.terms) + len(strand)))
                self.terms += [(dofs[entry], tendon, entry) for entry in strand]
            self.tendon_terms.append((start, len(self.terms)))

        self.dof_terms = sorted(range(len(self.terms)), key=self.terms.__getitem__)
        for dof, run in itertools.groupby(enumerate(self.dof_terms), lambda place: self.terms[place[1]][0]):
            places = [place for place, _ in run]
            self.dofs[dof] = self.dofs[dof]._replace(first_term=places[0], end_term=places[-1] + 1)

    def _find_servos(self) -> None:
        template = self.template
        self.servo_of = [-1] * (template.dofs + template.tendons)
        self.stray_servos = []
        for servo in range(template.servos):
            if template["ctrl_source"][servo] == SolverMuJoCo.CtrlSource.CTRL_DIRECT:
                target, kind = int(template["actuator_trnid"][servo, 0]), template["actuator_trntype"][servo]
                coordinate = -1
                if kind == SolverMuJoCo.TrnType.JOINT and target >= 0 and self.dofs[target].target >= 0:
                    coordinate = target
                elif kind == SolverMuJoCo.TrnType.TENDON and target >= 0:
                    coordinate = template.dofs + target
                if coordinate < 0 or self.servo_of[coordinate] >= 0:
                    self.stray_servos.append(servo)
                else:
                    self.servo_of[coordinate] = servo

    def _find_equalities(self) -> None:
        """One between bodies that are welded together can do nothing, and is left out."""
        self.gears: list[tuple[int, ...]] = []
        self.ties: list[tuple[int, ...]] = []
        for equality in range(self.template.equalities):
            kind = self.template["equality_constraint_type"][equality]
            if kind in (_EQUALITY.JOINT, _EQUALITY.TENDON):
                follower, leader = (self._side(equality, kind, side) for side in (1, 2))
                self.gears.append((equality, follower[0], leader[0], *follower[1:], *leader[1:]))
                continue
            bodies = [int(self.template[f"equality_constraint_body{side}"][equality]) for side in (2, 1)]
            if self.link_of[bodies[0]] != self.link_of[bodies[1]]:
                leader_moves = self.link_of[bodies[1]] >= 0
                self.ties.append(
                    (equality, *bodies[:: 1 if leader_moves else -1], kind == _EQUALITY.WELD, leader_moves)
                )

    def _side(self, equality: int, kind: int, side: int) -> tuple[int, int, int]:
        """A joint or tendon equality's coordinate on one side, and the range of its terms."""
        tendon, joint, dof = (
            int(self.template[f"equality_constraint_{name}"][equality])
            for name in (f"tendon{side}", f"joint{side}", f"joint{side}_dof")
        )
        if kind == _EQUALITY.TENDON and tendon >= 0:
            return self.template.dofs + tendon, *self.tendon_terms[tendon]
        if kind == _EQUALITY.TENDON or joint < 0:
            return -1, 0, 0
        self.terms.append((dof if dof >= 0 else int(self.template["joint_qd_start"][joint]), -1, -1))
        return self.terms[-1][0], len(self.terms) - 1, len(self.terms)
