"""Newton's MuJoCo Warp solver: its settings, its room for contacts and what it leaves to the caller."""

import mujoco_warp
import newton
import numpy as np
import warp as wp
from newton.solvers import SolverMuJoCo

from warpenv.physics.building.colliders import may_collide
from warpenv.physics.building.surfaces import CONDIMS
from warpenv.physics.stepping.fused.integration import advance
from warpenv.physics.stepping.meetings import Meetings, Partners, add_contact, allocate
from warpenv.physics.stepping.mujoco_terrain import TerrainContacts
from warpenv.physics.stepping.steppers import NotifyingStepper

wp.set_module_options({"enable_backward": False})

_Overflow = mujoco_warp.OverflowType
_DROPPED = int(_Overflow.NEFC | _Overflow.NJMAX_NNZ | _Overflow.BROADPHASE | _Overflow.NARROWPHASE | _Overflow.CCD)
_DIVERGED, _CAPPED = int(_Overflow.BADQACC), int(_Overflow.ITERATIONS)
_POINTS = {newton.GeoType.SPHERE: 1, newton.GeoType.ELLIPSOID: 1, newton.GeoType.CAPSULE: 2}
"""The contacts that a shape can have with a plane. Those with flat faces have 4."""

_LEAST_COMPLIANCE, _SAFE_FRICTION = 5e-5, 0.05
"""A contact's compliance is 2 mu^2 (1 - impedance) / impedance. From about 2e-5 down, a float32 solve can diverge."""

_SHARED_POOL = 4096
"""All worlds share one pool of contacts and candidate pairs. A few worlds cannot lean on the average."""


def make_mujoco(model: newton.Model, max_contacts: int | None) -> SolverMuJoCo:
    """The solver with warpenv's settings."""
    contacts, rows = _capacity(model, max_contacts)
    # Which joints have limits is compiled in, so all get one for now. A limit written later then binds.
    upper = model.joint_limit_upper.numpy().copy()
    model.joint_limit_upper.assign(np.minimum(upper, newton.MAXVAL / 2))
    solver = SolverMuJoCo(
        model,
        nconmax=contacts,
        njmax=rows,
        integrator="implicitfast",
        solver="newton",
        tolerance=1e-6,
        enable_multiccd=True,
        disable_sensors=True,
        kinematic_switchable_roots=False,
    )
    model.joint_limit_upper.assign(upper)
    return solver


def _drop_extra_pairs(solver: SolverMuJoCo) -> None:
    """MuJoCo's masks have 32 bits. Where those cannot say which shapes collide, Newton lets more of them do so."""
    model = solver.mjw_model
    geoms, ids = model.nxn_geom_pair.numpy(), model.nxn_pairid.numpy().copy()
    by_mask = np.flatnonzero(ids[:, 0] == -1)
    if not len(by_mask):
        return
    extra = by_mask[~may_collide(solver.model, solver.mjc_geom_to_newton_shape[:1].numpy()[0][geoms[by_mask]])]
    if len(extra):
        ids[extra, 0] = -2
        kept = (ids[:, 0] > -2) | (ids[:, 1] >= 0)
        model.nxn_pairid.assign(ids)
        model.nxn_pairid_filtered = wp.array(ids[kept], dtype=wp.vec2i)
        model.nxn_geom_pair_filtered = wp.array(geoms[kept], dtype=wp.vec2i)


