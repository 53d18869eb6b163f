"""The pinned tools, as the rule in defs.bzl provides them."""

import os
import subprocess
import sys
from pathlib import Path

PREFIX = Path(os.environ["TENSORSTOW_PREFIX"])
OLDEST_RUNTIME = [Path(file) for file in os.environ["TENSORSTOW_OLDEST_RUNTIME"].split(":")]


def run(program: str | Path, *arguments: str | Path) -> str:
    """Returns the output of one of the toolchain's programs."""
    return subprocess.check_output([PREFIX / "bin" / program, *arguments], text=True)


def patchelf(*arguments: str | Path) -> str:
    return run(Path(sys.executable).with_name("patchelf"), *arguments)
