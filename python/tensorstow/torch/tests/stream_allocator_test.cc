#include "tensorstow/python/tensorstow/torch/stream_allocator.h"

#include <atomic>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/runtime.h"

namespace tensorstow::pytorch {
namespace {

constexpr size_t kMiB = 1 << 20;
constexpr PoolId kPool = {0, 1};

class StreamAllocatorTest : public testing::Test,
                            public StreamAllocator::Observer {
 protected:
  void TearDown() override {
    allocator->Trim();
    EXPECT_EQ(mapped_bytes, Reserved());
    allocator.reset();
    runtime.runtime.reset();
    EXPECT_OK(rig->Verdict());
  }

  void Allocated(const Block& block) override { live += block.size(); }
  void Freed(const Block& block, std::shared_ptr<void>) override {
    live -= block.size();
  }
  void Mapped(void*, size_t size, bool mapped) override {
    mapped ? mapped_bytes += size : mapped_bytes -= size;
  }

  Stream NewStream(bool lasting = true) {
    return {0, rig->NewStream(), lasting};
  }
  void* Filled(Stream stream, size_t size, uint64_t seed) {
    void* data = allocator->Allocate(size, stream);
    rig->Fill(stream.handle, data, size, seed);
    return data;
  }
  void UseOnce(Stream stream, size_t size, uint64_t seed) {
    void* data = Filled(stream, size, seed);
    rig->Check(stream.handle, data, size, seed, /*late=*/true);
    EXPECT_TRUE(allocator->Free(data, stream));
  }
  // In the order of PyTorch's calls.
  CUgraphExec Capture(Stream stream, absl::FunctionRef<void()> enqueue) {
    const auto capturing = [this](ts_cuda_stream handle) {
      return CaptureStateOf(*rig->device(), handle)->id.has_value();
    };
    allocator->BeginRoute(kPool, capturing, stream);
    CUgraphExec graph = rig->Capture(stream.handle, enqueue);
    allocator->EndRoute(kPool);
    return graph;
  }
  uint64_t Reserved() {
    uint64_t bytes = 0;
    for (const Segment& segment : allocator->Segments()) bytes += segment.size;
    return bytes;
  }

  std::atomic<size_t> live = 0;
  std::atomic<size_t> mapped_bytes = 0;
  std::unique_ptr<Rig> rig = Rig::Simulated();
  ts_runtime runtime = {std::make_shared<Runtime>(
      RuntimeOptions{.driver = rig->simulator()->driver()})};
  std::unique_ptr<StreamAllocator> allocator =
      std::make_unique<StreamAllocator>(&runtime, 0, TS_MEMORY_DEVICE, *this);
};

TEST_F(StreamAllocatorTest, ForeignBlocksAreNotItsOwn) {
  const Stream stream = NewStream();
  void* foreign = nullptr;
  ASSERT_EQ(ts_allocate(allocator->pool(), 1000, 0, &foreign), TS_OK);
  EXPECT_FALSE(allocator->Record(foreign, stream));
  EXPECT_FALSE(allocator->Free(foreign, stream));
  EXPECT_EQ(allocator->Segments().at(0).pieces.at(0).state,
            Segment::State::kLive);
}

TEST_F(StreamAllocatorTest, ABlockOfAnExternalStreamWaitsForASignOfLife) {
  const Stream own = NewStream();
  const Stream external = NewStream(/*lasting=*/false);
  allocator->SetLimit(8 * kMiB);
  for (int i = 0; i < 3; ++i) {
    allocator->Free(Filled(external, 8 * kMiB, i), own);
    EXPECT_EQ(allocator->Segments().at(0).pieces.at(0).state,
              Segment::State::kAwaitingStream);
  }
  EXPECT_EQ(rig->simulator()->Calls("cuCtxSynchronize"), 0);
  rig->Destroy(external.handle);
  UseOnce(own, 8 * kMiB, 9);
  EXPECT_EQ(rig->simulator()->Calls("cuCtxSynchronize"), 1);
}

TEST_F(StreamAllocatorTest, ARecordedExternalStreamIsFollowedUpToTheFree) {
  const Stream own = NewStream();
  const Stream external = NewStream(/*lasting=*/false);
  void* data = Filled(own, kMiB, 1);
  rig->Follow(external.handle, own.handle);
  ASSERT_TRUE(allocator->Record(data, external));
  rig->Check(external.handle, data, kMiB, 1, /*late=*/true);
  allocator->Free(data, own);
  rig->Destroy(external.handle);
  allocator->Trim();
  EXPECT_EQ(Reserved(), 0);
}

TEST_F(StreamAllocatorTest, ALimitStaysUnderTheBudgetOfOthers) {
  ASSERT_EQ(ts_runtime_set_budget(&runtime, 0, 10 * kMiB), TS_OK);
  const Stream stream = NewStream();
  allocator->SetLimit(4 * kMiB);
  EXPECT_THROW(allocator->Allocate(6 * kMiB, stream), Failure);
  allocator->SetLimit(TS_UNLIMITED);
  UseOnce(stream, 10 * kMiB, 1);
  EXPECT_THROW(allocator->Allocate(12 * kMiB, stream), Failure);
}

TEST_F(StreamAllocatorTest, ACheckpointProtectsTheOutputsOfAReplay) {
  const Stream stream = NewStream();
  void* output = nullptr;
  CUgraphExec first =
      Capture(stream, [&] { output = Filled(stream, kMiB, 1); });
  const StreamAllocator::Checkpoint checkpoint = allocator->Save(kPool);
  allocator->Free(output, stream);
  void* stale = nullptr;
  rig->Destroy(Capture(stream, [&] { stale = Filled(stream, 3 * kMiB, 2); }));

  rig->Launch(first, stream.handle);
  EXPECT_EQ(allocator->Restore(checkpoint), std::vector{stale});
  EXPECT_EQ(live, kMiB);
  CUgraphExec second = Capture(stream, [&] { UseOnce(stream, kMiB, 3); });
  rig->Launch(second, stream.handle);
  rig->Check(stream.handle, output, kMiB, 1);

  allocator->Free(output, stream);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(allocator->Release(kPool));
  EXPECT_FALSE(allocator->Release(kPool));
  EXPECT_THROW(allocator->Restore(checkpoint), Failure);
  allocator->Trim();
  EXPECT_EQ(Reserved(), 0);
}

TEST_F(StreamAllocatorTest, AnotherThreadFreesWhileCapturesBeginAndEnd) {
  const Stream origin = NewStream();
  const Stream eager = NewStream();
  std::vector<void*> blocks(300);
  for (void*& data : blocks) data = Filled(origin, 4096, 1);
  std::atomic<bool> done = false;
  std::thread freer([&] {
    for (void* data : blocks) {
      allocator->Free(data, eager);
      UseOnce(eager, 4096, 2);
    }
    done = true;
  });
  do {
    rig->Destroy(Capture(origin, [&] { UseOnce(origin, 4096, 3); }));
    allocator->Release(kPool);
  } while (!done);
  freer.join();
  allocator->Trim();
  EXPECT_EQ(Reserved(), 0);
}

TEST_F(StreamAllocatorTest, RandomProgramsKeepTheirPatterns) {
  struct Tensor {
    void* data;
    size_t size;
    uint64_t seed;
    Stream stream;
  };
  std::mt19937_64 random(7);
  const std::vector streams = {NewStream(), NewStream(), NewStream(false),
                               NewStream(false), Stream()};
  const auto any_stream = [&] { return streams[random() % streams.size()]; };
  allocator->SetLimit(40 * kMiB);
  allocator->Retain({0, 2});
  bool routed = false;
  std::vector<Tensor> tensors;
  for (uint64_t step = 0; step < 1500; ++step) {
    const uint64_t choice = random() % 32;
    const size_t size = 256 << random() % 13;
    if (choice == 0) routed = !routed;
    if (choice == 0 && routed) {
      allocator->BeginRoute({0, 2}, [](auto) { return true; }, any_stream());
    } else if (choice == 0) {
      allocator->EndRoute({0, 2});
    } else if (choice == 1 && !routed) {
      const Stream origin = streams[random() % 4];
      CUgraphExec graph = Capture(origin, [&] { UseOnce(origin, size, step); });
      rig->Launch(graph, origin.handle);
      rig->Destroy(graph);
      allocator->Release(kPool);
    } else if (choice == 2) {
      allocator->Trim();
    } else if (tensors.empty() || (choice < 18 && tensors.size() < 12)) {
      const Stream stream = any_stream();
      tensors.push_back({Filled(stream, size, step), size, step, stream});
    } else {
      std::swap(tensors[random() % tensors.size()], tensors.back());
      const Tensor tensor = tensors.back();
      tensors.pop_back();
      const Stream reader = any_stream();
      const bool recorded = random() % 2 == 0;
      if (recorded) allocator->Record(tensor.data, reader);
      rig->Follow(reader.handle, tensor.stream.handle);
      rig->Check(reader.handle, tensor.data, tensor.size, tensor.seed);
      allocator->Free(tensor.data, recorded ? any_stream() : reader);
    }
  }
  for (const Tensor& tensor : tensors) allocator->Free(tensor.data, {});
  EXPECT_EQ(live, 0);
  allocator->Trim();
  EXPECT_EQ(Reserved(), 0);
}

}  // namespace
}  // namespace tensorstow::pytorch
