#include "tensorstow/reuse/graph/planner.h"

#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/graph/builder.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/random_graph.h"
#include "tensorstow/reuse/graph/simulator.h"
#include "tensorstow/reuse/graph/verifier.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

using testing::AllOf;

const SolveOptions kQuick = {.time_limit = absl::ZeroDuration(), .threads = 1};

int64_t Arena(GraphBuilder& builder) {
  const absl::StatusOr<GraphPlan> plan = PlanGraph(builder.graph());
  EXPECT_OK(plan);
  return plan.ok() ? plan->ArenaBytes() : -1;
}

TEST(Planner, ReachesTheLivePeakWithPadding) {
  GraphBuilder b;
  b.graph().alignment = 512;
  b.graph().padding = 32;
  const int a = b.AddKernel("k0", {b.Input("x", 4)}).Output("a", 1024);
  const int t = b.AddKernel("k1", {a}).Output("b", 1024);
  const int c = b.AddKernel("k2", {t}).Output("c", 32);
  const int d = b.AddKernel("k3", {t, c}).Output("d", 2048);
  b.AddKernel("k4", {d}).OnStream(1).Output("e", 256);
  EXPECT_EQ(Arena(b), 4608);
  EXPECT_EQ(Totals(b.graph()).output_bytes, 6656);
  EXPECT_EQ(PlanGraph(b.graph()), PlanGraph(b.graph()));
}

TEST(Planner, UsesTheGapBelowTheFirstLiveBlock) {
  GraphBuilder b;
  b.graph().alignment = 1;
  const int first = b.AddKernel("k0").Output("a", 100);
  const int second = b.AddKernel("k1", {first}).Output("b", 80);
  b.AddKernel("k3", {b.AddKernel("k2", {second}).Output("c", 60)});
  EXPECT_EQ(Arena(b), 180);
}

TEST(Planner, WaitsForAReaderOnAnotherStream) {
  for (const bool synchronised : {false, true}) {
    GraphBuilder b;
    const int t = b.AddKernel("P").Output("T", 1024);
    const int reader = b.AddKernel("R", {t}).OnStream(1).index();
    auto later = b.AddKernel("Q");
    later.Output("U", 1024);
    if (synchronised) later.After(reader);
    EXPECT_EQ(Arena(b), synchronised ? 1024 : 2048);
  }
}

TEST(Planner, ReusesAcrossOrderedStreams) {
  GraphBuilder b;
  b.AddKernel("late").OnStream(7).Output("a", 64);
  b.AddKernel("early").OnStream(3).Output("b", 64);
  EXPECT_EQ(Arena(b), 128);
  b.graph().stream_orders = {{3, 5, 7}};
  EXPECT_EQ(Arena(b), 64);
}

TEST(Planner, KeepsATensorForTenThousandReaders) {
  GraphBuilder b;
  const int t = b.AddKernel("source").Output("t", 64);
  b.Keep(t);
  for (int i = 0; i < 10'000; ++i) {
    b.AddKernel(absl::StrCat("k", i), {t, t})
        .Output(absl::StrCat("unread", i), 64);
  }
  b.AddKernel("last").Output("u", 128);
  EXPECT_EQ(Arena(b), 192);
}

TEST(Planner, NestsTenThousandWholes) {
  constexpr int kDepth = 10'000;
  GraphBuilder b;
  int whole = b.AddKernel("first").Output("first", 64);
  for (int i = 1; i <= kDepth; ++i) {
    const std::string name = absl::StrCat(i);
    const int inner = whole;
    const int part = b.AddKernel("make" + name).Output("part" + name, 64);
    whole = b.AddKernel("join" + name, {inner, part})
                .Output("whole" + name, 64 * (i + 1));
    b.graph().tensors[inner].part_of = {whole, 0};
    b.graph().tensors[part].part_of = {whole, 64 * i};
  }
  EXPECT_EQ(Arena(b), 64 * (kDepth + 1));
}

TEST(Planner, FreesAnInPlaceChainWhenItsLastAliasDies) {
  GraphBuilder b;
  const int a = b.AddKernel("make").Output("a", 1024);
  const int in_place = b.AddKernel("relu", {a}).InPlace("b", a);
  const int view = b.AddKernel("slice", {in_place}).View("c", in_place, 8);
  b.AddKernel("read", {view});
  b.AddKernel("next").Output("d", 1024);
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph()));
  EXPECT_EQ(plan.ArenaBytes(), 1024);
  EXPECT_EQ(plan.places[view].offset, 8);
}

