// The system heap behind the pools' interface, so that Valgrind, ASan and heap
// profilers see each block.

#ifndef TENSORSTOW_POOL_SYSTEM_POOL_H_
#define TENSORSTOW_POOL_SYSTEM_POOL_H_

#include <cstddef>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/pool/live_counter.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

// Thread-safe. It has no budget, leaves bad frees for those tools to find, and
// does not free live blocks when it is destroyed.
class SystemPool final : public Resource {
 public:
  // One instance for the process, so that allocators over it compare equal.
  static const std::shared_ptr<SystemPool>& Shared();

  size_t LargestAllocation() override;
  double FractionFree() override { return 1; }
  size_t Trim() override { return 0; }
  PoolStats Stats() override;

 private:
  absl::StatusOr<void*> DoAllocate(size_t size, size_t alignment) override;
  absl::Status DoFree(void* block, size_t size) override;
  absl::StatusOr<void*> DoReallocate(void* block, size_t size,
                                     size_t alignment) override;

  LiveCounter counter_;
  std::atomic<uint64_t> refusals_ = 0;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_SYSTEM_POOL_H_
