"""A Newton model whose worlds are copies of each other, as seen from the host."""

from typing import Any

import newton
import numpy as np


class Template:
    """The first world of a model, with each array read once."""

    def __init__(self, model: newton.Model) -> None:
        self.model, self.worlds = model, max(model.world_count, 1)
        self.bodies, self.joints = self.per_world(model.body_count), self.per_world(model.joint_count)
        self.dofs, self.coords = self.per_world(model.joint_dof_count), self.per_world(model.joint_coord_count)
        self.targets = self.per_world(model.joint_target_q.size) if model.joint_dof_count else 0
        self.tendons, self.entries, self.servos = (self.rows(name) for name in ("tendon", "tendon_joint", "actuator"))
        self.explicit_pairs, self.equalities = self.rows("pair"), self.rows("equality_constraint")
        owner = model.shape_world.numpy() if model.shape_count else np.zeros(0, dtype=int)
        self.own_shapes, self.shapes = np.flatnonzero(owner == 0), np.flatnonzero(owner <= 0)
        self.own_shape_count, self.first_shape = len(self.own_shapes), int(min(self.own_shapes, default=0))
        self.free_coords = (
            3 * int((model.joint_type[: self.joints].numpy() == newton.JointType.FREE).sum()) if self.joints else 0
        )
        self.terrain = getattr(model, "terrain", None)
        self._read: dict[str, np.ndarray] = {}

    def per_world(self, count: int) -> int:
        return count // self.worlds

    def rows(self, table: str) -> int:
        """The rows per world of one of the `mujoco` tables."""
        return self.per_world(self.model.custom_frequency_counts.get(f"mujoco:{table}", 0))

    def array(self, name: str) -> Any:
        """An array of the model or of `model.mujoco`, for all worlds, or None."""
        return getattr(self.model if hasattr(self.model, name) else self.model.mujoco, name, None)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            array = self.array(name)
            self._read[name] = np.zeros(0) if array is None else array.numpy()
        return self._read[name]
