#include "tensorstow/varmgr/arena_memory.h"

#include <cstdint>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/device_memory.h"
#include "tensorstow/arena/cuda/region_memory.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/base/check.h"

namespace tensorstow {
namespace {

// Free bytes that stay committed, so that small variables can come and go
// without calls to the system.
constexpr uint64_t kSlackBytes = uint64_t{4} << 20;

std::unique_ptr<Backing> CudaBackingFor(
    MemoryKind kind, const std::shared_ptr<CudaDevice>& device) {
  if (kind == MemoryKind::kPinned) return RegionMemory::Pinned(device);
  if (device->info().page_bytes == 0) return RegionMemory::Device(device);
  return std::make_unique<DeviceMemory>(device);
}

}  // namespace

ArenaMemory::ArenaMemory(std::unique_ptr<Backing> backing)
    : arena_(std::move(backing)) {}

absl::StatusOr<std::shared_ptr<ArenaMemory>> ArenaMemory::InRegion(
    void* start, size_t size, std::shared_ptr<void> owner) {
  auto memory = std::make_shared<ArenaMemory>(nullptr);
  ABSL_RETURN_IF_ERROR(memory->arena_.AddRegion(start, size));
  memory->owner_ = std::move(owner);
  memory->region_ = {ToAddress(start), size};
  return memory;
}

absl::StatusOr<void*> ArenaMemory::Allocate(size_t size, size_t alignment) {
  const std::lock_guard lock(mutex_);
  return arena_.Allocate(size, alignment);
}

void ArenaMemory::Free(void* block, size_t /*size*/) {
  const std::lock_guard lock(mutex_);
  const bool freed = arena_.TryFree(block);
  TS_DCHECK(freed);
  const ArenaStats& stats = arena_.stats();
  if (stats.committed_bytes - stats.used_bytes > 2 * kSlackBytes) {
    arena_.Trim(stats.used_bytes + kSlackBytes);
  }
}

bool ArenaMemory::host_accessible() const {
  return arena_.backing().traits().host_accessible;
}

absl::Status ArenaMemory::Copy(void* to, const void* from, size_t size) {
  return arena_.backing().Copy({ToAddress(from), size}, ToAddress(to));
}

ArenaStats ArenaMemory::stats() const {
  const std::lock_guard lock(mutex_);
  return arena_.stats();
}

MemoryProvider DefaultMemories(int device_id,
                               std::shared_ptr<const CudaDriver> driver,
                               std::shared_ptr<VariableMemory> remote) {
  return
      [device_id, driver = std::move(driver), remote = std::move(remote)](
          MemoryKind kind) -> absl::StatusOr<std::shared_ptr<VariableMemory>> {
        if (kind == MemoryKind::kHost) {
          return std::make_shared<ArenaMemory>(std::make_unique<HostMemory>());
        }
        if (kind == MemoryKind::kRemote) {
          if (remote != nullptr) return remote;
          return absl::FailedPreconditionError(
              "the session was given no remotely accessible memory");
        }
        ABSL_ASSIGN_OR_RETURN(const auto device,
                              CudaDevice::Open(device_id, driver));
        return std::make_shared<ArenaMemory>(CudaBackingFor(kind, device));
      };
}

}  // namespace tensorstow
