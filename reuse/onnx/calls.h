// Nodes that run a list of other nodes once: If, and calls of local functions.

#ifndef TENSORSTOW_REUSE_ONNX_CALLS_H_
#define TENSORSTOW_REUSE_ONNX_CALLS_H_

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"
#include "tensorstow/reuse/onnx/evaluator.h"

namespace tensorstow::onnx_import {

// The branches are laid out one after the other, so they share their bytes. If
// the condition is known, the other branch is left out.
absl::Status RunIf(Evaluator& evaluator, const onnx::NodeProto& node,
                   Scope& scope);

// The body's tensors are named after the call's first output: "OUTPUT/NAME".
absl::Status RunCall(Evaluator& evaluator, const onnx::NodeProto& node,
                     Scope& scope);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_CALLS_H_
