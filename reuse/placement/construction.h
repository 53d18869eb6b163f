// Whole plans in near-linear time.

#ifndef TENSORSTOW_REUSE_PLACEMENT_CONSTRUCTION_H_
#define TENSORSTOW_REUSE_PLACEMENT_CONSTRUCTION_H_

#include <cstdint>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/placement/neighbours.h"

namespace tensorstow::placement {

// Plenty of work for one whole plan, but less for each item once that would
// take seconds.
int64_t WholePlanWork(const Model& model);

// A plan by skyline or by first fit. Each recipe, from 0 on, gives another; the
// first few are those that do best on real graphs.
Offsets Construct(const Model& model, int recipe, Effort& effort);

// Largest first, making room by eviction for what would end above `goal`.
// It lists every item's conflicts, so they should be sparse.
Offsets FillLargestFirst(const Model& model, const Neighbours& neighbours,
                         int64_t goal, Effort& effort);

// Whichever of those suits the model. A stop ends only the evictions.
Offsets FirstPlan(const Model& model, int64_t goal, const Stop& stop);

// Turns a plan upside down and lets every item fall into the lowest hole. For
// plain items the arena never grows, and it often shrinks a few times in a row.
Offsets Flip(const Model& model, const Offsets& offsets, Effort& effort);

// Puts each item at its hint if that is free, and the others by first fit.
Offsets FollowHints(const Model& model, Effort& effort);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_CONSTRUCTION_H_