TEST(Planner, GuardsBothEndsOfACollectiveWhoseInputsHaveOtherRoles) {
  GraphBuilder b;
  const int a = b.AddKernel("p").Output("a", 100);
  const int first = b.AddKernel("update", {a}).InPlace("first", a);
  const int second = b.AddKernel("q").Output("second", 64);
  b.Keep(first);
  auto reduce = b.AddKernel("reduce", {first, second}).Collective(512);
  const int x = reduce.Output("x", 64);
  const int y = reduce.Output("y", 64);
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph()));
  EXPECT_EQ(plan.places[second].offset, plan.places[a].offset + 128);
  EXPECT_EQ(plan.places[y].offset, plan.places[x].offset + 64);
  EXPECT_EQ(plan.ArenaBytes(), 4 * 512 + 128 + 3 * 64);
}

TEST(Planner, GivesAnInPlaceCollectiveOnePairOfGuards) {
  GraphBuilder b;
  const int a = b.AddKernel("p").Output("a", 64);
  b.AddKernel("reduce", {a}).Collective(512).InPlace("sum", a);
  EXPECT_EQ(Arena(b), 2 * 512 + 64);
}

TEST(Planner, SharesNothingWithAWatchedKernel) {
  GraphBuilder b;
  b.AddKernel("before").Output("a", 64);
  auto watched = b.AddKernel("watched").Workspace(64);
  watched.Output("b", 64);
  watched.ReuseNothing();
  b.AddKernel("after").Output("c", 64);
  EXPECT_EQ(Arena(b), 192);
}

TEST(Planner, FillsTheFastMemoryAndSpillsTheRest) {
  GraphBuilder b;
  b.graph().memories = {{.name = "fast", .capacity = 128}, {.name = "slow"}};
  const int big = b.AddKernel("p").Output("big", 1024);
  const int small = b.AddKernel("q", {big}).Output("small", 128);
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph()));
  EXPECT_EQ(plan.chunks, (std::vector<PlanChunk>{{0, 128}, {1, 1024}}));
  EXPECT_EQ(plan.places[small].chunk, 0);
  b.graph().tensors[big].memory = 0;
  EXPECT_THAT(PlanGraph(b.graph()), FailsWith("no plan fits"));
}

TEST(Planner, CapsEachChunk) {
  GraphBuilder b;
  b.graph().memories[0].max_chunk = 256;
  for (int i = 0; i < 5; ++i) {
    b.Keep(b.AddKernel(absl::StrCat("k", i)).Output(absl::StrCat("t", i), 128));
  }
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph()));
  EXPECT_EQ(plan.chunks,
            (std::vector<PlanChunk>{{0, 256}, {0, 256}, {0, 128}}));
  b.AddKernel("huge").Output("h", 257);
  EXPECT_THAT(PlanGraph(b.graph()),
              AllOf(FailsWith("no plan fits"), FailsWith("cap")));
}

TEST(Planner, PacksManyChunksTightly) {
  GraphBuilder b;
  b.graph().memories[0].max_chunk = 4096;
  std::mt19937 random(1);
  for (int k = 0; k < 1000; ++k) {
    const std::string name = absl::StrCat("k", k);
    std::vector<int> inputs;
    if (k >= 200) inputs = {k - 200};
    b.AddKernel(name, inputs).Output(name, 64 * (1 + random() % 16));
  }
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph(), kQuick));
  EXPECT_GT(plan.chunks.size(), 25);
  EXPECT_LT(plan.ArenaBytes(), plan.lower_bound_bytes * 9 / 8);
}

TEST(Planner, ProvesThatThousandsOfTensorsExceedTheCap) {
  GraphBuilder b;
  b.graph().memories[0].max_chunk = 64;
  for (int k = 0; k < 2000; ++k) {
    b.AddKernel(absl::StrCat("k", k)).Output(absl::StrCat("t", k), 128);
  }
  EXPECT_THAT(PlanGraph(b.graph()), FailsWith("no plan fits"));
}

