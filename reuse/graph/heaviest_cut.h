// The heaviest set of buffers that all conflict with each other, as a cut
// through the schedule.

#ifndef TENSORSTOW_REUSE_GRAPH_HEAVIEST_CUT_H_
#define TENSORSTOW_REUSE_GRAPH_HEAVIEST_CUT_H_

#include <cstdint>
#include <vector>

#include "tensorstow/reuse/graph/schedule.h"

namespace tensorstow {

// A kernel has two events.
constexpr int StartEvent(int kernel) { return 2 * kernel; }
constexpr int EndEvent(int kernel) { return 2 * kernel + 1; }

// Bytes that are dead once any one of some kernels has started.
struct Release {
  int64_t bytes = 0;
  std::vector<int> kernels;
};

// Returns, for each event and then for each release, whether it is in the
// heaviest set that holds all that its members wait for. `gain` is each event's
// change in live bytes. `order` is legal, and quickest if the streams advance
// together in it.
//
// The work is capped at a thousand steps for each event. Past that, the set
// is still such a set, but perhaps not the heaviest.
std::vector<bool> HeaviestCut(const KernelSchedule& schedule,
                              const std::vector<int>& order,
                              const std::vector<int64_t>& gain,
                              const std::vector<Release>& releases);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_HEAVIEST_CUT_H_
