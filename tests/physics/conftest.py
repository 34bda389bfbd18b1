from pathlib import Path

import pytest

from warpenv.physics import RobotFile, Simulation, build_scene, load


@pytest.fixture
def simulate(device):
    """Make a `Simulation` of sources or files, each optionally paired with a position."""

    def make(*items, worlds=1, dt=0.005, solver="mujoco", ground=True, gravity=-9.81, **options):
        placed = [item if isinstance(item, tuple) else (item, None) for item in items]
        parts = [load(RobotFile(source) if isinstance(source, Path) else source) for source, _ in placed]
        poses = [(position, None) for _, position in placed]
        down = None if gravity is None else (0, 0, gravity)
        scene = build_scene(parts, poses, worlds=worlds, ground=ground, gravity=down, device=device)
        return Simulation(scene.model, solver, dt, **{"joint_wrenches": False, "contact_forces": False, **options})

    return make