TEST(Planner, NamesTheKernelsOfACycle) {
  GraphBuilder b;
  const int a = b.AddKernel("p").After(1).Output("a", 1);
  b.AddKernel("q", {a}).OnStream(1);
  EXPECT_THAT(PlanGraph(b.graph()),
              FailsWith("'p' waits for 'q' waits for 'p'"));
}

TEST(Planner, RefusesToOverwriteWhatIsStillNeeded) {
  GraphBuilder b;
  const int a = b.AddKernel("p").Output("a", 64);
  b.AddKernel("reader", {a}).OnStream(1);
  b.AddKernel("relu", {a}).InPlace("b", a);
  EXPECT_THAT(PlanGraph(b.graph()),
              AllOf(FailsWith("contradict"), FailsWith("'relu'"),
                    FailsWith("'reader'")));
}

TEST(Planner, RefusesListsInOppositeOrders) {
  GraphBuilder b;
  const int x = b.AddKernel("p").Output("x", 64);
  const int y = b.AddKernel("q").Output("y", 64);
  b.AddKernel("forth", {x, y}).Collective(0);
  b.AddKernel("back", {y, x}).Collective(0);
  EXPECT_THAT(PlanGraph(b.graph()),
              AllOf(FailsWith("contradict"), FailsWith("'back'")));
}

TEST(Planner, BoundsByTheHeaviestInterleaving) {
  // Each stream peaks at another place in the list.
  GraphBuilder b;
  for (int step = 0; step < 4; ++step) {
    for (int stream = 0; stream < 4; ++stream) {
      const std::string name = absl::StrCat("k", step, stream);
      b.AddKernel(name).OnStream(stream).Output(name,
                                                step == stream ? 6400 : 64);
    }
  }
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph(), kQuick));
  EXPECT_EQ(plan.lower_bound_bytes, 4 * 6400);
}

TEST(Planner, PacksALargePipelineSafelyAndWithinItsCapacity) {
  KernelGraph graph = RandomPipeline(400, 4, 2, 1);
  for (int k = 10; k < 400; k += 10) {
    graph.kernels[k].contiguous_outputs = true;
    graph.kernels[k].guard = 512;
  }
  ASSERT_OK_AND_ASSIGN(const GraphPlan first, PlanGraph(graph, kQuick));
  graph.memories[0].capacity =
      (3 * first.ArenaBytes() + first.lower_bound_bytes) / 4;
  EXPECT_OK(PlanGraph(graph));
}

TEST(Planner, PacksStreamsThatNeverMeet) {
  const KernelGraph graph = RandomPipeline(16'000, 8, 1'000'000'000, 1);
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(graph, kQuick));
  EXPECT_LT(plan.ArenaBytes(), plan.lower_bound_bytes * 5 / 4);
}

TEST(Planner, SurvivesRandomInterleavingsOfRandomGraphs) {
  std::mt19937 random(1);
  const auto choose = [&](int n) { return static_cast<int>(random() % n); };
  int planned = 0;
  int spoiled = 0;
  for (int i = 0; i < 1500; ++i) {
    const KernelGraph graph = RandomSmallGraph(choose);
    const absl::StatusOr<GraphSolution> solution = SolveGraph(graph, kQuick);
    if (absl::IsInvalidArgument(solution.status())) continue;
    SCOPED_TRACE(FormatGraph(graph));
    ASSERT_OK(solution);
    ++planned;
    GraphPlan plan = solution->plan;
    EXPECT_LE(plan.lower_bound_bytes, plan.ArenaBytes());
    EXPECT_FALSE(solution->cannot_fit && solution->fit.ok());
    ASSERT_OK(Simulate(graph, plan, choose));
    // Whatever a moved tensor spoils, the verifier must see.
    const int last = plan.places.size() - 1;
    plan.places[1 + choose(last)] = plan.places[1 + choose(last)];
    if (Simulate(graph, plan, choose).ok()) continue;
    ++spoiled;
    ASSERT_FALSE(VerifyPlaces(graph, plan).ok());
  }
  EXPECT_GT(planned, 400);
  EXPECT_GT(spoiled, 100);
}

}  // namespace
}  // namespace tensorstow
