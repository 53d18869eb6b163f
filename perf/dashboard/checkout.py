"""The checkout and the machine that are measured, and the programs that run there."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from perf.dashboard.figures import DashboardError
from perf.dashboard.history import Commit

ROOT = Path(__file__).parents[2]
TIME_LIMIT_SECONDS = 3600


def output(*command: str | Path, folder: Path = ROOT) -> str:
    """What the command prints. If it fails, the error has the end of its messages."""
    try:
        result = subprocess.run(
            command, cwd=folder, capture_output=True, errors="replace", timeout=TIME_LIMIT_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise DashboardError(str(error)) from error
    if result.returncode != 0:
        tail = "\n".join(result.stderr.splitlines()[-10:])
        raise DashboardError(f"{Path(command[0]).name} exited with {result.returncode}\n{tail}")
    return result.stdout


def environment(name: str) -> Path:
    return Path(output(ROOT / "tools/environment", name).strip())


def build(label: str) -> Path:
    output(ROOT / "tools/bazel", "build", "--noshow_progress", label)
    return ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")


def benchmark_labels() -> list[str]:
    query = "attr(generator_function, '^ts_benchmark$', //...)"
    return sorted(output(ROOT / "tools/bazel", "query", query).split())


def commit(revision: str, root: Path = ROOT) -> Commit:
    name = f"{revision}^{{commit}}"
    try:
        sha = output("git", "rev-parse", "--verify", "--end-of-options", name, folder=root).strip()
    except DashboardError as error:
        raise DashboardError(f"{revision} does not name one commit") from error
    line = output("git", "log", "-1", "--format=%ct %s", sha, "--", folder=root)
    time, _, subject = line.rstrip("\n").partition(" ")
    return Commit(sha, int(time), subject)


def working_tree(root: Path = ROOT) -> Commit:
    """HEAD, with a name of its own if tracked files differ from it."""
    head = commit("HEAD", root)
    changes = output("git", "diff", "--binary", "--no-ext-diff", "HEAD", folder=root)
    if not changes:
        return head
    digest = hashlib.sha256(changes.encode()).hexdigest()[:6]
    return Commit(f"{head.id}+{digest}", head.time, f"Uncommitted changes on: {head.subject}")


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else 'unknown CPU'}, {len(os.sched_getaffinity(0))} cores"
