#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <random>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/testing/pool_fixture.h"

namespace tensorstow {
namespace {

using Memory = AnyDriverFixture;
using Driver = PoolFixture;
using Contents = CudaPool::Contents;
TS_ON_BOTH_DRIVERS(Memory);

TEST_P(Memory, SmallBlocksDoNotSplitALargeOneForGood) {
  Limit(1000 * kMiB);
  CudaStream& stream = NewStream();
  ASSERT_OK(pool->Free(Filled(stream, 700 * kMiB)));
  std::vector<void*> gaps;
  for (int i = 0; i < 6; ++i) {
    gaps.push_back(Filled(stream, 100 * kMiB));
    Filled(stream, 16 * kMiB);
  }
  for (void* gap : gaps) ASSERT_OK(pool->Free(gap));
  EXPECT_OK(pool->Allocate(700 * kMiB, stream));
}

TEST_P(Memory, OnlyAFullBudgetRefusesAndAllOfItComesBack) {
  constexpr uint64_t kLimit = 200 * kMiB;
  Limit(kLimit);
  const std::vector<CudaStream*> streams = {&NewStream(), &NewStream()};
  std::mt19937 random(1);
  std::vector<void*> blocks(10);
  for (int i = 0; i < 500; ++i) {
    void*& block = blocks[random() % blocks.size()];
    ASSERT_OK(pool->Free(block, *streams[random() % 2]));
    const uint64_t size = 2 * kMiB * (1 + random() % 20);
    const bool fits = pool->Stats().live_bytes + size <= kLimit;
    block = pool->Allocate(size, *streams[random() % 2]).value_or(nullptr);
    ASSERT_EQ(block != nullptr, fits);
  }
  for (void* block : blocks) ASSERT_OK(pool->Free(block));
  EXPECT_EQ(pool->LargestAllocation(), kLimit);
  EXPECT_OK(pool->Allocate(kLimit, *streams[0]));
}

TEST_P(Memory, RisingSizesFitToTheLimit) {
  for (const auto memory : {CudaMemory::kDevice, CudaMemory::kDeviceRegions}) {
    Remake({memory, std::make_shared<Budget>(100 * kMiB)});
    CudaStream& stream = NewStream();
    for (uint64_t size = kMiB; size <= 100 * kMiB; size += 3 * kMiB) {
      ASSERT_OK(pool->Free(Filled(stream, size)));
    }
  }
}

TEST_P(Memory, TwoPoolsTakeTurnsWithOneBudget) {
  const auto budget = std::make_shared<Budget>(100 * kMiB);
  Remake({.budget = budget});
  CudaPool other(rig->device(), {CudaMemory::kDeviceRegions, budget});
  CudaStream& stream = NewStream();
  for (int turn = 0; turn < 3; ++turn) {
    ASSERT_OK(pool->Free(Filled(stream, 80 * kMiB)));
    ASSERT_OK_AND_ASSIGN(void* block, other.Allocate(80 * kMiB));
    ASSERT_OK(other.Free(block));
  }
  other.Trim();
  EXPECT_EQ(budget->used(), 0);
  if (rig->simulator() != nullptr) EXPECT_EQ(simulator().UsedBytes(), 0);
}

TEST_P(Memory, ASpikeDecays) {
  NewStream();
  CudaStream& stream = NewStream();
  Filled(stream, 10 * kMiB);
  void* spike = Filled(stream, 500 * kMiB);
  Filled(stream, 10 * kMiB);
  ASSERT_OK(pool->Free(spike));
  for (int request = 0; request < 1000; ++request) {
    ASSERT_OK(pool->Free(Filled(stream, kMiB)));
    rig->Synchronize(stream.handle());
    seconds += request % 20 == 0;
    pool->ReleaseIdle();
  }
  EXPECT_LE(pool->Stats().reserved_bytes, 26 * kMiB);
}

TEST_P(Memory, PinnedBlocksRoundToAPage) {
  for (int bits = 16; bits <= 27; ++bits) {
    Remake({.memory = CudaMemory::kPinned});
    ASSERT_OK(pool->Allocate((size_t{1} << bits) + 1));
    EXPECT_EQ(pool->Stats().reserved_bytes, (size_t{1} << bits) + 4096);
  }
}

TEST_P(Memory, SleepKeepsAddressesAndFreesGoOn) {
  int64_t mapped = 0;
  const auto budget = std::make_shared<Budget>(20 * kMiB);
  Remake({.budget = budget, .on_backing_change = [&](Range range, bool now) {
            mapped += now ? range.size : -range.size;
          }});
  CudaStream& stream = NewStream();
  void* kept = Filled(stream, 8 * kMiB, 1);
  void* dropped = Filled(stream, 8 * kMiB, 2);
  EXPECT_EQ(mapped, 16 * kMiB);
  ASSERT_OK(pool->Sleep(Contents::kKeep));
  ASSERT_OK(pool->Sleep(Contents::kDiscard));
  EXPECT_EQ(mapped, 0);
  EXPECT_THAT(pool->Allocate(1, stream), FailsWith("asleep"));

  CudaPool other(rig->device(), {.budget = budget});
  ASSERT_OK(other.Allocate(10 * kMiB));
  EXPECT_THAT(pool->Wake(), FailsWith("waking needs 16,777,216 B"));
  ASSERT_OK(pool->Free(dropped));
  ASSERT_OK(pool->Wake());
  EXPECT_EQ(mapped, 8 * kMiB);
  rig->Check(stream.handle(), kept, 8 * kMiB, 1);
  pool.reset();
  EXPECT_EQ(mapped, 0);
}

TEST_F(Driver, AWakeIsAllOrNothingWhicheverCallFails) {
  CudaStream& stream = NewStream();
  void* block = Filled(stream, 5 * kMiB, 1);
  int failures = 0;
  for (int nth = 1; nth < 60; ++nth) {
    simulator().FailCall(nth);
    const bool slept = pool->Sleep(Contents::kKeep).ok();
    simulator().SetFaults({});
    if (!slept) ASSERT_OK(pool->Sleep(Contents::kKeep));
    simulator().FailCall(nth);
    const bool woke = pool->Wake().ok();
    simulator().SetFaults({});
    failures += !woke;
    EXPECT_EQ(simulator().UsedBytes(), woke ? 6 * kMiB : 0);
    EXPECT_EQ(pool->budget().used(), simulator().UsedBytes());
    ASSERT_OK(pool->Wake());
    rig->Check(stream.handle(), block, 5 * kMiB, 1);
  }
  EXPECT_GT(failures, 10);
}

TEST_F(Driver, AnyOneCallMayFail) {
  for (int nth = 1; nth < 250; ++nth) {
    Open(Rig::Simulated());
    Limit(12 * kMiB);
    CudaStream& stream = NewStream();
    CUstream raw = NewHandle();
    simulator().FailCall(nth);
    std::vector<void*> blocks(6);
    for (void*& block : blocks) {
      block = pool->Allocate(2 * kMiB, stream).value_or(nullptr);
    }
    for (int i = 0; i < 6; i += 2)
      pool->FreeAsync(blocks[i], raw).IgnoreError();
    pool->Free(pool->AllocateAsync(4 * kMiB, raw).value_or(nullptr))
        .IgnoreError();
    pool->Trim();
    pool->CheckInvariants();
    EXPECT_LE(simulator().UsedBytes(), 12 * kMiB);
    pool.reset();
    simulator().SetFaults({});
  }
}

TEST_F(Driver, AFullDeviceIsServedFromFreePagesAndThenExplains) {
  Open(Rig::Simulated({.capacity = 64 * kMiB}));
  CudaStream& stream = NewStream();
  void* first = Filled(stream, 30 * kMiB);
  Filled(stream, 4 * kMiB);
  ASSERT_OK(pool->Free(first));
  EXPECT_EQ(pool->LargestAllocation(), 60 * kMiB);
  Filled(stream, 60 * kMiB);
  EXPECT_THAT(pool->Allocate(1, stream), FailsWith("Live: 67,108,864 B"));
}

TEST_F(Driver, ADeviceWithoutVirtualMemoryUsesRegions) {
  Open(Rig::Simulated({.virtual_memory = false}));
  Filled(NewStream(), kMiB);
  EXPECT_EQ(simulator().Calls("cuMemAlloc"), 1);
  EXPECT_THAT(pool->Sleep(Contents::kKeep), FailsWith("only virtual memory"));
}

TEST_F(Driver, APeerReachesOldAndNewBlocks) {
  for (const auto memory : {CudaMemory::kDevice, CudaMemory::kDeviceRegions}) {
    Open(Rig::Simulated({.devices = 2}));
    Remake({memory});
    ASSERT_OK_AND_ASSIGN(const auto peer,
                         CudaDevice::Open(1, simulator().driver()));
    ASSERT_OK_AND_ASSIGN(void* old, pool->Allocate(2 * kMiB));
    const Range half = {ToAddress(old), kMiB};
    ASSERT_OK(peer->Copy(half, half.end()));
    EXPECT_THAT(rig->Verdict(), FailsWith("device 1 has no access"));
    ASSERT_OK(pool->AddPeer(peer));
    ASSERT_OK_AND_ASSIGN(void* fresh, pool->Allocate(2 * kMiB));
    ASSERT_OK(peer->Copy(half, ToAddress(fresh)));
  }
}

TEST_F(Driver, AForkedChildNeverCallsIt) {
  CudaStream& stream = NewStream();
  void* block = Filled(stream, kMiB);
  const pid_t child = fork();
  if (child == 0) {
    const uint64_t calls = simulator().Calls();
    const bool freed = pool->FreeAsync(block, nullptr).ok();
    const bool refused =
        absl::IsFailedPrecondition(pool->Allocate(kMiB, stream).status());
    pool->Trim();
    pool.reset();
    _exit(freed && refused && simulator().Calls() == calls ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tensorstow
