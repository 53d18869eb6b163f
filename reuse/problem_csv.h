// Problems and plans in MiniMalloc's CSV format, which docs/formats.md defines.
// Errors begin with the line.

#ifndef TENSORSTOW_REUSE_PROBLEM_CSV_H_
#define TENSORSTOW_REUSE_PROBLEM_CSV_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// Every offset will be a multiple of `alignment`, as well as of its row's own.
absl::StatusOr<Problem> ParseProblemCsv(std::string_view text,
                                        int64_t alignment = 1);

// The format has no place for claims, ties or the capacity. `offsets`, if
// given, has one for each buffer and stands in place of the fixed ones.
std::string FormatProblemCsv(const Problem& problem,
                             std::span<const int64_t> offsets = {});

// The rows of `text`, unknown columns included, with these offsets.
absl::StatusOr<std::string> AddOffsetsToCsv(std::string_view text,
                                            std::span<const int64_t> offsets);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_PROBLEM_CSV_H_
