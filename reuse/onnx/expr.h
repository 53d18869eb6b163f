// Whole numbers that may be known only within bounds: polynomials over symbols
// that each have a range. Two equal Exprs are equal in every run, and lo() and
// hi() hold in every run.

#ifndef TENSORSTOW_REUSE_ONNX_EXPR_H_
#define TENSORSTOW_REUSE_ONNX_EXPR_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace tensorstow::onnx_import {

// Arithmetic saturates here and at its negative, which stand for "no bound".
inline constexpr int64_t kInfinite = std::numeric_limits<int64_t>::max();

int64_t SaturatingAdd(int64_t a, int64_t b);
int64_t SaturatingMultiply(int64_t a, int64_t b);

class Symbols;

struct Symbol {
  Symbols* table = nullptr;
  int id = 0;
  int64_t lo = 0;
  int64_t hi = 0;
  std::string_view cause;  // What the user could bound, if it has no bounds.
};

class Expr {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): numbers are expressions.
  Expr(int64_t value = 0) : constant_(std::max(value, -kInfinite)) {}
  explicit Expr(const Symbol& symbol) : terms_{{1, {&symbol}}} {}

  std::optional<int64_t> exact() const {
    return terms_.empty() ? std::optional(constant_) : std::nullopt;
  }
  int64_t lo() const { return Range().first; }
  int64_t hi() const { return Range().second; }
  // The cause of a symbol in it that lacks a bound, if any.
  std::string_view cause() const;
  std::string Key() const;  // Equal for equal expressions only.

  friend bool operator==(const Expr&, const Expr&) = default;
  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& a, const Expr& b) { return a + b * -1; }

  // a / b, if that is a polynomial.
  friend std::optional<Expr> DivideExactly(const Expr& a, const Expr& b);
  // What `function` makes of a and b, one of which is not exact: some number in
  // [lo, hi], and the same one each time.
  static Expr Opaque(std::string_view function, const Expr& a, const Expr& b,
                     int64_t lo, int64_t hi);

 private:
  struct Term {
    int64_t coefficient = 0;
    absl::InlinedVector<const Symbol*, 2> factors;  // By id.
    bool operator==(const Term&) const = default;
  };

  std::pair<int64_t, int64_t> Range() const;
  Term Leading() const;
  bool Add(const Term& term);  // False if it has grown too large.

  int64_t constant_ = 0;
  std::vector<Term> terms_;  // By degree, then by factors.
};

// Rounds toward zero. Runs in which b is 0 are left out.
Expr Divide(const Expr& a, const Expr& b);
Expr DivideUp(const Expr& a, const Expr& b);  // For a >= 0 and b > 0.
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);
Expr Either(const Expr& a, const Expr& b, Symbols& symbols);

// Owns symbols, so it must outlive the expressions made from them.
class Symbols {
 public:
  Symbols() = default;
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  // A new unknown, or a number if its bounds meet.
  Expr Fresh(int64_t lo, int64_t hi, std::string_view cause = {});
  // The same unknown for the same key.
  Expr Keyed(const std::string& key, int64_t lo, int64_t hi,
             std::string_view cause = {});

 private:
  std::deque<Symbol> symbols_;
  std::deque<std::string> causes_;
  absl::flat_hash_map<std::string, Expr> keyed_;
};

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_EXPR_H_
