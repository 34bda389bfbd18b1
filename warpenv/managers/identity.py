"""What tells one task from another, so that an env takes no snapshot of a different one."""

import dataclasses
import json
import os
from typing import Any

import warp as wp

from warpenv.managers.context import Context

_ADDED = {"partners": None, "track_friction_forces": False, "strongest": False, "body": None}
"""Settings of sensors that snapshots of version 3 do not name, and the values that they stand for there."""


def _settings(sensor: Any) -> dict[str, Any]:
    settings = dataclasses.asdict(sensor)
    if "look_at" in settings and settings["body"] is None:
        del settings["asset"]
    return {name: value for name, value in settings.items() if (name, value) not in list(_ADDED.items())}


def identify(cfg: Any, context: Context) -> dict[str, Any]:
    """Plain data by name, of an env that has just been built. The env count, device and seed are no part of it."""
    found = {name: getattr(cfg, name) for name in ("dt", "decimation", "episode_length_s", "action_clip")}
    found |= {f"sensors.{name}": _settings(sensor) for name, sensor in cfg.sensors.items()}
    if context.env.terrain:
        found["terrain"] = context.env.terrain.digest
    for name, term in cfg.curriculum.items():
        if term is not None:
            found[f"curriculum.{name}"] = [term.address, sorted(term.milestones.items()), term.ramp]
    for label, term in context.terms.items():
        described = term.describe()
        found[label] = [described["function"], *described["names"]]
        values = described["params"] | {name: number.get() for name, number in term.numbers.items()}
        values |= {name: how for name in ("reduce", "per_episode") if (how := getattr(term.cfg, name, None))}
        found |= {f"{label}.{name}": value for name, value in values.items() if not os.path.isabs(str(value))}
    for name, array in context.store.arrays.items():
        if name.startswith("scene/"):
            found[name.replace("/", ".")] = wp.to_torch(array)[0].flatten().tolist()
    return json.loads(json.dumps(found, default=lambda value: value.tolist() if hasattr(value, "tolist") else [*value]))
