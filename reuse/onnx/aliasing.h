// Turns a model into a kernel graph, and lets its tensors share bytes.

#ifndef TENSORSTOW_REUSE_ONNX_ALIASING_H_
#define TENSORSTOW_REUSE_ONNX_ALIASING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/onnx/lowered_model.h"

namespace tensorstow {

// Whether `tensor` should lie in `alias`, given that it safely could. For a
// part, `tensor` is the part.
using AliasFilter = absl::FunctionRef<bool(ModelStep::Reuse reuse, int tensor,
                                           const TensorAlias& alias)>;

// The model's steps, for an order of its nodes.
std::vector<int> StepOrder(const LoweredModel& model,
                           std::span<const int> nodes);

// One kernel for each of `steps`, on one stream, and the model's tensors in
// their own order, with no aliases.
KernelGraph ToKernelGraph(const LoweredModel& model, std::span<const int> steps,
                          int64_t alignment);

// Adds views to the result of ToKernelGraph. No order changes their safety.
void AddViews(const LoweredModel& model, AliasFilter filter,
              KernelGraph& graph);

// After AddViews: lets kernels overwrite their dying inputs, and producers
// write straight into a Concat's output.
void AddOverwrites(const LoweredModel& model, std::span<const int> steps,
                   AliasFilter filter, KernelGraph& graph);

// After AddViews: for each tensor, the first of those that have its bytes, or
// -1 if those bytes are not in the arena.
std::vector<int> ViewRoots(const LoweredModel& model, const KernelGraph& graph);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_ALIASING_H_
