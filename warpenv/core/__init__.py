"""What every other layer stands on: selection, masked writes, random streams, generated kernels and graphs."""

from warpenv.core.graph import capture_unsafe
from warpenv.core.selection import resolve_1d_mask, resolve_ids
from warpenv.core.view import View

__all__ = ["View", "capture_unsafe", "resolve_1d_mask", "resolve_ids"]
