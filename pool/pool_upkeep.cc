// The parts of Pool that see all of it at once: statistics, trimming and fork.

#include <algorithm>
#include <string>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensorstow/base/size.h"
#include "tensorstow/pool/paused.h"
#include "tensorstow/pool/pool.h"

namespace tensorstow {

namespace {

constexpr size_t kBlocksInRefusal = 5;

}  // namespace

PoolStats Pool::PausedStats() {
  const ArenaStats& arena = arena_.stats();
  PoolStats stats = {
      .peak_live_bytes = arena.peak_used_bytes,
      .live_blocks = arena_.block_count() - depot_->totals().blocks,
      .allocations = allocations_,
      .refusals = refusals_,
      .reserved_bytes = arena.committed_bytes,
      .peak_reserved_bytes = arena.peak_committed_bytes,
      .cached_bytes = depot_->totals().bytes,
      .spare_bytes = arena_.SpareBytes(),
      .moved_bytes = arena.moved_bytes,
      .address_space_bytes = arena.address_space_bytes,
      .backing_calls = arena.backing_calls,
  };
  for (const auto& cache : caches_.all()) {
    const auto totals = cache->stacks.totals();
    stats.cached_bytes += totals.bytes;
    stats.live_blocks -= totals.blocks;
    stats.allocations += totals.counted;
  }
  stats.live_bytes = arena.used_bytes - stats.cached_bytes;
  stats.stranded_bytes =
      arena.committed_bytes - arena.used_bytes - stats.spare_bytes;
  return stats;
}

PoolStats Pool::Stats() {
  const Paused paused(*this);
  Drain(/*only_abandoned=*/true);
  return PausedStats();
}

uint64_t Pool::backing_calls() {
  const std::lock_guard lock(caches_);
  return arena_.stats().backing_calls;
}

void Pool::ResetPeaks() {
  const Paused paused(*this);
  Drain();
  arena_.ResetPeaks();
}

size_t Pool::LargestAllocation() {
  const uint64_t reclaimable = budget().Reclaimable(this);
  const Paused paused(*this);
  Drain();
  return arena_.LargestAllocation(reclaimable);
}

double Pool::FractionFree() {
  const PoolStats stats = Stats();
  uint64_t capacity = stats.reserved_bytes;
  uint64_t free = capacity - stats.live_bytes;
  if (budget().limited() && arena_.growable()) {
    capacity = budget().limit();
    free = std::min(capacity,
                    free + budget().available() + budget().Reclaimable(this));
  }
  return capacity == 0 ? 1 : static_cast<double>(free) / capacity;
}

size_t Pool::Trim() {
  const Paused paused(*this);
  Drain();
  return arena_.Trim();
}

void Pool::ReleaseIdle() {
  constexpr auto kPeriod = kIdleTime / GrowthPolicy::kPeriods;
  const auto now = clock_();
  int64_t periods = 0;
  {
    const std::lock_guard lock(caches_);
    periods = (now - period_start_) / kPeriod;
    if (periods <= 0) return;
    period_start_ += periods * kPeriod;
  }
  const Paused paused(*this);
  Drain();
  // Demand since the last call counts for the first of these periods.
  periods = std::min<int64_t>(periods, GrowthPolicy::kPeriods + 1);
  for (; periods > 0; --periods) arena_.EndPeriod();
}

absl::Status Pool::Refusal(size_t size, size_t alignment,
                           const absl::Status& cause) {
  const PoolStats stats = PausedStats();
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
  if (const uint64_t used = budget().used(); used > stats.reserved_bytes) {
    absl::StrAppend(&text, ". Held by others under the budget: ",
                    FormatSize(used - stats.reserved_bytes));
  }
  if (stats.live_blocks != 0) {
    absl::StrAppend(&text, ". Largest blocks: ",
                    absl::StrJoin(arena_.LargestBlocks(kBlocksInRefusal), "; ",
                                  [](std::string* out, Range block) {
                                    absl::StrAppendFormat(
                                        out, "%s at %#x",
                                        FormatSize(block.size), block.start);
                                  }));
  }
  return absl::ResourceExhaustedError(text);
}

void Pool::BeforeFork() {
  recorder().mutex().lock();
  caches_.lock();
  caches_.Close();
}

void Pool::AfterFork(bool in_child) {
  if (in_child) caches_.AbandonOthers();
  caches_.Open();
  caches_.unlock();
  recorder().mutex().unlock();
}

void Pool::CheckInvariants() {
  const Paused paused(*this);
  arena_.CheckInvariants();
  const PoolStats stats = PausedStats();
  ABSL_CHECK_LE(stats.live_bytes, stats.reserved_bytes);
  ABSL_CHECK_EQ(stats.live_bytes == 0, stats.live_blocks == 0);
}

}  // namespace tensorstow
