// A limit on committed bytes, which several arenas and pools can share.

#ifndef TENSORSTOW_ARENA_BUDGET_H_
#define TENSORSTOW_ARENA_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tensorstow {

// Thread-safe. Charging and refunding take no lock, and used() never passes
// limit(), even for a moment.
class Budget {
 public:
  static constexpr uint64_t kUnlimited = UINT64_MAX;

  explicit Budget(uint64_t limit = kUnlimited) : limit_(limit) {}

  uint64_t limit() const { return limit_; }
  bool limited() const { return limit_ != kUnlimited; }
  uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  uint64_t peak() const { return peak_.load(std::memory_order_relaxed); }
  uint64_t available() const { return limit_ - used(); }

  // Charges all of `bytes`, or nothing.
  [[nodiscard]] bool TryCharge(uint64_t bytes);
  void Refund(uint64_t bytes);

  // `reclaim` refunds what `owner` holds but does not use. It may run on any
  // thread until RemoveReclaimer returns, and may only charge and refund here.
  // `measure`, under the same rules, says how much that would be.
  void AddReclaimer(const void* owner, std::function<void()> reclaim,
                    std::function<uint64_t()> measure = nullptr);
  void RemoveReclaimer(const void* owner);

  // Runs the reclaimers of owners other than `asker`, one at a time, until
  // `retry` returns true after one. The caller holds no lock that they take.
  bool Reclaim(const void* asker, absl::FunctionRef<bool()> retry);
  // What Reclaim could refund. The caller holds no lock that reclaimers take.
  uint64_t Reclaimable(const void* asker);

  // Held while reclaimers run. Lock it around fork().
  std::mutex& reclaim_mutex() { return mutex_; }

 private:
  struct Reclaimer {
    const void* owner;
    std::function<void()> reclaim;
    std::function<uint64_t()> measure;
  };

  const uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
  std::atomic<uint64_t> peak_ = 0;
  std::mutex mutex_;
  std::vector<Reclaimer> reclaimers_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_BUDGET_H_
