// Lists the buffers that conflict with one buffer of a graph with streams.

#ifndef TENSORSTOW_REUSE_GRAPH_STREAM_CONFLICTS_H_
#define TENSORSTOW_REUSE_GRAPH_STREAM_CONFLICTS_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// Buffers get slots in the order of their producers, stream by stream. Nearly
// all of a buffer's conflicts are then one run of slots on each stream, so they
// take little memory and are read in sequence.
class StreamConflicts {
 public:
  // `problem` comes from AnalyzeLifetimes and has claims. Gives nothing if very
  // many of its buffers outlive very many others.
  static std::optional<StreamConflicts> Create(const Problem& problem);

  int slot(int buffer) const { return slots_[buffer]; }
  // About how many conflicts a buffer has.
  int64_t Density() const { return in_runs_ / std::ssize(slots_); }

  // Visits each slot that conflicts with `slot` once, and `slot` itself.
  void ForEach(int slot, auto visit) const {
    for (int s = 0; s < streams_; ++s) {
      const auto [first, end] = runs_[slot * streams_ + s];
      for (int other = first; other < end; ++other) visit(other);
    }
    for (const int other : older_[slot]) visit(other);
  }

 private:
  int64_t streams_ = 0;
  int64_t in_runs_ = 0;
  std::vector<int> slots_;
  // By slot and stream: those that may be written while it is live.
  std::vector<std::pair<int, int>> runs_;
  // By slot: those written before it, and perhaps still live.
  std::vector<std::vector<int>> older_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_STREAM_CONFLICTS_H_
