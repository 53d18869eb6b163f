// Places the buffers of a large graph with several streams.
//
// There a buffer conflicts with hundreds of others that the timeline keeps
// apart, which blinds the solver's timeline heuristics. This places the largest
// first, and then lowers the top by evicting what is in the way.

#ifndef TENSORSTOW_REUSE_GRAPH_STREAM_PACKING_H_
#define TENSORSTOW_REUSE_GRAPH_STREAM_PACKING_H_

#include <cstdint>
#include <optional>

#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/solver.h"

namespace tensorstow {

// Whether the problem has streams, and is too large for the solver's exact
// search.
inline bool NeedsStreamPacking(const Problem& problem) {
  return !problem.claims.empty() && problem.buffers.size() > 200;
}

// `problem` has claims, and is all or some of the blocks from AnalyzeLifetimes.
// The search ends at `goal` bytes, or once the plan fits the capacity. Gives
// nothing if the conflicts are too many. The caller sets the plan's bound and
// verifies it. Deterministic without a time limit.
std::optional<Plan> PackStreams(const Problem& problem, int64_t goal,
                                const SolveOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_STREAM_PACKING_H_
