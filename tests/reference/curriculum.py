"""Each function gives a number at an env step, which counts from 1."""


def modify_reward_weight(step, before, weight, num_steps):
    return weight if step >= num_steps else before


def modify_term_cfg(step, before, value, num_steps):
    return value if step >= num_steps else before
