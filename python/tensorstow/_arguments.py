"""How sizes, devices, kinds of memory, streams, paths and arrays are written."""

import operator
import os
import re
import sys
from typing import Any, Literal, SupportsIndex, TypeAlias, get_args

from . import _core

Size: TypeAlias = SupportsIndex | str
DeviceName: TypeAlias = str | int
Memory: TypeAlias = Literal["host", "pinned", "device", "remote", "objects"]
FilePath: TypeAlias = str | os.PathLike[str]

HOST = -1
UNLIMITED = 2**64 - 1
_MEMORIES = get_args(Memory)  # In the order of ts_memory.


def to_bytes(size: Size) -> int:
    if isinstance(size, str):
        return _core.parse_size(to_text(size))
    count = operator.index(size)
    if not 0 <= count < 2**63:
        raise ValueError(f"{count} is not a size from 0 to 2**63 - 1")
    return count


def to_limit(budget: Size | None) -> int:
    """For options in which zero means no limit. One byte holds nothing either."""
    return 0 if budget is None else max(to_bytes(budget), 1)


def to_text(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{text!r} is not a string")
    if "\0" in text:
        raise ValueError(f"{text!r} has a null character")
    return text


def to_device(device: DeviceName) -> int:
    """Goes by the text, so that a torch.device will do."""
    if device == "cpu" or str(device) == "cpu":
        return HOST
    if match := re.fullmatch(r"cuda|(?:cuda:)?([0-9]{1,9})", str(device)):
        return int(match[1] or 0)
    raise ValueError(f"{device!r} is not 'cpu', 'cuda:N' or a CUDA ordinal")


def device_name(device: int) -> str:
    return "cpu" if device == HOST else f"cuda:{device}"


def to_memory(memory: Memory) -> int:
    if memory not in _MEMORIES:
        raise ValueError(f"{memory!r} is not one of {', '.join(_MEMORIES)}")
    return _MEMORIES.index(memory)


def to_stream(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


def to_path(path: FilePath) -> bytes:
    return os.fsencode(to_text(os.fsdecode(path)))


def to_array(array: Any, *, may_copy: bool = True) -> Any:
    """An array whose bytes are its values. DLPack and buffers drop masks and pending signs."""
    if (masks := sys.modules.get("numpy.ma")) and masks.is_masked(array):
        raise ValueError("the array has masked values: fill them first")
    if hasattr(array, "resolve_conj") and (array.is_conj() or array.is_neg()):
        if not may_copy:
            raise ValueError("the tensor is a conjugated or negated view of its memory")
        return array.resolve_conj().resolve_neg()
    return array
