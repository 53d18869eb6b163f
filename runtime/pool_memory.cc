#include "tensorstow/runtime/pool_memory.h"

#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/base/check.h"
#include "tensorstow/pool/cuda/cuda_pool.h"

namespace tensorstow {
namespace {

class HostPoolMemory final : public VariableMemory {
 public:
  explicit HostPoolMemory(std::shared_ptr<Resource> pool)
      : pool_(std::move(pool)) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    return pool_->Allocate(size, alignment);
  }
  void Free(void* block, size_t size) override {
    const absl::Status freed = pool_->Free(block, size);
    TS_DCHECK(freed.ok());
  }

 private:
  const std::shared_ptr<Resource> pool_;
};

class CudaPoolMemory final : public VariableMemory {
 public:
  explicit CudaPoolMemory(std::shared_ptr<CudaPool> pool)
      : pool_(std::move(pool)) {}
  ~CudaPoolMemory() override { Collect(nullptr); }

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    Collect(nullptr);
    return pool_->Allocate(size, alignment);
  }
  void Free(void* block, size_t /*size*/) override { Collect(block); }
  bool host_accessible() const override { return pool_->host_accessible(); }
  absl::Status Copy(void* to, const void* from, size_t size) override {
    return pool_->device()->Copy({ToAddress(from), size}, ToAddress(to));
  }

 private:
  // Frees `block`, and those that a failed driver call left behind.
  void Collect(void* block) {
    const std::lock_guard lock(mutex_);
    if (block != nullptr) dropped_.push_back(block);
    if (dropped_.empty()) return;
    if (!Insist([&] { return pool_->device()->Synchronize(); })) return;
    std::erase_if(dropped_, [&](void* dropped) {
      return Insist([&] { return pool_->Free(dropped); });
    });
  }

  const std::shared_ptr<CudaPool> pool_;
  std::mutex mutex_;
  std::vector<void*> dropped_;
};

PoolKind PoolFor(MemoryKind kind) {
  switch (kind) {
    case MemoryKind::kPinned:
      return PoolKind::kPinned;
    case MemoryKind::kDevice:
      return PoolKind::kDevice;
    case MemoryKind::kRemote:
      return PoolKind::kRemote;
    default:
      return PoolKind::kHost;
  }
}

}  // namespace

MemoryProvider MemoriesOf(std::shared_ptr<Device> device) {
  return
      [device = std::move(device)](
          MemoryKind kind) -> absl::StatusOr<std::shared_ptr<VariableMemory>> {
        ABSL_ASSIGN_OR_RETURN(auto pool, device->GetPool(PoolFor(kind)));
        if (auto cuda = std::dynamic_pointer_cast<CudaPool>(pool)) {
          return std::make_shared<CudaPoolMemory>(std::move(cuda));
        }
        return std::make_shared<HostPoolMemory>(std::move(pool));
      };
}

}  // namespace tensorstow
