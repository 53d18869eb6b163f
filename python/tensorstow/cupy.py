"""Makes CuPy take its device and pinned memory from Tensorstow."""

import copy
import functools
import importlib
import sys
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

from . import _core
from ._runtime import Runtime, default_runtime

__all__ = ["install", "uninstall"]

_LEGACY_STREAMS = (0, 1)
_CUDA_ERROR_MEMORY_ALLOCATION = 2
# Following a stream keeps it alive, so only the latest are followed without a block to show for it.
_MAX_IDLE_STREAMS = 64

_undo: Callable[[], None] | None = None
# The memory of graphs that have nowhere to keep it.
_kept_captures: list["_Capture"] = []


def install(runtime: Runtime = default_runtime) -> None:
    """Takes the place of CuPy's two memory pools. Arrays that exist already stay where they are.

    A block is ordered by the stream that was current when it was allocated, as in CuPy's own pool.
    No device is opened before its first array.
    """
    global _undo
    cupy = importlib.import_module("cupy")
    uninstall()
    cuda = cupy.cuda
    adaptor = _Adaptor(cuda, runtime)
    streams = cuda.stream._BaseStream
    allocator, begin, end = cuda.get_allocator(), streams.begin_capture, streams.end_capture

    def undo() -> None:
        cuda.set_allocator(allocator)
        cuda.set_pinned_memory_allocator(cupy.get_default_pinned_memory_pool().malloc)
        streams.begin_capture, streams.end_capture = begin, end

    cuda.set_allocator(adaptor.allocate)
    cuda.set_pinned_memory_allocator(adaptor.allocate_pinned)
    streams.begin_capture = functools.partialmethod(_begin_capture, adaptor, begin)
    streams.end_capture = functools.partialmethod(_end_capture, adaptor, end)
    _undo = undo


def uninstall() -> None:
    """Gives new arrays back to CuPy's pools. Those in Tensorstow's stay valid."""
    global _undo
    if _undo is not None:
        _undo()
        _undo = None


class _Capture(NamedTuple):
    pool: _core.Pool
    memory: _core.Capture
    freed: list["_RawBlock"]


class _Adaptor:
    def __init__(self, cuda: Any, runtime: Runtime) -> None:
        self.cuda = cuda
        self.pool = functools.cache(lambda device, kind: runtime.pool(device, kind)._handle)
        self.streams: dict[tuple[int, int], _core.Stream] = {}  # Oldest first.
        self.captures: dict[int, _Capture] = {}

    def allocate(self, size: int) -> Any:
        cuda = self.cuda
        device = cuda.runtime.getDevice()
        stream = cuda.get_current_stream(device)
        try:
            followed = self.streams.get((device, stream.ptr)) or self.follow(device, stream)
            block = followed.allocate(size) if followed else _RawBlock(self, device, stream, size)
        except MemoryError as cause:
            # CuPy's own code catches this type.
            error = cuda.memory.OutOfMemoryError(size, -1)
            error.args = cause.args
            raise error from None
        return cuda.MemoryPointer(cuda.UnownedMemory(block.address, size, block, device), 0)

    def follow(self, device: int, stream: Any) -> _core.Stream | None:
        """None for the per-thread stream and other libraries', which may end at any time."""
        owned = isinstance(stream, self.cuda.Stream) and stream.device_id >= 0
        if not owned and stream.ptr not in _LEGACY_STREAMS:
            return None
        followed = _core.Stream(self.pool(device, "device"), stream.ptr, stream)
        self.streams[device, stream.ptr] = followed
        for key in list(self.streams)[:-_MAX_IDLE_STREAMS]:
            self.streams.pop(key, None)
        return followed

    def allocate_pinned(self, size: int) -> Any:
        """CuPy itself keeps a pinned block until its copies are done."""
        cuda = self.cuda
        try:
            block = self.pool(cuda.runtime.getDevice(), "pinned").allocate(size, 0)
        except MemoryError as cause:
            # On this error CuPy copies without pinned memory.
            raise cuda.runtime.CUDARuntimeError(_CUDA_ERROR_MEMORY_ALLOCATION) from cause
        memory = SimpleNamespace(ptr=block.address, size=size, block=block)
        return cuda.PinnedMemoryPointer(memory, 0)


class _RawBlock:
    """A block on a stream whose handle is only known to be good while it is current."""

    address = 0

    def __init__(self, adaptor: _Adaptor, device: int, stream: Any, size: int) -> None:
        self._adaptor = adaptor
        self._device = device
        self._stream = stream
        self._thread = threading.current_thread()
        self._block = adaptor.pool(device, "device").allocate_async(size, stream.ptr)
        self.address = self._block.address

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self.address == 0 or is_finalizing():
            return
        cuda = self._adaptor.cuda
        if (
            threading.current_thread() is self._thread
            and cuda.get_current_stream(self._device) is self._stream
        ):
            self._adaptor.pool(self._device, "device").free_async(self._block, self._stream.ptr)
        elif self._adaptor.captures:
            # Waiting for the device would fail the capture, whose graph may use the block.
            heir = copy.copy(self)
            for capture in list(self._adaptor.captures.values()):
                capture.freed.append(heir)
        else:
            cuda.Device(self._device).synchronize()


def _begin_capture(
    stream: Any, adaptor: _Adaptor, begin: Callable[..., None], *args: Any, **options: Any
) -> None:
    if stream.ptr in adaptor.captures or stream.ptr in _LEGACY_STREAMS:
        begin(stream, *args, **options)  # Which refuses.
        return
    device = stream.device_id if stream.device_id >= 0 else adaptor.cuda.runtime.getDevice()
    pool = adaptor.pool(device, "device")
    capture = pool.begin_capture(stream.ptr)
    try:
        begin(stream, *args, **options)
    except BaseException:
        pool.end_capture(capture)
        raise
    adaptor.captures[stream.ptr] = _Capture(pool, capture, [])


def _end_capture(stream: Any, adaptor: _Adaptor, end: Callable[[Any], Any]) -> Any:
    capture = adaptor.captures.pop(stream.ptr, None)
    if capture is None:
        return end(stream)
    try:
        graph = end(stream)
    finally:
        capture.pool.end_capture(capture.memory)
    # A graph takes no attributes and no weak references, but may have a list that lives with it.
    keeper = getattr(graph, "host_funcargs", None)
    (keeper if isinstance(keeper, list) else _kept_captures).append(capture)
    return graph
