#include "tensorstow/arena/budget.h"

#include <utility>

#include "tensorstow/base/check.h"

namespace tensorstow {

bool Budget::Take(uint64_t bytes) {
  uint64_t before = available();
  do {
    if (bytes > before) return false;
  } while (!available_.compare_exchange_weak(before, before - bytes));
  return true;
}

bool Budget::SetLimit(uint64_t limit) {
  const std::lock_guard lock(mutex_);
  const uint64_t before = limit_;
  if (limit >= before) {
    limit_ = limit;
    available_ += limit - before;
    return true;
  }
  for (size_t next = 0; !Take(before - limit); ++next) {
    if (next == reclaimers_.size()) return false;
    reclaimers_[next].reclaim();
  }
  limit_ = limit;
  return true;
}

bool Budget::TryCharge(uint64_t bytes) {
  if (!Take(bytes)) return false;
  const uint64_t before = used_.fetch_add(bytes);
  uint64_t highest = peak();
  while (highest < before + bytes &&
         !peak_.compare_exchange_weak(highest, before + bytes)) {
  }
  return true;
}

void Budget::Refund(uint64_t bytes) {
  const uint64_t before = used_.fetch_sub(bytes);
  TS_DCHECK(before >= bytes);
  available_ += bytes;
}

void Budget::AddReclaimer(const void* owner, std::function<void()> reclaim,
                          std::function<uint64_t()> measure) {
  const std::lock_guard lock(mutex_);
  reclaimers_.push_back({owner, std::move(reclaim), std::move(measure)});
}

void Budget::RemoveReclaimer(const void* owner) {
  const std::lock_guard lock(mutex_);
  std::erase_if(reclaimers_,
                [&](const auto& entry) { return entry.owner == owner; });
}

bool Budget::Reclaim(const void* asker, absl::FunctionRef<bool()> retry) {
  const std::lock_guard lock(mutex_);
  for (const auto& [owner, reclaim, measure] : reclaimers_) {
    if (owner == asker) continue;
    reclaim();
    if (retry()) return true;
  }
  return false;
}

uint64_t Budget::Reclaimable(const void* asker) {
  if (!limited()) return 0;
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [owner, reclaim, measure] : reclaimers_) {
    if (owner != asker && measure) bytes += measure();
  }
  return bytes;
}

}  // namespace tensorstow
