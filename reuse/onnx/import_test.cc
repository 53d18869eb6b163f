#include "tensorstow/reuse/onnx/import.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "tensorstow/base/file.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/onnx/testing.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;

// The type and shape of the tensor y, or else the error.
std::string Y(std::string_view text,
              const std::vector<std::string>& dims = {}) {
  const absl::StatusOr<LoweredModel> model = ImportText(text, dims);
  if (!model.ok()) return std::string(model.status().message());
  const ModelTensor& y = model->tensors.at(TensorNamed(*model, "y"));
  return absl::StrCat(y.element_type, "[", absl::StrJoin(y.shape, ","), "]");
}

TEST(Import, FindsEveryShapeOfATransformer) {
  ASSERT_OK_AND_ASSIGN(const std::string text,
                       ReadFile("reuse/onnx/testdata/gpt2_past_shapes.json"));
  const nlohmann::json run = nlohmann::json::parse(text);
  for (const char* relation : {"=", "<="}) {
    ModelDims dims;
    for (const auto& [name, value] : run["dims"].items()) {
      ASSERT_OK(dims.Add(absl::StrCat(name, relation, value.get<int>())));
    }
    ASSERT_OK_AND_ASSIGN(
        const LoweredModel model,
        ImportOnnxFile("reuse/onnx/testdata/gpt2_past.onnx", dims));
    for (const auto& [name, seen] : run["tensors"].items()) {
      const ModelTensor& tensor = model.tensors.at(TensorNamed(model, name));
      EXPECT_EQ(tensor.element_type, seen[0].get<std::string>()) << name;
      EXPECT_EQ(tensor.shape, seen[1].get<std::vector<int64_t>>()) << name;
    }
  }
}

TEST(Import, BoundsASizeThatIsLargestForASmallerInput) {
  constexpr char kPadding[] =
      R"(g (float[n] x) => (float[?] y) <int64[1] w = {8}> {
    n = Shape(x)  rest = Mod(n, w)  missing = Sub(w, rest)  y = ConstantOfShape(missing) })";
  EXPECT_EQ(Y(kPadding, {"n=15"}), "float32[1]");
  EXPECT_EQ(Y(kPadding, {"n<=15"}), "float32[8]");
}

TEST(Import, EvaluatesShapesThroughFloats) {
  EXPECT_EQ(Y(R"(g (float[n] x) => (float[?] y) <float f = {0.75}> {
    n = Shape(x)  real = Cast<to=1>(n)  scaled = Mul(real, f)  up = Ceil(scaled)
    whole = Cast<to=7>(up)  y = ConstantOfShape(whole) })",
              {"n<=9"}),
            "float32[7]");
}

TEST(Import, NeverGuessesASizeThatDependsOnData) {
  constexpr char kModel[] =
      "g (float[4,5] x) => (int64[2,3] y) { y = NonZero(x) }";
  EXPECT_THAT(Y(kModel),
              HasSubstr("'y' depends on data; give --dim 'y[1]<=N'"));
  EXPECT_EQ(Y(kModel, {"y[1]<=7"}), "int64[2,7]");
  EXPECT_EQ(Y(kModel, {"*=max"}), "int64[2,20]");
}

TEST(Import, TracesAMissingBoundToItsSource) {
  constexpr char kModel[] =
      R"(g (int64[99] x) => (int64[?] y) <int64 one = {1}> {
    top = ReduceMax<keepdims=0>(x)  end = Add(top, top)  y = Range(one, end, one) })";
  EXPECT_THAT(Y(kModel), HasSubstr("--dim 'top<=N'"));
  EXPECT_EQ(Y(kModel, {"top<=5"}), "int64[9]");
}

TEST(Import, AsksForTheShapeOfAnUnknownOperator) {
  constexpr char kModel[] =
      "g (float[4] x) => (float y) { t = local.Mystery(x)  y = Relu(t) }";
  EXPECT_THAT(Y(kModel), HasSubstr("'t' is unknown, since its operator is"));
  EXPECT_EQ(Y(kModel, {"t=float16[2,0..3]"}), "float16[2,3]");
  EXPECT_EQ(
      Y("g (float[n] x) => (float[n,2] y) { y = local.Mystery(x) }", {"n=3"}),
      "float32[3,2]");
}

TEST(Import, PacksNarrowTypes) {
  ASSERT_OK_AND_ASSIGN(
      const LoweredModel model,
      ImportText("g (float[5] x) => (int4[5] y) { y = Cast<to=22>(x) }"));
  EXPECT_EQ(model.tensors[1].size, 3);
}

TEST(Import, TakesTheLargerBranchUnlessTheConditionIsKnown) {
  constexpr char kModel[] = R"(g (float[4] x, bool c) => (float[?] y) {
    y = If(c) <then_branch = a () => (float[?] t) { t = Concat<axis=0>(x, x) },
               else_branch = b () => (float[?] t) { t = Relu(x) }> })";
  EXPECT_EQ(Y(kModel), "float32[8]");
  EXPECT_EQ(Y(kModel, {"c=0"}), "float32[4]");
}

std::string Loop(std::string_view next) {
  return absl::StrCat(R"(g (float[3] x, int64 n) => (float[?] y) {
    y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] v) => (bool c, float[?] w) {)",
                      next, "}> }");
}

