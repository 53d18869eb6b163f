// The threads that convert and that read.

#ifndef TENSORSTOW_VARMGR_PARALLEL_H_
#define TENSORSTOW_VARMGR_PARALLEL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace tensorstow::varmgr {

// How many threads oneTBB would compute on.
int CoreCount();

// Covers 0 to `count` with calls of `task(begin, end)`, on oneTBB. A count of
// at most `grain` is one call on this thread.
void ParallelRanges(int64_t count, int64_t grain,
                    absl::FunctionRef<void(int64_t, int64_t)> task);

// Runs `work` on this thread and on up to `threads` - 1 new ones. For work that
// blocks, which would starve oneTBB's other users.
void RunOnThreads(int threads, absl::FunctionRef<void()> work);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_PARALLEL_H_
