// Runs ONNX's own inference for one node.

#ifndef TENSORSTOW_REUSE_ONNX_INFERENCE_H_
#define TENSORSTOW_REUSE_ONNX_INFERENCE_H_

#include "tensorstow/reuse/onnx/operation.h"

namespace tensorstow::onnx_import {

// Checks the node against its schema, and sets what that says of the outputs.
// Dimensions that vary pass through by name. Returns false if there is no
// schema for it.
bool InferFromSchema(Operation& op);

// Bounds the dimensions that are still unsettled by their values at the largest
// inputs. Only for operators whose outputs never shrink as their inputs grow.
void BoundByLargestInputs(Operation& op);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_INFERENCE_H_
