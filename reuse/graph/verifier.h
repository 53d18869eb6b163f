// Checks a plan against its kernel graph, for every legal interleaving of the
// streams. It shares no code with the lifetime analysis or the solver: it runs
// the kernels over a map of the memory, with a vector clock for each kernel.

#ifndef TENSORSTOW_REUSE_GRAPH_VERIFIER_H_
#define TENSORSTOW_REUSE_GRAPH_VERIFIER_H_

#include "absl/status/status.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"

namespace tensorstow {

// Checks all that follows, and that the plan was made for this graph. The error
// names the first fault found. Thread-safe, and takes
// O(edges * streams + tensors log tensors).
absl::Status VerifyGraphPlan(const KernelGraph& graph, const GraphPlan& plan);

// Checks the order, bounds, alignment, aliases, contiguous lists and guards,
// and that no byte is written while it may still be needed. The graph must have
// passed CheckGraph.
absl::Status VerifyPlaces(const KernelGraph& graph, const GraphPlan& plan);

// Checks the memories' capacities and chunk caps, for a plan that has passed
// VerifyPlaces. Fails with kResourceExhausted.
absl::Status VerifyFit(const KernelGraph& graph, const GraphPlan& plan);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_VERIFIER_H_
