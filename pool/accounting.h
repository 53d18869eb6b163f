// How any pool over an arena measures itself, and explains a refusal.

#ifndef TENSORSTOW_POOL_ACCOUNTING_H_
#define TENSORSTOW_POOL_ACCOUNTING_H_

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

inline constexpr std::chrono::milliseconds kPoolIdleTime{10'000};

// Moves `start` up to the period that `now` is in, and returns how many times
// Arena::EndPeriod is due.
int64_t EndedPeriods(std::chrono::steady_clock::time_point& start,
                     std::chrono::steady_clock::time_point now);

// Resource::FractionFree. The caller holds no lock that a reclaimer takes.
double FreeFraction(const PoolStats& stats, bool growable, Budget& budget,
                    const void* owner);

// Says what was asked for, why it failed and what holds the memory.
absl::Status Refusal(const PoolStats& stats, const Arena& arena, size_t size,
                     size_t alignment, const absl::Status& cause);

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_ACCOUNTING_H_
