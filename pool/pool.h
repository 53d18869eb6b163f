// The run-time allocator: thread caches in front of an arena.
//
//   auto pool = std::make_shared<Pool>(
//       PoolOptions{.budget = std::make_shared<Budget>(8ull << 30)});
//   ABSL_ASSIGN_OR_RETURN(void* tensor, pool->Allocate(1 << 20));
//   ABSL_RETURN_IF_ERROR(pool->Free(tensor));

#ifndef TENSORSTOW_POOL_POOL_H_
#define TENSORSTOW_POOL_POOL_H_

#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/pool/accounting.h"
#include "tensorstow/pool/block_marks.h"
#include "tensorstow/pool/block_stacks.h"
#include "tensorstow/pool/caretaker.h"
#include "tensorstow/pool/resource.h"
#include "tensorstow/pool/size_class.h"
#include "tensorstow/pool/thread_cache.h"

namespace tensorstow {

struct PoolOptions {
  using Clock = std::function<std::chrono::steady_clock::time_point()>;

  // May be shared with other pools and arenas. Null means no limit.
  std::shared_ptr<Budget> budget;
  // Null means host memory. FixedRegionsOnly() means what AddRegion gives.
  std::unique_ptr<Backing> backing;
  // Tells how long memory has been idle. It is called on any thread.
  Clock clock = std::chrono::steady_clock::now;
};

inline std::unique_ptr<Backing> FixedRegionsOnly() {
  return std::make_unique<Backing>(Backing::Traits{});
}

// Thread-safe, and usable in a forked child. A block of up to 256 KiB usually
// costs no lock; any other takes one lock and constant time, unless the pool
// must grow. Before it refuses, the pool empties every thread's cache, moves
// free pages, and takes back the free memory of pools that share its budget.
//
// A double, interior or foreign free is refused, and changes nothing; two frees
// of one block at the same moment are a data race. The
// destructor returns all memory, live blocks included.
class Pool final : public Resource, private Ward {
 public:
  explicit Pool(PoolOptions options = {});
  ~Pool() override;

