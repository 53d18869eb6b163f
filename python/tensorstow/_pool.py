"""Pools, and their statistics."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from . import _core
from ._arguments import DeviceName, FilePath, Size, to_bytes, to_device, to_path, to_stream
from ._files import writable


class Stats(NamedTuple):
    """A pool's counts. Sizes are those of blocks, after rounding.

    Reserved bytes are held from the system and charged to the budget. They are live, cached for
    certain sizes or streams, spare in wholly free pages, or stranded in pages that are in use.
    """

    live_bytes: int
    peak_live_bytes: int
    live_blocks: int
    allocations: int
    refusals: int
    reserved_bytes: int
    peak_reserved_bytes: int
    cached_bytes: int
    spare_bytes: int
    stranded_bytes: int
    moved_bytes: int
    address_space_bytes: int
    backing_calls: int


class Pool:
    """One kind of memory on one device, from `pool` or `create_pool`. Thread-safe."""

    def __init__(self, handle: _core.Pool) -> None:
        self._handle = handle

    def allocate(self, size: Size, alignment: Size = 64) -> _core.Block:
        """Uninitialised bytes, ready for any stream. On the host, the block is a buffer.

        Raises:
            MemoryError: With what was asked for, and what holds the memory.
        """
        return self._handle.allocate(to_bytes(size), to_bytes(alignment))

    def stream(self, stream: object) -> _core.Stream:
        """Follows a stream of PyTorch's or CuPy's, which is kept alive while it has blocks.

        A handle as an integer will do too, if the stream outlives the result and its blocks.
        """
        return _core.Stream(self._handle, to_stream(stream), stream)

    def stats(self) -> Stats:
        return Stats(*self._handle.stats())

    def reset_peaks(self) -> None:
        """Lowers both peaks to the present values."""
        self._handle.reset_peaks()

    def largest_allocation(self) -> int:
        """The largest request that the budget and the layout allow now."""
        return self._handle.largest_allocation()

    def trim(self) -> int:
        """Returns free memory to the system, and reports how many bytes went."""
        return self._handle.trim()

    def start_trace(self) -> None:
        """Records the blocks allocated from now on. A pool makes one recording at a time."""
        with _recording_lock:
            if self in _recording:
                raise RuntimeError("this pool is recording a trace already")
            self._handle.start_trace()
            _recording.add(self)

    def stop_trace(self, path: FilePath | None) -> None:
        """Writes the recording, or drops it. If `path` cannot be written, recording goes on."""
        file = None if path is None else to_path(path)
        with _recording_lock:
            if file is None:
                self._handle.drop_trace()
            elif self in _recording:
                self._handle.stop_trace(file)
            else:
                raise RuntimeError("this pool is not recording a trace")
            _recording.discard(self)

    @contextlib.contextmanager
    def trace(self, path: FilePath) -> Iterator[None]:
        """Records a `with` block, for `replay` and `plan`, even if it ends in an exception."""
        path = writable(path)
        process = os.getpid()
        self.start_trace()
        try:
            yield
        finally:
            if os.getpid() == process:
                self.stop_trace(path)

    def sleep(self, *, keep_contents: bool = True) -> None:
        """Gives a GPU's physical memory back. Blocks keep their addresses, but cannot be used."""
        self._handle.sleep(keep_contents)

    def wake(self) -> None:
        """Puts memory behind every block again, or raises MemoryError and stays asleep."""
        self._handle.wake()

    def add_peer(self, device: DeviceName) -> None:
        """Lets another GPU read and write all blocks, present and future."""
        self._handle.add_peer(to_device(device))


_recording: weakref.WeakSet[Pool] = weakref.WeakSet()
_recording_lock = threading.RLock()


def _drop_parents_traces() -> None:
    """A forked worker would otherwise record for as long as it lives, and for nobody."""
    global _recording_lock
    _recording_lock = threading.RLock()
    for pool in list(_recording):
        pool.stop_trace(None)


os.register_at_fork(after_in_child=_drop_parents_traces)
