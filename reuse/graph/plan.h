// Where each tensor of a kernel graph lives.

#ifndef TENSORSTOW_REUSE_GRAPH_PLAN_H_
#define TENSORSTOW_REUSE_GRAPH_PLAN_H_

#include <cstdint>
#include <vector>

namespace tensorstow {

// One allocation that the caller makes, at the graph's alignment.
struct PlanChunk {
  int memory = 0;
  int64_t bytes = 0;

  bool operator==(const PlanChunk&) const = default;
};

struct TensorPlace {
  // If not -1, it lies in this tensor that already has an address (itself, for
  // one), and not in a chunk.
  int within = -1;
  int chunk = 0;
  int64_t offset = 0;

  bool operator==(const TensorPlace&) const = default;
};

struct GraphPlan {
  uint64_t fingerprint = 0;         // Of the graph.
  std::vector<PlanChunk> chunks;    // At least one, perhaps empty.
  std::vector<TensorPlace> places;  // One for each tensor.
  // One legal order of the kernels. The plan holds for all the others too.
  std::vector<int> order;
  int64_t lower_bound_bytes = 0;  // Proved, for all chunks together.

  // The bytes of all chunks, or of those in one memory.
  int64_t ArenaBytes(int memory = -1) const {
    int64_t bytes = 0;
    for (const PlanChunk& chunk : chunks) {
      if (memory < 0 || chunk.memory == memory) bytes += chunk.bytes;
    }
    return bytes;
  }
  bool operator==(const GraphPlan&) const = default;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_PLAN_H_
