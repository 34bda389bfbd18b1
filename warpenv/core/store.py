"""The register of everything that a world remembers, so that no reset or snapshot can miss a buffer."""

from typing import Any

import warp as wp

from warpenv.core.codegen import Code, block
from warpenv.core.program import Op, each
from warpenv.core.view import warp_device

_THREADS = 16
_ZEROS = {wp.bool: "False", wp.int32: "0", wp.float32: "0.0"}


class Store:
    """Arrays whose first dimension is the world, by name."""

    def __init__(self, code: Code) -> None:
        self.arrays: dict[str, wp.array] = {}
        self._code = code
        self._episodic: list[wp.array] = []

    def zeros(self, name: str, *shape: int, dtype: Any = float, episodic: bool = True) -> wp.array:
        """Allocate and register an array of shape (worlds, *shape)."""
        array = wp.zeros((self._code.worlds, *shape), dtype=dtype, device=warp_device(self._code.device))
        return self.add(name, array, episodic=episodic)

    def add(self, name: str, array: wp.array, *, episodic: bool) -> wp.array:
        """Register an array. A reset zeroes the world's row of an episodic one."""
        if array.size:
            self.arrays[name] = array
            if episodic:
                self.zero_on_reset(array)
        return array

    def zero_on_reset(self, array: wp.array) -> None:
        """Have a reset zero the world's row of a registered array, or of a view of some of its columns."""
        self._episodic.append(array if array.ndim == 2 else array.reshape((self._code.worlds, -1)))

    def clear(self) -> list[Op]:
        """One operation for all the arrays, since the worlds that go on should pass it with a single test."""
        code, loops = self._code, []
        for array in self._episodic:
            zero = _ZEROS.get(array.dtype) or code.call(array.dtype)
            loops.append(
                block(f"for column in range(k, {array.shape[1]}, {_THREADS})", f"{code.at(array, 'column')} = {zero}")
            )
        return [each(_THREADS, *loops)]
