#include "tensorstow/reuse/graph/ref_count.h"

#include <span>
#include <string>
#include <thread>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/graph/builder.h"

namespace tensorstow {
namespace {

// One step, as "+allocated kernel -freed", with blocks named by a member.
std::string Step(const RefCountGraph& graph, RefCountRun& run) {
  std::string log;
  const auto note = [&](char sign, std::span<const int> blocks) {
    for (const int block : blocks) {
      const auto layout = graph.LayOut(block, [](int) { return 64; });
      log += sign + graph.graph().tensors[layout->members[0].tensor].name + " ";
    }
  };
  note('+', run.BeginStep());
  for (const int k : graph.order()) {
    note('+', *run.Start(k));
    log += graph.graph().kernels[k].name + " ";
    note('-', *run.Finish(k));
  }
  note('-', run.EndStep());
  return log;
}

RefCountGraph Chain() {
  GraphBuilder b;
  const int a =
      b.AddKernel("P", {b.Input("x", 64)}).Workspace(64).Output("a", 64);
  auto q = b.AddKernel("Q", {a, a});
  q.Output("unread", 64);
  const int alias = q.InPlace("b", a);
  b.Keep(b.AddKernel("R", {alias}).OnStream(1).Output("c", 64));
  return *RefCountGraph::Create(b.graph());
}

constexpr char kChainStep[] =
    "+a +P:workspace0 P -P:workspace0 +unread Q -unread +c R -a -c ";

TEST(RefCount, RunsManyStepsAtOnceOnOneGraph) {
  const RefCountGraph graph = Chain();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      RefCountRun run(graph);
      for (int step = 0; step < 50; ++step)
        EXPECT_EQ(Step(graph, run), kChainStep);
    });
  }
}

TEST(RefCount, RefusesCallsOutOfOrderAndRecoversFromAnAbandonedStep) {
  const RefCountGraph graph = Chain();
  RefCountRun run(graph);
  EXPECT_THAT(run.Start(1), FailsWith("'P' has not started"));
  EXPECT_THAT(run.Start(9), FailsWith("no kernel"));
  ASSERT_OK(run.Start(0));
  ASSERT_OK(run.Finish(0));
  EXPECT_THAT(run.Finish(0), FailsWith("finished already"));
  EXPECT_EQ(run.EndStep().size(), 1);
  EXPECT_EQ(Step(graph, run), kChainStep);
}

TEST(RefCount, LaysACollectiveOutForThisStepsSizes) {
  GraphBuilder b;
  const int first = b.AddKernel("p").Output("a", 1);
  const int second = b.AddKernel("q").Output("b", 1);
  b.AddKernel("reduce", {first, second}).Collective(512);
  ASSERT_OK_AND_ASSIGN(const RefCountGraph graph,
                       RefCountGraph::Create(b.graph()));
  ASSERT_EQ(graph.blocks(), 1);
  ASSERT_OK_AND_ASSIGN(const auto layout,
                       graph.LayOut(0, [](int) { return 1000; }));
  EXPECT_EQ(layout.bytes, 2 * 512 + 2 * 1024);
  EXPECT_EQ(layout.members[1].offset, 512 + 1024);
  EXPECT_THAT(graph.LayOut(0, [](int) { return -1; }), FailsWith("size -1"));
}

}  // namespace
}  // namespace tensorstow
