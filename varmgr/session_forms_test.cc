#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

const Descriptor kFilter = {Dtype::kF32, {2, 16, 2, 2}, Layout::kNchw};

Road LayoutThenCast() {
  Road road = *Road::From(kFilter);
  EXPECT_OK(road.ToLayout(Layout::kNhwc));
  EXPECT_OK(road.Cast(Dtype::kBf16));
  return road;
}

class Forms : public testing::TestWithParam<MemoryKind> {
 protected:
  FakeMachine machine_;
  Session session_{{.memory = FakeMemory::Provider(machine_)}};
};

INSTANTIATE_TEST_SUITE_P(Kinds, Forms,
                         testing::Values(MemoryKind::kHost,
                                         MemoryKind::kDevice));

TEST_P(Forms, ValuesSurviveAnotherGraphsConversion) {
  Filled(session_.Assign("w", kFilter, {GetParam(), 1}));
  ASSERT_OK(session_.Assign("w", kFilter, {GetParam(), 2}));
  ASSERT_OK_AND_ASSIGN(const Variable w,
                       session_.Convert("w", LayoutThenCast(), 2));
  EXPECT_EQ(w.original(), kFilter);
  EXPECT_EQ(ToString(w.descriptor()), "BF16[2, 2, 2, 16] NHWC");
  EXPECT_EQ(ValuesOf(w), Ramp(128));
  std::vector<uint16_t> stored(2);
  ASSERT_OK(w.ReadStored(0, std::as_writable_bytes(std::span(stored))));
  EXPECT_THAT(stored, testing::ElementsAre(0x3f80, 0x40a0));  // 1 and 5.
  EXPECT_EQ(session_.variable_budget()->used(), 256);
  EXPECT_EQ(machine_.blocks, 1);
  EXPECT_EQ(session_.History("w")->allocated_by, 1);
  EXPECT_EQ(session_.History("w")->changed_by, 2);

  EXPECT_EQ(*session_.Convert("w", LayoutThenCast(), 3), w);
  EXPECT_THAT(session_.Convert("w", LayoutThenCast().Inverse()),
              FailsWith("only once"));
  EXPECT_THAT(session_.Assign("w", kFilter), FailsWith("was converted"));
}

TEST_P(Forms, RefusesWhatDoesNotJoinUp) {
  EXPECT_THAT(session_.Convert("w", LayoutThenCast()),
              FailsWith("there is no variable \"w\""));
  ASSERT_OK(session_.Assign("w", LayoutThenCast().to(), {GetParam()}));
  EXPECT_THAT(session_.Convert("w", LayoutThenCast()), FailsWith("starts at"));
  ASSERT_OK(session_.Assign("w", kFilter, {GetParam()}));
  EXPECT_THAT(session_.Convert("w", LayoutThenCast()),
              FailsWith("another copy"));
}

TEST_P(Forms, ADeclaredVariableConvertsWithinAFullBudget) {
  ASSERT_OK(session_.Declare("w", kFilter, {GetParam()}));
  ASSERT_TRUE(session_.variable_budget()->SetLimit(512));
  ASSERT_OK(session_.Convert("w", LayoutThenCast()));
  EXPECT_EQ(session_.variable_budget()->used(), 256);
  EXPECT_EQ(machine_.blocks, 0);
}

TEST_P(Forms, RelabellingMovesNothing) {
  const Variable before = Filled(session_.Assign("w", kFilter, {GetParam()}));
  const Descriptor flat = {Dtype::kF32, {128}};
  EXPECT_THAT(session_.Relabel("w", {Dtype::kF32, {129}}),
              FailsWith("sizes differ"));
  ASSERT_OK_AND_ASSIGN(const Variable after, session_.Relabel("w", flat));
  EXPECT_EQ(after.data(), before.data());
  EXPECT_EQ(after.logical_address(), before.logical_address());
  EXPECT_EQ(after.original(), flat);
  EXPECT_FALSE(session_.Find("w", kFilter));
  ASSERT_OK(session_.Assign("w", kFilter, {GetParam()}));
  EXPECT_THAT(session_.Relabel("w", flat), FailsWith("another copy"));

  Filled(session_.Assign("v", kFilter, {GetParam()}));
  ASSERT_OK(session_.Convert("v", LayoutThenCast()));
  ASSERT_OK(session_.Relabel("v", {Dtype::kBf16, {128}}));
  EXPECT_EQ(session_.Find("v").original(), kFilter);
  EXPECT_EQ(ValuesOf(session_.Find("v")), Ramp(128));
}

TEST_P(Forms, ADerivedCopyIsFilledOnce) {
  const Variable master =
      Filled(session_.Assign("w", {Dtype::kF32, {2}}, {GetParam()}));
  ASSERT_OK(session_.Derive("half", "w", Dtype::kF16));
  Filled(master, 50);
  ASSERT_OK_AND_ASSIGN(const Variable half,
                       session_.Derive("half", "w", Dtype::kF16));
  EXPECT_EQ(half.kind(), GetParam());
  std::vector<uint16_t> bits(2);
  ASSERT_OK(half.Read(std::as_writable_bytes(std::span(bits))));
  EXPECT_THAT(bits, testing::ElementsAre(0x3c00, 0x4000));
  EXPECT_THAT(session_.Derive("half", "w", Dtype::kBf16), FailsWith("exists"));
  EXPECT_THAT(session_.Derive("int", "w", Dtype::kI8), FailsWith("casts are"));
  EXPECT_THAT(session_.Derive("w", "w", Dtype::kF16), FailsWith("itself"));
}

TEST_P(Forms, AFailedDeriveKeepsTheOldValue) {
  Filled(session_.Assign("w", kFilter, {GetParam()}), 1);
  ASSERT_OK(session_.Derive("half", "w", Dtype::kF16));
  const Variable full =
      Filled(session_.Assign("full", kFilter, {GetParam()}), 9);
  for (bool derived = false; int call : {1, 2, 3, 4}) {
    machine_.fail_in = call;
    derived |= session_.Derive("full", "half", Dtype::kF32).ok();
    machine_.fail_in = 0;
    EXPECT_EQ(ValuesOf(full), Ramp(128, derived ? 1 : 9)) << call;
  }
  EXPECT_EQ(ValuesOf(full), Ramp(128, 1));
}

}  // namespace
}  // namespace tensorstow::varmgr
