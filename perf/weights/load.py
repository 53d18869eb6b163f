"""Times `tensorstow weights` against the `safetensors` package and plain reads.

Exits with 0 if the targets are reached, 1 if not, and 77 if a GPU is wanted and missing.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from perf.weights.gpu import Gpu
from perf.weights.probe import Probe

# Each takes the file and returns seconds. The names before any comma are the report's rows.
Contestants = dict[str, Callable[[Path], float]]


def make_checkpoint(path: Path) -> None:
    """2 GiB of F16, shaped like a transformer of 20 layers."""
    width = 2048
    shapes: dict[str, tuple[int, ...]] = {"embed.weight": (32728, width)}
    for layer in range(20):
        for name in "qkvo":
            shapes[f"layers.{layer}.attention.{name}.weight"] = (width, width)
        for name in ("up", "down"):
            shapes[f"layers.{layer}.mlp.{name}.weight"] = (4 * width, width)
            shapes[f"layers.{layer}.{name}_norm.weight"] = (width,)
    values = np.random.default_rng(0).standard_normal(1_000_003).astype(np.float16)
    save_file({name: np.resize(values, shape) for name, shape in shapes.items()}, path)


def command_seconds(command: Path, backend: str, path: Path) -> float:
    arguments = [str(command), "weights", str(path), "--backend", backend, "--json"]
    return float(json.loads(subprocess.check_output(arguments))["seconds"])


def package_seconds(backend: str, path: Path) -> float:
    start = time.perf_counter()
    tensors = load_file(path, backend=backend)
    seconds = time.perf_counter() - start
    del tensors
    return seconds


def contestants(flags: argparse.Namespace, gpu: Gpu | None) -> Contestants:
    all_: Contestants = {"tensorstow": partial(command_seconds, flags.command, flags.backend)}
    if gpu is None:
        for backend in ("mmap", "pread"):
            all_[f"safetensors, {backend}"] = partial(package_seconds, backend)
    else:
        all_["safetensors, NumPy"] = gpu.numpy_seconds
        if gpu.has_torch:
            all_["safetensors, PyTorch"] = gpu.torch_seconds
        all_["pinned copy"] = lambda path: gpu.copy_seconds(path.stat().st_size)
    if flags.probe:
        read = Probe(flags.probe).read_seconds
        cores = len(os.sched_getaffinity(0))
        for threads, mib in ((cores, 2), (2 * cores, 16)):
            all_[f"plain reads, {threads} threads, {mib} MiB"] = partial(
                read, threads=threads, piece=mib << 20
            )
    return all_


def prepare_cache(path: Path, cold: bool) -> None:
    with path.open("rb", buffering=0) as file:
        os.fdatasync(file.fileno())
        if cold:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while not cold and file.read(16 << 20):
            pass


def race(path: Path, all_: Contestants, cold: bool, runs: int) -> dict[str, float]:
    """Median seconds, taking turns. Of several ways with one name, the best counts."""
    seconds: dict[str, list[float]] = {name: [] for name in all_}
    prepare_cache(path, cold)
    for _ in range(runs):
        for name, run in all_.items():
            if cold:
                prepare_cache(path, cold)
            seconds[name].append(run(path))
    best: dict[str, float] = {}
    for name, times in seconds.items():
        print(f"{name}: {' '.join(f'{t:.3f}' for t in times)} s", file=sys.stderr)
        row, median = name.split(",")[0], statistics.median(times)
        best[row] = min(best.get(row, median), median)
    return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, required=True)
    parser.add_argument("--probe", type=Path, help="libprobe.so, for the plain reads")
    parser.add_argument("--backend", choices=["host", "cuda"], default="host")
    parser.add_argument("--file", type=Path, help="by default 2 GiB, made in $TMPDIR")
    parser.add_argument("--cache", choices=["warm", "cold"], action="append")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--output", type=Path, help="where the seconds go, as JSON")
    flags = parser.parse_args()
    try:
        gpu = Gpu() if flags.backend == "cuda" else None
    except OSError as error:
        print(f"skipped, for there is no GPU: {error}", file=sys.stderr)
        return 77

    with tempfile.TemporaryDirectory() as folder:
        path = flags.file or Path(folder, "model.safetensors")
        if not flags.file:
            make_checkpoint(path)
        all_ = contestants(flags, gpu)
        caches = flags.cache or ["warm", "cold"]
        report = {cache: race(path, all_, cache == "cold", flags.runs) for cache in caches}
    if flags.output:
        flags.output.write_text(json.dumps(report))
    for cache, rows in report.items():
        for name, seconds in rows.items():
            ratio = seconds / rows["tensorstow"]
            print(f"{cache} cache, {name}: {seconds:.3f} s, {ratio:.2f} times Tensorstow's")
    targets = {"safetensors": 2} | ({} if gpu else {"plain reads": 0.8})
    warm = report.get("warm", {})
    return int(any(warm[k] < targets[k] * warm["tensorstow"] for k in targets if k in warm))


if __name__ == "__main__":
    sys.exit(main())
