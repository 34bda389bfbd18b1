"""The library of terms. Wire one into a task as in `RewardTerm(mdp.action_l2, weight=-0.01)`.

Every public function of the modules below is a term.
"""

# ruff: noqa: F403
from warpenv.managers.episodes import time_out as time_out
from warpenv.mdp.actions import *
from warpenv.mdp.commands import *
from warpenv.mdp.curriculum import *
from warpenv.mdp.events import *
from warpenv.mdp.locomotion import *
from warpenv.mdp.observations import *
from warpenv.mdp.randomization import *
from warpenv.mdp.rewards import *
from warpenv.mdp.terminations import *
