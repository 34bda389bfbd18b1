"""Common schedules. Each returns a `CurriculumTerm`."""

from typing import Any

from warpenv.managers.config import CurriculumTerm


def modify_reward_weight(term_name: str, weight: float, num_steps: int) -> CurriculumTerm:
    """From env step `num_steps` on, the reward has this weight."""
    return modify_term_cfg(f"rewards.{term_name}.weight", weight, num_steps)


def modify_term_cfg(address: str, value: Any, num_steps: int) -> CurriculumTerm:
    """From env step `num_steps` on, the number at `address`, such as "events.push.vx", has this value."""
    return CurriculumTerm(address, {num_steps: value})
