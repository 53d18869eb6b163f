"""Runs `tensorstow plan` beside OmniMalloc's solvers, and says which targets are met.

DATA holds public/{minimalloc,somas,iree,iopddl}/, tight/ and traces/. Our times are those
of the whole process, from start to verified plan.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from perf.placement import instances
from perf.process import measure

MIB = 1 << 20
PEER_SECONDS = 15


@dataclass(frozen=True)
class Run:
    arena: int | None  # None if there is no plan.
    wall: float
    cpu: float


@dataclass(frozen=True)
class Row:
    name: str
    bound: int
    rss: int
    ours: Run
    peer: Run | None

    def waste(self, run: Run) -> float:
        return float("inf") if run.arena is None else 100 * (run.arena / self.bound - 1)

    def __str__(self) -> str:
        def cells(run: Run | None) -> str:
            if run is None:
                return "not run"
            if run.arena is None:
                return "no plan within its limits of time and memory"
            return (
                f"{run.arena:>15,} {self.waste(run):7.3f}% {run.wall:6.3f} s {run.cpu:6.3f} CPU s"
            )

        return f"  {self.name:26} {cells(self.ours)} {self.rss // MIB:4} MiB | {cells(self.peer)}"


@dataclass(frozen=True)
class Bench:
    command: Path
    data: Path
    variation: str
    scratch: Path
    peer_python: str = sys.executable

    def files(self, *patterns: str) -> list[Path]:
        found = [path for pattern in patterns for path in sorted(self.data.glob(pattern))]
        if not found:
            sys.exit(f"{self.data} has no {' or '.join(patterns)}")
        return found

    def run(
        self,
        name: str,
        buffers: list[instances.Buffer],
        peer: str | None,
        seconds: float | None = None,
        capacity: int | None = None,
    ) -> Row:
        path = self.scratch / "input.csv"
        instances.write(path, instances.VARIATIONS[self.variation](buffers))
        flags = [] if capacity is None else [f"--capacity={capacity}"]
        limit = [] if seconds is None else [f"--time-limit={seconds}s"]
        ours = measure([str(self.command), "plan", str(path), "--json", *flags, *limit])
        plan = json.loads(ours.stdout)
        peer_command = [self.peer_python, "-m", "perf.placement.peer", str(peer), str(path), *flags]
        row = Row(
            name,
            instances.peak_load(buffers),
            ours.peak_rss_bytes,
            Run(plan["arena_bytes"], ours.wall_seconds, ours.cpu_seconds),
            run_peer(peer_command, seconds or PEER_SECONDS) if peer else None,
        )
        print(row, flush=True)
        return row

    def run_all(
        self,
        paths: Iterable[Path],
        peer: str | None,
        seconds: float | None = None,
        capacity: int | None = None,
    ) -> list[Row]:
        return [self.run(p.stem, instances.read(p), peer, seconds, capacity) for p in paths]

    def slow_peer(self, solver: str) -> str | None:
        """A peer that uses up its time limit runs on the input as given only."""
        return solver if self.variation == "given" else None


def run_peer(command: list[str], seconds: float) -> Run:
    command = [*command, f"--seconds={seconds}"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 5)
    except subprocess.TimeoutExpired:
        return Run(None, seconds + 5, seconds + 5)
    if result.returncode != 0:
        print(f"  the peer failed: {result.stderr.strip().splitlines()[-1:]}")
        return Run(None, 0, 0)
    return Run(**json.loads(result.stdout))


def verdict(met: bool, figure: str) -> bool:
    print(f"  {'met' if met else 'MISSED'}: {figure}", flush=True)
    return met


def quarter_of_peer(rows: list[Row], clock: str) -> bool:
    ours = sum(getattr(row.ours, clock) for row in rows)
    peer = sum(getattr(row.peer, clock) for row in rows)
    return verdict(4 * ours <= peer, f"{ours:.2f} s of {clock} time against {peer:.2f} s")


def fit(bench: Bench) -> bool:
    """MiniMalloc's A to K at 1 MiB: all fit, in a quarter of SuperMalloc's CPU time."""
    rows = bench.run_all(bench.files("public/minimalloc/*.csv"), "supermalloc", capacity=MIB)
    fits = sum(row.ours.arena is not None and row.ours.arena <= MIB for row in rows)
    return verdict(fits == len(rows), f"{fits} fit") & quarter_of_peer(rows, "cpu")


def bound(bench: Bench) -> bool:
    """The nine that SuperMalloc solves: the bound, in a quarter of its time."""
    rows = bench.run_all(bench.files("public/minimalloc/[!DJ]*.csv"), "supermalloc")
    optimal = sum(row.ours.arena == row.bound for row in rows)
    reached = verdict(optimal == len(rows), f"{optimal} at the bound")
    return reached & quarter_of_peer(rows, "wall") & quarter_of_peer(rows, "cpu")


def hardest(bench: Bench) -> bool:
    """D under 1,040,384 and J under 1,044,480, within 30 s."""
    paths = bench.files("public/minimalloc/D*.csv", "public/minimalloc/J*.csv")
    d, j = (row.ours.arena or 0 for row in bench.run_all(paths, bench.slow_peer("supermalloc"), 30))
    return verdict(d < 1_040_384 and j < 1_044_480, f"{d:,} and {j:,}")


def tight(bench: Bench) -> bool:
    """Tilings, 5 s each: at most 3.5% mean waste."""
    rows = bench.run_all(bench.files("tight/*.csv"), bench.slow_peer("supermalloc"), 5)
    waste = mean(row.waste(row.ours) for row in rows)
    peers = [row.waste(row.peer) for row in rows if row.peer]
    return verdict(
        waste <= 3.5, f"{waste:.2f}%" + (f" against {mean(peers):.2f}%" if peers else "")
    )


def within(rows: list[Row], waste: float, seconds: float) -> bool:
    worst = max(row.waste(row.ours) for row in rows)
    slowest = max(row.ours.wall for row in rows)
    largest = max(row.rss for row in rows)
    return verdict(
        worst <= waste and slowest <= seconds and largest <= 1024 * MIB,
        f"at worst {worst:.3f}%, {slowest:.2f} s and {largest // MIB} MiB",
    )


def real(bench: Bench) -> bool:
    """Real graphs and traces, at the default effort: at most 0.3%, 2 s and 1 GiB on each."""
    paths = bench.files("public/somas/*.csv", "public/i*/*.csv", "traces/*.csv")
    return within(bench.run_all(paths, bench.slow_peer("omni")), 0.3, 2)


def million(bench: Bench) -> bool:
    """A million buffers, in overlapping copies of S_1: at most 0.5%, 10 s and 1 GiB."""
    buffers = instances.read(*bench.files("public/iopddl/S_1.csv"))
    met = True
    for overlap in (0.1, 0.5, 0.9):
        copies = instances.overlapping_copies(buffers, 1_000_000, overlap)
        peer = bench.slow_peer("omni") if overlap == 0.1 else None
        met &= within([bench.run(f"{overlap:.0%} overlap", copies, peer)], 0.5, 10)
    return met


SECTIONS: dict[str, Callable[[Bench], bool]] = {
    section.__name__: section for section in (fit, bound, hardest, tight, real, million)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--command", type=Path, required=True)
    parser.add_argument("--section", action="append", choices=SECTIONS)
    parser.add_argument("--variation", action="append", choices=instances.VARIATIONS)
    args = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.section or SECTIONS:
            for variation in args.variation or instances.VARIATIONS:
                print(f"{name}, {variation} (ours | peer). {SECTIONS[name].__doc__}")
                met &= SECTIONS[name](Bench(args.command, args.data, variation, Path(scratch)))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
