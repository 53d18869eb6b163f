#include "tensorstow/reuse/onnx/testing.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "onnx/defs/parser.h"
#include "tensorstow/reuse/onnx/import.h"

namespace tensorstow {

absl::StatusOr<std::string> ModelFromText(std::string_view text) {
  const std::string whole = absl::StrCat(
      R"(<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1, "local": 1]>)",
      text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser(whole.c_str()).Parse(model);
  if (!status.IsOK()) return absl::InternalError(status.ErrorMessage());
  return model.SerializeAsString();
}

absl::StatusOr<LoweredModel> ImportText(std::string_view text,
                                        const std::vector<std::string>& dims) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ModelFromText(text));
  ModelDims given;
  for (const std::string& dim : dims) ABSL_RETURN_IF_ERROR(given.Add(dim));
  return ImportOnnx(bytes, given);
}

int TensorNamed(const LoweredModel& model, std::string_view name) {
  const auto found = std::ranges::find(model.tensors, name, &ModelTensor::name);
  return found == model.tensors.end() ? -1 : found - model.tensors.begin();
}

}  // namespace tensorstow
