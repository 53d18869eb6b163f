"""Variables, and how other libraries see them."""

import copy as copying
import importlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _core
from ._arguments import HOST, device_name, to_array

Layout: TypeAlias = Literal["plain", "NCHW", "NHWC", "NCHW8c", "NCHW16c"]

_DLPACK_CPU = (1, 0)
_DLPACK_CUDA = 2
# From safetensors' names to those of NumPy and PyTorch.
_DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F4": "float4_e2m1fn",
}
_TYPES = {name: stored for stored, common in _DTYPES.items() for name in (stored, common)}


def to_type(dtype: object) -> str:
    """Takes "float32", "F32", or a type of NumPy's or PyTorch's."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in _TYPES:
        raise ValueError(f"{dtype!r} is not one of {', '.join(_DTYPES.values())}")
    return _TYPES[name]


class Form(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    layout: str


class Variable:
    """A handle that keeps a variable's bytes. `from_dlpack` of any library shares them.

    `dtype`, `shape` and `layout` are of the stored bytes, which is what DLPack gives. After a
    conversion, `read`, `write` and checkpoints keep the `original` form.
    """

    def __init__(
        self, handle: _core.Variable, device: int, settle: Callable[[], None], transposed: set[str]
    ) -> None:
        name, stored, original, self.nbytes, on_host, self.address = handle.info()
        self.name = name.decode(errors="surrogateescape")
        (self.dtype, self.shape, self.layout), self.original = (
            Form(_DTYPES[dtype], tuple(shape), layout)
            for dtype, shape, layout in (stored, original)
        )
        self._handle = handle
        self._device = HOST if on_host else device
        self._settle = settle
        self._converted = self.name in transposed or stored != original
        self._read_only = False

    def __repr__(self) -> str:
        return f"<Variable {self.name!r}: {self.dtype}{list(self.shape)} on {self.device}>"

    @property
    def device(self) -> str:
        return device_name(self._device)

    def read(self) -> bytearray:
        """A copy of the bytes, on the host, once the device's work is done."""
        self._settle()
        return self._handle.read()

    def write(self, array: object) -> None:
        """Copies in an array on the host, of the same type and shape."""
        if self._read_only:
            raise ValueError(f"this handle to {self.name!r} is read-only")
        self._settle()
        self._handle.write(to_array(array))

    def read_only(self) -> "Variable":
        """A handle to the same bytes that tells other libraries not to write."""
        view = copying.copy(self)
        view._read_only = True
        return view

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        """Without this, NumPy would wrap the handle itself in an array of objects."""
        numpy = importlib.import_module("numpy")
        options = {} if copy is None else {"copy": copy}
        return numpy.asarray(numpy.from_dlpack(self), dtype, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU if self._device == HOST else (_DLPACK_CUDA, self._device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Tensorstow's writes are done when they return, so `stream` has nothing to wait for."""
        here = self.__dlpack_device__()
        target = here if dl_device is None else tuple(dl_device)
        if target == _DLPACK_CPU and stream not in (None, -1):
            raise ValueError("the CPU has no streams")
        if stream is not None and (stream == 0 or stream < -1):
            raise ValueError(f"DLPack does not allow the stream {stream}")
        if target != here and copy is False:
            raise BufferError(f"{self.name!r} is on {self.device}, so that needs a copy")
        copied = bool(copy) or target != here
        if copied and target != _DLPACK_CPU:
            raise BufferError("a copy can only be made to the CPU")
        if copied and here != _DLPACK_CPU and self._converted:
            raise BufferError("a converted variable cannot be copied from a GPU: use read()")
        versioned = max_version is not None and max_version[0] >= 1
        read_only = self._read_only and not copied
        if read_only and not versioned:
            raise BufferError("DLPack before 1.0 cannot mark a tensor as read-only")
        if copied:
            self._settle()
        return self._handle.export(self._device, versioned, read_only, copied)
