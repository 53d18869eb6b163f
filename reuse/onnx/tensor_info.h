// What is known of a tensor before the model runs.

#ifndef TENSORSTOW_REUSE_ONNX_TENSOR_INFO_H_
#define TENSORSTOW_REUSE_ONNX_TENSOR_INFO_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tensorstow/reuse/onnx/expr.h"

namespace tensorstow::onnx_import {

inline constexpr int kMaxRank = 64;

using Shape = std::vector<Expr>;

// Stands in a shape for a dimension that nothing has settled yet.
inline constexpr int64_t kUnsettled = -kInfinite;

// One element: a whole number, or else a real one within bounds.
class Number {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): whole numbers are numbers.
  Number(Expr whole = 0) : whole_(std::move(whole)) {}
  static Number Real(double lo, double hi);

  const std::optional<Expr>& whole() const { return whole_; }
  double lo() const;
  double hi() const;
  bool exact() const {
    return whole_ ? whole_->exact().has_value() : lo_ == hi_;
  }

 private:
  std::optional<Expr> whole_;
  double lo_ = 0;
  double hi_ = 0;
};

struct TensorInfo {
  int type = 0;
  // Absent while the rank is unknown. For a sequence: its length, then a shape
  // that bounds every item, or nothing more if it has never held one.
  std::optional<Shape> shape;
  bool is_sequence = false;
  // Kept for small tensors of an exact shape. Whole for an integer type.
  std::optional<std::vector<Number>> values;

  bool Settled() const;     // It has a type and every dimension.
  bool ExactShape() const;  // And none of them varies.
  bool ExactValues() const;
  // How many values it has, if its shape and type allow them to be kept.
  std::optional<int64_t> ValueCount() const;
};

Expr Product(std::span<const Expr> dims);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_TENSOR_INFO_H_
