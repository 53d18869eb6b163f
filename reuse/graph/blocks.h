// Tensors whose addresses depend on each other: aliases, parts and the
// neighbours in a collective's list. Such a block is placed as one.

#ifndef TENSORSTOW_REUSE_GRAPH_BLOCKS_H_
#define TENSORSTOW_REUSE_GRAPH_BLOCKS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/graph/schedule.h"

namespace tensorstow {

struct BlockLayout {
  int64_t bytes = 0;                        // Guards and padding included.
  absl::InlinedVector<int64_t, 2> offsets;  // One for each member.
};

struct TensorBlock {
  // How a member's address follows from that of an earlier one.
  struct Member {
    int tensor = 0;
    int from = -1;  // An index into `members`.
    int64_t distance = 0;
    // 1 if it also follows all of that member, -1 if it precedes it.
    int neighbour = 0;
  };
  struct Guard {
    int kernel = 0;
    int member = 0;
    bool before = false;  // On which side of the member it lies.
    int64_t bytes = 0;    // Aligned.
  };

  // The layout for the tensors' sizes as `size` gives them.
  BlockLayout LayOut(const KernelGraph& graph,
                     absl::FunctionRef<int64_t(int tensor)> size) const;

  absl::InlinedVector<Member, 1> members;
  std::vector<Guard> guards;
  BlockLayout layout;  // For the graph's own sizes.
  int within = -1;     // The member that already has an address, if any.
  int memory = -1;     // The memory that a member asks for, if any.
};

// Splits a graph's tensors into blocks. Fails, naming the kernels, if no plan
// can keep all of its aliases, parts and contiguous lists.
absl::StatusOr<std::vector<TensorBlock>> FindBlocks(
    const KernelGraph& graph, const KernelSchedule& schedule);

// Sets the places of a block's members, given that of the block's first byte.
// A block that already has an address ignores `start`.
void PlaceBlock(const TensorBlock& block, TensorPlace start,
                std::span<TensorPlace> places);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_BLOCKS_H_
