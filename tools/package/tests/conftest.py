"""What the install tests share."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
VERSION = runpy.run_path(str(ROOT / "runtime/version.bzl"))["VERSION"]
MOBILENET_ARENA_BYTES = 48168960  # At batch 8.


def run(*command: str | Path, cwd: Path = Path(), **variables: str) -> str:
    """Returns the command's output. The checkout is on no path."""
    inherited = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return subprocess.check_output(command, cwd=cwd, env=inherited | variables, text=True)


def environment(name: str) -> Path:
    return Path(run(ROOT / "tools/environment", name).strip())


def on_the_oldest_system() -> list[str | Path]:
    """A prefix for a command: glibc 2.28's loader, and GCC 7's C++ runtime."""
    glibc = environment("toolchain") / "x86_64-conda-linux-gnu/sysroot/lib64"
    path = f"{glibc}:{environment('oldest_runtime')}/lib"
    return [glibc / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", path]


@pytest.fixture(autouse=True)  # type: ignore[untyped-decorator]
def outside_the_checkout(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "reuse/onnx/testdata/mobilenet_v2.onnx", "model.onnx")
    shutil.copytree(ROOT / "tools/package/examples", "examples")
