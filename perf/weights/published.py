"""Checks downloaded checkpoints: each is loaded, saved as shards, and compared by `safetensors`."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from perf.weights.probe import read_tensors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", required=True)
    parser.add_argument("files", nargs="+", type=Path)
    flags = parser.parse_args()
    for path in flags.files:
        expected = read_tensors(path)
        for backend in ("host", "simulated"):
            with tempfile.TemporaryDirectory() as folder:
                options = ["--backend", backend, "--output", folder, "--shard-size", "200MB"]
                subprocess.check_output([flags.command, "weights", path, *options])
                if read_tensors(*Path(folder).glob("*.safetensors")) != expected:
                    raise AssertionError(f"{path} changed on its way through {backend}")
        print(f"{path}: all {len(expected)} tensors came back the same")


if __name__ == "__main__":
    main()
