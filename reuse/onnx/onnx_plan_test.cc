#include "tensorstow/reuse/onnx/onnx_plan.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/onnx/testing.h"

namespace tensorstow {
namespace {

// Also checks that the saved plan verifies.
int64_t Arena(std::string_view text, const ModelPlanOptions& options = {},
              const std::vector<std::string>& dims = {}) {
  const LoweredModel model = ImportText(text, dims).value();
  const ModelPlan plan = PlanModel(model, options).value();
  EXPECT_EQ(VerifyModelPlan(model, SaveModelPlan(plan)).value(),
            plan.solution.plan.ArenaBytes());
  return plan.solution.plan.ArenaBytes();
}

constexpr char kChain[] = R"(g (float[n,16] x) => (float y) {
  a = Relu(x)  b = Flatten(a)  c = Softmax(b)  y = ReduceSum(c) })";

TEST(OnnxPlan, ViewsAndOverwritesUnlessToldNotTo) {
  EXPECT_EQ(Arena(kChain, {}, {"n=4"}), 256);
  EXPECT_EQ(Arena(kChain, {.in_place = false}, {"n=4"}), 512);
}

TEST(OnnxPlan, DoesNotOverwriteAnInputThatIsStretchedInSomeRun) {
  constexpr char kModel[] = R"(g (float[m] x, float[n] z) => (float y) {
    a = Relu(x)  b = Add(a, z)  y = ReduceSum(b) })";
  EXPECT_EQ(Arena(kModel, {}, {"m=16", "n=16"}), 64);
  EXPECT_EQ(Arena(kModel, {}, {"m<=16", "n<=16"}), 128);
}

TEST(OnnxPlan, WritesIntoAConcatOnlyWhereThePartsAreContiguous) {
  constexpr char kModel[] = R"(g (float[n,16] x) => (float y) {
    a = Relu(x)  b = Neg(x)  c = Concat<axis=1>(a, b)  y = ReduceSum(c) })";
  EXPECT_EQ(Arena(kModel, {}, {"n=1"}), 128);
  EXPECT_EQ(Arena(kModel, {}, {"n=2"}), 512);
}

TEST(OnnxPlan, BuildsAnOutputInItsOwnBytes) {
  EXPECT_EQ(Arena(R"(g (float[1,16] x) => (float[1,32] y) {
    a = Relu(x)  b = Neg(x)  c = Concat<axis=1>(a, b)  d = Tanh(c)  y = Flatten(d) })"),
            0);
}

TEST(OnnxPlan, LeavesAnOutputAloneWhereThatCostsNothing) {
  const LoweredModel model = *ImportText(R"(g (float[256] x) => (float[1] y) {
    a = Relu(x)  b = ReduceSum(a)  c = Neg(b)  d = ReduceSum(c)  y = Tanh(d) })");
  EXPECT_THAT(SaveModelPlan(*PlanModel(model)),
              testing::Not(testing::HasSubstr("within")));
}

TEST(OnnxPlan, ReordersForALowerPeak) {
  constexpr char kModel[] = R"(g (float[256] x) => (float y) {
    a = Relu(x)  b = Neg(x)  c = Abs(x)
    p = ReduceSum(a)  q = ReduceSum(b)  r = ReduceSum(c)  y = Sum(p, q, r) })";
  EXPECT_EQ(Arena(kModel, {.reorder = false}), 3 * 1024);
  EXPECT_LE(Arena(kModel), 1024 + 3 * 64);
}

TEST(OnnxPlan, UndoesALargeBreadthFirstOrder) {
  std::string branches;
  std::string sums = " s0 = Neg(x)";
  for (int i = 1; i <= 2000; ++i) {
    absl::StrAppend(&branches, " a", i, " = Relu(x)");
    absl::StrAppend(&sums, " s", i, " = Add(a", i, ", s", i - 1, ")");
  }
  EXPECT_EQ(Arena("g (float[16] x) => (float y) {" + branches + sums +
                  " y = ReduceSum(s2000) }"),
            128);
}

TEST(OnnxPlan, SharesBytesBetweenBranches) {
  EXPECT_EQ(Arena(R"(g (float[256] x, bool c) => (float[1] y) {
    y = If(c) <then_branch = a () => (float[1] s) { t = Relu(x)  s = ReduceSum(t) },
               else_branch = b () => (float[1] s) { t = Neg(x)  s = ReduceSum(t) }> })"),
            1024 + 64);
}

TEST(OnnxPlan, APlanForABoundHoldsForSmallerValuesOnly) {
  const std::string saved =
      SaveModelPlan(PlanModel(ImportText(kChain, {"n<=4"}).value()).value());
  EXPECT_OK(VerifyModelPlan(ImportText(kChain, {"n=3"}).value(), saved));
  EXPECT_THAT(VerifyModelPlan(ImportText(kChain, {"n=5"}).value(), saved),
              FailsWith("needs 320 bytes"));
}

TEST(OnnxPlan, RefusesSpoiledPlans) {
  ASSERT_OK_AND_ASSIGN(const LoweredModel model,
                       ImportText(R"(g (float[4,4] x) => (float y) {
    a = Relu(x)  b = MatMul(a, a)  c = Add(a, b)  y = ReduceSum(c) })"));
  const nlohmann::json plan =
      nlohmann::json::parse(SaveModelPlan(PlanModel(model).value()));
  const auto with = [&](const char* path, const nlohmann::json& value) {
    nlohmann::json spoiled = plan;
    spoiled[nlohmann::json::json_pointer(path)] = value;
    return VerifyModelPlan(model, spoiled.dump());
  };
  EXPECT_THAT(with("/tensors/2/offset", plan["tensors"][1]["offset"]),
              FailsWith("writes 'b' over 'a'"));
  EXPECT_THAT(with("/tensors/2/offset", 1), FailsWith("'b'"));
  EXPECT_THAT(with("/tensors/2/space", "constant"),
              FailsWith("cannot be in the space"));
  EXPECT_THAT(with("/tensors/2/view_of", "a"), FailsWith("not safe"));
  EXPECT_THAT(with("/arena_bytes", 64), FailsWith("outside the arena"));
  EXPECT_THAT(with("/order", {1, 0, 2, 3}), FailsWith("which it waits for"));
  EXPECT_THAT(with("/order", {0, 1, 2}),
              FailsWith("each of the model's 4 nodes"));
}

TEST(OnnxPlan, CountsOnlyTheDerivedConstantsThatStay) {
  ASSERT_OK_AND_ASSIGN(const LoweredModel model, ImportText(R"(
    g (float[2] x) => (float[1,2] y) <float[2] w = {1, 2}> {
      a = Neg(w)  b = Abs(a)  c = Flatten<axis=0>(b)  y = Add(x, c) })"));
  const ModelBytes bytes = CountBytes(model);
  EXPECT_EQ(bytes.weights, 8);
  EXPECT_EQ(bytes.derived_constants, 8);
  EXPECT_EQ(bytes.Total(), 32);
}

}  // namespace
}  // namespace tensorstow
