"""A list of operations on all worlds, compiled to as few kernels and CUDA graphs as it allows.

No world reads another's data, so any run of inline operations is one kernel. On CUDA a block of threads takes 16 or
more worlds through it, phase by phase. The operations of a phase lie side by side across the block, each with a
thread per world and element, so that different terms run in different warps at the same time. On a CPU a thread takes
one world through all of them.
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import warp as wp

from warpenv.core import graph, prefetch
from warpenv.core.codegen import Code, block, make_kernel
from warpenv.core.launch import WorldLaunch
from warpenv.core.source import define

THREADS = 256
"""In a CUDA block. A power of two."""

_PART = 2500
"""About so many characters of source make one function of a CPU kernel."""


@dataclasses.dataclass(frozen=True)
class Inline:
    """Warp source for world `w` and element `k` of `count`. The elements must not depend on each other."""

    source: str
    count: int = 1
    alongside: bool = False
    """Whether it may run in the same phase as the operation before it."""
    alone: bool = False
    """Whether it needs a phase of its own, even among operations that are declared to be independent."""


@dataclasses.dataclass(frozen=True)
class Host:
    """A Python call that launches work of its own. If it is not `capturable`, it runs between graphs."""

    run: Callable[[], Any]
    name: str
    capturable: bool = True


Op = Inline | Host


def each(count: int, *lines: str) -> Inline:
    return Inline("\n".join(lines), count)


def together[AnyOp: Op](ops: Iterable[AnyOp]) -> list[AnyOp]:
    """Declare that none of the inline operations reads what another writes, so that they make one phase."""
    ops = [op for op in ops if isinstance(op, Host) or op.count]
    shares = [not (isinstance(op, Inline) and op.alone) for op in ops]
    return [
        dataclasses.replace(op, alongside=n > 0 and shares[n - 1] and shares[n]) if isinstance(op, Inline) else op
        for n, op in enumerate(ops)
    ]


def apart(ops: Iterable[Op]) -> list[Op]:
    """Keep each operation out of the phases that `together` makes."""
    return [dataclasses.replace(op, alone=True) if isinstance(op, Inline) else op for op in ops]


def when(condition: str, ops: Iterable[Op]) -> list[Op]:
    """Restrict the inline operations to the worlds where `condition` holds. They must not change it."""
    return [
        dataclasses.replace(op, source=block(f"if {condition}", op.source)) if isinstance(op, Inline) else op
        for op in ops
    ]


@wp.func_native("""
#if defined(__CUDA_ARCH__)
__syncthreads();
#endif
""")
def end_phase() -> None:
    """Wait for all threads of the block."""


@wp.func_native('asm volatile("" : "+r"(value)); return value;')
def opaque(value: int) -> int:  # type: ignore[empty-body]
    """Hide a value from the compiler. Hiding a loop's counter keeps it from unrolling loops that mostly run once."""


@wp.func_native("__builtin_assume(value >= 0); return value;")
def natural(value: int) -> int:  # type: ignore[empty-body]
    """Say that an index is not negative. Warp otherwise tests for that at every use, which is much of the code."""


@wp.func_native("__builtin_assume(value >= 0 && value < count); return value;")
def below(value: int, count: int) -> int:  # type: ignore[empty-body]
    """Say that an index is in range, so that no function that gets it has to test that."""


def _phases(ops: Sequence[Inline]) -> list[list[Inline]]:
    """Group the operations. Lone ones without elements all fall to the same thread, so they need no barrier."""
    phases: list[list[Inline]] = []
    for op in ops:
        if op.alongside and phases:
            phases[-1].append(op)
        else:
            phases.append([op])
    merged = []
    for lone, run in itertools.groupby(phases, lambda phase: len(phase) == phase[0].count == 1):
        alike = list(run)
        merged += [[Inline("\n".join(phase[0].source for phase in alike))]] if lone else alike
    return merged


