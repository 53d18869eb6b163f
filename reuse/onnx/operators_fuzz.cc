// Any operator on any operands, with branches, loops and functions around it:
// an error, or a plan that verifies. Random bytes seldom get this far.

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "absl/time/time.h"
#include "onnx/defs/schema.h"
#include "tensorstow/reuse/graph/plan_csv.h"
#include "tensorstow/reuse/onnx/onnx_plan.h"
#include "tensorstow/reuse/onnx/testing.h"

namespace tensorstow {
namespace {

using Names = std::vector<std::string>;

// One of ONNX Runtime's operators for each of our rules.
constexpr std::string_view kFused =
    "Attention BiasSplitGelu DequantizeLinear DynamicQuantizeLSTM "
    "EmbedLayerNormalization FusedConv FusedGemm FusedMatMul "
    "GatherBlockQuantized Gelu GroupQueryAttention MatMulIntegerToFloat "
    "MatMulNBits MultiHeadAttention NhwcConv NhwcMaxPool QAttention QGemm "
    "QLinearAdd QLinearConcat QLinearConv QLinearGlobalAveragePool "
    "QuantizeLinear SkipGroupNorm SkipLayerNormalization";
constexpr std::string_view kFusedNumbers =
    "K N axis bits channels_last gather_axis hidden_size kv_num_heads "
    "num_heads past_present_share_buffer transA transB transBatchA";
constexpr std::string_view kFusedLists =
    "kernel_shape pads qkv_hidden_sizes strides";
constexpr std::string_view kTexts =
    "NOTSET SAME_UPPER VALID bidirectional constant ij,jk not_larger stretch";

const std::vector<const onnx::OpSchema*>& Schemas() {
  static const absl::NoDestructor kSchemas([] {
    std::vector<const onnx::OpSchema*> schemas;
    for (const auto& any : onnx::OpSchemaRegistry::get_all_schemas()) {
      if (const auto* schema = onnx::OpSchemaRegistry::Schema(any.Name(), 21))
        schemas.push_back(schema);
    }
    std::ranges::sort(schemas, {}, &onnx::OpSchema::Name);
    return schemas;
  }());
  return *kSchemas;
}

class Writer {
 public:
  explicit Writer(FuzzedDataProvider& input) : input_(input) {}

  std::string Model() {
    Names known = {"x"};
    const std::string nodes = Nodes(known, /*depth=*/0);
    return absl::Substitute("g ($0) => ($1) {\n$2}\n$3", inputs_, known.back(),
                            nodes, functions_);
  }

 private:
  int Draw(int least, int most) {
    return input_.ConsumeIntegralInRange(least, most);
  }
  std::string Pick(const Names& names) {
    return names[names.size() - 1 - Draw(0, names.size() - 1)];
  }
  std::string Word(std::string_view words) {
    return Pick(absl::StrSplit(words, ' '));
  }
  std::string Fresh() { return absl::StrCat("v", made_++); }
  std::string Number() { return Word("-3 -2 -1 0 8 5 4 3 2 1"); }
  static std::string List(int count, const auto& item) {
    Names items(count);
    for (std::string& text : items) text = item();
    return absl::StrJoin(items, ",");
  }
  std::string Numbers(std::string_view suffix = "") {
    const auto item = [&] { return absl::StrCat(Number(), suffix); };
    return absl::StrCat("[", List(Draw(1, 4), item), "]");
  }

  // Adds to `nodes` whatever makes the operand.
  std::string Operand(const Names& known, std::string& nodes) {
    const int kind = Draw(0, 9);
    if (kind < 2) return Pick(known);
    if (kind == 2) return "\"\"";
    const std::string name = Fresh();
    if (kind < 5 && !in_function_) {
      const auto dim = [&] { return Word("0 1 seq 6 4 3 2"); };
      const std::string type = Word("bool uint8 int32 int64 float float");
      const int rank = Draw(0, 5);
      absl::StrAppend(&inputs_, ", ", type,
                      rank == 0 ? " " : "[" + List(rank, dim) + "] ", name);
      return name;
    }
    const std::string source =
        kind <= 5   ? "Constant<value_int=" + Number() + ">()"
        : kind == 6 ? "Constant<value_floats=" + Numbers(".5") + ">()"
        : kind == 7 ? "Shape(" + Pick(known) + ")"
                    : "Constant<value_ints=" + Numbers() + ">()";
    absl::StrAppend(&nodes, name, " = ", source, "\n");
    return name;
  }

  struct Call {
    std::string type;
    Names attributes;
    int inputs = 0;
    int outputs = 1;
  };

