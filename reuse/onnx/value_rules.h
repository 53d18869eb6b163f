// Evaluates the small tensors from which a model computes its shapes.

#ifndef TENSORSTOW_REUSE_ONNX_VALUE_RULES_H_
#define TENSORSTOW_REUSE_ONNX_VALUE_RULES_H_

#include "tensorstow/reuse/onnx/operation.h"

namespace tensorstow::onnx_import {

// Sets the values of those outputs that are small and follow from what is
// known. Call it once InferShapes has succeeded.
void InferValues(Operation& op);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_VALUE_RULES_H_
