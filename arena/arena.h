// Memory from a backing or from the caller, and the blocks within it.
//
//   auto budget = std::make_shared<Budget>(1 << 30);
//   Arena arena(std::make_unique<HostMemory>(), budget);
//   ABSL_ASSIGN_OR_RETURN(void* block, arena.Allocate(1000));
//   ABSL_RETURN_IF_ERROR(arena.Free(block));

#ifndef TENSORSTOW_ARENA_ARENA_H_
#define TENSORSTOW_ARENA_ARENA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/arena/growth_policy.h"
#include "tensorstow/arena/page_plan.h"
#include "tensorstow/arena/poison.h"
#include "tensorstow/arena/range_index.h"

namespace tensorstow {

struct ArenaStats {
  uint64_t used_bytes = 0;  // In blocks, each rounded to Arena::kGranule.
  uint64_t peak_used_bytes = 0;
  uint64_t committed_bytes = 0;  // What the budget is charged.
  uint64_t peak_committed_bytes = 0;
  uint64_t address_space_bytes = 0;  // Reserved for pages to go in.
  uint64_t moved_bytes = 0;
  uint64_t backing_calls = 0;  // All but copies, whether or not they failed.
};

// Grows on demand. When free pages lie in the wrong places it moves them under
// the request; live data never moves. Bookkeeping is outside the memory.
//
// Thread-compatible: Pool adds the lock. Allocating from committed memory and
// freeing take constant time. Growing reads every hole and every free range of
// a page or more. The destructor returns all memory, live blocks included.
class Arena {
 public:
  // Every block's size and address are multiples of this.
  static constexpr uint64_t kGranule = 64;
  // The limit on a size and on an alignment.
  static constexpr uint64_t kMaxRequest = uint64_t{1} << 56;
  // Blocks up to this size are kept together, where they split no large range.
  static constexpr uint64_t kMaxSmall = uint64_t{256} << 10;

  // With no backing, the arena has only what AddRegion gives it. With no
  // budget, it has no limit.
  explicit Arena(std::unique_ptr<Backing> backing = nullptr,
                 std::shared_ptr<Budget> budget = nullptr);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Adds the caller's memory, which must outlive the arena, and charges the
  // budget for it. Bytes outside its whole granules go unused.
  absl::Status AddRegion(void* start, size_t size);

  // Zero bytes give null. Fails with kResourceExhausted, or kInvalidArgument if
  // `alignment` is not a power of two.
  absl::StatusOr<void*> Allocate(size_t size, size_t alignment = kGranule);
  // Null is ignored. Anything but the start of a block is kInvalidArgument.
  absl::Status Free(void* block);
  // Moves a block's end, and commits pages after it if need be.
  absl::Status Resize(void* block, size_t size);
  // Extends a block over the free ranges around it, if that makes room for
  // `size` bytes, and returns its new start or null. The data is not moved.
  void* Widen(void* block, size_t size, size_t alignment);

  // Allocate without growing or checking arguments; null if that fails.
  void* TryAllocate(size_t size, size_t alignment) {
    size = AlignUp(size, kGranule);
    return Claim(index_.Find(size, alignment, LanesFor(size).backed,
                             RangeIndex::kQuickProbes),
                 size, alignment);
  }
  // Makes a block of exactly this range, if it is committed and free. Linear in
  // the free ranges that are as large.
  bool TryAllocateAt(Range block);
  // Free without an explanation.
  bool TryFree(void* block) {
    const uint64_t size = index_.Free(ToAddress(block));
    stats_.used_bytes -= size;
    Hide({ToAddress(block), size});
    return size != 0;
  }

  // Zero unless a block starts there.
  size_t BlockSize(const void* block) const {
    return index_.node(index_.FindUsed(ToAddress(block))).size;
  }
  // Says why `pointer` is not a block. Linear in the number of blocks.
  absl::Status NotABlock(const void* pointer) const;

  // Returns wholly free pages and regions to the backing until at most `keep`
  // bytes are committed, and reports how many went.
  uint64_t Trim(uint64_t keep = 0);
  // Trims to what the last GrowthPolicy::kPeriods periods needed.
  uint64_t EndPeriod();
  // While held, committed pages and regions stay where they are, free or not.
  void HoldPages(bool held) { pages_held_ = held; }
  // Charges another budget for the committed bytes, and refunds the present
  // one. False, with no change, if they do not fit.
  [[nodiscard]] bool MoveToBudget(std::shared_ptr<Budget> budget);

