#include "tensorstow/reuse/onnx/lowered_model.h"

#include <algorithm>
#include <ranges>

namespace tensorstow {

ModelBytes CountBytes(const LoweredModel& model) {
  const auto is_constant = [&](int t) {
    return model.tensors[t].space == TensorSpace::kConstant;
  };
  std::vector<bool> kept(model.tensors.size());
  for (const ModelStep& step : std::views::reverse(model.steps)) {
    if (step.outputs.empty() ||
        !std::ranges::all_of(step.outputs, is_constant)) {
      for (const int t : step.inputs) kept[t] = true;
    } else if (step.reuse == ModelStep::Reuse::kView && kept[step.outputs[0]]) {
      kept[step.outputs[0]] = false;
      kept[step.candidates[0].tensor] = true;
    }
  }
  ModelBytes bytes;
  for (int t = 0; t < model.tensors.size(); ++t) {
    const ModelTensor& tensor = model.tensors[t];
    if (tensor.space == TensorSpace::kInput) bytes.inputs += tensor.size;
    if (tensor.space == TensorSpace::kOutput) bytes.outputs += tensor.size;
    if (!is_constant(t)) continue;
    if (tensor.stored) {
      bytes.weights += tensor.size;
    } else if (kept[t]) {
      bytes.derived_constants += tensor.size;
    }
  }
  return bytes;
}

}  // namespace tensorstow
