"""A humanoid of your own on rough ground: `warpenv train examples/rough_humanoid.py:rough`."""

from warpenv import EnvCfg
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg, Site
from warpenv.envs import Humanoid, humanoid_terrain, velocity_task
from warpenv.envs.robots import ROBOTS

FILE = ROBOTS / "humanoid.xml"  # Any MJCF, URDF or USD file, or a mujoco.MjSpec.


def rough() -> EnvCfg:
    stiffness = {".*(hip|knee|abdomen).*": 150.0, ".*ankle.*": 40.0, ".*(shoulder|elbow).*": 20.0}
    robot = ArticulationCfg(
        FILE,
        pos=(0.0, 0.0, 1.27),
        joint_pos={".*_hip_y": -0.3, ".*_knee": -0.6, ".*_ankle_y": -0.3},
        actuators=[
            ImplicitActuatorCfg(stiffness=stiffness, damping={joints: k / 15 for joints, k in stiffness.items()})
        ],
        sites={f"{side}_sole": Site(f"{side}_foot", pos=(0.03, 0.0, -0.027)) for side in ("left", "right")},
        soft_joint_pos_limit_factor=0.9,
    )
    humanoid = Humanoid(soles=".*_sole", torso="torso", action_scale=0.25)
    return velocity_task(robot, base="torso", feet=".*_foot", humanoid=humanoid, terrain=humanoid_terrain())
