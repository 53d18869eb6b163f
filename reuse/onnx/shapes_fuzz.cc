// Random operators on tensors and on their shapes. The sizes for a range of a
// dimension must cover those for each value in it, and the plan for the range
// must verify.

#include <fuzzer/FuzzedDataProvider.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/onnx/onnx_plan.h"
#include "tensorstow/reuse/onnx/testing.h"

namespace tensorstow {
namespace {

constexpr int kMost = 6;

// $0 and $1 are tensors, $2 and $3 short lists, $4 is a number, $5 an axis, and
// $6 a name that is free.
constexpr std::string_view kTensorNodes[] = {
    "$6 = Relu($0)",
    "$6 = Add($0, $1)",
    "$6 = MatMul($0, $1)",
    "$6 = Concat<axis=$5>($0, $1)",
    "$6 = Transpose($0)",
    "$6 = Flatten<axis=$5>($0)",
    "$6 = Slice($0, $2, $3)",
    "$6 = Slice($0, $2, $3, last, last)",
    "$6 = Expand($0, $2)",
    "$6 = ConstantOfShape($2)",
    "$6 = Tile($0, $2)",
    "$6 = Pad($0, $2, \"\", last)",
    "$6 = Gather<axis=$5>($0, $2)",
    "$6 = MaxPool<kernel_shape=[2], strides=[$4], ceil_mode=1>($0)",
    "$6 = AveragePool<kernel_shape=[$4], auto_pad=\"SAME_UPPER\">($0)",
    "$6 = Conv<dilations=[$4]>($0, $1)",
    "$6 = ConvTranspose<strides=[$4]>($0, $1)",
    "$6 = Resize($0, \"\", \"\", $2)",
    "$6, $6b = Split<axis=$5, num_outputs=2>($0)",
    "$6, $6b = TopK<axis=$5>($0, $2)",
    "$6 = Reshape($0, last)",
    "$6 = com.microsoft.FusedMatMul<transA=$5>($0, $1)",
};
constexpr std::string_view kListNodes[] = {
    "$6 = Shape<start=$5>($0)",
    "$6 = Constant<value_ints=[$4]>()",
    "$6 = Add($2, $3)",
    "$6 = Sub($2, $3)",
    "$6 = Mul($2, $3)",
    "$6 = Div($2, $3)",
    "$6 = Mod($2, $3)",
    "$6 = Min($2, $3)",
    "$6 = Abs($2)",
    "$6 = Concat<axis=0>($2, $3)",
    "$6 = ReduceProd($2)",
    "$6 = Gather($2, last)",
    "$6b = Less($2, $3)  $6 = Where($6b, $3, last)",
    "$6b = Cast<to=1>($2)  $6c = Sqrt($6b)  $6 = Cast<to=7>($6c)",
};

struct Model {
  std::string text;
  // The same, but it imports only if every list has a value. After a division
  // by zero, say, there is no run, and a size is only some bound.
  std::string strict;
};

Model RandomModel(FuzzedDataProvider& input) {
  std::vector<std::string> tensors = {"x"};
  std::vector<std::string> lists = {"last", "n"};
  const auto pick = [&](const std::vector<std::string>& names) {
    return names[input.ConsumeIntegralInRange<size_t>(0, names.size() - 1)];
  };
  std::string nodes;
  for (int i = 0; i < 12 && input.remaining_bytes() > 0; ++i) {
    const bool is_list = input.ConsumeBool();
    const std::string name = absl::StrCat("v", i);
    absl::SubstituteAndAppend(&nodes,
                              is_list ? input.PickValueInArray(kListNodes)
                                      : input.PickValueInArray(kTensorNodes),
                              pick(tensors), pick(tensors), pick(lists),
                              pick(lists), input.ConsumeIntegralInRange(-2, 7),
                              input.ConsumeIntegralInRange(-2, 2), name);
    nodes += "\n";
    (is_list ? lists : tensors).push_back(name);
  }
  const std::string start =
      absl::StrCat("g (float[1,2,seq] x) => (float ", tensors.back(),
                   ") <int64[1] last = {-1}> { n = Shape<start=2>(x)\n", nodes);
  std::string probes;
  for (const std::string& list : lists) {
    absl::SubstituteAndAppend(
        &probes, "$0y = Abs($0)  $0z = ConstantOfShape($0y)\n", list);
  }
  return {start + "}", start + probes + "}"};
}

void Check(const Model& model) {
  const std::string& text = model.text;
  const auto bounded = ImportText(text, {absl::StrCat("seq<=", kMost)});
  ABSL_CHECK(!absl::IsInternal(bounded.status())) << bounded.status() << text;
  if (!bounded.ok()) return;
  for (int seq = 0; seq <= kMost; ++seq) {
    const std::string dim = absl::StrCat("seq=", seq);
    const auto exact = ImportText(text, {dim});
    for (int t = 0; exact.ok() && t < exact->tensors.size(); ++t) {
      if (exact->tensors[t].size <= bounded->tensors[t].size) continue;
      ABSL_CHECK(!ImportText(model.strict, {dim}).ok())
          << exact->tensors[t].name << " outgrows its bound at " << seq
          << " in " << text;
    }
  }
  const auto plan = PlanModel(
      *bounded, {.alignment = 4,
                 .solve = {.time_limit = absl::ZeroDuration(), .threads = 1}});
  if (!plan.ok() && plan.status().message().contains("2^58")) return;
  ABSL_CHECK_OK(plan) << text;
  ABSL_CHECK_OK(VerifyModelPlan(*bounded, SaveModelPlan(*plan))) << text;
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  tensorstow::Check(tensorstow::RandomModel(input));
  return 0;
}
