// Small models for tests, in ONNX's text syntax.

#ifndef TENSORSTOW_REUSE_ONNX_TESTING_H_
#define TENSORSTOW_REUSE_ONNX_TESTING_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/onnx/lowered_model.h"

namespace tensorstow {

// `text` is a graph and any functions, for opset 21 and the domains
// com.microsoft and local.
absl::StatusOr<std::string> ModelFromText(std::string_view text);

absl::StatusOr<LoweredModel> ImportText(
    std::string_view text, const std::vector<std::string>& dims = {});

// -1 if there is none.
int TensorNamed(const LoweredModel& model, std::string_view name);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_TESTING_H_
