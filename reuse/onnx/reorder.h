// Reorders a model's nodes so that fewer bytes are live at its peak.

#ifndef TENSORSTOW_REUSE_ONNX_REORDER_H_
#define TENSORSTOW_REUSE_ONNX_REORDER_H_

#include <vector>

#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/onnx/lowered_model.h"

namespace tensorstow {

// Returns a legal order of the top-level nodes. `graph` has the model's tensors
// with their views; `in_place` says whether kernels will reuse their inputs.
//
// A local search from the file's order, of bounded work: it puts off what is
// live across a peak without being needed there, and brings forward the last
// readers of such tensors. It starts again from a depth-first order if that is
// lower still.
std::vector<int> ReorderNodes(const LoweredModel& model,
                              const KernelGraph& graph, bool in_place);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_REORDER_H_
