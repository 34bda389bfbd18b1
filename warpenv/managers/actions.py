"""Actions: bound the policy's output, then hand each term its share."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import warp as wp

from warpenv.assets import reads, writes
from warpenv.assets.constraints import lead_followers
from warpenv.core.calls import calls
from warpenv.core.config import blame, require
from warpenv.core.program import Host, Op, each
from warpenv.core.view import components
from warpenv.managers.config import ActionTerm
from warpenv.managers.context import Context
from warpenv.managers.manager import Manager
from warpenv.managers.number import clip_to
from warpenv.managers.term import WarpTerm

_TARGETS = {
    "position": writes.set_joint_position_target,
    "velocity": writes.set_joint_velocity_target,
    "effort": writes.set_joint_effort_target,
}


class ActionManager(Manager):
    """A Warp term takes `value`, its own actions for each element, or `common`, the same ones for all elements.

    A torch term is called as `func(env, value, **params)`, with `value` of shape (envs, size).

    Attributes:
        action: The latest actions, within the action space. Shape (envs, actions); zero after a reset.
        previous_action: Those of the step before.
        before_physics: What the terms do before every physics step.
    """

    def __init__(self, cfgs: Mapping[str, Any], context: Context, bound: float, joints: int) -> None:
        super().__init__("actions", cfgs, ActionTerm, context)
        owners = self._owners()
        self.spans: dict[str, range] = {}
        names, of_joint = dict[str, int](), np.full(joints, -1)
        for name, term in self.items():
            with blame(term.label):
                rows, width = self._shape(term)
            span = self.spans[term.label] = range(len(names), len(names) + rows * width)
            one_each = len(span) == len(term.names) and not term.hook("size")
            own = term.names if one_each else range(len(span))
            names |= {f"{name}/{part}": column for part, column in zip(own, span, strict=True)}
            if term.kind == "joint" and one_each:
                of_joint[term.ids] = span
        if not names:
            raise ValueError("A task needs at least one action term.")

        self.size = len(names)
        self.input = torch.zeros(self.code.worlds, self.size, dtype=torch.float32, device=self.code.device)
        shared = context.shared.handle
        context.shared.elements["action"] = names
        shared.action_of_joint = wp.array(of_joint, dtype=int, device=str(self.code.device))
        shared.action = context.store.zeros("actions/latest", self.size)
        shared.previous_action = context.store.zeros("actions/previous", self.size)
        self.action, self.previous_action = wp.to_torch(shared.action), wp.to_torch(shared.previous_action)

        raw, latest, (limit,) = self.code.local(), self.code.at(shared.action, "k"), self.code.constants(float, [bound])
        self.admit = each(
            self.size,
            f"{self.code.at(shared.previous_action, 'k')} = {latest}",
            f"{raw} = {self.code.at(wp.from_torch(self.input), 'k')}",
            context.health.unless(f"wp.isfinite({raw})", "an action", f"{raw} = 0.0"),
            f"{latest} = wp.clamp({raw}, -{limit}, {limit})",
        )
        positions = {joint: term for (target, joint), term in owners.items() if target == "position"}
        shared_by_all = {joint for joint, term in positions.items() if "common" in term.func.input_types}
        self.ops = self.for_each_term(self._apply)
        self.ops += lead_followers(context.scene, self.code, led=positions.keys(), free=shared_by_all)
        self.before_physics: list[Any] = self.for_each_term(self._substeps)

    def describe(self) -> dict[str, Any]:
        return {
            name: term.describe()
            | {"size": len(self.spans[term.label]), "scale": term.scale, "offset": term.offset}
            | {"clip": term.clip if term.cfg.clip else None}
            for name, term in self.items()
        }

    def _owners(self) -> dict[tuple[str, int], Any]:
        """The term that sets each target of each joint. A second one may set it only if it builds on the first."""
        owners: dict[tuple[str, int], Any] = {}
        for term in (term for term in self.values() if term.kind == "joint"):
            stages = [term.func, *(term.hook("substep") or ())]
            targets = [target for target, setter in _TARGETS.items() if any(setter in calls(f) for f in stages)]
            for target, (name, joint) in itertools.product(targets, zip(term.names, term.ids, strict=True)):
                owner = owners.setdefault((target, joint), term)
                if owner is not term and (owner.hook("substep") or not term.calls(reads.joint_pos_target)):
                    first, second = (term, owner) if owner.hook("substep") else (owner, term)
                    raise ValueError(
                        f"{second.label} would overwrite the {target} target that {first.label} gives {name!r}."
                    )
        return owners

    def _substeps(self, term: Any) -> list[Op]:
        stages = term.hook("substep") or ()
        if any(writes.mark_stale in calls(stage) for stage in stages):
            raise ValueError("Between physics steps an action may set targets and wrenches, but not write the state.")
        return [term.stage(stage) for stage in stages]

    def _shape(self, term: Any) -> tuple[int, int]:
        """How many groups of actions the term takes, and how many in each."""
        if not isinstance(term, WarpTerm):
            require("A torch action term's size", term.cfg.size, 1, whole=True)
            return 1, term.cfg.size
        types = term.cfg.func.input_types
        if ("value" in types) == ("common" in types) or term.cfg.size is not None:
            raise TypeError("A Warp action term takes either `value` or `common`, whose type gives its size.")
        size = term.hook("size")
        width = size(term) if size else math.prod(components(types.get("value") or types["common"]))
        return term.count if "value" in types else 1, width

    def _apply(self, term: Any) -> list[Op]:
        code, (rows, width), start = self.code, self._shape(term), self.spans[term.label].start
        shared = rows != len(term.names)
        scale = term.number("scale", float, term.cfg.scale, columns=width, shared=shared)
        offset = term.number("offset", float, term.cfg.offset, columns=width, shared=shared)
        clip = term.number("clip", wp.vec2, term.cfg.clip or (-math.inf, math.inf), shared=shared, ordered=True)

        base = f" + {term.call(hook)}" if isinstance(term, WarpTerm) and (hook := term.hook("offset")) else ""

        def processed(column: str) -> str:
            action = code.at(self.context.shared.handle.action, f"{start} + k * {width * (rows > 1)} + {column}")
            return code.call(
                clip_to, f"{action} * {scale.source(column)} + {offset.source(column)}{base}", clip.source()
            )

        if isinstance(term, WarpTerm):
            kind = term.cfg.func.input_types.get("value") or term.cfg.func.input_types["common"]
            parts = [processed(str(n)) if n < width else "0.0" for n in range(math.prod(components(kind)))]
            value = code.call(kind, *parts) if components(kind) else parts[0]
            return term.each(term.call(value=value, common=value))
        buffer = torch.zeros(code.worlds, width, dtype=torch.float32, device=code.device)
        fill = each(width, f"{code.at(wp.from_torch(buffer), 'k')} = {processed('k')}")
        return [fill, Host(functools.partial(term, buffer), f"the torch term {term.label}", term.cfg.capture)]
