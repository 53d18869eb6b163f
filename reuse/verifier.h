// Checks a plan against its problem, in O(n log n) time. It shares no code with
// the solver, so that a fault in one cannot hide in the other.

#ifndef TENSORSTOW_REUSE_VERIFIER_H_
#define TENSORSTOW_REUSE_VERIFIER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// Checks every constraint but the capacity, and returns the bytes that the
// offsets span. An invalid plan is a FailedPrecondition that names the buffers
// at fault; a malformed problem is an InvalidArgument.
absl::StatusOr<int64_t> VerifyOffsets(const Problem& problem,
                                      std::span<const int64_t> offsets);

// Also checks that the buffers fit the plan's arena, and the arena the
// capacity.
absl::Status Verify(const Problem& problem, const Plan& plan);

// If `status` says that two buffers use the same bytes: their indices, in the
// order in which it names them. Solve's error for fixed offsets has them too.
std::optional<std::pair<int, int>> ClashingBuffers(const absl::Status& status);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_VERIFIER_H_
