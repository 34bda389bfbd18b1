"""Observation terms that run over a camera's pixels: the segments that they choose, and the picture that they make."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import warp as wp

from warpenv.core.config import duplicate
from warpenv.managers.context import Context
from warpenv.sensors import DepthCameraCfg, Images


def chooses_segments(cfg: Any) -> bool:
    """Whether a term's function takes a camera and an array `segments`."""
    types = getattr(getattr(cfg, "func", None), "input_types", {})
    return Images in types.values() and hasattr(types.get("segments"), "ndim")


def with_segment_table(cfg: Any, context: Context) -> Any:
    """A copy of such a config, in which `segments` says for each id whether the names or patterns select it."""
    if not (cameras := context.providers.get(Images)):
        return cfg  # Binding the term says that the task has no camera.
    if "segments" not in cfg.params:
        raise TypeError('The keyword segments= is missing. It takes names such as "cube" or "robot/.*_finger".')
    camera, twin = next(iter(cameras.values())), duplicate(cfg)
    chosen = np.isin(range(len(camera.segment_names)), camera.find_segments(cfg.params["segments"])[0])
    twin.params["segments"] = wp.array(chosen, dtype=bool, device=str(context.code.device))
    return twin


def picture_size(terms: Iterable[Any], context: Context) -> tuple[int, int] | None:
    """(height, width), if the terms of a group are the channels of one picture."""
    terms = list(terms)
    sizes = {_rectangle(term) for term in terms}
    if len(sizes) != 1 or None in sizes:
        return None
    cameras = [context.env.cfg.sensors[term.params[name]] for term in terms for name in _cameras_of(term)]
    # Stored policies take several images of such cameras as one flat row.
    return None if len(terms) > 1 and all(type(cfg) is DepthCameraCfg for cfg in cameras) else sizes.pop()


def _cameras_of(term: Any) -> list[str]:
    return [name for name, kind in term.cfg.func.input_types.items() if kind is Images]


def _rectangle(term: Any) -> tuple[int, int] | None:
    """How many rows and columns a term's pixels have, if they are the same columns of each row, row by row."""
    if term.kind != "pixel":
        return None
    rows, columns = (dict.fromkeys(part) for part in zip(*(name.split(",") for name in term.names), strict=True))
    is_whole = term.names == [f"{row},{column}" for row in rows for column in columns]
    return (len(rows), len(columns)) if is_whole else None
