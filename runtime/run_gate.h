// Counts the work in progress, so that a shutdown can wait for it.

#ifndef TENSORSTOW_RUNTIME_RUN_GATE_H_
#define TENSORSTOW_RUNTIME_RUN_GATE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "absl/status/status.h"

namespace tensorstow {

// Thread-safe, and lock-free until it is closed.
class RunGate {
 public:
  // After a success, call Leave once, on any thread.
  absl::Status Enter() {
    if ((state_.fetch_add(kOne) & kClosed) == 0) return absl::OkStatus();
    Leave();
    return absl::FailedPreconditionError("the runtime has shut down");
  }
  void Leave() {
    if (state_.fetch_sub(kOne) != kOne + kClosed) return;
    const std::lock_guard lock(mutex_);
    emptied_.notify_all();
  }

  // Lets nobody else in, and returns once all have left.
  void Close() {
    state_ |= kClosed;
    std::unique_lock lock(mutex_);
    emptied_.wait(lock, [&] { return state_ == kClosed; });
  }

 private:
  static constexpr uint32_t kClosed = 1;
  static constexpr uint32_t kOne = 2;

  std::atomic<uint32_t> state_ = 0;
  // An atomic's own wait needs state in libstdc++ that old systems lack.
  std::mutex mutex_;
  std::condition_variable emptied_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_RUN_GATE_H_
