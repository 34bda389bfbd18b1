"""Settings that keep a run of format version 1 on the physics and the terms that it was trained on."""

import dataclasses
from typing import Any

import numpy as np

from warpenv import mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg, RigidObjectCfg
from warpenv.assets.actuators import UNLIMITED
from warpenv.config import EnvCfg
from warpenv.core.config import duplicate
from warpenv.core.names import match
from warpenv.physics import RobotFile
from warpenv.rl.run import RunConfig


def as_in_version_1(cfg: EnvCfg, run: RunConfig) -> EnvCfg:
    """Return `cfg` with what a task now has to set in order to mean what it meant then.

    A file's gravity and a URDF's velocity limits were not read, the first body was the root, a URDF was not set down on
    the ground, the heading stiffness had another default, and gear ratios were not divided by the largest.
    """
    cfg = duplicate(cfg)
    if cfg.gravity is None:
        cfg.gravity = run.env["gravity"]
    for name, asset in cfg.scene.items():
        trained = run.interface["assets"].get(name)
        if isinstance(asset, RigidObjectCfg) and trained and trained["file"]:
            source = asset.source if isinstance(asset.source, RobotFile) else RobotFile(asset.source)
            asset.source = dataclasses.replace(source, root=source.root or trained["body_names"][0])
        if isinstance(asset, ArticulationCfg) and trained and _is_urdf(trained["file"]):
            asset.pos = tuple(trained["default_root_pose"][:3]) if asset.pos is None else asset.pos
            asset.actuators = _without_the_files_limits(list(asset.actuators), trained["joint_names"])
    for command in cfg.commands.values():
        if command and command.func is mdp.UniformVelocityCommand:
            command.params.setdefault("heading_control_stiffness", 0.5)
    for name, reward in cfg.rewards.items():
        geared = reward and reward.func in (mdp.power_consumption, mdp.joint_pos_limits_penalty_ratio)
        if geared and reward.weight == (run.env["rewards"].get(name) or {}).get("weight"):
            ratios = reward.params.get("gear_ratio", 1.0)
            reward.weight *= float(np.max(list(ratios.values()) if isinstance(ratios, dict) else ratios))
    return cfg


def _is_urdf(file: str | None) -> bool:
    return str(file).lower().endswith(".urdf")


def _without_the_files_limits(actuators: list[Any], joints: list[str]) -> list[Any]:
    driven = {name for actuator in actuators for name in match("joint", actuator.joints, joints)}
    if rest := [name for name in joints if name not in driven]:
        actuators.append(ImplicitActuatorCfg(rest))
    return [
        dataclasses.replace(actuator, velocity_limit=UNLIMITED) if actuator.velocity_limit is None else actuator
        for actuator in actuators
    ]
