// oneTBB's scalable memory pool over a host arena, for containers and small
// objects: blocks as small as 8 bytes, with one bit of bookkeeping for every 8.

#ifndef TENSORSTOW_POOL_SCALABLE_POOL_H_
#define TENSORSTOW_POOL_SCALABLE_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/pool/live_blocks.h"
#include "tensorstow/pool/live_counter.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/resource.h"

namespace rml {
class MemoryPool;
}  // namespace rml

namespace tensorstow {

// Thread-safe. oneTBB takes its slabs from an inner Pool, which also serves
// large blocks, so the budget is exact. A double, interior or foreign free is
// refused, and changes nothing. A child may use it only if no other thread was
// using it at the fork. The destructor returns all memory, live blocks
// included.
class ScalablePool final : public Resource {
 public:
  // Fails if the host cannot touch the backing's memory, where oneTBB keeps
  // its headers.
  static absl::StatusOr<std::shared_ptr<ScalablePool>> Create(
      PoolOptions options = {});
  ~ScalablePool() override;

  size_t LargestAllocation() override;
  double FractionFree() override;
  size_t Trim() override;
  PoolStats Stats() override;

 private:
  explicit ScalablePool(PoolOptions options) : upstream_(std::move(options)) {}

  absl::StatusOr<void*> DoAllocate(size_t size, size_t alignment) override;
  absl::Status DoFree(void* block, size_t size) override;
  absl::StatusOr<void*> DoReallocate(void* block, size_t size,
                                     size_t alignment) override;

  static void* GetSlab(intptr_t id, size_t& bytes);
  static int PutSlab(intptr_t id, void* slab, size_t bytes);
  void FlushSlabs();
  void* AllocateSmall(size_t size, size_t alignment);
  absl::StatusOr<void*> Direct(
      absl::FunctionRef<absl::StatusOr<void*>()> request);
  size_t DirectSize(void* block);
  size_t SmallSize(void* block);
  std::unique_lock<std::mutex> LockForTsan();

  Pool upstream_;
  rml::MemoryPool* tbb_ = nullptr;
  // oneTBB trusts any pointer, so it sees only those that are here.
  LiveBlocks small_blocks_;
  LiveBlocks slabs_;
  LiveCounter counter_;
  std::atomic<uint64_t> refusals_ = 0;
  std::mutex tsan_mutex_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_SCALABLE_POOL_H_
