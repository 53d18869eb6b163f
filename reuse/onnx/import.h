// Reads an ONNX model and sizes every tensor in it.

#ifndef TENSORSTOW_REUSE_ONNX_IMPORT_H_
#define TENSORSTOW_REUSE_ONNX_IMPORT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/onnx/dims.h"
#include "tensorstow/reuse/onnx/lowered_model.h"

namespace tensorstow {

// The weights are never read, and may be absent. No size is guessed: if one
// depends on data or on an unknown operator, the error names the tensor and
// says what `dims` needs. Thread-safe.
absl::StatusOr<LoweredModel> ImportOnnxFile(const std::string& path,
                                            const ModelDims& dims = {});

// The same, for a file's bytes in memory.
absl::StatusOr<LoweredModel> ImportOnnx(std::string_view bytes,
                                        const ModelDims& dims = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_IMPORT_H_
