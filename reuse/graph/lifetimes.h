// From a kernel graph to a placement problem.

#ifndef TENSORSTOW_REUSE_GRAPH_LIFETIMES_H_
#define TENSORSTOW_REUSE_GRAPH_LIFETIMES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/blocks.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

struct GraphProblem {
  struct Origin {
    int block = 0;
    int64_t offset = 0;  // In the block.
    int kernel = 0;      // The one that first writes it.
  };

  // One buffer for each guard, and for each tensor with all its aliases. Those
  // of a block are consecutive, and tied. With one stream, a time is a kernel's
  // index. With more, times follow an interleaving that has many bytes live at
  // once, and claims hold the conflicts of all the others.
  Problem problem;
  std::vector<Origin> origins;  // One for each buffer.
  std::vector<TensorBlock> blocks;
  // With several streams: the heaviest set of buffers that all conflict with
  // each other, though perhaps no one moment has them all live.
  std::vector<int> clique;
  int64_t clique_bytes = 0;
  std::vector<int> order;  // A legal order of the kernels.
};

// Two buffers conflict unless every use of one happens before the other is
// written. Takes O(edges * streams) time and memory. Fails, naming the kernels,
// if the graph is malformed or contradicts itself. Thread-safe.
absl::StatusOr<GraphProblem> AnalyzeLifetimes(const KernelGraph& graph);

// The place of each tensor, given that of each of `lowered`'s buffers.
std::vector<TensorPlace> PlaceTensors(const KernelGraph& graph,
                                      const GraphProblem& lowered,
                                      std::span<const TensorPlace> buffers);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_LIFETIMES_H_
