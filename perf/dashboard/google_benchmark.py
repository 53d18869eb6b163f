"""Turns Google Benchmark's JSON into figures."""

import re
from collections.abc import Iterator
from typing import Any

from perf.dashboard.figures import OURS, DashboardError, Figure, Metric, Source

NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
TIME = Metric("time", "ns", "ratio")
# A benchmark whose name matches is a peer, or one of ours that has peers: the pattern, what
# replaces it to give the case that they share, and the subject. Any other is ours, and alone.
SUBJECTS = [
    (r"^LazyArrayRead/3(?=/|$)", "Read", OURS),
    (r"^MutexAndSharedPtr", "Read", "mutex and shared_ptr"),
    (r"^TbbConcurrentHashMap", "Read", "tbb::concurrent_hash_map"),
    (r"^FillAMap/Pool", "FillAMap", OURS),
    (r"^FillAMap/ScalablePool", "FillAMap", "oneTBB's pool"),
    (r"^FillAMap/SystemPool", "FillAMap", "malloc"),
    (r"^MutexAndMap", "ByName", "mutex and unordered_map"),
    (r"^MallocAsyncPair/(\w+/\d+)", r"Pair/\1/1", "cuMemAllocAsync"),
    (r"^SegmentGrowth/(\w+)/", r"Growth/\1/2/", "expandable segments"),
]
# The counters that do not depend on the clock.
COUNTERS = {
    "waste_%": Metric("gap", "%", "count"),
    "over_bound": Metric("arena over bound", "times", "count"),
}


def runs(report: dict[str, Any]) -> Iterator[tuple[str, float, dict[str, Any]]]:
    """The name, nanoseconds and fields of each run. Those that failed raise an error at the end."""
    failed = []
    for run in report["benchmarks"]:
        name = re.sub(r"/(real_time|manual_time|iterations:\d+)", "", run["name"])
        if run.get("error_occurred"):
            failed.append(f"{name}: {run['error_message']}")
        elif run["run_type"] == "iteration" and not run.get("skipped"):
            yield name, run["real_time"] * NANOSECONDS[run["time_unit"]], run
    if failed:
        raise DashboardError("\n".join(failed))


def case_and_subject(name: str) -> tuple[str, str]:
    for pattern, case, subject in SUBJECTS:
        if re.search(pattern, name):
            return re.sub(pattern, case, name), subject
    return name, OURS


def figures(topic: str, report: dict[str, Any]) -> Iterator[Figure]:
    for name, nanoseconds, run in runs(report):
        case, subject = case_and_subject(name)
        values = {TIME: nanoseconds} | {m: run[key] for key, m in COUNTERS.items() if key in run}
        for metric, value in values.items():
            source: Source = "simulated" if "/Simulated" in name else "measured"
            yield Figure(topic, case, metric, subject, value, source)
