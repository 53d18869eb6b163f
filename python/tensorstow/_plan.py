"""Planning of files and of arrays."""

import functools
import json
import math
import operator
import tempfile
import time
from array import array
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import (
    Any,
    Literal,
    NamedTuple,
    Required,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    Unpack,
    cast,
    overload,
)

from . import _command, _core
from ._arguments import FilePath, Size, to_array, to_bytes
from ._command import Dims

Integers: TypeAlias = Iterable[SupportsIndex]

# A notebook stores what it shows.
_MAX_SHOWN_CHARACTERS = 16 << 20


@dataclass(frozen=True, eq=False)
class Plan:
    """A verified plan. No plan can be smaller than `lower_bound_bytes`."""

    arena_bytes: int
    lower_bound_bytes: int
    seconds: float

    @property
    def optimal(self) -> bool:
        return self.arena_bytes == self.lower_bound_bytes

    def html(self) -> str:
        """The page that draws the plan. It needs no network."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        page = self.html()
        if len(page) > _MAX_SHOWN_CHARACTERS:
            return f"<p>{escape(repr(self))} is too large to show here: save its html().</p>"
        return (
            '<iframe sandbox="allow-scripts" title="Memory plan" '
            f'style="width: 100%; height: 720px; border: 0" srcdoc="{escape(page)}"></iframe>'
        )


class Placement(NamedTuple):
    """Where a tensor lives. `offset` is None outside the arena."""

    space: Literal["arena", "input", "output", "constant"]
    size: int
    offset: int | None
    chunk: int


@dataclass(frozen=True, eq=False)
class FilePlan(Plan):
    """The plan of a model, a graph or a table. `report` has all that the command's --json does."""

    report: dict[str, Any] = field(repr=False)
    _page: str = field(repr=False)
    _json: bytes | None = field(repr=False)

    def html(self) -> str:
        return self._page

    @functools.cached_property
    def document(self) -> dict[str, Any]:
        """The plan in its JSON format."""
        if self._json is None:
            raise ValueError("the offsets went to a CSV file alone, or the plan does not fit")
        return dict(json.loads(self._json))

    @property
    def order(self) -> list[int]:
        """Node indices, in the order of execution."""
        return list(self.document["order"])

    @functools.cached_property
    def tensors(self) -> dict[str, Placement]:
        return {
            row["name"]: Placement(
                row["space"], row["size"], row.get("offset"), row.get("chunk", 0)
            )
            for row in self.document["tensors"]
        }


@dataclass(frozen=True, eq=False)
class ArrayPlan(Plan):
    """The plan of arrays. `numpy.asarray(offsets)` makes no copy."""

    offsets: "array[int]" = field(repr=False)
    _columns: dict[str, "array[int]"] = field(repr=False)

    def html(self) -> str:
        # Hints that fit the capacity are kept as they are.
        columns = {"id": range(len(self.offsets)), **self._columns, "hint": self.offsets}
        columns.pop("offset", None)
        with tempfile.TemporaryDirectory(prefix="tensorstow") as folder:
            table = Path(folder, "buffers.csv")
            with table.open("w") as file:
                print(*columns, sep=",", file=file)
                line = ",".join(["%d"] * len(columns)) + "\n"
                file.writelines(line % row for row in zip(*columns.values(), strict=True))
            return plan(table, capacity=self.arena_bytes).html()


class DoesNotFitError(Exception):
    """No plan within the capacity was found. If `proved`, there is none. `plan` is the best."""

    def __init__(self, message: str, proved: bool, plan: Plan) -> None:
        super().__init__(message, proved, plan)
        self.proved = proved
        self.plan = plan

    def __str__(self) -> str:
        return str(self.args[0])


class _SearchOptions(TypedDict, total=False):
    capacity: Size | None
    time_limit: float | None
    threads: int


class _FileOptions(_SearchOptions, total=False):
    dims: Dims | None
    alignment: Size | None
    keep_order: bool
    in_place: bool
    output: FilePath | None


class _ArrayOptions(_SearchOptions, total=False):
    lower: Required[Integers]
    upper: Required[Integers]
    size: Required[Integers]
    offset: Integers | None
    alignment: Size | Integers | None