  Call Standard() {
    const onnx::OpSchema& schema = *Schemas()[Draw(0, Schemas().size() - 1)];
    Call call = {.type = schema.Name()};
    for (const auto& [name, attribute] : schema.attributes()) {
      if (!attribute.required && !input_.ConsumeBool()) continue;
      using Proto = onnx::AttributeProto;
      const auto type = attribute.type;
      call.attributes.push_back(
          absl::StrCat(name, "=",
                       type == Proto::INTS     ? Numbers()
                       : type == Proto::FLOATS ? Numbers(".5")
                       : type == Proto::FLOAT  ? Number() + ".5"
                       : type == Proto::STRING ? "\"" + Word(kTexts) + "\""
                       : type == Proto::TENSOR ? "int64[1] {" + Number() + "}"
                                               : Number()));
    }
    call.inputs = Draw(schema.min_input(), std::min(schema.max_input(), 9));
    call.outputs = Draw(schema.min_output(), std::min(schema.max_output(), 4));
    return call;
  }

  Call Fused() {
    Call call = {"com.microsoft." + Word(kFused), {}, Draw(1, 9), Draw(1, 4)};
    while (input_.ConsumeBool()) {
      const bool list = Draw(0, 3) == 3;
      const std::string name = Word(list ? kFusedLists : kFusedNumbers);
      call.attributes.push_back(name + "=" + (list ? Numbers() : Number()));
    }
    return call;
  }

  // `takes` are its inputs, and `passes` come before the outputs that it picks.
  std::string Subgraph(Names known, const Names& takes, std::string_view passes,
                       int outputs, int depth) {
    known.append_range(takes);
    const std::string nodes = Nodes(known, depth + 1);
    const std::string gives = List(outputs, [&] { return Pick(known); });
    return absl::Substitute(" ($0) => ($1$2) {\n$3}", absl::StrJoin(takes, ","),
                            passes, gives, nodes);
  }

  Call Nested(const Names& known, int depth) {
    const int outputs = Draw(1, 2);
    const Names takes = {Fresh(), Fresh(), Fresh()};
    const Names two = {takes[0], takes[1]};
    switch (Draw(0, 3)) {
      case 0:
        return {"If",
                {"then_branch = a" + Subgraph(known, {}, "", outputs, depth),
                 "else_branch = b" + Subgraph(known, {}, "", outputs, depth)},
                1,
                outputs};
      case 1:
        return {"Loop",
                {"body = b" +
                 Subgraph(known, takes, takes[1] + ",", outputs, depth)},
                3,
                outputs};
      case 2:
        return {"Scan",
                {"num_scan_inputs=1", "scan_output_axes=" + Numbers(),
                 "body = b" + Subgraph(known, two, "", outputs, depth)},
                2,
                outputs};
      default:
        const bool outer = std::exchange(in_function_, true);
        const std::string body = Subgraph({}, two, "", outputs, depth);
        in_function_ = outer;
        absl::StrAppend(&functions_,
                        R"(<domain: "local", opset_import: ["": 21]> )",
                        takes[2], body, "\n");
        return {"local." + takes[2], {}, 2, outputs};
    }
  }

  std::string Nodes(Names& known, int depth) {
    std::string nodes;
    for (int left = Draw(1, 6); left > 0 && made_ < 100; --left) {
      const int kind = Draw(0, depth < 2 ? 7 : 5);
      const Call call = kind < 5    ? Standard()
                        : kind == 5 ? Fused()
                                    : Nested(known, depth);
      const std::string operands =
          List(call.inputs, [&] { return Operand(known, nodes); });
      const std::string results =
          List(call.outputs, [&] { return known.emplace_back(Fresh()); });
      const std::string attributes = absl::StrJoin(call.attributes, ", ");
      absl::SubstituteAndAppend(
          &nodes, "$0 = $1$2($3)\n", results, call.type,
          attributes.empty() ? "" : "<" + attributes + ">", operands);
      if (input_.remaining_bytes() == 0) break;
    }
    return nodes;
  }

  FuzzedDataProvider& input_;
  std::string inputs_ = "float[2,seq,4] x";
  std::string functions_;
  bool in_function_ = false;  // Where the model's inputs are out of sight.
  int made_ = 0;
};

void Fuzz(FuzzedDataProvider& input) {
  const std::string seq = input.ConsumeBool() ? "seq<=6" : "seq=4";
  const std::string text = Writer(input).Model();
  const auto model = ImportText(text, {seq, "*=max"});
  ABSL_CHECK(!absl::IsInternal(model.status())) << model.status() << text;
  if (!model.ok()) return;
  const auto plan = PlanModel(
      *model, {.solve = {.time_limit = absl::ZeroDuration(), .threads = 1}});
  ABSL_CHECK(!absl::IsInternal(plan.status())) << plan.status() << text;
  if (!plan.ok()) return;
  ABSL_CHECK_OK(VerifyModelPlan(*model, SaveModelPlan(*plan))) << text;
  const std::string table = SavePlanCsv(plan->graph, plan->solution).value();
  ABSL_CHECK_OK(VerifyModelPlanCsv(*model, table)) << text;
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  tensorstow::Fuzz(input);
  return 0;
}
