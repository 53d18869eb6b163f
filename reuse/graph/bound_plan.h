// A plan joined to real memory: the address of every tensor.
//
//   void* block = std::aligned_alloc(graph.alignment, plan.chunks[0].bytes);
//   ABSL_ASSIGN_OR_RETURN(BoundPlan bound,
//                         BoundPlan::Create(graph, plan, {block}));
//   bound.Bind(input, input_data);
//   Launch(bound.Input(k, 0), bound.Output(k, 0), bound.Workspace(k, 0));

#ifndef TENSORSTOW_REUSE_GRAPH_BOUND_PLAN_H_
#define TENSORSTOW_REUSE_GRAPH_BOUND_PLAN_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"

namespace tensorstow {

// It owns no memory and touches none, so addresses may be a device's. It keeps
// no reference to the graph or the plan. Every look-up takes constant time and
// is thread-safe, but not beside Bind.
class BoundPlan {
 public:
  // Verifies the plan. `chunks` has an aligned address for each of its chunks,
  // which may be null for an empty one.
  static absl::StatusOr<BoundPlan> Create(const KernelGraph& graph,
                                          const GraphPlan& plan,
                                          const std::vector<void*>& chunks);

  // Gives the address of an input, output or constant, and so of all that lies
  // in it.
  absl::Status Bind(int tensor, void* address);

  // These are null for an empty tensor, one that is not bound yet, or an index
  // out of range.
  void* Address(int tensor) const {
    if (static_cast<size_t>(tensor) >= slots_.size()) return nullptr;
    const Slot& slot = slots_[tensor];
    const uintptr_t base = bases_[slot.base];
    return base == 0 ? nullptr : reinterpret_cast<void*>(base + slot.offset);
  }
  void* Input(int kernel, int index) const { return At(kernel, 0, index); }
  void* Output(int kernel, int index) const { return At(kernel, 1, index); }
  void* Workspace(int kernel, int index) const { return At(kernel, 2, index); }

 private:
  static constexpr int kLists = 3;  // For each kernel.

  struct Slot {
    int base = 0;  // Into `bases_`, whose first is always null.
    int64_t offset = 0;
  };

  BoundPlan() = default;

  void* At(int kernel, int list, int index) const {
    if (static_cast<size_t>(kernel) >= starts_.size() / kLists) return nullptr;
    const size_t* range = &starts_[kLists * kernel + list];
    if (static_cast<size_t>(index) >= range[1] - range[0]) return nullptr;
    return Address(tensors_[range[0] + index]);
  }

  std::vector<Slot> slots_;    // By tensor.
  std::vector<int> own_base_;  // By tensor; 0 for those of the arena.
  std::vector<uintptr_t> bases_;
  std::vector<int> tensors_;  // All kernels' lists, end to end.
  std::vector<size_t> starts_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_BOUND_PLAN_H_
