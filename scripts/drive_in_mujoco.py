"""Drive an exported robot in plain C MuJoCo, as a deployment would: from the export alone, without warpenv.

    python scripts/drive_in_mujoco.py EXPORT_DIR --command 0.8 0 0 --seconds 10
    python scripts/drive_in_mujoco.py EXPORT_DIR --tile inverted_stairs --level 8
    python scripts/drive_in_mujoco.py EXPORT_DIR --command 0.5 0.1 0.3 --object-pos 0.45 -0.2 0.02

It needs `mujoco`, `onnxruntime` and `numpy`, and knows the terms of the Go2, G1, Ant and Lift tasks. Copy it to begin a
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

IK = "DifferentialInverseKinematicsAction"
ACTIONS = ("JointPositionAction", "BiasedJointPositionAction", "JointEffortAction", "BinaryJointPositionAction", IK)

GROUND_GROUP = 5
"""The group of geoms that rays see."""

REACH = 25.0
"""How far [m] from the start the terrain is loaded. MuJoCo tests each ray against every geom."""


MEETS_OBJECTS, OBJECT = 1 << 29, 1 << 30
"""Bits of `contype`. Different assets always touch, whatever their files' own bits say."""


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


def set_pose(body: mujoco.MjsBody, pose: list[float]) -> None:
    body.pos, body.quat = pose[:3], np.roll(pose[3:], 1)  # Exports have xyzw quaternions, and MuJoCo wxyz.
    body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def add_objects(spec: mujoco.MjSpec, folder: Path, objects: dict[str, Any]) -> None:
    """They touch the robot, each other, and a floor on which their own friction decides."""
    for geom in spec.geoms if objects else ():
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            spec.worldbody.add_geom(type=geom.type, size=geom.size, pos=geom.pos, friction=[0, 0, 0])
            spec.worldbody.geoms[-1].contype, spec.worldbody.geoms[-1].conaffinity = MEETS_OBJECTS, 0
        elif geom.contype or geom.conaffinity:
            geom.contype |= MEETS_OBJECTS
    for name, asset in objects.items():
        own = mujoco.MjSpec.from_file(str(folder / asset["file"]))
        for geom in (geom for geom in own.geoms if geom.contype or geom.conaffinity):
            geom.contype, geom.conaffinity = OBJECT, OBJECT | MEETS_OBJECTS
        set_pose(root := own.body(asset["body_names"][0]), asset["default_root_pose"])
        spec.worldbody.add_frame().attach_body(root, f"{name}/")


