#include "tensorstow/arena/arena.h"

#include <cstring>
#include <deque>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/arena/arena_subject.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/fuzz/stress.h"

namespace tensorstow {
namespace {

constexpr uint64_t kMiB = 1 << 20;

Arena FakeArena(uint64_t limit = Budget::kUnlimited) {
  return Arena(std::make_unique<FakeBacking>(2 * kMiB),
               std::make_shared<Budget>(limit));
}

TEST(ArenaTest, AFixedRegionServesEveryByteAndMergesBack) {
  alignas(64) static char memory[kMiB];
  Arena arena;
  ASSERT_OK(arena.AddRegion(memory, kMiB));
  EXPECT_THAT(arena.AddRegion(memory + 64, 64), FailsWith("overlaps"));
  for (size_t size = kMiB - 64; size <= kMiB; ++size) {
    ASSERT_OK_AND_ASSIGN(void* block, arena.Allocate(size));
    ASSERT_OK(arena.Free(block));
  }
  EXPECT_THAT(arena.Allocate(kMiB + 1), FailsWith("no room"));
  std::mt19937 random(1);
  std::vector<void*> blocks(1000);
  for (void*& block : blocks) block = *arena.Allocate(random() % 1000);
  std::ranges::shuffle(blocks, random);
  for (void* block : blocks) ASSERT_OK(arena.Free(block));
  EXPECT_THAT(arena.FreeRanges(),
              testing::ElementsAre(Range{ToAddress(memory), kMiB}));
  EXPECT_EQ(arena.Trim(), 0);
}

TEST(ArenaTest, ScatteredFreePagesServeOneLargeBlock) {
  Arena arena(std::make_unique<HostMemory>(),
              std::make_shared<Budget>(32 * kMiB));
  std::vector<char*> blocks(16);
  for (int i = 0; i < 16; ++i) {
    blocks[i] = static_cast<char*>(*arena.Allocate(2 * kMiB));
    std::memset(blocks[i], i, 2 * kMiB);
  }
  for (int i = 0; i < 16; i += 2) ASSERT_OK(arena.Free(blocks[i]));
  EXPECT_EQ(arena.LargestAllocation(), 16 * kMiB);
  ASSERT_OK_AND_ASSIGN(void* large, arena.Allocate(16 * kMiB));
  std::memset(large, 99, 16 * kMiB);
  EXPECT_EQ(arena.stats().moved_bytes, 16 * kMiB);
  for (int i = 1; i < 16; i += 2)
    EXPECT_EQ(std::count(blocks[i], blocks[i] + 2 * kMiB, i), 2 * kMiB);
}

TEST(ArenaTest, HeldPagesStayInPlaceAndStillServe) {
  Arena arena = FakeArena(80 * kMiB);
  arena.HoldPages(true);
  ASSERT_OK_AND_ASSIGN(void* block, arena.Allocate(60 * kMiB));
  ASSERT_OK(arena.Free(block));
  EXPECT_EQ(arena.Trim(), 0);
  EXPECT_EQ(arena.Allocate(80 * kMiB).value_or(nullptr), block);
}

TEST(BudgetTest, LimitFallsOnlyAsFarAsReclaimersAllow) {
  Budget budget;
  ASSERT_TRUE(budget.TryCharge(100));
  uint64_t idle = 40;
  budget.AddReclaimer(&idle, [&] { budget.Refund(std::exchange(idle, 0)); });
  EXPECT_TRUE(budget.SetLimit(100));
  EXPECT_EQ(idle, 40);
  EXPECT_FALSE(budget.SetLimit(59));
  EXPECT_EQ(budget.limit(), 100);
  EXPECT_TRUE(budget.SetLimit(60));
  EXPECT_FALSE(budget.TryCharge(1));
  EXPECT_TRUE(budget.SetLimit(Budget::kUnlimited));
  EXPECT_EQ(budget.available(), Budget::kUnlimited - 60);
}

TEST(ArenaTest, MovesToAnotherBudgetOnlyIfItFits) {
  const auto first = std::make_shared<Budget>();
  Arena arena(std::make_unique<FakeBacking>(2 * kMiB), first);
  ASSERT_OK(arena.Allocate(4 * kMiB));
  EXPECT_FALSE(arena.MoveToBudget(std::make_shared<Budget>(2 * kMiB)));
  EXPECT_EQ(first->used(), 4 * kMiB);
  EXPECT_TRUE(arena.MoveToBudget(std::make_shared<Budget>(4 * kMiB)));
  EXPECT_EQ(first->used(), 0);
  EXPECT_EQ(arena.budget().used(), 4 * kMiB);
}

TEST(ArenaTest, ResizeCommitsPagesInPlace) {
  Arena arena = FakeArena(100 * kMiB);
  ASSERT_OK_AND_ASSIGN(void* block, arena.Allocate(61 * kMiB));
  EXPECT_OK(arena.Resize(block, 100 * kMiB));
  EXPECT_THAT(arena.Resize(block, 100 * kMiB + 1), FailsWith("budget"));
  EXPECT_EQ(arena.BlockSize(block), 100 * kMiB);
}

TEST(ArenaTest, AGrowingBufferStaysWithinAConstantOfLive) {
  for (const uint64_t page : {2 * kMiB, uint64_t{0}}) {
    Arena arena(std::make_unique<FakeBacking>(page, 4096));
    void* block = nullptr;
    for (uint64_t size = kMiB; size < 200 * kMiB; size += 100'000) {
      ASSERT_OK(arena.Free(std::exchange(block, *arena.Allocate(size))));
    }
    EXPECT_LE(arena.stats().peak_committed_bytes,
              2 * arena.stats().peak_used_bytes);
  }
}

TEST(ArenaTest, EndlessMovesReuseTheirAddresses) {
  Arena arena = FakeArena(400 * kMiB);
  std::mt19937 random(1);
  std::vector<void*> blocks(12);
  for (int i = 0; i < 20'000; ++i) {
    void*& block = blocks[random() % blocks.size()];
    ASSERT_OK(arena.Free(block));
    block = arena.Allocate(kMiB + random() % (64 * kMiB)).value_or(nullptr);
  }
  EXPECT_GT(arena.stats().moved_bytes, 40'000 * kMiB);
  EXPECT_LE(static_cast<FakeBacking&>(arena.backing()).touched_address_bytes(),
            1600 * kMiB);
}

TEST(ArenaTest, ARegionCostsAtMostOnePageMoreThanItsBlock) {
  for (int bits = 21; bits < 36; ++bits) {
    Arena arena(std::make_unique<FakeBacking>(0, 4096));
    ASSERT_OK(arena.Allocate((uint64_t{1} << bits) + 1));
    EXPECT_EQ(arena.stats().committed_bytes, (uint64_t{1} << bits) + 4096);
  }
}

TEST(ArenaTest, AFullDeviceIsServedFromFreePages) {
  for (const uint64_t page : {2 * kMiB, uint64_t{0}}) {
    Arena arena(
        std::make_unique<FakeBacking>(page, page == 0 ? 4096 : 0, 200 * kMiB));
    std::mt19937 random(1);
    std::vector<void*> blocks(10);
    for (int i = 0; i < 5000; ++i) {
      void*& block = blocks[random() % blocks.size()];
      ASSERT_OK(arena.Free(std::exchange(block, nullptr)));
      const uint64_t size = 2 * kMiB * (1 + random() % 20);
      const bool fits = arena.stats().used_bytes + size <= 200 * kMiB;
      block = arena.Allocate(size).value_or(nullptr);
      if (page != 0) ASSERT_EQ(block != nullptr, fits);
    }
    for (void* block : blocks) ASSERT_OK(arena.Free(block));
    EXPECT_OK(arena.Allocate(200 * kMiB));
  }
}

TEST(ArenaTest, AFailedCommitChangesNothing) {
  int calls = 0;
  Arena arena(std::make_unique<FailingBacking>(
      std::make_unique<FakeBacking>(2 * kMiB), [&] { return ++calls == 2; }));
  EXPECT_THAT(arena.Allocate(kMiB), FailsWith("injected"));
  EXPECT_EQ(arena.budget().used(), 0);
  EXPECT_EQ(arena.stats().address_space_bytes, 0);
  EXPECT_OK(arena.Allocate(kMiB));
}

TEST(ArenaTest, HostMappingsMergeAgainAfterMoves) {
  const auto mappings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  };
  constexpr uint64_t kPage = 4096;
  constexpr uint64_t kPages = 3 * HostMemory::kMaxMovedPages;
  HostMemory memory(kPage);
  ASSERT_OK_AND_ASSIGN(const uint64_t start,
                       memory.Reserve(4 * kPages * kPage));
  ASSERT_OK(memory.Commit({start, 3 * kPages * kPage}));
  const int64_t before = mappings();
  for (uint64_t i = 0; i < kPages; ++i) {
    *static_cast<char*>(ToPointer(start + i * kPage)) = 1;
    ASSERT_OK(memory.Move({start + i * kPage, kPage},
                          start + (kPages + 2 * i) * kPage));
  }
  EXPECT_LE(mappings() - before, 2 * HostMemory::kMaxMovedPages + 100);
  ASSERT_OK(memory.Release({start, 4 * kPages * kPage}));
  EXPECT_LE(mappings() - before, 100);
  memory.Unreserve({start, 4 * kPages * kPage});
}

TEST(ArenaTest, SurvivesStressOnPagesRegionsAndBoth) {
  for (const auto& [page, granule] :
       {std::pair(256 << 10, 0), {0, 4096}, {256 << 10, 4096}}) {
    EXPECT_OK(Stress(
        [&](Faults& faults) {
          return std::make_unique<ArenaSubject>(faults, page, granule);
        },
        {.threads = 1, .steps = 4000}));
  }
}

}  // namespace
}  // namespace tensorstow
