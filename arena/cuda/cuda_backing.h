// What the three kinds of CUDA memory have in common.

#ifndef TENSORSTOW_ARENA_CUDA_CUDA_BACKING_H_
#define TENSORSTOW_ARENA_CUDA_CUDA_BACKING_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/arena/cuda/device.h"

namespace tensorstow {

// The driver does not promise to wait for kernels before it takes memory from
// under them, so the owner must: see Hooks. CudaPool does that.
class CudaBacking : public Backing {
 public:
  struct Hooks {
    // Returns once no work can touch the range. A failure keeps it in place.
    // If empty, the whole device is waited for.
    std::function<absl::Status(Range)> quiesce;
    // Told of memory just after it is put behind a range, and just before it
    // is taken away. May be empty.
    std::function<void(Range, bool mapped)> changed;
  };

  void set_hooks(Hooks hooks) { hooks_ = std::move(hooks); }

  // Lets another device read and write all the memory, present and future.
  absl::Status AddPeer(const std::shared_ptr<CudaDevice>& peer);
  const std::vector<std::shared_ptr<CudaDevice>>& peers() const {
    return peers_;
  }

  absl::Status Copy(Range from, uint64_t to) override {
    return device_->Copy(from, to);
  }

  // Calls that allocate, map, set access, unmap or release, failed or not.
  uint64_t driver_calls() const { return driver_calls_; }

 protected:
  CudaBacking(std::shared_ptr<CudaDevice> device, Traits traits)
      : Backing(traits), device_(std::move(device)) {}

  virtual absl::Status GrantAccess(const CudaDevice& peer) = 0;

  const CudaDevice& device() const { return *device_; }
  // The table, for one memory call.
  const CudaDriver& Counted() {
    ++driver_calls_;
    return device_->driver();
  }
  absl::Status Quiesce(Range range) const {
    return hooks_.quiesce ? hooks_.quiesce(range) : device_->Synchronize();
  }
  void Announce(Range range, bool mapped) const {
    if (hooks_.changed) hooks_.changed(range, mapped);
  }

 private:
  const std::shared_ptr<CudaDevice> device_;
  std::vector<std::shared_ptr<CudaDevice>> peers_;
  Hooks hooks_;
  uint64_t driver_calls_ = 0;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_CUDA_CUDA_BACKING_H_
