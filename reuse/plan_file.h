// Stored plans, matched to their problem's buffers by id. docs/formats.md
// defines both formats.
//
// A malformed file is an InvalidArgument. A well-formed plan for other buffers
// is a FailedPrecondition. Reading does not verify the offsets.

#ifndef TENSORSTOW_REUSE_PLAN_FILE_H_
#define TENSORSTOW_REUSE_PLAN_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// Fails if an id is not UTF-8, which JSON cannot hold.
absl::StatusOr<std::string> FormatPlanJson(const Problem& problem,
                                           const Plan& plan);

absl::StatusOr<Plan> ParsePlanJson(const Problem& problem,
                                   std::string_view text);

// Needs the columns `id` and `offset`, and checks `size` if it is there.
absl::StatusOr<Plan> ParsePlanCsv(const Problem& problem,
                                  std::string_view text);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_PLAN_FILE_H_
