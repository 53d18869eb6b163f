"""Turns the report of tools/gpu_check into records, whose machine is the GPU."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perf.dashboard import google_benchmark, parts
from perf.dashboard.figures import DashboardError, Figure, Metric
from perf.dashboard.history import Commit, Record, collect

TORCH_FIGURES = {
    "step_seconds": parts.FRAMEWORK_FIGURES["step_seconds"],
    "peak_reserved_bytes": Metric("peak reserved", "B", "ratio"),
    "largest_batch": Metric("largest batch", "", "ratio", higher_is_better=True),
}


def torch_figures(topic: str, report: dict[str, Any]) -> Iterator[Figure]:
    for allocator, results in report["allocators"].items():
        subject = parts.subject_of(allocator)
        for case, row in (results or {}).items():
            if case == "allocation_and_free_seconds":
                yield Figure(topic, "from Python", parts.PAIR, subject, row * 1e9)
            else:
                for key, metric in TORCH_FIGURES.items():
                    yield Figure(topic, case, metric, subject, row[key])


READERS = {
    "benchmarks": google_benchmark.figures,
    "torch_benchmarks": torch_figures,
    "weights": parts.bandwidths,
}


def part_figures(name: str, part: dict[str, Any]) -> Iterator[Figure]:
    if name in READERS and part["result"]:
        yield from READERS[name](f"GPU check: {name}", part["result"])
    if part["status"] == "failed":
        raise DashboardError(f"exited with {part['exit_code']}")


def records(path: Path, commit: Commit, machine: str | None) -> list[Record]:
    try:
        report = json.loads(path.read_bytes())
        if report["version"] != 1:
            raise DashboardError(f"{path} has version {report['version']}; this release reads 1")
        ran = {name: part for name, part in report["parts"].items() if part["status"] != "skipped"}
        if not ran:
            raise DashboardError(f"{path} has no results: every part was skipped")
        machine = machine or str(report["machine"]["cuda"]["devices"][0]["name"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DashboardError(f"{path} is not a report of the GPU check: {error!r}") from error
    return [
        collect(machine, commit, f"GPU check: {name}", part_figures(name, part))
        for name, part in ran.items()
    ]
