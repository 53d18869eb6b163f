"""Measures one run of a program."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    stdout: bytes
    wall_seconds: float
    cpu_seconds: float
    peak_rss_bytes: int


def measure(command: list[str]) -> Measurement:
    # A child starts from its parent's peak, so that is lowered to the present size.
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        stdout = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - start
    return Measurement(stdout, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
