"""What the comparisons share: conversions by Tensorstow and by NumPy, and a file reader."""

import ctypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors

Array = Any
DTYPES = {
    "U8": np.uint8,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F32": np.float32,
    "F64": np.float64,
}


@dataclass(frozen=True)
class Conversion:
    """One of `to_axes` and `to_layout` at most, and then a cast. It starts plain, NCHW or NHWC."""

    dtype: str
    shape: tuple[int, ...]
    layout: str = "plain"
    to_axes: tuple[int, ...] | None = None
    to_layout: str | None = None
    to_dtype: str | None = None

    def view(self, array: Array) -> Array:
        """The result's elements in order, uncast. It copies only to pad channels."""
        if self.to_axes is not None:
            return array.transpose(self.to_axes)
        if self.to_layout is None:
            return array
        nchw = array.transpose(0, 3, 1, 2) if self.layout == "NHWC" else array
        if self.to_layout in ("NCHW", "NHWC"):
            return nchw if self.to_layout == "NCHW" else nchw.transpose(0, 2, 3, 1)
        block = int(self.to_layout[4:-1])
        if padding := -nchw.shape[1] % block:
            nchw = np.pad(nchw, [(0, 0), (0, padding), (0, 0), (0, 0)])
        n, c, h, w = nchw.shape
        return nchw.reshape(n, c // block, block, h, w).transpose(0, 1, 3, 4, 2)

    def output(self, array: Array) -> Array:
        return np.empty(self.view(array).shape, DTYPES[self.to_dtype or self.dtype])

    def with_numpy(self, array: Array, out: Array) -> None:
        with np.errstate(all="ignore"):
            np.copyto(out, self.view(array), casting="unsafe")


class _Job(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_char_p),
        ("layout", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int64),
        ("to_axes", ctypes.POINTER(ctypes.c_int64)),
        ("to_layout", ctypes.c_char_p),
        ("to_type", ctypes.c_char_p),
    )


def _start(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


class Probe:
    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path.absolute()))
        self._library.ProbeConvert.restype = ctypes.c_bool
        self._library.ProbeRead.restype = ctypes.c_double

    def convert(self, conversion: Conversion, array: Array, out: Array) -> None:
        numbers = ctypes.c_int64 * len(conversion.shape)
        job = _Job(
            conversion.dtype.encode(),
            conversion.layout.encode(),
            numbers(*conversion.shape),
            len(conversion.shape),
            numbers(*conversion.to_axes) if conversion.to_axes else None,
            conversion.to_layout.encode() if conversion.to_layout else None,
            conversion.to_dtype.encode() if conversion.to_dtype else None,
        )
        sizes = [ctypes.c_size_t(each.nbytes) for each in (array, out)]
        if not self._library.ProbeConvert(
            ctypes.byref(job), _start(array), sizes[0], _start(out), sizes[1]
        ):
            raise RuntimeError(f"{conversion} failed")

    def copy(self, array: Array, out: Array) -> None:
        self._library.ProbeCopy(_start(array), _start(out), ctypes.c_int64(array.nbytes))

    def read_seconds(self, path: Path, threads: int, piece: int) -> float:
        seconds = float(self._library.ProbeRead(bytes(path), threads, ctypes.c_int64(piece)))
        if seconds < 0:
            raise OSError(f"cannot read {path}")
        return seconds


def read_tensors(*files: Path) -> dict[str, Any]:
    """Each tensor's dtype, shape and bytes, as the `safetensors` package reads them."""
    return dict(row for file in files for row in safetensors.deserialize(file.read_bytes()))
