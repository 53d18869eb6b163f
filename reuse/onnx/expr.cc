#include "tensorstow/reuse/onnx/expr.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace tensorstow::onnx_import {
namespace {

// A larger polynomial is replaced by a symbol with its bounds.
constexpr int kMaxTerms = 24;
constexpr int kMaxDegree = 8;

using Bounds = std::pair<int64_t, int64_t>;

bool IsInfinite(int64_t value) { return std::abs(value) == kInfinite; }

Bounds Sum(const Bounds& a, const Bounds& b) {
  return {std::min(a.first, b.first) == -kInfinite
              ? -kInfinite
              : SaturatingAdd(a.first, b.first),
          std::max(a.second, b.second) == kInfinite
              ? kInfinite
              : SaturatingAdd(a.second, b.second)};
}

Bounds Product(const Bounds& a, const Bounds& b) {
  return std::minmax({SaturatingMultiply(a.first, b.first),
                      SaturatingMultiply(a.first, b.second),
                      SaturatingMultiply(a.second, b.first),
                      SaturatingMultiply(a.second, b.second)});
}

bool ById(const Symbol* a, const Symbol* b) { return a->id < b->id; }

std::string_view CauseOf(const Expr& a, const Expr& b) {
  return a.cause().empty() ? b.cause() : a.cause();
}

}  // namespace

int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? -kInfinite : kInfinite;
  return std::max(sum, -kInfinite);
}

int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    return (a < 0) != (b < 0) ? -kInfinite : kInfinite;
  }
  return std::max(product, -kInfinite);
}

Bounds Expr::Range() const {
  Bounds total = {constant_, constant_};
  for (const Term& term : terms_) {
    Bounds bounds = {term.coefficient, term.coefficient};
    for (const Symbol* symbol : term.factors) {
      bounds = Product(bounds, {symbol->lo, symbol->hi});
    }
    total = Sum(total, bounds);
  }
  return total;
}

std::string_view Expr::cause() const {
  for (const Term& term : terms_) {
    for (const Symbol* symbol : term.factors) {
      if (!symbol->cause.empty()) return symbol->cause;
    }
  }
  return {};
}

std::string Expr::Key() const {
  std::string key = absl::StrCat(constant_);
  for (const Term& term : terms_) {
    absl::StrAppend(&key, "+", term.coefficient);
    for (const Symbol* symbol : term.factors) {
      absl::StrAppend(&key, "s", symbol->id);
    }
  }
  return key;
}

Expr::Term Expr::Leading() const {
  return terms_.empty() ? Term{constant_} : terms_.back();
}

bool Expr::Add(const Term& term) {
  if (term.coefficient == 0) return true;
  if (term.factors.empty()) {
    constant_ = SaturatingAdd(constant_, term.coefficient);
    return !IsInfinite(constant_);
  }
  const auto place =
      std::ranges::lower_bound(terms_, term, [](const Term& a, const Term& b) {
        return a.factors.size() != b.factors.size()
                   ? a.factors.size() < b.factors.size()
                   : std::ranges::lexicographical_compare(a.factors, b.factors,
                                                          ById);
      });
  if (place == terms_.end() || place->factors != term.factors) {
    terms_.insert(place, term);
    return !IsInfinite(term.coefficient) && terms_.size() <= kMaxTerms &&
           term.factors.size() <= kMaxDegree;
  }
  const int64_t sum = SaturatingAdd(place->coefficient, term.coefficient);
  place->coefficient = sum;
  if (sum == 0) terms_.erase(place);
  return !IsInfinite(sum) && !IsInfinite(term.coefficient);
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a.exact() && b.exact()) return SaturatingAdd(a.constant_, b.constant_);
  Expr sum = a;
  bool fits = sum.Add({b.constant_});
  for (const Expr::Term& term : b.terms_) fits &= sum.Add(term);
  if (fits) return sum;
  const auto [lo, hi] = Sum(a.Range(), b.Range());
  return Expr::Opaque("+", a, b, lo, hi);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (a.exact() && b.exact()) {
    return SaturatingMultiply(a.constant_, b.constant_);
  }
  Expr product;
  bool fits = true;
  const auto multiply_b = [&](const Expr::Term& left) {
    const auto add = [&](const Expr::Term& right) {
      Expr::Term term = {
          SaturatingMultiply(left.coefficient, right.coefficient)};
      std::ranges::merge(left.factors, right.factors,
                         std::back_inserter(term.factors), ById);
      fits = fits && product.Add(term);
    };
    add({b.constant_});
    std::ranges::for_each(b.terms_, add);
  };
  multiply_b({a.constant_});
  std::ranges::for_each(a.terms_, multiply_b);
  if (fits) return product;
  const auto [lo, hi] = Product(a.Range(), b.Range());
  return Expr::Opaque("*", a, b, lo, hi);
}

