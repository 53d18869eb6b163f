#include "tensorstow/reuse/peak.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "tensorstow/reuse/placement/reduction.h"

namespace tensorstow {

int64_t BytesAt(const Buffer& buffer, int64_t time) {
  if (time < buffer.lower || time >= buffer.upper) return 0;
  for (const Gap& gap : buffer.gaps) {
    if (gap.lower <= time && time < gap.upper) {
      return gap.window_upper - gap.window_lower;
    }
  }
  return buffer.size;
}

absl::StatusOr<std::vector<LiveStep>> LiveBytes(const Problem& problem) {
  ABSL_RETURN_IF_ERROR(CheckProblem(problem));
  ABSL_ASSIGN_OR_RETURN(const auto reduction,
                        placement::Reduce(problem, /*unit=*/1));
  const std::vector<int64_t> loads = CellLoads(reduction.model);
  std::vector<LiveStep> steps(reduction.cell_times.size());
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i] = {reduction.cell_times[i], loads[i]};
  return steps;
}

absl::StatusOr<Peak> FindPeak(const Problem& problem) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<LiveStep> steps, LiveBytes(problem));
  if (steps.empty()) return Peak();
  const LiveStep most = std::ranges::max(steps, {}, &LiveStep::bytes);
  Peak peak = {.time = most.time, .bytes = most.bytes};
  for (int i = 0; i < problem.buffers.size(); ++i) {
    if (BytesAt(problem.buffers[i], peak.time) > 0) peak.buffers.push_back(i);
  }
  std::ranges::stable_sort(peak.buffers, std::greater(), [&](int i) {
    return BytesAt(problem.buffers[i], peak.time);
  });
  return peak;
}

}  // namespace tensorstow
