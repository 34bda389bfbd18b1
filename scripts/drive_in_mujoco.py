"""Drive an exported legged robot in plain C MuJoCo, as a deployment would: from the export alone, without warpenv.

    python scripts/drive_in_mujoco.py EXPORT_DIR --command 0.8 0 0 --seconds 10

It needs `mujoco`, `onnxruntime` and `numpy`, and knows the terms of the Go2Flat and Ant tasks. Copy it to begin a
controller of your own: on hardware, `Robot` is the part to replace.
"""

import argparse
import collections
import json
import math
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime

Term = dict[str, Any]


def clipped(values: np.ndarray, term: Term) -> np.ndarray:
    """Apply a term's `clip`: None, one pair, or a pair per name, in which None means unbounded."""
    bounds = [term["clip"][name] for name in term["names"]] if isinstance(term["clip"], dict) else term["clip"]
    low, high = np.array(bounds or [None, None], dtype=float).reshape(-1, 2).T
    return np.fmin(np.fmax(values.reshape(len(low), -1), low[:, None]), high[:, None]).ravel()


def per_value(term: Term, key: str) -> np.ndarray:
    """Return a term's `scale` or `offset` with one number for each of its values."""
    given = term[key]
    if isinstance(given, dict):  # warpenv 0.1.0 wrote it by name.
        width = term["size"] // len(term["names"])
        return np.concatenate([np.broadcast_to(given[name], width) for name in term["names"]])
    return np.resize(given, term["size"])


