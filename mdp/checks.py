"""What the library's terms demand of their settings, so that none is silently wrong or without effect."""

import math
from collections.abc import Callable

import newton
import numpy as np
import torch

from warpenv.assets.actuators import UNLIMITED
from warpenv.assets.constraints import gears_of
from warpenv.core.mistakes import Mistake
from warpenv.core.random import Distribution
from warpenv.managers.term import WarpTerm

Check = Callable[[WarpTerm], None]
Bounds = tuple[str, Callable[[torch.Tensor], torch.Tensor]]

POSITIVE: Bounds = ("positive", lambda x: x > 0)
NOT_NEGATIVE: Bounds = ("zero or more", lambda x: x >= 0)
SHARE: Bounds = ("from 0 to 1", lambda x: (x >= 0) & (x <= 1))


def needs(*checks: Check, **bounds: Bounds) -> Check:
    """All of `checks`, and `bounds` on the named numbers."""

    def check(term: WarpTerm) -> None:
        for other in checks:
            other(term)
        for name, (wording, holds) in bounds.items():
            require_that(term, name, holds(number(term, name)), wording)

    return check


def number(term: WarpTerm, name: str) -> torch.Tensor:
    """One of the term's numbers, of shape (elements, components)."""
    return term.numbers[name].tensor.cpu()


def require_that(term: WarpTerm, name: str, holds: torch.Tensor, wording: str) -> None:
    if not holds.all():
        raise ValueError(f"{name} must be {wording}, not {term.numbers[name].get()}.")


def parameter(term: WarpTerm, array: str) -> torch.Tensor:
    """One of the asset's parameters in world 0, for each selected element."""
    return term.env.scene[term.params["asset"]].data.arrays[array].torch[0, term.ids].cpu()


def require_of_each(term: WarpTerm, holds: torch.Tensor | np.ndarray, complaint: str) -> None:
    if lacking := [name for name, fine in zip(term.names, holds.tolist(), strict=True) if not fine]:
        raise ValueError(f"The {term.kind} {lacking[0]!r} {complaint}")


def given_ranges(term: WarpTerm) -> list[str]:
    """The term's own pairs of numbers, but for those left at (inf, inf)."""
    own = term.numbers.keys() & term.cfg.func.input_types
    return sorted(name for name in own if number(term, name).shape[1] == 2 and (number(term, name) != math.inf).any())


def ordered_ranges(term: WarpTerm) -> None:
    for name in given_ranges(term):
        low, high = number(term, name).T
        require_that(term, name, low <= high, "(low, high), in that order")


def ranges(term: WarpTerm) -> None:
    """Every range suits the distribution that draws from it."""
    kind = number(term, "distribution")[:, 0] if "distribution" in term.numbers else torch.tensor(Distribution.UNIFORM)
    gaussian = kind == Distribution.GAUSSIAN
    for name in given_ranges(term):
        low, high = number(term, name).T
        require_that(term, name, low.isfinite() & high.isfinite(), "finite")
        require_that(term, name, gaussian | (low <= high), "(low, high), in that order")
        require_that(term, name, ~gaussian | (high >= 0), "a mean and a standard deviation of zero or more")
        require_that(term, name, (kind != Distribution.LOG_UNIFORM) | (low > 0), "positive for a log-uniform draw")


def limited_joints(term: WarpTerm) -> None:
    width = parameter(term, "joint_limit_upper") - parameter(term, "joint_limit_lower")
    require_of_each(term, width < UNLIMITED, "has no position limits. Give it a range, or leave it out with joints=.")


def velocity_limits(term: WarpTerm) -> None:
    if (parameter(term, "joint_velocity_limit") >= UNLIMITED).all():
        raise ValueError("None of the joints has a velocity limit. Give their actuator a velocity_limit.")


def position_drives(term: WarpTerm) -> None:
    require_of_each(term, parameter(term, "stiffness") > 0, "cannot follow a position. Give its actuator a stiffness.")


def gripper_drives(term: WarpTerm) -> None:
    """A finger needs no drive of its own if it is coupled to one of the others that has."""
    moved = {dof for dof, gain in zip(term.ids, parameter(term, "stiffness"), strict=True) if gain > 0}
    pairs = [{gear.leader, gear.follower} for gear in gears_of(term.env.scene)]
    for pair in pairs * len(pairs):
        moved |= pair if pair & moved else set()
    complaint = "cannot follow a position. Give its actuator a stiffness."
    require_of_each(term, np.isin(term.ids, list(moved)), complaint)


def velocity_drives(term: WarpTerm) -> None:
    require_of_each(term, parameter(term, "damping") > 0, "cannot follow a velocity. Give its actuator a damping.")


def one_body(term: WarpTerm) -> None:
    if len(term.names) != 1:
        raise ValueError(f"bodies= must select one body, not {', '.join(term.names)}.")


def free_bodies(term: WarpTerm) -> None:
    """The selected bodies are free, or the root is if the term selects none."""
    asset = term.env.scene[term.params["asset"]]
    asset.require(Mistake.NOT_FREE, term.ids or [asset.handle.root])


def primitives(term: WarpTerm) -> None:
    model = term.env.sim.model
    owners, kinds, flags = (array.numpy() for array in (model.shape_body, model.shape_type, model.shape_flags))
    meshes = np.isin(kinds, [newton.GeoType.MESH, newton.GeoType.CONVEX_MESH])
    meshed = np.isin(term.ids, owners[meshes & (flags & newton.ShapeFlags.COLLIDE_SHAPES > 0)])
    require_of_each(term, ~meshed, "collides through a mesh, which has one size in all worlds.")


def servo_tendons(term: WarpTerm) -> None:
    term.env.scene[term.params["asset"]].require(Mistake.NO_SERVO, term.ids)


def motor_tendons(term: WarpTerm) -> None:
    term.env.scene[term.params["asset"]].require(Mistake.NO_MOTOR, term.ids)


def _command(what: str, least: int, most: float = math.inf) -> Check:
    def check(term: WarpTerm) -> None:
        if not least <= (size := term.env.commands[term.params["command"]].value.shape[1]) <= most:
            raise ValueError(f"The command {term.params['command']!r} has {size} numbers, so it is no {what}.")

    return check


velocity_command = _command("(vx, vy, yaw rate)", 3, 3)
position_command = _command("position", 3)
pose_command = _command("pose", 7)
