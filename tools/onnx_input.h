// An ONNX model, as an input of `plan` and `verify`.

#ifndef TENSORSTOW_TOOLS_ONNX_INPUT_H_
#define TENSORSTOW_TOOLS_ONNX_INPUT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "tensorstow/tools/input.h"

namespace tensorstow {

absl::StatusOr<std::unique_ptr<Input>> OpenOnnxInput(
    const InputOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_ONNX_INPUT_H_
