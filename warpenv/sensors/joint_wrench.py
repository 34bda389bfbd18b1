"""The force and torque that a body's parent joint carries."""

import dataclasses

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.core.view import View
from warpenv.sensors.sensor import BodySensor, BodySensorCfg, Rig


@dataclasses.dataclass
class JointWrenchSensorCfg(BodySensorCfg):
    """Solvers compute joint wrenches only for a task that has this sensor."""


@wp.struct
class JointWrenches:
    """A joint wrench sensor inside a kernel."""

    asset: Asset


@wp.func
def incoming_wrench(sensor: JointWrenches, w: int, body: int) -> wp.spatial_vector:
    """Force [N] and torque [N m] from the parent, in the joint's child-side frame and about its anchor."""
    asset = sensor.asset
    link = asset.scene[0].links[asset.scene[0].link_of_body[body]]
    anchor = reads.body_link_pose_w(asset, w, body) * wp.transform_inverse(link.from_joint)
    arm = reads.body_com_offset_w(asset, w, body) + wp.transform_vector(anchor, link.from_joint.p)
    wrench = asset.scene[0].body_parent_f[w, body]
    force = wp.spatial_top(wrench)
    torque = wp.spatial_bottom(wrench) + wp.cross(arm, force)
    return wp.spatial_vector(wp.quat_rotate_inv(anchor.q, force), wp.quat_rotate_inv(anchor.q, torque))


class JointWrenchSensor(BodySensor):
    """Reads the last physics step; zero after a reset."""

    def __init__(self, name: str, cfg: JointWrenchSensorCfg, rig: Rig) -> None:
        super().__init__(name, cfg, rig)
        self.handle = JointWrenches()
        self.handle.asset = self._asset.handle

    @property
    def wrench(self) -> View:
        """Shape (envs, bodies, 6)."""
        return self.evaluate(incoming_wrench)
