"""One workload under one allocator, for compare.py. It answers each line with a JSON object."""

import json
import os
import resource
import runpy
import sys
import time
from pathlib import Path


def status_bytes(field: str) -> int:
    text = Path("/proc/self/status").read_text()
    return int(text.partition(f"\n{field}:")[2].split()[0]) * 1024


def faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def peak_live_bytes() -> int:
    import tensorstow

    return int(tensorstow.stats().peak_live_bytes)


def main(file: str, workload: str, allocator: str) -> None:
    # Whatever the workload prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module = runpy.run_path(file)
    imported = status_bytes("RssAnon")
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    if allocator == "tensorstow":
        module["install"]()
    step = module["WORKLOADS"][workload]()
    for request in sys.stdin:
        if request == "step\n":
            before, start = faults(), time.perf_counter()
            step()
            answer = {"seconds": time.perf_counter() - start, "faults": faults() - before}
        else:
            peak = status_bytes("VmHWM")
            answer = {
                "peak_rss_bytes": peak,
                "peak_growth_bytes": peak - status_bytes("RssFile") - imported,
                "peak_live_bytes": peak_live_bytes() if allocator == "tensorstow" else 0,
            }
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
