#include "tensorstow/reuse/onnx/element_type.h"

#include <algorithm>
#include <iterator>

namespace tensorstow::onnx_import {
namespace {

using enum ElementType::Kind;

constexpr ElementType kTypes[] = {{"unknown"},
                                  {"float32", 32, kReal},
                                  {"uint8", 8, kUnsigned},
                                  {"int8", 8, kSigned},
                                  {"uint16", 16, kUnsigned},
                                  {"int16", 16, kSigned},
                                  {"int32", 32, kSigned},
                                  {"int64", 64, kSigned},
                                  {"string"},
                                  {"bool", 8, kUnsigned},
                                  {"float16", 16},
                                  {"float64", 64, kReal},
                                  {"uint32", 32, kUnsigned},
                                  {"uint64", 64},
                                  {"complex64", 64},
                                  {"complex128", 128},
                                  {"bfloat16", 16},
                                  {"float8e4m3fn", 8},
                                  {"float8e4m3fnuz", 8},
                                  {"float8e5m2", 8},
                                  {"float8e5m2fnuz", 8},
                                  {"uint4", 4},
                                  {"int4", 4},
                                  {"float4e2m1", 4},
                                  {"float8e8m0", 8},
                                  {"uint2", 2},
                                  {"int2", 2}};

}  // namespace

const ElementType& TypeNumbered(int64_t number) {
  return kTypes[number >= 0 && number < std::size(kTypes) ? number : 0];
}

std::optional<int> TypeNamed(std::string_view name) {
  const auto found = std::ranges::find(kTypes, name, &ElementType::name);
  if (found == std::end(kTypes) || found->bits == 0) return std::nullopt;
  return found - std::begin(kTypes);
}

}  // namespace tensorstow::onnx_import
