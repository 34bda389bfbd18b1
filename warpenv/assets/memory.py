"""Lay a Newton model and our own buffers out as `SceneArrays`, and register what a world remembers."""

from collections.abc import Sequence
from typing import Any

import newton
import numpy as np
import warp as wp

from warpenv.assets.actuators import Motors
from warpenv.assets.arrays import Bound, Link, Motor, Mount, SceneArrays
from warpenv.assets.bounds import find_bounds
from warpenv.core.store import Store
from warpenv.physics import Part, Scene, Simulation
from warpenv.terrain.indexing import level_grid

_PARAMETERS = {
    "body": "body_mass body_inv_mass body_com body_inertia body_inv_inertia",
    "dof": "joint_target_ke joint_target_kd joint_armature joint_friction joint_limit_lower joint_limit_upper "
    "joint_effort_limit joint_velocity_limit",
    "shape": "shape_material_mu shape_margin shape_scale shape_transform",
    "tendon": "tendon_stiffness tendon_damping tendon_range tendon_springlength",
}
_DTYPES = {name: getattr(field.type, "dtype", None) for name, field in vars(SceneArrays)["vars"].items()}


def lay_out(
    built: Scene, parts: Sequence[Part], sites: Sequence[Mount], sim: Simulation, motors: Motors, store: Store
) -> tuple[wp.array, dict[str, wp.array]]:
    """Returns the array of (live, nominal) structs that kernels use, and the per-world arrays in it by name."""
    model, size, worlds = built.model, built.per_world, built.model.world_count

    def rows(array: wp.array | None, count: int, dtype: Any = float) -> wp.array:
        if array is None or not count:
            return wp.zeros((worlds, 0), dtype=dtype, device=model.device)
        return array[: worlds * count].reshape((worlds, count))

    def repeated(row: Any, dtype: Any = float) -> wp.array:
        return wp.array(np.broadcast_to(row, (worlds, *np.shape(row))), dtype=dtype, device=model.device)

    parameters = {"gravity": model.gravity[:worlds]}
    for kind, names in _PARAMETERS.items():
        for name in names.split():
            source = getattr(model.mujoco if kind == "tendon" else model, name, None)
            parameters[name] = rows(source, getattr(size, kind), _DTYPES[name])
    parameters["joint_X_p"] = rows(model.joint_X_p, size.joint * any(part.mocap for part in parts), wp.transform)
    mass, inertia = (parameters[name][:1].numpy()[0] for name in ("body_mass", "body_inertia"))
    parameters |= {
        "inertia_per_kg": repeated(inertia / np.where(mass > 0, mass, 1)[:, None, None], wp.mat33),
        "stiffness": repeated(motors.stiffness),
        "damping": repeated(motors.damping),
        "default_q": rows(wp.clone(model.joint_q), size.coord),
        "default_qd": rows(wp.clone(model.joint_qd), size.dof),
    }
    state = {
        "joint_q": rows(sim.state.joint_q, size.coord),
        "joint_qd": rows(sim.state.joint_qd, size.dof),
        "body_q": rows(sim.state.body_q, size.body),
        "body_qd": rows(sim.state.body_qd, size.body),
        "joint_f": rows(sim.control.joint_f, size.dof),
        "joint_target_q": rows(sim.control.joint_target_q, size.coord),
        "joint_target_qd": rows(sim.control.joint_target_qd, size.dof),
    }
    episodic = {
        "body_f": rows(sim.state.body_f, size.body),
        "body_parent_f": rows(sim.body_parent_f, size.body),
        "body_contact_f": rows(sim.body_contact_f, size.body),
        "ctrl": rows(sim.control.mujoco.ctrl if size.ctrl else None, size.ctrl),
    }
    if any(part.filters_tendons for part in parts):  # The solver then gets what the filters make of these commands.
        episodic["ctrl"] = wp.clone(episodic["ctrl"])
    arrays = {
        name: store.add(f"scene/{name}", array, episodic=name in episodic)
        for name, array in (parameters | state | episodic).items()
    }
    for name, shape in {
        "stale": (),
        "has_wrench": (),
        "wrenches": (size.body, 6),
        **dict.fromkeys(["command", "previous_qd", "computed_effort", "applied_effort"], (size.dof,)),
    }.items():
        arrays[name] = store.zeros(f"scene/{name}", *shape, dtype=_DTYPES[name])
    arrays["unplaced"] = wp.zeros((worlds, size.body), dtype=bool, device=model.device)
    for name, array in sim.memory.items():
        store.add(f"solver/{name}", array, episodic=False)
    for array in sim.fresh_start:
        store.zero_on_reset(array)

    shared = _topology(built, parts, motors) | {"dt": sim.dt, "changed": sim.changed}
    shared |= {"sites": wp.array(sites, dtype=Mount, device=model.device), "ground": level_grid(built.floor)}
    if terrain := model.terrain:
        arrays["tile"] = store.zeros("terrain/tile", 2, dtype=int, episodic=False)
        shared |= {"ground": terrain.grid, "origins": wp.from_torch(terrain.origins, wp.vec3)}
        shared |= {"tile_size": wp.vec2(*terrain.cfg.size), "half_size": wp.vec2(*terrain.half_size)}
    shared |= {f"default_{name}": wp.clone(state[name][0]) for name in ("body_q", "body_qd")}
    nominal = {name: wp.clone(array[:1]) for name, array in parameters.items() if array.size}
    structs = [SceneArrays(), SceneArrays()]
    for struct, fields in zip(structs, [arrays, arrays | nominal], strict=True):
        for name, value in (fields | shared).items():
            setattr(struct, name, value)
    scene = wp.array(structs, dtype=SceneArrays, device=model.device)
    scene.keep = structs  # The array holds bare pointers.
    return scene, arrays