def _capacity(model: newton.Model, max_contacts: int | None) -> tuple[int, int]:
    """Contacts and constraint rows per world: every shape flat on the ground, and pressed by its neighbours too."""
    shapes = np.flatnonzero(model.shape_world.numpy() <= 0) if model.shape_count else np.zeros(0, dtype=int)
    kinds = model.shape_type.numpy()[shapes]
    pairs = np.column_stack(np.triu_indices(len(shapes), 1))
    pairs = pairs[may_collide(model, shapes[pairs])]
    points = np.array([_POINTS.get(kind, 4) for kind in kinds.tolist()], dtype=int)
    modes = model.shape_material_friction_mode.numpy()[shapes].tolist()
    pair_rows = np.array([max(1, 2 * CONDIMS[mode] - 2) for mode in modes], dtype=int)[pairs].max(axis=1)
    pair_points = points[pairs].min(axis=1)
    flat = (kinds[pairs] == newton.GeoType.PLANE).any(axis=1)
    crowd = np.where(points == 4, 8, 1)[np.unique(pairs[~flat])].sum()
    # Robots made of many small meshes come nowhere near these sums: few DOFs cannot press them all at once.
    dofs = model.joint_dof_count // model.world_count
    between = min(crowd, 2 * pair_points[~flat].sum(), 32 + 2 * dofs)
    grounded = min(pair_points[flat].sum(), 64 + 2 * dofs) * (2 if getattr(model, "terrain", None) else 1)

    def per_world(table: str) -> int:
        return int(model.custom_frequency_counts.get(f"mujoco:{table}", 0) // model.world_count)

    contacts = grounded + between + 4 * per_world("pair")
    rows = grounded * pair_rows[flat].max(initial=0) + between * pair_rows[~flat].max(initial=0)
    rows += 16 * per_world("pair")
    if max_contacts is None:
        contacts = max(contacts, len(pairs) // 8, min(len(pairs), _SHARED_POOL // model.world_count))
    else:
        contacts, rows = max_contacts, max_contacts * pair_rows.max(initial=4)
    # Each DOF and tendon has a limit and dry friction, even if only from a later write.
    rows += 2 * (dofs + per_world("tendon")) + 6 * per_world("equality_constraint")
    return max(int(contacts), 1), max(int(rows), 1)


@wp.kernel
def _finish_step(
    flags: wp.array[wp.int32],
    overflow: wp.array[wp.int32],
    unconverged: wp.array[wp.int32],
    contact_f: wp.array2d[wp.vec3],
) -> None:
    world = wp.tid()
    # A world that has blown up finds contacts everywhere. It is reported as non-finite instead.
    if (flags[world] & _DROPPED) != 0 and (flags[world] & _DIVERGED) == 0:
        overflow[world] = 1
    if (flags[world] & _CAPPED) != 0 and (flags[world] & _DIVERGED) == 0:
        unconverged[world] = 1
    for body in range(contact_f.shape[1]):
        contact_f[world, body] = wp.vec3()


@wp.kernel
def _raise_friction(friction: wp.array2d[wp.vec3], solimp: wp.array3d[float]) -> None:
    world, geom = wp.tid()
    impedance = wp.min(wp.max(solimp[world, geom, 0], solimp[world, geom, 1]), 0.9999)
    least = wp.min(wp.sqrt(0.5 * _LEAST_COMPLIANCE * impedance / (1.0 - impedance)), _SAFE_FRICTION)
    friction[world, geom] = wp.max(friction[world, geom], wp.vec3(least, 0.0, 0.0))


@wp.kernel
def _add_armature(
    newton_dof: wp.array2d[wp.int32], own: wp.array[float], added: wp.array[float], armature: wp.array2d[float]
) -> None:
    world, dof = wp.tid()
    armature[world, dof] = own[newton_dof[world, dof]] + added[newton_dof[world, dof]]


def _has_skew_hinges(solver: SolverMuJoCo) -> bool:
    """Newton works out the bodies' poses as if the hinges of one body were at right angles."""
    mj = solver.mj_model
    hinges = mj.jnt_type == mujoco_warp.JointType.HINGE
    bodies, axes = mj.jnt_bodyid[hinges], mj.jnt_axis[hinges]
    return bool((np.abs(np.triu(axes @ axes.T, 1))[bodies[:, None] == bodies] > 1e-6).any())


@wp.kernel
def _copy_bodies(
    newton_body: wp.array2d[wp.int32],
    root: wp.array[wp.int32],
    position: wp.array2d[wp.vec3],
    wxyz: wp.array2d[wp.quat],
    com: wp.array2d[wp.vec3],
    tree_com: wp.array2d[wp.vec3],
    velocity: wp.array2d[wp.spatial_vector],
    body_q: wp.array[wp.transform],
    body_qd: wp.array[wp.spatial_vector],
) -> None:
    world, body = wp.tid()
    own, turn, spin = newton_body[world, body], wxyz[world, body], wp.spatial_top(velocity[world, body])
    if own >= 0:
        arm = com[world, body] - tree_com[world, root[body]]
        body_q[own] = wp.transform(position[world, body], wp.quat(turn[1], turn[2], turn[3], turn[0]))
        body_qd[own] = wp.spatial_vector(wp.spatial_bottom(velocity[world, body]) + wp.cross(spin, arm), spin)


@wp.kernel
def _collect_contacts(
    count: wp.array[wp.int32],
    worlds: wp.array[wp.int32],
    geoms: wp.array[wp.vec2i],
    geom_body: wp.array[wp.int32],
    newton_body: wp.array2d[wp.int32],
    frames: wp.array[wp.mat33],
    force: wp.array[wp.spatial_vector],
    body_contact_f: wp.array2d[wp.vec3],
    meetings: Meetings,
) -> None:
    contact = wp.tid()
    if contact < count[0]:
        bodies = newton_body[worlds[contact]]
        pushing = bodies[geom_body[geoms[contact][0]]]
        pushed = bodies[geom_body[geoms[contact][1]]]
        add_contact(pushing, pushed, wp.spatial_top(force[contact]), frames[contact][0], body_contact_f, meetings)


@wp.kernel
def _carry_rounding(
    joints: wp.array[wp.vec3i],
    before: wp.array2d[float],
    joint_qd: wp.array2d[float],
    body_com: wp.array2d[wp.vec3],
    dt: float,
    remainders: wp.array2d[float],
    joint_q: wp.array2d[float],
) -> None:
    """Move each free joint again, as the fused solver does. `joints` has their coordinates, DOFs and bodies."""
    world, k = wp.tid()
    q, qd, coord, dof = joint_q[world], joint_qd[world], joints[k][0], joints[k][1]
    com = wp.quat_rotate(wp.quat(q[coord + 3], q[coord + 4], q[coord + 5], q[coord + 6]), body_com[world, joints[k][2]])
    swing = wp.cross(wp.vec3(qd[dof + 3], qd[dof + 4], qd[dof + 5]), com)
    for axis in range(3):
        step = dt * (qd[dof + axis] - swing[axis]) + remainders[world, 3 * k + axis]
        position, remainder = advance(before[world, coord + axis], step)
        if wp.abs(position - q[coord + axis]) < 1.0e-5 * (1.0 + wp.abs(position)):  # Unless the world has blown up.
            q[coord + axis] = position
            remainders[world, 3 * k + axis] = remainder


class MuJoCoStepper(NotifyingStepper):
    """`SolverMuJoCo` with its own collision detection."""

    def __init__(self, solver: SolverMuJoCo, joint_wrenches: bool, contact_forces: bool, partners: Partners) -> None:
        model, data, worlds = solver.model, solver.mjw_data, solver.model.world_count
        _drop_extra_pairs(solver)
        self._is_skew = _has_skew_hinges(solver)
        solver.mjw_model.opt.warn_overflow = False  # `overflow` reports it.
        if solver.mjw_model.ntendon:  # Newton forwards every tendon property but this one.
            solver.mjw_model.tendon_lengthspring = model.mujoco.tendon_springlength.reshape((worlds, -1))
        self._equalities = wp.clone(solver.mjw_model.eq_data)
        super().__init__(solver, {solver.ObservableKind.BODY_PARENT_F} if joint_wrenches else set())
        self._bound_friction()
        free = np.flatnonzero(model.joint_type.numpy()[: model.joint_count // worlds] == newton.JointType.FREE)
        starts = (model.joint_q_start, model.joint_qd_start, model.joint_child)
        self._free = wp.array(np.column_stack([array.numpy()[free] for array in starts]), dtype=wp.vec3i)
        self._before, remainders = wp.clone(model.joint_q), wp.zeros((worlds, 3 * len(free)), dtype=float)
        carried = {"qacc_warmstart": data.qacc_warmstart, "act": data.act, "remainders": remainders}
        self._terrain = TerrainContacts(solver) if getattr(model, "terrain", None) else None
        if self._terrain:
            solver.mjw_model.callback.contactfilter = self._terrain
        self.meetings = allocate(worlds, min(data.njmax, data.naconmax) * bool(partners), model.device)
        self.memory = {name: array for name, array in carried.items() if array.size}
        self.fresh_start = list(self.memory.values())
        self._contact_ids = wp.array(np.arange(data.naconmax if contact_forces else 0), dtype=wp.int32)
        self._forces = wp.zeros(len(self._contact_ids), dtype=wp.spatial_vector)
        self._to_clear = self.body_contact_f.reshape((worlds, -1)) if contact_forces else None

    def _notify(self) -> None:
        super()._notify()
        if self._equalities.size:  # Newton attaches each connect anew, which would leave a mocap body's behind.
            wp.copy(self.solver.mjw_model.eq_data, self._equalities)
        self._bound_friction()

    def _bound_friction(self) -> None:
        model = self.solver.mjw_model
        wp.launch(_raise_friction, model.geom_friction.shape, [model.geom_friction, model.geom_solimp.view(float)])

    def step(self, state: newton.State, control: newton.Control, dt: float, joint_wrenches: bool) -> None:
        solver = self.solver
        model, data = solver.mjw_model, solver.mjw_data
        with wp.ScopedDevice(solver.model.device):
            armatures = [solver.model.joint_armature, self.added_armature, model.dof_armature]
            wp.launch(_add_armature, model.dof_armature.shape, [solver.mjc_dof_to_newton_dof, *armatures])
            if self._terrain:
                self._terrain.state = state
            if self._free.size:
                wp.copy(self._before, state.joint_q)
            solver.step(state, state, control, None, dt, observables=self._observables if joint_wrenches else None)
            if self._free.size:
                arrays = (self._before, state.joint_qd, solver.model.body_com, state.joint_q)
                *given, joint_q = (array.reshape((data.nworld, -1)) for array in arrays)
                args = [self._free, *given, dt, self.memory["remainders"], joint_q]
                wp.launch(_carry_rounding, (data.nworld, len(self._free)), args)
            wp.launch(_finish_step, data.nworld, [data.overflow, self.overflow, self.unconverged, self._to_clear])
            if self._to_clear is not None:
                mujoco_warp.contact_force(model, data, self._contact_ids, True, self._forces)
                contacts = [data.nacon, data.contact.worldid, data.contact.geom]
                bodies = [model.geom_bodyid, solver.mjc_body_to_newton]
                forces = [data.contact.frame, self._forces, self._to_clear, self.meetings]
                self.meetings.counts.zero_()
                wp.launch(_collect_contacts, data.naconmax, [*contacts, *bodies, *forces])
            if self._is_skew:
                for stage in (mujoco_warp.kinematics, mujoco_warp.com_pos, mujoco_warp.com_vel):
                    stage(model, data)
                motion = [data.xpos, data.xquat, data.xipos, data.subtree_com, data.cvel, state.body_q, state.body_qd]
                wp.launch(_copy_bodies, data.xpos.shape, [solver.mjc_body_to_newton, model.body_rootid, *motion])
