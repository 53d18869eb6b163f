// A CudaPool under the stress harness, with kernels on its blocks.

#ifndef TENSORSTOW_POOL_CUDA_TESTING_STREAM_SUBJECT_H_
#define TENSORSTOW_POOL_CUDA_TESTING_STREAM_SUBJECT_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "absl/container/flat_hash_map.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/cuda/testing/rig.h"

namespace tensorstow {

// Blocks are written on one stream, and read late on it or on another, through
// registered, raw and default streams. In between, graphs are captured and
// launched, streams come and go, and the pool is trimmed and put to sleep. On
// the simulated driver, any of the pool's driver calls may fail.
class StreamSubject final : public StressSubject {
 public:
  StreamSubject(std::unique_ptr<Rig> rig, CudaMemory memory, uint64_t limit,
                Faults& faults);
  ~StreamSubject() override;

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override;
  absl::Status Free(void* block, size_t size) override;
  absl::StatusOr<void*> Resize(void* block, size_t old_size, size_t size,
                               size_t alignment) override;
  absl::Status Disturb(Program& program) override;
  absl::Status CheckEmpty() override;
  bool touchable() const override { return false; }

 private:
  struct Lane {
    CUstream handle = nullptr;
    CudaStream* registered = nullptr;  // Null if it is used raw.
  };

  // A block's seed also chooses its streams.
  const Lane& LaneOf(uint64_t seed) const {
    return lanes_[seed % lanes_.size()];
  }
  absl::StatusOr<void*> AllocateOn(const Lane& lane, size_t size,
                                   size_t alignment = CudaPool::kGranule);
  absl::Status Declare(const Lane& lane, void* block);
  absl::Status FreeOn(const Lane& lane, void* block);
  void Remember(void* block, uint64_t seed);
  uint64_t Forget(void* block);
  absl::Status UseOnce(const Lane& lane, size_t size, const Lane& reader,
                       const std::shared_ptr<CaptureMemory>& memory = nullptr);
  absl::Status UseShortLivedStream(Program& program);
  absl::Status RunGraph(Program& program);
  absl::Status SleepAndWake();
  absl::Status UseThroughCccl(Program& program);
  absl::Status Inspect();

  const std::unique_ptr<Rig> rig_;
  const std::shared_ptr<Budget> budget_;
  size_t objects_before_ = 0;
  std::atomic<int64_t> seconds_ = 0;
  std::shared_ptr<CudaPool> pool_;
  std::shared_ptr<CudaDevice> peer_;  // If the simulator has a second device.
  std::array<Lane, 5> lanes_;
  std::atomic<uint64_t> calls_ = 0;
  std::shared_mutex awake_;  // No kernel may be enqueued while the pool sleeps.
  std::mutex mutex_;
  absl::flat_hash_map<void*, uint64_t> seeds_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_TESTING_STREAM_SUBJECT_H_
