"""The history: a folder of records, MACHINE/COMMIT/TIME-PART.json.

A record is written once, whole, and never changed. So writers need no lock, a crash loses only the
part that was running, and two histories merge by copying.
"""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from perf.dashboard.figures import DashboardError, Figure, Metric

VERSION = 1


@dataclass(frozen=True)
class Commit:
    id: str  # The hash. With uncommitted changes, also "+" and a digest of them.
    time: int
    subject: str

    @property
    def short(self) -> str:
        sha, plus, changes = self.id.partition("+")
        return sha[:7] + plus + changes


@dataclass(frozen=True)
class Record:
    """One run of one part. If it failed, `figures` has those from before `error`."""

    machine: str
    commit: Commit
    part: str
    figures: list[Figure]
    error: str | None = None
    time: str = field(default_factory=lambda: datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ"))


def collect(machine: str, commit: Commit, part: str, source: Iterable[Figure]) -> Record:
    """Runs a part. Whatever stops it goes into the record, with the figures from before."""
    figures = []
    try:
        for figure in source:
            figures.append(checked(figure))
    except Exception as error:
        message = str(error) if isinstance(error, DashboardError) else repr(error)
        return Record(machine, commit, part, figures, message)
    return Record(machine, commit, part, figures)


def checked(figure: Figure) -> Figure:
    if not math.isfinite(figure.value):
        raise ValueError(f"{figure.case} is {figure.value}")
    return figure


def slug(text: str) -> str:
    return re.sub(r"[^\w+]+", "-", text, flags=re.ASCII).strip("-")[:100] or "-"


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append(history: Path, record: Record) -> None:
    folder = history / slug(record.machine) / slug(record.commit.id)
    text = json.dumps({"version": VERSION, **asdict(record)}, allow_nan=False)
    write_whole(folder / f"{record.time}-{slug(record.part)}.json", text + "\n")


def parse_figure(fields: dict[str, Any]) -> Figure:
    return checked(Figure(**fields | {"metric": Metric(**fields["metric"])}))


def read_record(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("version")) != VERSION:
            raise DashboardError(f"{path} has version {version}, and this release reads {VERSION}")
        figures = [parse_figure(figure) for figure in fields["figures"]]
        record = Record(**fields | {"commit": Commit(**fields["commit"]), "figures": figures})
        match record:
            case Record(str(), Commit(str(), int(), str()), str(), _, str() | None, str()):
                return record
        raise TypeError("a field has the wrong type")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DashboardError(f"{path} is not a record: {error!r}") from error


def read(history: Path) -> list[Record]:
    """Every record, from the oldest commit to the newest."""
    records = [read_record(path) for path in history.glob("*/*/*.json")]
    if not records:
        raise DashboardError(f"{history} has no records")
    return sorted(records, key=lambda record: (record.commit.time, record.time))


def commits(records: list[Record]) -> list[Commit]:
    return list(dict.fromkeys(record.commit for record in records))


def failures(records: list[Record]) -> list[Record]:
    """The parts whose latest run failed."""
    latest = {(record.machine, record.commit, record.part): record for record in records}
    return [record for record in latest.values() if record.error is not None]
