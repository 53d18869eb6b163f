// From a Problem to its Model, and from the items' offsets back to the
// buffers'.

#ifndef TENSORSTOW_REUSE_PLACEMENT_REDUCTION_H_
#define TENSORSTOW_REUSE_PLACEMENT_REDUCTION_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow::placement {

struct Reduction {
  Model model;
  std::vector<Member> members;  // One for each buffer.
  // For each cell of the lifetimes' timeline, the time at which it begins. The
  // tracks' cells follow those.
  std::vector<int64_t> cell_times;
};

// A number that divides every byte address at which a buffer's use can begin.
int64_t CommonAlignment(const Problem& problem);

// Pads pieces to a multiple of `unit`. With a divisor of CommonAlignment that
// changes no plan's validity, and makes the cells' loads a tighter bound. Cells
// are left uncompressed. `problem` must have passed CheckProblem. Fails if ties
// contradict each other, alignments or fixed offsets.
absl::StatusOr<Reduction> Reduce(const Problem& problem, int64_t unit);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_REDUCTION_H_
