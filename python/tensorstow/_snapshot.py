"""Turns a PyTorch memory snapshot into a trace."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

from ._arguments import HOST, DeviceName, FilePath, to_device
from ._files import same_file, writable, write_whole

_READER = Path(__file__).with_name("_snapshot_reader.py")


def convert_snapshot(snapshot: FilePath, trace: FilePath, device: DeviceName | None = None) -> int:
    """Writes the trace of a `torch.cuda.memory._dump_snapshot` file, and returns its block count.

    Nothing in the pickle is run. `device` is needed only if several GPUs have blocks.

    Raises:
        ValueError: If the file is not a snapshot of plain values, or is past the limits.
    """
    Path(snapshot).stat()
    writable(trace)
    if same_file(snapshot, trace):
        raise ValueError(f"the trace would replace {snapshot}")
    chosen = [] if device is None else [to_device(device)]
    if chosen == [HOST]:
        raise ValueError("a snapshot is of GPUs, not of the CPU")
    # Plain values can still overflow the unpickler's stack, or take for ever to hash.
    with Path(snapshot).open("rb") as file:
        done = subprocess.run(
            [sys.executable, "-I", "-S", _READER, *map(str, chosen)],
            stdin=file,
            capture_output=True,
            check=False,
        )
    if done.returncode != 0:
        causes = {
            -signal.SIGXCPU: "it takes too long to read for its size",
            -signal.SIGSEGV: "it is nested too deeply",
        }
        cause = causes.get(done.returncode) or done.stderr.decode(errors="replace").strip()
        raise ValueError(f"{snapshot}: {cause or f'its reader ended with {done.returncode}'}")
    write_whole(trace, done.stdout)
    return done.stdout.count(b"\n") - 1


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tensorstow convert",
        description="Turns a PyTorch memory snapshot into a trace. Nothing in the pickle is run.",
    )
    parser.add_argument("snapshot", metavar="SNAPSHOT")
    parser.add_argument("trace", metavar="TRACE", help="the CSV file to write")
    parser.add_argument("--device", help="which GPU, if several have blocks")
    options = parser.parse_args(arguments)
    try:
        count = convert_snapshot(options.snapshot, options.trace, options.device)
    except (ValueError, OSError) as error:
        parser.exit(2, f"tensorstow: {error}\n")
    print(f"{count:,} blocks", file=sys.stderr)
