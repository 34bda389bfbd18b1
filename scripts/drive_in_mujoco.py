"""Drive an exported legged robot in plain C MuJoCo, as a deployment would: from the export alone, without warpenv.

    python scripts/drive_in_mujoco.py EXPORT_DIR --command 0.8 0 0 --seconds 10
    python scripts/drive_in_mujoco.py EXPORT_DIR --tile inverted_stairs --level 8

It needs `mujoco`, `onnxruntime` and `numpy`, and knows the terms of the Go2, G1 and Ant tasks. Copy it to begin a
controller of your own: on hardware, `Robot` is the part to replace.
"""

import argparse
import collections
import json
import math
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime

Term = dict[str, Any]

ACTIONS = ("JointPositionAction", "BiasedJointPositionAction", "JointEffortAction")

GROUND_GROUP = 5
"""The group of geoms that rays see."""

REACH = 25.0
"""How far [m] from the start the terrain is loaded. MuJoCo tests each ray against every geom."""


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


def add_terrain(spec: mujoco.MjSpec, file: Path, start: np.ndarray) -> None:
    """Put the part of an exported terrain that is near the start in place of the floor, with the floor's surface."""
    root = ET.parse(file).getroot()
    (world,) = root.iter("worldbody")
    for element in list(world):
        centre, size = (np.array(element.get(key, "1e9 1e9").split()[:2], dtype=float) for key in ("pos", "size"))
        if (
            element.get("type") == "box"
            and "quat" not in element.attrib
            and (abs(centre - start[:2]) - size).max() > REACH
        ):
            world.remove(element)
    terrain = mujoco.MjSpec.from_string(ET.tostring(root, encoding="unicode"))
    floor, *_ = floors = [geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    if any(floor.name in (pair.geomname1, pair.geomname2) for pair in spec.pairs):
        raise ValueError("This script does not move the file's pairs with the floor to a terrain")
    for geom in terrain.geoms:
        for name in ("friction", "condim", "contype", "conaffinity", "solref", "solimp", "priority", "margin", "group"):
            setattr(geom, name, getattr(floor, name))
    for floor in floors:
        spec.delete(floor)
    spec.attach(terrain, prefix="terrain/", frame=spec.worldbody.add_frame())


class Robot:
    """The exported robot on a floor or on a tile of its terrain, with the actuators that it was trained with."""

    def __init__(self, folder: Path, metadata: dict[str, Any], tile: str | None = None, level: int = 0) -> None:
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
        for geom in spec.geoms:
            geom.group = GROUND_GROUP * (geom.parent == spec.worldbody and geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
        self.origin = np.zeros(3)
        if tile is not None:
            terrain = metadata.get("terrain", {"kinds": []})
            if tile not in terrain["kinds"] or level not in range(len(terrain["origins"])):
                raise ValueError(
                    f"The export has no tile {tile!r} of level {level}. Its kinds: {set(terrain['kinds'])}"
                )
            self.origin = np.array(terrain["origins"][level][terrain["kinds"].index(tile)])
            add_terrain(spec, folder / terrain["file"], self.origin)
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
        self.data.qpos[:3] += self.origin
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

    def height(self) -> float:
        """Return the base's height above the ground."""
        down = {"frames": self.asset["body_names"][:1], "frame_kind": "body", "alignment": "world", "lift": 0.0}
        return self.ray_distances(down | {"starts": [[0, 0, 0]], "directions": [[0, 0, -1]], "max_distance": 1e3})[0]

    def frame(self, kind: str, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the position and the axes of a body or a site."""
        site = self.asset["sites"][name] if kind == "site" else {"body": name, "pose": [0, 0, 0, 0, 0, 0, 1]}
        body, turn = self.data.body(site["body"]), np.empty(9)
        mujoco.mju_quat2Mat(turn, np.roll(site["pose"][3:], 1).astype(float))
        axes = body.xmat.reshape(3, 3)
        return body.xpos + axes @ site["pose"][:3], axes @ turn.reshape(3, 3)

    def site_velocity(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a site's linear and angular velocity, in its own axes."""
        body, twist, (place, axes) = (
            self.data.body(self.asset["sites"][name]["body"]),
            np.zeros(6),
            self.frame("site", name),
        )
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_XBODY, body.id, twist, 0)
        return (twist[3:] + np.cross(twist[:3], place - body.xpos)) @ axes, twist[:3] @ axes

    def ray_distances(self, sensor: dict[str, Any]) -> np.ndarray:
        """Return the distance to the ground along each ray of a ray caster."""
        distances, groups = [], np.eye(6, dtype=np.uint8)[GROUND_GROUP]
        for name in sensor["frames"]:
            place, axes = self.frame(sensor["frame_kind"], name)
            if sensor["alignment"] != "body":
                yaw = math.atan2(axes[1, 0], axes[0, 0]) * (sensor["alignment"] == "yaw")
                axes = np.array([[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]])
            for start, way in zip(place + sensor["starts"] @ axes.T, sensor["directions"] @ axes.T, strict=True):
                found = mujoco.mj_ray(self.model, self.data, start - sensor["lift"] * way, way, groups, True, -1, None)
                distances.append(found - sensor["lift"] if found >= 0 else math.inf)
        return np.minimum(distances, sensor["max_distance"])

    def joint_wrench(self, name: str) -> np.ndarray:
        """Return the force and torque from a body's parent, in the body's axes and about its joint."""
        body = self.data.body(name)
        force, torque = np.split(self.wrenches[body.id], 2)
        arm = body.xipos - self.data.xanchor[self.model.body_jntadr[body.id]]
        return (np.stack([force, torque + np.cross(arm, force)]) @ body.xmat.reshape(3, 3)).ravel()


class Controller:
    """Builds observations as the metadata lays them out, runs the policy, and turns its actions into targets."""

    def __init__(self, folder: Path, tile: str | None = None, level: int = 0) -> None:
        self.metadata = metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))
        if metadata["format_version"] != 1:
            raise ValueError(f"This script reads format version 1, not {metadata['format_version']}")
        if metadata["policy"]["inputs"] != ["obs"]:
            raise ValueError("This script runs policies without memory or images")
        self.policy = onnxruntime.InferenceSession(str(folder / "policy.onnx"))
        self.robot = Robot(folder, metadata, tile, level)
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
            if term.get("is_own") or term["function"] not in ACTIONS:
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

    def _scan(self, params: dict[str, Any]) -> np.ndarray:
        sensor = self.metadata["sensors"][params["sensor"]]
        if sensor["targets"] or params.get("rays"):
            raise ValueError("This script implements a height scan of the ground alone, with all of its rays")
        return self.robot.ray_distances(sensor) - params["offset"]

    def _read(self, term: Term) -> Any:
        robot, names = self.robot, term["names"]
        axes, place = robot.data.xmat[1].reshape(3, 3), robot.data.xpos[1]
        yaw = math.atan2(axes[1, 0], axes[0, 0])
        way = np.array(term["params"].get("target", (0, 0))) - place[:2]
        joints = [robot.names.index(name) for name in names] if term["kind"] == "joint" else []
        low, high = robot.model.jnt_range[robot.model.dof_jntid[robot.dofs]][joints].T
        reach = (high - low) / 2 * robot.asset["soft_joint_pos_limit_factor"]
        readers = {
            "base_pos_z": lambda: robot.height() if "terrain" in self.metadata else place[2],
            "site_lin_vel": lambda: [robot.site_velocity(name)[0] for name in names],
            "site_ang_vel": lambda: [robot.site_velocity(name)[1] for name in names],
            "height_scan": lambda: self._scan(term["params"]),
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
        readers["biased_joint_pos_rel"] = readers["joint_pos_rel"]  # These encoders have no bias.
        if term.get("is_own") or term["function"] not in readers:
            raise ValueError(f"This script does not implement the observation {term['function']}")
        return readers[term["function"]]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export_dir", type=Path, help="a folder made by `warpenv export`")
    parser.add_argument("--command", type=float, nargs=3, default=(0.8, 0, 0), metavar=("VX", "VY", "YAW_RATE"))
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument("--tile", help="the kind of tile of the export's terrain to start on, in place of a floor")
    parser.add_argument("--level", type=int, default=0, help="that tile's level")
    args = parser.parse_args()
    try:
        controller = Controller(args.export_dir, args.tile, args.level)
        controller.command[:] = args.command
        robot, velocities, heights = controller.robot, [], []
        for _ in range(max(1, round(args.seconds / controller.metadata["control_period"]))):
            controller.step()
            linear, angular = robot.base_velocity()
            velocities.append([*linear[:2], angular[2]])
            heights.append(robot.height())
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    report = {
        "displacement_m": (robot.data.qpos[:3] - robot.origin - robot.asset["default_root_pose"][:3])[:2],
        "climbed_m": np.float64(robot.data.qpos[2] - heights[-1] - robot.origin[2]),
        "mean_vx_vy_yaw_rate": np.mean(velocities, axis=0),
        "lowest_base_height_m": np.min(heights),
    }
    print(json.dumps({name: value.round(3).tolist() for name, value in report.items()}))


if __name__ == "__main__":
    main()
