"""PyTorch's CUDA features under Tensorstow, on a GPU or on the simulated driver.

The simulated driver runs no kernels, so most tests only allocate and copy. It reports every
access that is not ordered, and every call that would spoil a capture.
"""

import ctypes
import gc
import os
import pickle
import threading

import pytest
import tensorstow.torch
import torch
from torch.cuda import _memory_viz

tensorstow.torch.install(cuda=True)

MIB = 1 << 20
SIMULATOR = getattr(ctypes.CDLL(None), "simulated_violations", None)
needs_kernels = pytest.mark.skipif(SIMULATOR is not None, reason="needs a GPU")


def violations():
    if SIMULATOR is None:
        return ""
    SIMULATOR.restype = ctypes.c_char_p
    return SIMULATOR().decode()


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    torch.cuda.init()
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)
    torch.cuda.memory._record_memory_history(None)
    gc.collect(1)
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    assert violations() == ""


def empty(size, device="cuda", **options):
    return torch.empty(size, dtype=torch.uint8, device=device, **options)


def filled(size, value, device="cuda"):
    return torch.full((size,), value, dtype=torch.uint8).to(device)


def copy_of(tensor):
    return empty(len(tensor)).copy_(tensor)


def holds(tensor, value):
    return bool((tensor.cpu() == value).all())


def dawdle():
    """Holds the current stream back, so that unordered work overtakes it."""
    torch.cuda._sleep(50_000_000)


def limit(size):
    size += torch.cuda.memory_reserved()
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.mem_get_info()[1])


def test_statistics_follow_tensors():
    assert torch.cuda.get_allocator_backend() == "tensorstow"
    torch.cuda.reset_peak_memory_stats()
    before, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    small, large = empty(1000), empty(30 * MIB)
    assert torch.cuda.memory_allocated() - before == 30 * MIB + 1024
    assert torch.accelerator.memory_allocated() == torch.cuda.memory_allocated()
    assert torch.cuda.memory_stats()["requested_bytes.small_pool.current"] >= 1000
    assert 30 * MIB <= torch.cuda.memory_reserved() - reserved <= 34 * MIB
    del small, large
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() - before == 30 * MIB + 1024
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() == reserved
    assert "Allocated memory" in torch.cuda.memory_summary()
    assert empty(0).data_ptr() == 0


def test_a_refusal_is_an_out_of_memory_error_and_is_never_false():
    seen = []
    torch._C._cuda_attach_out_of_memory_observer(lambda *report: seen.append(report))
    limit(101 * MIB)
    assert 0 < torch.cuda.get_per_process_memory_fraction() < 1
    blocks = [empty(10 * MIB) for _ in range(10)]
    refusals = torch.cuda.memory_stats()["num_ooms"]
    with pytest.raises(torch.OutOfMemoryError, match=r"CUDA out of memory.*Tensorstow"):
        empty(50 * MIB)
    assert torch.cuda.memory_stats()["num_ooms"] == refusals + 1
    assert [report[:2] for report in seen] == [(0, 50 * MIB)]
    del blocks[::2]
    empty(50 * MIB)
    with pytest.raises(torch.OutOfMemoryError):
        empty(1 << 61)


def test_a_recorded_stream_is_waited_for():
    side = torch.cuda.Stream()
    source, target = filled(4 * MIB, 1), empty(4 * MIB)
    twos = filled(4 * MIB, 2)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        dawdle()
        target.copy_(source)
    source.record_stream(side)
    limit(MIB)  # So that no other memory will do.
    del source
    copy_of(twos)
    side.synchronize()
    assert holds(target, 1)


def test_a_tensor_freed_on_the_stream_that_read_it_needs_no_record():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        source = filled(8 * MIB, 1)
    target = empty(8 * MIB)
    dawdle()
    target.copy_(source)
    del source
    torch.cuda.empty_cache()
    assert holds(target, 1)


def test_an_external_stream_may_be_destroyed_before_its_tensors():
    handle = ctypes.c_void_p()
    runtime = torch.cuda.cudart()
    ones, target = filled(4 * MIB, 1), empty(4 * MIB)
    assert runtime.cudaStreamCreate(ctypes.addressof(handle)) == runtime.cudaError.success
    with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
        dawdle()
        block = copy_of(ones)
        target.copy_(block)
    runtime.cudaStreamDestroy(handle.value)
    del block
    filled(4 * MIB, 2)
    reserved = torch.cuda.memory_reserved()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= reserved - 4 * MIB
    assert holds(target, 1)


