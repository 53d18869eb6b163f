// The solver's threads.

#ifndef TENSORSTOW_REUSE_PLACEMENT_PARALLEL_H_
#define TENSORSTOW_REUSE_PLACEMENT_PARALLEL_H_

#include "absl/functional/function_ref.h"

namespace tensorstow::placement {

// How many threads a request for `threads` gets; 0 asks for one for each core.
int ThreadCount(int threads);

// Calls `task` for 0 to count - 1, starting them in that order.
void ParallelFor(int count, int threads, absl::FunctionRef<void(int)> task);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_PARALLEL_H_
