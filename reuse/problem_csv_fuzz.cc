// Any table that is read can be written and read again, and so can its plan.

#include <string_view>

#include "absl/log/absl_check.h"
#include "tensorstow/reuse/plan_file.h"
#include "tensorstow/reuse/problem_csv.h"
#include "tensorstow/reuse/solver.h"

namespace tensorstow {
namespace {

void Fuzz(std::string_view text) {
  const absl::StatusOr<Problem> problem = ParseProblemCsv(text);
  if (!problem.ok()) return;
  ABSL_CHECK(ParseProblemCsv(FormatProblemCsv(*problem)) == problem);
  const auto plan =
      Solve(*problem, {.time_limit = absl::ZeroDuration(), .threads = 1});
  if (!plan.ok()) {
    ABSL_CHECK(absl::IsInvalidArgument(plan.status())) << plan.status();
    return;
  }
  const auto written = AddOffsetsToCsv(text, plan->offsets);
  ABSL_CHECK_OK(written);
  const auto read = ParsePlanCsv(*problem, *written);
  ABSL_CHECK_OK(read);
  ABSL_CHECK(read->offsets == plan->offsets);
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tensorstow::Fuzz({data, size});
  return 0;
}
