// The moment at which a problem has the most bytes live.

#ifndef TENSORSTOW_REUSE_PEAK_H_
#define TENSORSTOW_REUSE_PEAK_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

struct Peak {
  int64_t time = 0;          // The first such moment.
  int64_t bytes = 0;         // Bytes that tied buffers share count once.
  std::vector<int> buffers;  // Those live then, the largest first.
};

// Takes O(n log n) time. Fails as Solve does.
absl::StatusOr<Peak> FindPeak(const Problem& problem);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_PEAK_H_
