#include "tensorstow/pool/conformance.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/stress_subject.h"

namespace tensorstow {
namespace {

TEST_P(Conformance, ZeroBytesAreNull) {
  EXPECT_EQ(*pool->Allocate(0), nullptr);
  EXPECT_OK(pool->Free(nullptr));
  ASSERT_OK_AND_ASSIGN(void* block, pool->Reallocate(nullptr, 10));
  EXPECT_EQ(*pool->Reallocate(block, 0), nullptr);
}

TEST_P(Conformance, RefusesImpossibleRequests) {
  for (const size_t size : {SIZE_MAX, SIZE_MAX - 63, SIZE_MAX / 2 + 1}) {
    EXPECT_TRUE(absl::IsResourceExhausted(pool->Allocate(size).status()));
  }
  EXPECT_TRUE(
      absl::IsResourceExhausted(pool->Allocate(1, size_t{1} << 63).status()));
  for (const size_t alignment : {0, 3, 48, 96}) {
    EXPECT_THAT(pool->Allocate(8, alignment), FailsWith("not a power of two"));
  }
}

TEST_P(Conformance, HonoursEveryAlignment) {
  for (size_t alignment = 1; alignment <= 16 << 20; alignment *= 2) {
    ASSERT_OK_AND_ASSIGN(void* block, pool->Allocate(100, alignment));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % alignment, 0);
    EXPECT_OK(pool->Free(block, 100));
  }
}

TEST_P(Conformance, RefusesAFreeWithTooLargeASize) {
  for (const size_t size : {100, 1 << 20}) {
    ASSERT_OK_AND_ASSIGN(void* block, pool->Allocate(size));
    EXPECT_THAT(pool->Free(block, size * 4), FailsWith("bytes, not"));
    EXPECT_OK(pool->Free(block, size));
  }
}

TEST_P(Conformance, ReallocationKeepsContentsEvenWhenItFails) {
  if (!GetParam().touchable) return;
  ASSERT_OK_AND_ASSIGN(void* block, pool->Allocate(100));
  std::memset(block, 7, 100);
  for (const size_t size : {1000, 5 << 20, 9 << 20, 200, 100}) {
    ASSERT_OK_AND_ASSIGN(block, pool->Reallocate(block, size));
    EXPECT_FALSE(pool->Reallocate(block, SIZE_MAX).ok());
    EXPECT_EQ(std::count(static_cast<char*>(block),
                         static_cast<char*>(block) + 100, 7),
              100);
  }
  EXPECT_OK(pool->Free(block));
}

TEST_P(Conformance, CountsWhatIsLive) {
  EXPECT_GE(pool->LargestAllocation(), 32 << 20);
  ASSERT_OK_AND_ASSIGN(void* small, pool->Allocate(100));
  ASSERT_OK_AND_ASSIGN(void* large, pool->Allocate(1 << 20));
  const PoolStats stats = pool->Stats();
  EXPECT_EQ(stats.live_blocks, 2);
  EXPECT_EQ(stats.allocations, 2);
  EXPECT_NEAR(stats.live_bytes, (1 << 20) + 4096, 4096);
  EXPECT_GE(stats.peak_live_bytes, stats.live_bytes);
  EXPECT_EQ(stats.reserved_bytes, stats.live_bytes + stats.cached_bytes +
                                      stats.spare_bytes + stats.stranded_bytes);
  EXPECT_OK(pool->Free(small));
  EXPECT_OK(pool->Free(large));
}

TEST_P(Conformance, RecordsATrace) {
  ASSERT_OK_AND_ASSIGN(void* before, pool->Allocate(100));
  pool->StartTrace();
  ASSERT_OK_AND_ASSIGN(void* block, pool->Allocate(100, 16));
  EXPECT_OK(pool->Free(before));
  ASSERT_OK_AND_ASSIGN(block, pool->Reallocate(block, 1 << 20));
  EXPECT_THAT(pool->StopTrace(),
              testing::ElementsAre(TraceBlock{0, 1, 100, 16},
                                   TraceBlock{2, 3, 1 << 20}));
  EXPECT_OK(pool->Free(block));
}

TEST_P(Conformance, SurvivesStress) {
  EXPECT_OK(Stress(
      [](Faults& injected) {
        return std::make_unique<ResourceSubject>(GetParam().make(injected),
                                                 GetParam().touchable);
      },
      {.max_size_bits = 21}));
}

}  // namespace
}  // namespace tensorstow
