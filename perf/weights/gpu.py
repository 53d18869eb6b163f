"""The `safetensors` package's way onto a GPU, and the speed of a bare copy."""

import ctypes
import importlib
import importlib.util
import time
from pathlib import Path

from safetensors import safe_open


class Gpu:
    """Device 0, through the driver. Raises OSError if there is none."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        device, context = ctypes.c_int(), ctypes.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", ctypes.byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self._call("cuCtxSetCurrent", context)
        self.has_torch = bool(
            importlib.util.find_spec("torch")
            and importlib.import_module("torch").cuda.is_available()
        )

    def _call(self, symbol: str, *arguments: object) -> None:
        if result := getattr(self._driver, symbol)(*arguments):
            raise OSError(f"{symbol} failed with error {result}")

    def _allocate(self, size: int) -> ctypes.c_uint64:
        block = ctypes.c_uint64()
        self._call("cuMemAlloc_v2", ctypes.byref(block), ctypes.c_size_t(size))
        return block

    def numpy_seconds(self, path: Path) -> float:
        blocks = []
        start = time.perf_counter()
        with safe_open(path, "numpy") as file:
            for name in file.offset_keys():
                array = file.get_tensor(name)
                blocks.append(self._allocate(max(array.nbytes, 1)))
                source = ctypes.c_void_p(array.ctypes.data)
                self._call("cuMemcpyHtoD_v2", blocks[-1], source, ctypes.c_size_t(array.nbytes))
        self._call("cuCtxSynchronize")
        seconds = time.perf_counter() - start
        for block in blocks:
            self._call("cuMemFree_v2", block)
        return seconds

    def torch_seconds(self, path: Path) -> float:
        torch = importlib.import_module("torch")
        load_file = importlib.import_module("safetensors.torch").load_file
        start = time.perf_counter()
        tensors = load_file(path, device="cuda:0")
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        del tensors
        torch.cuda.empty_cache()
        return seconds

    def copy_seconds(self, size: int) -> float:
        """The time for that many bytes from pinned memory."""
        piece = 256 << 20
        pinned, block = ctypes.c_void_p(), self._allocate(piece)
        self._call("cuMemHostAlloc", ctypes.byref(pinned), ctypes.c_size_t(piece), 0)
        start = time.perf_counter()
        for done in range(0, size, piece):
            self._call("cuMemcpyHtoD_v2", block, pinned, ctypes.c_size_t(min(piece, size - done)))
        self._call("cuCtxSynchronize")
        seconds = time.perf_counter() - start
        self._call("cuMemFreeHost", pinned)
        self._call("cuMemFree_v2", block)
        return seconds
