// Variables' memory from an arena of its own: what a session uses by default.

#ifndef TENSORSTOW_VARMGR_ARENA_MEMORY_H_
#define TENSORSTOW_VARMGR_ARENA_MEMORY_H_

#include <cstddef>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/varmgr/memory.h"

namespace tensorstow {

// Thread-safe. Freed space is reused, and whole free pages beyond a few go back
// to the backing at once.
class ArenaMemory final : public VariableMemory {
 public:
  // With RegionMemory::Device, it is memory that network cards can register.
  explicit ArenaMemory(std::unique_ptr<Backing> backing);

  // One fixed region of host memory, such as an MPI window. `owner` is dropped
  // after the last block.
  static absl::StatusOr<std::shared_ptr<ArenaMemory>> InRegion(
      void* start, size_t size, std::shared_ptr<void> owner = nullptr);

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override;
  void Free(void* block, size_t size) override;
  bool host_accessible() const override;
  absl::Status Copy(void* to, const void* from, size_t size) override;

  ArenaStats stats() const;
  // What InRegion was given, or else empty.
  Range region() const { return region_; }

 private:
  std::shared_ptr<void> owner_;
  Range region_;
  mutable std::mutex mutex_;
  Arena arena_;
};

// Host memory, and the pinned and device memory of one CUDA device, which is
// opened only when either is asked for. A null `driver` means the real one.
// Remote memory is `remote`, and is refused if that is null.
MemoryProvider DefaultMemories(
    int device_id = 0, std::shared_ptr<const CudaDriver> driver = nullptr,
    std::shared_ptr<VariableMemory> remote = nullptr);

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_ARENA_MEMORY_H_
