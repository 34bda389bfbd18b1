"""Sensors. Each module also holds the Warp functions with which terms read its sensor."""

from typing import Any

from warpenv.sensors.contact import Contacts, ContactSensor, ContactSensorCfg
from warpenv.sensors.depth import Depth, DepthCameraCfg, DepthSensor
from warpenv.sensors.imu import Imu, ImuCfg, ImuSensor
from warpenv.sensors.joint_wrench import JointWrenches, JointWrenchSensor, JointWrenchSensorCfg

SENSORS: dict[type, Any] = {
    ContactSensorCfg: ContactSensor,
    DepthCameraCfg: DepthSensor,
    ImuCfg: ImuSensor,
    JointWrenchSensorCfg: JointWrenchSensor,
}
SensorCfg = ContactSensorCfg | DepthCameraCfg | ImuCfg | JointWrenchSensorCfg

__all__ = [
    "ContactSensorCfg",
    "Contacts",
    "Depth",
    "DepthCameraCfg",
    "Imu",
    "ImuCfg",
    "JointWrenchSensorCfg",
    "JointWrenches",
]
