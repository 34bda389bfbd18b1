"""From robot files and shapes to a Newton model, and stepping it with any Newton solver."""

from warpenv.core.collector import collector_paused

with collector_paused():
    from warpenv.physics.part import Part, load
    from warpenv.physics.scene import Offsets, Scene, build_scene
    from warpenv.physics.simulation import SOLVERS, Simulation
    from warpenv.physics.sources import Box, Capsule, Cylinder, RobotFile, Source, Sphere

__all__ = [
    "SOLVERS",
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
