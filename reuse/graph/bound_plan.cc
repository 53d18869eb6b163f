#include "tensorstow/reuse/graph/bound_plan.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/verifier.h"

namespace tensorstow {

absl::StatusOr<BoundPlan> BoundPlan::Create(const KernelGraph& graph,
                                            const GraphPlan& plan,
                                            const std::vector<void*>& chunks) {
  ABSL_RETURN_IF_ERROR(VerifyGraphPlan(graph, plan));
  if (chunks.size() != plan.chunks.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        chunks.size(), " addresses for ", plan.chunks.size(), " chunks"));
  }
  BoundPlan bound;
  bound.bases_ = {0};
  for (int c = 0; c < chunks.size(); ++c) {
    const auto address = reinterpret_cast<uintptr_t>(chunks[c]);
    if (address % graph.alignment != 0 ||
        (address == 0 && plan.chunks[c].bytes > 0)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "chunk ", c, " is null or not aligned to ", graph.alignment));
    }
    bound.bases_.push_back(address);
  }
  for (const GraphTensor& tensor : graph.tensors) {
    const bool planned = tensor.space == TensorSpace::kArena;
    bound.own_base_.push_back(planned ? 0 : bound.bases_.size());
    if (!planned) bound.bases_.push_back(0);
  }
  for (int t = 0; t < graph.tensors.size(); ++t) {
    const TensorPlace& place = plan.places[t];
    const int base =
        place.within < 0 ? 1 + place.chunk : bound.own_base_[place.within];
    bound.slots_.push_back(
        {graph.tensors[t].size > 0 ? base : 0, place.offset});
  }
  bound.starts_ = {0};
  for (const Kernel& kernel : graph.kernels) {
    for (const auto* list :
         {&kernel.inputs, &kernel.outputs, &kernel.workspaces}) {
      bound.tensors_.append_range(*list);
      bound.starts_.push_back(bound.tensors_.size());
    }
  }
  return bound;
}

absl::Status BoundPlan::Bind(int tensor, void* address) {
  if (tensor < 0 || tensor >= own_base_.size() || own_base_[tensor] == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "tensor ", tensor, " is not an input, an output or a constant"));
  }
  bases_[own_base_[tensor]] = reinterpret_cast<uintptr_t>(address);
  return absl::OkStatus();
}

}  // namespace tensorstow
