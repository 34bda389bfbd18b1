"""What the managers of one env share."""

import dataclasses
from typing import Any

import warp as wp

from warpenv.assets.scene import Scene
from warpenv.core.codegen import Code
from warpenv.core.random import Streams
from warpenv.core.store import Store
from warpenv.managers.health import Health


@wp.struct
class Env:
    """The env inside a kernel. Arrays have one entry or row per world."""

    step_dt: float
    max_episode_length: int
    episode_length: wp.array[int]
    action: wp.array2d[float]
    """The policy's output, within the action space and before any term's scale. Zero after a reset."""
    previous_action: wp.array2d[float]
    terminated: wp.array[bool]
    truncated: wp.array[bool]
    terminations: wp.array2d[bool]
    """A column per termination term."""
    ended: wp.array[bool]
    """For a reset event: whether the episode before came to its end, and was not cut short by a call of `reset`."""
    last_length: wp.array[int]
    """The steps of the last episode that came to its end,"""
    last_rewards: wp.array2d[float]
    """and what each reward term paid in it."""
    action_of_joint: wp.array[int]
    """For each joint of the scene, the column of `action` that drives it, or -1. The same in every world."""


@dataclasses.dataclass
class Provider:
    """Something that a Warp term takes as an argument, and the named elements of it that a term can run over."""

    handle: Any
    elements: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)

    def argument(self, code: Code, alarm: str, follows_writes: bool) -> str:
        """Source for the handle as one argument of a Warp term. Assets and sensors have the same method.

        A provider whose handle reports to the `alarm` also has `explain(mistake, number)`, which makes the error.
        """
        return code.ref(self.handle)


class Context:
    """`env` is what torch terms get; `shared.handle` is what Warp terms get."""

    def __init__(self, env: Any, scene: Scene, code: Code, store: Store, step_dt: float, episode_steps: int) -> None:
        self.env, self.scene, self.code, self.store = env, scene, code, store
        self.step_dt, self.episode_steps = step_dt, episode_steps
        self.streams = Streams(code, store)
        self.health = Health(code, store)
        self.steps = store.zeros("env/steps", dtype=int, episodic=False)
        """Env steps since construction. Every world counts for itself, so that none reads another's memory."""
        self.frame = store.zeros("env/frame", dtype=int)
        """Env steps since the world's reset. Unlike the episode length, no trainer assigns to it."""
        self.resetting = wp.zeros(code.worlds, dtype=bool, device=self.steps.device)
        self.shared = Provider(Env())
        self.shared.handle.step_dt, self.shared.handle.max_episode_length = step_dt, episode_steps
        self.shared.handle.episode_length = store.zeros("env/episode_length", dtype=int)
        self.providers: dict[Any, dict[str, Any]] = {Env: {"env": self.shared}}
        """By the struct type of their handle, then by name."""
        self.terms: dict[str, Any] = {}
        """Every term, by a label such as "rewards.alive"."""
        self.state_users: dict[tuple[str, str], set[str]] = {}
        """The Warp terms that take a named state, by their stage and its name."""
        self.borrowed: list[wp.array] = []
        """The user's own arrays that terms were given."""
        for name, asset in scene.items():
            self.provide(name, asset)

    def provide(self, name: str, provider: Any) -> None:
        self.providers.setdefault(provider.handle._cls, {})[name] = provider
