// Pools, and the blocks, streams and captures that keep them alive.

#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "python/core/bindings.h"

namespace tensorstow::python {
namespace {

ts_cuda_stream ToStream(uintptr_t handle) {
  return reinterpret_cast<ts_cuda_stream>(handle);
}

struct PoolHandle {
  std::shared_ptr<ts_pool> pool;
  bool cuda;
  bool host_accessible;

  // A CUDA pool may wait for a host function that needs the GIL. The host's is
  // quicker than the GIL's release.
  template <typename Call>
  ts_status Quick(const Call& call) const {
    return cuda ? Unlocked(call) : call();
  }
};

// A registration. Python's collector cannot see `owner`, so it never destroys
// the stream first.
struct StreamHandle {
  StreamHandle(PoolHandle in, uintptr_t handle, nb::object stream_owner)
      : pool(std::move(in)), owner(std::move(stream_owner)) {
    Check(Unlocked([&] {
      return ts_stream_register(pool.pool.get(), ToStream(handle), &stream);
    }));
  }
  StreamHandle(const StreamHandle&) = delete;
  StreamHandle& operator=(const StreamHandle&) = delete;
  ~StreamHandle() {
    const ts_status status =
        Unlocked([&] { return ts_stream_retire(pool.pool.get(), stream); });
    // The pool still knows the stream, which must therefore live on.
    if (status != TS_OK) owner.release();
  }

  PoolHandle pool;
  nb::object owner;
  ts_stream* stream = nullptr;
};

struct BlockHandle {
  BlockHandle(PoolHandle from, size_t bytes)
      : pool(std::move(from)), size(bytes) {}
  BlockHandle(const BlockHandle&) = delete;
  BlockHandle& operator=(const BlockHandle&) = delete;
  ~BlockHandle() {
    if (address == nullptr) return;
    CheckQuietly(
        pool.Quick([&] { return ts_free(pool.pool.get(), address, size); }));
  }

