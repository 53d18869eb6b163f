#include "tensorstow/varmgr/parallel.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/base/attributes.h"
#include "oneapi/tbb/parallel_for.h"
#include "oneapi/tbb/task_arena.h"
#include "tensorstow/base/rounding.h"

namespace tensorstow::varmgr {

int CoreCount() { return tbb::this_task_arena::max_concurrency(); }

void ParallelRanges(int64_t count, int64_t grain,
                    absl::FunctionRef<void(int64_t, int64_t)> task) {
  if (count <= grain) return task(0, count);
  const int64_t parts = CeilDiv(count, grain);
  const auto run = [&](int64_t part) {
    task(part * grain, std::min(count, (part + 1) * grain));
  };
#if ABSL_HAVE_FEATURE(thread_sanitizer)
  // TSan cannot see the prebuilt oneTBB's synchronisation.
  std::atomic<int64_t> next = 0;
  RunOnThreads(2, [&] {
    for (int64_t part = next++; part < parts; part = next++) run(part);
  });
#else
  // While it waits, this thread must not take up a task of the caller's that
  // wants the variable being converted.
  tbb::this_task_arena::isolate(
      [&] { tbb::parallel_for(int64_t{0}, parts, run); });
#endif
}

void RunOnThreads(int threads, absl::FunctionRef<void()> work) {
  std::vector<std::jthread> others;
  for (int i = 1; i < threads; ++i) {
    try {
      others.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // Fewer threads do the same work.
    }
  }
  work();
}

}  // namespace tensorstow::varmgr
