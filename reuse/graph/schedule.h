// Which kernels must finish before which.

#ifndef TENSORSTOW_REUSE_GRAPH_SCHEDULE_H_
#define TENSORSTOW_REUSE_GRAPH_SCHEDULE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/topological_order.h"

namespace tensorstow {

struct KernelSchedule {
  // Checks the graph, and fails on a cycle, naming its kernels. Takes
  // linear time.
  static absl::StatusOr<KernelSchedule> Create(const KernelGraph& graph);

  // By tensor: the kernel that writes it, or -1.
  std::vector<int> producer;

  // By kernel.
  std::vector<int> stream;    // Renumbered from 0.
  std::vector<int> position;  // On its stream.
  // The kernels that it waits for directly, without repeats. If its position
  // is not 0, the first is the one before it on its stream.
  WaitLists waits_for;

  std::vector<int> stream_length;
  // A legal order, as close to the graph's own as can be.
  std::vector<int> order;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_SCHEDULE_H_
