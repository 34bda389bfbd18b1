"""A terrain for MuJoCo Warp: the fused solver's narrow phase adds its contacts to those that MuJoCo has found.

As geoms, each world would hold its own copy of every box, and a height field would lose and repeat contacts.
"""

# mypy: disable-error-code="call-arg"
import functools
from typing import Any

import newton
import numpy as np
import warp as wp
from mujoco_warp._src.collision_core import contact_material_params, write_contact
from mujoco_warp._src.math import make_frame
from newton.solvers import SolverMuJoCo

from warpenv.physics.building.colliders import may_collide
from warpenv.physics.stepping.fused.convex import MESH, Convex
from warpenv.physics.stepping.fused.ground import HIT_ROOM, comes_near, hit_at, touch_terrain, visitor_of
from warpenv.physics.stepping.fused.hulls import build_hulls
from warpenv.physics.stepping.fused.manifold import FOUND_ROOM
from warpenv.physics.stepping.fused.pairs import bits, narrow_features, terrain_pairs
from warpenv.physics.stepping.fused.parameters import bounded
from warpenv.physics.stepping.fused.records.numbers import Hull, HullCorner, HullVertex
from warpenv.physics.stepping.fused.records.world import View
from warpenv.physics.stepping.fused.rods import Hit
from warpenv.terrain.grid import Grid


def _arrays_of(function: wp.Function) -> Any:
    """A struct with a field for each array that a function takes."""
    arrays = {name: kind for name, kind in function.input_types.items() if hasattr(kind, "ndim")}
    return wp.struct(type(f"ArraysOf_{function.key}", (), {"__annotations__": arrays}))


Materials: Any = _arrays_of(contact_material_params)
Pool: Any = _arrays_of(write_contact)


@wp.struct
class Shapes:
    """Those that can touch the ground, and Newton's arrays for them."""

    ground: int
    geoms: wp.array[int]
    of_geom: wp.array2d[int]
    kinds: wp.array[int]
    bodies: wp.array[int]
    poses: wp.array[wp.transform]
    scales: wp.array[wp.vec3]
    margins: wp.array2d[float]
    body_q: wp.array[wp.transform]


@wp.struct
class Shared:
    """What the narrow phase reads of a `View`."""

    terrain: Grid
    hulls: wp.array[Hull]
    hull_vertices: wp.array[HullVertex]
    hull_corners: wp.array[HullCorner]
    hull_points: wp.array[wp.vec3]


# fmt: off
@wp.func
def _write(m: Materials, p: Pool, world: int, geoms: wp.vec2i, k: int, hit: Hit, margin: float) -> None:
    condim, friction, solref, friction_solref, solimp, adhesion = contact_material_params(
        m.geom_condim, m.geom_priority, m.geom_solref, m.geom_solimp, m.geom_friction, m.geom_adhesion, m.pair_dim,
        m.pair_solref, m.pair_solreffriction, m.pair_solimp, m.pair_adhesion, m.pair_friction, geoms, -1, world,
    )
    write_contact(
        p.contact_dist_out.shape[0], k, hit.distance, hit.position, make_frame(hit.normal), margin, 0.0, condim,
        friction, solref, friction_solref, solimp, adhesion, geoms, wp.vec2i(-1, -1), world, p.contact_dist_out,
        p.contact_pos_out, p.contact_frame_out, p.contact_includemargin_out, p.contact_friction_out,
        p.contact_solref_out, p.contact_solreffriction_out, p.contact_solimp_out, p.contact_dim_out, p.contact_geom_out,
        p.contact_efc_address_out, p.contact_worldid_out, p.contact_type_out, p.contact_geomcollisionid_out,
        p.contact_adhesion_out, p.nacon_out,
    )
# fmt: on


