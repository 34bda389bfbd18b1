"""The structure of one world, read from the model on the host. Nothing here is a physical number."""

import itertools
from typing import Any, NamedTuple

import newton
import numpy as np
from newton import GeoType, JointType
from newton.solvers import SolverMuJoCo

from warpenv.physics.building.shapes import groups_meet
from warpenv.physics.stepping.fused.records import FIXED, FREE, HINGE, SLIDE

ROUND = (GeoType.SPHERE, GeoType.CAPSULE)
GROUND_POINTS = {GeoType.SPHERE: 1, GeoType.CAPSULE: 2, GeoType.BOX: 8, GeoType.CYLINDER: 4, GeoType.MESH: 4}


class Link(NamedTuple):
    """See `records.LinkInfo`."""

    parent: int
    kind: int
    first_child: int
    end_child: int
    body: int
    coord: int
    dof: int
    target: int
    joint: int


class Shape(NamedTuple):
    link: int
    kind: int
    shape: int


class Template:
    """The first world of a model, with each array read once."""

    def __init__(self, model: newton.Model) -> None:
        self.model, self.worlds = model, max(model.world_count, 1)
        self.bodies, self.joints = self.per_world(model.body_count), self.per_world(model.joint_count)
        self.dofs, self.coords = self.per_world(model.joint_dof_count), self.per_world(model.joint_coord_count)
        self.targets = self.per_world(model.joint_target_q.size) if model.joint_dof_count else 0
        self.tendons, self.entries, self.servos = (self.rows(name) for name in ("tendon", "tendon_joint", "actuator"))
        owner = model.shape_world.numpy() if model.shape_count else np.zeros(0, dtype=int)
        self.own_shapes, self.shapes = np.flatnonzero(owner == 0), np.flatnonzero(owner <= 0)
        self.own_shape_count, self.first_shape = len(self.own_shapes), int(min(self.own_shapes, default=0))
        self._read: dict[str, np.ndarray] = {}

    def per_world(self, count: int) -> int:
        return count // self.worlds

    def rows(self, table: str) -> int:
        """The rows per world of one of the `mujoco` tables."""
        return self.per_world(self.model.custom_frequency_counts.get(f"mujoco:{table}", 0))

    def array(self, name: str) -> Any:
        """An array of the model or of `model.mujoco`, for all worlds, or None."""
        return getattr(self.model if hasattr(self.model, name) else self.model.mujoco, name, None)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            array = self.array(name)
            self._read[name] = np.zeros(0) if array is None else array.numpy()
        return self._read[name]


