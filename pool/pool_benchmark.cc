// A pair among many live blocks, and containers over each kind of pool.

#include <map>
#include <memory>
#include <memory_resource>
#include <random>
#include <vector>

#include "benchmark/benchmark.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/pool/memory_resource.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/replay.h"
#include "tensorstow/pool/scalable_pool.h"
#include "tensorstow/pool/system_pool.h"

namespace tensorstow {
namespace {

// Kept out of line, so that Callgrind can count its instructions alone.
[[gnu::noinline]] void ReplaceBlock(Pool& pool, void*& block, size_t size) {
  pool.Free(block).IgnoreError();
  block = *pool.Allocate(size);
}

// Frees a random block and allocates one of 1 to 4 times the second argument.
void PairAmongLiveBlocks(benchmark::State& state) {
  Pool pool(
      {nullptr, std::make_unique<FakeBacking>(uint64_t{1} << 30), FrozenClock});
  std::minstd_rand random(1);
  const auto size = [&] { return state.range(1) * (1 + random() % 4); };
  std::vector<void*> blocks(state.range(0));
  for (void*& block : blocks) block = *pool.Allocate(size());
  while (state.KeepRunning())
    ReplaceBlock(pool, blocks[random() % blocks.size()], size());
}
BENCHMARK(PairAmongLiveBlocks)
    ->ArgsProduct({{1'000, 1'000'000}, {256, 512 << 10}})
    ->Iterations(500'000);

void FillAMap(benchmark::State& state, const std::shared_ptr<Resource>& pool) {
  MemoryResource resource(pool);
  std::pmr::map<int, int> map(&resource);
  while (state.KeepRunningBatch(1000)) {
    for (int i = 0; i < 1000; ++i) map.emplace_hint(map.end(), i, i);
    map.clear();
  }
}
BENCHMARK_CAPTURE(FillAMap, Pool, std::make_shared<Pool>());
BENCHMARK_CAPTURE(FillAMap, ScalablePool, *ScalablePool::Create());
BENCHMARK_CAPTURE(FillAMap, SystemPool, SystemPool::Shared());

}  // namespace
}  // namespace tensorstow
