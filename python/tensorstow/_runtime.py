"""Runtimes: devices, with their budgets and pools."""

import os
from contextlib import AbstractContextManager
from typing import NamedTuple

from . import _core
from ._arguments import (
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
        self._handle = _core.create_runtime(host, device, simulated_devices)

    def device_count(self) -> int:
        """How many GPUs there are: zero on a machine with no CUDA driver."""
        return self._handle.device_count()

    def budget(self, device: DeviceName = "cpu") -> Budget:
        """A device's limit, and how much of it is spent."""
        return Budget._of(*self._handle.budget(to_device(device)))

    def set_budget(self, limit: Size | None, device: DeviceName = "cpu") -> None:
        """Gives back free memory as needed, and raises MemoryError if more stays in use."""
        self._handle.set_budget(to_device(device), UNLIMITED if limit is None else to_bytes(limit))

    def pool(self, device: DeviceName = "cpu", memory: Memory = "device") -> Pool:
        """The device's own pool, which the frameworks and variables use."""
        return Pool(_core.open_pool(self._handle, to_device(device), to_memory(memory), False))

    def create_pool(self, device: DeviceName = "cpu", memory: Memory = "device") -> Pool:
        """A further pool under the same budget, with its own statistics and sleep."""
        return Pool(_core.open_pool(self._handle, to_device(device), to_memory(memory), True))

    def stats(self, device: DeviceName = "cpu", memory: Memory = "device") -> Stats:
        """The counts of the device's own pool."""
        return self.pool(device, memory).stats()

    def trace(self, path: FilePath, device: DeviceName = "cpu") -> AbstractContextManager[None]:
        """Records what a `with` block allocates from the device's own pool."""
        return self.pool(device).trace(path)

    def trim(self) -> int:
        """Returns the free memory of every device's own pools, and reports how many bytes went."""
        return self._handle.trim()


def _shared_runtime() -> Runtime:
    runtime = Runtime.__new__(Runtime)
    runtime._handle = _core.default_runtime()
    if limit := os.environ.get("TENSORSTOW_BUDGET"):
        try:
            runtime.set_budget(limit)
        except ValueError as error:
            raise ValueError(f"TENSORSTOW_BUDGET: {error}") from None
    return runtime


default_runtime = _shared_runtime()
