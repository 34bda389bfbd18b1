"""Sensors. Each module also holds the Warp functions with which terms read its sensor."""

from typing import Any

from warpenv.sensors.camera import CameraCfg, CameraSensor, DepthCameraCfg, Images
from warpenv.sensors.contact import Contacts, ContactSensor, ContactSensorCfg
from warpenv.sensors.imu import Imu, ImuCfg, ImuSensor
from warpenv.sensors.joint_wrench import JointWrenches, JointWrenchSensor, JointWrenchSensorCfg
from warpenv.sensors.patterns import GridPattern, LidarPattern, RingPattern
from warpenv.sensors.ray_caster import RayCaster, RayCasterCfg, Rays

Depth = Images
"""Another name for a camera in a term that reads only its depth."""

SENSORS: dict[type, Any] = {
    CameraCfg: CameraSensor,
    ContactSensorCfg: ContactSensor,
    DepthCameraCfg: CameraSensor,
    ImuCfg: ImuSensor,
    JointWrenchSensorCfg: JointWrenchSensor,
    RayCasterCfg: RayCaster,
}
SensorCfg = CameraCfg | ContactSensorCfg | DepthCameraCfg | ImuCfg | JointWrenchSensorCfg | RayCasterCfg

__all__ = [
    "CameraCfg",
    "ContactSensorCfg",
    "Contacts",
    "Depth",
    "DepthCameraCfg",
    "GridPattern",
    "Images",
    "Imu",
    "ImuCfg",
    "JointWrenchSensorCfg",
    "JointWrenches",
    "LidarPattern",
    "RayCasterCfg",
    "Rays",
    "RingPattern",
]
