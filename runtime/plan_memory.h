// The memory behind the plans of graphs that never run together.

#ifndef TENSORSTOW_RUNTIME_PLAN_MEMORY_H_
#define TENSORSTOW_RUNTIME_PLAN_MEMORY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/varmgr/graph_records.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow {

// What one plan asks for: a block for each of its chunks.
struct PlanNeeds {
  struct Chunk {
    MemoryKind kind = MemoryKind::kDevice;
    uint64_t bytes = 0;
  };
  std::vector<Chunk> chunks;
  uint64_t alignment = 1;
};

// Thread-safe. It is charged to the session's graph budget while it lives.
class PlanMemory {
 public:
  // Takes the least memory that serves any one of `plans`. `cuda` may be null.
  static absl::StatusOr<std::shared_ptr<PlanMemory>> Create(
      Session& session, std::shared_ptr<CudaDevice> cuda,
      std::span<const PlanNeeds> plans);
  PlanMemory(const PlanMemory&) = delete;
  PlanMemory& operator=(const PlanMemory&) = delete;
  ~PlanMemory();

  // A block for each of the plan's chunks. Fails if one does not fit.
  absl::StatusOr<std::vector<GraphBlock>> Serve(const PlanNeeds& plan) const;
  uint64_t bytes() const { return charged_; }
  const std::shared_ptr<CudaDevice>& cuda() const { return cuda_; }

  // Starts a run, or is kUnavailable during another. On a GPU, `stream` waits
  // for what the last run's stream had been given by its End.
  absl::Status Begin(CUstream stream);
  void End(CUstream stream);

 private:
  struct Block : GraphBlock {
    std::shared_ptr<VariableMemory> memory;
  };

  PlanMemory(std::shared_ptr<Budget> budget, std::shared_ptr<CudaDevice> cuda)
      : budget_(std::move(budget)), cuda_(std::move(cuda)) {}

  const std::shared_ptr<Budget> budget_;
  const std::shared_ptr<CudaDevice> cuda_;
  uint64_t charged_ = 0;
  std::vector<Block> blocks_;  // Of each kind, the largest first.
  std::atomic<bool> running_ = false;
  // The run in progress owns these.
  CUevent last_run_ = nullptr;
  bool last_run_recorded_ = true;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_PLAN_MEMORY_H_
