// Shape arithmetic that several operators share.

#ifndef TENSORSTOW_REUSE_ONNX_SHAPE_MATH_H_
#define TENSORSTOW_REUSE_ONNX_SHAPE_MATH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tensorstow/reuse/onnx/operation.h"
#include "tensorstow/reuse/onnx/tensor_info.h"

namespace tensorstow::onnx_import {

Shape Broadcast(Operation& op, const Shape& a, const Shape& b);
Shape MatMulShape(Operation& op, Shape a, Shape b);

// The result of sliding the node's window over a channels-first `input`.
// `kernel` is empty for pooling, and otherwise the weights' shape.
Shape WindowShape(Operation& op, const Shape& input, const Shape& kernel);

// What a Slice takes along each axis of its input, if that is known.
struct AxisSlice {
  Expr start;
  int64_t step = 1;
  Expr length;
};
std::optional<std::vector<AxisSlice>> Slices(Operation& op);

// What a Pad adds before each axis, then after each, if that is known.
std::optional<std::vector<Expr>> Pads(Operation& op);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_SHAPE_MATH_H_
