// Graph plans as JSON. docs/graphs.md defines the format.

#ifndef TENSORSTOW_REUSE_GRAPH_PLAN_JSON_H_
#define TENSORSTOW_REUSE_GRAPH_PLAN_JSON_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"

namespace tensorstow {

// `plan` must be one of `graph`.
std::string SavePlan(const KernelGraph& graph, const GraphPlan& plan);

// Returns a verified plan. A malformed file is kInvalidArgument. A plan that is
// unsafe or made for another graph is kFailedPrecondition, and one that does
// not fit the memories is kResourceExhausted.
absl::StatusOr<GraphPlan> LoadPlan(const KernelGraph& graph,
                                   std::string_view text);

// A plan file as it stands, for importers that derive their graph from it.
struct SavedPlan {
  struct Alias {
    std::optional<std::string> name;
    int64_t offset = 0;
  };
  struct Tensor {
    std::string name;
    TensorSpace space = TensorSpace::kArena;
    int64_t size = 0;
    int chunk = 0;
    int64_t offset = 0;  // In its chunk, or in the tensor that it is within.
    std::optional<std::string> within;
    Alias view_of, overwrites, part_of;
  };
  struct Chunk {
    std::string memory;
    int64_t bytes = 0;
  };

  static absl::StatusOr<SavedPlan> Parse(std::string_view text);

  // The entry of each of the graph's tensors. Fails if the two differ in their
  // names, or an entry is too small.
  absl::StatusOr<std::vector<const Tensor*>> Match(
      std::span<const GraphTensor> wanted) const;
  // The plan in the graph's indices, not yet verified.
  absl::StatusOr<GraphPlan> Resolve(const KernelGraph& graph) const;

  std::optional<uint64_t> fingerprint;
  std::optional<int64_t> alignment;
  int64_t arena_bytes = 0;
  int64_t lower_bound_bytes = 0;
  std::vector<Chunk> chunks;  // If empty, the arena is one chunk.
  std::vector<int> order;
  std::vector<Tensor> tensors;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_PLAN_JSON_H_
