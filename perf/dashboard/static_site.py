"""Builds the static site: one page, its data and the charting library."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

from perf.dashboard import history
from perf.dashboard.figures import OURS, TOPICS, Figure
from perf.dashboard.history import Record

PAGE = Path(__file__).with_name("page")


def machine_data(records: list[Record]) -> dict[str, Any]:
    """Each series has its values by the commit's index: the median, where a part ran again."""
    commits = {commit: index for index, commit in enumerate(history.commits(records))}
    latest: dict[object, Figure] = {}
    samples: dict[object, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for figure in record.figures:
            key = (figure.key, figure.source)
            latest[key] = figure
            samples[key][commits[record.commit]].append(figure.value)
    series = []
    for name, figure in latest.items():
        fields = asdict(figure)
        del fields["value"]
        series.append(fields | {"values": {i: median(v) for i, v in samples[name].items()}})
    return {
        "commits": [asdict(commit) | {"short": commit.short} for commit in commits],
        "series": series,
        "failures": [
            {"commit": commits[record.commit], "part": record.part, "error": record.error}
            for record in history.failures(records)
        ],
    }


def build(records: list[Record], folder: Path, plotly_js: str) -> None:
    # The machine with the latest commit comes first.
    names = dict.fromkeys(record.machine for record in reversed(records))
    machines = [
        {"name": name} | machine_data([record for record in records if record.machine == name])
        for name in names
    ]
    data = json.dumps({"ours": OURS, "topics": TOPICS, "machines": machines}, separators=(",", ":"))
    # A script, since a page opened from a file may not fetch.
    files = {"data.js": f"window.dashboard = {data};\n", "plotly.min.js": plotly_js}
    for name, text in (files | {path.name: path.read_text() for path in PAGE.iterdir()}).items():
        history.write_whole(folder / name, text)
