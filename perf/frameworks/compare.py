"""Runs a file of workloads under the default allocator, tcmalloc and Tensorstow.

The file defines:
  WORKLOADS  maps a name to a function that sets up, and returns the function for one step.
  install()  switches the framework to Tensorstow.

Each allocator has a process of its own. They take turns, a step at a time, so that a change in
the machine's speed falls on all alike. Overhead is the peak of anonymous resident memory, less
what the imports took, less the peak of live bytes as Tensorstow counts them.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

MIB = 1 << 20


@dataclass(frozen=True)
class Result:
    workload: str
    allocator: str
    step_seconds: float  # The median.
    faults_per_step: float
    peak_rss_bytes: int
    peak_live_bytes: int
    overhead_bytes: int


def ask(worker: subprocess.Popen[str], request: str) -> Any:
    assert worker.stdin and worker.stdout
    print(request, file=worker.stdin, flush=True)
    answer = worker.stdout.readline()
    if not answer:
        sys.exit(f"{worker.args!r} ended with status {worker.wait()}")
    return json.loads(answer)


def compare(options: argparse.Namespace, workload: str) -> Iterator[Result]:
    variants = {"default": {}, "tcmalloc": {"LD_PRELOAD": options.tcmalloc}, "tensorstow": {}}
    steps: dict[str, list[dict[str, float]]] = {name: [] for name in variants}
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", "perf.frameworks.worker", options.file, workload, name],
                    env=os.environ | environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for name, environment in variants.items()
        }
        for worker in workers.values():
            ask(worker, "memory")  # The answer comes once it has set up.
        order = list(workers)
        for _ in range(options.warm_up + options.steps):
            for name in order:
                time.sleep(0.02)  # The last worker's threads spin for a while.
                steps[name].append(ask(workers[name], "step"))
            order.append(order.pop(0))
        memory = {name: ask(worker, "memory") for name, worker in workers.items()}
    live = memory["tensorstow"]["peak_live_bytes"]
    for name in variants:
        timed = steps[name][options.warm_up :]
        yield Result(
            workload,
            name,
            statistics.median(step["seconds"] for step in timed),
            statistics.mean(step["faults"] for step in timed),
            memory[name]["peak_rss_bytes"],
            live,
            memory[name]["peak_growth_bytes"] - live,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file")
    parser.add_argument("--tcmalloc", required=True, help="the library to preload")
    parser.add_argument("--only", action="append", metavar="NAME", help="a workload to run")
    parser.add_argument("--warm-up", type=int, default=3, help="steps that are not timed")
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--json", action="store_true", help="print an object a line")
    options = parser.parse_args()
    if not options.json:
        print("| Workload | Allocator | Step | Page faults a step | Peak RSS | Live | Overhead |")
        print("| --- | --- | --- | --- | --- | --- | --- |")
    for workload in options.only or runpy.run_path(options.file)["WORKLOADS"]:
        for result in compare(options, workload):
            row = (
                f"| `{workload}` | {result.allocator} | {result.step_seconds * 1e3:.1f} ms "
                f"| {result.faults_per_step:,.0f} | {result.peak_rss_bytes / MIB:,.0f} MiB "
                f"| {result.peak_live_bytes / MIB:,.0f} MiB "
                f"| {result.overhead_bytes / MIB:,.0f} MiB |"
            )
            print(json.dumps(asdict(result)) if options.json else row, flush=True)


if __name__ == "__main__":
    main()
