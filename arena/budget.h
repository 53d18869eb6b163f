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

  explicit Budget(uint64_t limit = kUnlimited)
      : limit_(limit), available_(limit) {}

  uint64_t limit() const { return limit_.load(std::memory_order_relaxed); }
  bool limited() const { return limit() != kUnlimited; }
  uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  uint64_t peak() const { return peak_.load(std::memory_order_relaxed); }
  uint64_t available() const { return available_.load(); }

  // Runs the reclaimers if it must. False, with no change, if more than `limit`
  // bytes stay in use. The caller holds no lock that reclaimers take.
  [[nodiscard]] bool SetLimit(uint64_t limit);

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

  bool Take(uint64_t bytes);

  std::atomic<uint64_t> limit_;
  // What charges and a falling limit compete for.
  std::atomic<uint64_t> available_;
  std::atomic<uint64_t> used_ = 0;
  std::atomic<uint64_t> peak_ = 0;
  std::mutex mutex_;
  std::vector<Reclaimer> reclaimers_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_BUDGET_H_
