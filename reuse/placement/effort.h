// When to stop: a budget of work, which keeps results independent of the
// machine, and the caller's deadline and interrupt.

#ifndef TENSORSTOW_REUSE_PLACEMENT_EFFORT_H_
#define TENSORSTOW_REUSE_PLACEMENT_EFFORT_H_

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tensorstow::placement {

// Strategies count work so that a unit takes roughly a nanosecond.
inline constexpr int64_t kMillisecond = 1'000'000;
// For each item of a sort.
inline constexpr int64_t kSortWork = 100;

struct Stop {
  using Clock = std::chrono::steady_clock;

  Clock::time_point deadline = Clock::time_point::max();
  const std::atomic<bool>* interrupt = nullptr;

  bool Requested() const {
    return (interrupt != nullptr && *interrupt) || Clock::now() >= deadline;
  }
};

// One task's budget. Thread-compatible.
class Effort {
 public:
  explicit Effort(int64_t budget, Stop stop = {})
      : budget_(budget), stop_(stop) {}

  void Spend(int64_t work) { spent_ += work; }
  int64_t spent() const { return spent_; }

  // Once true, it stays true. Cheap enough for inner loops.
  bool Exhausted() {
    if (spent_ >= next_poll_) {
      next_poll_ = spent_ + kMillisecond / 4;
      if (stop_.Requested()) budget_ = 0;
    }
    return spent_ >= budget_;
  }

 private:
  int64_t budget_;
  Stop stop_;
  int64_t spent_ = 0;
  int64_t next_poll_ = 0;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_EFFORT_H_
