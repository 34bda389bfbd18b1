"""Robots and objects: their settings, their state for torch and for Warp, and their writers."""

import warpenv.physics  # noqa: F401 (the quick way to load Newton)
from warpenv.assets.actuators import DCMotorCfg, IdealPDActuatorCfg, ImplicitActuatorCfg
from warpenv.assets.arrays import Asset, nominal
from warpenv.assets.asset import Articulation, RigidObject, RigidObjectCollection
from warpenv.assets.config import ArticulationCfg, RigidObjectCfg, RigidObjectCollectionCfg, Site
from warpenv.assets.wrench import WrenchComposer, set_body_wrench

__all__ = [
    "Articulation",
    "ArticulationCfg",
    "Asset",
    "DCMotorCfg",
    "IdealPDActuatorCfg",
    "ImplicitActuatorCfg",
    "RigidObject",
    "RigidObjectCfg",
    "RigidObjectCollection",
    "RigidObjectCollectionCfg",
    "Site",
    "WrenchComposer",
    "nominal",
    "set_body_wrench",
]
