#include "tensorstow/lazy_array/asymmetric_fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>
#include <thread>

namespace tensorstow {

namespace {

bool Membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

}  // namespace

void AsymmetricFence::Prepare() {
  static std::once_flag once;
  std::call_once(once, [] {
    expedited_ = Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  });
}

void AsymmetricFence::Heavy() {
  Prepare();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!expedited_ || Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
  // A sandbox has closed since Prepare. Stores that skipped their fence leave
  // the processors' buffers in far less time than this.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace tensorstow
