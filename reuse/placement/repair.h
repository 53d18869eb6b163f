// Local repair: the exact search on a few items of a large plan, while all the
// others stay where they are.

#ifndef TENSORSTOW_REUSE_PLACEMENT_REPAIR_H_
#define TENSORSTOW_REUSE_PLACEMENT_REPAIR_H_

#include <cstdint>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/placement/random.h"

namespace tensorstow::placement {

// Tries to bring `item`, and those nearest to it in time, within `target`. The
// plan stays valid, and changes only on success.
bool Repair(const Model& model, int item, int64_t target, Offsets& offsets,
            Random& random, Effort& effort);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_REPAIR_H_
