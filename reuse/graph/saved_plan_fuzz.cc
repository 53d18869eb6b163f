// Edits the saved plan of a random graph, as CSV or as JSON. The result is
// refused, or else it is safe to run.

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <random>
#include <string>
#include <string_view>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/plan_csv.h"
#include "tensorstow/reuse/graph/plan_json.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/random_graph.h"
#include "tensorstow/reuse/graph/simulator.h"

namespace tensorstow {
namespace {

// Another number in a number's place keeps the syntax, and so reaches the
// verifier.
void Edit(FuzzedDataProvider& input, std::string& text) {
  constexpr std::string_view kDigits = "0123456789";
  size_t at = input.ConsumeIntegralInRange<size_t>(0, text.size());
  if (input.ConsumeBool()) {
    const size_t length = input.ConsumeIntegral<uint8_t>();
    text.replace(at, length, input.ConsumeRandomLengthString(64));
    return;
  }
  at = std::min(text.find_first_of(kDigits, at), text.size());
  const int64_t number = input.ConsumeBool() ? input.ConsumeIntegral<int64_t>()
                                             : input.ConsumeIntegral<uint8_t>();
  text.replace(at, text.find_first_not_of(kDigits, at) - at,
               absl::StrCat(number));
}

absl::StatusOr<GraphPlan> LoadCsv(const KernelGraph& graph,
                                  const GraphProblem& lowered,
                                  std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const PlanTable table, PlanTable::Parse(text));
  return table.Load(graph, lowered);
}

void Fuzz(FuzzedDataProvider& input) {
  // From a seed, so that the input's bytes all go to the edits.
  std::mt19937 random(input.ConsumeIntegral<uint16_t>());
  const auto choose = [&](int n) { return static_cast<int>(random() % n); };
  const KernelGraph graph = RandomSmallGraph(choose);
  const auto solution =
      SolveGraph(graph, {.time_limit = absl::ZeroDuration(), .threads = 1});
  if (!solution.ok() || !solution->fit.ok()) return;

  const bool csv = input.ConsumeBool();
  const std::string saved = csv ? SavePlanCsv(graph, *solution).value()
                                : SavePlan(graph, solution->plan);
  std::string text = saved;
  while (input.remaining_bytes() > 0) Edit(input, text);
  const absl::StatusOr<GraphPlan> plan =
      csv ? LoadCsv(graph, solution->lowered, text) : LoadPlan(graph, text);
  if (!plan.ok()) {
    ABSL_CHECK(text != saved && !absl::IsInternal(plan.status()))
        << plan.status() << FormatGraph(graph) << text;
    return;
  }
  for (int run = 0; run < 2; ++run)
    ABSL_CHECK_OK(Simulate(graph, *plan, choose)) << FormatGraph(graph) << text;
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  tensorstow::Fuzz(input);
  return 0;
}
