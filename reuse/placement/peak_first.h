// Brings the exact search to a large model. Its difficulty is usually in a
// short stretch of time, so that stretch is solved alone, and the rest of the
// plan is built around it.

#ifndef TENSORSTOW_REUSE_PLACEMENT_PEAK_FIRST_H_
#define TENSORSTOW_REUSE_PLACEMENT_PEAK_FIRST_H_

#include <cstdint>
#include <optional>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

struct PeakFirstResult {
  // A whole plan. It is within the target in the stretch, but perhaps not
  // outside.
  std::optional<Offsets> offsets;
  // Above the target if the stretch alone proves that it cannot be met.
  int64_t bound = 0;
};

// The stretch is the timeline's cells [lower, upper). Of its items that are not
// fixed, only the `most` largest are searched for.
PeakFirstResult PlacePeakFirst(const Model& model, int lower, int upper,
                               int most, int64_t target, uint64_t seed,
                               Effort& effort);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_PEAK_FIRST_H_
