// Where to put a request that no backed range fits, and which pages to use.
// These functions only read the index.

#ifndef TENSORSTOW_ARENA_PAGE_PLAN_H_
#define TENSORSTOW_ARENA_PAGE_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tensorstow/arena/range_index.h"

namespace tensorstow {

// A stretch of address space, by its two lanes.
struct PagedLanes {
  RangeIndex::Lane backed;  // Free, with pages behind it.
  RangeIndex::Lane holes;   // Reserved addresses alone, in whole pages.
};

// Part of a free range.
struct Piece : Range {
  RangeIndex::Id id = RangeIndex::kNone;
};

// A place for a request that lies over backed ranges and holes.
struct Window : Range {
  RangeIndex::Id first = RangeIndex::kNone;  // The range that it starts in.
  uint64_t missing = 0;  // Bytes of pages that must be put under it.
  uint64_t spare = 0;    // Bytes of wholly free pages already under it.
};

class PagePlanner {
 public:
  // Pages that are `held` in place are never spare.
  PagePlanner(const RangeIndex& index, uint64_t page_bytes, bool held)
      : index_(index), page_(page_bytes), held_(held) {}

  // The window that misses the fewest pages, among those that need at most
  // `supply` bytes of missing and spare pages. Reads every hole.
  std::optional<Window> Best(PagedLanes lanes, uint64_t size,
                             uint64_t alignment, uint64_t supply) const;

  // The window `place`, which starts in `first`, unless it meets a used range
  // or misses more than `max_missing` bytes.
  std::optional<Window> At(PagedLanes lanes, RangeIndex::Id first, Range place,
                           uint64_t max_missing = UINT64_MAX) const;

  // The window's missing pages, in rising order.
  std::vector<Piece> Missing(PagedLanes lanes, const Window& window) const;

  // Appends a lane's runs of wholly free pages that `keep` does not touch,
  // smallest ranges first.
  void AppendSpare(RangeIndex::Lane lane, Range keep,
                   std::vector<Piece>& out) const;

 private:
  Range Inner(Range range) const;
  Range Outer(Range range) const;
  bool Open(PagedLanes lanes, RangeIndex::Id id) const;

  const RangeIndex& index_;
  uint64_t page_;
  bool held_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_PAGE_PLAN_H_