class Delay:
    """Holds values back by the middle of a range of steps. Until that many have passed, it gives the first."""

    def __init__(self, steps: list[int]) -> None:
        self._values: collections.deque[Any] = collections.deque(maxlen=sum(steps) // 2 + 1)

    def __call__(self, value: Any) -> Any:
        self._values.append(value)
        return self._values[0]


class Robot:
    """The exported robot on a floor, with the actuators that the policy was trained on."""

    def __init__(self, folder: Path, metadata: dict[str, Any]) -> None:
        if len(metadata["assets"]) != 1:
            raise ValueError(f"This script drives one robot, and the scene has {list(metadata['assets'])}")
        (asset,) = metadata["assets"].values()
        if any(asset["effort_table"]):
            raise ValueError("This script does not implement an actuator's effort_table")
        if np.any(asset.get("target_filter")):
            raise ValueError("This script does not implement the filters of the file's actuators")
        self.asset, self.names = asset, asset["joint_names"]
        self.number = lambda name: np.array(asset[name], dtype=float)
        self.delays = [Delay(steps) for steps in asset.get("delay", [[0, 0]] * len(self.names))]
        self.ranges = np.array(asset.get("target_range", np.full((len(self.names), 3, 2), None)), dtype=float)
        self.explicit = np.array(asset["actuator"]) != "implicit"

        spec = mujoco.MjSpec.from_file(str(folder / asset["file"]))
        spec.option.timestep, spec.option.gravity = metadata["dt"], metadata["gravity"]
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = int(metadata.get("cone") == "elliptic"), metadata.get("impratio", 1.0)
        floors = [geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
        if not metadata.get("ground", True):
            for floor in floors:
                spec.delete(floor)
        elif not floors:
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], friction=[0, 0, 0])
        on_tendons = any(actuator.trntype == mujoco.mjtTrn.mjTRN_TENDON for actuator in spec.actuators)
        if on_tendons or any(joint.actgravcomp for joint in spec.joints):
            raise ValueError("This script does not implement actuators that pull tendons or compensate gravity")
        for actuator in spec.actuators:
            spec.delete(actuator)
        for k, name in enumerate(self.names):
            joint, motor = spec.joint(name), spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            joint.armature, joint.frictionloss = asset["armature"][k], asset["friction"][k]
            # The file's defaults apply to a new actuator too. The solver integrates an implicit drive's damping.
            motor.gear[0] = motor.gainprm[0] = 1.0
            motor.ctrllimited = motor.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
            motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
            motor.biasprm[:3] = 0.0, 0.0, 0.0 if self.explicit[k] else -asset["damping"][k]
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        if self.model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
            raise ValueError("This script drives a robot with a free base")
        self.coords = [self.model.joint(name).qposadr[0] for name in self.names]
        self.dofs = [self.model.joint(name).dofadr[0] for name in self.names]
        self.wrenches = np.zeros((self.model.nbody, 6))

        x, y, z, qx, qy, qz, qw = asset["default_root_pose"]
        self.data.qpos[:7] = x, y, z, qw, qx, qy, qz  # Exports have xyzw quaternions, and MuJoCo wxyz.
        self.data.qpos[self.coords] = self.number("default_joint_pos") + self.number("joint_ref")
        mujoco.mj_forward(self.model, self.data)

    @property
    def joint_pos(self) -> np.ndarray:
        return self.data.qpos[self.coords] - self.number("joint_ref")

    @property
    def joint_vel(self) -> np.ndarray:
        return self.data.qvel[self.dofs]

    def step(self, position: np.ndarray, effort: np.ndarray) -> None:
        """Take one physics step towards the joints' position targets, with `effort` added."""
        position, effort = np.transpose([delay(own) for delay, *own in zip(self.delays, position, effort, strict=True)])
        targets = np.stack([position, np.zeros_like(position), effort], axis=1)
        position, velocity, effort = np.fmin(np.fmax(targets, self.ranges[..., 0]), self.ranges[..., 1]).T
        data, damping = self.data, self.number("damping") * self.joint_vel
        torque = (
            self.number("stiffness") * (position - self.joint_pos)
            + self.number("damping") * velocity
            - damping
            + effort
        )
        limit, stall = np.nan_to_num(self.number("effort_limit"), nan=np.inf), self.number("saturation_effort")
        speed = np.nan_to_num(self.joint_vel / self.number("velocity_limit"))
        low = np.where(stall > 0, np.clip(stall * (-1 - speed), -limit, limit), np.where(speed <= -1, 0, -limit))
        high = np.where(stall > 0, np.clip(stall * (1 - speed), -limit, limit), np.where(speed >= 1, 0, limit))
        data.ctrl = np.clip(torque, low, high) + np.where(self.explicit, 0, damping)
        mujoco.mj_forward(self.model, data)
        mujoco.mj_rnePostConstraint(self.model, data)
        force, arm = data.cfrc_int[:, 3:], data.subtree_com[1] - data.xipos
        self.wrenches = np.hstack([force, data.cfrc_int[:, :3] + np.cross(arm, force)])  # About each body's COM.
        mujoco.mj_step(self.model, data)
        mujoco.mj_forward(self.model, data)

    def base_velocity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear velocity of the base's centre of mass and its angular velocity, in the base's axes."""
        twist = np.zeros(6)
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_BODY, 1, twist, 0)
        axes = self.data.xmat[1].reshape(3, 3)
        return twist[3:] @ axes, twist[:3] @ axes

    def joint_wrench(self, name: str) -> np.ndarray:
        """Return the force and torque from a body's parent, in the body's axes and about its joint."""
        body = self.data.body(name)
        force, torque = np.split(self.wrenches[body.id], 2)
        arm = body.xipos - self.data.xanchor[self.model.body_jntadr[body.id]]
        return (np.stack([force, torque + np.cross(arm, force)]) @ body.xmat.reshape(3, 3)).ravel()


class Controller:
    """Builds observations as the metadata lays them out, runs the policy, and turns its actions into targets."""

    def __init__(self, folder: Path) -> None:
        self.metadata = metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))
        if metadata["format_version"] != 1:
            raise ValueError(f"This script reads format version 1, not {metadata['format_version']}")
        if metadata["policy"]["inputs"] != ["obs"]:
            raise ValueError("This script runs policies without memory or images")
        self.policy = onnxruntime.InferenceSession(str(folder / "policy.onnx"))
        self.robot = Robot(folder, metadata)
        self.command = np.zeros(3)
        self.action = np.zeros(sum(term["size"] for term in metadata["actions"].values()))
        self._action_names = [f"{name}/{part}" for name, term in metadata["actions"].items() for part in term["names"]]
        self._histories: dict[tuple[str, str], collections.deque[np.ndarray]] = {}
        self._delays: dict[tuple[str, str], Delay] = {}

    def step(self) -> np.ndarray:
        """Run one control period, and return the observation that it acted on."""
        obs = np.concatenate([self._observe(group) for group in self.metadata["policy"]["input_groups"]["obs"]])
        (actions,) = self.policy.run(["actions"], {"obs": obs[None]})
        self.action = actions[0].clip(-self.metadata["action_clip"], self.metadata["action_clip"])
        robot, start = self.robot, 0
        position, effort = robot.number("default_joint_pos"), np.zeros(len(robot.names))
        for term in self.metadata["actions"].values():
            if term.get("is_own") or term["function"] not in ("JointPositionAction", "JointEffortAction"):
                raise ValueError(f"This script does not implement the action {term['function']}")
            joints = [robot.names.index(name) for name in term["names"]]
            values = self.action[start : (start := start + term["size"])]
            values = values * per_value(term, "scale") + per_value(term, "offset")
            if term["params"].get("use_default_offset"):
                values = values + robot.number("default_joint_pos")[joints]
            (effort if term["function"] == "JointEffortAction" else position)[joints] = clipped(values, term)
        for _ in range(self.metadata["decimation"]):
            robot.step(position, effort)
        return obs

    def _observe(self, group: str) -> np.ndarray:
        layout = self.metadata["observations"][group]
        row = np.zeros(layout["shape"], dtype=np.float32)
        for name, term in layout["terms"].items():
            value = clipped(np.ravel(self._read(term)), term) * per_value(term, "scale")
            value = self._delays.setdefault((group, name), Delay(term["delay"]))(value)
            frames = self._histories.setdefault((group, name), collections.deque([value] * term["history"]))
            frames.popleft()
            frames.append(value)
            for h, frame in enumerate(frames):
                row[term["start"] + h * term["stride"] :][: term["size"]] = frame
        return row

    def _read(self, term: Term) -> Any:
        robot, names = self.robot, term["names"]
        axes, place = robot.data.xmat[1].reshape(3, 3), robot.data.xpos[1]
        yaw = math.atan2(axes[1, 0], axes[0, 0])
        way = np.array(term["params"].get("target", (0, 0))) - place[:2]
        joints = [robot.names.index(name) for name in names] if term["kind"] == "joint" else []
        low, high = robot.model.jnt_range[robot.model.dof_jntid[robot.dofs]][joints].T
        reach = (high - low) / 2 * robot.asset["soft_joint_pos_limit_factor"]
        readers = {
            "base_pos_z": lambda: place[2],
            "base_lin_vel": lambda: robot.base_velocity()[0],
            "base_ang_vel": lambda: robot.base_velocity()[1],
            "projected_gravity": lambda: -axes[2],
            "base_up_proj": lambda: axes[2, 2],
            "base_yaw_roll": lambda: (yaw, math.atan2(axes[2, 1], axes[2, 2])),
            "base_angle_to_target": lambda: math.remainder(math.atan2(way[1], way[0]) - yaw, math.tau),
            "base_heading_proj": lambda: axes[:2, 0] @ way / np.linalg.norm(way),
            "generated_commands": lambda: self.command[[int(name) for name in names]],
            "joint_pos_rel": lambda: (robot.joint_pos - robot.number("default_joint_pos"))[joints],
            "joint_vel_rel": lambda: (robot.joint_vel - robot.number("default_joint_vel"))[joints],
            "joint_pos_limit_normalized": lambda: (robot.data.qpos[robot.coords][joints] - (low + high) / 2) / reach,
            "body_incoming_wrench": lambda: [robot.joint_wrench(name) for name in names],
            "last_action": lambda: self.action[[self._action_names.index(name) for name in names]],
        }
        if term.get("is_own") or term["function"] not in readers:
            raise ValueError(f"This script does not implement the observation {term['function']}")
        return readers[term["function"]]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export_dir", type=Path, help="a folder made by `warpenv export`")
    parser.add_argument("--command", type=float, nargs=3, default=(0.8, 0, 0), metavar=("VX", "VY", "YAW_RATE"))
    parser.add_argument("--seconds", type=float, default=10.0)
    args = parser.parse_args()
    try:
        controller = Controller(args.export_dir)
        controller.command[:] = args.command
        robot, velocities, heights = controller.robot, [], []
        for _ in range(max(1, round(args.seconds / controller.metadata["control_period"]))):
            controller.step()
            linear, angular = robot.base_velocity()
            velocities.append([*linear[:2], angular[2]])
            heights.append(robot.data.qpos[2])
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    report = {
        "displacement_m": robot.data.qpos[:2] - robot.asset["default_root_pose"][:2],
        "mean_vx_vy_yaw_rate": np.mean(velocities, axis=0),
        "lowest_base_height_m": np.min(heights),
    }
    print(json.dumps({name: value.round(3).tolist() for name, value in report.items()}))


if __name__ == "__main__":
    main()
