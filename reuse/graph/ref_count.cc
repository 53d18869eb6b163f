#include "tensorstow/reuse/graph/ref_count.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/blocks.h"
#include "tensorstow/reuse/graph/schedule.h"

namespace tensorstow {

struct RefCountGraph::Shared {
  KernelGraph graph;
  KernelSchedule schedule;
  std::vector<TensorBlock> blocks;  // Only those with no address yet.
  std::vector<absl::InlinedVector<int, 4>> touched;  // Blocks, by kernel.
  std::vector<int> uses;  // By block; one more if it stays.
  std::vector<int> from_start;
};

absl::StatusOr<RefCountGraph> RefCountGraph::Create(KernelGraph graph) {
  auto shared = std::make_shared<Shared>();
  ABSL_ASSIGN_OR_RETURN(shared->schedule, KernelSchedule::Create(graph));
  ABSL_ASSIGN_OR_RETURN(shared->blocks, FindBlocks(graph, shared->schedule));
  std::erase_if(shared->blocks,
                [](const TensorBlock& block) { return block.within >= 0; });
  std::vector<int> block_of(graph.tensors.size(), -1);
  for (int b = 0; b < shared->blocks.size(); ++b) {
    bool early = false;
    bool stays = false;
    for (const TensorBlock::Member& member : shared->blocks[b].members) {
      block_of[member.tensor] = b;
      early |= graph.tensors[member.tensor].from_start;
      stays |= graph.tensors[member.tensor].until_end;
    }
    if (early) shared->from_start.push_back(b);
    shared->uses.push_back(stays ? 1 : 0);
  }
  for (const Kernel& kernel : graph.kernels) {
    auto& touched = shared->touched.emplace_back();
    for (const auto* list :
         {&kernel.inputs, &kernel.outputs, &kernel.workspaces}) {
      for (const int t : *list) {
        if (block_of[t] >= 0) ++shared->uses[touched.emplace_back(block_of[t])];
      }
    }
  }
  shared->graph = std::move(graph);
  return RefCountGraph(std::move(shared));
}

const KernelGraph& RefCountGraph::graph() const { return shared_->graph; }
std::span<const int> RefCountGraph::order() const {
  return shared_->schedule.order;
}
int RefCountGraph::blocks() const { return shared_->blocks.size(); }

absl::StatusOr<RefCountGraph::Allocation> RefCountGraph::LayOut(
    int block, absl::FunctionRef<int64_t(int)> size) const {
  if (block < 0 || block >= blocks()) {
    return absl::InvalidArgumentError(absl::StrCat("no block ", block));
  }
  const TensorBlock& found = shared_->blocks[block];
  int64_t room = kMaxGraphBytes;
  for (const TensorBlock::Member& member : found.members) {
    const int64_t bytes = size(member.tensor);
    if (bytes < 0 || bytes > room) {
      return absl::InvalidArgumentError(
          absl::StrCat("tensor '", graph().tensors[member.tensor].name,
                       "' cannot have the size ", bytes));
    }
    room -= bytes;
  }
  const BlockLayout layout = found.LayOut(graph(), size);
  Allocation allocation = {.bytes = layout.bytes, .memory = found.memory};
  for (int i = 0; i < found.members.size(); ++i) {
    const int t = found.members[i].tensor;
    const GraphTensor& tensor = graph().tensors[t];
    for (const TensorAlias& alias : {tensor.source(), tensor.part_of}) {
      const int64_t outer = alias ? size(alias.tensor) : 0;
      const bool unknown =
          alias && outer == 0 && graph().tensors[alias.tensor].source();
      if (!alias || unknown || size(t) == 0) continue;
      if (alias.offset + size(t) <= outer) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("tensor '", tensor.name, "' does not fit in '",
                       graph().tensors[alias.tensor].name, "' at this size"));
    }
    allocation.members.push_back({t, layout.offsets[i]});
  }
  return allocation;
}

RefCountRun::RefCountRun(const RefCountGraph& graph) : shared_(graph.shared_) {
  Reset();
}

void RefCountRun::Reset() {
  states_.assign(shared_->graph.kernels.size(), State::kWaiting);
  uses_left_ = shared_->uses;
  held_.assign(uses_left_.size(), false);
}

std::span<const int> RefCountRun::Hold(std::span<const int> blocks) {
  answer_.clear();
  for (const int block : blocks) {
    if (held_[block]) continue;
    held_[block] = true;
    answer_.push_back(block);
  }
  return answer_;
}

absl::Status RefCountRun::Expect(int kernel, State state) const {
  if (kernel < 0 || kernel >= states_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("no kernel ", kernel));
  }
  if (states_[kernel] == state) return absl::OkStatus();
  constexpr const char* kWords[] = {"not started", "started already",
                                    "finished already"};
  return absl::FailedPreconditionError(
      absl::StrCat("kernel '", shared_->graph.kernels[kernel].name, "' has ",
                   kWords[static_cast<int>(states_[kernel])], " in this step"));
}

std::span<const int> RefCountRun::BeginStep() {
  return Hold(shared_->from_start);
}

absl::StatusOr<std::span<const int>> RefCountRun::Start(int kernel) {
  ABSL_RETURN_IF_ERROR(Expect(kernel, State::kWaiting));
  for (const int other : shared_->schedule.waits_for[kernel]) {
    if (states_[other] == State::kWaiting)
      return Expect(other, State::kStarted);
  }
  states_[kernel] = State::kStarted;
  return Hold(shared_->touched[kernel]);
}

absl::StatusOr<std::span<const int>> RefCountRun::Finish(int kernel) {
  ABSL_RETURN_IF_ERROR(Expect(kernel, State::kStarted));
  states_[kernel] = State::kFinished;
  answer_.clear();
  for (const int block : shared_->touched[kernel]) {
    if (--uses_left_[block] > 0) continue;
    held_[block] = false;
    answer_.push_back(block);
  }
  return answer_;
}

std::span<const int> RefCountRun::EndStep() {
  answer_.clear();
  for (int block = 0; block < held_.size(); ++block) {
    if (held_[block]) answer_.push_back(block);
  }
  Reset();
  return answer_;
}

}  // namespace tensorstow
