// Graph plans as MiniMalloc tables. docs/graphs.md defines the columns.

#ifndef TENSORSTOW_REUSE_GRAPH_PLAN_CSV_H_
#define TENSORSTOW_REUSE_GRAPH_PLAN_CSV_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// `solution` must be one of `graph`.
absl::StatusOr<std::string> SavePlanCsv(const KernelGraph& graph,
                                        const GraphSolution& solution);

// A saved table. Errors are as LoadPlan's. Thread-compatible.
class PlanTable {
 public:
  static absl::StatusOr<PlanTable> Parse(std::string_view text);

  // The largest that a row states.
  int64_t alignment() const { return alignment_; }

  // The row of each buffer. Fails unless the rows are those buffers, with their
  // lifetimes and at least their sizes.
  absl::StatusOr<std::vector<int>> Match(const GraphProblem& lowered) const;

  // Returns a verified plan. `lowered` must be the graph's.
  absl::StatusOr<GraphPlan> Load(const KernelGraph& graph,
                                 const GraphProblem& lowered) const;

 private:
  struct Row {
    Buffer buffer;  // With an offset.
    int chunk = 0;
    std::string memory;  // Empty for the first.
  };

  absl::StatusOr<std::vector<PlanChunk>> Chunks(const KernelGraph& graph) const;

  std::vector<Row> rows_;
  int64_t alignment_ = 1;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_PLAN_CSV_H_