def _cuda_launch(name: str, code: Code, ops: Sequence[Inline]) -> WorldLaunch:
    lines = ["thread = wp.tid()"]  # Once only: each call is a 64-bit division.
    lines += [f"start = thread // {THREADS} * per_block", "span = wp.min(per_block, worlds - start)"]
    lines.append(code.call(prefetch.fetch, "chunks", "start"))
    hint = code.ref(natural)
    for phase in _phases(ops):
        taken = 0
        for op in phase:
            i = code.local()
            place = f"w = {hint}(start + {hint}({i}) // {op.count})\nk = {hint}({i} % {op.count})"
            advance = f"{i} = {code.call(opaque, i)} + {THREADS}"
            lines.append(f"{i} = (thread - {taken} * per_block) & {THREADS - 1}")
            lines.append(block(f"while {i} < span * {op.count}", place, op.source, advance))
            taken += op.count
        lines.append(code.call(end_phase))
    source = "\n".join(lines)
    parameters = {"first": int, "worlds": int, "per_block": int, "chunks": wp.array2d[wp.int64]}
    registers = 128 if len(ops) > 16 else 64  # Two blocks of a long kernel fit on a multiprocessor, or four short ones.
    (body,), namespace, given = code.link(source, in_registers=True)
    parameters["given"] = given._cls
    kernel = make_kernel(name, parameters, body, namespace, code.preamble, cuda_max_registers=registers)

    per_block = _worlds_per_block(code.worlds, max(op.count for op in ops))
    read = code.objects(re.sub(r"(?m)^ *arg_\d+\[[\w, +*]*\] = ", "", source)).values()
    fields = prefetch.fields_of(read)
    # Larger blocks mean a full GPU, which is short of bandwidth and not of warps to hide latency with.
    chunks = prefetch.plan([*read, *code.used()] if per_block <= 32 else [], fields, code.worlds, per_block)
    args = [code.worlds, per_block, wp.array(chunks, dtype=wp.int64, device=str(code.device)), given]
    return WorldLaunch(kernel, -(-code.worlds // per_block), args, str(code.device), lanes=THREADS, block_dim=THREADS)


def _cpu_launch(name: str, code: Code, ops: Sequence[Inline]) -> WorldLaunch:
    """The kernel calls a function for each few operations, as clang's time grows with the square of their size."""
    loops = [block(f"for k in range({op.count})", op.source) for op in ops]
    ends = itertools.accumulate(map(len, loops))
    parts = itertools.groupby(zip(ends, loops, strict=True), lambda pair: pair[0] // _PART)
    functions, givens = {}, {}
    for n, (_, part) in enumerate(parts):
        (body,), namespace, given = code.link("\n".join(["w = world", *(loop for _, loop in part)]), in_registers=False)
        functions[f"part_{n}"], givens[f"given_{n}"] = _routine(body, given._cls, tuple(namespace.items())), given
    calls = [f"{function}({given}, w, 0)" for function, given in zip(functions, givens, strict=True)]
    parameters = {"first": int} | {argument: given._cls for argument, given in givens.items()}
    kernel = make_kernel(name, parameters, "\n".join(["w = first + wp.tid()", *calls]), functions, code.preamble)
    return WorldLaunch(kernel, code.worlds, list(givens.values()), "cpu")


def in_lanes(code: Code, runs: Sequence[Sequence[Inline]], lanes: int, barrier: wp.Function) -> tuple[Any, list[Any]]:
    """For each run of operations, a function `(given, w, lane)` that some lanes of another kernel call together.

    Returns `given` and the functions. After each phase, the lanes call `barrier`.
    """
    bodies = []
    for ops in runs:
        lines = [f"w = {code.call(natural, 'world')}"]
        for phase in _phases([op for op in ops if op.count]):
            for op, taken in zip(phase, itertools.accumulate((op.count for op in phase), initial=0), strict=False):
                loop = f"for i in range((lane - {taken}) & {lanes - 1}, {op.count}, {lanes})"
                lines.append(block(loop, f"k = {code.call(natural, 'i')}", op.source))
            lines.append(code.call(barrier))
        bodies.append("\n".join(lines))
    bodies, namespace, given = code.link(*bodies, in_registers=lanes > 1)
    return given, [_routine(body, given._cls, tuple(namespace.items())) for body in bodies]


@functools.cache
def _routine(body: str, given: Any, namespace: tuple[tuple[str, Any], ...]) -> wp.Function:
    function = define("in_lanes", {"given": given, "world": int, "lane": int}, body, dict(namespace))
    return wp.func(function, inline=True, module="unique")


def _worlds_per_block(worlds: int, widest: int) -> int:
    """Few while all blocks can run at once, and more from there on. Images fill a block with only a few worlds."""
    return 4 if widest > 1024 else 16 if worlds <= 4096 else min(32 * -(-worlds // 16384), 128)


class Program:
    """Runs its operations in order on each call. After `capture`, it does so by replaying graphs."""

    def __init__(self, name: str, code: Code, ops: Sequence[Op]) -> None:
        self._name = name
        self._code = code
        self._keep: list[Any] = []
        self._replays: list[Callable[[], None]] = []
        fuse = functools.cache(self._compile)  # The physics steps of one env step share a kernel.
        self.calls: list[Host] = []
        for kind, group in itertools.groupby((op for op in ops if isinstance(op, Host) or op.count), type):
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
        launch = _cuda_launch if self._code.device.type == "cuda" else _cpu_launch
        return Host(launch(self._name, self._code, ops), f"a {self._name} kernel")
