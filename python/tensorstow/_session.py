"""Sessions: named variables, and their checkpoints."""

import itertools
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import NamedTuple, Self

from . import _core
from ._arguments import (
    HOST,
    DeviceName,
    FilePath,
    Memory,
    Size,
    to_array,
    to_device,
    to_limit,
    to_memory,
    to_path,
    to_text,
)
from ._runtime import Budget, Runtime, default_runtime
from ._variable import Layout, Variable, to_type

# Far from the ids that C code in the same process is likely to choose.
_ids = itertools.count(1 << 48)


class Checkpoint(NamedTuple):
    """What was loaded or saved."""

    tensors: int
    bytes: int
    files: int
    metadata: dict[str, str]


class Session(MutableMapping[str, Variable]):
    """Variables by name, in a device's own pool. Thread-safe.

    `session[name] = array` copies an array in. The session ends with `close`, a `with` block or
    its last reference. Variables that are still held, here or through DLPack, outlive it.
    """

    def __init__(
        self,
        device: DeviceName = "cpu",
        *,
        budget: Size | None = None,
        runtime: Runtime = default_runtime,
    ) -> None:
        self.id = next(_ids)
        self._device = to_device(device)
        self._handle = _core.create_session(
            runtime._handle, self.id, self._device, to_limit(budget)
        )
        self._close = weakref.finalize(self, _core.remove_session, runtime._handle, self.id)
        # An exit handler may yet save it.
        self._close.atexit = False  # type: ignore[misc]
        self._transposed: set[str] = set()  # A square one keeps its form.
        # Other libraries' kernels may be at work on the variables.
        self._settle: Callable[[], None] = (
            (lambda: None) if self._device == HOST else runtime.pool(device)._handle.synchronize
        )

    # A mapping's would compare handles, which are new at each look-up.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def budget(self) -> Budget:
        """The session's own limit, beside its device's, and how much of it is spent."""
        return Budget._of(*self._handle.budget())

    def _wrap(self, handle: _core.Variable) -> Variable:
        return Variable(handle, self._device, self._settle, self._transposed)

    def __getitem__(self, name: str) -> Variable:
        if not isinstance(name, str):
            raise KeyError(name)
        return self._wrap(self._handle.find(to_text(name)))

    def __setitem__(self, name: str, array: object) -> None:
        self.put(name, array)

    def __delitem__(self, name: str) -> None:
        self._handle.free(to_text(name))
        self._transposed.discard(name)

    def __iter__(self) -> Iterator[str]:
        return iter([self._wrap(handle).name for handle in self._handle.variables()])

    def __len__(self) -> int:
        return len(self._handle.variables())

    def clear(self) -> None:
        for name in self:
            del self[name]

    def assign(
        self,
        name: str,
        dtype: object,
        shape: Iterable[int],
        *,
        layout: Layout = "plain",
        memory: Memory = "device",
    ) -> Variable:
        """Makes this form the name's current one. A new one is zeroed."""
        form = to_type(dtype), _integers(shape), to_text(layout)
        return self._wrap(self._handle.assign(to_text(name), *form, to_memory(memory)))

    def put(
        self, name: str, array: object, *, layout: Layout = "plain", memory: Memory = "device"
    ) -> Variable:
        """Assigns the form of an array on the host, and copies the array in."""
        if layout.endswith("c"):
            raise ValueError("for a blocked layout, put the array as NCHW and convert it")
        self._settle()
        return self._wrap(
            self._handle.put(to_text(name), to_array(array), to_text(layout), to_memory(memory))
        )

    def bind(self, name: str, array: object) -> Variable:
        """Makes a writable, contiguous array's own memory a variable, and keeps the array alive."""
        array = to_array(array, may_copy=False)
        return self._wrap(self._handle.bind(to_text(name), array, self._device))

    def relabel(self, name: str, shape: Iterable[int], *, layout: Layout = "plain") -> Variable:
        """Gives the same bytes another shape or layout."""
        form = to_type(self[name].dtype), _integers(shape), to_text(layout)
        return self._wrap(self._handle.relabel(name, *form))

    def convert(
        self,
        name: str,
        *,
        axes: Iterable[int] | None = None,
        layout: Layout | None = None,
        dtype: object = None,
    ) -> Variable:
        """Transposes, lays out and casts the stored bytes, once, in that order."""
        self._settle()
        steps = (
            None if axes is None else _integers(axes),
            to_text(layout or ""),
            "" if dtype is None else to_type(dtype),
        )
        handle = self._handle.convert(to_text(name), *steps)
        if axes is not None:
            self._transposed.add(name)
        return self._wrap(handle)

    def derive(self, name: str, source: str, dtype: object) -> Variable:
        """Fills `name` with `source` cast to `dtype`, the first time only."""
        self._settle()
        return self._wrap(self._handle.derive(to_text(name), to_text(source), to_type(dtype)))

    def load(self, path: FilePath, *, memory: Memory = "device") -> Checkpoint:
        """Reads a safetensors file, an index or a folder. Ctrl-C ends it."""
        self._settle()
        return Checkpoint(*self._handle.load(to_path(path), to_memory(memory)))

    def save(
        self,
        path: FilePath,
        *,
        names: Iterable[str] | None = None,
        metadata: Mapping[str, str] | None = None,
        max_shard_size: Size | None = None,
    ) -> Checkpoint:
        """Writes a safetensors file, or shards to a folder or an index. Ctrl-C ends it."""
        if isinstance(names, str):
            raise TypeError("names is a list of names, not one")
        chosen = None if names is None else list(map(to_text, names))
        for name in chosen or ():
            self._handle.find(name)  # So that a KeyError is not taken for a missing file.
        entries = [(to_text(key), to_text(value)) for key, value in (metadata or {}).items()]
        self._settle()
        saved = self._handle.save(to_path(path), chosen, entries, to_limit(max_shard_size))
        return Checkpoint(*saved)


def _integers(values: Iterable[int]) -> list[int]:
    return list(map(operator.index, values))
