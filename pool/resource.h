// What every pool offers, and what the adaptors are written against.

#ifndef TENSORSTOW_POOL_RESOURCE_H_
#define TENSORSTOW_POOL_RESOURCE_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {

// Sizes are those of blocks, after rounding.
struct PoolStats {
  uint64_t live_bytes = 0;
  // May be too high by what was cached at the time.
  uint64_t peak_live_bytes = 0;
  uint64_t live_blocks = 0;
  uint64_t allocations = 0;
  uint64_t refusals = 0;
  // Held from the system, and charged to the budget: the live bytes and the
  // three kinds of free bytes below.
  uint64_t reserved_bytes = 0;
  uint64_t peak_reserved_bytes = 0;
  uint64_t cached_bytes = 0;  // Set aside for blocks of certain sizes.
  uint64_t spare_bytes = 0;   // In pages or regions that are wholly free.
  uint64_t stranded_bytes =
      0;  // In pages or regions that hold other bytes too.
  uint64_t moved_bytes = 0;
  uint64_t address_space_bytes = 0;
  uint64_t backing_calls = 0;
};

// Thread-safe. A call that fails leaves every block as it was. Lack of memory
// is kResourceExhausted, and a bad argument is kInvalidArgument.
class Resource {
 public:
  static constexpr size_t kDefaultAlignment = 64;

  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;

  // Zero bytes give null. `alignment` is any power of two.
  absl::StatusOr<void*> Allocate(size_t size,
                                 size_t alignment = kDefaultAlignment) {
    return size - 1 < kUsualLimit && std::has_single_bit(alignment) &&
                   alignment < kUsualLimit && !recording()
               ? DoAllocate(size, alignment)
               : CheckAndAllocate(size, alignment);
  }

  // Null is ignored. The second form refuses a size larger than the block.
  absl::Status Free(void* block) { return Free(block, 0); }
  absl::Status Free(void* block, size_t size) {
    return block != nullptr && !recording() ? DoFree(block, size)
                                            : CheckAndFree(block, size);
  }

  // Keeps the contents, up to the smaller size. A null block is allocated, and
  // a size of zero frees.
  absl::StatusOr<void*> Reallocate(void* block, size_t size,
                                   size_t alignment = kDefaultAlignment);

  // The largest request that the budget and the layout allow now. The system
  // may still refuse it.
  virtual size_t LargestAllocation() = 0;
  // The share of the budget, or without one of the reserved bytes, that holds
  // no live block. 1 if there is neither.
  virtual double FractionFree() = 0;
  // Returns free memory to the system, and reports how many bytes went.
  virtual size_t Trim() = 0;
  virtual PoolStats Stats() = 0;

  // Records every block allocated from now on, at the cost of a lock a call.
  // A trace that is running goes on.
  void StartTrace();
  Trace StopTrace();

 protected:
  // These get a valid request for at least one byte, and no null block.
  virtual absl::StatusOr<void*> DoAllocate(size_t size, size_t alignment) = 0;
  // `size` is zero if it is not known.
  virtual absl::Status DoFree(void* block, size_t size) = 0;
  virtual absl::StatusOr<void*> DoReallocate(void* block, size_t size,
                                             size_t alignment) = 0;

  // Allocate and Free in full, out of line.
  absl::StatusOr<void*> CheckAndAllocate(size_t size, size_t alignment);
  absl::Status CheckAndFree(void* block, size_t size);

  // For a pool with paths that bypass this class.
  virtual void OnRecording(bool) {}

  static absl::Status WrongSize(const void* block, size_t size, size_t actual);
  bool recording() const { return recording_.load(std::memory_order_relaxed); }
  TraceRecorder& recorder() { return recorder_; }

 private:
  // Requests below this need no further check.
  static constexpr size_t kUsualLimit = size_t{1} << 30;

  std::atomic<bool> recording_ = false;
  TraceRecorder recorder_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_RESOURCE_H_