def test_a_pinned_tensor_is_not_rounded_up_nor_reused_under_its_copy():
    size = 4 * MIB + 1
    before = torch.cuda.host_memory_stats().get("allocated_bytes.current", 0)
    host = empty(size, "cpu", pin_memory=True).fill_(1)
    assert size <= torch.cuda.host_memory_stats()["allocated_bytes.current"] - before <= size + 4096
    dawdle()
    target = host[1:].to("cuda", non_blocking=True)
    del host
    empty(size, "cpu", pin_memory=True).fill_(2)
    assert holds(target, 1)
    torch._C._host_emptyCache()
    assert torch.cuda.host_memory_stats()["allocated_bytes.current"] <= before


def test_graphs_keep_their_memory_share_it_and_give_it_back():
    source, pool = filled(8 * MIB, 1), torch.cuda.graph_pool_handle()
    reserved = torch.cuda.memory_reserved()
    graphs, outputs = [torch.cuda.CUDAGraph() for _ in range(3)], []
    branch = torch.cuda.Stream()
    for graph in graphs:
        with torch.cuda.graph(graph, pool=pool):
            branch.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(branch):
                outputs.append(copy_of(copy_of(source)))
            torch.cuda.current_stream().wait_stream(branch)
    assert torch.cuda.memory_reserved() - reserved <= 34 * MIB
    torch.cuda.empty_cache()
    eager = filled(8 * MIB, 7)
    for value, (graph, output) in enumerate(zip(graphs, outputs, strict=True)):
        source.copy_(filled(8 * MIB, value))
        graph.replay()
        assert holds(output, value) and holds(eager, 7)
    del graph, graphs, output, outputs, eager
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= reserved + 2 * MIB


def test_a_graph_reads_the_pinned_tensor_that_it_was_captured_with():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = empty(MIB, "cpu", pin_memory=True).fill_(3).to("cuda", non_blocking=True)
    empty(MIB, "cpu", pin_memory=True).fill_(4)
    graph.replay()
    assert holds(output, 3)


def test_another_thread_frees_during_a_capture():
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        blocks = [filled(MIB, 5) for _ in range(2)]
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        output = copy_of(blocks[0])
        thread = threading.Thread(target=blocks.clear)
        thread.start()
        thread.join()
    filled(MIB, 6)
    torch.cuda.empty_cache()
    graph.replay()
    assert holds(output, 5)


def test_a_memory_pool_gives_its_pages_to_any_request():
    limit(81 * MIB)
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        assert pool.use_count() == 2
        empty(60 * MIB)
        block = empty(70 * MIB)
    assert sum(segment["allocated_size"] for segment in pool.snapshot()) == 70 * MIB
    del block
    empty(80 * MIB)
    with torch.cuda.use_mem_pool(pool):
        survivor = filled(MIB, 1)
    del pool
    assert holds(survivor, 1)


def test_a_launch_spares_the_eager_tensors_of_its_pool():
    pool, graph, ones = torch.cuda.MemPool(), torch.cuda.CUDAGraph(), filled(MIB, 1)
    with torch.cuda.graph(graph, pool=pool.id):
        copy_of(ones)
    with torch.cuda.use_mem_pool(pool):
        eager = filled(MIB, 2)
    graph.replay()
    assert holds(eager, 2)
    del graph


def test_graph_trees_record_a_new_branch_after_a_replay():
    """What torch.compile(mode="reduce-overhead") does with its compiled functions."""
    from torch._inductor import config, cudagraph_trees

    def graphed(copies):
        def function(inputs):
            source = inputs.pop()
            return [copy_of(copy_of(source)) for _ in range(copies)]

        options = {"is_backward": False, "is_inference": True, "stack_traces": [None] * copies}
        return cudagraph_trees.cudagraphify_impl(function, [source], [0], device_index=0, **options)

    source = empty(MIB)
    root, left, right = graphed(2), graphed(1), graphed(3)
    with config.patch({"triton.slow_path_cudagraph_asserts": True}):
        for value, branch in enumerate([left] * 3 + [right] * 3 + [left]):
            torch.compiler.cudagraph_mark_step_begin()
            source.copy_(filled(MIB, value))
            kept = root([source])[0]
            outputs = branch([kept])
            assert all(holds(tensor, value) for tensor in [kept, *outputs])
            del kept, outputs
    assert cudagraph_trees.get_manager(0).debug_checkpointing_counter > 0
    cudagraph_trees.reset_cudagraph_trees()


