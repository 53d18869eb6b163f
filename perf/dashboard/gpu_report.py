"""Turns the report of tools/gpu_check into records, whose machine is the GPU."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perf.dashboard import google_benchmark
from perf.dashboard.figures import DashboardError, Figure
from perf.dashboard.history import Commit, Record, collect


def part_figures(name: str, part: dict[str, Any]) -> Iterator[Figure]:
    if "benchmarks" in (part["result"] or {}):
        yield from google_benchmark.figures(f"GPU check: {name}", part["result"])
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