def _topology(built: Scene, parts: Sequence[Part], motors: Motors) -> dict[str, wp.array]:
    model, size = built.model, built.per_world

    def first(array: Any, count: int) -> np.ndarray:
        return array[:count].numpy() if count else np.zeros(0, dtype=int)

    names = "joint_type joint_parent joint_child joint_q_start joint_qd_start joint_dof_dim joint_X_p joint_X_c"
    mocap = {at.body + body for part, at in zip(parts, built.offsets, strict=True) for body in part.mocap.values()}
    links, link_of_body, coord = [], np.zeros(size.body, dtype=int), np.zeros(size.dof)
    free_root, free_axis = np.full(size.body + 1, -1), np.full(size.coord, -1)
    for index, row in enumerate(zip(*(first(getattr(model, name), size.joint) for name in names.split()), strict=True)):
        link = Link()
        link.kind, link.parent, link.child, link.coord, link.dof = map(int, row[:5])
        link.slides, link.hinges = map(int, row[5])
        link.is_mocap, link.end = link.child in mocap, link.child + 1
        link.in_parent, link.from_joint = wp.transform(*row[6]), wp.transform_inverse(wp.transform(*row[7]))
        links.append(link)
        link_of_body[link.child], free_root[link.child] = index, free_root[link.parent]
        if link.kind == newton.JointType.FREE:
            free_root[link.child], free_axis[link.coord : link.coord + 3] = link.child, range(3)
        coord[link.dof : link.dof + sum(row[5])] = link.coord + np.arange(sum(row[5]))
    for link in reversed(links):
        if link.parent >= 0:
            parent = links[link_of_body[link.parent]]
            parent.end = max(parent.end, link.end)
    link_of_dof = np.repeat(range(len(links)), [link.slides + link.hinges for link in links])

    coefficients, ctrl = np.zeros((size.tendon, size.dof)), np.full((2, size.tendon), -1)
    for part, at in zip(parts, built.offsets, strict=True):
        for tendon, terms, drive in zip(part.tendons.values(), part.tendon_terms, part.tendon_drives, strict=True):
            coefficients[at.tendon + tendon, [at.dof + dof for dof in terms]] = list(terms.values())
            if drive:
                ctrl[int(not drive.stiffness), at.tendon + tendon] = at.ctrl + drive.control

    tables = {
        "links": (links, Link),
        "link_of_body": (link_of_body, int),
        "link_of_dof": (link_of_dof, int),
        "gravcomp": (first(model.mujoco.gravcomp, size.body), float),
        "free_root": (free_root[:-1], int),
        "free_axis": (free_axis, int),
        "motors": (motors.motors or [Motor()], Motor),
        "effort_tables": (np.reshape(motors.tables, (-1, 2)), wp.vec2),
        "coord": (coord, int),
        "axis": (first(model.joint_axis, size.dof).reshape(-1, 3), wp.vec3),
        "ref": (first(model.mujoco.dof_ref, size.dof), float),
        "shape_body": (first(model.shape_body, size.shape), int),
        "shape_collides": (first(model.shape_flags, size.shape) & newton.ShapeFlags.COLLIDE_SHAPES > 0, wp.bool),
        "bounds": (find_bounds(built, free_root), Bound),
        "tendon_armature": (first(getattr(model.mujoco, "tendon_armature", None), size.tendon), float),
        "tendon_coefficients": (coefficients, float),
        "tendon_ctrl": (ctrl[0], int),
        "tendon_motor_ctrl": (ctrl[1], int),
    }
    return {name: wp.array(values, dtype=dtype, device=model.device) for name, (values, dtype) in tables.items()}
