// A stored plan is refused, or else it is valid by brute force too.

#include <string_view>

#include "absl/log/absl_check.h"
#include "tensorstow/reuse/plan_file.h"
#include "tensorstow/reuse/testing/brute_force.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

void Fuzz(std::string_view text) {
  const Problem problem = {
      .buffers = {
          {.id = "a", .lower = 0, .upper = 2, .size = 4},
          {.id = "b", .lower = 1, .upper = 3, .size = 2, .alignment = 2}}};
  for (const auto& plan :
       {ParsePlanJson(problem, text), ParsePlanCsv(problem, text)}) {
    if (plan.ok() && Verify(problem, *plan).ok()) {
      ABSL_CHECK(IsValidByBruteForce(problem, plan->offsets));
    }
  }
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tensorstow::Fuzz({data, size});
  return 0;
}
