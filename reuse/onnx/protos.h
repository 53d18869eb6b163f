// Reads tensors and attributes out of ONNX's messages.

#ifndef TENSORSTOW_REUSE_ONNX_PROTOS_H_
#define TENSORSTOW_REUSE_ONNX_PROTOS_H_

#include <string_view>

#include "onnx/onnx_pb.h"
#include "tensorstow/reuse/onnx/tensor_info.h"

namespace tensorstow::onnx_import {

const onnx::AttributeProto* FindAttribute(const onnx::NodeProto& node,
                                          std::string_view name);

// Its type and shape, and its values if they are few and present.
TensorInfo ReadTensor(const onnx::TensorProto& tensor);
TensorInfo ReadTensor(const onnx::SparseTensorProto& tensor);
// The tensor that a Constant makes of the attribute.
TensorInfo ReadAttribute(const onnx::AttributeProto& attribute);

// `info` with the upper bound of each of its values, which it must have.
onnx::TensorProto WriteTensor(const TensorInfo& info);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_PROTOS_H_
