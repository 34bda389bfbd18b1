"""The Unitree G1 tracks a velocity command, with all its colliders and self-collision."""

from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg
from warpenv.config import EnvCfg
from warpenv.envs.robots import ROBOTS
from warpenv.envs.upright import Humanoid
from warpenv.envs.velocity import humanoid_terrain, velocity_task
from warpenv.terrain import TerrainCfg

MOTORS = {  # Stiffness, damping, and the joint's offset for an action of 1.
    ".*(hip_pitch|hip_yaw|waist_yaw).*": (40.18, 2.558, 0.5475),
    ".*(hip_roll|knee).*": (99.1, 6.309, 0.3507),
    ".*(ankle|waist_roll|waist_pitch).*": (28.5, 1.814, 0.4386),
    ".*(shoulder|elbow|wrist_roll).*": (14.25, 0.907, 0.4386),
    ".*wrist_(pitch|yaw).*": (16.78, 1.068, 0.0745),
}
LEEWAY = {  # How far [rad] a joint may stray from its default, walking and running.
    ".*hip_pitch.*": (0.3, 0.5),
    ".*(hip_roll|hip_yaw|shoulder_roll).*": (0.15, 0.2),
    ".*knee.*": (0.35, 0.6),
    ".*ankle_pitch.*": (0.25, 0.35),
    ".*(ankle_roll|shoulder_yaw).*": (0.1, 0.15),
    "waist_yaw.*": (0.2, 0.3),
    "waist_roll.*": (0.08, 0.08),
    "waist_pitch.*": (0.1, 0.2),
    ".*shoulder_pitch.*": (0.15, 0.5),
    ".*elbow.*": (0.15, 0.35),
    ".*wrist.*": (0.3, 0.3),
}


def _g1(terrain: TerrainCfg | None) -> EnvCfg:
    """The 29 actions are offsets from the standing pose, for the joints' position drives."""
    stiffness, damping, scales = ({joints: motor[k] for joints, motor in MOTORS.items()} for k in range(3))
    legs = {".*hip_pitch.*": -0.312, ".*knee.*": 0.669, ".*ankle_pitch.*": -0.363}
    arms = {".*shoulder_pitch.*": 0.2, "left_shoulder_roll.*": 0.2, "right_shoulder_roll.*": -0.2, ".*elbow.*": 0.6}
    robot = ArticulationCfg(
        ROBOTS / "g1.xml",
        pos=(0.0, 0.0, 0.76),
        joint_pos=legs | arms,
        actuators=[ImplicitActuatorCfg(stiffness=stiffness, damping=damping)],
        soft_joint_pos_limit_factor=0.9,
    )
    humanoid = Humanoid(soles=".*_foot", torso="torso_link", imu="imu", action_scale=scales, leeway=LEEWAY)
    return velocity_task(robot, base="pelvis", feet=".*ankle_roll_link", humanoid=humanoid, terrain=terrain)


def g1_flat() -> EnvCfg:
    return _g1(None)


def g1_rough() -> EnvCfg:
    return _g1(humanoid_terrain())
