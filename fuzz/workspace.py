"""Finds and builds the fuzz targets and the stress tests, through Bazel."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
STRESS_FILTER = "*Stress*:*/Kernels.*:*/WholeRuntime.*"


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


def stress_tests(patterns: list[str]) -> list[Target]:
    """The tests that plug a component into the harness."""
    # Not rdeps, which loads the tests' implicit dependencies, and would download one of them.
    users: set[Target] = set()
    found = {Target("//fuzz:stress")}
    while not found <= users:
        users |= found
        labels = "|".join(re.escape(user.label) for user in users)
        found = set(query(f"attr(deps, '({labels})[],]', //...)"))
    tests = query(f"attr(generator_function, '^ts_test$', {union(patterns)}) - //fuzz:all")
    return [test for test in tests if test in users]


def build(targets: list[Target], config: str, *flags: str) -> dict[Target, Path]:
    bazel("build", f"--config={config}", "--show_result=0", *flags, *(t.label for t in targets))
    return {target: ROOT / f"bazel-{config}-bin" / target.path for target in targets}
