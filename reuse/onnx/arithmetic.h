// ONNX's element-wise operators, on numbers that may be known only in bounds.

#ifndef TENSORSTOW_REUSE_ONNX_ARITHMETIC_H_
#define TENSORSTOW_REUSE_ONNX_ARITHMETIC_H_

#include <optional>
#include <string_view>

#include "tensorstow/reuse/onnx/expr.h"
#include "tensorstow/reuse/onnx/tensor_info.h"

namespace tensorstow::onnx_import {

// Computes results of one element type. Each call gives nothing if the operator
// is not one of its kind, or the result is not known.
class Arithmetic {
 public:
  Arithmetic(int result_type, Symbols& symbols)
      : type_(result_type), symbols_(symbols) {}

  std::optional<Number> Unary(std::string_view op, const Number& a) const;
  // "FMod" stands for Mod with fmod=1.
  std::optional<Number> Binary(std::string_view op, const Number& a,
                               const Number& b) const;
  Number Select(const Number& condition, const Number& a,
                const Number& b) const;
  std::optional<Number> Cast(const Number& a) const;

 private:
  std::optional<Number> Compare(std::string_view op, const Number& a,
                                const Number& b) const;
  std::optional<Number> OnWholes(std::string_view op, const Expr& a,
                                 const Expr& b) const;
  std::optional<Number> OnReals(std::string_view op, const Number& a,
                                const Number& b) const;
  Number Truth(bool always, bool never) const;
  Number Round(const Number& a, double (*round)(double)) const;

  int type_;
  Symbols& symbols_;
};

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_ARITHMETIC_H_
