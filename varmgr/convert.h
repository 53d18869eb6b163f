// Moving data along a road, in host memory.

#ifndef TENSORSTOW_VARMGR_CONVERT_H_
#define TENSORSTOW_VARMGR_CONVERT_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "tensorstow/varmgr/road.h"

namespace tensorstow {

// The spans have the sizes of the road's two ends, may have any alignment, and
// do not overlap. It runs in parallel on oneTBB. A road that moves the data
// more than once holds up to two temporary copies.
absl::Status ConvertData(const Road& road, std::span<const std::byte> from,
                         std::span<std::byte> to);

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_CONVERT_H_
