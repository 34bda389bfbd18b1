"""From robot files and shapes to a Newton model, and stepping it with any Newton solver."""

from warpenv.core.collector import collector_paused

with collector_paused():
    from warpenv.physics.building.part import Part, load
    from warpenv.physics.building.scene import Offsets, Scene, build_scene
    from warpenv.physics.building.sources import Attachment, Box, Capsule, Cylinder, RobotFile, Source, Sphere
    from warpenv.physics.stepping.simulation import SOLVERS, Simulation

__all__ = [
    "SOLVERS",
    "Attachment",
    "Box",
    "Capsule",
    "Cylinder",
    "Offsets",
    "Part",
    "RobotFile",
    "Scene",
    "Simulation",
    "Source",
    "Sphere",
    "build_scene",
    "load",
]
