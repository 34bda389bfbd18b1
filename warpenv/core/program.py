"""A list of operations on all worlds, compiled to as few kernels and CUDA graphs as it allows.

A world belongs to a few neighbouring GPU threads, its lanes (on a CPU, to one). Inline operations see the world
as `w`, and their lane as `lane` of `lanes`. No world reads another's data, so any run of them is one kernel.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import warp as wp

from warpenv.core import graph
from warpenv.core.codegen import Code, block
from warpenv.core.launch import WorldLaunch


@dataclasses.dataclass(frozen=True)
class Inline:
    """Warp source for one world. With `width` 0 one lane runs it; otherwise all do, sharing that many elements."""

    source: str
    width: int = 0


@dataclasses.dataclass(frozen=True)
class Host:
    """A Python call that launches work of its own. If it is not `capturable`, it runs between graphs."""

    run: Callable[[], Any]
    name: str
    capturable: bool = True


Op = Inline | Host


def each(count: int, *lines: str) -> Inline:
    """Run `lines` for k = 0 .. count - 1, spread over the lanes."""
    return Inline(block(f"for k in range(lane, {count}, lanes)", *lines), count) if count else Inline("pass")


def when(condition: str, ops: Iterable[Op]) -> list[Op]:
    """Restrict the inline operations to the worlds where `condition` holds. They must not change it."""
    return [Inline(block(f"if {condition}", op.source), op.width) if isinstance(op, Inline) else op for op in ops]


@wp.func_native("""
#if defined(__CUDA_ARCH__)
__syncwarp();
#endif
""")
def _wait_for_lanes() -> None: ...


@wp.func_native("""
#if defined(__CUDA_ARCH__)
unsigned group = (0xffffffffu >> (32 - lanes)) << (threadIdx.x & 31 & ~(lanes - 1));
for (int gap = lanes / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(group, value, gap);
#endif
return value;
""")
def lane_sum(value: float, lanes: int) -> float:  # type: ignore[empty-body]
    """The sum of `value` over the lanes of a world."""


def _lanes(width: int) -> int:
    """Eight lanes hide the latency of a robot's few dozen joints; more only pay off for histories and images."""
    return 32 if width > 128 else min(8, 1 << (max(width, 1) - 1).bit_length())


class Program:
    """Runs its operations in order on each call. After `capture`, it does so by replaying graphs."""

    def __init__(self, name: str, code: Code, ops: Sequence[Op]) -> None:
        self._name = name
        self._code = code
        self._keep: list[Any] = []
        self._replays: list[Callable[[], None]] = []
        fuse = functools.cache(self._compile)  # The physics steps of one env step share a kernel.
        self.calls: list[Host] = []
        for kind, group in itertools.groupby(ops, type):
            run: Any = tuple(group)
            self.calls += [fuse(run)] if kind is Inline else run
        self.capturable = all(call.capturable for call in self.calls)

    def __call__(self) -> None:
        if self._replays and not graph.is_capturing():
            for replay in self._replays:
                replay()
        else:
            self._run(self.calls)

    def warm_up(self) -> None:
        """Run all that a graph would hold, so that nothing compiles or sets itself up during capture."""
        self._run([call for call in self.calls if call.capturable])

    def capture(self) -> None:
        """Record each run of capturable operations as one graph. Nothing is executed."""
        for capturable, calls in itertools.groupby(self.calls, lambda call: call.capturable):
            work = functools.partial(self._run, list(calls))
            self._replays.append(graph.record(self._code.device, work) if capturable else work)

    def _run(self, calls: Sequence[Host]) -> None:
        capturing = graph.is_capturing()
        if capturing and (eager := [call.name for call in calls if not call.capturable]):
            graph.refuse_capture(eager[0], "Declare capture=True on it if it reads only tensors.")
        with graph.on_torch_stream(self._code.device, self._keep):
            for call in calls:
                try:
                    call.run()
                except Exception as error:
                    error.add_note(f"while {'capturing' if capturing else 'running'} {call.name}")
                    raise

    def _compile(self, ops: Sequence[Inline]) -> Host:
        code = self._code
        lanes = _lanes(max(op.width for op in ops)) if code.device.type == "cuda" else 1
        lines = [f"lanes = {lanes}", "lane = wp.tid() % lanes", "w = first + wp.tid() // lanes"]
        for shared, run in itertools.groupby(ops, lambda op: op.width > 0):
            sources = [op.source for op in run]
            for source in sources if shared else [block("if lane == 0", *sources)]:
                lines += [source, code.call(_wait_for_lanes)]
        kernel, args = code.kernel(self._name, "\n".join(lines))
        launch = WorldLaunch(kernel, code.worlds, args, str(code.device), lanes=lanes, block_dim=128)
        return Host(launch, f"a {self._name} kernel")
