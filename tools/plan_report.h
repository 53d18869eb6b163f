// What `tensorstow plan` says of its result.

#ifndef TENSORSTOW_TOOLS_PLAN_REPORT_H_
#define TENSORSTOW_TOOLS_PLAN_REPORT_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tensorstow/tools/input.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {

// "1.25% above the bound".
std::string FormatGap(int64_t arena_bytes, int64_t lower_bound_bytes);

bool Fits(const PlannedArena& arena);

// Adds the arena's size and bound, and why it does not fit if it doesn't.
absl::Status DescribeArena(const PlannedArena& arena, Report& report);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_PLAN_REPORT_H_
