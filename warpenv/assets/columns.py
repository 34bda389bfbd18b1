"""From the number of a body, joint or tendon to its column in the scene's arrays, or to -1 if there is none.

A term counts along its asset's `body_names`, `joint_names` and `fixed_tendon_names`. The numbering is compiled in, so
the checks vanish wherever the compiler can see that a number is in range, as it can for every selected element.
"""

from typing import Any

import warp as wp

from warpenv.assets.arrays import Asset, Numbering
from warpenv.core.mistakes import Mistake, report
from warpenv.core.program import natural


@wp.func
def _column(asset: Asset, numbering: Numbering, number: int, mistake: int) -> int:
    if not asset.of_term:
        return natural(number)
    if number < 0 or number >= numbering.count:
        report(asset.alarm, mistake, number)
        return -1
    if numbering.is_listed:
        return natural(asset.columns[numbering.first + number])
    return numbering.first + number


@wp.func
def body_column(asset: Asset, body: int) -> int:
    return _column(asset, asset.bodies, body, Mistake.NO_BODY)


@wp.func
def joint_column(asset: Asset, joint: int) -> int:
    """Among the velocities, and in all else that a joint has but its position."""
    return _column(asset, asset.joints, joint, Mistake.NO_JOINT)


@wp.func
def coord_column(asset: Asset, joint: int) -> int:
    """Among the positions."""
    column = joint_column(asset, joint)
    if column < 0:
        return -1
    return natural(asset.scene[0].coord[column])


@wp.func
def tendon_column(asset: Asset, tendon: int) -> int:
    return _column(asset, asset.tendons, tendon, Mistake.NO_TENDON)


@wp.func
def site_column(asset: Asset, site: int) -> int:
    return _column(asset, asset.sites, site, Mistake.NO_SITE)


@wp.func
def entry(array: wp.array2d[Any], w: int, column: int):  # type: ignore[no-untyped-def]
    """Zero if there is no such column."""
    if column < 0:
        return array.dtype(0.0)
    return array[w, column]


@wp.func
def put(array: wp.array2d[Any], w: int, column: int, value: Any) -> None:
    if column >= 0:
        array[w, column] = value
