// The shapes of ONNX Runtime's fused operators, which ONNX does not know.

#ifndef TENSORSTOW_REUSE_ONNX_FUSED_RULES_H_
#define TENSORSTOW_REUSE_ONNX_FUSED_RULES_H_

#include "tensorstow/reuse/onnx/operation.h"

namespace tensorstow::onnx_import {

// Returns false if the operator is not one of them.
bool InferFused(Operation& op);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_FUSED_RULES_H_
