"""Finds and builds the fuzz targets and the stress tests, through Bazel."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
STRESS_FILTER = "*Stress*:*/Kernels.*:*/WholeRuntime.*:FaultSweep.*"
# What `bazel test` exits with when tests ran and failed.
TESTS_FAILED = 3


class FuzzError(Exception):
    """Bad input, or a tool that failed. Never a finding."""


@dataclass(frozen=True)
class Target:
    label: str

    @property
    def path(self) -> Path:
        return Path(self.label.removeprefix("//").replace(":", "/").lstrip("/"))

    def seeds(self, root: Path = ROOT) -> Path:
        return root / self.path.parent / "corpus" / self.path.name


def output(*command: str | Path, folder: Path = ROOT) -> str:
    """What the command prints. Its messages go to the user."""
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise FuzzError(f"{Path(command[0]).name} {command[1]} exited with {result.returncode}")
    return result.stdout


def bazel(command: str, *arguments: str) -> str:
    quiet = ("--noshow_progress", "--ui_event_filters=-info")
    return output(ROOT / "tools/bazel", command, *quiet, *arguments)


def union(patterns: list[str]) -> str:
    return "(" + " + ".join(f'"{pattern}"' for pattern in patterns) + ")"


def query(expression: str) -> list[Target]:
    return [Target(label) for label in sorted(bazel("query", expression).split())]


def fuzzers(patterns: list[str]) -> list[Target]:
    return query(f"attr(generator_function, '^ts_fuzz$', {union(patterns)})")


def having(attribute: str, targets: Iterable[Target], among: str) -> list[Target]:
    labels = "|".join(re.escape(target.label) for target in targets)
    return query(f"attr({attribute}, '({labels})[],]', {among})")


def stress_programs(patterns: list[str]) -> list[Target]:
    """The programs that plug a component into the harness."""
    # Not rdeps, which loads the tests' implicit dependencies, and would download one of them.
    users: set[Target] = set()
    found = {Target("//fuzz:stress"), Target("//fuzz:system_faults")}
    while not found <= users:
        users |= found
        found = set(having("deps", users, "//..."))
    programs = f"attr(generator_function, '^ts_(test|binary)$', {union(patterns)}) - //fuzz:all"
    return [program for program in query(programs) if program in users]


def run_stress(programs: list[Target], config: str, *flags: str) -> bool:
    """Runs the stress tests of the programs, or of the scripts that start them, as MPI's do.

    Returns whether all passed.
    """
    scripts = having("data", programs, "kind(sh_test, //...)")
    flags += (f"--test_filter={STRESS_FILTER}", "--cache_test_results=no")
    # In the order of `build`, or all would be compiled again.
    command = ["tools/bazel", "test", f"--config={config}", *flags]
    command += [test.label for test in programs + scripts]
    status = subprocess.run(command, cwd=ROOT).returncode
    if status not in (0, TESTS_FAILED):
        raise FuzzError(f"bazel test exited with {status}")
    return status == 0


def build(targets: list[Target], config: str, *flags: str) -> dict[Target, Path]:
    bazel("build", f"--config={config}", "--show_result=0", *flags, *(t.label for t in targets))
    return {target: ROOT / f"bazel-{config}-bin" / target.path for target in targets}
