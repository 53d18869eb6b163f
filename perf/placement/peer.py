"""Runs one of OmniMalloc's solvers, and prints its result as JSON.

It has a process of its own, so that it can be held to limits of time and memory.
Its times leave out starting Python and reading the file.
"""

import argparse
import json
import os
import resource
import time
from pathlib import Path

from omnimalloc import Allocation, _cpp, allocate
from omnimalloc.allocators.supermalloc import DEFAULT_HEURISTICS, SupermallocAllocator

from perf.placement import instances

MEMORY_LIMIT = 8 << 30


def fit(allocations: tuple[Allocation, ...], capacity: int, seconds: float) -> int | None:
    """SuperMalloc's own portfolio, aimed straight at a capacity, which its class can't be."""
    # It stops only at its lower bound, so one more buffer, on its own, makes that the capacity.
    end = max(allocation.end for allocation in allocations)
    filler = Allocation(id=len(allocations), start=end, end=end + 1, size=capacity)
    problem = _cpp.Partition.from_allocations((*allocations, filler))
    bound = capacity + 1
    solution = _cpp.try_solve_many(
        [problem.reorder("".join(keys)).with_bound(bound) for keys in DEFAULT_HEURISTICS],
        bound,
        None,
        canonical=True,
        dominance=True,
        floor_inference=True,
        monotonic_floor=True,
        decompose=True,
        timeout=seconds,
        num_threads=threads(1),
    )
    return None if solution is None else int(solution.peak)


def threads(targets: int) -> int:
    """SuperMalloc needs a thread for each ordering at each target, or it leaves some out."""
    return max(len(os.sched_getaffinity(0)), targets * len(DEFAULT_HEURISTICS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solver", choices=("supermalloc", "omni"))
    parser.add_argument("input", type=Path)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--capacity", type=int)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    allocations = tuple(
        Allocation(id=index, start=lower, end=upper, size=size)
        for index, (lower, upper, size) in enumerate(instances.read(args.input))
        if size > 0
    )

    wall, cpu = time.perf_counter(), time.process_time()
    arena: int | None
    if args.solver == "omni":
        arena = max(placed.offset + placed.size for placed in allocate(allocations, "omni"))
    elif args.capacity is None:
        # Its second target is the lower bound. Without that it solves none of A to K in 15 s.
        arena = SupermallocAllocator(args.seconds, num_threads=threads(2)).solve(allocations).peak
    else:
        arena = fit(allocations, args.capacity, args.seconds)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"arena": arena, "wall": wall, "cpu": cpu}))


if __name__ == "__main__":
    main()