  // These do what Resource's do, without a virtual call. A small block is
  // freed faster with the size that was asked for.
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  [[gnu::always_inline]] absl::StatusOr<void*> Allocate(
      size_t size, size_t alignment = kDefaultAlignment) {
    void* block = TryAllocate(size, alignment);
    if (block != nullptr) [[likely]]
      return block;
    return CheckAndAllocate(size, alignment);
  }
  [[gnu::always_inline]] absl::Status Free(void* block, size_t size = 0) {
    if (TryFreeSized(block, size)) [[likely]]
      return absl::OkStatus();
    if (TryFree(block, size)) [[likely]]
      return absl::OkStatus();
    return CheckAndFree(block, size);
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  // As calloc, for host-accessible memory. A large block's pages that are not
  // resident stay so until they are touched.
  absl::StatusOr<void*> AllocateZeroed(size_t size);
  // Frees a live block of this pool, and says whether it was one, in constant
  // time either way. `size` is a hint, which may be wrong.
  [[gnu::always_inline]] bool FreeIfLive(void* block, size_t size) {
    return TryFreeSized(block, size) || FreeIfLiveSlowly(block);
  }

  // Adds the caller's memory, which must outlive the pool.
  absl::Status AddRegion(void* start, size_t size);

  // Zero unless a live block starts there.
  size_t BlockSize(const void* block);

  // These pause the other threads' caches for some microseconds.
  size_t LargestAllocation() override;
  double FractionFree() override;
  size_t Trim() override;
  PoolStats Stats() override;
  // Lowers both peaks to the present values.
  void ResetPeaks();

  // Returns memory that has been idle for kPoolIdleTime. A background thread
  // calls this, so only a caller who drives the clock needs to.
  void ReleaseIdle();

  // As in Stats, for one lock and no pause.
  uint64_t backing_calls();
  Budget& budget() const { return arena_.budget(); }
  bool host_accessible() const {
    return arena_.backing().traits().host_accessible;
  }

  // Aborts unless the bookkeeping is consistent. Linear in the blocks.
  void CheckInvariants();

 private:
  class Paused;
  static constexpr unsigned kDepotDepth = 256;

  bool Cacheable(size_t size, size_t alignment) const {
    return size - 1 < Arena::kMaxSmall - redzone() && WithinGranule(alignment);
  }
  // Whether `alignment` is 1, 2, 4, ... or 64, which every block satisfies.
  static bool WithinGranule(size_t alignment) {
    return alignment - 1 < Arena::kGranule &&
           (0x800000008000808b >> (alignment - 1) & 1) != 0;
  }
  uint64_t redzone() const { return kPoisoning ? redzone_ : 0; }

  // The paths that neither grow nor explain. They close during a trace.
  [[gnu::always_inline]] void* TryAllocate(size_t size, size_t alignment) {
    if (!Cacheable(size, alignment)) return TryAllocateLarge(size, alignment);
    const size_t size_class = SizeClassOf(size + redzone());
    const ThreadCaches::Entry entry(caches_);
    if (!entry.open() || entry.cache().stacks.empty(size_class)) [[unlikely]] {
      return nullptr;
    }
    return HandOut(entry.cache(), size_class, size);
  }
  [[gnu::always_inline]] bool TryFree(void* block, size_t size) {
    BlockMarks::Mark* mark = marks_.Find(block);
    const size_t size_class =
        mark == nullptr ? 0 : mark->load(std::memory_order_relaxed);
    if (size_class == 0) return TryFreeLarge(block, size);
    const ThreadCaches::Entry entry(caches_);
    if (!entry.open() || entry.cache().stacks.full(size_class) ||
        size > kClassBytes[size_class]) [[unlikely]] {
      return false;
    }
    TakeIn(entry.cache(), size_class, {block, mark});
    return true;
  }
  // The class comes from the size, so nothing waits for the mark to load.
  [[gnu::always_inline]] bool TryFreeSized(void* block, size_t size) {
    if (!Cacheable(size, 1)) return false;
    const size_t size_class = SizeClassOf(size + redzone());
    const ThreadCaches::Entry entry(caches_);
    if (!entry.open() || entry.cache().stacks.full(size_class)) [[unlikely]] {
      return false;
    }
    BlockMarks::Mark* mark = marks_.Find(block);
    if (mark == nullptr || mark->load(std::memory_order_relaxed) != size_class)
        [[unlikely]] {
      return false;
    }
    TakeIn(entry.cache(), size_class, {block, mark});
    return true;
  }
  void* TryAllocateLarge(size_t size, size_t alignment);
  bool TryFreeLarge(void* block, size_t size);
  template <typename Use>
  auto WithArena(const Use& use) -> decltype(use());

  void* HandOut(ThreadCache& cache, size_t size_class, size_t size) {
    const auto [block, mark] = cache.stacks.PopCounted(size_class);
    mark->store(size_class, std::memory_order_relaxed);
    ExposeOnly(block, size, kClassBytes[size_class]);
    if (block == nullptr) std::unreachable();
    return block;
  }
  void TakeIn(ThreadCache& cache, size_t size_class, CachedBlock cached) {
    cache.stacks.Push(size_class, cached);
    cached.mark->store(kCachedClass, std::memory_order_relaxed);
    ExposeOnly(cached.block, 0, kClassBytes[size_class]);
  }
  // Under ASan, lets the first `size` of a block's bytes be touched.
  void ExposeOnly(void* block, size_t size, size_t block_size) const {
    if (!kPoisoning || !host_accessible()) return;
    Poison({ToAddress(block) + size, block_size - size});
    Unpoison({ToAddress(block), size});
  }

  void OnRecording(bool recording) override;
  absl::StatusOr<void*> DoAllocate(size_t size, size_t alignment) override;
  absl::Status DoFree(void* block, size_t size) override;
  absl::StatusOr<void*> DoReallocate(void* block, size_t size,
                                     size_t alignment) override;
  [[gnu::noinline]] absl::StatusOr<void*> AllocateSlowly(size_t size,
                                                         size_t alignment);
  [[gnu::noinline]] absl::Status FreeSlowly(void* block, size_t size);
  bool FreeIfLiveSlowly(void* block);
  absl::StatusOr<void*> AllocateUnderPressure(size_t size, size_t alignment);
  void* ResizeUnderPressure(void* block, size_t size, size_t alignment);

  void Tend() override { ReleaseIdle(); }
  void BeforeFork() override;
  void AfterFork(bool in_child) override;

  // These need the lock.

  absl::StatusOr<void*> TakeBlock(size_t size, size_t padded, size_t alignment);
  bool Refill(ThreadCache& cache, unsigned size_class);
  void MakeRoom(ThreadCache& cache, unsigned size_class);
  size_t LiveSize(const void* block) const;
  bool ResizeInPlace(void* block, size_t size, size_t padded);
  void Unmark(void* block);
  void RaiseLimit(ThreadCache& cache, unsigned size_class, unsigned limit);
  void Evict(ThreadCache& cache, unsigned size_class, unsigned count);
  void Uncache(CachedBlock cached);
  // These need the caches to be paused too.
  void Drain(bool only_abandoned = false);
  PoolStats PausedStats();

  const PoolOptions::Clock clock_;
  uint64_t redzone_;
  // Whether all blocks are in HostMemory's pages, which may be dropped.
  std::atomic<bool> anonymous_pages_;
  BlockMarks marks_;
  ThreadCaches caches_;  // Its lock guards what follows.

  Arena arena_;
  bool closed_for_trace_ = false;
  uint64_t allocations_ = 0;  // Beside those that the caches count.
  uint64_t refusals_ = 0;
  uint64_t refill_misses_ = 0;
  std::chrono::steady_clock::time_point period_start_;
  // Carries blocks from threads that free to threads that allocate.
  std::unique_ptr<BlockStacks<kDepotDepth>> depot_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_POOL_H_
