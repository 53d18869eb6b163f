// NumPy's data-memory handler (NEP 49), over the host's pool.
//
// PyDataMem_SetHandler holds for one context, so other threads, tasks and
// notebook cells would miss it. This takes the place of the default handler
// instead. Older arrays name that handler too, so each free and reallocation
// finds out whose block it has.

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "python/core/bindings.h"

#define NPY_NO_DEPRECATED_API NPY_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

namespace tensorstow::python {
namespace {

// Below this, clearing takes less time than letting other threads run.
constexpr size_t kMinUnlockedBytes = size_t{256} << 10;

// Set once, and never destroyed: arrays may outlive the module.
struct State {
  ts_pool* pool;
  PyDataMemAllocator numpy;  // The default that was there.
  PyDataMem_Handler installed;
  PyDataMem_Handler uninstalled;
} state;

// NumPy's MemoryError has no room for the cause.
thread_local char last_refusal[1024];

void* BlockOrNull(ts_status status, void* block) {
  if (status == TS_OK) [[likely]]
    return block;
  std::strncpy(last_refusal, ts_last_error(), sizeof(last_refusal) - 1);
  return nullptr;
}

// To NumPy, null is a failure.
size_t AtLeastOne(size_t size) { return std::max<size_t>(size, 1); }

void* Malloc(void*, size_t size) {
  void* block = nullptr;
  const ts_status status = ts_allocate(state.pool, AtLeastOne(size), 0, &block);
  return BlockOrNull(status, block);
}

void* Calloc(void*, size_t count, size_t item_size) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, item_size, &size)) return nullptr;
  void* block = nullptr;
  const auto allocate = [&] {
    return ts_allocate_zeroed(state.pool, AtLeastOne(size), &block);
  };
  const ts_status status =
      size < kMinUnlockedBytes ? allocate() : Unlocked(allocate);
  return BlockOrNull(status, block);
}

// NumPy may call this one without the GIL.
void* Realloc(void*, void* block, size_t size) {
  if (block != nullptr && ts_block_size(state.pool, block) == 0) {
    return state.numpy.realloc(state.numpy.ctx, block, size);
  }
  const ts_status status =
      ts_reallocate(state.pool, AtLeastOne(size), 0, &block);
  return BlockOrNull(status, block);
}

void Free(void*, void* block, size_t size) {
  if (!ts_free_if_live(state.pool, block, size)) [[unlikely]] {
    state.numpy.free(state.numpy.ctx, block, size);
  }
}

void Prepare() {
  if (_import_array() < 0) throw nb::python_error();
  if (state.pool != nullptr) return;
  const auto* original = static_cast<PyDataMem_Handler*>(
      PyCapsule_GetPointer(PyDataMem_DefaultHandler, "mem_handler"));
  if (original == nullptr) throw nb::python_error();
  Check(ts_runtime_pool(ts_runtime_default(), TS_HOST, TS_MEMORY_HOST,
                        &state.pool));
  state.numpy = original->allocator;
  state.installed = {"tensorstow", 1, {nullptr, Malloc, Calloc, Realloc, Free}};
  state.uninstalled = *original;
  state.uninstalled.allocator.realloc = Realloc;
  state.uninstalled.allocator.free = Free;
}

void UsePool(bool use) {
  if (!use && state.pool == nullptr) return;
  Prepare();
  if (PyCapsule_SetPointer(PyDataMem_DefaultHandler,
                           use ? &state.installed : &state.uninstalled) != 0) {
    throw nb::python_error();
  }
}

}  // namespace

void BindNumpyHandler(nb::module_& module) {
  module.def("numpy_use_pool", UsePool);
  module.def("numpy_last_refusal", [] { return nb::bytes(last_refusal); });
}

}  // namespace tensorstow::python
