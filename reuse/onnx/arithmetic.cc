#include "tensorstow/reuse/onnx/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow::onnx_import {
namespace {

int64_t ToWhole(double value) {
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  return value < 0 ? -kInfinite : kInfinite;
}

Expr Remainder(const Expr& a, const Expr& b, bool sign_of_divisor) {
  if (a.exact() && b.exact()) {
    const int64_t rest = *a.exact() % *b.exact();
    const bool wraps =
        sign_of_divisor && rest != 0 && (rest < 0) != (b.hi() < 0);
    return wraps ? rest + b.hi() : rest;
  }
  if (DivideExactly(a, b)) return 0;
  const int64_t most = std::max(std::abs(b.lo()), std::abs(b.hi()));
  const int64_t limit = most == kInfinite ? most : most - 1;
  const bool positive = (sign_of_divisor ? b : a).lo() >= 0;
  return Expr::Opaque(sign_of_divisor ? "mod" : "fmod", a, b,
                      positive ? 0 : -limit, limit);
}

}  // namespace

Number Arithmetic::Truth(bool always, bool never) const {
  return symbols_.Fresh(always ? 1 : 0, never ? 0 : 1);
}

Number Arithmetic::Round(const Number& a, double (*round)(double)) const {
  if (a.whole()) return a;
  return symbols_.Fresh(ToWhole(round(a.lo())), ToWhole(round(a.hi())));
}

std::optional<Number> Arithmetic::Cast(const Number& a) const {
  const ElementType& type = TypeNumbered(type_);
  if (type_ == kBool) {
    return Truth(a.lo() > 0 || a.hi() < 0, a.lo() == 0 && a.hi() == 0);
  }
  if (type_ == kFloat32) {
    // Not every larger whole number is a float.
    if (a.whole() && std::max(-a.lo(), a.hi()) <= 0x1p24) return a;
    if (a.whole() && a.hi() == HUGE_VAL && !a.exact()) return a;
    return Number::Real(static_cast<float>(a.lo()), static_cast<float>(a.hi()));
  }
  if (type_ == kFloat64) return a;
  Number whole = Round(a, std::trunc);
  if (type_ == kInt64 || !whole.whole()->cause().empty()) return whole;
  // A number that wraps around is left unknown.
  const bool is_signed = type.kind == ElementType::kSigned;
  const double end = std::ldexp(1, type.bits - (is_signed ? 1 : 0));
  if (whole.lo() < (is_signed ? -end : 0) || whole.hi() >= end) {
    return std::nullopt;
  }
  return whole;
}

Number Arithmetic::Select(const Number& condition, const Number& a,
                          const Number& b) const {
  if (condition.exact()) return condition.lo() != 0 ? a : b;
  if (a.whole() && b.whole()) return Either(*a.whole(), *b.whole(), symbols_);
  return Number::Real(std::min(a.lo(), b.lo()), std::max(a.hi(), b.hi()));
}

std::optional<Number> Arithmetic::Unary(std::string_view op,
                                        const Number& a) const {
  if (op == "Cast" || op == "CastLike") return Cast(a);
  if (op == "Neg") return Binary("Sub", Number(), a);
  if (op == "Not") return Binary("Sub", Expr(1), a);
  if (op == "Relu") return Binary("Max", Number(), a);
  if (op == "Reciprocal") return Binary("Div", Expr(1), a);
  if (op == "Floor") return Cast(Round(a, std::floor));
  if (op == "Ceil") return Cast(Round(a, std::ceil));
  if (op == "Round") return Cast(Round(a, std::nearbyint));
  if (op == "Sqrt")
    return Cast(Number::Real(std::sqrt(a.lo()), std::sqrt(a.hi())));
  if (op == "Sign") {
    return Cast(Round(
        a.whole() ? Number(Max(Min(*a.whole(), 1), -1))
                  : Number::Real(a.lo() > 0 ? 1 : -1, a.hi() < 0 ? -1 : 1),
        std::trunc));
  }
  if (op != "Abs") return std::nullopt;
  const std::optional<Number> negated = Unary("Neg", a);
  return negated ? Binary("Max", a, *negated) : std::nullopt;
}

std::optional<Number> Arithmetic::Compare(std::string_view op, const Number& a,
                                          const Number& b) const {
  Number excess = Number::Real(a.lo() - b.hi(), a.hi() - b.lo());
  if (a.whole() && b.whole()) excess = *a.whole() - *b.whole();
  const double lo = excess.lo();
  const double hi = excess.hi();
  if (op == "Equal") return Truth(lo == 0 && hi == 0, lo > 0 || hi < 0);
  if (op == "Less") return Truth(hi < 0, lo >= 0);
  if (op == "LessOrEqual") return Truth(hi <= 0, lo > 0);
  if (op == "Greater") return Truth(lo > 0, hi <= 0);
  if (op == "GreaterOrEqual") return Truth(lo >= 0, hi < 0);
  if (op == "And") return Binary("Min", a, b);
  if (op == "Or") return Binary("Max", a, b);
  if (op == "Xor") return Truth(lo > 0 || hi < 0, lo == 0 && hi == 0);
  return std::nullopt;
}

std::optional<Number> Arithmetic::OnWholes(std::string_view op, const Expr& a,
                                           const Expr& b) const {
  if (op == "Add" || op == "Sum") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Min") return Min(a, b);
  if (op == "Max") return Max(a, b);
  if (op == "Pow" && b.exact() && b.lo() >= 0 && b.hi() < 64) {
    return Product(Shape(b.hi(), a));
  }
  if (b == 0) return std::nullopt;
  if (op == "Mod" || op == "FMod") return Remainder(a, b, op == "Mod");
  if (op != "Div") return std::nullopt;
  if (TypeNumbered(type_).whole()) return Divide(a, b);
  return DivideExactly(a, b);
}

std::optional<Number> Arithmetic::OnReals(std::string_view op, const Number& a,
                                          const Number& b) const {
  // Each of these is monotonic in both operands, so the corners bound it.
  double (*apply)(double, double) = nullptr;
  if (op == "Add" || op == "Sum")
    apply = [](double x, double y) { return x + y; };
  if (op == "Sub") apply = [](double x, double y) { return x - y; };
  if (op == "Mul") apply = [](double x, double y) { return x * y; };
  if (op == "Min") apply = std::fmin;
  if (op == "Max") apply = std::fmax;
  if (op == "Pow" && a.lo() >= 0) apply = std::pow;
  if (op == "Div" && (b.lo() > 0 || b.hi() < 0)) {
    apply = [](double x, double y) { return x / y; };
  }
  if (apply == nullptr) return std::nullopt;
  const auto corners = {apply(a.lo(), b.lo()), apply(a.lo(), b.hi()),
                        apply(a.hi(), b.lo()), apply(a.hi(), b.hi())};
  if (std::ranges::any_of(corners, [](double x) { return std::isnan(x); })) {
    return std::nullopt;
  }
  return Number::Real(std::min(corners), std::max(corners));
}

std::optional<Number> Arithmetic::Binary(std::string_view op, const Number& a,
                                         const Number& b) const {
  std::optional<Number> result;
  if (a.whole() && b.whole()) result = OnWholes(op, *a.whole(), *b.whole());
  if (!result) result = OnReals(op, a, b);
  if (!result && type_ == kBool) return Compare(op, a, b);
  return result ? Cast(*result) : std::nullopt;
}

}  // namespace tensorstow::onnx_import
