#include "tensorstow/reuse/onnx/expr.h"

#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace tensorstow::onnx_import {
namespace {

TEST(Expr, CancelsWhatIsEqualInEveryRun) {
  Symbols symbols;
  const Expr past = symbols.Fresh(0, 100);
  const Expr seq = symbols.Fresh(0, 8);
  EXPECT_EQ(past + seq - past, seq);
  EXPECT_EQ(Divide((past + seq) * (seq + 1) * 768, (past + seq) * 64),
            (seq + 1) * 12);
  EXPECT_EQ(Min(seq, 512), seq);
  EXPECT_EQ(Max(past, seq), Max(seq, past));
  EXPECT_EQ(Divide(seq, 3).hi(), 2);
}

TEST(Expr, RemembersWhyItHasNoBound) {
  Symbols symbols;
  const Expr length = Max(symbols.Fresh(-kInfinite, kInfinite, "data"), 0);
  EXPECT_EQ(Divide(length * 3 - 7, 2).hi(), kInfinite);
  EXPECT_EQ(Divide(length * 3 - 7, 2).cause(), "data");
  EXPECT_EQ(Min(length, 9).cause(), "");
}

TEST(Expr, BoundsAndEqualitiesHoldForRandomFormulas) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    Symbols symbols;
    std::vector<std::pair<Expr, int64_t>> known;  // With its value in one run.
    for (int i = 0; i < 4; ++i) {
      const int64_t value = static_cast<int64_t>(random() % 13) - 4;
      known.emplace_back(
          symbols.Fresh(value - random() % 4, value + random() % 4), value);
    }
    for (int i = 0; i < 20; ++i) {
      const auto [a, x] = known[random() % known.size()];
      const auto [b, y] = known[random() % known.size()];
      const std::pair<Expr, int64_t> results[] = {
          {a + b, x + y},
          {a - b, x - y},
          {a * b, x * y},
          {Min(a, b), std::min(x, y)},
          {Max(a, b), std::max(x, y)},
          {y == 0 ? a : Divide(a, b), y == 0 ? x : x / y}};
      const auto& [expr, value] = results[random() % 6];
      ASSERT_LE(expr.lo(), value);
      ASSERT_GE(expr.hi(), value);
      for (const auto& other : known)
        ASSERT_TRUE(other.first != expr || other.second == value);
      if (std::abs(value) < 10'000) known.emplace_back(expr, value);
    }
  }
}

}  // namespace
}  // namespace tensorstow::onnx_import
