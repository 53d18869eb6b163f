import csv
import gc
import weakref

import pytest
import tensorstow

MIB = 1 << 20


def test_a_block_lives_as_long_as_its_views():
    pool = tensorstow.create_pool()
    block = pool.allocate("1MiB", alignment=4096)
    assert (block.nbytes, block.address % 4096) == (MIB, 0)
    view = memoryview(block)
    del block
    view[:3] = b"abc"
    assert pool.stats().live_bytes == MIB
    del view
    stats = pool.stats()
    assert (stats.live_bytes, stats.peak_live_bytes, stats.allocations) == (0, MIB, 1)
    assert pool.trim() == stats.reserved_bytes
    pool.reset_peaks()
    assert pool.stats().peak_live_bytes == 0
    assert bytes(pool.allocate(0)) == b""


def test_a_block_outlives_its_pool_and_runtime():
    view = memoryview(tensorstow.Runtime().create_pool().allocate(100))
    gc.collect()
    view[99] = 7
    assert view[99] == 7


def test_pools_share_a_budget():
    runtime = tensorstow.Runtime(host_budget="16MiB")
    block = runtime.pool().allocate(10 * MIB)
    other = runtime.create_pool()
    assert other.largest_allocation() == 6 * MIB
    with pytest.raises(MemoryError, match="budget of 16"):
        other.allocate(10 * MIB)
    with pytest.raises(MemoryError):
        runtime.set_budget("1MiB")
    assert runtime.budget() == (16 * MIB, 10 * MIB, 10 * MIB)
    del block
    other.allocate(10 * MIB)
    runtime.set_budget(None)
    assert runtime.budget().limit is None
    with pytest.raises(MemoryError):
        tensorstow.Runtime(host_budget=0).pool().allocate(1)


def test_the_environment_sets_the_budget(python, monkeypatch):
    monkeypatch.setenv("TENSORSTOW_BUDGET", "1GiB")
    python(code="import tensorstow; assert tensorstow.budget().limit == 1 << 30")
    monkeypatch.setenv("TENSORSTOW_BUDGET", "lots")
    assert "ValueError: TENSORSTOW_BUDGET" in python(check=False).stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda: tensorstow.pool().allocate(-1),
        lambda: tensorstow.pool().allocate(1 << 70),
        lambda: tensorstow.pool().allocate("1\0GiB"),
        lambda: tensorstow.pool().allocate(1, alignment=3),
        lambda: tensorstow.pool("gpu"),
        lambda: tensorstow.pool(-1),
        lambda: tensorstow.pool(memory="fast"),
        lambda: tensorstow.pool().stop_trace("a\0b"),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ValueError):
        call()


def test_a_trace_survives_an_exception_and_replays(tmp_path):
    pool = tensorstow.create_pool()
    with pytest.raises(ZeroDivisionError), pool.trace(tmp_path / "t.csv"):
        blocks = [pool.allocate(size) for size in (1000, 2000)]
        blocks.append(1 / 0)
    rows = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert [row["size"] for row in rows] == ["1000", "2000"]
    assert tensorstow.replay(tmp_path / "t.csv")["peak_live_bytes"] == 3000
    assert not tensorstow.replay(tmp_path / "t.csv", budget=100)["fits"]
    with pytest.raises(FileNotFoundError), pool.trace(tmp_path / "no/t.csv"):
        pytest.fail("the path is checked first")


def test_sleep_gives_the_budget_back_and_wake_needs_it():
    runtime = tensorstow.Runtime(device_budget=8 * MIB, simulated_devices=2)
    assert runtime.device_count() == 2
    pool = runtime.create_pool("cuda:1")
    pool.add_peer("cuda")
    block = pool.allocate(6 * MIB)
    with pytest.raises(BufferError):
        memoryview(block)
    pool.sleep()
    assert runtime.budget(1).used == 0
    rival = runtime.pool(1).allocate(6 * MIB)
    with pytest.raises(MemoryError):
        pool.wake()
    del rival
    pool.wake()
    assert pool.stats().live_bytes == runtime.budget(1).used == 6 * MIB
    with pytest.raises(RuntimeError, match="not a pool of CUDA memory"):
        runtime.pool().sleep()


def test_a_block_keeps_its_streams_alive():
    class Stream:
        def __cuda_stream__(self):
            return 0, 1

    pool = tensorstow.Runtime(simulated_devices=1).pool(0)
    streams = [Stream(), Stream()]
    alive = [weakref.ref(stream) for stream in streams]
    block = pool.stream(streams[0]).allocate("1KiB")
    assert block.nbytes == 1024
    pool.stream(streams[1]).record(block)
    del streams
    assert all(stream() for stream in alive)
    del block
    assert not any(stream() for stream in alive)
    assert pool.stats().live_blocks == 0


def test_daemon_threads_may_be_in_a_call_at_exit(python):
    python(
        code="""
        import threading, time, tensorstow
        def spin(call):
            while True:
                call()
        calls = tensorstow.trim, lambda: tensorstow.plan(lower=[0], upper=[1], size=[1])
        for call in calls:
            call()
            threading.Thread(target=spin, args=[call], daemon=True).start()
        time.sleep(0.05)
        """
    )


def test_one_trace_cannot_spoil_another(tmp_path):
    runtime = tensorstow.Runtime(simulated_devices=1)
    with runtime.trace(tmp_path / "t.csv"):
        runtime.pool().allocate(1000)
        for pool in runtime.pool(), runtime.pool(memory="host"), runtime.pool(0, "host"):
            with pytest.raises(RuntimeError, match="already"), pool.trace(tmp_path / "u.csv"):
                pass
    with pytest.raises(RuntimeError, match="not recording"):
        runtime.pool().stop_trace(tmp_path / "t.csv")
    assert tensorstow.replay(tmp_path / "t.csv")["peak_live_bytes"] == 1000


def test_a_forked_child_leaves_its_parents_trace_alone(python):
    code = """
        import os, tensorstow
        with tensorstow.trace("t.csv"):
            if os.fork() == 0:
                with tensorstow.trace("child.csv"):
                    raise SystemExit
            assert os.wait()[1] == 0
            assert os.path.exists("child.csv") and not os.path.exists("t.csv")
    """
    python("-W", "ignore", "script.py", code=code)
