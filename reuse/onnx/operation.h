// One node with what is known of its inputs, as the rules for shapes and values
// see it. It keeps protobuf out of those rules.

#ifndef TENSORSTOW_REUSE_ONNX_OPERATION_H_
#define TENSORSTOW_REUSE_ONNX_OPERATION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorstow/reuse/onnx/expr.h"
#include "tensorstow/reuse/onnx/tensor_info.h"

namespace onnx {
class NodeProto;
}  // namespace onnx

namespace tensorstow::onnx_import {

// Asking for what the node lacks sets `error` and gives a harmless answer, so
// that a rule reads like the operator's definition.
struct Operation {
  bool Has(size_t input) const {
    return input < inputs.size() && inputs[input] != nullptr;
  }
  const TensorInfo& Input(size_t input);
  const Shape& ShapeOf(size_t input) { return *Input(input).shape; }
  int Rank(size_t input) { return ShapeOf(input).size(); }
  Expr Dim(size_t input, int64_t axis);  // A negative axis counts from the end.
  // The axis from 0, or nothing if it is out of range.
  std::optional<int> Axis(int64_t axis, int rank);

  std::optional<int64_t> Int(std::string_view attribute) const;
  std::optional<std::vector<int64_t>> Ints(std::string_view attribute) const;
  std::string_view Text(std::string_view attribute) const;
  std::optional<TensorInfo> Tensor(std::string_view attribute) const;

  // A list that is an attribute in older opsets and an input in newer ones. It
  // is empty if the node has neither, and nothing if its values are not known.
  std::optional<std::vector<Expr>> List(size_t input,
                                        std::string_view attribute = {}) const;
  std::optional<std::vector<int64_t>> ExactList(
      size_t input, std::string_view attribute = {}) const;

  // Does nothing if the node has no such output.
  void Set(size_t output, int element_type, Shape shape);
  void Fail(std::string_view cause);

  const onnx::NodeProto& node;
  std::string_view type;
  bool standard = false;   // It is in ONNX's own domain.
  bool microsoft = false;  // It is in ONNX Runtime's.
  int opset = 0;
  Symbols& symbols;
  std::vector<const TensorInfo*> inputs = {};  // Null where left out.
  std::vector<TensorInfo> outputs = {};
  // If the outputs' unsettled dimensions depend on data: the most they can be.
  std::optional<Expr> ceiling = {};
  std::string error = {};
};

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_OPERATION_H_
