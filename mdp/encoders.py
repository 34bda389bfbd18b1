"""Joint encoders that are off by a constant. These terms share the task's state "encoder_bias"."""

import warp as wp

from warpenv.assets import Asset, reads, writes
from warpenv.core.random import uniform
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.actions import JointPositionAction
from warpenv.mdp.checks import needs, position_drives, ranges


def _one_per_joint(term: WarpTerm) -> None:
    name = term.params.get("encoder_bias", "encoder_bias")
    cfg = term.env.cfg.state[name] if isinstance(name, str) else None
    if cfg and (cfg.size, cfg.asset or next(iter(term.env.scene))) != ("joint", term.params["asset"]):
        raise ValueError(f'The state {name!r} must be a StateCfg("joint", asset={term.params["asset"]!r}).')


@hooks(check=needs(ranges, _one_per_joint))
@wp.func
def randomize_encoder_bias(
    w: int, asset: Asset, joint: int, rng: wp.uint32, encoder_bias: wp.array2d[float], bias_range: wp.vec2
) -> None:
    encoder_bias[w, joint] = uniform(rng, bias_range)


@hooks(check=_one_per_joint)
@wp.func
def biased_joint_pos_rel(w: int, asset: Asset, joint: int, encoder_bias: wp.array2d[float]) -> float:
    """What the encoder shows, less the default position."""
    return reads.joint_pos(asset, w, joint) + encoder_bias[w, joint] - reads.default_joint_pos(asset, w, joint)


@hooks(offset=JointPositionAction.term_hooks["offset"], check=needs(position_drives, _one_per_joint))
@wp.func
def BiasedJointPositionAction(
    w: int, asset: Asset, joint: int, value: float, encoder_bias: wp.array2d[float], use_default_offset: bool = True
) -> None:
    """The drive brings what the encoder shows to the target."""
    writes.set_joint_position_target(asset, w, joint, value - encoder_bias[w, joint])
