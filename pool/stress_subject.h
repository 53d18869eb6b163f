// Any pool under the stress harness.

#ifndef TENSORSTOW_POOL_STRESS_SUBJECT_H_
#define TENSORSTOW_POOL_STRESS_SUBJECT_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

class ResourceSubject : public StressSubject {
 public:
  explicit ResourceSubject(std::shared_ptr<Resource> resource,
                           bool touchable = true)
      : resource_(std::move(resource)),
        pool_(dynamic_cast<Pool*>(resource_.get())),
        touchable_(touchable) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    return pool_ ? pool_->Allocate(size, alignment)
                 : resource_->Allocate(size, alignment);
  }
  absl::Status Free(void* block, size_t size) override {
    if (size % 2 == 0) size = 0;
    return pool_ ? pool_->Free(block, size) : resource_->Free(block, size);
  }
  absl::StatusOr<void*> Resize(void* block, size_t, size_t size,
                               size_t alignment) override {
    return resource_->Reallocate(block, size, alignment);
  }
  absl::Status Disturb(Program& program) override {
    switch (program.Below(8)) {
      case 0:
        resource_->Trim();
        break;
      case 1:
        resource_->LargestAllocation();
        break;
      case 2:
        resource_->StartTrace();
        break;
      case 3:
        if (pool_) pool_->CheckInvariants();
        break;
      case 4:
        if (pool_) pool_->ReleaseIdle();
        break;
      default:
        resource_->StopTrace();
    }
    return absl::OkStatus();
  }
  absl::Status CheckEmpty() override {
    resource_->Trim();
    const PoolStats stats = resource_->Stats();
    if (stats.live_bytes != 0 || stats.live_blocks != 0 ||
        (pool_ && stats.reserved_bytes != stats.stranded_bytes)) {
      return absl::InternalError("memory is still held");
    }
    return absl::OkStatus();
  }
  bool touchable() const override { return touchable_; }

 private:
  std::shared_ptr<Resource> resource_;
  Pool* pool_;
  bool touchable_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_STRESS_SUBJECT_H_
