// Any bytes as a model: an error, or a plan that verifies.

#include <string_view>

#include "absl/log/absl_check.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/onnx/import.h"
#include "tensorstow/reuse/onnx/onnx_plan.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const tensorstow::ModelDims dims = {
      .ranges = {{"batch", {2, 2}}, {"seq", {0, 5}}, {"steps", {0, 3}}},
      .worst_case = true};
  const auto model = tensorstow::ImportOnnx({data, size}, dims);
  if (!model.ok()) return 0;
  const auto plan = tensorstow::PlanModel(
      *model, {.solve = {.time_limit = absl::ZeroDuration(), .threads = 1}});
  ABSL_CHECK(!absl::IsInternal(plan.status())) << plan.status();
  return 0;
}
