// PyTorch's CPU tensors, from the host's pool.

#include <c10/core/CPUAllocator.h>

#include "entry.h"
#include "tensorstow.h"

namespace tensorstow::pytorch {
namespace {

ts_pool* host_pool = nullptr;
c10::DeleterFnPtr former_cpu_deleter = nullptr;

void DeleteCpu(void* block) {
  if (block == nullptr) return;
  c10::profiledCPUMemoryReporter().Delete(block);
  // oneDNN frees its buffers through whichever allocator is current, and some
  // may be older than this one.
  if (!ts_free_if_live(host_pool, block, 0)) [[unlikely]] {
    former_cpu_deleter(block);
  }
}

class CpuAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    void* block = nullptr;
    if (ts_allocate(host_pool, size, 0, &block) != TS_OK) [[unlikely]] {
      c10::profiledCPUMemoryReporter().OutOfMemory(size);
      // Libraries that search for a batch size look for these words.
      TORCH_CHECK_WITH(OutOfMemoryError, false,
                       "DefaultCPUAllocator: can't allocate memory. "
                       "Tensorstow: ",
                       ts_last_error());
    }
    c10::profiledCPUMemoryReporter().New(block, size);
    return {block, block, &DeleteCpu, c10::Device(c10::DeviceType::CPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &DeleteCpu; }

  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }
};

}  // namespace

extern "C" TS_API c10::Allocator* tensorstow_cpu_allocator() {
  return c10::GetCPUAllocator();
}

TS_TORCH_ENTRY(tensorstow_install_cpu) {
  return ErrorOf([] {
    TORCH_CHECK(ts_runtime_pool(ts_runtime_default(), TS_HOST, TS_MEMORY_HOST,
                                &host_pool) == TS_OK,
                ts_last_error());
    former_cpu_deleter = c10::GetCPUAllocator()->raw_deleter();
    TORCH_CHECK(former_cpu_deleter != nullptr,
                "another library has replaced PyTorch's CPU allocator");
    // Tensors may outlive every static destructor, so this is never destroyed.
    auto* allocator = new CpuAllocator;
    c10::SetCPUAllocator(allocator);
    TORCH_CHECK(c10::GetCPUAllocator() == allocator,
                "another library has replaced PyTorch's CPU allocator");
  });
}

}  // namespace tensorstow::pytorch
