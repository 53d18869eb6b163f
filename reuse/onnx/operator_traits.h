// What an operator's kernel can do with the memory of its inputs.

#ifndef TENSORSTOW_REUSE_ONNX_OPERATOR_TRAITS_H_
#define TENSORSTOW_REUSE_ONNX_OPERATOR_TRAITS_H_

#include <cstdint>
#include <vector>

#include "tensorstow/reuse/onnx/lowered_model.h"
#include "tensorstow/reuse/onnx/operation.h"

namespace tensorstow::onnx_import {

enum class OperatorKind {
  kOther,
  kReshape,    // The first input's bytes, as they are.
  kMap,        // Each element, or row, from the same one of the first input.
  kBroadcast,  // Each element from the same one of every input.
  kRandom,     // Differs from run to run.
};

OperatorKind KindOf(const Operation& op);

// For a Transpose, the input's axis that each of the output's comes from.
std::vector<int64_t> TransposedAxes(Operation& op);

// Fills in how the first output could reuse the inputs' bytes, in every run
// that the dimensions allow. The outputs must be settled.
void DescribeReuse(Operation& op, ModelStep& step);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_OPERATOR_TRAITS_H_
