#include "tensorstow/runtime/plan_memory.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/base/size.h"

namespace tensorstow {
namespace {

// The plan's chunks of one kind that hold any bytes, the largest first.
std::vector<size_t> Ranked(const PlanNeeds& plan, MemoryKind kind) {
  std::vector<size_t> chunks;
  for (size_t i = 0; i < plan.chunks.size(); ++i) {
    if (plan.chunks[i].kind == kind && plan.chunks[i].bytes != 0) {
      chunks.push_back(i);
    }
  }
  std::ranges::stable_sort(chunks, std::ranges::greater(),
                           [&](size_t i) { return plan.chunks[i].bytes; });
  return chunks;
}

// Each plan's largest chunk of a kind shares a block, and so on down.
std::vector<PlanNeeds::Chunk> Envelope(std::span<const PlanNeeds> plans) {
  std::vector<PlanNeeds::Chunk> blocks;
  for (int index = 0; index < kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    const size_t first = blocks.size();
    for (const PlanNeeds& plan : plans) {
      size_t next = first;
      for (const size_t chunk : Ranked(plan, kind)) {
        if (next == blocks.size()) blocks.push_back({kind});
        uint64_t& bytes = blocks[next++].bytes;
        bytes = std::max(bytes, plan.chunks[chunk].bytes);
      }
    }
  }
  return blocks;
}

}  // namespace

absl::StatusOr<std::shared_ptr<PlanMemory>> PlanMemory::Create(
    Session& session, std::shared_ptr<CudaDevice> cuda,
    std::span<const PlanNeeds> plans) {
  std::shared_ptr<PlanMemory> made(
      new PlanMemory(session.graph_budget(), std::move(cuda)));
  const std::vector<PlanNeeds::Chunk> wanted = Envelope(plans);
  uint64_t total = 0;
  for (const auto& [kind, bytes] : wanted) {
    total = CheckedAdd(total, bytes).value_or(INT64_MAX);
  }
  if (Budget& budget = *made->budget_; !budget.TryCharge(total)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the plan needs ", FormatSize(total), ", and the session's graph ",
        "budget has ", FormatSize(budget.available()), " left"));
  }
  made->charged_ = total;

  uint64_t alignment = 1;
  for (const PlanNeeds& plan : plans) {
    alignment = std::max(alignment, plan.alignment);
  }
  made->blocks_.reserve(wanted.size());
  for (const auto& [kind, bytes] : wanted) {
    ABSL_ASSIGN_OR_RETURN(auto memory, session.Memory(kind));
    ABSL_ASSIGN_OR_RETURN(void* data, memory->Allocate(bytes, alignment));
    made->blocks_.push_back({{data, bytes, kind}, std::move(memory)});
  }
  if (const CudaDevice* device = made->cuda_.get()) {
    ABSL_RETURN_IF_ERROR(device->Run([&] {
      return device->driver().event_create(&made->last_run_,
                                           CU_EVENT_DISABLE_TIMING);
    }));
  }
  return made;
}

PlanMemory::~PlanMemory() {
  if (last_run_ != nullptr) {
    // The session's memory may be of a kind whose Free waits for nothing.
    Insist([&] { return cuda_->Synchronize(); });
    Insist([&] {
      return cuda_->Run(
          [&] { return cuda_->driver().event_destroy(last_run_); });
    });
  }
  for (const Block& block : blocks_) block.memory->Free(block.data, block.size);
  budget_->Refund(charged_);
}

absl::StatusOr<std::vector<GraphBlock>> PlanMemory::Serve(
    const PlanNeeds& plan) const {
  std::vector<GraphBlock> served(plan.chunks.size());
  for (int index = 0; index < kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    auto block = std::ranges::find(blocks_, kind, &Block::kind);
    for (const size_t chunk : Ranked(plan, kind)) {
      const uint64_t bytes = plan.chunks[chunk].bytes;
      if (block == blocks_.end() || block->kind != kind ||
          block->size < bytes || ToAddress(block->data) % plan.alignment != 0) {
        return absl::FailedPreconditionError(absl::StrCat(
            "the shared memory has no ", MemoryKindName(kind), " block of ",
            FormatSize(bytes), " aligned to ", plan.alignment,
            ", and it never moves: load the graphs in one call"));
      }
      served[chunk] = {block++->data, bytes, kind};
    }
  }
  return served;
}

absl::Status PlanMemory::Begin(CUstream stream) {
  if (running_.exchange(true)) {
    return absl::UnavailableError(
        "this graph, or one that shares its memory, is running");
  }
  if (cuda_ == nullptr) return absl::OkStatus();
  const auto wait = [&] {
    return cuda_->driver().stream_wait_event(stream, last_run_, 0);
  };
  absl::Status ordered =
      last_run_recorded_ ? cuda_->Run(wait) : cuda_->Synchronize();
  if (!ordered.ok()) running_ = false;
  return ordered;
}

void PlanMemory::End(CUstream stream) {
  if (cuda_ != nullptr) {
    const auto record = [&] {
      return cuda_->driver().event_record(last_run_, stream);
    };
    last_run_recorded_ = cuda_->Run(record).ok();
  }
  running_ = false;
}

}  // namespace tensorstow