std::optional<Expr> DivideExactly(const Expr& a, const Expr& b) {
  if (b == 0) return std::nullopt;
  const Expr::Term divisor = b.Leading();
  Expr quotient;
  Expr rest = a;
  for (int round = 0; round <= kMaxTerms; ++round) {
    if (rest == 0) return quotient;
    const Expr::Term top = rest.Leading();
    if (top.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(top.factors, divisor.factors, ById)) {
      break;
    }
    Expr::Term term = {top.coefficient / divisor.coefficient};
    std::ranges::set_difference(top.factors, divisor.factors,
                                std::back_inserter(term.factors), ById);
    Expr step;
    step.Add(term);
    quotient = quotient + step;
    rest = rest - step * b;
  }
  return std::nullopt;
}

Expr Expr::Opaque(std::string_view function, const Expr& a, const Expr& b,
                  int64_t lo, int64_t hi) {
  Symbols& table = *(a.exact() ? b : a).terms_[0].factors[0]->table;
  return table.Keyed(absl::StrCat(function, "(", a.Key(), ",", b.Key(), ")"),
                     lo, hi, CauseOf(a, b));
}

Expr Divide(const Expr& a, const Expr& b) {
  if (b == 0) return 0;
  if (a.exact() && b.exact()) return *a.exact() / *b.exact();
  if (const std::optional<Expr> quotient = DivideExactly(a, b))
    return *quotient;
  const int64_t most = std::max(std::abs(a.lo()), std::abs(a.hi()));
  if (b.lo() < 0 || b.hi() < 1) return Expr::Opaque("/", a, b, -most, most);
  const int64_t least = std::max<int64_t>(b.lo(), 1);
  const auto divide = [](int64_t x, int64_t y) {
    return IsInfinite(x) ? x : x / y;
  };
  return Expr::Opaque("/", a, b, divide(a.lo(), a.lo() < 0 ? least : b.hi()),
                      divide(a.hi(), a.hi() < 0 ? b.hi() : least));
}

Expr DivideUp(const Expr& a, const Expr& b) {
  if (const std::optional<Expr> quotient = DivideExactly(a, b))
    return *quotient;
  return Divide(a + b - 1, b);
}

Expr Min(const Expr& a, const Expr& b) {
  if (a.hi() <= b.lo()) return a;
  if (b.hi() <= a.lo()) return b;
  const Expr excess = a - b;
  if (excess.hi() <= 0) return a;
  if (excess.lo() >= 0) return b;
  const bool ordered = a.Key() < b.Key();
  return Expr::Opaque("min", ordered ? a : b, ordered ? b : a,
                      std::min(a.lo(), b.lo()), std::min(a.hi(), b.hi()));
}

Expr Max(const Expr& a, const Expr& b) {
  if (a.hi() <= b.lo()) return b;
  if (b.hi() <= a.lo()) return a;
  const Expr excess = a - b;
  if (excess.hi() <= 0) return b;
  if (excess.lo() >= 0) return a;
  const bool ordered = a.Key() < b.Key();
  return Expr::Opaque("max", ordered ? a : b, ordered ? b : a,
                      std::max(a.lo(), b.lo()), std::max(a.hi(), b.hi()));
}

Expr Either(const Expr& a, const Expr& b, Symbols& symbols) {
  if (a == b) return a;
  return symbols.Fresh(std::min(a.lo(), b.lo()), std::max(a.hi(), b.hi()),
                       CauseOf(a, b));
}

Expr Symbols::Fresh(int64_t lo, int64_t hi, std::string_view cause) {
  if (lo >= hi) return hi;
  Symbol& symbol = symbols_.emplace_back(
      Symbol{this, static_cast<int>(symbols_.size()), lo, hi});
  if (IsInfinite(lo) || IsInfinite(hi))
    symbol.cause = causes_.emplace_back(cause);
  return Expr(symbol);
}

Expr Symbols::Keyed(const std::string& key, int64_t lo, int64_t hi,
                    std::string_view cause) {
  const auto [entry, is_new] = keyed_.try_emplace(key);
  if (is_new) entry->second = Fresh(lo, hi, cause);
  return entry->second;
}

}  // namespace tensorstow::onnx_import
