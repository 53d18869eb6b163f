// Orders kernels or nodes so that each follows those that it waits for.

#ifndef TENSORSTOW_REUSE_GRAPH_TOPOLOGICAL_ORDER_H_
#define TENSORSTOW_REUSE_GRAPH_TOPOLOGICAL_ORDER_H_

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace tensorstow {

using WaitLists = std::vector<absl::InlinedVector<int, 4>>;

// Keeps the order of the indices where that is legal. Takes linear time. Fails
// on a cycle, and names its members.
absl::StatusOr<std::vector<int>> TopologicalOrder(
    const WaitLists& waits_for, absl::FunctionRef<std::string(int)> name);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_TOPOLOGICAL_ORDER_H_
