"""The library of terms. Wire one into a task as in `RewardTerm(mdp.action_l2, weight=-0.01)`.

Every public function of the modules below is a term.
"""

# ruff: noqa: F403
import inspect

from warpenv.managers.episodes import terrain_edge, time_out
from warpenv.mdp.actions import *
from warpenv.mdp.commands import *
from warpenv.mdp.curriculum import *
from warpenv.mdp.encoders import *
from warpenv.mdp.events import *
from warpenv.mdp.gait import *
from warpenv.mdp.locomotion import *
from warpenv.mdp.manipulation import *
from warpenv.mdp.objects import *
from warpenv.mdp.observations import *
from warpenv.mdp.randomization import *
from warpenv.mdp.rewards import *
from warpenv.mdp.task_space import *
from warpenv.mdp.terminations import *
from warpenv.mdp.terrain import *


def _is_term(value: object) -> bool:
    function = getattr(value, "func", value)
    package, _, module = function.__module__.rpartition(".") if inspect.isfunction(function) else ("", "", "")
    return package == __name__ and module not in ("checks", "geometry")


__all__ = ["terrain_edge", "time_out", *(name for name, value in dict(globals()).items() if _is_term(value))]
