"""Named memory per world, which several terms share."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
import warp as wp

from warpenv.assets.scene import Scene
from warpenv.core.config import Config, blame, require
from warpenv.core.names import Named, require_known
from warpenv.core.store import Store

_DTYPES = {"float": wp.float32, "int": wp.int32, "bool": wp.bool, "vec2": wp.vec2, "vec3": wp.vec3, "vec4": wp.vec4}
_DTYPES |= {"quat": wp.quat, "transform": wp.transform}


@dataclasses.dataclass
class StateCfg(Config):
    """It starts as zeros."""

    size: int | str | None = None
    """The values per world: a number of them, or one for each "joint", "body", "site" or "tendon". None is one."""
    _: dataclasses.KW_ONLY
    dtype: str = "float"
    asset: str | None = None
    """Whose elements count. None means the scene's first."""
    episodic: bool = True
    """Whether each reset zeroes it, which it does before the reset events run."""


class States(Named[torch.Tensor]):
    """Each state as a tensor, which shares its memory with the one of `arrays` that Warp terms get."""

    def __init__(self, cfgs: Mapping[str, Any], scene: Scene, store: Store) -> None:
        super().__init__("state")
        self.arrays = Named[wp.array]("state")
        for name, cfg in cfgs.items():
            with blame(f"state.{name}"):
                if not isinstance(cfg, StateCfg):
                    raise TypeError(f"Expected a StateCfg, not {cfg!r}.")
                require_known("dtype", _DTYPES, cfg.dtype)
                size = cfg.size
                if isinstance(size, str):
                    require_known("size", ["joint", "body", "site", "tendon"], size)
                    size = len(scene[cfg.asset or next(iter(scene))].elements[size])
                if size is not None:
                    require("size", size, 1, 1_000_000, whole=True)
                shape = () if size is None else (size,)
                array = store.zeros(f"state/{name}", *shape, dtype=_DTYPES[cfg.dtype], episodic=cfg.episodic)
                self.add(name, wp.to_torch(self.arrays.add(name, array)))
