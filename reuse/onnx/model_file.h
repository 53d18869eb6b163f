// Reads an ONNX file without its weights.

#ifndef TENSORSTOW_REUSE_ONNX_MODEL_FILE_H_
#define TENSORSTOW_REUSE_ONNX_MODEL_FILE_H_

#include <cstdint>
#include <istream>
#include <string>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace tensorstow::onnx_import {

// Seeks past the data of large tensors, so time and memory follow the graph's
// size and not the weights'. Small tensors stored beside the model are read in
// if their file is there, since shapes may be computed from them.
absl::StatusOr<onnx::ModelProto> ReadModelFile(const std::string& path);

absl::StatusOr<onnx::ModelProto> ReadModel(std::istream& stream, int64_t bytes);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_MODEL_FILE_H_
