// Plans random graphs, and runs each plan in random legal interleavings.

#include <fuzzer/FuzzedDataProvider.h>

#include <random>

#include "absl/log/absl_check.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/random_graph.h"
#include "tensorstow/reuse/graph/simulator.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const tensorstow::KernelGraph graph = tensorstow::RandomSmallGraph(
      [&](int n) { return input.ConsumeIntegralInRange(0, n - 1); });
  const auto solution = tensorstow::SolveGraph(
      graph, {.time_limit = absl::ZeroDuration(), .threads = 1});
  ABSL_CHECK(!absl::IsInternal(solution.status()))
      << solution.status() << tensorstow::FormatGraph(graph);
  if (!solution.ok()) return 0;
  std::minstd_rand random(size);
  for (int run = 0; run < 4; ++run) {
    ABSL_CHECK_OK(tensorstow::Simulate(graph, solution->plan, [&](int n) {
      return random() % n;
    })) << tensorstow::FormatGraph(graph);
  }
  return 0;
}
