// Statistics for resources that keep no books of their own.

#ifndef TENSORSTOW_POOL_LIVE_COUNTER_H_
#define TENSORSTOW_POOL_LIVE_COUNTER_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "tensorstow/pool/resource.h"

namespace tensorstow {

// Thread-safe. Threads count on separate cache lines, and fold their counts
// into the peak only now and then, so it may lag by 64 KiB a stripe.
class LiveCounter {
 public:
  void Add(uint64_t bytes) { Count(bytes, &Stripe::allocations); }
  void Remove(uint64_t bytes) {
    Count(-static_cast<int64_t>(bytes), &Stripe::frees);
  }
  // Takes back a Remove.
  void Restore(uint64_t bytes) { Count(bytes, &Stripe::frees, -1); }

  // Sets the live bytes, their peak, the live blocks and the allocations.
  void Report(PoolStats& stats) {
    int64_t bytes = folded_;
    int64_t frees = 0;
    stats.allocations = 0;
    for (const Stripe& stripe : stripes_) frees += stripe.frees;
    for (const Stripe& stripe : stripes_) {
      bytes += stripe.bytes;
      stats.allocations += stripe.allocations;
    }
    stats.live_bytes = std::max<int64_t>(bytes, 0);
    stats.live_blocks = stats.allocations - frees;
    RaisePeak(bytes);
    stats.peak_live_bytes = peak_;
  }

 private:
  static constexpr int64_t kFoldBytes = 64 << 10;

  struct alignas(64) Stripe {
    std::atomic<int64_t> bytes = 0;
    std::atomic<int64_t> allocations = 0;
    std::atomic<int64_t> frees = 0;
  };

  void Count(int64_t bytes, std::atomic<int64_t> Stripe::* calls,
             int step = 1) {
    static std::atomic<unsigned> threads = 0;
    static thread_local const unsigned thread = threads++;
    Stripe& stripe = stripes_[thread % stripes_.size()];
    stripe.*calls += step;
    if (const int64_t held = stripe.bytes += bytes;
        held >= kFoldBytes || held <= -kFoldBytes) {
      RaisePeak(folded_ += stripe.bytes.exchange(0));
    }
  }
  void RaisePeak(int64_t bytes) {
    int64_t peak = peak_;
    while (peak < bytes && !peak_.compare_exchange_weak(peak, bytes)) {
    }
  }

  std::array<Stripe, 16> stripes_;
  std::atomic<int64_t> folded_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_LIVE_COUNTER_H_
