// A lock for sections that almost always last tens of nanoseconds.

#ifndef TENSORSTOW_POOL_SPIN_LOCK_H_
#define TENSORSTOW_POOL_SPIN_LOCK_H_

#include <atomic>
#include <chrono>
#include <thread>

namespace tensorstow {

// Waits until `done` returns true: spinning, then yielding, then asleep.
void WaitUntil(const auto& done) {
  constexpr int kSpins = 8;
  constexpr int kYields = 32;
  for (int round = 0; !done();) {
    if (round < kSpins) {
      // Backing off lets the holder keep the cache lines for several turns.
      for (int i = 0; i < 2 << round; ++i) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        std::atomic_signal_fence(std::memory_order_seq_cst);
#endif
      }
      ++round;
    } else if (round < kSpins + kYields) {
      std::this_thread::yield();
      ++round;
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

// Unlocking is a plain store, which halves the cost of std::mutex. Not fair.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      Contend();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void Contend() {
    WaitUntil([this] {
      return !held_.load(std::memory_order_relaxed) &&
             !held_.exchange(true, std::memory_order_acquire);
    });
  }

  std::atomic<bool> held_ = false;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_SPIN_LOCK_H_
