// Conversions, checked against moving one element at a time.

#ifndef TENSORSTOW_VARMGR_CONVERSION_MODEL_H_
#define TENSORSTOW_VARMGR_CONVERSION_MODEL_H_

#include <cstdint>

#include "absl/status/status.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/varmgr/road.h"

namespace tensorstow::varmgr {

// A road of a few steps, from a form of up to 2^`max_bits` elements.
Road RandomRoad(Program& program, int max_bits);

// Converts random bytes along the road and back, into misaligned buffers that
// start dirty.
absl::Status CheckConversion(const Road& road, uint64_t seed);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_CONVERSION_MODEL_H_
