"""The parts of a recording. Each runs existing benchmarks, and yields their figures."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from perf.dashboard import checkout, google_benchmark
from perf.dashboard.checkout import build, environment, output
from perf.dashboard.figures import OURS, DashboardError, Figure, Metric, Source
from perf.graphs import onnx_figures
from perf.placement import compare, instances

COMMAND = "//tools:tensorstow"
ALLOCATORS = "//perf/allocators:allocators_benchmark"
QUICK_FILES = 2
CHECKPOINT_BYTES = 2 << 30

PAIR = Metric("mean of a pair", "ns", "ratio")
WASTE = Metric("waste", "%", "count")
RESIDENT_WASTE = Metric("resident waste", "%", "none")
GAP = Metric("gap", "%", "count")
CPU_TIME = Metric("CPU time", "s", "ratio")
WALL_TIME = Metric("wall time", "s", "none")
ARENA = Metric("arena", "B", "count")
INSTRUCTIONS = Metric("instructions", "", "count")
ALLOCATOR_COUNTERS = {
    "p50_ns": Metric("p50", "ns", "none"),
    "p99_ns": Metric("p99", "ns", "none"),
    "p99.9_ns": Metric("p99.9", "ns", "none"),
    "cold_s": Metric("cold, pages touched", "s", "none"),
    "warm_s": Metric("warm, pages touched", "s", "ratio"),
}
REPLAY_COUNTS = {
    "moved_bytes": Metric("moved", "B", "count"),
    "driver_calls": Metric("memory calls", "", "count"),
}
FRAMEWORK_FIGURES = {
    "step_seconds": Metric("time of a step", "s", "ratio"),
    "peak_rss_bytes": Metric("peak resident", "B", "none"),
    "faults_per_step": Metric("page faults in a step", "", "none"),
}
TORCH_COLUMNS = {"torch_default": "PyTorch", "torch_expandable": "PyTorch, expandable segments"}


@dataclass(frozen=True)
class Setting:
    """Quick mode runs fewer cases of the same work, so its figures compare with a full run's."""

    data: Path | None
    quick: bool
    scratch: Path

    def files(self, *patterns: str) -> list[Path]:
        """The data folder's files. Quick mode takes the smallest of each pattern."""
        if self.data is None:
            return []
        files = []
        for pattern in patterns:
            found = sorted(self.data.glob(pattern), key=lambda path: (path.stat().st_size, path))
            if not found:
                raise DashboardError(f"{self.data} has no {pattern}")
            files += found[:QUICK_FILES] if self.quick else found
        return files

    def baselines(self, name: str, key: str) -> dict[str, dict[str, str]]:
        if self.data is None:
            return {}
        with (self.data / "baselines" / name).open(newline="") as table:
            return {row[key]: row for row in csv.DictReader(table, delimiter="\t")}

    def generated_trace(self) -> Path:
        path = self.scratch / "generated/training_steps.csv"
        path.parent.mkdir(exist_ok=True)
        instances.write(path, instances.training_steps(layers=48, steps=20))
        return path

    def benchmark(self, label: str, *arguments: str | Path) -> dict[str, Any]:
        report = self.scratch / "report.json"
        report.write_text("")
        output(build(label), *arguments, f"--benchmark_out={report}")
        # A program writes nothing if the filter leaves it no benchmark.
        return dict(json.loads(report.read_text() or '{"benchmarks": []}'))


def percent_over(value: float, base: float) -> float:
    return 100 * (value / base - 1)


def subject_of(name: str) -> str:
    return OURS if name == "tensorstow" else name


