// Runs a plan on real bytes, in a random legal interleaving of the streams.

#ifndef TENSORSTOW_REUSE_GRAPH_SIMULATOR_H_
#define TENSORSTOW_REUSE_GRAPH_SIMULATOR_H_

#include "absl/status/status.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/graph/random_graph.h"

namespace tensorstow {

// A kernel writes fresh values as it starts, and checks all that it uses as it
// ends. Fails if a value was lost. For small graphs, with places in bounds.
absl::Status Simulate(const KernelGraph& graph, const GraphPlan& plan,
                      Chooser choose);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_SIMULATOR_H_
