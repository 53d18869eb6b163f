// Each benchmark runs on the simulated driver and on a GPU, where there is one.

#include <dlfcn.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "benchmark/benchmark.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/cuda/stream_replay.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/pool/cuda/testing/stream_traces.h"

namespace tensorstow {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGrowth = 1280 * kMiB;

// Null, and the benchmark is skipped, if there is no GPU.
Rig* RigFor(benchmark::State& state, bool gpu) {
  static Rig* const real = Rig::Gpu().release();
  static Rig* const simulated = Rig::Simulated().release();
  if (gpu && real == nullptr) state.SkipWithMessage("this machine has no GPU");
  return gpu ? real : simulated;
}

class OwnStream {
 public:
  OwnStream(Rig& rig, CudaPool& pool)
      : rig_(rig),
        pool_(pool),
        stream_(**pool.RegisterStream(rig.NewStream())) {}
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() {
    CUstream handle = stream_.handle();
    ABSL_CHECK_OK(pool_.RetireStream(stream_));
    rig_.Destroy(handle);
  }
  CudaStream& operator*() const { return stream_; }

 private:
  Rig& rig_;
  CudaPool& pool_;
  CudaStream& stream_;
};

void RunPairs(benchmark::State& state, CudaPool& pool, CudaStream& stream) {
  const size_t size = state.range(0);
  for (auto _ : state) ABSL_CHECK_OK(pool.Free(*pool.Allocate(size, stream)));
}

// The arguments are the size, and how many streams the pool knows.
void Pair(benchmark::State& state, bool gpu) {
  Rig* rig = RigFor(state, gpu);
  if (rig == nullptr) return;
  CudaPool pool(rig->device());
  std::vector<std::unique_ptr<OwnStream>> streams(state.range(1));
  for (auto& stream : streams) stream = std::make_unique<OwnStream>(*rig, pool);
  RunPairs(state, pool, **streams[0]);
}

// Each thread has a stream of its own, in one pool.
void ThreadedPair(benchmark::State& state, bool gpu) {
  Rig* rig = RigFor(state, gpu);
  if (rig == nullptr) return;
  static CudaPool* pools[2];
  static std::once_flag once[2];
  std::call_once(once[gpu], [&] { pools[gpu] = new CudaPool(rig->device()); });
  RunPairs(state, *pools[gpu], *OwnStream(*rig, *pools[gpu]));
}

void RawPair(benchmark::State& state, bool gpu) {
  Rig* rig = RigFor(state, gpu);
  if (rig == nullptr) return;
  CudaPool pool(rig->device());
  CUstream stream = rig->NewStream();
  for (auto _ : state) {
    ABSL_CHECK_OK(pool.FreeAsync(*pool.AllocateAsync(kMiB, stream), stream));
  }
  rig->Destroy(stream);
}

// What cudaMallocAsync calls, with a pool that keeps its memory.
void MallocAsyncPair(benchmark::State& state) {
  Rig* rig = RigFor(state, /*gpu=*/true);
  if (rig == nullptr) return;
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
#define TS_FIND(symbol) \
  reinterpret_cast<PFN_##symbol##_v11020>(dlsym(library, #symbol))
  const auto default_pool = TS_FIND(cuDeviceGetDefaultMemPool);
  const auto set_attribute = TS_FIND(cuMemPoolSetAttribute);
  const auto allocate = TS_FIND(cuMemAllocAsync);
  const auto free = TS_FIND(cuMemFreeAsync);
#undef TS_FIND
  CUstream stream = rig->NewStream();
  ABSL_CHECK_OK(rig->device()->Run([&] {
    CUmemoryPool pool = nullptr;
    cuuint64_t keep = UINT64_MAX;
    if (default_pool(&pool, rig->device()->info().handle) != CUDA_SUCCESS) {
      state.SkipWithMessage("this device has no memory pools");
      return absl::OkStatus();
    }
    set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
    const size_t size = state.range(0);
    for (auto _ : state) {
      CUdeviceptr block = 0;
      ABSL_CHECK_EQ(allocate(&block, size, stream), CUDA_SUCCESS);
      free(block, stream);
    }
    return absl::OkStatus();
  }));
  rig->Destroy(stream);
}

// The arguments are the page and the block, in MiB.
void Growth(benchmark::State& state, bool gpu) {
  Rig* rig = RigFor(state, gpu);
  if (rig == nullptr) return;
  for (auto _ : state) {
    CudaPool pool(rig->device(), {.min_page_bytes = state.range(0) * kMiB});
    const uint64_t size = state.range(1) * kMiB;
    for (uint64_t held = 0; held < kGrowth; held += size) {
      ABSL_CHECK_OK(pool.Allocate(size));
    }
    state.PauseTiming();
    ABSL_CHECK_OK(pool.Sleep(CudaPool::Contents::kDiscard));
    state.ResumeTiming();
  }
}

// The driver calls that PyTorch's expandable segments make for large blocks.
absl::Status GrowAsSegments(benchmark::State& state, const CudaDevice& device) {
  constexpr uint64_t kHandle = 20 * kMiB;
  const CudaDriver& driver = device.driver();
  const CUmemAllocationProp properties = PageProperties(device.info());
  const CUmemAccessDesc access = {properties.location,
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const uint64_t block = state.range(0) * kMiB;
  CUdeviceptr start = 0;
  ABSL_RETURN_IF_ERROR(driver.mem_address_reserve(&start, kGrowth, 0, 0, 0));
  std::vector<CUmemGenericAllocationHandle> handles;
  for (uint64_t end = kHandle; end <= kGrowth; end += kHandle) {
    ABSL_RETURN_IF_ERROR(
        driver.mem_create(&handles.emplace_back(), kHandle, &properties, 0));
    ABSL_RETURN_IF_ERROR(
        driver.mem_map(start + end - kHandle, kHandle, 0, handles.back(), 0));
    if (end % block != 0) continue;
    ABSL_RETURN_IF_ERROR(
        driver.mem_set_access(start + end - block, block, &access, 1));
  }
  state.PauseTiming();
  for (size_t i = 0; i < handles.size(); ++i) {
    ABSL_RETURN_IF_ERROR(driver.mem_unmap(start + i * kHandle, kHandle));
    ABSL_RETURN_IF_ERROR(driver.mem_release(handles[i]));
  }
  state.ResumeTiming();
  return driver.mem_address_free(start, kGrowth);
}

void SegmentGrowth(benchmark::State& state, bool gpu) {
  Rig* rig = RigFor(state, gpu);
  if (rig == nullptr) return;
  const CudaDevice& device = *rig->device();
  for (auto _ : state) {
    ABSL_CHECK_OK(device.Run([&] { return GrowAsSegments(state, device); }));
  }
}

// A warm trace with three streams, or on one. An item is a block.
void Training(benchmark::State& state, bool gpu) {
  Rig* rig = RigFor(state, gpu);
  if (rig == nullptr) return;
  Trace trace = ShardedTraining(/*layers=*/4, /*steps=*/100);
  if (state.range(0) == 1) trace = SpreadOverStreams(trace, 1);
  CudaPool pool(rig->device());
  ABSL_CHECK_OK(Replay(trace, pool));
  for (auto _ : state) {
    const absl::StatusOr<ReplayResult> result = Replay(trace, pool);
    ABSL_CHECK_OK(result.value().refusal);
    state.SetIterationTime(result->seconds);
  }
  state.SetItemsProcessed(state.iterations() * trace.size());
}

#define TS_ON_BOTH(function, settings)                     \
  BENCHMARK_CAPTURE(function, Simulated, false)->settings; \
  BENCHMARK_CAPTURE(function, Gpu, true)->settings

TS_ON_BOTH(Pair, ArgsProduct({{512, kMiB, 256 * kMiB}, {1, 4}}));
TS_ON_BOTH(ThreadedPair, Arg(kMiB)->ThreadRange(1, 16)->UseRealTime());
TS_ON_BOTH(RawPair, UseRealTime());
TS_ON_BOTH(Growth, ArgsProduct({{2, 8, 32}, {20, 320}})->Iterations(3));
TS_ON_BOTH(SegmentGrowth, Arg(20)->Arg(320)->Iterations(3));
TS_ON_BOTH(Training, Arg(1)->Arg(3)->UseManualTime());
BENCHMARK(MallocAsyncPair)
    ->Name("MallocAsyncPair/Gpu")
    ->ArgsProduct({{512, kMiB, 256 * kMiB}});

}  // namespace
}  // namespace tensorstow