  // The largest request that the budget and the layout allow now, if others
  // were to refund `reclaimable` bytes.
  size_t LargestAllocation(uint64_t reclaimable = 0) const;
  // Free bytes that Trim would return. Other free bytes are stranded: they
  // share a page or a region with a block.
  uint64_t SpareBytes() const;
  // The largest blocks, largest first. Linear in the number of blocks.
  std::vector<Range> LargestBlocks(size_t count) const;
  // The committed free ranges, in order of address.
  std::vector<Range> FreeRanges() const;

  const ArenaStats& stats() const { return stats_; }
  uint64_t block_count() const { return index_.used_count(); }
  void ResetPeaks();
  Backing& backing() const { return *backing_; }
  Budget& budget() const { return *budget_; }
  bool growable() const { return page_ != 0 || traits_.region_granule != 0; }

  // Aborts unless the index and the counts agree. Linear.
  void CheckInvariants() const;

 private:
  using Lane = RangeIndex::Lane;
  static constexpr PagedLanes kLarge = {.backed = 0, .holes = 1};
  static constexpr PagedLanes kSmall = {.backed = 2, .holes = 3};
  // Where there are pages, regions stay out of their lanes.
  static constexpr Lane kRegionsBesidePages = 4;
  static constexpr int kLanes = 5;
  static constexpr Lane kBackedLanes[] = {kLarge.backed, kSmall.backed,
                                          kRegionsBesidePages};

  struct Region {
    uint64_t size;
    bool from_backing;
  };
  // Pages on their way into a hole, from `from` or, if that is zero, new.
  struct Transfer {
    Range to;
    uint64_t from = 0;
    Lane from_lane = 0;
  };

  PagedLanes LanesFor(uint64_t size) const {
    return size <= max_small_ ? kSmall : kLarge;
  }
  static Lane HolesOf(Lane backed) { return backed + 1; }
  PagePlanner planner() const { return {index_, page_, pages_held_}; }

  void Hide(Range range) const {
    if (kPoisoning && traits_.host_accessible) Poison(range);
  }
  void Expose(Range range) const {
    if (kPoisoning && traits_.host_accessible) Unpoison(range);
  }
  void AddUsed(uint64_t bytes) {
    stats_.used_bytes += bytes;
    stats_.peak_used_bytes =
        std::max(stats_.peak_used_bytes, stats_.used_bytes);
    policy_.NoteUsed(stats_.used_bytes);
  }
  void* Claim(RangeIndex::Id id, uint64_t size, uint64_t alignment) {
    if (id == RangeIndex::kNone) return nullptr;
    const Range block = {AlignUp(index_.node(id).start, alignment), size};
    index_.Take(id, block);
    AddUsed(size);
    Expose(block);
    return ToPointer(block.start);
  }
  void* ClaimAnywhere(uint64_t size, uint64_t alignment);
  bool Fits(uint64_t size, uint64_t supply) const;

  // The rest is in arena_growth.cc.
  absl::Status Grow(uint64_t size, uint64_t alignment);
  absl::Status GrowByPages(PagedLanes lanes, uint64_t size, uint64_t alignment);
  absl::Status GrowByRegion(uint64_t size, uint64_t alignment);
  absl::Status Reserve(PagedLanes lanes, uint64_t bytes);
  // If `frugal`, it commits new pages only when no spare one is left to move.
  absl::Status Fill(PagedLanes lanes, const Window& window,
                    bool frugal = false);
  absl::Status Perform(PagedLanes lanes, std::span<const Transfer> transfers);
  std::vector<Piece> SparePages(Range keep = {}) const;
  std::vector<Range> SpareRegions() const;
  uint64_t PageSupply() const;
  uint64_t Room(uint64_t request);
  void ReleasePages(uint64_t keep);
  void ReleaseRegions(uint64_t keep);
  void AddCommitted(Range range);
  void RemoveCommitted(Range range);
  absl::Status OverBudget() const;

  std::unique_ptr<Backing> backing_;
  std::shared_ptr<Budget> budget_;
  const Backing::Traits traits_;
  const uint64_t page_;
  const uint64_t max_small_;
  RangeIndex index_;
  ArenaStats stats_;
  GrowthPolicy policy_;
  bool pages_held_ = false;
  std::vector<Range> reservations_;
  absl::btree_map<uint64_t, Region> regions_;
};

// Fails unless `alignment` is a power of two and both are within the limit.
absl::Status CheckRequest(size_t size, size_t alignment);

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_ARENA_H_
