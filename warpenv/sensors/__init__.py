"""Sensors. Each module also holds the Warp functions with which terms read its sensor."""

from typing import Any

from warpenv.sensors.contact import Contacts, ContactSensor, ContactSensorCfg
from warpenv.sensors.depth import Depth, DepthCameraCfg, DepthSensor
from warpenv.sensors.imu import Imu, ImuCfg, ImuSensor
from warpenv.sensors.joint_wrench import JointWrenches, JointWrenchSensor, JointWrenchSensorCfg
from warpenv.sensors.patterns import GridPattern, LidarPattern, RingPattern
from warpenv.sensors.ray_caster import RayCaster, RayCasterCfg, Rays

SENSORS: dict[type, Any] = {
    ContactSensorCfg: ContactSensor,
    DepthCameraCfg: DepthSensor,
    ImuCfg: ImuSensor,
    JointWrenchSensorCfg: JointWrenchSensor,
    RayCasterCfg: RayCaster,
}
SensorCfg = ContactSensorCfg | DepthCameraCfg | ImuCfg | JointWrenchSensorCfg | RayCasterCfg

__all__ = [
    "ContactSensorCfg",
    "Contacts",
    "Depth",
    "DepthCameraCfg",
    "GridPattern",
    "Imu",
    "ImuCfg",
    "JointWrenchSensorCfg",
    "JointWrenches",
    "LidarPattern",
    "RayCasterCfg",
    "Rays",
    "RingPattern",
]
