#include "tensorstow/tools/onnx_input.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/graph/plan_csv.h"
#include "tensorstow/reuse/onnx/import.h"
#include "tensorstow/reuse/onnx/onnx_plan.h"
#include "tensorstow/tools/graph_input_common.h"

namespace tensorstow {
namespace {

class OnnxInput : public Input {
 public:
  OnnxInput(LoweredModel model, InputOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  absl::StatusOr<PlannedArena> Solve(const SolveOptions& options) override {
    ModelPlanOptions wanted = {.capacity = options_.capacity,
                               .in_place = !options_.no_in_place,
                               .reorder = !options_.keep_order,
                               .solve = options};
    wanted.alignment = options_.alignment.value_or(wanted.alignment);
    ABSL_ASSIGN_OR_RETURN(plan_, PlanModel(model_, wanted));
    return ArenaOf(plan_.solution);
  }

  void Describe(Report& report) const override {
    const ModelBytes bytes = CountBytes(model_);
    const auto add = [&](const char* label, const char* key, int64_t size,
                         std::string_view note = {}) {
      report.rows.emplace_back(label, absl::StrCat(FormatSize(size), note));
      report.json[key] = size;
    };
    add("weights", "weight_bytes", bytes.weights);
    add("other constants", "derived_constant_bytes", bytes.derived_constants);
    add("inputs", "input_bytes", bytes.inputs);
    add("outputs", "output_bytes", bytes.outputs);
    add("total", "total_bytes",
        bytes.Total() + plan_.solution.plan.ArenaBytes(),
        ", and the kernels' own workspaces");
    DescribeGraphPlan(plan_.graph, plan_.solution, report);
    const bool reordered = plan_.node_order != model_.order;
    report.rows.emplace_back(
        "nodes",
        absl::StrCat(FormatCount(model_.order.size()),
                     reordered ? ", reordered" : ", in the file's order"));
    report.json["nodes"] = model_.order.size();
    report.json["reordered"] = reordered;
  }

  PictureOptions Labels() const override {
    return GraphLabels(plan_.graph, plan_.solution);
  }

  absl::StatusOr<std::string> Format(PlanFormat format) const override {
    return format == PlanFormat::kCsv ? SavePlanCsv(plan_.graph, plan_.solution)
                                      : SaveModelPlan(plan_);
  }

  absl::StatusOr<int64_t> Verify(std::string_view contents,
                                 PlanFormat format) override {
    const auto verify =
        format == PlanFormat::kCsv ? VerifyModelPlanCsv : VerifyModelPlan;
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes,
                          verify(model_, contents, options_.alignment));
    if (bytes <= options_.capacity.value_or(bytes)) return bytes;
    return absl::FailedPreconditionError(absl::StrCat(
        "the arena of ", FormatSize(bytes), " is above the capacity"));
  }

 private:
  LoweredModel model_;
  InputOptions options_;
  ModelPlan plan_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> OpenOnnxInput(
    const InputOptions& options) {
  absl::StatusOr<LoweredModel> model =
      ImportOnnxFile(options.path, options.dims);
  if (!model.ok()) return InFile(options.path, model.status());
  return std::make_unique<OnnxInput>(*std::move(model), options);
}

}  // namespace tensorstow
