#include "tensorstow/reuse/onnx/protos.h"

#include <bit>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow::onnx_import {
namespace {

static_assert(std::endian::native == std::endian::little, "as raw_data is");

template <typename List>
void SetValues(const List& list, TensorInfo& info) {
  if (info.ValueCount() != static_cast<int64_t>(list.size())) return;
  info.values.emplace();
  for (const auto value : list) {
    if constexpr (std::is_floating_point_v<decltype(value)>) {
      info.values->push_back(Number::Real(value, value));
    } else {
      info.values->emplace_back(Expr(value));
    }
  }
}

template <typename T, typename Field>
void SetValues(const onnx::TensorProto& tensor, const Field& field,
               TensorInfo& info) {
  const std::string& raw = tensor.raw_data();
  if (raw.size() < sizeof(T)) return SetValues(field, info);
  std::vector<T> list(raw.size() / sizeof(T));
  std::memcpy(list.data(), raw.data(), list.size() * sizeof(T));
  SetValues(list, info);
}

template <typename List>
TensorInfo Listed(int type, Shape shape, const List& list) {
  TensorInfo info = {.type = type, .shape = std::move(shape)};
  SetValues(list, info);
  return info;
}

}  // namespace

const onnx::AttributeProto* FindAttribute(const onnx::NodeProto& node,
                                          std::string_view name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

TensorInfo ReadTensor(const onnx::TensorProto& tensor) {
  TensorInfo info = {
      .type = tensor.data_type(),
      .shape = Shape(tensor.dims().begin(), tensor.dims().end())};
  if (!info.ValueCount()) return info;
  switch (tensor.data_type()) {
    case onnx::TensorProto::FLOAT:
      SetValues<float>(tensor, tensor.float_data(), info);
      break;
    case onnx::TensorProto::DOUBLE:
      SetValues<double>(tensor, tensor.double_data(), info);
      break;
    case onnx::TensorProto::INT64:
      SetValues<int64_t>(tensor, tensor.int64_data(), info);
      break;
    case onnx::TensorProto::INT32:
      SetValues<int32_t>(tensor, tensor.int32_data(), info);
      break;
    case onnx::TensorProto::BOOL:
    case onnx::TensorProto::UINT8:
      SetValues<uint8_t>(tensor, tensor.int32_data(), info);
      break;
    default:
      break;
  }
  return info;
}

TensorInfo ReadTensor(const onnx::SparseTensorProto& tensor) {
  return {.type = tensor.values().data_type(),
          .shape = Shape(tensor.dims().begin(), tensor.dims().end())};
}

TensorInfo ReadAttribute(const onnx::AttributeProto& attribute) {
  switch (attribute.type()) {
    case onnx::AttributeProto::TENSOR:
      return ReadTensor(attribute.t());
    case onnx::AttributeProto::SPARSE_TENSOR:
      return ReadTensor(attribute.sparse_tensor());
    case onnx::AttributeProto::INT:
      return Listed(kInt64, {}, std::vector{attribute.i()});
    case onnx::AttributeProto::FLOAT:
      return Listed(kFloat32, {}, std::vector{attribute.f()});
    case onnx::AttributeProto::INTS:
      return Listed(kInt64, {attribute.ints_size()}, attribute.ints());
    case onnx::AttributeProto::FLOATS:
      return Listed(kFloat32, {attribute.floats_size()}, attribute.floats());
    default:
      return {};
  }
}

onnx::TensorProto WriteTensor(const TensorInfo& info) {
  onnx::TensorProto tensor;
  tensor.set_data_type(info.type);
  for (const Expr& dim : *info.shape) tensor.add_dims(dim.hi());
  for (const Number& number : *info.values) {
    if (info.type == kFloat32) {
      tensor.add_float_data(static_cast<float>(number.hi()));
    } else if (info.type == kFloat64) {
      tensor.add_double_data(number.hi());
    } else if (info.type == kInt64) {
      tensor.add_int64_data(number.whole()->hi());
    } else {
      tensor.add_int32_data(static_cast<int32_t>(number.whole()->hi()));
    }
  }
  return tensor;
}

}  // namespace tensorstow::onnx_import
