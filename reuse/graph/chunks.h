// Spreads a graph's blocks over its memories, in chunks within their caps.

#ifndef TENSORSTOW_REUSE_GRAPH_CHUNKS_H_
#define TENSORSTOW_REUSE_GRAPH_CHUNKS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/solver.h"

namespace tensorstow {

inline constexpr int kMaxPlanChunks = 1024;

struct ChunkedPlan {
  std::vector<PlanChunk> chunks;
  std::vector<TensorPlace> places;  // One for each buffer.
  int64_t lower_bound_bytes = 0;
  bool cannot_fit = false;  // Proved.
};

// Fills the memories in order. One that cannot hold everything takes the blocks
// that ask for it, then the shortest-lived. What fits nowhere is still placed,
// past a capacity or a cap. Only a few of its calls of the solver search.
absl::StatusOr<ChunkedPlan> PlaceInChunks(const KernelGraph& graph,
                                          const GraphProblem& lowered,
                                          const SolveOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_CHUNKS_H_
