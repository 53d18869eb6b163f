#include "tensorstow/reuse/graph/plan_csv.h"

#include <random>
#include <string>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/graph/builder.h"
#include "tensorstow/reuse/graph/random_graph.h"

namespace tensorstow {
namespace {

absl::StatusOr<GraphPlan> Load(const KernelGraph& graph,
                               std::string_view text) {
  const absl::StatusOr<PlanTable> table = PlanTable::Parse(text);
  if (!table.ok()) return table.status();
  return table->Load(graph, AnalyzeLifetimes(graph).value());
}

TEST(PlanCsv, LoadsWhatItSavesForRandomGraphs) {
  std::mt19937 random(1);
  const auto choose = [&](int n) { return static_cast<int>(random() % n); };
  int chunked = 0;
  for (int i = 0; i < 1000; ++i) {
    const KernelGraph graph = RandomSmallGraph(choose);
    const auto solution =
        SolveGraph(graph, {.time_limit = absl::ZeroDuration(), .threads = 1});
    if (!solution.ok() || !solution->fit.ok()) continue;
    ASSERT_OK_AND_ASSIGN(const std::string text, SavePlanCsv(graph, *solution));
    SCOPED_TRACE(text);
    ASSERT_OK_AND_ASSIGN(const GraphPlan plan, Load(graph, text));
    EXPECT_EQ(plan.places, solution->plan.places);
    EXPECT_EQ(plan.chunks, solution->plan.chunks);
    chunked += plan.chunks.size() > 1 ? 1 : 0;
  }
  EXPECT_GT(chunked, 10);
}

TEST(PlanCsv, RefusesSharingThatOnlyOneInterleavingAllows) {
  GraphBuilder b;
  b.AddKernel("p").Output("a", 64);
  b.AddKernel("q").Output("b", 128);
  b.AddKernel("r").OnStream(1).Output("c", 64);
  ASSERT_OK_AND_ASSIGN(GraphSolution solution, SolveGraph(b.graph()));
  solution.placement.offsets = {128, 0, 128};
  EXPECT_THAT(Load(b.graph(), SavePlanCsv(b.graph(), solution).value()),
              FailsWith("may still need"));
}

TEST(PlanCsv, RefusesRowsThatAreNotTheGraphs) {
  GraphBuilder b;
  auto kernel = b.AddKernel("p").Collective(0);
  kernel.Output("a", 64);
  kernel.Output("b", 64);
  const auto load = [&](const std::string& rows) {
    return Load(
        b.graph(),
        "id,lower,upper,size,offset,chunk,memory\na,0,1,64,0,0,main\n" + rows);
  };
  EXPECT_OK(load("b,0,1,64,64,0,main"));
  EXPECT_THAT(load(""), FailsWith("lacks 'b'"));
  EXPECT_THAT(load("b,0,1,32,64,0,main"), FailsWith("needs 64 bytes"));
  EXPECT_THAT(load("b,1,2,64,64,0,main"), FailsWith("from 0 to 1"));
  EXPECT_THAT(load("b,0,1,64,128,0,main"), FailsWith("must lie 64 bytes"));
  EXPECT_THAT(load("b,0,1,64,64,1,main"), FailsWith("must lie 64 bytes"));
  EXPECT_THAT(load("b,0,1,64,64,0,other"), FailsWith("memory 'other'"));
  EXPECT_THAT(load("b,0,1,64,64,-1,main"), FailsWith("line 3"));
  EXPECT_THAT(load("b,0,1,64,64,0,main\nc,0,1,1,0,0,main"),
              FailsWith("3 rows"));
}

}  // namespace
}  // namespace tensorstow
