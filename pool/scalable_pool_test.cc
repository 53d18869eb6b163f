#include "tensorstow/pool/scalable_pool.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

constexpr uint64_t kMiB = 1 << 20;

class ScalablePoolTest : public testing::Test {
 protected:
  // Half of the budget in small objects, freed in no order.
  void Spike() {
    std::mt19937 random(1);
    std::vector<void*> blocks(32'000);
    for (void*& block : blocks) block = *pool->Allocate(1 + random() % 2000, 8);
    std::ranges::shuffle(blocks, random);
    for (void* block : blocks) ASSERT_OK(pool->Free(block));
  }

  const std::shared_ptr<Resource> pool =
      *ScalablePool::Create({std::make_shared<Budget>(64 * kMiB)});
};

TEST_F(ScalablePoolTest, RefusesDoubleInteriorAndForeignFrees) {
  for (const size_t size : {size_t{24}, size_t{200}, size_t{5000}, 3 * kMiB}) {
    char* block = static_cast<char*>(*pool->Allocate(size, 8));
    EXPECT_THAT(pool->Free(block + 1), FailsWith("inside a block"));
    EXPECT_THAT(pool->Free(block + 8), FailsWith("inside a block"));
    EXPECT_THAT(pool->Free(pool.get()), FailsWith("not from this"));
    EXPECT_OK(pool->Free(block));
    EXPECT_THAT(pool->Free(block), FailsWith("already free"));
    EXPECT_THAT(pool->Reallocate(block, 10), FailsWith("already free"));
  }
  EXPECT_EQ(pool->Stats().live_blocks, 0);
}

TEST_F(ScalablePoolTest, FreedSmallObjectsMakeRoomForALargeBlock) {
  Spike();
  EXPECT_DOUBLE_EQ(pool->FractionFree(), 1);
  EXPECT_OK(pool->Allocate(58 * kMiB));
  EXPECT_EQ(pool->Stats().refusals, 0);
}

TEST_F(ScalablePoolTest, TrimReturnsEmptySlabs) {
  Spike();
  pool->Trim();
  EXPECT_LE(pool->Stats().reserved_bytes, 6 * kMiB);
}

}  // namespace
}  // namespace tensorstow
