#include "tensorstow/arena/range_index.h"

#include "gtest/gtest.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

TEST(RangeIndexTest, ThreeUnitsCostThreeAndFreesMerge) {
  RangeIndex index(32768);
  ASSERT_OK(index.AddSpan({0, 4 << 15}));
  EXPECT_EQ(index.Allocate((2 << 15) + 1), 0);
  EXPECT_EQ(index.Allocate(1), 3 << 15);
  EXPECT_EQ(index.Allocate(1), std::nullopt);
  EXPECT_EQ(index.Free(1 << 15), 0);
  EXPECT_EQ(index.Free(0), 3 << 15);
  EXPECT_EQ(index.Free(0), 0);
  EXPECT_FALSE(index.RemoveSpan(0));
  EXPECT_EQ(index.Free(3 << 15), 1 << 15);
  EXPECT_TRUE(index.RemoveSpan(0));
}

TEST(RangeIndexTest, RefusesBadSpansAndRequests) {
  RangeIndex index(64);
  ASSERT_OK(index.AddSpan({128, 128}));
  EXPECT_THAT(index.AddSpan({0, 0}), FailsWith("empty"));
  EXPECT_THAT(index.AddSpan({0, 65}), FailsWith("not aligned"));
  EXPECT_THAT(index.AddSpan({0, 192}), FailsWith("overlaps"));
  EXPECT_THAT(index.AddSpan({256, UINT64_MAX - 63}), FailsWith("2^62"));
  ASSERT_OK(index.AddSpan({256, 128}));
  EXPECT_FALSE(index.Allocate(256)) << "spans must not merge";
  EXPECT_FALSE(index.Allocate(0));
  EXPECT_FALSE(index.Allocate(UINT64_MAX));
  EXPECT_FALSE(index.Allocate(1, 3));
}

TEST(RangeIndexTest, ServesTheLargestOffsets) {
  RangeIndex index;
  ASSERT_OK(index.AddSpan({0, RangeIndex::kMaxOffset}));
  EXPECT_EQ(index.Allocate(RangeIndex::kMaxOffset, RangeIndex::kMaxOffset), 0);
}

TEST(RangeIndexTest, GrowingStopsAtTheNextBlock) {
  RangeIndex index;
  ASSERT_OK(index.AddSpan({0, 4096}));
  for (int i = 0; i < 3; ++i) ASSERT_EQ(index.Allocate(100), i * 100);
  index.Free(100);
  EXPECT_FALSE(index.Resize(0, 201));
  EXPECT_TRUE(index.Resize(0, 200));
  EXPECT_TRUE(index.Resize(0, 50));
  EXPECT_EQ(index.Widen(200, 4046, 1), 50);
  index.CheckInvariants();
}

TEST(RangeIndexTest, TakesAMillionEqualHoles) {
  constexpr uint64_t kBlocks = 2'000'000;
  RangeIndex index;
  ASSERT_OK(index.AddSpan({0, kBlocks}));
  for (uint64_t i = 0; i < kBlocks; ++i) index.Allocate(1);
  for (uint64_t i = 0; i < kBlocks; i += 2) index.Free(i);
  EXPECT_FALSE(index.Allocate(2));
  for (uint64_t i = 1; i < kBlocks; i += 2) index.Free(i);
  EXPECT_EQ(index.Allocate(kBlocks), 0);
}

}  // namespace
}  // namespace tensorstow
