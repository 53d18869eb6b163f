// What kernel graphs and ONNX models have in common as inputs.

#ifndef TENSORSTOW_TOOLS_GRAPH_INPUT_COMMON_H_
#define TENSORSTOW_TOOLS_GRAPH_INPUT_COMMON_H_

#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/tools/input.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {

// The result points into `solution`.
PlannedArena ArenaOf(const GraphSolution& solution);

// Adds the tensors that make the peak, and the counts of each kind of alias.
void DescribeGraphPlan(const KernelGraph& graph, const GraphSolution& solution,
                       Report& report);

// With one stream, each time is named after its kernel.
PictureOptions GraphLabels(const KernelGraph& graph,
                           const GraphSolution& solution);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_GRAPH_INPUT_COMMON_H_
