// Plans a kernel graph: lifetimes, then offsets, then the verifier.

#ifndef TENSORSTOW_REUSE_GRAPH_PLANNER_H_
#define TENSORSTOW_REUSE_GRAPH_PLANNER_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/solver.h"

namespace tensorstow {

// Returns a verified plan that holds under every legal interleaving of the
// streams. Fails with kInvalidArgument, naming the kernels, if the graph is
// malformed, has a cycle or contradicts itself, and with kResourceExhausted if
// no plan was found that fits the memories. Thread-safe; `options` are Solve's.
absl::StatusOr<GraphPlan> PlanGraph(const KernelGraph& graph,
                                    const SolveOptions& options = {});

// A plan with the stages that led to it, for reports and drawings.
struct GraphSolution {
  GraphPlan plan;
  GraphProblem lowered;
  Plan placement;  // Of `lowered.problem`, with the chunks one above the other.
  absl::Status fit;         // Why the plan does not fit the memories, if so.
  bool cannot_fit = false;  // Proved: no plan does.
};

// As PlanGraph, but a plan that does not fit is a result.
absl::StatusOr<GraphSolution> SolveGraph(const KernelGraph& graph,
                                         const SolveOptions& options = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_PLANNER_H_
