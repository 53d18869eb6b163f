#include "tensorstow/reuse/graph/bound_plan.h"

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/graph/builder.h"
#include "tensorstow/reuse/graph/planner.h"

namespace tensorstow {
namespace {

TEST(BoundPlan, GivesEveryAddress) {
  GraphBuilder b;
  const int x = b.Input("x", 64);
  const int tail = b.AddKernel("slice", {x}).View("tail", x, 16);
  const int y =
      b.AddKernel("conv", {tail}).Workspace(64).Workspace(0).Output("y", 64);
  b.AddKernel("relu", {y}).InPlace("z", y);
  ASSERT_OK_AND_ASSIGN(const GraphPlan plan, PlanGraph(b.graph()));
  alignas(64) char arena[128];
  char input[64];
  ASSERT_OK_AND_ASSIGN(BoundPlan bound,
                       BoundPlan::Create(b.graph(), plan, {arena}));
  EXPECT_EQ(bound.Address(tail), nullptr);
  ASSERT_OK(bound.Bind(x, input));
  EXPECT_EQ(bound.Input(1, 0), input + 16);
  EXPECT_EQ(bound.Output(1, 0), arena + plan.places[y].offset);
  EXPECT_EQ(bound.Workspace(1, 0), arena + 64 - plan.places[y].offset);
  EXPECT_EQ(bound.Output(2, 0), bound.Address(y));
  EXPECT_EQ(bound.Workspace(1, 1), nullptr);
  EXPECT_EQ(bound.Output(1, 1), nullptr);
  EXPECT_EQ(bound.Output(3, 0), nullptr);
  EXPECT_EQ(bound.Output(-1, 0), nullptr);
  EXPECT_THAT(bound.Bind(y, input), FailsWith("not an input"));

  EXPECT_THAT(BoundPlan::Create(b.graph(), plan, {arena + 1}),
              FailsWith("not aligned"));
  EXPECT_THAT(BoundPlan::Create(b.graph(), plan, {}), FailsWith("0 addresses"));
  b.Keep(y);
  EXPECT_THAT(BoundPlan::Create(b.graph(), plan, {arena}),
              FailsWith("another graph"));
}

}  // namespace
}  // namespace tensorstow
