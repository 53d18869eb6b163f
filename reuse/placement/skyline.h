// The skyline heuristic: on the lowest ledge put the first item, in a given
// order of preference, that fits within the ledge; if none does, raise the
// ledge to its lower neighbour.

#ifndef TENSORSTOW_REUSE_PLACEMENT_SKYLINE_H_
#define TENSORSTOW_REUSE_PLACEMENT_SKYLINE_H_

#include <span>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

// Treats each item as one box over the cells of its timeline, and ignores fixed
// offsets and tracks; so the result is a valid plan only if there are none.
// With `fullest_first` it prefers items that cover the cell of the ledge with
// the most bytes still to place. Always runs to the end, in near-linear time.
Offsets Skyline(const Model& model, std::span<const int> preference,
                bool fullest_first, Effort& effort);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_SKYLINE_H_
