"""Lift with an arm of your own: `warpenv train examples/own_arm.py:own_arm`."""

from warpenv import EnvCfg
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg, Site
from warpenv.envs import lift_task
from warpenv.envs.robots import ROBOTS
from warpenv.physics import RobotFile

FILE = ROBOTS / "panda.xml"  # Any MJCF, URDF or USD file, or a mujoco.MjSpec.


def own_arm() -> EnvCfg:
    arm = ArticulationCfg(
        RobotFile(FILE, fixed_base=True),
        joint_pos={"joint4": -2.0, "joint6": 2.0, "joint7": 0.785, "left_finger": 0.04},
        actuators=[  # A URDF has no gains, and no armature.
            ImplicitActuatorCfg("joint.", stiffness=800.0, damping=40.0, armature=0.1),
            ImplicitActuatorCfg(".*_finger", stiffness=500.0, damping=20.0, armature=0.1),
        ],
        sites={"tool": Site("hand", pos=(0.0, 0.0, 0.1034))},
    )
    return lift_task(
        arm, arm_joints="joint.", gripper_joints=".*_finger", open_command=0.04, close_command=0.0, tool="tool"
    )
