#include "tensorstow/reuse/onnx/operation.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "onnx/onnx_pb.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/protos.h"

namespace tensorstow::onnx_import {

const TensorInfo& Operation::Input(size_t input) {
  if (Has(input)) return *inputs[input];
  Fail(absl::StrCat("it lacks input ", input));
  static const absl::NoDestructor<TensorInfo> kScalar(
      TensorInfo{.type = kFloat32, .shape = Shape()});
  return *kScalar;
}

Expr Operation::Dim(size_t input, int64_t axis) {
  const std::optional<int> index = Axis(axis, Rank(input));
  return index ? ShapeOf(input)[*index] : 0;
}

std::optional<int> Operation::Axis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  Fail(absl::StrCat("a tensor of rank ", rank, " has no axis ", axis));
  return std::nullopt;
}

std::optional<int64_t> Operation::Int(std::string_view attribute) const {
  const onnx::AttributeProto* found = FindAttribute(node, attribute);
  return found ? Expr(found->i()).exact() : std::nullopt;
}

std::optional<std::vector<int64_t>> Operation::Ints(
    std::string_view attribute) const {
  const onnx::AttributeProto* found = FindAttribute(node, attribute);
  if (found == nullptr) return std::nullopt;
  return std::vector<int64_t>(found->ints().begin(), found->ints().end());
}

std::string_view Operation::Text(std::string_view attribute) const {
  const onnx::AttributeProto* found = FindAttribute(node, attribute);
  return found ? found->s() : std::string_view();
}

std::optional<TensorInfo> Operation::Tensor(std::string_view attribute) const {
  const onnx::AttributeProto* found = FindAttribute(node, attribute);
  return found ? std::optional(ReadAttribute(*found)) : std::nullopt;
}

std::optional<std::vector<Expr>> Operation::List(
    size_t input, std::string_view attribute) const {
  std::vector<Expr> list;
  if (Has(input)) {
    if (!inputs[input]->values) return std::nullopt;
    for (const Number& number : *inputs[input]->values) {
      if (!number.whole()) return std::nullopt;
      list.push_back(*number.whole());
    }
  } else if (const auto ints = Ints(attribute)) {
    list.assign(ints->begin(), ints->end());
  }
  return list;
}

std::optional<std::vector<int64_t>> Operation::ExactList(
    size_t input, std::string_view attribute) const {
  const std::optional<std::vector<Expr>> list = List(input, attribute);
  if (!list) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Expr& item : *list) {
    if (!item.exact()) return std::nullopt;
    numbers.push_back(*item.exact());
  }
  return numbers;
}

void Operation::Set(size_t output, int element_type, Shape shape) {
  if (output >= outputs.size()) return;
  outputs[output] = {.type = element_type, .shape = std::move(shape)};
}

void Operation::Fail(std::string_view cause) {
  if (error.empty()) error = cause;
}

}  // namespace tensorstow::onnx_import
