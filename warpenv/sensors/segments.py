"""What the ids of a segmentation image stand for. They are the same in every world, and for every camera."""

import newton
import numpy as np

from warpenv.assets.scene import Scene
from warpenv.core.names import Patterns, match


class Segments:
    """`names` has nothing, the ground, and then each asset's bodies in their order.

    Shapes that an asset's file puts on the world body, such as a table, come after those as "asset/world".
    """

    def __init__(self, scene: Scene, model: newton.Model) -> None:
        self.names = ["nothing", "ground"]
        self._model = model
        self._of_asset: dict[str, list[str]] = {}
        self._of_shape = np.zeros(np.count_nonzero(model.shape_world.numpy() == 0), dtype=np.int32)
        joints, bodies = slice(model.joint_count // model.world_count), model.shape_body.numpy()
        parents = dict(zip(model.joint_child.numpy()[joints], model.joint_parent.numpy()[joints], strict=True))
        for asset in scene:
            named = {column: f"{asset}/{body}" for body, column in scene[asset].elements["body"].items()}
            own = self._of_asset[asset] = list(named.values())
            for shape in scene.shapes_of(asset):
                body = bodies[shape]
                while body >= 0 and body not in named:  # A collection names only each object's root.
                    body = parents.get(body, -1)
                if (name := named.get(body, f"{asset}/world")) not in own:
                    own.append(name)
                self._of_shape[shape] = len(self.names) + own.index(name)
            self.names += own

    def of_shapes(self) -> np.ndarray:
        """The id of each of the model's shapes, and last that of the terrain."""
        ids = np.tile(self._of_shape, self._model.world_count)
        return np.pad(ids, (0, self._model.shape_count + 1 - len(ids)), constant_values=self.names.index("ground"))

    def find(self, patterns: Patterns) -> tuple[list[int], list[str]]:
        listed = [patterns] if isinstance(patterns, str) else patterns
        if not (isinstance(listed, list | tuple) and listed and all(isinstance(item, str) for item in listed)):
            raise TypeError(f"Segments are selected by a name or pattern, or a list of them, not by {patterns!r}.")
        names = match("segment", [name for item in listed for name in self._of_asset.get(item, [item])], self.names)
        return [self.names.index(name) for name in names], names
