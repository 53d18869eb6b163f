"""The adaptor on simulated devices, under real CuPy if that is installed, or else a model of it."""

import gc
import importlib.util
import sys
import threading
from types import SimpleNamespace

import pytest
import tensorstow

MIB = 1 << 20


def model_of_cupy():
    class BaseStream:
        def __init__(self, ptr, device_id):
            self.ptr, self.device_id = ptr, device_id

    class Stream(BaseStream):
        pass

    class OutOfMemoryError(MemoryError):
        pass

    class CUDARuntimeError(RuntimeError):
        def __init__(self, status):
            self.status = status

    def pointer(memory, offset):
        return SimpleNamespace(mem=memory, ptr=memory.ptr + offset)

    cuda = SimpleNamespace(
        alloc=None,
        Stream=Stream,
        MemoryPointer=pointer,
        PinnedMemoryPointer=pointer,
        UnownedMemory=lambda ptr, size, owner, device_id: SimpleNamespace(**locals()),
        stream=SimpleNamespace(_BaseStream=BaseStream),
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        runtime=SimpleNamespace(CUDARuntimeError=CUDARuntimeError),
        get_allocator=lambda: cuda.alloc,
        set_allocator=lambda allocator: setattr(cuda, "alloc", allocator),
        set_pinned_memory_allocator=lambda given: setattr(cuda, "alloc_pinned_memory", given),
    )
    pinned = SimpleNamespace(malloc=None)
    return SimpleNamespace(cuda=cuda, get_default_pinned_memory_pool=lambda: pinned)


@pytest.fixture
def gpu(monkeypatch):
    """Stands in for the calls of CuPy's that need a GPU."""
    cupy = importlib.import_module("cupy") if importlib.util.find_spec("cupy") else model_of_cupy()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    cuda = cupy.cuda
    runtime = tensorstow.Runtime(host_budget=8 * MIB, device_budget=16 * MIB, simulated_devices=2)
    gpu = SimpleNamespace(cuda=cuda, runtime=runtime, device=0, waits=[])

    def use(ptr):
        gpu.stream = cuda.Stream.__new__(cuda.Stream)
        vars(gpu.stream).update(ptr=ptr, device_id=-1, _foreign_stream_ref=None)

    def device(number):
        return SimpleNamespace(synchronize=lambda: gpu.waits.append(number))

    for owner, name, value in [
        (cuda.runtime, "getDevice", lambda: gpu.device),
        (cuda, "get_current_stream", lambda _: gpu.stream),
        (cuda, "Device", device),
        (cuda.stream._BaseStream, "begin_capture", lambda _, mode=None: 1 / (mode != "bad")),
        (cuda.stream._BaseStream, "end_capture", lambda _: SimpleNamespace(host_funcargs=[])),
    ]:
        monkeypatch.setattr(owner, name, value, raising=False)
    gpu.use = use
    use(0)
    before = cuda.get_allocator()
    tensorstow.cupy.install(runtime)
    tensorstow.cupy.install(runtime)
    yield gpu
    tensorstow.cupy.uninstall()
    assert cuda.get_allocator() == before


def test_each_device_serves_and_reuses_its_own(gpu):
    first = gpu.cuda.alloc(MIB)
    gpu.device = 1
    second = gpu.cuda.alloc(2 * MIB)
    assert (first.mem.device_id, second.mem.device_id, second.mem.size) == (0, 1, 2 * MIB)
    assert [gpu.runtime.stats(device).live_bytes for device in (0, 1)] == [MIB, 2 * MIB]
    address = second.ptr
    del first, second
    assert gpu.runtime.stats(0).live_bytes == 0
    assert gpu.cuda.alloc(2 * MIB).ptr == address
    assert gpu.cuda.alloc(0).ptr == 0 and gpu.waits == []


def test_refusals_have_the_types_that_cupy_catches(gpu):
    with pytest.raises(gpu.cuda.memory.OutOfMemoryError, match="budget"):
        gpu.cuda.alloc(17 * MIB)
    with pytest.raises(gpu.cuda.runtime.CUDARuntimeError) as caught:
        gpu.cuda.alloc_pinned_memory(9 * MIB)
    assert caught.value.status == 2


def test_pinned_memory_is_not_rounded_to_a_power_of_two(gpu):
    pinned = gpu.cuda.alloc_pinned_memory(5 * MIB)
    assert pinned.mem.size == gpu.runtime.budget().used == 5 * MIB
    del pinned
    assert gpu.runtime.stats(0, "pinned").live_bytes == 0


def test_a_stream_that_may_be_gone_is_not_named_at_the_free(gpu):
    gpu.use(2)  # The per-thread stream.
    blocks = [gpu.cuda.alloc(MIB) for _ in range(3)]
    blocks.pop()
    assert gpu.waits == []
    thread = threading.Thread(target=blocks.pop)
    thread.start()
    thread.join()
    gpu.use(0)
    blocks.pop()
    assert gpu.waits == [0, 0] and gpu.runtime.stats(0).live_bytes == 0


def test_a_graph_keeps_what_is_freed_during_its_capture(gpu):
    gpu.use(2)
    origin, block = gpu.stream, gpu.cuda.alloc(MIB)
    with pytest.raises(ZeroDivisionError):
        origin.begin_capture(mode="bad")
    origin.begin_capture()
    gpu.use(0)
    del block
    graph = origin.end_capture()
    assert gpu.waits == [] and gpu.runtime.stats(0).live_bytes == MIB
    del graph
    gc.collect()
    assert gpu.runtime.stats(0).live_bytes == 0


def test_what_waits_for_cuda_comes_before_the_first_array(gpu):
    gpu.runtime._deferred.append(lambda: gpu.runtime.set_budget(2 * MIB, "cuda:0"))
    gpu.runtime.pool().allocate(1)
    assert gpu.runtime._deferred
    with pytest.raises(MemoryError, match="budget of 2"):
        gpu.cuda.alloc(3 * MIB)