@overload
def plan(source: FilePath, /, **options: Unpack[_FileOptions]) -> FilePlan: ...
@overload
def plan(**options: Unpack[_ArrayOptions]) -> ArrayPlan: ...
def plan(source: FilePath | None = None, /, **options: Any) -> Plan:
    """Gives every buffer an offset in one arena, as small as can be found.

    Other threads run meanwhile, and Ctrl-C ends the search with KeyboardInterrupt.

    Args:
        source: An ONNX model (.onnx), a kernel graph (.json) or a table of buffers (.csv).
        lower, upper, size: In place of a file. A buffer is live during [lower, upper).
        offset: With arrays, fixes the buffers whose entry is not -1.
        dims: A model's dimensions: a number, a range, or text such as "<=512".
        capacity: The arena must fit in this. Any plan that fits ends the search.
        alignment: Every offset is a multiple of this. With arrays, it may be one too.
        time_limit: Seconds to search, in place of a fixed and repeatable effort.
        threads: The most to use. Zero, the default, means one for each core.
        keep_order: Runs a model's nodes in the order given.
        in_place: Whether a model's tensors may share their inputs' bytes, as by default.
        output: Also writes the plan here, as .json or .csv.

    Raises:
        DoesNotFitError: If the plan exceeds the capacity.
        ValueError: If the input is malformed, with the place and the cause.
    """
    time_limit = options.get("time_limit")
    if time_limit is not None and not time_limit >= 0:
        raise ValueError("time_limit must be zero or more seconds")
    if source is None and any(options.get(name) is None for name in ("lower", "upper", "size")):
        raise TypeError("plan() takes a path, or the arrays lower, upper and size")
    known, kind = (_ArrayOptions, "arrays") if source is None else (_FileOptions, "a file")
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"plan() of {kind} takes no argument {min(unknown)!r}")
    if source is None:
        return _plan_arrays(cast(_ArrayOptions, options))
    return _plan_file(source, cast(_FileOptions, options))


def _plan_file(source: FilePath, options: _FileOptions) -> FilePlan:
    time_limit, output = options.get("time_limit"), options.get("output")
    limit = None if time_limit is None else "inf" if math.isinf(time_limit) else f"{time_limit:f}s"
    with tempfile.TemporaryDirectory(prefix="tensorstow") as folder:
        written = Path(folder, "plan.json") if output is None else Path(output)
        page = Path(folder, "plan.html")
        flags = _command.input_flags(
            options.get("dims"), options.get("capacity"), options.get("alignment")
        )
        flags += _command.flags(
            time_limit=limit,
            threads=int(operator.index(options.get("threads", 0))),
            keep_order=bool(options.get("keep_order")),
            no_in_place=not options.get("in_place", True),
            output=written,
            html=page,
        )
        report = _command.run("plan", [source], flags)
        has_json = report["fits"] and written.suffix.lower() == ".json"
        result = FilePlan(
            report["arena_bytes"],
            report["lower_bound_bytes"],
            report["seconds"],
            report,
            page.read_text(encoding="utf-8"),
            written.read_bytes() if has_json else None,
        )
    if not report["fits"]:
        raise DoesNotFitError(report["reason"], report["proved"], result)
    return result


def _column(name: str, values: Any) -> "array[int]":
    """A copy, so that the caller may change the original."""
    if isinstance(values, Mapping | Set):
        kind = type(values).__name__
        raise TypeError(f"{name} must be a row with one integer for each buffer, not a {kind}")
    values = to_array(values)
    column = array("q")
    try:
        with memoryview(values) as view:
            if view.ndim == 1 and view.itemsize == 8 and view.format in ("l", "q"):
                column.frombytes(view.tobytes())
                return column
    except (TypeError, ValueError, BufferError):
        pass  # It is no buffer.
    try:
        column.fromlist(values.tolist() if hasattr(values, "tolist") else list(values))
    except (TypeError, OverflowError) as error:
        raise type(error)(f"{name} must be a row of 64-bit integers: {error}") from None
    return column


def _plan_arrays(options: _ArrayOptions) -> ArrayPlan:
    start = time.perf_counter()
    given = {name: options.get(name) for name in ("lower", "upper", "size", "offset")}
    columns = {name: _column(name, values) for name, values in given.items() if values is not None}
    count = len(columns["size"])
    alignment = options.get("alignment")
    many = isinstance(alignment, Iterable) and not isinstance(alignment, str)
    if many and getattr(alignment, "ndim", 1) != 0:
        columns["alignment"] = _column("alignment", alignment)
    elif alignment is not None:
        columns["alignment"] = array("q", [to_bytes(cast(Size, alignment))]) * count
    offsets = array("q", [0]) * count
    limit = _command.optional_bytes(options.get("capacity"))
    arena, bound = _core.plan_buffers(
        offsets,
        columns["lower"],
        columns["upper"],
        columns["size"],
        columns.get("alignment"),
        columns.get("offset"),
        limit,
        options.get("time_limit"),
        options.get("threads", 0),
    )
    result = ArrayPlan(arena, bound, time.perf_counter() - start, offsets, columns)
    if limit is not None and bound > limit:
        raise DoesNotFitError(f"proved: every plan needs at least {bound} bytes", True, result)
    if limit is not None and arena > limit:
        message = f"the search ran out at {arena} bytes, so a plan may exist: raise time_limit"
        raise DoesNotFitError(message, False, result)
    return result
