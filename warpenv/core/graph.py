"""CUDA streams and graphs that hold torch operations and Warp kernels together."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import warp as wp


def is_capturing() -> bool:
    """Whether torch's current stream is being recorded into a CUDA graph."""
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def refuse_capture(what: str, advice: str) -> None:
    if is_capturing():
        raise RuntimeError(f"{what} cannot be recorded in a CUDA graph. {advice}")


def capture_unsafe[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that a graph cannot replay, so that it raises by name under capture."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        refuse_capture(function.__qualname__, "Call it outside the capture.")
        return function(*args, **kwargs)

    return guarded


@functools.cache
def _wrapped(index: int, handle: int) -> wp.Stream:
    return wp.stream_from_torch(torch.cuda.current_stream(index))


def current_stream(device: torch.device) -> wp.Stream | None:
    """Torch's current stream, for Warp. All of our launches go there, so the two never need to wait for each other."""
    if device.index is None:
        return None
    # torch.cuda.current_stream builds a Python object, which costs as much as a launch.
    return _wrapped(device.index, torch._C._cuda_getCurrentRawStream(device.index))


@contextlib.contextmanager
def on_torch_stream(device: torch.device, keep: list[Any]) -> Iterator[None]:
    """Send Warp's work to torch's stream. Under capture, what the graph must keep alive is appended to `keep`."""
    stream = current_stream(device)
    with contextlib.ExitStack() as stack:
        stack.enter_context(wp.ScopedStream(stream, sync_enter=False) if stream else wp.ScopedDevice("cpu"))
        if stream and is_capturing() and not stream.device.captures:
            keep.append(stack.enter_context(wp.ScopedCapture(stream=stream, external=True, force_module_load=False)))
        yield


def record(device: torch.device, work: Callable[[], None]) -> Callable[[], None]:
    """Capture `work` without running it, and return the function that replays it. A CPU just calls it."""
    if device.type == "cpu":
        return work
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream(device)
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        work()
    return graph.replay
