#include "tensorstow/reuse/placement/piece_union.h"

#include <array>
#include <vector>

#include "gmock/gmock.h"
#include "tensorstow/reuse/placement/random.h"

namespace tensorstow::placement {
namespace {

using testing::UnorderedElementsAre;
using Box = std::array<int64_t, 4>;  // Lower, upper, bottom and top.

std::vector<Box> UnionOf(std::vector<Piece> pieces) {
  std::vector<Piece> out;
  AppendUnion(pieces, out);
  std::vector<Box> boxes;
  boxes.reserve(out.size());
  for (const Piece& piece : out)
    boxes.push_back({piece.lower, piece.upper, piece.bottom, piece.top});
  return boxes;
}

TEST(AppendUnion, CoversEachByteOfTheInputOnce) {
  constexpr int kSide = 24;
  using Grid = std::array<std::array<int, kSide>, kSide>;
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<Piece> pieces(1 + random.Below(16));
    Grid wanted = {};
    for (Piece& piece : pieces) {
      piece.lower = random.Below(kSide / 2);
      piece.upper = piece.lower + 1 + random.Below(1 + round % (kSide / 2));
      piece.bottom = random.Below(kSide / 2);
      piece.top = piece.bottom + 1 + random.Below(kSide / 2);
      for (int cell = piece.lower; cell < piece.upper; ++cell) {
        for (int64_t byte = piece.bottom; byte < piece.top; ++byte)
          wanted[cell][byte] = 1;
      }
    }
    Grid found = {};
    for (const auto& [lower, upper, bottom, top] : UnionOf(pieces)) {
      ASSERT_TRUE(lower < upper && bottom < top) << round;
      for (int64_t cell = lower; cell < upper; ++cell) {
        for (int64_t byte = bottom; byte < top; ++byte) ++found[cell][byte];
      }
    }
    ASSERT_EQ(found, wanted) << round;
  }
}

TEST(AppendUnion, DoesNotCutARunThatPassesToOtherPieces) {
  EXPECT_THAT(UnionOf({{0, 4, 0, 8}, {0, 2, 8, 16}, {2, 4, 8, 16}}),
              UnorderedElementsAre(Box{0, 4, 0, 16}));
}

TEST(AppendUnion, SplitsARunWhereAPieceEnds) {
  EXPECT_THAT(UnionOf({{0, 6, 0, 8}, {0, 2, 0, 16}, {4, 6, 4, 24}}),
              UnorderedElementsAre(Box{0, 6, 0, 8}, Box{0, 2, 8, 16},
                                   Box{4, 6, 8, 24}));
}

// Nested Concats give this shape. Quadratic work would not end in time.
TEST(AppendUnion, JoinsManyPiecesOverTheSameBytes) {
  constexpr int kCount = 200'000;
  std::vector<Piece> pieces;
  std::vector<Box> steps;
  for (int i = 0; i < kCount; ++i) {
    pieces.push_back({i, i + 2, 0, i + 1});
    steps.push_back({i, kCount + 1, i, i + 1});
  }
  EXPECT_TRUE(UnionOf(pieces) == steps);
}

}  // namespace
}  // namespace tensorstow::placement
