// Reads of one filled slot, beside the usual ways to share a lazy object.

#include <memory>
#include <mutex>

#include "benchmark/benchmark.h"
#include "oneapi/tbb/concurrent_hash_map.h"
#include "tensorstow/lazy_array/lazy_array.h"

namespace tensorstow {
namespace {

void LazyArrayRead(benchmark::State& state) {
  static auto* array = new LazyArray<int>;
  const int64_t index = state.range(0);
  while (state.KeepRunning()) {
    const auto ref =
        array->GetOrCreate(index, [] { return std::make_unique<int>(1); });
    benchmark::DoNotOptimize(+**ref);
  }
}

void MutexAndSharedPtr(benchmark::State& state) {
  static std::mutex mutex;
  static auto* slot = new std::shared_ptr<int>(std::make_shared<int>(1));
  while (state.KeepRunning()) {
    std::unique_lock lock(mutex);
    const std::shared_ptr<int> held = *slot;
    lock.unlock();
    benchmark::DoNotOptimize(+*held);
  }
}

void TbbConcurrentHashMap(benchmark::State& state) {
  using Map = tbb::concurrent_hash_map<int64_t, int>;
  static auto* map = new Map({{3, 1}});
  while (state.KeepRunning()) {
    Map::const_accessor held;
    map->find(held, 3);
    benchmark::DoNotOptimize(+held->second);
  }
}

BENCHMARK(LazyArrayRead)
    ->Arg(3)
    ->Arg(1000)
    ->Arg(int64_t{1} << 40)
    ->Threads(1)
    ->Threads(2)
    ->Threads(16)
    ->UseRealTime();
BENCHMARK(MutexAndSharedPtr)
    ->Threads(1)
    ->Threads(2)
    ->Threads(16)
    ->UseRealTime();
BENCHMARK(TbbConcurrentHashMap)
    ->Threads(1)
    ->Threads(2)
    ->Threads(16)
    ->UseRealTime();

}  // namespace
}  // namespace tensorstow
