"""Importing Newton makes many lasting objects, which Python's collector would scan over and over."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # This pair moves all objects to the oldest generation without a scan.
        gc.unfreeze()
        if was_enabled:
            gc.enable()
