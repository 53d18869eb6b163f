"""Placement instances, and the variations that a solver must not be sensitive to."""

import csv
import itertools
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Buffer(NamedTuple):
    lower: int
    upper: int
    size: int


def read(path: Path) -> list[Buffer]:
    with path.open(newline="") as file:
        rows = csv.DictReader(file)
        return [Buffer(*(int(row[field]) for field in Buffer._fields)) for row in rows]


def write(path: Path, buffers: list[Buffer]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("id", *Buffer._fields))
        writer.writerows((index, *buffer) for index, buffer in enumerate(buffers))


def peak_load(buffers: list[Buffer]) -> int:
    steps = [(lower, size) for lower, _, size in buffers]
    steps += [(upper, -size) for _, upper, size in buffers]
    return max(itertools.accumulate(change for _, change in sorted(steps)))


def shuffled(buffers: list[Buffer]) -> list[Buffer]:
    return random.Random(1).sample(buffers, len(buffers))


def mirrored(buffers: list[Buffer]) -> list[Buffer]:
    """Runs time backwards, and shuffles too."""
    end = max(buffer.upper for buffer in buffers)
    return shuffled([Buffer(end - upper, end - lower, size) for lower, upper, size in buffers])


def overlapping_copies(buffers: list[Buffer], count: int, overlap: float) -> list[Buffer]:
    """At least `count` buffers. Each copy shares `overlap` of its time with the next."""
    step = round((1 - overlap) * max(buffer.upper for buffer in buffers))
    return [
        Buffer(lower + copy * step, upper + copy * step, size)
        for copy in range(-(-count // len(buffers)))
        for lower, upper, size in buffers
    ]


def training_steps(layers: int, steps: int) -> list[Buffer]:
    """A trace of weights, and of activations kept for a backward pass, at a new batch each step."""
    draw = random.Random(1)
    widths = [draw.randrange(64, 4096) * 1024 for _ in range(layers)]
    clock = itertools.count()
    weights = [(next(clock), 4 * width) for width in widths]
    buffers = []
    for _ in range(steps):
        batch = draw.randrange(4, 17)
        kept = []
        for width in widths:
            scratch = next(clock)
            kept.append((next(clock), batch * width))
            buffers.append(Buffer(scratch, next(clock), batch * width * draw.randrange(1, 4)))
        for lower, size in reversed(kept):
            gradient = next(clock)
            buffers += [Buffer(lower, next(clock), size), Buffer(gradient, next(clock), size)]
    return buffers + [Buffer(lower, next(clock), size) for lower, size in weights]


VARIATIONS: dict[str, Callable[[list[Buffer]], list[Buffer]]] = {
    "given": list,
    "shuffled": shuffled,
    "mirrored": mirrored,
}
