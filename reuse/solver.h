// The placement solver.
//
//   Problem problem;
//   problem.buffers = {{.id = "a", .lower = 0, .upper = 2, .size = 8},
//                      {.id = "b", .lower = 2, .upper = 3, .size = 6}};
//   absl::StatusOr<Plan> plan = Solve(problem);  // An arena of 8 bytes.

#ifndef TENSORSTOW_REUSE_SOLVER_H_
#define TENSORSTOW_REUSE_SOLVER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

struct SolveOptions {
  // Searches for this long, in place of the default effort. Zero is allowed,
  // and so is absl::InfiniteDuration().
  std::optional<absl::Duration> time_limit;
  // At most this many threads; 0 means one for each core.
  int threads = 0;
  // Ends the search once true. A signal handler may set it. Not owned.
  const std::atomic<bool>* interrupt = nullptr;
  // Told the best arena and bound so far, between rounds, one call at a time.
  std::function<void(int64_t arena_bytes, int64_t lower_bound_bytes)> progress;
};

// Returns the best plan found, checked by Verify. The search ends when the plan
// is proved optimal, when it fits the capacity, when nothing can fit, or when
// the effort is spent; so the caller compares the plan with its capacity.
//
// Without a time limit or an interrupt the plan depends on the problem alone,
// not on the threads or the clock. Fails only if the problem is malformed or
// contradicts itself (two fixed buffers that overlap, say). Thread-safe.
absl::StatusOr<Plan> Solve(const Problem& problem,
                           const SolveOptions& options = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_SOLVER_H_
