// Joins tied buffers into rigid items.

#ifndef TENSORSTOW_REUSE_PLACEMENT_TIES_H_
#define TENSORSTOW_REUSE_PLACEMENT_TIES_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow::placement {

struct Bodies {
  std::vector<Item> items;      // Without pieces.
  std::vector<Member> members;  // One for each buffer.
};

// Fails if ties contradict each other, alignments or fixed offsets. `problem`
// must have passed CheckProblem.
absl::StatusOr<Bodies> ResolveTies(const Problem& problem);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_TIES_H_
