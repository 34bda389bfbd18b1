"""Keep joints within their limits after the reset events, and followers with their leaders in state and in target.

A scene pays for the first only if its events can break a limit, and for the second only if it has joint equalities.
"""

from collections.abc import Collection
from typing import Any

import mujoco
import warp as wp

from warpenv.assets import reads, writes
from warpenv.assets.arrays import Asset
from warpenv.assets.scene import Scene
from warpenv.core.codegen import Code
from warpenv.core.program import Inline, Op, each

_Coefficients: Any = wp.types.vector(5, float)
_NEWTON_STEPS = 8


@wp.struct
class Gear:
    """The follower's position is a polynomial of the leader's, or a constant if the leader is -1."""

    follower: int
    leader: int
    coefficients: _Coefficients
    above: int
    """The gear in which the leader follows, or -1."""


@wp.func
def _value_and_slope(gear: Gear, x: float) -> wp.vec2:
    result = wp.vec2()
    for n in range(4, -1, -1):
        result = wp.vec2(result[0] * x + gear.coefficients[n], result[1] * x + result[0])
    return result


@wp.func
def _limit(asset: Asset, w: int, joint: int) -> bool:
    """Returns whether the joint had to move."""
    limits, position = reads.joint_pos_limits(asset, w, joint), reads.joint_pos(asset, w, joint)
    outside = position < limits[0] or position > limits[1]
    if outside:
        writes.write_joint_position(asset, w, joint, wp.clamp(position, limits[0], limits[1]))
    return outside


@wp.func
def _draw_leaders_back(asset: Asset, gears: wp.array[Gear], w: int, first: int) -> None:
    """Move the leaders above a follower to where they put it as it now stands."""
    n = int(first)
    while n >= 0:
        gear = gears[n]
        if gear.leader >= 0:
            x = reads.joint_pos(asset, w, gear.leader)
            for _ in range(_NEWTON_STEPS):
                led = _value_and_slope(gear, x)
                if led[1] != 0.0:
                    x -= (led[0] - reads.joint_pos(asset, w, gear.follower)) / led[1]
            writes.write_joint_position(asset, w, gear.leader, x)
            _limit(asset, w, gear.leader)
        n = gear.above


@wp.func
def _follow(asset: Asset, gears: wp.array[Gear], w: int) -> None:
    """A follower that meets its own limit holds its leader back, and the leader's other followers then move again."""
    for _ in range(gears.shape[0] + 1):
        held_back = bool(False)
        for n in range(gears.shape[0]):
            gear = gears[n]
            position, velocity = float(0.0), float(0.0)
            if gear.leader >= 0:
                position = reads.joint_pos(asset, w, gear.leader)
                velocity = reads.joint_vel(asset, w, gear.leader)
            led = _value_and_slope(gear, position)
            writes.write_joint_state(asset, w, gear.follower, led[0], led[1] * velocity)
            if _limit(asset, w, gear.follower):
                _draw_leaders_back(asset, gears, w, n)
                held_back = True
        if not held_back:
            return


@wp.func
def _follow_targets(asset: Asset, gears: wp.array[Gear], w: int) -> None:
    for n in range(gears.shape[0]):
        target = _value_and_slope(gears[n], reads.joint_pos_target(asset, w, gears[n].leader))[0]
        writes.set_joint_position_target(asset, w, gears[n].follower, target)


def gears_of(scene: Scene) -> list[Gear]:
    """Leaders come before their followers."""
    waiting = []
    for member, at in scene.placed:
        mj = member.part.mj
        for n in range(mj.neq):
            if mj.eq_type[n] == mujoco.mjtEq.mjEQ_JOINT and mj.eq_active0[n]:
                gear, ends = Gear(), (mj.eq_obj1id[n], mj.eq_obj2id[n])
                gear.follower, gear.leader = (at.dof + int(mj.jnt_dofadr[end]) if end >= 0 else -1 for end in ends)
                gear.coefficients = _Coefficients(*mj.eq_data[n, :5])
                waiting.append(gear)
    gears: list[Gear] = []
    while waiting:
        followers = {gear.follower for gear in waiting}
        gear = waiting.pop(next((n for n, gear in enumerate(waiting) if gear.leader not in followers), 0))
        gear.above = next((n for n, other in enumerate(gears) if other.follower == gear.leader), -1)
        gears.append(gear)
    return gears


def satisfy(scene: Scene, code: Code, *, limits: bool) -> list[Op]:
    """The operations for a world that has been reset."""
    handle, ops = next(iter(scene.values())).handle, list[Op]()
    if limits and (joints := [column for asset in scene.values() for column in asset.elements["joint"].values()]):
        ops.append(each(len(joints), code.call(_limit, handle, "w", code.lookup(joints))))
    if gears := gears_of(scene):
        ops.append(_over_gears(_follow, gears, scene, code))
    return ops


def lead_followers(scene: Scene, code: Code, *, led: Collection[int], free: Collection[int]) -> list[Op]:
    """Give followers the position targets that their leaders' imply, so that no drive fights its coupling.

    Actions set the targets of the joints in `led`. Of those, only the `free` ones are overruled.
    """
    gears, moved = [], set(led)
    for gear in gears_of(scene):
        if gear.leader in moved and (gear.follower not in led or gear.follower in free):
            gears.append(gear)
            moved.add(gear.follower)
    return [_over_gears(_follow_targets, gears, scene, code)] if gears else []


def _over_gears(function: wp.Function, gears: list[Gear], scene: Scene, code: Code) -> Inline:
    table = wp.array(gears, dtype=Gear, device=str(code.device))
    return Inline(code.call(function, next(iter(scene.values())).handle, table, "w"))
