// Solve never fails but on a contradiction, and on tiny problems its plan and
// its bound agree with brute force.

#include <fuzzer/FuzzedDataProvider.h>

#include "absl/log/absl_check.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/reuse/testing/brute_force.h"
#include "tensorstow/reuse/testing/problems.h"

namespace tensorstow {
namespace {

void Fuzz(FuzzedDataProvider& input) {
  const Draw draw = [&](int64_t lowest, int64_t highest) {
    return input.ConsumeIntegralInRange(lowest, highest);
  };
  const bool tiny = input.ConsumeBool();
  const ProblemShape large = {.buffers = static_cast<int>(draw(0, 40)),
                              .times = 20,
                              .largest = int64_t{1} << draw(0, 56)};
  Problem problem = RandomIntervals(draw, tiny ? ProblemShape() : large);
  AddConstraints(draw, problem);
  if (input.ConsumeBool()) problem.capacity = draw(0, 30);
  const absl::StatusOr<Plan> plan =
      Solve(problem, {.time_limit = absl::Milliseconds(20), .threads = 1});
  if (!plan.ok()) {
    ABSL_CHECK(absl::IsInvalidArgument(plan.status())) << plan.status();
    return;
  }
  ABSL_CHECK(IsValidByBruteForce(problem, plan->offsets));
  if (tiny)
    ABSL_CHECK(
        !SmallestArenaByBruteForce(problem, plan->lower_bound_bytes - 1));
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  tensorstow::Fuzz(input);
  return 0;
}
