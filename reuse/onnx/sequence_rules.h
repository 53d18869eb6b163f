// The shapes of sequences and optionals. A sequence is planned as one tensor
// with room for its greatest length times its largest item, and an optional as
// the value that it may hold.

#ifndef TENSORSTOW_REUSE_ONNX_SEQUENCE_RULES_H_
#define TENSORSTOW_REUSE_ONNX_SEQUENCE_RULES_H_

#include "tensorstow/reuse/onnx/operation.h"

namespace tensorstow::onnx_import {

// Returns false if the operator is not one of theirs.
bool InferSequence(Operation& op);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_SEQUENCE_RULES_H_
