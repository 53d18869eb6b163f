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

// A block's size also chooses which calls allocate and free it.
class ResourceSubject : public StressSubject {
 public:
  explicit ResourceSubject(std::shared_ptr<Resource> resource,
                           bool touchable = true)
      : resource_(std::move(resource)),
        pool_(dynamic_cast<Pool*>(resource_.get())),
        touchable_(touchable) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override;
  absl::Status Free(void* block, size_t size) override;
  absl::StatusOr<void*> Resize(void* block, size_t, size_t size,
                               size_t alignment) override {
    return resource_->Reallocate(block, size, alignment);
  }
  absl::Status Disturb(Program& program) override;
  absl::Status CheckEmpty() override;
  bool touchable() const override { return touchable_; }

 private:
  absl::StatusOr<void*> AllocateZeroed(size_t size);

  std::shared_ptr<Resource> resource_;
  Pool* pool_;
  bool touchable_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_STRESS_SUBJECT_H_
