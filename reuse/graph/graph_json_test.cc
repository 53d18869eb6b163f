#include "tensorstow/reuse/graph/graph_json.h"

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/graph/plan_json.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/random_graph.h"

namespace tensorstow {
namespace {

absl::StatusOr<KernelGraph> Parse(std::string_view tensors,
                                  std::string_view kernels) {
  return ParseGraph(absl::StrCat(R"({"version": 1, "tensors": [)", tensors,
                                 R"(], "kernels": [)", kernels, "]}"));
}

TEST(GraphJson, RoundTripsGraphsAndTheirPlans) {
  std::mt19937 random(2);
  int planned = 0;
  for (int i = 0; i < 300; ++i) {
    KernelGraph graph = RandomSmallGraph([&](int n) { return random() % n; });
    const auto plan =
        PlanGraph(graph, {.time_limit = absl::ZeroDuration(), .threads = 1});
    if (!plan.ok()) continue;
    ++planned;
    EXPECT_EQ(ParseGraph(FormatGraph(graph)).value(), graph);
    const std::string saved = SavePlan(graph, *plan);
    EXPECT_EQ(LoadPlan(graph, saved), plan);
    graph.kernels.back().name = "other";
    EXPECT_THAT(LoadPlan(graph, saved), FailsWith("another graph"));
  }
  EXPECT_GT(planned, 50);
}

TEST(GraphJson, NamesThePlaceAndTheCause) {
  EXPECT_THAT(ParseGraph("{\n\"version\": "), FailsWith("line 2"));
  EXPECT_THAT(ParseGraph("[]"), FailsWith("object"));
  EXPECT_THAT(ParseGraph(R"({"version": 2})"), FailsWith("'version' is 2"));
  EXPECT_THAT(
      Parse(R"({"name": "a", "size": 1.5})", ""),
      FailsWith("tensors[0] ('a'): 'size' needs a 64-bit whole number"));
  EXPECT_THAT(Parse(R"({"name": "a", "size": -1})", ""), FailsWith("negative"));
  EXPECT_THAT(Parse("", R"({"name": "k", "streem": 1})"),
              FailsWith("'streem' is not one of"));
  EXPECT_THAT(Parse("", R"({"name": "k", "inputs": ["a"]})"),
              FailsWith("kernels[0] ('k'): 'inputs' names 'a'"));
  EXPECT_THAT(Parse(R"({"name": "a", "size": "1KiB"})",
                    R"({"name": "k", "inputs": ["a"]})"),
              FailsWith("kernel 'k' reads 'a'"));
  EXPECT_THAT(
      Parse(
          R"({"name": "a", "size": 1})",
          R"({"name": "p", "outputs": ["a"]}, {"name": "q", "outputs": ["a"]})"),
      FailsWith("'p' and 'q' both write 'a'"));
}

TEST(GraphJson, RefusesDeepNestingWithoutRecursion) {
  EXPECT_FALSE(
      Parse(std::string(100'000, '[') + std::string(100'000, ']'), "").ok());
}

}  // namespace
}  // namespace tensorstow
