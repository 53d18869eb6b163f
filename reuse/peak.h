// How many bytes a problem has live over time, and when it has the most.

#ifndef TENSORSTOW_REUSE_PEAK_H_
#define TENSORSTOW_REUSE_PEAK_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

struct Peak {
  int64_t time = 0;  // The first such moment.
  int64_t bytes = 0;
  std::vector<int> buffers;  // Those live then, the largest first.
};

// From `time` until the next step's, this many bytes are live.
struct LiveStep {
  int64_t time = 0;
  int64_t bytes = 0;  // Bytes that tied buffers share count once.

  bool operator==(const LiveStep&) const = default;
};

// How many of its bytes the buffer needs then.
int64_t BytesAt(const Buffer& buffer, int64_t time);

// Both take O(n log n) time, and fail as Solve does.
absl::StatusOr<std::vector<LiveStep>> LiveBytes(const Problem& problem);
absl::StatusOr<Peak> FindPeak(const Problem& problem);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_PEAK_H_
