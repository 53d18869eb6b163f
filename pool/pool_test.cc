#include "tensorstow/pool/pool.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <latch>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/stress_subject.h"

namespace tensorstow {
namespace {

using std::chrono::seconds;
using testing::AllOf;
constexpr uint64_t kMiB = 1 << 20;

PoolOptions Host(uint64_t limit) { return {std::make_shared<Budget>(limit)}; }
PoolOptions Device(std::shared_ptr<Budget> budget) {
  return {std::move(budget), std::make_unique<FakeBacking>(2 * kMiB)};
}
void Churn(Pool& pool, size_t size, int times = 1) {
  for (; times > 0; --times) ASSERT_OK(pool.Free(pool.Allocate(size).value()));
}

TEST(PoolTest, RefusesDoubleInteriorAndForeignFrees) {
  Pool pool;
  Pool other;
  for (const size_t size : {size_t{200}, 3 * kMiB}) {
    Churn(pool, size, 5000);
    char* block = static_cast<char*>(*pool.Allocate(size));
    EXPECT_THAT(pool.Free(block + 1), FailsWith("1 bytes inside"));
    EXPECT_THAT(pool.Free(block + 64), FailsWith("64 bytes inside"));
    EXPECT_THAT(pool.Free(block + 64, size), FailsWith("64 bytes inside"));
    EXPECT_THAT(other.Free(block, size), FailsWith("not from this"));
    EXPECT_THAT(other.Free(block), FailsWith("not from this"));
    EXPECT_THAT(pool.Free(&other), FailsWith("not from this"));
    EXPECT_THAT(pool.Free(ToPointer(~uint64_t{63})),
                FailsWith("not from this"));
    EXPECT_OK(pool.Free(block));
    EXPECT_THAT(pool.Free(block), FailsWith("already free"));
    EXPECT_THAT(pool.Free(block, size), FailsWith("already free"));
    EXPECT_THAT(pool.Reallocate(block, 10), FailsWith("already free"));
    std::jthread([&] {
      EXPECT_THAT(pool.Free(block), FailsWith("already free"));
    }).join();
    pool.Trim();
    EXPECT_THAT(pool.Free(block), FailsWith("already free"));
  }
  pool.CheckInvariants();
}

TEST(PoolTest, FreeIfLiveTakesOnlyItsOwnWhateverTheHint) {
  Pool pool;
  Pool other;
  pool.StartTrace();
  for (const bool recording : {true, false}) {
    for (const size_t size : {size_t{200}, 3 * kMiB}) {
      for (const size_t hint : {size_t{0}, size_t{1}, size, 9 * kMiB}) {
        void* block = *pool.Allocate(size);
        EXPECT_FALSE(other.FreeIfLive(block, hint));
        EXPECT_TRUE(pool.FreeIfLive(block, hint));
        EXPECT_FALSE(pool.FreeIfLive(block, hint));
      }
    }
    EXPECT_FALSE(pool.FreeIfLive(nullptr, 0));
    const auto trace = pool.StopTrace();
    EXPECT_EQ(trace.size(), recording ? 8 : 0);
    for (const auto& block : trace) EXPECT_EQ(block.upper, block.lower + 1);
  }
  EXPECT_EQ(pool.Stats().live_bytes, 0);
}

TEST(PoolTest, AllocateZeroedClearsUsedMemory) {
  // Dropping a shared page does not clear it.
  const size_t region_size = 40 * kMiB;
  void* region = mmap(nullptr, region_size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  {
    Pool paged;
    Pool fixed({.backing = FixedRegionsOnly()});
    ASSERT_OK(fixed.AddRegion(region, region_size));
    for (Pool* pool : {&paged, &fixed}) {
      for (const size_t size : {size_t{100}, kMiB + 1, 35 * kMiB + 1}) {
        for (int round = 0; round < 2; ++round) {
          char* block = static_cast<char*>(pool->AllocateZeroed(size).value());
          EXPECT_TRUE(block[0] == 0 &&
                      std::memcmp(block, block + 1, size - 1) == 0);
          std::memset(block, 1, size);
          ASSERT_OK(pool->Free(block, size));
        }
      }
    }
    EXPECT_THAT(paged.AllocateZeroed(SIZE_MAX), FailsWith("out of memory"));
    EXPECT_THAT(Pool(Device(nullptr)).AllocateZeroed(1), FailsWith("CPU"));
  }
  munmap(region, region_size);
}

TEST(PoolTest, TheWholeBudgetIsOneBlockAfterAnyHistory) {
  for (const uint64_t limit :
       {uint64_t{4096}, kMiB, 5 * kMiB + 4096, 131 * kMiB + 8192}) {
    Pool pool(Host(limit));
    for (uint64_t size = 1; size < limit; size += size / 3 + 1)
      Churn(pool, size);
    EXPECT_EQ(pool.LargestAllocation(), limit);
    EXPECT_FALSE(pool.Allocate(limit + 1).ok());
    ASSERT_OK(pool.Allocate(limit));
    EXPECT_EQ(pool.FractionFree(), 0);
    EXPECT_EQ(pool.budget().peak(), limit);
  }
}

TEST(PoolTest, LongLivedBlocksDoNotSplitAFreedGiant) {
  Pool pool(Device(std::make_shared<Budget>(1000 * kMiB)));
  for (int i = 0; i < 10; ++i) {
    void* filler = pool.Allocate(70 * kMiB).value();
    ASSERT_OK(pool.Allocate(16'000'000));
    ASSERT_OK(pool.Free(filler));
    Churn(pool, 700 * kMiB);
  }
}

TEST(PoolTest, TakesBlocksBackFromAThreadThatIsAsleep) {
  Pool pool(Host(8 * kMiB));
  std::latch cached(1);
  std::latch done(1);
  const std::jthread sleeper([&] {
    Churn(pool, 1000);
    cached.count_down();
    done.wait();
  });
  cached.wait();
  EXPECT_GT(pool.Stats().cached_bytes, 0);
  EXPECT_OK(pool.Allocate(8 * kMiB));
  done.count_down();
}

TEST(PoolTest, ThreadsThatExitStrandNothing) {
  Pool pool;
  for (int i = 0; i < 100; ++i)
    std::jthread([&] { Churn(pool, 1000 + 100 * i); }).join();
  EXPECT_EQ(pool.Stats().cached_bytes, 0);
  EXPECT_EQ(pool.Stats().allocations, 100);
}

TEST(PoolTest, OneThreadUsesManyPools) {
  for (int round = 0; round < 3; ++round) {
    std::vector<Pool> pools(20);
    for (int i = 0; i < 200; ++i) Churn(pools[i % pools.size()], 100);
    for (Pool& pool : pools) EXPECT_EQ(pool.Stats().allocations, 10);
  }
}

TEST(PoolTest, AFavouredThreadYieldsTheArenaToOthers) {
  Pool pool(Device(nullptr));
  std::atomic<bool> done = false;
  std::jthread visitor([&] {
    for (; !done; std::this_thread::sleep_for(std::chrono::milliseconds(2)))
      Churn(pool, 3 * kMiB);
  });
  Churn(pool, kMiB, 200'000);
  done = true;
  visitor.join();
  pool.CheckInvariants();
  EXPECT_EQ(pool.Stats().live_bytes, 0);
}

TEST(PoolTest, PoolsTakeTurnsWithOneBudget) {
  const auto budget = std::make_shared<Budget>(100 * kMiB);
  Pool first(Device(budget));
  Pool second(Device(budget));
  for (Pool* pool : {&first, &second, &first}) Churn(*pool, 80 * kMiB);
  first.Trim();
  EXPECT_EQ(budget->used(), 0);
}

TEST(PoolTest, AnotherPoolsFreeMemoryCountsAsRoom) {
  const auto budget = std::make_shared<Budget>(100 * kMiB);
  Pool first(Device(budget));
  Pool second(Device(budget));
  ASSERT_OK(first.Allocate(20 * kMiB));
  Churn(first, 70 * kMiB);
  Churn(first, 100);
  EXPECT_EQ(second.LargestAllocation(), 80 * kMiB);
  EXPECT_DOUBLE_EQ(second.FractionFree(), 0.8);
  EXPECT_GE(first.Stats().reserved_bytes, 90 * kMiB);
  EXPECT_OK(second.Allocate(80 * kMiB));
}

TEST(PoolTest, AFreeWithASmallerSizeKeepsTheBlocksClass) {
  Pool pool;
  Churn(pool, 100, 3);
  ASSERT_OK_AND_ASSIGN(void* block, pool.Allocate(3000));
  ASSERT_OK(pool.Free(block, 100));
  EXPECT_EQ(pool.Stats().live_bytes, 0);
  EXPECT_EQ(*pool.Allocate(3000), block);
}

TEST(PoolTest, TwoThreadsFirstBlocksLieApart) {
  Pool pool;
  const uint64_t mine = ToAddress(*pool.Allocate(100));
  std::jthread([&] {
    EXPECT_NE(ToAddress(*pool.Allocate(100)) / 4096, mine / 4096);
  }).join();
}

TEST(PoolTest, ANewPoolAtAnOldAddressHasNoOldBlocks) {
  std::optional<Pool> pool;
  for (int i = 0; i < 20; ++i) {
    Churn(pool.emplace(), 100, 3);
    EXPECT_EQ(pool->Stats().allocations, 3);
  }
}

TEST(PoolTest, ABrokenBackingIsNotLackOfMemory) {
  struct Breakable : FakeBacking {
    using FakeBacking::FakeBacking;
    absl::StatusOr<uint64_t> Reserve(uint64_t bytes) override {
      if (std::exchange(used, true)) return absl::InternalError("broken");
      return FakeBacking::Reserve(bytes);
    }
    bool used = false;
  };
  Pool pool({nullptr, std::make_unique<Breakable>(2 * kMiB)});
  ASSERT_OK_AND_ASSIGN(void* block, pool.Allocate(100));
  EXPECT_THAT(pool.Reallocate(block, 512 * kMiB), FailsWith("broken"));
  EXPECT_EQ(pool.Stats().refusals, 0);
}

TEST(PoolTest, ARefusalExplainsItself) {
  Pool pool(Device(std::make_shared<Budget>(10 * kMiB)));
  ASSERT_OK(pool.Allocate(5 * kMiB));
  EXPECT_THAT(
      pool.Allocate(6 * kMiB),
      AllOf(FailsWith("asked for 6,291,456 B"), FailsWith("Live: 5,242,880 B"),
            FailsWith("Cached: 0 B"), FailsWith("live blocks: 1,048,576 B"),
            FailsWith("Largest blocks: 5,242,880 B")));
  EXPECT_EQ(pool.Stats().refusals, 1);
}

TEST(PoolTest, GrowsByFixedRegionsAndSlidesWithinThem) {
  alignas(64) static char memory[2][kMiB];
  Pool pool({.backing = FixedRegionsOnly()});
  EXPECT_THAT(pool.Allocate(1), FailsWith("no room"));
  ASSERT_OK(pool.AddRegion(memory[0], kMiB));
  void* first = *pool.Allocate(kMiB / 2);
  void* second = *pool.Allocate(kMiB / 2);
  std::memset(second, 5, kMiB / 2);
  ASSERT_OK(pool.Free(first));
  ASSERT_EQ(pool.Reallocate(second, kMiB).value(), memory[0]);
  EXPECT_EQ(std::count(memory[0], memory[0] + kMiB / 2, 5), kMiB / 2);
  ASSERT_OK(pool.AddRegion(memory[1], kMiB));
  EXPECT_EQ(pool.Allocate(kMiB).value(), memory[1]);
}

TEST(PoolTest, ASpikeDecaysWhileSmallRequestsGoOn) {
  std::atomic<int> now = 0;
  PoolOptions options = Device(nullptr);
  options.clock = [&] {
    return std::chrono::steady_clock::time_point(seconds(now));
  };
  Pool pool(std::move(options));
  ASSERT_OK(pool.Allocate(100 * kMiB));
  Churn(pool, 1000 * kMiB);
  ASSERT_OK(pool.Allocate(100 * kMiB));
  const auto serve_until = [&](int time) {
    for (; now < time; ++now) {
      Churn(pool, 10 * kMiB);
      pool.ReleaseIdle();
    }
  };
  serve_until(10);
  EXPECT_EQ(pool.Stats().reserved_bytes, 1100 * kMiB);
  serve_until(15);
  EXPECT_LE(pool.Stats().reserved_bytes, 214 * kMiB);
  const uint64_t calls = pool.backing_calls();
  serve_until(100);
  EXPECT_EQ(pool.backing_calls(), calls);
}

TEST(PoolTest, IdleMemoryGoesBackWithNoFurtherCall) {
  std::atomic<int> now = 0;
  Pool pool({.clock = [&] {
    return std::chrono::steady_clock::time_point(seconds(now));
  }});
  Churn(pool, 10 * kMiB);
  Churn(pool, 100);
  now = 15;
  for (int i = 0; i < 3000 && pool.budget().used() != 0; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_EQ(pool.budget().used(), 0);
}

TEST(PoolTest, SurvivesStressOnATightSharedBudget) {
  const auto budget = std::make_shared<Budget>(6 * kMiB);
  Pool rival({budget});
  const std::jthread competitor([&](const std::stop_token& stop) {
    for (; !stop.stop_requested();
         std::this_thread::sleep_for(std::chrono::microseconds(100))) {
      EXPECT_OK(rival.Free(rival.Allocate(kMiB).value_or(nullptr)));
    }
  });
  EXPECT_OK(Stress([&](Faults&) {
    return std::make_unique<ResourceSubject>(
        std::make_shared<Pool>(PoolOptions{budget}));
  }));
  EXPECT_LE(budget->peak(), budget->limit());
}

}  // namespace
}  // namespace tensorstow
