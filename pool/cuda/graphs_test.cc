#include <memory>
#include <set>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/testing/pool_fixture.h"

namespace tensorstow {
namespace {

class Graphs : public AnyDriverFixture {
 protected:
  CUgraphExec Capture(CudaStream& stream, absl::FunctionRef<void()> enqueue) {
    EXPECT_OK(pool->BeginCapture(memory, stream.handle()));
    CUgraphExec graph = rig->Capture(stream.handle(), enqueue);
    EXPECT_OK(pool->EndCapture(memory));
    return graph;
  }
  void UseOnce(CudaStream& stream, size_t size, uint64_t seed) {
    void* block = Filled(stream, size, seed);
    rig->Check(stream.handle(), block, size, seed, /*late=*/true);
    EXPECT_OK(pool->Free(block));
  }

  std::shared_ptr<CaptureMemory> memory = std::make_shared<CaptureMemory>();
};
TS_ON_BOTH_DRIVERS(Graphs);

TEST_P(Graphs, FiftyBatchSizesShareTheMemoryOfTheLargest) {
  std::vector<CUgraphExec> graphs;
  for (int batch = 1; batch <= 50; ++batch) {
    CudaStream& stream = NewStream();
    graphs.push_back(Capture(stream, [&] {
      void* input = Filled(stream, batch * kMiB, batch);
      UseOnce(stream, batch * kMiB, 100 + batch);
      rig->Check(stream.handle(), input, batch * kMiB, batch);
      EXPECT_OK(pool->Free(input));
    }));
  }
  EXPECT_EQ(pool->Stats().peak_reserved_bytes, 100 * kMiB);
  CUstream launcher = NewHandle();
  CudaStream& eager = NewStream();
  for (CUgraphExec graph : graphs) {
    rig->Launch(graph, launcher);
    UseOnce(eager, 5 * kMiB, 7);
    pool->Trim();
    rig->Destroy(graph);
  }
  memory.reset();
  pool->Trim();
  EXPECT_EQ(pool->Stats().reserved_bytes, 0);
}

TEST_P(Graphs, BranchesReuseEachOthersBlocks) {
  CudaStream& origin = NewStream();
  CudaStream& branch = NewStream();
  CUgraphExec graph = Capture(origin, [&] {
    rig->Follow(branch.handle(), origin.handle());
    for (int i = 0; i < 10; ++i) UseOnce(i % 2 ? origin : branch, 40 * kMiB, i);
    rig->Follow(origin.handle(), branch.handle());
  });
  EXPECT_EQ(pool->Stats().peak_reserved_bytes, 40 * kMiB);
  rig->Launch(graph, origin.handle());
  rig->Destroy(graph);
}

TEST_P(Graphs, AnEagerBlockFreedInACaptureStaysWithTheGraph) {
  Remake({.overlap_bytes = 0});
  CudaStream& stream = NewStream();
  CudaStream& other = NewStream();
  void* input = Filled(stream, 2 * kMiB, 1);
  UseOnce(stream, 2 * kMiB, 2);
  CUgraphExec graph = Capture(stream, [&] {
    rig->Check(stream.handle(), input, 2 * kMiB, 1, /*late=*/true);
    EXPECT_OK(pool->Free(input));
    EXPECT_THAT(pool->Free(input), FailsWith("already free"));
    // Another stream goes on with eager work, in memory that this one freed.
    UseOnce(other, 2 * kMiB, 3);
    EXPECT_EQ(pool->Trim(), 0);
  });
  rig->Launch(graph, stream.handle());
  EXPECT_NE(Filled(other, 2 * kMiB, 4), input);
  rig->Destroy(graph);
  memory.reset();
  pool->Trim();
  EXPECT_EQ(pool->Stats().reserved_bytes, 2 * kMiB);
}

TEST_P(Graphs, AnEarlierGraphsOutputIsNotReusedUnderItsReader) {
  CudaStream& origin = NewStream();
  CudaStream& branch = NewStream();
  void* output = nullptr;
  CUgraphExec first =
      Capture(origin, [&] { output = Filled(origin, 2 * kMiB, 1); });
  CUgraphExec second = Capture(origin, [&] {
    rig->Follow(branch.handle(), origin.handle());
    rig->Check(origin.handle(), output, 2 * kMiB, 1, /*late=*/true);
    EXPECT_OK(pool->Free(output));
    pool->CheckInvariants();
    UseOnce(branch, 2 * kMiB, 2);
    rig->Follow(origin.handle(), branch.handle());
  });
  for (CUgraphExec graph : {first, second}) {
    rig->Launch(graph, origin.handle());
    rig->Destroy(graph);
  }
  memory.reset();
  EXPECT_EQ(pool->Trim(), 4 * kMiB);
}

TEST_P(Graphs, AnOutputOutlivesItsCaptureMemory) {
  CudaStream& stream = NewStream();
  void* output = nullptr;
  CUgraphExec graph = Capture(stream, [&] {
    output = Filled(stream, 2 * kMiB, 1);
    UseOnce(stream, 20 * kMiB, 2);
  });
  rig->Launch(graph, stream.handle());
  rig->Destroy(graph);
  memory.reset();
  EXPECT_EQ(pool->Trim(), 20 * kMiB);
  rig->Check(stream.handle(), output, 2 * kMiB, 1, /*late=*/true);
  ASSERT_OK(pool->Free(output, stream));
  EXPECT_EQ(pool->Trim(), 2 * kMiB);
}

TEST_P(Graphs, AnotherGraphsOutputStaysWithTheGraphThatReadsIt) {
  CudaStream& stream = NewStream();
  void* output = nullptr;
  CUgraphExec first =
      Capture(stream, [&] { output = Filled(stream, 2 * kMiB, 1); });
  rig->Launch(first, stream.handle());
  rig->Destroy(first);
  memory = std::make_shared<CaptureMemory>();
  CUgraphExec second = Capture(stream, [&] {
    rig->Check(stream.handle(), output, 2 * kMiB, 1);
    EXPECT_OK(pool->Free(output, stream));
  });
  EXPECT_EQ(pool->Trim(), 0);
  rig->Launch(second, stream.handle());
  rig->Destroy(second);
  memory.reset();
  EXPECT_EQ(pool->Trim(), 2 * kMiB);
}

TEST_P(Graphs, APinnedBlockKeepsWhatTheHostWroteForTheGraph) {
  Remake({.memory = CudaMemory::kPinned});
  CudaStream& stream = NewStream();
  std::set<void*> blocks;
  for (int capture = 0; capture < 2; ++capture) {
    rig->Destroy(Capture(stream, [&] {
      for (int i = 0; i < 3; ++i) {
        void* block = Filled(stream, kMiB);
        blocks.insert(block);
        EXPECT_OK(pool->Free(block));
      }
    }));
  }
  EXPECT_EQ(blocks.size(), 6);
  pool->CheckInvariants();
  memory.reset();
  pool->Trim();
  EXPECT_EQ(pool->Stats().reserved_bytes, 0);
}

TEST_P(Graphs, RawBranchesReuseEachOthersBlocks) {
  CudaStream& origin = NewStream();
  const std::vector<CUstream> branches = {NewHandle(), NewHandle()};
  CUgraphExec graph = Capture(origin, [&] {
    for (CUstream branch : branches) rig->Follow(branch, origin.handle());
    for (int i = 0; i < 6; ++i) {
      CUstream branch = branches[i / 2 % 2];
      ASSERT_OK_AND_ASSIGN(void* block, pool->AllocateAsync(2 * kMiB, branch));
      rig->Fill(branch, block, 2 * kMiB, i);
      rig->Check(branch, block, 2 * kMiB, i, /*late=*/true);
      EXPECT_OK(pool->FreeAsync(block, branch));
    }
    for (CUstream branch : branches) rig->Follow(origin.handle(), branch);
    if (rig->simulator() == nullptr) return;
    // The branches may be gone by now, so their handles get no more events.
    const uint64_t records = simulator().Calls("cuEventRecord");
    UseOnce(origin, 2 * kMiB, 9);
    EXPECT_EQ(simulator().Calls("cuEventRecord"), records);
  });
  EXPECT_EQ(pool->Stats().peak_reserved_bytes, 2 * kMiB);
  rig->Launch(graph, origin.handle());
  rig->Destroy(graph);
}

TEST_P(Graphs, TwoCapturesCannotShareAnOriginHandle) {
  ASSERT_OK(pool->BeginCapture(memory, CU_STREAM_PER_THREAD));
  EXPECT_THAT(pool->BeginCapture(std::make_shared<CaptureMemory>(),
                                 CU_STREAM_PER_THREAD),
              FailsWith("origin of another"));
  EXPECT_OK(pool->EndCapture(memory));
}

TEST_P(Graphs, PrivateMemoryMovesAndGoesBackUntilItIsCaptured) {
  Limit(80 * kMiB);
  CudaStream& first = NewStream();
  CudaStream& second = NewStream();
  const auto use = [&](CudaStream& stream, size_t size, uint64_t seed) {
    void* block = pool->AllocateIn(memory, size, stream.handle()).value();
    rig->Fill(stream.handle(), block, size, seed);
    rig->Check(stream.handle(), block, size, seed, /*late=*/true);
    EXPECT_OK(pool->Free(block));
  };
  use(first, 60 * kMiB, 1);
  use(second, 70 * kMiB, 2);
  EXPECT_EQ(pool->LargestAllocation(), 80 * kMiB);
  UseOnce(first, 80 * kMiB, 3);
  use(second, 40 * kMiB, 4);
  pool->Trim();
  EXPECT_EQ(pool->Stats().reserved_bytes, 0);

  use(first, 40 * kMiB, 5);
  CUgraphExec graph = Capture(second, [&] { UseOnce(second, 40 * kMiB, 6); });
  EXPECT_EQ(pool->Trim(), 0);
  EXPECT_EQ(pool->Stats().reserved_bytes, 40 * kMiB);
  rig->Launch(graph, second.handle());
  use(second, 40 * kMiB, 7);
  rig->Destroy(graph);
}

TEST_P(Graphs, AFreedOutputCanBePutBack) {
  CudaStream& stream = NewStream();
  void* output = nullptr;
  CUgraphExec graph = Capture(stream, [&] {
    void* scratch = Filled(stream, kMiB, 1);
    output = Filled(stream, kMiB, 2);
    EXPECT_OK(pool->Free(scratch));
    EXPECT_THAT(
        pool->AllocateIn(std::make_shared<CaptureMemory>(), 1, stream.handle()),
        FailsWith("only from its capture's"));
  });
  const auto put_back = [&](size_t size) {
    return pool->AllocateIn(memory, size, stream.handle(), output);
  };
  EXPECT_THAT(put_back(kMiB), FailsWith("not free"));
  ASSERT_OK(pool->Free(output));
  pool->Trim();
  rig->Launch(graph, stream.handle());
  EXPECT_THAT(put_back(64 * kMiB), FailsWith("not free"));
  EXPECT_EQ(put_back(kMiB).value(), output);
  CUgraphExec next = Capture(stream, [&] { UseOnce(stream, 2 * kMiB, 3); });
  rig->Launch(next, stream.handle());
  rig->Check(stream.handle(), output, kMiB, 2);

  uint64_t bytes = 0;
  for (const CudaRange& range : pool->Ranges(memory.get())) {
    EXPECT_EQ(range.live, range.start == ToAddress(output));
    bytes += range.size;
  }
  EXPECT_EQ(bytes, pool->Stats().reserved_bytes);
  rig->Destroy(graph);
  rig->Destroy(next);
}

using OpenCapture = PoolFixture;

// The stream could begin to capture between any check and the event.
TEST_F(OpenCapture, AFreeRecordsNoEventOnAStreamThatItDoesNotName) {
  for (const CudaMemory kind : {CudaMemory::kDevice, CudaMemory::kPinned}) {
    Remake({.memory = kind, .overlap_bytes = 0});
    auto memory = std::make_shared<CaptureMemory>();
    CudaStream& origin = NewStream();
    CudaStream& other = NewStream();
    void* block = Filled(origin, 2 * kMiB, 1);
    ASSERT_OK(pool->BeginCapture(memory, origin.handle()));
    rig->Check(origin.handle(), block, 2 * kMiB, 1, /*late=*/true);
    const uint64_t records = simulator().Calls("cuEventRecord");
    ASSERT_OK(pool->Free(block));
    EXPECT_NE(Filled(other, 2 * kMiB, 2), block);
    EXPECT_EQ(simulator().Calls("cuEventRecord"), records);
    ASSERT_OK(pool->EndCapture(memory));
    pool->Trim();
    EXPECT_EQ(pool->Stats().reserved_bytes, 2 * kMiB);
  }
}

TEST_F(OpenCapture, EagerWorkGoesOnReusingItsBlocks) {
  auto memory = std::make_shared<CaptureMemory>();
  CudaStream& eager = NewStream();
  ASSERT_OK(pool->BeginCapture(memory, NewHandle()));
  for (int i = 0; i < 10; ++i) ASSERT_OK(pool->Free(Filled(eager, 8 * kMiB)));
  EXPECT_EQ(pool->Stats().peak_reserved_bytes, 8 * kMiB);
  ASSERT_OK(pool->EndCapture(memory));
}

using FailedCapture = PoolFixture;

TEST_F(FailedCapture, BlocksThatAreFreedInItComeBack) {
  CUstream handle = NewHandle();
  const CudaDevice& device = *rig->device();
  auto memory = std::make_shared<CaptureMemory>();
  ASSERT_OK_AND_ASSIGN(void* eager, pool->AllocateAsync(kMiB, handle));
  ASSERT_OK(pool->BeginCapture(memory, handle));
  ASSERT_OK(device.Run([&] {
    return device.driver().stream_begin_capture(handle,
                                                CU_STREAM_CAPTURE_MODE_RELAXED);
  }));
  ASSERT_OK_AND_ASSIGN(void* captured, pool->AllocateAsync(kMiB, handle));
  EXPECT_FALSE(device.Synchronize().ok());
  EXPECT_THAT(pool->AllocateAsync(1, handle), FailsWith("has failed"));
  EXPECT_OK(pool->FreeAsync(captured, handle));
  EXPECT_OK(pool->FreeAsync(eager, handle));
  CUgraph graph = nullptr;
  const absl::Status ended = device.Run(
      [&] { return device.driver().stream_end_capture(handle, &graph); });
  EXPECT_FALSE(ended.ok());
  EXPECT_FALSE(simulator().TakeViolations().empty());
  ASSERT_OK(pool->EndCapture(memory));
  memory.reset();
  pool->Trim();
  EXPECT_EQ(pool->Stats().reserved_bytes, 0);
}

TEST_P(Graphs, MemoryPassesBetweenEagerWorkAndGraphs) {
  Limit(80 * kMiB);
  CudaStream& stream = NewStream();
  UseOnce(stream, 60 * kMiB, 1);
  CUgraphExec graph = Capture(stream, [&] {
    UseOnce(stream, 60 * kMiB, 2);
    UseOnce(stream, 70 * kMiB, 3);
  });
  rig->Launch(graph, stream.handle());
  EXPECT_THAT(pool->Allocate(70 * kMiB, stream), FailsWith("Cached: 73,4"));
  rig->Destroy(graph);
  memory.reset();
  UseOnce(stream, 80 * kMiB, 4);
}

TEST_P(Graphs, AGraphRunsAgainAfterSleep) {
  CudaStream& stream = NewStream();
  void* weights = Filled(stream, 3 * kMiB, 1);
  CUgraphExec graph = Capture(stream, [&] {
    rig->Check(stream.handle(), weights, 3 * kMiB, 1);
    UseOnce(stream, 5 * kMiB, 2);
    EXPECT_THAT(pool->Sleep(CudaPool::Contents::kKeep), FailsWith("capture"));
  });
  rig->Launch(graph, stream.handle());
  ASSERT_OK(pool->Sleep(CudaPool::Contents::kKeep));
  EXPECT_EQ(pool->budget().used(), 0);
  ASSERT_OK(pool->Wake());
  rig->Launch(graph, stream.handle());
  rig->Destroy(graph);
}

TEST_P(Graphs, MisuseIsRefusedAndLeavesTheCaptureIntact) {
  CUstream blocking = NewHandle(CU_STREAM_DEFAULT);
  rig->Destroy(rig->Capture(blocking, [&] {
    EXPECT_THAT(pool->AllocateAsync(1, blocking), FailsWith("BeginCapture"));
    EXPECT_THAT(pool->AllocateAsync(1, nullptr), FailsWith("legacy"));
  }));
  EXPECT_THAT(pool->EndCapture(memory), FailsWith("no capture"));
  CudaStream& stream = NewStream();
  rig->Destroy(Capture(stream, [&] {
    EXPECT_THAT(pool->BeginCapture(memory, blocking), FailsWith("another"));
  }));
}

}  // namespace
}  // namespace tensorstow
