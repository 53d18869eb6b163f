// Random kernel graphs, for tests and benchmarks.

#ifndef TENSORSTOW_REUSE_GRAPH_RANDOM_GRAPH_H_
#define TENSORSTOW_REUSE_GRAPH_RANDOM_GRAPH_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "tensorstow/reuse/graph/graph.h"

namespace tensorstow {

// Returns a number in [0, n).
using Chooser = absl::FunctionRef<int(int n)>;

// A small graph with every kind of role, whose constraints may contradict each
// other.
KernelGraph RandomSmallGraph(Chooser choose);

// A large one in the manner of a pipeline: each kernel reads recent tensors,
// one time in `cross_every` from another stream.
KernelGraph RandomPipeline(int kernels, int streams, int cross_every,
                           uint64_t seed);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_RANDOM_GRAPH_H_
