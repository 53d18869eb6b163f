import contextvars
import io
import random
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorstow
from numpy._core.multiarray import get_handler_name

MIB = 1 << 20


@pytest.fixture
def installed():
    tensorstow.numpy.install()
    yield
    tensorstow.numpy.uninstall()
    tensorstow.set_budget(None)


def live():
    return tensorstow.stats().live_bytes


def compute():
    rng = np.random.default_rng(1)
    for size in (1, 7, 300, 700):
        a = rng.standard_normal((size, size)).astype(np.float32)
        yield from (a @ a.T, np.sort(a, axis=0), np.fft.rfft(a), np.exp(a).sum(), a.cumsum())
        yield np.fromiter(map(int, a.flat[:9000]), np.int64)
        yield np.loadtxt(io.StringIO("1 2 3\n" * size))
        yield np.zeros((size, size)) + np.unique(a.round())[0]


def test_results_are_bit_identical():
    plain = [result.tobytes() for result in compute()]
    tensorstow.numpy.install()
    before = tensorstow.stats().allocations
    pooled = [result.tobytes() for result in compute()]
    tensorstow.numpy.uninstall()
    assert pooled == plain and tensorstow.stats().allocations > before + 50


def test_arrays_cross_install_and_uninstall():
    before = live()
    old = [np.arange(size) for size in (0, 3, 1000, MIB)]
    tensorstow.numpy.install()
    tensorstow.numpy.install()
    assert get_handler_name() == "tensorstow"
    old[2].resize(5000, refcheck=False)
    assert old[2][999] == 999
    del old
    assert live() == before
    new = np.arange(MIB)
    tensorstow.numpy.uninstall()
    assert get_handler_name() == "default_allocator"
    other = np.ones(MIB)
    assert live() == before + new.nbytes
    new.resize(2 * MIB, refcheck=False)
    assert new[MIB - 1] == MIB - 1
    del new, other
    assert live() == before


def test_every_thread_and_context_uses_the_pool():
    with ThreadPoolExecutor(1) as older, ThreadPoolExecutor(1) as newer:
        older.submit(int).result()
        tensorstow.numpy.install()
        before = live()
        arrays = [threads.submit(np.empty, MIB).result() for threads in (older, newer)]
        arrays.append(contextvars.Context().run(np.empty, MIB))
        tensorstow.numpy.uninstall()
    assert live() == before + 24 * MIB


def test_zeros_are_zero_and_spare_their_neighbours(installed):
    rng = random.Random(0)
    held = []
    for _ in range(150):
        size = rng.randrange(1 << rng.choice([4, 12, 19, 22, 26]))
        array = np.zeros(size, np.uint8)
        assert not array.any()
        array[::509] = 1
        array[-64:] = 1
        held.append((array, np.count_nonzero(array)))
        if len(held) > 4:
            array, count = held.pop(rng.randrange(len(held)))
            assert np.count_nonzero(array) == count


@pytest.mark.parametrize(("count", "size"), [(1, 512 * MIB), (500, MIB + 1)])
def test_zeros_are_lazy(installed, count, size):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    tensorstow.trim()
    before = resident()
    arrays = [np.zeros(size, np.uint8) for _ in range(count)]
    assert resident() - before < 32 * MIB and arrays[-1][-1] == 0


def test_a_refusal_is_a_memory_error_and_loses_nothing(installed):
    tensorstow.set_budget(live() + 32 * MIB)
    array = np.arange(MIB)
    for call in (np.empty, np.zeros, lambda size: array.resize(size, refcheck=False)):
        with pytest.raises(MemoryError):
            call(8 * MIB)
    assert "budget" in tensorstow.numpy.last_refusal()
    assert array[-1] == MIB - 1


def test_fork_among_threads_and_exit_with_live_arrays(python):
    python(
        "-W",
        "ignore",
        "script.py",
        code="""
        import os, threading, tensorstow
        tensorstow.numpy.install()
        import numpy as np
        def churn():
            while True:
                np.zeros(100_000)
        threading.Thread(target=churn, daemon=True).start()
        kept = np.ones(1 << 20)
        for _ in range(5):
            if os.fork() == 0:
                kept += np.ones(1 << 20)
                raise SystemExit(int(kept[-1] != 2))
            assert os.wait()[1] == 0 and kept[-1] == 1
        """,
    )