class Topology:
    """Links by depth, the shapes that can touch something, and tendons."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self.links, self.levels = _links(template)
        self.link_of = {link.body: index for index, link in enumerate(self.links) if link.body >= 0} | {-1: -1}
        self.root_count = sum(link.kind == FREE for link in self.links)
        moving = [self._path(index) for index, link in enumerate(self.links) if link.kind in (HINGE, SLIDE)]
        self.loose = [int(all(root not in path for path in moving)) for root in range(self.root_count)]
        self._find_contacts()
        self._find_tendons()

    def _path(self, link: int) -> list[int]:
        return [link, *self._path(self.links[link].parent)] if link >= 0 else []

    def _weld(self, link: int) -> int:
        """The link of the nearest body, this one or above, that has a joint that moves."""
        moves = (index for index in self._path(link) if self.links[index].kind != FIXED and self.links[index].body >= 0)
        return next(moves, -1)

    def _find_contacts(self) -> None:
        template = self.template
        solid = [s for s in template.shapes.tolist() if template["shape_flags"][s] & newton.ShapeFlags.COLLIDE_SHAPES]
        shapes = {}
        for shape in solid:
            kind = int(template["shape_type"][shape])
            kind = int(GeoType.MESH) if kind == GeoType.CONVEX_MESH else kind
            shapes[shape] = Shape(self.link_of[template["shape_body"][shape]], kind, shape)
        pairs = np.array(list(itertools.combinations(solid, 2)), dtype=int).reshape(-1, 2)
        pairs = pairs[~template.model.shape_collision_filter_mask(pairs)]
        meeting = [(shapes[a], shapes[b]) for a, b in pairs.tolist() if self._can_meet(shapes[a], shapes[b])]

        # Planes come first, and of a pair the sphere before the capsule, as in MuJoCo.
        self.shapes = sorted(set(itertools.chain(*meeting)), key=lambda s: (s.kind != GeoType.PLANE, s.link, s.shape))
        index = {shape: k for k, shape in enumerate(self.shapes)}
        meeting = [(a, b) if (a.kind != GeoType.SPHERE) <= (b.kind != GeoType.SPHERE) else (b, a) for a, b in meeting]
        ground = [pair for pair in meeting if GeoType.PLANE in (pair[0].kind, pair[1].kind)]
        self.grounded = sorted({max(index[a], index[b]) for a, b in ground})
        self.pairs = [(index[a], index[b]) for a, b in meeting if GeoType.PLANE not in (a.kind, b.kind)]
        self.points = [
            (self.shapes[k].link, self.shapes[k].kind, k, corner)
            for k in self.grounded
            for corner in range(GROUND_POINTS.get(self.shapes[k].kind, 0))
        ]
        modes = template["shape_material_friction_mode"]
        sliding = any(modes[self.shapes[k].shape] for pair in self.pairs for k in pair)
        self.pair_edges = 4 if sliding else 1

    def _can_meet(self, a: Shape, b: Shape) -> bool:
        """Newton's collision groups, and MuJoCo's rule that a body does not touch itself or its moving parent."""
        if not groups_meet(self.template["shape_collision_group"][[a.shape, b.shape]])[0, 1]:
            return False
        upper, lower = sorted((self._weld(a.link), self._weld(b.link)))
        if upper == lower or upper < 0:
            return upper != lower
        parent_body = self.template["joint_parent"][self.links[lower].joint]
        return self._weld(self.link_of[parent_body]) != upper

    def _find_tendons(self) -> None:
        template = self.template
        link_of_joint = {link.joint: index for index, link in enumerate(self.links)}
        self.terms: list[tuple[int, int, int]] = []
        self.tendon_terms: list[tuple[int, int]] = []
        self.strands: list[tuple[int, int, int]] = []
        self.forked_tendons = []
        for tendon in range(template.tendons):
            first, start = int(template["tendon_joint_adr"][tendon]), len(self.terms)
            entries = range(first, first + template["tendon_joint_num"][tendon])
            links = {entry: link_of_joint[template["tendon_joint"][entry]] for entry in entries}
            strands: dict[int, list[int]] = {}
            for entry, link in links.items():
                strands.setdefault(min(set(self._path(link)) & set(links.values())), []).append(entry)
            for strand in strands.values():
                if not {links[entry] for entry in strand} <= set(self._path(max(links[entry] for entry in strand))):
                    self.forked_tendons.append(tendon)
                self.strands.append((tendon, len(self.terms), len(self.terms) + len(strand)))
                self.terms += [(links[entry], tendon, entry) for entry in strand]
            self.tendon_terms.append((start, len(self.terms)))

        link_of_dof = {link.dof: index for index, link in enumerate(self.links) if link.kind in (HINGE, SLIDE)}
        self.servo_of = [-1] * (len(self.links) + template.tendons)
        self.stray_servos = []
        for servo in range(template.servos):
            if template["ctrl_source"][servo] == SolverMuJoCo.CtrlSource.CTRL_DIRECT:
                target, kind = int(template["actuator_trnid"][servo, 0]), template["actuator_trntype"][servo]
                coordinate = {
                    SolverMuJoCo.TrnType.JOINT: link_of_dof.get(target, -1),
                    SolverMuJoCo.TrnType.TENDON: len(self.links) + target if target >= 0 else -1,
                }.get(kind, -1)
                if coordinate < 0 or self.servo_of[coordinate] >= 0:
                    self.stray_servos.append(servo)
                else:
                    self.servo_of[coordinate] = servo


def _links(template: Template) -> tuple[list[Link], list[int]]:
    """The links in breadth-first order, free ones first, and where each level starts."""
    targets = template.model.joint_target_q_start.numpy()
    below: dict[Any, list[tuple[Any, Link]]] = {}
    for joint in range(template.joints):
        slides, hinges = template["joint_dof_dim"][joint].tolist()
        free = template["joint_type"][joint] == JointType.FREE
        kinds = [FREE] if free else [SLIDE] * slides + [HINGE] * hinges or [FIXED]
        starts = (template["joint_q_start"][joint], template["joint_qd_start"][joint], targets[joint])
        above: Any = int(template["joint_parent"][joint])
        for axis, kind in enumerate(kinds):
            body = int(template["joint_child"][joint]) if axis == len(kinds) - 1 else -1
            coord, dof, target = (int(start) + axis for start in starts)
            name = body if body >= 0 else (joint, axis)
            below.setdefault(above, []).append((name, Link(-1, kind, 0, 0, body, coord, dof, target, joint)))
            above = name

    queue, levels = sorted(below.get(-1, []), key=lambda item: item[1].kind != FREE), [0]
    while levels[-1] < len(queue):
        levels.append(len(queue))
        for index in range(*levels[-2:]):
            name, link = queue[index]
            children = [(child_name, child._replace(parent=index)) for child_name, child in below.get(name, [])]
            queue[index] = name, link._replace(first_child=len(queue), end_child=len(queue) + len(children))
            queue += children
    return [link for _, link in queue], levels
