"""Each function takes a `State`, the term's joints and its scaled and offset actions, and gives the targets it sets."""

import torch


def JointEffortAction(s, joints, value):
    return {"effort": value}


def JointPositionAction(s, joints, value, use_default_offset=True):
    return {"position": value + s.q0[joints] * use_default_offset}


def JointVelocityAction(s, joints, value, use_default_offset=True):
    return {"velocity": value + s.qd0[joints] * use_default_offset}


def RelativeJointPositionAction(s, joints, value):
    return {"position": s.q[:, joints] + value}


def JointPositionToLimitsAction(s, joints, value):
    low, high = s.soft_limits[:, joints]
    return {"position": low + (value.clamp(-1, 1) + 1) / 2 * (high - low)}


def EMAJointPositionToLimitsAction(s, joints, value, alpha=1.0):
    previous = torch.where(s.length[:, None] == 0, s.q, s.targets["position"])[:, joints]
    average = alpha * JointPositionToLimitsAction(s, joints, value)["position"] + (1 - alpha) * previous
    return {"position": average.clamp(*s.soft_limits[:, joints])}


def _choose(s, joints, opens, open_command, close_command):
    return torch.where(opens, s.per_joint(open_command)[joints], s.per_joint(close_command)[joints])


def BinaryJointPositionAction(s, joints, value, open_command, close_command):
    return {"position": _choose(s, joints, value >= 0, open_command, close_command)}


def BinaryJointVelocityAction(s, joints, value, open_command, close_command):
    return {"velocity": _choose(s, joints, value >= 0, open_command, close_command)}


def AbsBinaryJointPositionAction(s, joints, value, open_command, close_command, threshold=0.5, positive_threshold=True):
    opens = value > threshold if positive_threshold else value < threshold
    return {"position": _choose(s, joints, opens, open_command, close_command)}


def NonHolonomicAction(s, joints, value):
    yaw, (speed, turn) = s.q[:, joints[2]], value.T
    return {"velocity": torch.stack([speed * yaw.cos(), speed * yaw.sin(), turn], -1)}


def FixedTendonPositionAction(s, joints, value):
    return {"tendon": value}


def FixedTendonEffortAction(s, joints, value):
    return {"pull": value}
