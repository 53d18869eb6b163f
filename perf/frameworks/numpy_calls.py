"""Times the Python package's own calls, beside the nearest thing that NumPy does."""

import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorstow


def report(name: str, call: Callable[[], object]) -> None:
    timer = timeit.Timer(call)
    count = max(1, int(0.02 / min(timer.repeat(3, 1))))
    print(f"| {name} | {min(timer.repeat(5, count)) / count * 1e6:,.2f} µs |", flush=True)


def main() -> None:
    pool = tensorstow.pool()
    session = tensorstow.Session()
    array = np.ones(1 << 20)
    variable = session.put("v", array)
    lower = np.arange(100_000)
    size = np.random.default_rng(0).integers(1, 1 << 20, len(lower))
    print("| Call | Time |\n| --- | --- |")
    report("`stats()`", tensorstow.stats)
    report("`pool.allocate`, and the free", lambda: pool.allocate(4096))
    report("`session[name]`", lambda: session["v"])
    report("`from_dlpack` of a variable", lambda: np.from_dlpack(variable))
    report("`from_dlpack` of a NumPy array", lambda: np.from_dlpack(array))
    report(
        "`plan` of 3 buffers", lambda: tensorstow.plan(lower=[0] * 3, upper=[1] * 3, size=[1] * 3)
    )
    report(
        "`plan` of 100,000 buffers, with no search",
        lambda: tensorstow.plan(lower=lower, upper=lower + 8, size=size, time_limit=0),
    )
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "buffers.csv")
        table.write_text("id,lower,upper,size\na,0,1,1\n")
        report("`plan` of a file with 1 buffer", lambda: tensorstow.plan(table))


if __name__ == "__main__":
    main()
