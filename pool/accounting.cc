#include "tensorstow/pool/accounting.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensorstow/arena/growth_policy.h"
#include "tensorstow/base/size.h"

namespace tensorstow {

namespace {

constexpr size_t kBlocksInRefusal = 5;

}  // namespace

int64_t EndedPeriods(std::chrono::steady_clock::time_point& start,
                     std::chrono::steady_clock::time_point now) {
  constexpr auto kPeriod = kPoolIdleTime / GrowthPolicy::kPeriods;
  const int64_t periods = std::max<int64_t>((now - start) / kPeriod, 0);
  start += periods * kPeriod;
  // Demand since the last call counts for the first of these periods.
  return std::min<int64_t>(periods, GrowthPolicy::kPeriods + 1);
}

double FreeFraction(const PoolStats& stats, bool growable, Budget& budget,
                    const void* owner) {
  uint64_t capacity = stats.reserved_bytes;
  uint64_t free = capacity - stats.live_bytes;
  if (budget.limited() && growable) {
    capacity = budget.limit();
    free = std::min(capacity,
                    free + budget.available() + budget.Reclaimable(owner));
  }
  return capacity == 0 ? 1 : static_cast<double>(free) / capacity;
}

absl::Status Refusal(const PoolStats& stats, const Arena& arena, size_t size,
                     size_t alignment, const absl::Status& cause) {
  std::string text =
      absl::StrCat("out of memory: asked for ", FormatSize(size));
  if (alignment > Arena::kGranule)
    absl::StrAppend(&text, " aligned to ", alignment);
  absl::StrAppendFormat(&text,
                        ", but %s. Live: %s in %s block%s. Cached: %s. "
                        "Stranded beside live blocks: %s",
                        cause.message(), FormatSize(stats.live_bytes),
                        FormatCount(stats.live_blocks),
                        stats.live_blocks == 1 ? "" : "s",
                        FormatSize(stats.cached_bytes + stats.spare_bytes),
                        FormatSize(stats.stranded_bytes));
  if (const uint64_t used = arena.budget().used();
      used > stats.reserved_bytes) {
    absl::StrAppend(&text, ". Held by others under the budget: ",
                    FormatSize(used - stats.reserved_bytes));
  }
  if (stats.live_blocks != 0) {
    absl::StrAppend(&text, ". Largest blocks: ",
                    absl::StrJoin(arena.LargestBlocks(kBlocksInRefusal), "; ",
                                  [](std::string* out, Range block) {
                                    absl::StrAppendFormat(
                                        out, "%s at %#x",
                                        FormatSize(block.size), block.start);
                                  }));
  }
  return absl::ResourceExhaustedError(text);
}

}  // namespace tensorstow
