#include <tuple>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const Descriptor kForm = {Dtype::kF32, {4}};

TEST(Graphs, AChangeMarksTheGraphsThatUseIt) {
  Session session;
  Road road = *Road::From(kForm);
  ASSERT_OK(road.Cast(Dtype::kF16));
  ASSERT_OK(session.Declare("w", kForm));
  for (const GraphId graph : {1, 2, 3})
    ASSERT_OK(session.AddGraph(graph, {"w"}));
  ASSERT_OK(session.AddGraph(4, {"other"}));
  EXPECT_THAT(session.AddGraph(4, {}), FailsWith("exists already"));
  ASSERT_OK(session.Convert("w", road, 3));
  ASSERT_OK(session.AddGraph(5, {"w"}));
  EXPECT_THAT(session.GraphsToRebuild(), ElementsAre(1, 2, 3));
  EXPECT_THAT(session.LoadGraph(1), FailsWith("needs rebuilding"));
  ASSERT_OK(session.FinishBuild(1));
  ASSERT_OK(session.RemoveGraph(3));
  EXPECT_THAT(session.GraphsToRebuild(), ElementsAre(2));
  EXPECT_THAT(session.Convert("w", road.Inverse()), FailsWith("only once"));

  ASSERT_OK_AND_ASSIGN(const auto loaded, session.LoadGraph(5));
  EXPECT_THAT(ValuesOf(loaded[0]), ElementsAre(0, 0, 0, 0));
  EXPECT_EQ(*session.LoadGraph(1), loaded);
  EXPECT_EQ(session.History("w")->allocated_by, 5);
  EXPECT_THAT(session.LoadGraph(4), FailsWith("no variable \"other\""));
}

class Broadcasts
    : public testing::TestWithParam<std::tuple<MemoryKind, MemoryKind>> {};

const auto kKinds = testing::Values(MemoryKind::kHost, MemoryKind::kDevice);
INSTANTIATE_TEST_SUITE_P(Kinds, Broadcasts, testing::Combine(kKinds, kKinds));

TEST_P(Broadcasts, CopyBothWaysWithChecks) {
  const auto [variable_kind, block_kind] = GetParam();
  FakeMachine machine;
  Session session({.memory = FakeMemory::Provider(machine)});
  const Variable w = Filled(session.Assign("w", kForm, {variable_kind}));
  const Variable memory =
      Filled(session.Assign("block", {Dtype::kF32, {9}}, {block_kind}), 20);
  const GraphBlock block = {memory.data(), memory.size(), block_kind};
  ASSERT_OK(session.AddGraph(1, {"w"}));
  EXPECT_THAT(session.CopyToBroadcast(1, "w", block),
              FailsWith("no broadcast"));
  EXPECT_THAT(
      session.SetBroadcast(1, {"w", "op", 0, 4, 16, 20, 16 + (1L << 32)}),
      FailsWith("has 16 bytes"));
  EXPECT_THAT(session.SetBroadcast(1, {"w", "op", 0, UINT64_MAX, 16, 0, 16}),
              FailsWith("impossible"));
  EXPECT_THAT(session.SetBroadcast(1, {"block", "op", 0, 0, 36, 0, 36}),
              FailsWith("does not use"));
  EXPECT_THAT(*session.Broadcasts(1), IsEmpty());

  const BroadcastRecord record = {"w", "op", 0, 4, 16, 20, 16};
  ASSERT_OK(session.SetBroadcast(1, record));
  EXPECT_THAT(*session.Broadcasts(1), ElementsAre(record));
  ASSERT_OK(session.CopyToBroadcast(1, "w", block));
  EXPECT_THAT(ValuesOf(memory), ElementsAre(20, 1, 2, 3, 4, 25, 26, 27, 28));
  EXPECT_THAT(session.CopyFromBroadcast(1, "w", {block.data, 35, block_kind}),
              FailsWith("ends at 36"));
  ASSERT_OK(session.CopyFromBroadcast(1, "w", block));
  EXPECT_THAT(ValuesOf(w), ElementsAre(25, 26, 27, 28));

  Filled(session.Assign("w", {Dtype::kF32, {2, 2}}));
  EXPECT_THAT(session.CopyFromBroadcast(1, "w", block),
              FailsWith("needs rebuilding"));
  EXPECT_EQ(ValuesOf(session.Find("w")), Ramp(4));
  ASSERT_OK(session.Assign("w", {Dtype::kF32, {2}}));
  EXPECT_THAT(session.CopyFromBroadcast(1, "w", block),
              FailsWith("has 8 bytes"));
  ASSERT_OK(session.RemoveGraph(1));
  ASSERT_OK(session.AddGraph(1, {"w"}));
  EXPECT_THAT(*session.Broadcasts(1), IsEmpty());
}

}  // namespace
}  // namespace tensorstow::varmgr
