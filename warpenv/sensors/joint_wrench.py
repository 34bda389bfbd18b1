"""The force and torque that a body's parent joint carries."""

import dataclasses

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.assets.columns import body_column
from warpenv.core.program import Inline
from warpenv.core.view import View
from warpenv.sensors.sensor import BodySensor, BodySensorCfg, Rig, slot_of


@dataclasses.dataclass
class JointWrenchSensorCfg(BodySensorCfg):
    """Solvers compute joint wrenches only for a task that has this sensor."""


@wp.struct
class JointWrenches:
    """A joint wrench sensor inside a kernel."""

    asset: Asset
    slots: wp.array[int]
    turn: wp.array2d[wp.quat]
    """Each link's orientation at the start of the last physics step, which is when solvers measure the wrench."""


@wp.func
def incoming_wrench(sensor: JointWrenches, w: int, body: int) -> wp.spatial_vector:
    """Force [N] and torque [N m] from the parent, in the joint's child-side frame and about its anchor."""
    asset = sensor.asset
    column = body_column(asset, body)
    if column < 0:
        return wp.spatial_vector()
    link = asset.scene[0].links[asset.scene[0].link_of_body[column]]
    turn = sensor.turn[w, slot_of(sensor.asset, sensor.slots, body)] * wp.quat_inverse(link.from_joint.q)
    arm = wp.transform_point(link.from_joint, reads.body_com_pos_b(asset, w, body))
    wrench = asset.scene[0].body_parent_f[w, column]
    force = wp.quat_rotate_inv(turn, wp.spatial_top(wrench))
    return wp.spatial_vector(force, wp.quat_rotate_inv(turn, wp.spatial_bottom(wrench)) + wp.cross(arm, force))


@wp.func
def _note_turn(sensor: JointWrenches, w: int, body: int) -> None:
    sensor.turn[w, slot_of(sensor.asset, sensor.slots, body)] = reads.body_link_pose_w(sensor.asset, w, body).q


class JointWrenchSensor(BodySensor):
    """Reads the last physics step; zero after a reset."""

    def __init__(self, name: str, cfg: JointWrenchSensorCfg, rig: Rig) -> None:
        super().__init__(JointWrenches(), cfg, rig)
        self.handle.turn = rig.store.zeros(f"sensors.{name}/turn", len(self._bodies), dtype=wp.quat)

    @property
    def wrench(self) -> View:
        """Shape (envs, bodies, 6)."""
        return self.evaluate(incoming_wrench)

    def before_physics(self) -> list[Inline]:
        return self._for_each_body(_note_turn)
