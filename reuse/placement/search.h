// The exact search: does a plan exist within a target, and which?
//
// It fills the valleys of a PartialPlan depth first. It begins with the cell
// that has the fewest choices for the most dead ends so far, solves parts that
// no longer meet on their own, jumps back over choices that had no part in a
// dead end, and restarts often with new preferences.

#ifndef TENSORSTOW_REUSE_PLACEMENT_SEARCH_H_
#define TENSORSTOW_REUSE_PLACEMENT_SEARCH_H_

#include <cstdint>
#include <span>
#include <vector>

#include "tensorstow/reuse/placement/conflict_graph.h"
#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/partial_plan.h"
#include "tensorstow/reuse/placement/random.h"

namespace tensorstow::placement {

class Search {
 public:
  enum class Outcome { kFound, kImpossible, kUnknown };

  // Dead ends for the `index`th descent, from 1: mostly few, and now and then
  // very many, with about as much work spent at each scale.
  static int64_t Patience(int64_t index) { return 40 * (index & -index); }

  // `graph` must outlive this.
  Search(const ConflictGraph& graph, uint64_t seed);

  // One descent, which gives up after `patience` dead ends. It first stacks
  // the items of `base`, in order, and kImpossible then holds only on that
  // base. What it learns carries over to later calls.
  Outcome Try(int64_t target, int64_t patience, std::span<const int> base,
              Effort& effort);

  // Tries with growing patience until there is an answer or `tries` are used.
  Outcome TryRepeatedly(int64_t target, int tries, Effort& effort);

  // After kFound.
  const Offsets& offsets() const { return plan_.offsets(); }

 private:
  struct Range {
    int lower, upper;  // Cells.
  };

  void ChoosePreferences();
  Outcome SolveParts(Range range, Range changed);
  Outcome Solve(Range range);
  int ChooseItem(Range range) const;
  int ChooseCell(Range range) const;
  int BestCandidate(int cell, Range range) const;
  Outcome DeadEnd();
  void BlameSupports();
  bool Blamed(int item) const {
    return (blamed_[item / 64] >> (item % 64) & 1) != 0;
  }
  void Blame(int item) { blamed_[item / 64] |= uint64_t{1} << (item % 64); }

  const ConflictGraph& graph_;
  PartialPlan plan_;
  Random random_;
  Effort* effort_ = nullptr;
  int64_t patience_ = 0;
  // The highest target that failed without interlocking items.
  int64_t stepwise_up_to_ = -1;

  // How often each cell and item was in a dead end, recent ones counting more.
  std::vector<double> cell_weight_, item_weight_;
  double increment_ = 1;
  std::vector<double> preference_;  // By item.

  // After a failure, unplaced items that cannot be placed whatever the rest do.
  std::vector<uint64_t> blamed_;  // A bit for each item.
  std::vector<uint64_t> blame_stack_;
  std::vector<Range> parts_;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_SEARCH_H_
