"""What the trainer adapters share: the choice of observation groups, and output buffers that outlive one step."""

from collections.abc import Callable

from warpenv.env import ManagerBasedEnv
from warpenv.managers.outputs import Outputs


def actor_and_critic_groups(env: ManagerBasedEnv) -> tuple[str, str]:
    """Return the group that the actor sees, `policy`, and the critic's: `critic` if the task has one."""
    if "policy" not in env.outputs.obs:
        raise ValueError(f"Training needs an observation group named 'policy'; the task has {list(env.outputs.obs)}")
    return "policy", "critic" if "critic" in env.outputs.obs else "policy"


class OutputSlots[T]:
    """Two copies of the env's outputs, filled in turn, each arranged once by `arrange` in a trainer's form.

    Trainers store an observation only after the next step, so it has to last that long. A step costs one copy.
    """

    def __init__(self, env: ManagerBasedEnv, arrange: Callable[[Outputs], T]) -> None:
        if not env.cfg.autoreset:
            raise ValueError("Trainers need autoreset=True: they never reset a single world themselves")
        self._env = env
        self._slots = [(outputs.buffer, arrange(outputs)) for outputs in (env.copy_outputs(), env.copy_outputs())]

    def take(self) -> T:
        """Copy the env's present outputs. They stay valid through the next call, and no longer."""
        self._slots.reverse()
        buffer, arranged = self._slots[0]
        buffer.copy_(self._env.outputs.buffer)
        return arranged
