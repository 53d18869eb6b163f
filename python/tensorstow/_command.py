"""Runs the bundled command, which keeps ONNX and its protobuf out of this process."""

import json
import operator
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, SupportsIndex, TypeAlias

from ._arguments import FilePath, Size, to_bytes
from ._paths import COMMAND

Dims: TypeAlias = Mapping[str, SupportsIndex | range | str]

_MODEL_ARGUMENTS = {"--dim": "dims", "--keep-order": "keep_order", "--no-in-place": "in_place"}


def run(name: str, inputs: list[FilePath], flags: list[str]) -> dict[str, Any]:
    """Returns what --json prints. An exception here, Ctrl-C's included, ends the command."""
    for path in inputs:
        Path(path).stat()
    done = subprocess.run(
        [COMMAND, name, "--json", *flags, "--", *inputs],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode in (0, 1) and done.stdout:
        report: dict[str, Any] = json.loads(done.stdout)
        return report
    message = done.stderr.decode(errors="replace").strip().removeprefix("tensorstow: ")
    if done.returncode == 2:
        message = re.sub(r"--dim '([^']+)=N'", r"dims={'\1': N}", message)
        for flag, argument in _MODEL_ARGUMENTS.items():
            message = message.replace(f"{flag} applies only", f"{argument} applies only")
        raise ValueError(message.partition("\nRun with --help")[0])
    raise RuntimeError(f"tensorstow {name} ended with status {done.returncode}: {message}")


def flags(**options: FilePath | float | None) -> list[str]:
    """True gives a bare flag, and False and None give nothing."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            text = os.fspath(value) if isinstance(value, os.PathLike) else value
            words.append("--" + name.replace("_", "-") + ("" if value is True else f"={text}"))
    return words


def optional_bytes(size: Size | None) -> int | None:
    return None if size is None else to_bytes(size)


def input_flags(dims: Dims | None, capacity: Size | None, alignment: Size | None) -> list[str]:
    words = flags(capacity=optional_bytes(capacity), alignment=optional_bytes(alignment))
    for name, value in (dims or {}).items():
        if isinstance(value, range):
            if not value:
                raise ValueError(f"the range of {name} is empty")
            low, high = sorted((value[0], value[-1]))
            words.append(f"--dim={name}={low}..{high}")
        elif isinstance(value, str):
            words.append(f"--dim={name}{'' if value.startswith('<=') else '='}{value}")
        else:
            words.append(f"--dim={name}={operator.index(value)}")
    return words


def verify(
    source: FilePath,
    plan: FilePath,
    *,
    dims: Dims | None = None,
    capacity: Size | None = None,
    alignment: Size | None = None,
) -> int:
    """Checks a plan's file against its input, and returns the arena's bytes.

    Raises:
        ValueError: If the plan is invalid or either file is malformed, with the reason.
    """
    report = run("verify", [source, plan], input_flags(dims, capacity, alignment))
    if not report["valid"]:
        raise ValueError(f"the plan is invalid: {report['reason']}")
    return int(report["arena_bytes"])


def replay(
    trace: FilePath,
    *,
    backend: Literal["host", "simulated", "cuda"] = "host",
    budget: Size | None = None,
    html: FilePath | None = None,
) -> dict[str, Any]:
    """Runs a trace through a fresh pool. The keys are those of `tensorstow replay --json`."""
    return run("replay", [trace], flags(backend=backend, budget=optional_bytes(budget), html=html))
