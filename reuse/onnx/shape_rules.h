// The shapes of a node's outputs.

#ifndef TENSORSTOW_REUSE_ONNX_SHAPE_RULES_H_
#define TENSORSTOW_REUSE_ONNX_SHAPE_RULES_H_

#include "tensorstow/reuse/onnx/operation.h"

namespace tensorstow::onnx_import {

// Sets as much of `op.outputs` as can be known, or `op.error`. Returns false if
// the operator is unknown.
bool InferShapes(Operation& op);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_SHAPE_RULES_H_
