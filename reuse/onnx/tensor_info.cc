#include "tensorstow/reuse/onnx/tensor_info.h"

#include <algorithm>
#include <cmath>

#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow::onnx_import {
namespace {

// Shapes are computed from short lists, and from even fewer real numbers.
constexpr int64_t kMaxWholeValues = 1024;
constexpr int64_t kMaxRealValues = 64;

double ToReal(int64_t bound) {
  if (std::abs(bound) != kInfinite) return static_cast<double>(bound);
  return bound < 0 ? -HUGE_VAL : HUGE_VAL;
}

}  // namespace

Number Number::Real(double lo, double hi) {
  if (lo == hi && std::abs(lo) < 0x1p53 && std::trunc(lo) == lo) {
    return Expr(static_cast<int64_t>(lo));
  }
  Number number;
  number.whole_.reset();
  const bool ordered = lo <= hi;  // Not so for NaN.
  number.lo_ = ordered ? lo : -HUGE_VAL;
  number.hi_ = ordered ? hi : HUGE_VAL;
  return number;
}

double Number::lo() const { return whole_ ? ToReal(whole_->lo()) : lo_; }
double Number::hi() const { return whole_ ? ToReal(whole_->hi()) : hi_; }

bool TensorInfo::Settled() const {
  return type != 0 && shape && !std::ranges::contains(*shape, kUnsettled);
}

bool TensorInfo::ExactShape() const {
  return shape && std::ranges::all_of(*shape, [](const Expr& dim) {
           return dim.exact().value_or(-1) >= 0;
         });
}

bool TensorInfo::ExactValues() const {
  return values && std::ranges::all_of(*values, &Number::exact);
}

std::optional<int64_t> TensorInfo::ValueCount() const {
  const ElementType& element = TypeNumbered(type);
  if (element.kind == ElementType::kOther || is_sequence || !ExactShape()) {
    return std::nullopt;
  }
  const int64_t limit = element.whole() ? kMaxWholeValues : kMaxRealValues;
  // An empty tensor's other dimensions could still be huge.
  int64_t extent = 1;
  for (const Expr& dim : *shape) {
    extent = SaturatingMultiply(extent, std::max<int64_t>(*dim.exact(), 1));
  }
  return extent <= limit ? Product(*shape).exact() : std::nullopt;
}

Expr Product(std::span<const Expr> dims) {
  Expr product = 1;
  for (const Expr& dim : dims) product = product * dim;
  return product;
}

}  // namespace tensorstow::onnx_import
