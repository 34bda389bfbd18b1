"""External forces and torques. They are kept as given, and composed with the live pose before each physics step."""

import functools
from typing import Any

import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import INSTANTANEOUS, PERMANENT, Asset
from warpenv.assets.columns import body_column
from warpenv.core.selection import Selection
from warpenv.core.view import View
from warpenv.core.write import Writer

LINK, WORLD, WORLD_POINT = range(3)
"""A composer's slots per body: link axes about the COM; world axes about the COM; world axes about the origin."""


@wp.func
def _add(asset: Asset, w: int, body: int, slot: int, force: wp.vec3, torque: wp.vec3) -> None:
    asset.scene[0].wrenches[w, body, slot] = asset.scene[0].wrenches[w, body, slot] + wp.spatial_vector(force, torque)
    asset.scene[0].has_wrench[w] = True


@wp.func
def _clear(asset: Asset, w: int, body: int, composer: int) -> None:
    for slot in range(3):
        asset.scene[0].wrenches[w, body, composer + slot] = wp.spatial_vector()


@wp.func
def set_body_wrench(asset: Asset, w: int, body: int, force: wp.vec3, torque: wp.vec3) -> None:
    """For terms: replace a body's permanent wrench by one at its centre of mass, in the link's axes."""
    column = body_column(asset, body)
    if column >= 0:
        _clear(asset, w, column, PERMANENT)
        _add(asset, w, column, PERMANENT + LINK, force, torque)


@wp.func
def _composed_w(asset: Asset, w: int, body: int, composer: int) -> wp.spatial_vector:
    """A composer's force and its torque about the centre of mass, in world axes."""
    com = reads.body_com_pose_w(asset, w, body)
    local = asset.scene[0].wrenches[w, body, composer + LINK]
    far = asset.scene[0].wrenches[w, body, composer + WORLD_POINT]
    force = wp.transform_vector(com, wp.spatial_top(local)) + wp.spatial_top(far)
    torque = wp.transform_vector(com, wp.spatial_bottom(local)) + wp.spatial_bottom(far)
    torque -= wp.cross(com.p, wp.spatial_top(far))
    return wp.spatial_vector(force, torque) + asset.scene[0].wrenches[w, body, composer + WORLD]


@wp.func
def apply_wrenches(asset: Asset, w: int, body: int) -> None:
    if asset.scene[0].has_wrench[w]:
        total = _composed_w(asset, w, body, PERMANENT) + _composed_w(asset, w, body, INSTANTANEOUS)
        asset.scene[0].body_f[w, body] = total
        _clear(asset, w, body, INSTANTANEOUS)


@functools.cache
def _functions(composer: int, slot: int) -> tuple[wp.Function, wp.Function, wp.Function]:
    @wp.func
    def add(asset: Asset, w: int, body: int, forces: wp.vec3, torques: wp.vec3, positions: wp.vec3) -> None:
        _add(asset, w, body, composer + slot, forces, torques + wp.cross(positions, forces))

    @wp.func
    def clear(asset: Asset, w: int, bodies: wp.array[int]) -> None:
        for k in range(bodies.shape[0]):
            _clear(asset, w, bodies[k], composer)

    @wp.func
    def in_link(asset: Asset, w: int, body: int) -> wp.spatial_vector:
        turn = reads.body_link_pose_w(asset, w, body).q
        total = _composed_w(asset, w, body, composer)
        force = wp.quat_rotate_inv(turn, wp.spatial_top(total))
        return wp.spatial_vector(force, wp.quat_rotate_inv(turn, wp.spatial_bottom(total)))

    return add, clear, in_link


class WrenchComposer:
    """Forces [N] and torques [N m] on an asset's bodies. Data has shape (envs, bodies, 3).

    With `is_global=False` the vectors turn with the link, and a position is an offset from the centre of mass in
    the link's axes. With `is_global=True` vectors and positions stay fixed in the world. Without positions, a force
    acts at the centre of mass. Select with `env_ids` or `env_mask`, and `body_ids` or `body_mask`.
    """

    def __init__(self, asset: Any, composer: int) -> None:
        self._asset = asset
        self._composer = composer
        self._writers: dict[tuple[int, bool], Writer] = {}

    def add_forces_and_torques(
        self, forces: Any = None, torques: Any = None, positions: Any = None, **how: Any
    ) -> None:
        """Add to what is there."""
        self._write((forces, torques, positions), False, **how)

    def set_forces_and_torques(
        self, forces: Any = None, torques: Any = None, positions: Any = None, **how: Any
    ) -> None:
        """Replace what is there, on all of the asset's bodies in the selected envs."""
        self._write((forces, torques, positions), True, **how)

    def reset(self, *, env_ids: Selection = None, env_mask: Selection = None) -> None:
        self.set_forces_and_torques(env_ids=env_ids, env_mask=env_mask)

    @property
    def out_force_b(self) -> View:
        """The composed force at the current pose, in each link's axes."""
        return View(self._out()[..., :3], wp.vec3)

    @property
    def out_torque_b(self) -> View:
        """The composed torque about the centre of mass at the current pose, in each link's axes."""
        return View(self._out()[..., 3:], wp.vec3)

    def _out(self) -> Any:
        return self._asset.data.evaluate(_functions(self._composer, LINK)[2]).torch

    def _write(
        self,
        data: tuple[Any, Any, Any],
        replace: bool,
        *,
        is_global: bool = False,
        env_ids: Selection = None,
        env_mask: Selection = None,
        body_ids: Selection = None,
        body_mask: Selection = None,
    ) -> None:
        slot = (WORLD if data[2] is None else WORLD_POINT) if is_global else LINK
        if (slot, replace) not in self._writers:
            add, clear, _ = _functions(self._composer, slot)
            self._writers[slot, replace] = self._asset.make_writer(add, "body", before=clear if replace else None)
        self._writers[slot, replace](data, env_ids, env_mask, body_ids, body_mask)