  PoolHandle pool;
  size_t size;
  void* address = nullptr;
  // A free follows only the streams that are still registered.
  std::vector<nb::object> streams;
};

struct CaptureHandle {
  std::shared_ptr<ts_capture_memory> memory;
};

PoolHandle Open(const RuntimeHandle& runtime, int device, int memory,
                bool fresh) {
  ts_pool* pool = nullptr;
  Check(Unlocked([&] {
    return (fresh ? ts_pool_create : ts_runtime_pool)(
        runtime.runtime.get(), device, static_cast<ts_memory>(memory), &pool);
  }));
  const bool cuda = device != TS_HOST && memory != TS_MEMORY_HOST &&
                    memory != TS_MEMORY_OBJECTS;
  return {Own(pool, ts_pool_release), cuda,
          !cuda || memory == TS_MEMORY_PINNED};
}

std::unique_ptr<BlockHandle> Allocate(const PoolHandle& self, size_t size,
                                      size_t alignment) {
  auto block = std::make_unique<BlockHandle>(self, size);
  Check(self.Quick([&] {
    return ts_allocate(self.pool.get(), size, alignment, &block->address);
  }));
  return block;
}

std::unique_ptr<BlockHandle> AllocateOn(
    nb::pointer_and_handle<StreamHandle> self, size_t size) {
  auto block = std::make_unique<BlockHandle>(self.p->pool, size);
  block->streams.push_back(nb::borrow(self.h));
  Check(Unlocked([&] {
    return ts_stream_allocate(self.p->pool.pool.get(), self.p->stream, size,
                              &block->address);
  }));
  return block;
}

void Record(nb::pointer_and_handle<StreamHandle> self, BlockHandle& block) {
  if (block.address == nullptr) return;
  Check(Unlocked([&] {
    return ts_stream_record(self.p->pool.pool.get(), self.p->stream,
                            block.address);
  }));
  if (std::ranges::none_of(
          block.streams, [&](nb::handle known) { return known.is(self.h); })) {
    block.streams.push_back(nb::borrow(self.h));
  }
}

std::unique_ptr<BlockHandle> AllocateAsync(const PoolHandle& self, size_t size,
                                           uintptr_t stream) {
  auto block = std::make_unique<BlockHandle>(self, size);
  Check(Unlocked([&] {
    return ts_allocate_async(self.pool.get(), ToStream(stream), size,
                             &block->address);
  }));
  return block;
}

void FreeAsync(const PoolHandle& self, BlockHandle& block, uintptr_t stream) {
  if (block.pool.host_accessible)
    throw nb::value_error("a view of the block may remain");
  // If this fails the block is lost, which is safer than an unordered free.
  void* address = std::exchange(block.address, nullptr);
  Check(Unlocked([&] {
    return ts_free_async(self.pool.get(), ToStream(stream), address);
  }));
}

int GetBuffer(PyObject* self, Py_buffer* view, int flags) {
  const BlockHandle& block = *nb::inst_ptr<BlockHandle>(self);
  if (nb::inst_ready(self) && block.pool.host_accessible) {
    return PyBuffer_FillInfo(view, self, block.address,
                             static_cast<Py_ssize_t>(block.size),
                             /*readonly=*/0, flags);
  }
  view->obj = nullptr;
  PyErr_SetString(PyExc_BufferError, "the CPU cannot reach this block");
  return -1;
}

// In the order of tensorstow.Stats.
nb::tuple GetStats(const PoolHandle& self) {
  ts_pool_stats stats = {};
  Check(self.Quick([&] { return ts_pool_get_stats(self.pool.get(), &stats); }));
  return nb::make_tuple(stats.live_bytes, stats.peak_live_bytes,
                        stats.live_blocks, stats.allocations, stats.refusals,
                        stats.reserved_bytes, stats.peak_reserved_bytes,
                        stats.cached_bytes, stats.spare_bytes,
                        stats.stranded_bytes, stats.moved_bytes,
                        stats.address_space_bytes, stats.backing_calls);
}

template <auto kFunction, typename... Arguments>
void Forward(const PoolHandle& self, Arguments... arguments) {
  Check(Unlocked([&] { return kFunction(self.pool.get(), arguments...); }),
        PyExc_FileNotFoundError);
}

template <auto kFunction>
size_t Measure(const PoolHandle& self) {
  size_t bytes = 0;
  Forward<kFunction>(self, &bytes);
  return bytes;
}

CaptureHandle BeginCapture(const PoolHandle& self, uintptr_t stream) {
  ts_capture_memory* memory = nullptr;
  Check(ts_capture_memory_create(&memory));
  CaptureHandle capture = {Own(memory, ts_capture_memory_release)};
  Forward<ts_capture_begin>(self, memory, ToStream(stream));
  return capture;
}

}  // namespace

void BindPools(nb::module_& module) {
  static const PyType_Slot kBlockSlots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(GetBuffer)}, {0, nullptr}};
  nb::class_<BlockHandle>(
      module, "Block", nb::type_slots(kBlockSlots),
      "Bytes that go back to their pool with the last reference.")
      .def_ro("nbytes", &BlockHandle::size)
      .def_prop_ro("address", [](const BlockHandle& self) {
        return reinterpret_cast<uintptr_t>(self.address);
      });
  nb::class_<StreamHandle>(module, "Stream",
                           "A CUDA stream that a pool follows.")
      .def(nb::init<PoolHandle, uintptr_t, nb::object>())
      .def("allocate", AllocateOn, nb::arg("size"),
           "A block that is ready in the stream's order.")
      .def(
          "allocate",
          [](nb::pointer_and_handle<StreamHandle> self, const char* size) {
            return AllocateOn(self, ParseSize(size));
          },
          nb::arg("size"))
      .def("record", Record, nb::arg("block"),
           "Declares that the stream uses the block until it is freed.");
  const nb::class_<CaptureHandle> capture(module, "Capture");
  nb::class_<PoolHandle>(module, "Pool")
      .def("allocate", Allocate)
      .def("allocate_async", AllocateAsync)
      .def("free_async", FreeAsync)
      .def("stats", GetStats)
      .def("reset_peaks", Forward<ts_pool_reset_peaks>)
      .def("largest_allocation", Measure<ts_pool_largest_allocation>)
      .def("trim", Measure<ts_pool_trim>)
      .def("start_trace", Forward<ts_pool_start_trace>)
      .def("drop_trace",
           [](const PoolHandle& self) {
             Forward<ts_pool_stop_trace>(self, nullptr);
           })
      .def("stop_trace",
           [](const PoolHandle& self, const nb::bytes& path) {
             Forward<ts_pool_stop_trace>(self, path.c_str());
           })
      .def("sleep", Forward<ts_pool_sleep, bool>)
      .def("synchronize", Forward<ts_pool_synchronize>)
      .def("wake", Forward<ts_pool_wake>)
      .def("add_peer", Forward<ts_pool_add_peer, int>)
      .def("begin_capture", BeginCapture)
      .def("end_capture",
           [](const PoolHandle& self, const CaptureHandle& ended) {
             Forward<ts_capture_end>(self, ended.memory.get());
           });
  module.def("open_pool", Open);
}

}  // namespace tensorstow::python
