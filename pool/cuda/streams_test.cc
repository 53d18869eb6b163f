#include <algorithm>
#include <cstring>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/stream_replay.h"
#include "tensorstow/pool/cuda/testing/pool_fixture.h"
#include "tensorstow/pool/cuda/testing/stream_traces.h"

namespace tensorstow {
namespace {

using Streams = AnyDriverFixture;
using StreamOrder = PoolFixture;
TS_ON_BOTH_DRIVERS(Streams);

TEST_P(Streams, TheNextOwnerWaitsForALateReader) {
  Remake({.overlap_bytes = 0});
  CudaStream& compute = NewStream();
  CudaStream& copy = NewStream();
  void* block = Filled(compute, kMiB, 1);
  rig->Follow(copy.handle(), compute.handle());
  ASSERT_OK(pool->RecordStream(block, copy));
  rig->Check(copy.handle(), block, kMiB, 1, /*late=*/true);
  ASSERT_OK(pool->Free(block));
  EXPECT_EQ(Filled(compute, kMiB, 2), block);
}

TEST_P(Streams, AReallocatedBlockKeepsItsStreams) {
  Remake({.overlap_bytes = 0});
  CudaStream& first = NewStream();
  CudaStream& second = NewStream();
  ASSERT_OK_AND_ASSIGN(void* block,
                       pool->Reallocate(Filled(first, 256), 8 * kMiB));
  rig->Fill(first.handle(), block, 8 * kMiB, 1);
  rig->Check(first.handle(), block, 8 * kMiB, 1, /*late=*/true);
  ASSERT_OK(pool->Free(block));
  EXPECT_EQ(Filled(second, 8 * kMiB, 2), block);
}

TEST_P(Streams, PagesMoveOnlyAfterTheirWork) {
  Limit(32 * kMiB);
  CudaStream& stream = NewStream();
  std::vector<void*> blocks(16);
  for (int i = 0; i < 16; ++i) blocks[i] = Filled(stream, 2 * kMiB, i);
  for (int i = 0; i < 16; i += 2) {
    rig->Check(stream.handle(), blocks[i], 2 * kMiB, i, /*late=*/true);
    ASSERT_OK(pool->Free(blocks[i]));
  }
  Filled(stream, 16 * kMiB, 99);
  EXPECT_EQ(pool->Stats().moved_bytes, 16 * kMiB);
  for (int i = 1; i < 16; i += 2) {
    rig->Check(stream.handle(), blocks[i], 2 * kMiB, i);
  }
}

TEST_P(Streams, DestroyedStreamsStrandNothing) {
  std::set<CUstream> handles;
  for (int i = 0; i < 10'000; ++i) {
    CUstream handle = rig->NewStream();
    handles.insert(handle);
    CudaStream* stream = i % 3 == 0 ? *pool->RegisterStream(handle) : nullptr;
    const size_t size = (1 + i % 7) << 17;
    ASSERT_OK_AND_ASSIGN(void* block, pool->AllocateAsync(size, handle));
    rig->Fill(handle, block, size, i);
    rig->Check(handle, block, size, i);
    ASSERT_OK(pool->FreeAsync(block, handle));
    if (stream != nullptr) ASSERT_OK(pool->RetireStream(*stream));
    rig->Destroy(handle);
    if (i % 100 == 99) ASSERT_OK(rig->Verdict());
  }
  EXPECT_LT(handles.size(), 10'000);
  EXPECT_LE(pool->Stats().peak_reserved_bytes, 80 * kMiB);
  pool->Trim();
  EXPECT_EQ(pool->Stats().reserved_bytes, 0);
}

TEST_P(Streams, BothDefaultStreamsAreToldApart) {
  Remake({.overlap_bytes = 0});
  const auto use = [&](CUstream handle, int seed) {
    ASSERT_OK_AND_ASSIGN(void* block, pool->AllocateAsync(kMiB, handle));
    rig->Fill(handle, block, kMiB, seed);
    rig->Check(handle, block, kMiB, seed, /*late=*/true);
    EXPECT_OK(pool->FreeAsync(block, handle));
  };
  use(CU_STREAM_PER_THREAD, 1);
  std::thread(use, CU_STREAM_PER_THREAD, 2).join();
  use(nullptr, 3);
  use(CU_STREAM_LEGACY, 4);
  EXPECT_EQ(pool->Stats().peak_reserved_bytes, 2 * kMiB);
  EXPECT_THAT(pool->RegisterStream(CU_STREAM_PER_THREAD),
              FailsWith("raw handle"));
}

TEST_P(Streams, AForeignInteriorOrSecondFreeIsRefused) {
  CudaStream& stream = NewStream();
  NewStream();
  void* block = Filled(stream, 1024);
  EXPECT_THAT(pool->Free(this, stream), FailsWith("not from this"));
  EXPECT_THAT(pool->Free(static_cast<char*>(block) + 256), FailsWith("inside"));
  ASSERT_OK(pool->Free(block));
  EXPECT_THAT(pool->Free(block), FailsWith("already free"));
  EXPECT_THAT(pool->RecordStream(block, stream), FailsWith("already free"));
}

TEST_P(Streams, ThePinnedPoolGivesTheHostNothingThatIsInFlight) {
  Remake({.memory = CudaMemory::kPinned,
          .budget = std::make_shared<Budget>(4 * kMiB)});
  CudaStream& stream = NewStream();
  for (int i = 0; i < 12; ++i) {
    ASSERT_OK_AND_ASSIGN(void* block, pool->Allocate(kMiB));
    if (rig->simulator() != nullptr) {
      EXPECT_FALSE(simulator().InUse({ToAddress(block), kMiB}));
      EXPECT_EQ(simulator().Calls("cuEventSynchronize") == 0, i < 4);
    }
    std::memset(block, 0xff, kMiB);
    rig->Fill(stream.handle(), block, kMiB, i);
    rig->Check(stream.handle(), block, kMiB, i, /*late=*/true);
    ASSERT_OK(pool->Free(block, stream));
  }
}

TEST_F(StreamOrder, AForgottenDeclarationIsCaught) {
  CudaStream& compute = NewStream();
  CUstream copy = NewHandle();
  void* block = Filled(compute, kMiB, 1);
  rig->Follow(copy, compute.handle());
  rig->Check(copy, block, kMiB, 1);
  ASSERT_OK(pool->Free(block));
  Filled(compute, kMiB, 2);
  EXPECT_THAT(rig->Verdict(), FailsWith("race"));
}

TEST_F(StreamOrder, ReuseOnOneStreamMakesNoDriverCall) {
  CudaStream& stream = NewStream();
  for (int streams = 1; streams <= 2; ++streams) {
    ASSERT_OK_AND_ASSIGN(void* first, pool->Allocate(3 * kMiB, stream));
    ASSERT_OK(pool->Free(first));
    const uint64_t calls = simulator().Calls();
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(*pool->Allocate(3 * kMiB, stream), first);
      ASSERT_OK(pool->Free(first, stream));
    }
    EXPECT_EQ(simulator().Calls(), calls);
    NewStream();
  }
}

TEST_F(StreamOrder, AStalledStreamHoldsUpNobodyElse) {
  CudaStream& stalled = NewStream();
  CudaStream& running = NewStream();
  simulator().SetStalled(stalled.handle(), true);
  ASSERT_OK(pool->Free(Filled(stalled, 4 * kMiB)));
  std::mt19937 random(1);
  for (int i = 0; i < 1000; ++i) {
    ASSERT_OK(pool->Free(Filled(running, 1 + random() % (8 * kMiB))));
  }
  rig->Synchronize(running.handle());
  EXPECT_FALSE(simulator().HasWaitedFor(running.handle(), stalled.handle()));
  EXPECT_LE(pool->Stats().peak_reserved_bytes, 100 * kMiB);
  // Nor does the release of idle memory wait for it.
  for (int i = 0; i < 3; ++i) {
    seconds += 20;
    pool->ReleaseIdle();
  }
  simulator().SetStalled(stalled.handle(), false);
}

TEST_F(StreamOrder, StreamsGetTheirOwnLargeBlocksBack) {
  CudaStream& stalled = NewStream();
  CudaStream& running = NewStream();
  simulator().SetStalled(stalled.handle(), true);
  void* theirs = Filled(stalled, 500 * kMiB);
  void* own = Filled(running, 500 * kMiB);
  ASSERT_OK(pool->Free(theirs));
  for (int i = 0; i < 3; ++i) {
    ASSERT_OK(pool->Free(own));
    ASSERT_EQ(Filled(running, 500 * kMiB), own);
  }
  rig->Synchronize(running.handle());
  simulator().SetStalled(stalled.handle(), false);
}

TEST_F(StreamOrder, IndependentStreamsFromAColdPoolOverlap) {
  std::vector<CudaStream*> streams(4);
  for (CudaStream*& stream : streams) stream = &NewStream();
  for (int i = 0; i < 400; ++i) {
    ASSERT_OK(pool->Free(Filled(*streams[i % 4], (1 + i % 3) * kMiB)));
  }
  EXPECT_EQ(simulator().Calls("cuStreamWaitEvent"), 0);
  EXPECT_EQ(simulator().Calls("cuEventSynchronize"), 0);
}

TEST_F(StreamOrder, ThePeakIsTheSameAtEveryDeviceSpeed) {
  std::set<uint64_t> peaks;
  for (const double pace : {0.0, 0.05, 0.3, 1.0}) {
    Open(Rig::Simulated({.pace = pace}));
    CudaStream& compute = NewStream();
    CudaStream& network = NewStream();
    for (int layer = 0; layer < 100; ++layer) {
      void* weights = Filled(network, 48 * kMiB, layer);
      rig->Follow(compute.handle(), network.handle());
      rig->Check(compute.handle(), weights, 48 * kMiB, layer);
      ASSERT_OK(pool->RecordStream(weights, compute));
      ASSERT_OK(pool->Free(weights));
    }
    peaks.insert(pool->Stats().peak_reserved_bytes);
    EXPECT_EQ(simulator().Calls("cuEventSynchronize"), 0);
  }
  EXPECT_THAT(peaks, testing::ElementsAre(96 * kMiB));
}

TEST_F(StreamOrder, MoreStreamsCostLittleMemory) {
  const Trace trace = ShardedTraining(/*layers=*/12, /*steps=*/3);
  uint64_t alone = 0;
  for (const int streams : {1, 2, 8, 64}) {
    Remake({});
    ASSERT_OK_AND_ASSIGN(const ReplayResult result,
                         Replay(SpreadOverStreams(trace, streams), *pool));
    if (streams == 1) alone = result.peak_reserved_bytes;
    EXPECT_LE(result.peak_reserved_bytes, alone * 1.02 + 64 * kMiB);
  }
}

TEST_F(StreamOrder, ATraceRecordsStreams) {
  CudaStream& compute = NewStream();
  CudaStream& copy = NewStream();
  pool->StartTrace();
  void* first = Filled(compute, 100);
  void* second = Filled(copy, 200);
  ASSERT_OK(pool->Free(first, copy));
  ASSERT_OK(pool->Free(second));
  EXPECT_THAT(pool->StopTrace(),
              testing::ElementsAre(TraceBlock{0, 2, 100, 256, 0, 0, {1}},
                                   TraceBlock{1, 3, 200, 256, 0, 1}));
}

}  // namespace
}  // namespace tensorstow
