"""One term mechanism, and on top of it a manager for each stage of the step."""

from warpenv.managers.commands import Command, command_pose, command_vec3
from warpenv.managers.config import (
    ActionTerm,
    CommandTerm,
    CurriculumTerm,
    EventTerm,
    GaussianNoise,
    MetricTerm,
    ObservationGroup,
    ObservationTerm,
    PerBody,
    PerJoint,
    RewardTerm,
    TerminationTerm,
    UniformNoise,
)
from warpenv.managers.context import Env
from warpenv.managers.states import StateCfg
from warpenv.managers.term import hooks

__all__ = [
    "ActionTerm",
    "Command",
    "CommandTerm",
    "CurriculumTerm",
    "Env",
    "EventTerm",
    "GaussianNoise",
    "MetricTerm",
    "ObservationGroup",
    "ObservationTerm",
    "PerBody",
    "PerJoint",
    "RewardTerm",
    "StateCfg",
    "TerminationTerm",
    "UniformNoise",
    "command_pose",
    "command_vec3",
    "hooks",
]