def size_name(size: int) -> str:
    step = min((size.bit_length() - 1) // 10, 2)
    return f"{size >> 10 * step} {('B', 'KiB', 'MiB')[step]}"


def allocators(setting: Setting) -> Iterator[Figure]:
    arguments: list[str | Path] = [environment("allocators")]
    if setting.data:
        arguments.append(setting.data / "traces")
    if setting.quick:
        cases = "size/[12]/(64|16384|4194304)|hot/1|(untouched/1|touched)/bert_base_infer_dyn_cpu"
        arguments.append(f"--benchmark_filter=^({cases})/")
    for name, nanoseconds, run in google_benchmark.runs(setting.benchmark(ALLOCATORS, *arguments)):
        work, *where, subject = name.split("/")
        subject = subject_of(subject)
        values = {metric: run[key] for key, metric in ALLOCATOR_COUNTERS.items() if key in run}
        topic, case, at = "Workloads", where[0], {}
        if work == "touched":
            waste = percent_over(run["rss_over_live"], 1)
            yield Figure("Waste on host", case, RESIDENT_WASTE, subject, waste)
        else:
            values[PAIR] = nanoseconds
            threads = f"{where[0]} thread{'' if where[0] == '1' else 's'}"
            case = f"{where[1] if where[1:] else work}, {threads}"
            if work == "size":
                topic, case = "Latency", f"{size_name(int(where[1]))}, {threads}"
                at = {"size": int(where[1]), "threads": int(where[0])}
        for metric, value in values.items():
            yield Figure(topic, case, metric, subject, value, at=at)


def waste(setting: Setting) -> Iterator[Figure]:
    command = build(COMMAND)
    torch = setting.baselines("traces.tsv", "trace")
    for trace in [setting.generated_trace(), *setting.files("traces/*.csv")]:
        for topic, backend in (("Waste on CUDA", "simulated"), ("Waste on host", "host")):
            result = json.loads(output(command, "replay", trace, "--json", "--backend", backend))
            source: Source = "measured" if backend == "host" else "simulated"
            figure = partial(Figure, topic, trace.stem, source=source)
            live = result["peak_live_bytes"]
            yield figure(WASTE, OURS, percent_over(result["peak_reserved_bytes"], live))
            for key, metric in REPLAY_COUNTS.items():
                yield figure(metric, OURS, result[key])
            if backend == "simulated" and trace.stem in torch:
                for column, peer in TORCH_COLUMNS.items():
                    yield figure(WASTE, peer, percent_over(int(torch[trace.stem][column]), live))


def planner(setting: Setting) -> Iterator[Figure]:
    python = str(environment("placement_peers") / "bin/python")
    bench = compare.Bench(build(COMMAND), setting.scratch, "given", setting.scratch, python)
    real = setting.files("public/somas/*.csv", "public/i*/*.csv", "traces/*.csv")
    for solver, peer, paths in (
        ("omni", "OmniMalloc", [setting.generated_trace(), *real]),
        ("supermalloc", "SuperMalloc", setting.files("public/minimalloc/*.csv")),
    ):
        for path in paths:
            row = bench.run(path.stem, instances.read(path), solver)
            figure = partial(Figure, "Planner", f"{path.parent.name}/{path.stem}")
            for subject, run in ((OURS, row.ours), (peer, row.peer)):
                if run is not None and run.arena is not None:
                    yield figure(GAP, subject, row.waste(run))
                    yield figure(CPU_TIME, subject, run.cpu)
                    yield figure(WALL_TIME, subject, run.wall)


def onnx(setting: Setting) -> Iterator[Figure]:
    command = build(COMMAND)
    own = checkout.ROOT / "reuse/onnx/testdata/mobilenet_v2.onnx"
    result = json.loads(output(command, "plan", own, "--dim=batch=8", "--json"))
    yield Figure("ONNX", "testdata/mobilenet_v2", ARENA, OURS, result["arena_bytes"])
    recorded = setting.baselines("onnx.tsv", "graph")
    for model in setting.files("onnx/*.onnx", "public/*/*.onnx"):
        result = onnx_figures.measure(str(command), model, [])
        figure = partial(Figure, "ONNX", model.stem)
        yield figure(ARENA, OURS, result["arena_bytes"])
        yield figure(GAP, OURS, percent_over(result["arena_bytes"], result["lower_bound_bytes"]))
        yield figure(WALL_TIME, OURS, result["seconds"])
        pattern = recorded.get(model.stem, {}).get("ort_pattern_optimised")
        if pattern and model.stem not in onnx_figures.NOT_COMPARABLE:
            yield figure(ARENA, "ONNX Runtime", int(pattern), "recorded")


def weights(setting: Setting) -> Iterator[Figure]:
    report = setting.scratch / "report.json"
    flags = ["--cache=warm", "--runs=3"] if setting.quick else []
    try:
        output(checkout.ROOT / "perf/weights/run", "load", f"--output={report}", *flags)
    except DashboardError:
        # It also fails if it misses its targets, which is no reason to lose the figures.
        if not report.exists():
            raise
    yield from bandwidths("Weights", json.loads(report.read_text()))


def bandwidths(topic: str, report: dict[str, dict[str, float]]) -> Iterator[Figure]:
    """From the seconds that perf/weights/load.py reports."""
    for cache, rows in report.items():
        # A cold cache measures the disk.
        metric = Metric("bandwidth", "GB/s", "ratio" if cache == "warm" else "none", True)
        for name, seconds in rows.items():
            bandwidth = CHECKPOINT_BYTES / seconds / 1e9
            yield Figure(topic, f"2 GiB, {cache} cache", metric, subject_of(name), bandwidth)


def frameworks(setting: Setting) -> Iterator[Figure]:
    folder = checkout.ROOT / "perf/frameworks"
    for file in [] if setting.quick else sorted(folder.glob("*_workloads.py")):
        name = file.stem.removesuffix("_workloads")
        packages = "python" if name == "numpy" else name
        for line in output(folder / "run", packages, file, "--json").splitlines():
            row = json.loads(line)
            case, subject = f"{name}: {row['workload']}", subject_of(row["allocator"])
            for key, metric in FRAMEWORK_FIGURES.items():
                yield Figure("Frameworks", case, metric, subject, row[key])


def instructions(setting: Setting) -> Iterator[Figure]:
    def count(function: str, *command: str | Path) -> int:
        profile = setting.scratch / "callgrind.out"
        output(
            Path(sys.prefix) / "bin/valgrind",
            "--tool=callgrind",
            "--trace-children=yes",  # Google Benchmark starts itself again.
            f"--toggle-collect={function}",
            f"--callgrind-out-file={profile}",
            *command,
        )
        total = re.search(r"^(?:totals|summary): ([1-9]\d*)", profile.read_text(), re.MULTILINE)
        if total is None:
            raise DashboardError(f"Callgrind saw no call of {function}")
        return int(total[1])

    def figure(case: str, value: int, source: Source = "measured") -> Figure:
        return Figure("Instructions", case, INSTRUCTIONS, OURS, value, source)

    pool = build("//pool:pool_benchmark")
    for name, size in (("small", 256), ("large", 512 << 10)):
        flag = f"--benchmark_filter=^PairAmongLiveBlocks/1000/{size}/"
        yield figure(f"500,000 pairs of {name} blocks", count("*ReplaceBlock*", pool, flag))
    command, trace = build(COMMAND), setting.generated_trace()
    yield figure("a plan", count("tensorstow::Solve(*", command, "plan", trace, "--threads=1"))
    replay = ("tensorstow::Replay(*CudaPool&)", command, "replay", trace, "--backend=simulated")
    yield figure("a trace on CUDA", count(*replay), "simulated")


def component(label: str, setting: Setting) -> Iterator[Figure]:
    # Quick mode leaves out the arguments that count 100,000 or 1,000,000 items.
    quick = ["--benchmark_min_time=0.05s", "--benchmark_filter=-/1000000?(/|$)"]
    report = setting.benchmark(label, *(quick if setting.quick else []))
    yield from google_benchmark.figures(label.partition(":")[2], report)


def all_parts() -> dict[str, Callable[[Setting], Iterator[Figure]]]:
    """Those above, and one for each other ts_benchmark in the workspace."""
    own = (instructions, waste, allocators, planner, onnx, weights, frameworks)
    named = {part.__name__: part for part in own}
    labels = [label for label in checkout.benchmark_labels() if label != ALLOCATORS]
    return {**named, **{label: partial(component, label) for label in labels}}