def test_a_snapshot_has_blocks_stacks_and_history(tmp_path):
    torch.cuda.memory._record_memory_history(stacks="python")
    torch.cuda.memory._set_memory_metadata("label")
    kept = empty(3 * MIB + 1)
    torch.cuda.memory._set_memory_metadata("")
    empty(20 * MIB)
    torch.cuda.empty_cache()
    torch.cuda.memory._dump_snapshot(tmp_path / "snapshot.pickle")
    snapshot = pickle.loads((tmp_path / "snapshot.pickle").read_bytes())

    blocks = {b["address"]: b for s in snapshot["segments"] for b in s["blocks"]}
    block = blocks[kept.data_ptr()]
    assert (block["state"], block["requested_size"]) == ("active_allocated", 3 * MIB + 1)
    assert __file__ in [frame["filename"] for frame in block["frames"]]
    assert sum(s["total_size"] for s in snapshot["segments"]) == torch.cuda.memory_reserved()
    history = snapshot["device_traces"][0]
    assert [e["user_metadata"] for e in history if e["action"] == "alloc"] == ["label", ""]

    # The viewer plays the history backwards, and needs a segment under every block.
    def pages(start, size):
        return set(range(start // (2 * MIB), (start + size - 1) // (2 * MIB) + 1))

    mapped = set().union(*(pages(s["address"], s["total_size"]) for s in snapshot["segments"]))
    for event in reversed(history):
        touched = pages(event["addr"], event["size"])
        if event["action"] == "segment_unmap":
            mapped |= touched
        assert touched <= mapped
        if event["action"] == "segment_map":
            mapped -= touched
    assert "total_reserved" in _memory_viz.segsum(snapshot)
    assert "<html>" in _memory_viz.trace_plot(snapshot)


def test_a_peer_reads_memory_from_before_and_after_it_came():
    if torch.cuda.device_count() < 2:
        return
    for value in 1, 2:
        assert holds(filled(4 * MIB * value, value).to("cuda:1"), value)
    torch.cuda.synchronize(1)


def test_a_forked_child_drops_tensors_without_the_driver():
    tensors = [filled(MIB, 1), empty(MIB, "cpu", pin_memory=True)]
    if (child := os.fork()) == 0:
        tensors.clear()
        os._exit(0 if torch.ones(10).sum() == 10 else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert holds(tensors[0], 1)


def test_what_is_not_supported_says_so():
    with pytest.raises(NotImplementedError, match="another process"):
        empty(1).untyped_storage()._share_cuda_()
    with pytest.raises(NotImplementedError, match="disabled"):
        torch.cuda.caching_allocator_enable(False)
    with pytest.raises(NotImplementedError, match="no_split"):
        torch.cuda.MemPool(no_split=True)
    with pytest.raises(NotImplementedError, match="its own allocator"):
        torch.cuda.MemPool(torch._C._cuda_customAllocator(0, 0))
    with pytest.raises(RuntimeError, match="invalid device pointer"):
        torch.cuda.caching_allocator_delete(256)
    pool, graph = torch.cuda.MemPool(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy_of(empty(1))
        with pytest.raises(RuntimeError, match="inside a CUDA"), torch.cuda.use_mem_pool(pool):
            pass


@needs_kernels
def test_everything_works_together(tmp_path):
    """Compiled and graphed training matches eager training, with cuDNN's search and a history."""
    torch.cuda.memory._record_memory_history(stacks="python")
    limit(2048 * MIB)
    losses = []
    for mode in None, "reduce-overhead":
        torch.manual_seed(0)
        model = torch.nn.Sequential(
            torch.nn.Conv2d(3, 32, 3), torch.nn.ReLU(), torch.nn.Conv2d(32, 8, 3)
        ).cuda()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        forward = torch.compile(model, mode=mode) if mode else model
        batches = torch.utils.data.DataLoader(
            torch.randn(48, 3, 64, 64), batch_size=8, num_workers=2, pin_memory=True
        )
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
            for batch in batches:
                assert batch.is_pinned()
                optimizer.zero_grad()
                loss = forward(batch.cuda(non_blocking=True)).square().mean()
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
                with pytest.raises(torch.OutOfMemoryError):
                    empty(4096 * MIB)
    assert losses[6:] == pytest.approx(losses[:6], rel=1e-3)
    assert any(segment["segment_pool_id"] != (0, 0) for segment in torch.cuda.memory_snapshot())
    torch.cuda.memory._dump_snapshot(tmp_path / "snapshot.pickle")
    torch.compiler.reset()


def test_a_failed_capture_does_not_hold_the_pool_up():
    """The last test, because PyTorch leaves its random generator unusable."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        empty(MIB)
        with pytest.raises(RuntimeError):
            torch.cuda.synchronize()
        with pytest.raises(RuntimeError):
            graph.capture_end()
        violations()
        reserved = torch.cuda.memory_reserved()
        empty(64 * MIB)
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= reserved
