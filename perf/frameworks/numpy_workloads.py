"""NumPy, for compare.py."""

from collections.abc import Callable

import numpy as np

Step = Callable[[], object]


def expression(elements: int) -> Step:
    """Arithmetic on three arrays, whose temporaries are all as large as they are."""
    a, b, c = np.random.default_rng(0).random((3, elements))
    return lambda: ((a * b + c) * (a - c) - np.maximum(b, c) * 0.5).sum()


def stencil(side: int) -> Step:
    """A step of the heat equation."""
    grid = np.random.default_rng(0).random((side, side))

    def step() -> None:
        nonlocal grid
        around = np.pad(grid, 1)
        ring = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:]
        grid = grid + 0.1 * (ring - 4 * grid)

    return step


def normalise_batches(most_rows: int) -> Step:
    """Batches of many lengths, so that no two temporaries in a row have one size."""
    rng = np.random.default_rng(0)
    data = rng.random((most_rows, 1024), np.float32)
    lengths = rng.integers(most_rows // 16, most_rows, 8)

    def step() -> None:
        for rows in lengths:
            centred = data[:rows] - data[:rows].mean(axis=1, keepdims=True)
            (centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True))).max()

    return step


def repeated(call: Step, times: int) -> Step:
    def step() -> None:
        for _ in range(times):
            call()

    return step


def small_sum() -> Step:
    a = np.ones(16)
    return lambda: a + a


WORKLOADS: dict[str, Callable[[], Step]] = {
    "expression_64MiB": lambda: expression(1 << 23),
    "expression_2MiB": lambda: repeated(expression(1 << 18), 32),
    "stencil_69MiB": lambda: stencil(3000),
    "varying_batches": lambda: normalise_batches(16384),
    "small_sums": lambda: repeated(small_sum(), 100_000),
    "small_empties": lambda: repeated(lambda: np.empty(16), 100_000),
    "untouched_zeros_1GiB": lambda: repeated(lambda: np.zeros(1 << 27), 2),
    "filled_zeros_8MiB": lambda: repeated(lambda: np.zeros(1 << 20).fill(1), 32),
    "growing_array": lambda: lambda: np.fromiter(range(1 << 20), np.int64),
}


def install() -> None:
    import tensorstow

    tensorstow.numpy.install()
