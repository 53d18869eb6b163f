#include "tensorstow/reuse/placement/parallel.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "absl/base/attributes.h"
#include "oneapi/tbb/parallel_for.h"
#include "oneapi/tbb/task_arena.h"

namespace tensorstow::placement {

int ThreadCount(int threads) {
  if (threads == 1) return 1;
  const int cores = tbb::this_task_arena::max_concurrency();
  return threads <= 0 ? cores : std::min(threads, cores);
}

void ParallelFor(int count, int threads, absl::FunctionRef<void(int)> task) {
  std::atomic<int> next = 0;
  const auto work = [&](int /*worker*/) {
    for (int index = next++; index < count; index = next++) task(index);
  };
  const int workers = count <= 1 ? 1 : std::min(count, ThreadCount(threads));
  if (workers == 1) return work(0);
#if ABSL_HAVE_FEATURE(thread_sanitizer)
  // TSan cannot see the prebuilt oneTBB's synchronisation.
  std::vector<std::jthread> pool;
  for (int i = 0; i < workers; ++i) pool.emplace_back(work, i);
#else
  tbb::parallel_for(0, workers, work, tbb::simple_partitioner());
#endif
}

}  // namespace tensorstow::placement
