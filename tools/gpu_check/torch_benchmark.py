"""PyTorch on a GPU: its default allocator, its expandable segments, and Tensorstow.

Each allocator has a process of its own, in turn. For each model it gives the median time of a
training step, the peaks of reserved and allocated bytes, and the largest batch that fits a limit.
"""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch_models as models

SETTINGS = {"default": "", "expandable_segments": "expandable_segments:True", "tensorstow": ""}
# The model, its batches of a given size, and the size that is timed.
WORKLOADS: dict[str, tuple[Callable[[], Any], Callable[[int], Callable[[], Any]], int]] = {
    "resnet50_training": (models.resnet50, models.images, 64),
    "bert_training_varying_lengths": (models.bert_base, lambda n: models.sentences(n, 512), 16),
}
WARM_UP = 5
TIMED_STEPS = 20
TRIAL_STEPS = 6


def largest(fits: Callable[[int], bool]) -> int:
    """The largest batch that fits, if all smaller ones do, or zero."""
    low, high = 0, 16
    while fits(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def start_afresh(model: Any) -> None:
    model.zero_grad()
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


def measure(workload: str, limit: int) -> dict[str, float]:
    make_model, batches, timed_size = WORKLOADS[workload]
    model = make_model()

    def seconds(size: int, steps: int) -> list[float]:
        start_afresh(model)
        step = models.training(model, batches(size))
        times = []
        for _ in range(steps):
            start = time.perf_counter()
            step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return times

    def fits(size: int) -> bool:
        try:
            seconds(size, TRIAL_STEPS)
        except torch.OutOfMemoryError:
            return False
        return True

    torch.cuda.set_per_process_memory_fraction(1.0)
    times = seconds(timed_size, WARM_UP + TIMED_STEPS)
    result = {
        "first_step_seconds": times[0],
        "step_seconds": statistics.median(times[WARM_UP:]),
        "mean_step_seconds": statistics.mean(times[WARM_UP:]),
        "peak_reserved_bytes": torch.cuda.max_memory_reserved(),
        "peak_allocated_bytes": torch.cuda.max_memory_allocated(),
    }
    start_afresh(model)
    torch.cuda.set_per_process_memory_fraction(min(1.0, limit / torch.cuda.mem_get_info()[1]))
    return result | {"largest_batch": largest(fits)}


def pair_seconds() -> float:
    """The host's time for one block and its free, with that of two calls from Python."""
    allocate = torch._C._cuda_cudaCachingAllocator_raw_alloc
    free = torch._C._cuda_cudaCachingAllocator_raw_delete
    torch.cuda.init()
    return min(timeit.repeat(lambda: free(allocate(4 << 20, 0)), number=10_000)) / 10_000


def work(allocator: str, limit: int) -> None:
    if allocator == "tensorstow":
        import tensorstow.torch

        tensorstow.torch.install(cuda=True)
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("high")
    results = {workload: measure(workload, limit) for workload in WORKLOADS}
    print(json.dumps(results | {"allocation_and_free_seconds": pair_seconds()}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="where to write the results as JSON")
    parser.add_argument("--limit", type=int, default=8 << 30, help="bytes for the largest batch")
    parser.add_argument("--allocator", choices=SETTINGS, help="run only this one, in this process")
    options = parser.parse_args()
    if options.allocator:
        work(options.allocator, options.limit)
        return 0
    results = {}
    for allocator, setting in SETTINGS.items():
        run = subprocess.run(
            [sys.executable, __file__, f"--allocator={allocator}", f"--limit={options.limit}"],
            env=os.environ | {"PYTORCH_CUDA_ALLOC_CONF": setting, "PYTORCH_ALLOC_CONF": setting},
            stdout=subprocess.PIPE,
        )
        results[allocator] = json.loads(run.stdout) if run.returncode == 0 else None
    report = {"torch": torch.__version__, "limit_bytes": options.limit, "allocators": results}
    print(json.dumps(report, indent=2))
    if options.output:
        options.output.write_text(json.dumps(report))
    return 1 if None in results.values() else 0


if __name__ == "__main__":
    sys.exit(main())
