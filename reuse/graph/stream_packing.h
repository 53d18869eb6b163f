// Places the buffers of a large graph with several streams.
//
// There a buffer conflicts with hundreds of others that the timeline keeps
// apart, which blinds the solver's timeline heuristics. This places the largest
// first, and then lowers the top by evicting what is in the way.

#ifndef TENSORSTOW_REUSE_GRAPH_STREAM_PACKING_H_
#define TENSORSTOW_REUSE_GRAPH_STREAM_PACKING_H_

#include <optional>

#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/solver.h"

namespace tensorstow {

// `lowered.problem` must have claims. Gives nothing if its conflicts are too
// many. The caller verifies the plan. Deterministic without a time limit.
std::optional<Plan> PackStreams(const GraphProblem& lowered,
                                const SolveOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_STREAM_PACKING_H_
