// The work that each allocator is timed on.

#ifndef TENSORSTOW_PERF_ALLOCATORS_WORKLOADS_H_
#define TENSORSTOW_PERF_ALLOCATORS_WORKLOADS_H_

#include <cstdint>

#include "tensorstow/perf/allocators/peers.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {

// Plain data, so that a child process can hand it back. Zero where not
// measured.
struct Figures {
  // Wall time over all threads' pairs of an allocation and a free.
  double mean_ns = 0;
  // Percentiles of single calls, less the clock's own cost.
  double p50_ns = 0;
  double p99_ns = 0;
  double p999_ns = 0;

  double cold_seconds = 0;
  double warm_seconds = 0;
  double rss_over_live = 0;  // In the cold run.
  double warm_faults = 0;
};

// Each thread allocates and at once frees random sizes from 64 to 4096 bytes.
Figures HotPairs(Contender contender, int threads);
// The same, freed with the size.
Figures SizedHotPairs(Contender contender, int threads);
// That on a Pool as C++ calls it: inlined.
Figures InlinedHotPairs(int threads);
// Each thread keeps four blocks of over half of `size` and at most `size`, and
// replaces the oldest.
Figures PairsOfSize(Contender contender, uint32_t size, int threads);
// Half of the threads allocate the hot sizes, and the other half free them.
Figures HandedOverPairs(Contender contender, int threads);
// Each thread replays the trace over and over, and touches no block.
Figures UntouchedTrace(Contender contender, const Trace& trace, int threads);
// Writes to each page of each block, until 16 GiB have been allocated. The cold
// run is the first, and the warm one the fourth.
Figures TouchedTrace(Contender contender, const Trace& trace);

}  // namespace tensorstow

#endif  // TENSORSTOW_PERF_ALLOCATORS_WORKLOADS_H_