class Robot:
    """The exported robot with the actuators that it was trained with, its objects, and a floor or a tile of terrain."""

    def __init__(self, folder: Path, metadata: dict[str, Any], tile: str | None = None, level: int = 0) -> None:
        self.objects = dict(metadata["assets"])
        asset = self.objects.pop(next(iter(self.objects)))
        if any(other["joint_names"] for other in self.objects.values()) or (self.objects and tile is not None):
            raise ValueError("This script drives the scene's first asset. Others must be rigid objects on a floor")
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
            motor.biasprm[:3] = 0.0
        add_objects(spec, folder, self.objects)
        set_pose(
            spec.body(asset["body_names"][0]), np.add(asset["default_root_pose"], [*self.origin, 0, 0, 0, 0]).tolist()
        )
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.root = self.model.body(asset["body_names"][0]).id
        self.coords = [self.model.joint(name).qposadr[0] for name in self.names]
        self.dofs = [self.model.joint(name).dofadr[0] for name in self.names]
        self.wrenches = np.zeros((self.model.nbody, 6))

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
        # A drive at its limit gives just that. Its damping stays implicit only if one such step could reverse it.
        swing = self.number("damping") * self.model.opt.timestep * self.model.dof_invweight0[self.dofs]
        implicit = ~self.explicit & (np.abs(torque) <= np.maximum(swing, 1) * limit)
        self.model.actuator_biasprm[:, 2] = -self.number("damping") * implicit
        data.ctrl = np.clip(torque, low, high) + damping * implicit
        mujoco.mj_forward(self.model, data)
        mujoco.mj_rnePostConstraint(self.model, data)
        force, arm = data.cfrc_int[:, 3:], data.subtree_com[self.root] - data.xipos
        self.wrenches = np.hstack([force, data.cfrc_int[:, :3] + np.cross(arm, force)])  # About each body's COM.
        mujoco.mj_step(self.model, data)
        mujoco.mj_forward(self.model, data)

    def base_velocity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear velocity of the base's centre of mass and its angular velocity, in the base's axes."""
        twist = np.zeros(6)
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_BODY, self.root, twist, 0)
        axes = self.data.xmat[self.root].reshape(3, 3)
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

    def object_body(self, name: str) -> Any:
        """Return MuJoCo's data of an object, given by its asset's name or as "collection/key"."""
        return self.data.body(f"{name}/{self.objects[name]['body_names'][0]}")

    def move_object(self, name: str, position: list[float]) -> None:
        joint = self.model.body_jntadr[self.object_body(name).id]
        self.data.joint(joint).qpos[:3] = position
        mujoco.mj_forward(self.model, self.data)

    def seen_from_root(self, place: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.data.xmat[self.root].reshape(3, 3)
        return (place - self.data.xpos[self.root]) @ own, own.T @ axes.reshape(3, 3)

    def lead_followers(self, position: np.ndarray, led: set[int], free: set[int]) -> None:
        """Give each coupled joint the target that its leader's implies, unless an action of its own drives it."""
        joints = {self.model.joint(name).id: k for k, name in enumerate(self.names)}
        gears = np.flatnonzero((self.model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & self.model.eq_active0.astype(bool))
        for gear in list(gears) * len(gears):  # Often enough for a chain in any order.
            follower, leader = joints[self.model.eq_obj1id[gear]], joints.get(self.model.eq_obj2id[gear])
            if leader in led and (follower not in led or follower in free):
                position[follower] = np.polyval(self.model.eq_data[gear, 4::-1], position[leader])
                led, free = led | {follower}, free | {follower}

    def _kind_of(self, name: str) -> str:
        return "site" if name in self.asset["sites"] else "body"

    def frame_from_root(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.seen_from_root(*self.frame(self._kind_of(name), name))

    def jacobian(self, name: str) -> np.ndarray:
        """Return that of a site or a body, in the root's axes, with a column for each joint."""
        kind = self._kind_of(name)
        body = self.data.body(self.asset["sites"][name]["body"] if kind == "site" else name)
        rows = np.zeros((2, 3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, *rows, self.frame(kind, name)[0], body.id)
        return (self.data.xmat[self.root].reshape(3, 3).T @ rows).reshape(6, -1)[:, self.dofs]

    def gravity_efforts(self) -> np.ndarray:
        """Return what holds each joint against gravity, beyond the file's own compensation."""
        efforts, weights = np.zeros(self.model.nv), self.model.body_mass * (1 - self.model.body_gravcomp)
        for body, (weight, centre) in enumerate(zip(weights, self.data.xipos, strict=True)):
            mujoco.mj_applyFT(
                self.model, self.data, -weight * self.model.opt.gravity, np.zeros(3), centre, body, efforts
            )
        return efforts[self.dofs]

    def soft_limits(self) -> np.ndarray:
        """Return the joints' lower limits, and their upper ones."""
        joints = self.model.dof_jntid[self.dofs]
        low, high = np.where(self.model.jnt_limited[joints, None], self.model.jnt_range[joints], [-1e9, 1e9]).T
        reach = (high - low) / 2 * self.asset["soft_joint_pos_limit_factor"]
        return (low + high) / 2 - self.number("joint_ref") + np.outer([-1, 1], reach)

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


class InverseKinematics:
    """The goal that one control period's actions give a frame, and the joints' targets that lead there."""

    def __init__(self, robot: Robot, term: Term, values: np.ndarray) -> None:
        self.robot, self.params = robot, term["params"]
        self.joints = [robot.names.index(name) for name in term["names"]]
        self.rows, (place, self.quat) = min(len(values), 6), self._pose()
        self.place = values[:3] + place * self.params["use_relative_mode"]
        if len(values) == 6:
            turn = np.array([1.0, 0, 0, 0])
            mujoco.mju_quatIntegrate(turn, values[3:], 1.0)
            mujoco.mju_mulQuat(self.quat, turn, self.quat.copy())
        elif np.linalg.norm(values[3:]) > 1e-6:
            self.quat = np.roll(values[3:], 1) / np.linalg.norm(values[3:])

    def _pose(self) -> tuple[np.ndarray, np.ndarray]:
        (place, axes), quat = self.robot.frame_from_root(self.params["frame"]), np.empty(4)
        mujoco.mju_mat2Quat(quat, axes.ravel())
        return place, quat

    def aim(self, position: np.ndarray, effort: np.ndarray) -> None:
        """Set the joints' targets for one physics step. One that would pass a limit stops there."""
        robot, joints, (place, quat), turn = self.robot, self.joints, self._pose(), np.empty(3)
        mujoco.mju_subQuat(turn, self.quat, quat)
        mujoco.mju_rotVecQuat(turn, turn.copy(), quat)
        error = np.r_[self.place - place, turn][: self.rows]
        columns = robot.jacobian(self.params["frame"])[: self.rows, joints]
        room, steps = (robot.soft_limits() - robot.joint_pos)[:, joints], np.zeros(len(joints))
        damping, most = self.params["lambda_val"] ** 2 * np.eye(self.rows), self.params["max_joint_step"]
        for _ in range(3):
            wanted = columns.T @ np.linalg.pinv(columns @ columns.T + damping) @ error
            share, moves = most / max(most, np.abs(wanted).max()), columns.any(axis=0)
            steps[moves] = np.clip(share * wanted, *room)[moves]
            stopped = moves & (steps != share * wanted)
            error = share * error - columns[:, stopped] @ steps[stopped]
            columns[:, stopped] = 0
            if not stopped.any():
                break
        position[joints] = robot.joint_pos[joints] + steps
        effort[joints] = robot.gravity_efforts()[joints] * self.params["gravity_compensation"]


class Controller:
    """Builds observations as the metadata lays them out, runs the policy, and turns its actions into targets."""

    def __init__(self, folder: Path, tile: str | None = None, level: int = 0) -> None:
        self.metadata = metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))
        if metadata["format_version"] not in (1, 2):
            raise ValueError(f"This script reads format versions 1 and 2, not {metadata['format_version']}")
        if metadata["policy"]["inputs"] != ["obs"]:
            raise ValueError("This script runs policies without memory or images")
        self.policy = onnxruntime.InferenceSession(str(folder / "policy.onnx"))
        self.robot = Robot(folder, metadata, tile, level)
        self.command = np.zeros(3)
        """A velocity (vx, vy, yaw rate), or the position of an object's goal."""
        self.action = np.zeros(sum(term["size"] for term in metadata["actions"].values()))
        self._action_names = [
            f"{name}/{part}"
            for name, term in metadata["actions"].items()
            for part in (
                term["names"] if len(term["names"]) == term["size"] and term["function"] != IK else range(term["size"])
            )
        ]
        self._histories: dict[tuple[str, str], collections.deque[np.ndarray]] = {}
        self._delays: dict[tuple[str, str], Delay] = {}

    def step(self) -> np.ndarray:
        """Run one control period, and return the observation that it acted on."""
        obs = np.concatenate([self._observe(group) for group in self.metadata["policy"]["input_groups"]["obs"]])
        (actions,) = self.policy.run(["actions"], {"obs": obs[None]})
        self.action = actions[0].clip(-self.metadata["action_clip"], self.metadata["action_clip"])
        robot, start, led, free = self.robot, 0, set[int](), set[int]()
        arms = []
        position, effort = robot.number("default_joint_pos"), np.zeros(len(robot.names))
        for term in self.metadata["actions"].values():
            if term.get("is_own") or term["function"] not in ACTIONS:
                raise ValueError(f"This script does not implement the action {term['function']}")
            joints = [robot.names.index(name) for name in term["names"]]
            values = self.action[start : (start := start + term["size"])]
            values = values * per_value(term, "scale") + per_value(term, "offset")
            if term["params"].get("use_default_offset"):
                values = values + robot.number("default_joint_pos")[joints]
            values = clipped(values, term)
            if term["function"] == IK:
                arms.append(InverseKinematics(robot, term, values))
                continue
            if term["function"] == "BinaryJointPositionAction":
                given = term["params"]["close_command" if values[0] < 0 else "open_command"]
                values = [given[name] for name in term["names"]] if isinstance(given, dict) else given
                free.update(joints)
            (effort if term["function"] == "JointEffortAction" else position)[joints] = values
            led.update(joints * (term["function"] != "JointEffortAction"))
        robot.lead_followers(position, led, free)
        for _ in range(self.metadata["decimation"]):
            for arm in arms:
                arm.aim(position, effort)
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

    def object_pose(self, params: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the position and the axes, in the root's frame, of the object that a term reads."""
        names = [name for name in self.robot.objects if params["object"] in (name, name.partition("/")[0])]
        which = params.get("object_body", 0)
        name = names[which] if isinstance(which, int) else f"{params['object']}/{which}"
        body = self.robot.object_body(name if len(names) > 1 else names[0])
        return self.robot.seen_from_root(body.xpos, body.xmat)

    def _read(self, term: Term) -> Any:
        robot, names, params = self.robot, term["names"], term["params"]
        if params.get("asset") in {name.partition("/")[0] for name in robot.objects}:
            raise ValueError(f"This script reads {term['function']} only of the robot")
        axes, place = robot.data.xmat[robot.root].reshape(3, 3), robot.data.xpos[robot.root]
        yaw = math.atan2(axes[1, 0], axes[0, 0])
        way = np.array(term["params"].get("target", (0, 0))) - place[:2]
        joints = [robot.names.index(name) for name in names] if term["kind"] == "joint" else []
        low, high = robot.soft_limits()[:, joints]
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
            "joint_pos_limit_normalized": lambda: (2 * robot.joint_pos[joints] - low - high) / (high - low),
            "body_incoming_wrench": lambda: [robot.joint_wrench(name) for name in names],
            "frame_position": lambda: robot.frame_from_root(params["frame"])[0],
            "frame_axes": lambda: robot.frame_from_root(params["frame"])[1].T[:2],
            "object_position_in_robot_root_frame": lambda: self.object_pose(params)[0],
            "object_axes": lambda: self.object_pose(params)[1].T[:2],
            "frame_to_object": lambda: self.object_pose(params)[0] - robot.frame_from_root(params["frame"])[0],
            "object_to_goal": lambda: self.command - self.object_pose(params)[0],
            "last_action": lambda: self.action[[self._action_names.index(name) for name in names]],
        }
        readers["biased_joint_pos_rel"] = readers["joint_pos_rel"]  # These encoders have no bias.
        if term.get("is_own") or term["function"] not in readers:
            raise ValueError(f"This script does not implement the observation {term['function']}")
        return readers[term["function"]]()


def walk(controller: Controller, args: argparse.Namespace, steps: int) -> dict[str, Any]:
    controller.command[:] = args.command or (0.8, 0, 0)
    robot, velocities, heights = controller.robot, [], []
    for _ in range(steps):
        controller.step()
        linear, angular = robot.base_velocity()
        velocities.append([*linear[:2], angular[2]])
        heights.append(robot.height())
    way = robot.data.xpos[robot.root] - robot.origin
    return {
        "displacement_m": (way - robot.asset["default_root_pose"][:3])[:2],
        "climbed_m": way[2] - heights[-1],
        "mean_vx_vy_yaw_rate": np.mean(velocities, axis=0),
        "lowest_base_height_m": np.min(heights),
    }


def carry(controller: Controller, args: argparse.Namespace, steps: int, goals: dict[str, Any]) -> dict[str, Any]:
    robot, name = controller.robot, next(iter(controller.robot.objects))
    controller.command[:] = args.command or [np.mean(goals[f"pos_{axis}"]) for axis in "xyz"]
    if args.object_pos:
        robot.move_object(name, args.object_pos)
    for _ in range(steps):
        controller.step()
    position = controller.object_pose({"object": name})[0]
    return {"object_position_m": position, "distance_from_goal_m": np.linalg.norm(position - controller.command)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export_dir", type=Path, help="a folder made by `warpenv export`")
    parser.add_argument("--command", type=float, nargs=3, help="vx, vy and the yaw rate, or where the object should go")
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument("--tile", help="the kind of tile of the export's terrain to start on, in place of a floor")
    parser.add_argument("--level", type=int, default=0, help="that tile's level")
    parser.add_argument("--object-pos", type=float, nargs=3, help="where the first object starts")
    args = parser.parse_args()
    try:
        controller = Controller(args.export_dir, args.tile, args.level)
        steps = max(1, round(args.seconds / controller.metadata["control_period"]))
        goals = [term["params"] for term in controller.metadata["commands"].values() if "pos_z" in term["params"]]
        if controller.robot.objects and goals:
            report = carry(controller, args, steps, goals[0])
        elif args.object_pos:
            raise ValueError("--object-pos needs a task with an object and a goal for it")
        else:
            report = walk(controller, args, steps)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    print(json.dumps({name: value.round(3).tolist() for name, value in report.items()}))


if __name__ == "__main__":
    main()
