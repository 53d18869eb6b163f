// The input is a graph, and after a NUL perhaps a plan.

#include <string_view>

#include "absl/log/absl_check.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/plan_json.h"
#include "tensorstow/reuse/graph/planner.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view text(data, size);
  const size_t split = text.find('\0');
  const auto graph = tensorstow::ParseGraph(text.substr(0, split));
  if (!graph.ok()) return 0;
  ABSL_CHECK(tensorstow::ParseGraph(tensorstow::FormatGraph(*graph)) == graph);
  tensorstow::LoadPlan(*graph, text.substr(split + 1)).IgnoreError();
  const auto plan = tensorstow::PlanGraph(
      *graph, {.time_limit = absl::ZeroDuration(), .threads = 1});
  ABSL_CHECK(!absl::IsInternal(plan.status())) << plan.status();
  if (!plan.ok()) return 0;
  ABSL_CHECK(tensorstow::LoadPlan(*graph,
                                  tensorstow::SavePlan(*graph, *plan)) == plan);
  return 0;
}
