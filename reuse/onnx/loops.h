// Loop and Scan. A body is laid out once, sized for its largest round. What it
// reads from outside, its inputs, and the outputs that gather a value from each
// round stay live throughout. At a round's end the runtime copies the body's
// outputs to its inputs.

#ifndef TENSORSTOW_REUSE_ONNX_LOOPS_H_
#define TENSORSTOW_REUSE_ONNX_LOOPS_H_

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"
#include "tensorstow/reuse/onnx/evaluator.h"

namespace tensorstow::onnx_import {

absl::Status RunLoop(Evaluator& evaluator, const onnx::NodeProto& node,
                     Scope& scope);
absl::Status RunScan(Evaluator& evaluator, const onnx::NodeProto& node,
                     Scope& scope);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_LOOPS_H_