TEST(Import, FollowsATensorThatGrowsInALoop) {
  EXPECT_EQ(Y(Loop("w = Relu(v)")), "float32[3]");
  EXPECT_THAT(Y(Loop("w = Concat<axis=0>(v, x)")), HasSubstr("'n<=N'"));
  EXPECT_EQ(Y(Loop("w = Concat<axis=0>(v, x)"), {"n<=1000000"}),
            "float32[3000003]");
  EXPECT_EQ(Y(Loop("w = Concat<axis=0>(x, x)"), {"n<=9"}), "float32[6]");
  EXPECT_THAT(Y(Loop("w = Concat<axis=0>(v, v)"), {"n=4"}),
              HasSubstr("'v[0]<=N'"));
  EXPECT_EQ(Y(Loop("w = Concat<axis=0>(v, v)"), {"n=4", "v[0]<=24"}),
            "float32[48]");
}

TEST(Import, GathersASequenceInALoop) {
  EXPECT_EQ(Y(R"(g (float[2,3] x) => (float[?,?] y) <int64 n = {5}> {
    empty = SequenceEmpty()
    all = Loop(n, "", empty) <body = b (int64 i, bool c, seq(float) s) => (bool c, seq(float) t) {
      t = SequenceInsert(s, x) }>
    y = ConcatFromSequence<axis=0>(all) })"),
            "float32[10,3]");
}

TEST(Import, StacksTheOutputsOfAScan) {
  EXPECT_EQ(Y(R"(g (float[2] h, float[n,2] x) => (float[?,?] y) {
    last, y = Scan(h, x) <num_scan_inputs=1, scan_output_axes=[1],
      body = b (float[2] s, float[2] e) => (float[2] t, float[4] o) {
        t = Add(s, e)  o = Concat<axis=0>(t, e) }> })",
              {"n=7"}),
            "float32[4,7]");
}

TEST(Import, FollowsLocalFunctionsWithTheirAttributes) {
  EXPECT_EQ(Y(R"(g (float[2,3] x) => (float[?,?] y) {
      t = local.Twice<along=1>(x)  y = local.Twice(t) }
    <domain: "local", opset_import: ["": 21]>
    Twice <along: int = 0> (a) => (b) { r = Relu(a)  b = Concat<axis: int = @along>(r, a) })"),
            "float32[4,6]");
  EXPECT_THAT(Y(R"(g (float[2] x) => (float[2] y) { y = local.Again(x) }
    <domain: "local", opset_import: ["local": 1]> Again (a) => (b) { b = local.Again(a) })"),
              HasSubstr("nest more than"));
}

TEST(Import, NamesTheFaultsOfAGraph) {
  EXPECT_THAT(Y("g () => (float y) { [p] a = Relu(y)  [q] y = Relu(a) }"),
              HasSubstr("'p' waits for 'q' waits for 'p'"));
  EXPECT_THAT(Y("g () => (float y) { [p] y = Relu(ghost) }"),
              HasSubstr("node 'p' (Relu): nothing makes its input 'ghost'"));
  constexpr char kSum[] =
      "g (float[a] x, float[b] z) => (float[?] y) { y = Add(x, z) }";
  EXPECT_THAT(Y(kSum), HasSubstr("--dim 'a=N' --dim 'b=N'"));
  EXPECT_THAT(Y(kSum, {"a=2", "b=3"}), HasSubstr("node 'Add:y'"));
  EXPECT_THAT(Y(kSum, {"a=2", "b=2", "c=2"}), HasSubstr("dimensions a, b"));
  EXPECT_THAT(Y(kSum, {"a=1", "b=999999999999999999"}), HasSubstr("2^58"));
  EXPECT_THAT(Y(kSum, {"a=-1"}), HasSubstr("is not NAME=N"));
}

TEST(Import, RefusesAnEmptyListWhereOneNumberIsNeeded) {
  for (const char* node :
       {"OneHot(x, none, x)", "Range(none, none, none)", "HannWindow(none)"}) {
    EXPECT_THAT(Y(absl::StrCat("g (int64[2] x, float s) => (float y) {",
                               "none = Shape(s)  [it] y = ", node, "}")),
                HasSubstr("node 'it'"));
  }
}

TEST(Import, RefusesBatchDimensionsOutOfRange) {
  const auto gather = [](int64_t batch) {
    return Y(absl::StrCat("g (float[2,3,4] x, int64[2,1] i) => (float y) {",
                          "y = GatherND<batch_dims=", batch, ">(x, i) }"));
  };
  EXPECT_EQ(gather(1), "float32[2,4]");
  EXPECT_THAT(gather(-3), HasSubstr("'batch_dims' is out of range"));
  EXPECT_THAT(gather(INT64_MAX), HasSubstr("'batch_dims' is out of range"));
}

TEST(Import, RefusesAVariadicOrDeprecatedOperatorThatLacksAnInput) {
  for (const char* node :
       {R"(Concat<axis=0>("", x))", R"(Scatter("", x, x))"}) {
    EXPECT_THAT(
        Y(absl::StrCat("g (float[2] x) => (float y) { y = ", node, "}")),
        HasSubstr("it lacks an input"));
  }
}

TEST(Import, RefusesAFileCutAnywhere) {
  ASSERT_OK_AND_ASSIGN(const std::string bytes,
                       ReadFile("reuse/onnx/testdata/mobilenet_v2.onnx"));
  for (size_t size = 0; size < bytes.size(); size += 997) {
    EXPECT_THAT(ImportOnnx(std::string_view(bytes).substr(0, size)),
                FailsWith("not a whole ONNX model"));
  }
}

}  // namespace
}  // namespace tensorstow
