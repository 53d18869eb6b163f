"""Runtimes: devices, with their budgets and pools."""

import importlib
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from . import _core
from ._arguments import (
    HOST,
    UNLIMITED,
    DeviceName,
    FilePath,
    Memory,
    Size,
    to_bytes,
    to_device,
    to_limit,
    to_memory,
)
from ._pool import Pool, Stats


class Budget(NamedTuple):
    """The bytes that a device's pools, or a session's variables, hold. No limit is None."""

    limit: int | None
    used: int
    peak: int

    @classmethod
    def _of(cls, limit: int, used: int, peak: int) -> "Budget":
        return cls(None if limit == UNLIMITED else limit, used, peak)


class Runtime:
    """Devices with budgets and pools of their own, apart from those that the frameworks share.

    A budget is for the host, pinned memory included, or for each GPU. With `simulated_devices`,
    that many simulated GPUs stand in for the machine's.
    """

    def __init__(
        self,
        *,
        host_budget: Size | None = None,
        device_budget: Size | None = None,
        simulated_devices: int = 0,
    ) -> None:
        host, device = to_limit(host_budget), to_limit(device_budget)
        self._adopt(_core.create_runtime(host, device, simulated_devices))

    def _adopt(self, handle: _core.Runtime) -> None:
        self._handle = handle
        self._pools: dict[tuple[int, Memory], Pool] = {}
        # What waits for the first use of a GPU, since starting CUDA fixes CUDA_VISIBLE_DEVICES
        # and leaves forked children without it.
        self._deferred: list[Callable[[], None]] = []
        self._deferred_lock = threading.RLock()

    def _start_gpus(self) -> None:
        """Runs what was deferred. An action that fails is kept, and so fails the next use too."""
        with self._deferred_lock:
            actions, self._deferred = self._deferred, []
            try:
                while actions:
                    actions[0]()
                    del actions[0]
            finally:
                self._deferred += actions

    def _open(self, device: DeviceName) -> int:
        number = to_device(device)
        if number != HOST:
            self._start_gpus()
        return number

    def device_count(self) -> int:
        """How many GPUs there are: zero on a machine with no CUDA driver."""
        return self._handle.device_count()

    def budget(self, device: DeviceName = "cpu") -> Budget:
        """A device's limit, and how much of it is spent."""
        return Budget._of(*self._handle.budget(self._open(device)))

    def set_budget(self, limit: Size | None, device: DeviceName = "cpu") -> None:
        """Gives back free memory as needed, and raises MemoryError if more stays in use."""
        self._handle.set_budget(self._open(device), UNLIMITED if limit is None else to_bytes(limit))

    def pool(self, device: DeviceName = "cpu", memory: Memory = "device") -> Pool:
        """The device's own pool, which the frameworks and variables use."""
        number, kind = self._open(device), to_memory(memory)
        # All the names of a pool give one object, which knows whether it is recording.
        if number == HOST and memory == "device":
            memory = "host"
        key = (HOST if memory in ("host", "objects") else number, memory)
        opened = Pool(_core.open_pool(self._handle, number, kind, False))
        return self._pools.setdefault(key, opened)

    def create_pool(self, device: DeviceName = "cpu", memory: Memory = "device") -> Pool:
        """A further pool under the same budget, with its own statistics and sleep."""
        return Pool(_core.open_pool(self._handle, self._open(device), to_memory(memory), True))

    def stats(self, device: DeviceName = "cpu", memory: Memory = "device") -> Stats:
        """The counts of the device's own pool."""
        return self.pool(device, memory).stats()

    def trace(self, path: FilePath, device: DeviceName = "cpu") -> AbstractContextManager[None]:
        """Records what a `with` block allocates from the device's own pool."""
        return self.pool(device).trace(path)

    def trim(self) -> int:
        """Returns the free memory of every device's own pools, and reports how many bytes went."""
        return self._handle.trim()


def has_cuda_driver() -> bool:
    """Unlike counting the GPUs, it does not start CUDA."""
    try:
        importlib.import_module("ctypes").CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _shared_runtime() -> Runtime:
    runtime = Runtime.__new__(Runtime)
    runtime._adopt(_core.default_runtime())
    if limit := os.environ.get("TENSORSTOW_BUDGET"):
        try:
            runtime.set_budget(limit)
        except ValueError as error:
            raise ValueError(f"TENSORSTOW_BUDGET: {error}") from None
    return runtime


default_runtime = _shared_runtime()
