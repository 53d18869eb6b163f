// A pair of fences for protocols in which one side runs all the time and the
// other seldom. Together they order as two sequentially consistent fences do.

#ifndef TENSORSTOW_LAZY_ARRAY_ASYMMETRIC_FENCE_H_
#define TENSORSTOW_LAZY_ARRAY_ASYMMETRIC_FENCE_H_

#include <atomic>

namespace tensorstow {

class AsymmetricFence {
 public:
  // Registers with the kernel, after which Light() costs nothing. Where
  // membarrier(2) is refused, both sides stay ordinary fences.
  static void Prepare();

  // Whether Light() is only a compiler barrier. Once true, it stays so.
  static bool expedited() { return expedited_.load(std::memory_order_relaxed); }

  static void Light() {
    if (expedited()) [[likely]] {
      std::atomic_signal_fence(std::memory_order_seq_cst);
    } else {
      std::atomic_thread_fence(std::memory_order_seq_cst);
    }
  }

  // Interrupts the process's running threads: a few microseconds.
  static void Heavy();

 private:
  static inline std::atomic<bool> expedited_ = false;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_LAZY_ARRAY_ASYMMETRIC_FENCE_H_