@functools.cache
def _kernel(pieces: int, has_solids: bool, solid_kinds: int, has_convex_pairs: bool, has_box_pairs: bool) -> wp.Kernel:
    @wp.kernel(module="unique", enable_backward=False)
    def terrain_contacts(shared: Shared, shapes: Shapes, materials: Materials, pool: Pool) -> None:
        world, k = wp.tid()
        w = View()
        w.terrain = shared.terrain
        w.hulls = shared.hulls
        w.hull_vertices = shared.hull_vertices
        w.hull_corners = shared.hull_corners
        w.hull_points = shared.hull_points
        w.shape_count = shapes.geoms.shape[0]
        w.terrain_kinds = pieces
        w.has_solids_on_terrain = has_solids
        w.solid_kinds = solid_kinds
        w.has_convex_pairs = has_convex_pairs
        w.has_box_pairs = has_box_pairs

        geom = shapes.geoms[k]
        own = shapes.of_geom[world, geom]
        body = shapes.body_q[shapes.bodies[own]]
        shape = bounded(w, k, shapes.kinds[k], shapes.poses[own], shapes.scales[own])
        solid = Convex(wp.quat_rotate(body.q, shape.pose.p), body.q * shape.pose.q, shape.size, shapes.kinds[k], k)
        margins = shapes.margins[world % shapes.margins.shape[0]]
        visitor = visitor_of(solid, shape.extents, body.p, margins[geom] + margins[shapes.ground])
        hits, found = wp.empty(HIT_ROOM, dtype=wp.vec4), wp.empty(FOUND_ROOM, dtype=wp.vec4)
        if comes_near(w, visitor):
            for n in range(touch_terrain(w, visitor, hits, found)):
                hit = hit_at(hits, n)
                hit.position = hit.position + body.p
                _write(materials, pool, world, wp.vec2i(shapes.ground, geom), n, hit, visitor.margin)

    return terrain_contacts


class TerrainContacts:
    """MuJoCo calls this after its own collision detection. `state` must be set to the one that is stepped."""

    state: newton.State

    def __init__(self, solver: SolverMuJoCo) -> None:
        model, mj, data = solver.model, solver.mjw_model, solver.mjw_data
        of_geom = solver.mjc_geom_to_newton_shape[:1].numpy()[0]
        ground = int(np.flatnonzero(of_geom == model.shape_count - 1)[0])
        meets = may_collide(model, np.column_stack([np.full_like(of_geom, of_geom[ground]), of_geom]))
        geoms = np.flatnonzero(meets & (mj.body_weldid.numpy()[mj.geom_bodyid.numpy()] > 0))
        kinds = model.shape_type.numpy()[of_geom[geoms]]
        kinds[kinds == newton.GeoType.CONVEX_MESH] = MESH
        meshes = [
            model.shape_source[s] if kind == MESH else None for s, kind in zip(of_geom[geoms], kinds, strict=True)
        ]

        self._shared, self._shapes, self._materials, self._pool = Shared(), Shapes(), Materials(), Pool()
        self._shared.terrain, shapes = model.terrain.grid, self._shapes
        for name, array in build_hulls(meshes + model.terrain.meshes, model.device).items():
            setattr(self._shared, name, array)
        shapes.ground, shapes.geoms, shapes.kinds = ground, wp.array(geoms, int), wp.array(kinds, int)
        shapes.of_geom, shapes.margins = solver.mjc_geom_to_newton_shape, mj.geom_margin
        shapes.bodies, shapes.poses, shapes.scales = model.shape_body, model.shape_transform, model.shape_scale
        for name in Materials.vars:
            setattr(self._materials, name, getattr(mj, name))
        for name in Pool.vars:
            field = name.removesuffix("_out")
            setattr(self._pool, name, getattr(data.contact, field[8:]) if field.startswith("contact_") else data.nacon)
        narrow = terrain_pairs(model.terrain.piece_kinds, set(kinds.tolist()))
        self._kernel = _kernel(bits(model.terrain.piece_kinds), bool(narrow), **narrow_features(narrow))
        self._size = (model.world_count, len(geoms))

    def __call__(self, *_: Any) -> None:
        self._shapes.body_q = self.state.body_q
        wp.launch(self._kernel, self._size, [self._shared, self._shapes, self._materials, self._pool])
