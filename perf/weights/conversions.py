"""Times casts and layout conversions against NumPy and memcpy, on the same buffers."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from perf.weights.probe import DTYPES, Conversion, Probe

MATRIX = (8192, 8192)
IMAGES = (64, 256, 64, 64)
CASES = {
    "F32 to F16": Conversion("F32", MATRIX, to_dtype="F16"),
    "F32 to BF16": Conversion("F32", MATRIX, to_dtype="BF16"),
    "F16 to F32": Conversion("F16", MATRIX, to_dtype="F32"),
    "BF16 to F32": Conversion("BF16", MATRIX, to_dtype="F32"),
    "F16 to BF16": Conversion("F16", MATRIX, to_dtype="BF16"),
    "BF16 to F16": Conversion("BF16", MATRIX, to_dtype="F16"),
    "F32 transpose, 8192 x 8192": Conversion("F32", MATRIX, to_axes=(1, 0)),
    "F32 transpose, 50257 x 768": Conversion("F32", (50257, 768), to_axes=(1, 0)),
    "F16 transpose, 4096 x 14336": Conversion("F16", (4096, 14336), to_axes=(1, 0)),
    "F32 NCHW to NHWC": Conversion("F32", IMAGES, "NCHW", to_layout="NHWC"),
    "F32 NHWC to NCHW": Conversion("F32", (64, 64, 64, 256), "NHWC", to_layout="NCHW"),
    "F32 NCHW to NCHW16c": Conversion("F32", IMAGES, "NCHW", to_layout="NCHW16c"),
    "F32 3 x 3 filters to NHWC": Conversion("F32", (2048, 2048, 3, 3), "NCHW", to_layout="NHWC"),
    "F32 3 x 3 filters to NCHW16c": Conversion(
        "F32", (2048, 2048, 3, 3), "NCHW", to_layout="NCHW16c"
    ),
}


def median_seconds(work: Callable[[], None], runs: int) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def measure(probe: Probe, conversion: Conversion) -> tuple[float, float, float]:
    """GB/s, read plus written, of Tensorstow, NumPy and memcpy."""
    values = np.random.default_rng(0).standard_normal(1_000_003, np.float32)
    array = np.resize(values.astype(DTYPES[conversion.dtype]), conversion.shape)
    ours, theirs = conversion.output(array), conversion.output(array)
    source = np.ones((array.nbytes + ours.nbytes) // 2, np.uint8)
    target = np.ones_like(source)
    ours.fill(0)
    theirs.fill(0)
    gigabytes = 2 * source.nbytes / 1e9
    speeds = (
        gigabytes / median_seconds(lambda: probe.convert(conversion, array, ours), 9),
        gigabytes / median_seconds(lambda: conversion.with_numpy(array, theirs), 3),
        gigabytes / median_seconds(lambda: probe.copy(source, target), 9),
    )
    if not np.array_equal(ours.view(np.uint8), theirs.view(np.uint8)):
        raise AssertionError(f"{conversion} differs from NumPy")
    return speeds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, required=True)
    parser.add_argument("--filter", default="", help="run the cases whose name has this")
    flags = parser.parse_args()
    probe = Probe(flags.probe)
    print("| Conversion | GB/s | Times NumPy | Share of `memcpy` |\n| --- | --- | --- | --- |")
    reached = True
    for name, conversion in CASES.items():
        if flags.filter in name:
            ours, numpy, memcpy = measure(probe, conversion)
            reached &= ours >= 2 * numpy and ours >= memcpy / 2
            print(f"| {name} | {ours:.0f} | {ours / numpy:.1f} | {ours / memcpy:.0%} |", flush=True)
    return 0 if reached else 1


if __name__ == "__main__":
    sys.exit(main())
