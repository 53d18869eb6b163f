// The parts of Pool that see all of it at once: statistics, trimming and fork.

#include <algorithm>

#include "absl/log/absl_check.h"
#include "tensorstow/pool/accounting.h"
#include "tensorstow/pool/paused.h"
#include "tensorstow/pool/pool.h"

namespace tensorstow {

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
  return FreeFraction(Stats(), arena_.growable(), budget(), this);
}

size_t Pool::Trim() {
  const Paused paused(*this);
  Drain();
  return arena_.Trim();
}

void Pool::ReleaseIdle() {
  const auto now = clock_();
  int64_t periods = 0;
  {
    const std::lock_guard lock(caches_);
    periods = EndedPeriods(period_start_, now);
  }
  if (periods == 0) return;
  const Paused paused(*this);
  Drain();
  for (; periods > 0; --periods) arena_.EndPeriod();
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
