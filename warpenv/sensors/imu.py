"""A gyroscope and an accelerometer on each selected body."""

import dataclasses

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.assets.config import require_vectors
from warpenv.core.program import Inline
from warpenv.core.view import View
from warpenv.sensors.sensor import BodySensor, BodySensorCfg, Rig, slot_of


@dataclasses.dataclass(kw_only=True)
class ImuCfg(BodySensorCfg):
    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Where the sensor sits in the link frame [m]."""
    rot: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)
    """Its orientation there, xyzw."""


@wp.struct
class Imu:
    """An IMU inside a kernel."""

    asset: Asset
    slots: wp.array[int]
    mount: wp.transform
    acceleration: wp.array2d[wp.vec3]


@wp.func
def orientation_w(sensor: Imu, w: int, body: int) -> wp.quat:
    return reads.body_link_pose_w(sensor.asset, w, body).q * sensor.mount.q


@wp.func
def ang_vel_b(sensor: Imu, w: int, body: int) -> wp.vec3:
    """In the sensor's axes [rad/s]."""
    spin = wp.spatial_bottom(reads.body_com_vel_w(sensor.asset, w, body))
    return wp.quat_rotate_inv(orientation_w(sensor, w, body), spin)


@wp.func
def lin_acc_w(sensor: Imu, w: int, body: int) -> wp.vec3:
    """The sensor's change of velocity over the last physics step [m/s^2]; zero after a reset."""
    return sensor.acceleration[w, slot_of(sensor.asset, sensor.slots, body)]


@wp.func
def lin_acc_b(sensor: Imu, w: int, body: int) -> wp.vec3:
    """What an accelerometer shows, in its own axes: 9.81 upwards at rest, and zero in free fall."""
    proper = lin_acc_w(sensor, w, body) - reads.gravity(sensor.asset, w)
    return wp.quat_rotate_inv(orientation_w(sensor, w, body), proper)


@wp.func
def _velocity(sensor: Imu, w: int, body: int) -> wp.vec3:
    arm = wp.transform_vector(reads.body_link_pose_w(sensor.asset, w, body), sensor.mount.p)
    return wp.spatial_top(reads.shifted(reads.body_link_vel_w(sensor.asset, w, body), arm))


@wp.func
def _start(sensor: Imu, w: int, body: int) -> None:
    sensor.acceleration[w, slot_of(sensor.asset, sensor.slots, body)] = _velocity(sensor, w, body)


@wp.func
def _finish(sensor: Imu, w: int, body: int) -> None:
    change = _velocity(sensor, w, body) - sensor.acceleration[w, slot_of(sensor.asset, sensor.slots, body)]
    sensor.acceleration[w, slot_of(sensor.asset, sensor.slots, body)] = change / sensor.asset.scene[0].dt


class ImuSensor(BodySensor):
    """Its data has shape (envs, bodies, 3). Only physics counts as acceleration: a written velocity does not."""

    def __init__(self, name: str, cfg: ImuCfg, rig: Rig) -> None:
        super().__init__(Imu(), cfg, rig)
        require_vectors(cfg, "pos", "rot")
        self.handle.mount = wp.transform(wp.vec3(*cfg.pos), wp.normalize(wp.quat(*cfg.rot)))
        self.handle.acceleration = rig.store.zeros(f"sensors.{name}/acceleration", len(self._bodies), dtype=wp.vec3)

    @property
    def ang_vel_b(self) -> View:
        return self.evaluate(ang_vel_b)

    @property
    def lin_acc_b(self) -> View:
        return self.evaluate(lin_acc_b)

    def before_physics(self) -> list[Inline]:
        return self._for_each_body(_start)

    def after_physics(self) -> list[Inline]:
        return self._for_each_body(_finish)
