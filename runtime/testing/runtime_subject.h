// The whole runtime under the stress harness.

#ifndef TENSORSTOW_RUNTIME_TESTING_RUNTIME_SUBJECT_H_
#define TENSORSTOW_RUNTIME_TESTING_RUNTIME_SUBJECT_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/pool/stress_subject.h"
#include "tensorstow/runtime/runtime.h"

namespace tensorstow {

// The harness's blocks come from a device's pool. In between, and under the
// same budget, sessions come and go, weights are converted and freed, and
// graphs load and run with kernels that write and check patterns. On the
// simulated driver, any of the runtime's memory calls may fail.
class RuntimeSubject final : public StressSubject {
 public:
  // With no rig, it runs on the host.
  RuntimeSubject(std::unique_ptr<Rig> rig, uint64_t limit, Faults& faults);
  ~RuntimeSubject() override;

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    return pool_->Allocate(size, alignment);
  }
  absl::Status Free(void* block, size_t size) override {
    return pool_->Free(block, size);
  }
  absl::StatusOr<void*> Resize(void* block, size_t old_size, size_t size,
                               size_t alignment) override {
    return pool_->Resize(block, old_size, size, alignment);
  }
  absl::Status Disturb(Program& program) override;
  absl::Status CheckEmpty() override;
  bool touchable() const override { return rig_ == nullptr; }

 private:
  struct Model;
  static constexpr int kSessions = 3;

  absl::Status Act(Program& program);
  absl::Status Load(Program& program);
  absl::Status Run(Program& program);
  absl::Status ChangeWeight(Program& program);
  // The model in a random slot, which `replacement`, if given, then takes.
  std::shared_ptr<Model> Pick(
      Program& program,
      std::optional<std::shared_ptr<Model>> replacement = std::nullopt);
  void Fill(CUstream stream, void* block, size_t size, uint64_t seed);
  void Check(CUstream stream, void* block, size_t size, uint64_t seed);

  const std::unique_ptr<Rig> rig_;
  const uint64_t limit_;
  size_t objects_before_ = 0;
  std::array<CUstream, 3> streams_ = {};
  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<Device> device_;
  std::optional<ResourceSubject> pool_;
  std::atomic<uint64_t> seeds_ = 0;
  std::atomic<bool> corrupt_ = false;
  std::mutex mutex_;
  std::array<std::shared_ptr<Model>, 4> models_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_TESTING_RUNTIME_SUBJECT_H_
