"""What an export says about the env: `env.describe()`, made complete and fit for a program in any language."""

import json
from typing import Any

import numpy as np

from warpenv import mdp
from warpenv.assets.actuators import Motors
from warpenv.assets.members import Member
from warpenv.env import ManagerBasedEnv
from warpenv.managers.term import Term
from warpenv.physics.building.drives import EFFORT, POSITION, VELOCITY, Channel
from warpenv.rl.settings import as_table, to_json


def deployment(env: ManagerBasedEnv, members: list[Member], motors: Motors) -> dict[str, Any]:
    """Return all that a controller must know. `members` and `motors` are the env's scene, as loaded."""
    described = env.describe()
    for name, term in env.actions.items():
        _complete(described["actions"][name], term)
    for name, term in env.commands.items():
        _complete(described["commands"][name], term)
    for group, terms in env.observations.items():
        for name, term in terms.items():
            _complete(described["observations"][group]["terms"][name], term)

    delays, first = {dof: delay for dofs, delay in motors.groups for dof in dofs}, 0
    for member in members:
        dofs = [first + dof for dof in member.part.joints.values()]
        channels = [
            [motors.channels[dof].get(part, Channel()) for part in (POSITION, VELOCITY, EFFORT)] for dof in dofs
        ]
        bodies = {body: name for name, body in member.part.bodies.items()}
        described["assets"][member.name] |= {
            "sites": {
                name: {"body": bodies[body], "pose": list(map(float, pose))}
                for name, (body, pose) in member.sites.items()
            },
            "delay": [delays[dof] for dof in dofs],
            "target_range": [[list(map(float, channel.bounds)) for channel in own] for own in channels],
            "target_filter": [[float(channel.time_constant) for channel in own] for own in channels],
        }
        first += member.part.builder.joint_dof_count
    sensors = {
        name: {"type": type(cfg).__name__, **to_json(cfg), **env.sensors[name].describe()}
        for name, cfg in env.cfg.sensors.items()
    }
    described |= {"ground": env.cfg.ground, "sensors": sensors}
    if env.terrain:
        described["terrain"] = {
            "file": "terrain.xml",
            "kinds": env.terrain.kinds,
            "origins": env.terrain.origins.tolist(),
        }
    return json.loads(json.dumps(described), parse_constant=lambda _: None)  # JSON has no infinity.


def _complete(described: dict[str, Any], term: Term) -> None:
    """Add the parameters that are no plain numbers, and turn numbers by name into lists."""
    for name, value in term.params.items():
        table = as_table(value)
        described["params"].setdefault(name, to_json(value) if table is None else table.tolist())
    described["is_own"] = getattr(mdp, described["function"], None) is not term.cfg.func
    names = described["names"]
    if isinstance(described.get("clip"), dict):
        described["clip"] = [described["clip"][name] for name in names]
    for key in ("scale", "offset"):
        if isinstance(given := described.get(key), dict):
            width = described["size"] // len(names)
            described[key] = np.concatenate([np.broadcast_to(given[name], width) for name in names]).tolist()
        elif isinstance(given, tuple):
            described[key] = np.resize(given, described["size"]).tolist()
