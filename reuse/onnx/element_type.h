// ONNX's element types, by their numbers in TensorProto.DataType.

#ifndef TENSORSTOW_REUSE_ONNX_ELEMENT_TYPE_H_
#define TENSORSTOW_REUSE_ONNX_ELEMENT_TYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace tensorstow::onnx_import {

inline constexpr int kFloat32 = 1;
inline constexpr int kUint8 = 2;
inline constexpr int kInt32 = 6;
inline constexpr int kInt64 = 7;
inline constexpr int kBool = 9;
inline constexpr int kFloat64 = 11;

struct ElementType {
  enum Kind { kOther, kSigned, kUnsigned, kReal };

  std::string_view name;
  int bits = 0;        // 0 if it has no fixed size.
  Kind kind = kOther;  // Values of kOther are never evaluated.

  bool whole() const { return kind == kSigned || kind == kUnsigned; }
};

const ElementType& TypeNumbered(int64_t number);
std::optional<int> TypeNamed(std::string_view name);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_ELEMENT_TYPE_H_
